//! What the kernel may do to a server: urgent data, inherited signal masks and limits.

use std::io::read_to_string;
use std::os::fd::AsRawFd;
use std::{fs, ptr};

use nix::libc;
use nix::sys::resource::Resource::{self, RLIMIT_FSIZE, RLIMIT_NOFILE};
use nix::sys::signal::SigSet;
use nix::sys::socket::{MsgFlags, send};
use ruvio_tests::{Client, Ports, Ruvio, Signal, Value, eventually, scrape, signal};

use crate::faults::stop;

/// Runs `work` while process `pid` has `soft` as its limit on `resource`.
fn with_limit<R>(pid: u32, resource: Resource, soft: u64, work: impl FnOnce() -> R) -> R {
    let prlimit = |new: Option<&libc::rlimit>| {
        let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        let new = new.map_or(ptr::null(), ptr::from_ref);
        // SAFETY: prlimit reads `new` unless it is null, writes `old`, and keeps neither pointer.
        assert_eq!(unsafe { libc::prlimit(pid.cast_signed(), resource as _, new, &mut old) }, 0);
        old
    };
    let old = prlimit(Some(&libc::rlimit { rlim_cur: soft, ..prlimit(None) }));
    let result = work();
    prlimit(Some(&old));
    result
}

#[test]
fn requests_behind_urgent_data_are_answered() {
    let server = Ruvio::start(1);
    let (worker, mut client) = (server.worker_pids()[0], server.client());
    client.socket().set_nodelay(true).unwrap();
    assert_eq!(client.run("PING").text(), "PONG");
    stop(worker);
    client.send("ECHO before");
    send(client.socket().as_raw_fd(), b"!", MsgFlags::MSG_OOB).unwrap();
    client.send("ECHO behind");
    signal(worker, Signal::SIGCONT);
    assert_eq!([client.read(), client.read()], ["before", "behind"].map(Value::bulk));
}

#[test]
fn signals_that_the_parent_has_blocked_are_heard() {
    let blocked = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    blocked.thread_block().unwrap();
    let server = Ruvio::start(1);
    blocked.thread_unblock().unwrap();
    server.replace_worker(0);
    assert!(server.stop().success());
}

#[test]
fn a_limit_on_file_size_refuses_writes_and_ends_no_worker() {
    let server = Ruvio::start(1);
    let (worker, mut client) = (server.worker_pids()[0], server.client());
    let set = format!("SET key {}", "x".repeat(512 << 10));
    with_limit(worker, RLIMIT_FSIZE, 256 << 10, || {
        assert!(client.run(&set).error().starts_with("MISCONF"));
        assert_eq!(client.run("EXISTS key").integer(), 0);
    });
    eventually("writes are taken again", || client.run(&set) == Value::ok());
    assert_eq!(server.worker_pids(), [worker]);
}

#[test]
fn the_supervisor_returns_to_those_whom_it_had_no_descriptor_for() {
    let ports = Ports::reserve(2);
    let (metrics, builder) = (ports.get(0), Ruvio::builder().shards(2));
    let server = builder.flag("--metrics-address", format!("127.0.0.1:{metrics}")).start();
    // Without the board no new worker can run, so the supervisor answers on the shard's port.
    scrape(metrics);
    fs::remove_file(crate::supervisor::segment_of(&server)).unwrap();
    signal(server.worker_pids()[1], Signal::SIGKILL);
    server.wait_for_log("giving up on shard 1");

    let mut accepted = Client::connect(metrics);
    scrape(metrics);
    let (mut client, mut scraper) = with_limit(server.pid(), RLIMIT_NOFILE, 0, || {
        let waiting = (server.client_of(1), Client::connect(metrics));
        // Events come in order, so these answers show that both accepts have been tried.
        accepted.send_raw("GET / HTTP/1.0\r\n\r\n");
        assert!(read_to_string(accepted.socket()).unwrap().contains("404"));
        server.signal(Signal::SIGHUP);
        server.wait_for_log("ignoring SIGHUP");
        waiting
    });
    scraper.send_raw("GET /metrics HTTP/1.0\r\n\r\n");
    assert!(read_to_string(scraper.socket()).unwrap().contains("ruvio_shard_up"));
    assert!(client.read().error().starts_with("CLUSTERDOWN"));
}
