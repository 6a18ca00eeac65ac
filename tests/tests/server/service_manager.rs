//! What the supervisor tells systemd, heard on a datagram socket of the test's own.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use ruvio_tests::{Builder, PATIENCE, Ruvio, Value};
use tempfile::TempDir;

const EXTENSION: &str = "STATUS=Loading the data\nEXTEND_TIMEOUT_USEC=30000000";
const READY: &str = "STATUS=Ready to accept connections\nREADY=1";

struct Manager {
    socket: UnixDatagram,
    name: String,
    dir: TempDir,
}

impl Manager {
    fn at_path() -> Self {
        let dir = TempDir::new().unwrap();
        let name = format!("{}/notify", dir.path().display());
        Self { socket: UnixDatagram::bind(&name).unwrap(), name, dir }
    }

    fn at_abstract_name() -> Self {
        let dir = TempDir::new().unwrap();
        let name = dir.path().display().to_string();
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        Self { socket: socket.unwrap(), name: format!("@{name}"), dir }
    }

    fn server(&self) -> Builder {
        Ruvio::builder().env("NOTIFY_SOCKET", &self.name)
    }

    fn next(&self) -> String {
        let mut bytes = [0; 256];
        self.socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = self.socket.recv(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    }

    fn next_after_extensions(&self) -> String {
        std::iter::repeat_with(|| self.next()).find(|message| message != EXTENSION).unwrap()
    }
}

#[test]
fn ready_comes_once_every_shard_serves_and_a_stop_asks_for_its_grace() {
    for manager in [Manager::at_path(), Manager::at_abstract_name()] {
        let server = manager.server().shards(2).toml("shutdown_grace_ms = 100000").spawn();
        assert_eq!(manager.next_after_extensions(), READY);
        assert!(server.log().contains("ready to accept connections"));
        assert!(server.shards().iter().all(|shard| shard.state == "ready"));

        // A worker's death is not the service's.
        server.replace_worker(1);
        assert!(server.stop().success());
        let stopping = "STATUS=Shutting down\nSTOPPING=1\nEXTEND_TIMEOUT_USEC=130000000";
        assert_eq!(manager.next(), stopping);
    }
}

/// A FIFO in the place of CURRENT holds the main thread in the step that promotes a replica.
#[test]
fn a_slow_start_keeps_extending_its_timeout_and_a_failed_one_is_never_ready() {
    let manager = Manager::at_path();
    let current = manager.dir.path().join("CURRENT");
    mkfifo(&current, Mode::S_IRWXU).unwrap();
    let server = manager.server().flag("--data-dir", manager.dir.path().display()).spawn();
    for _ in 0..3 {
        assert_eq!(manager.next(), EXTENSION);
    }
    fs::write(&current, "").unwrap();
    assert!(!server.wait_for_exit().success());
    UnixDatagram::unbound().unwrap().send_to(b"the end", &manager.name).unwrap();
    assert_eq!(manager.next_after_extensions(), "the end");
}

#[test]
fn a_socket_that_is_gone_costs_one_warning() {
    let manager = Manager::at_path();
    fs::remove_file(&manager.name).unwrap();
    let server = manager.server().start();
    assert_eq!(server.client().run("SET key 1"), Value::ok());
    assert!(server.stop().success());
    assert_eq!(server.log().matches("NOTIFY_SOCKET").count(), 1);
}
