//! Primaries and their replicas, on a link that a test can slow, cut and read.

mod admission;
mod commands;
mod copies;
mod histories;
mod proxy;
mod storm;

use std::ops::Deref;

use ruvio_tests::{
    Builder, Client, Ports, Ruvio, Value, converge, eventually, following, listening,
};

use proxy::Proxy;

const SEGMENT_BYTES: usize = 256 << 10;

/// Small segments, and no checkpoint unasked.
fn node(shards: usize) -> Builder {
    Ruvio::builder()
        .shards(shards)
        .flag("--cpu-set", "none")
        .flag("--wal-segment-bytes", SEGMENT_BYTES)
        .env("RUVIO_SNAPSHOT_INTERVAL_MS", 0)
}

/// A primary, with the ports on which it feeds replicas.
struct Primary {
    server: Ruvio,
    link: Ports,
}

impl Deref for Primary {
    type Target = Ruvio;

    fn deref(&self) -> &Ruvio {
        &self.server
    }
}

impl Primary {
    #[track_caller]
    fn start(builder: Builder) -> Self {
        let link = Ports::reserve(16);
        Self { server: listening(builder, link.get(0)).start(), link }
    }

    fn link_port(&self) -> u16 {
        self.link.get(0)
    }

    /// A new replica that has caught up.
    #[track_caller]
    fn replica(&self) -> Ruvio {
        self.replica_through(self.link_port())
    }

    #[track_caller]
    fn replica_through(&self, port: u16) -> Ruvio {
        let replica = following(node(self.shard_count()), port).start();
        catch_up(self, &replica);
        replica
    }

    fn proxy(&self) -> Proxy {
        Proxy::start(self.link_port(), self.shard_count())
    }
}

#[track_caller]
fn number(client: &mut Client, field: &str) -> i64 {
    client.info(field).parse().expect("the field is a number")
}

#[track_caller]
fn ok(client: &mut Client, line: &str) {
    assert_eq!(client.run(line), Value::ok(), "{line}");
}

/// Waits until every link is up and the two hold the same.
#[track_caller]
fn catch_up(primary: &Ruvio, replica: &Ruvio) {
    for shard in 0..replica.shard_count() {
        await_info(&mut replica.client_of(shard), "master_link_status", "up");
    }
    converge(primary, replica);
}

#[track_caller]
fn await_info(client: &mut Client, field: &str, value: &str) {
    eventually(&format!("{field} is {value}"), || client.info(field) == value);
}

/// Sets `count` keys of 16 KiB on each shard, none of which compresses.
#[track_caller]
fn fill(server: &Ruvio, name: &str, count: usize) {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    let value: String = (0..16 << 10).map(|_| rng.alphanumeric()).collect();
    for shard in 0..server.shard_count() {
        let (mut client, key) = (server.client_of(shard), server.key(name, shard));
        for index in 0..count {
            assert_eq!(client.call(&["SET", &format!("{key}{index}"), &value]), Value::ok());
        }
    }
}

/// Writes several segments, and has a checkpoint take them and all before them away.
#[track_caller]
fn outrun_the_log(primary: &Ruvio, name: &str) {
    let segments = || -> Vec<_> {
        let entries = primary.data_dir().join("wal").read_dir().unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "wal")).collect()
    };
    let before = segments();
    fill(primary, name, 4 * SEGMENT_BYTES / (16 << 10));
    eventually("the old log is gone", || {
        ok(&mut primary.client(), &format!("SET {name} saved"));
        ok(&mut primary.client(), "SAVE");
        !segments().iter().any(|segment| before.contains(segment))
    });
}

/// The full copies and the resumptions that a primary has granted.
fn syncs(primary: &Ruvio) -> [i64; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| number(&mut primary.client(), field))
}

fn has_marker(server: &Ruvio, shard: usize) -> bool {
    server.data_dir().join(format!("REPLICA_CATCHUP_{shard:04}")).exists()
}

/// Waits for a start to fail, and checks what the log gives as the reason.
#[track_caller]
fn assert_refuses(server: &Ruvio, reason: &str) {
    assert!(!server.comes_up(), "the server started");
    assert!(!server.wait_for_exit().success());
    assert!(server.log().contains(reason), "the log lacks {reason:?}");
}
