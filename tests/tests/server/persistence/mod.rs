//! What survives a restart, and what the server does with files it cannot trust.

mod checkpoints;
mod damage;
mod directory;
mod files;
mod fixtures;
mod replay;

use ruvio_tests::{Builder, Ruvio, Value};

const SHARDS: usize = 2;
/// Small, so that a few writes fill a segment and a test can read all files.
const SEGMENT_BYTES: usize = 64 << 10;

/// Two shards with small segments, which take no checkpoint unasked.
fn with_profile(profile: &str) -> Builder {
    Ruvio::builder()
        .shards(SHARDS)
        .flag("--durability", profile)
        .env("RUVIO_WAL_SEGMENT_BYTES", SEGMENT_BYTES)
        .env("RUVIO_SNAPSHOT_INTERVAL_MS", 0)
}

/// The value that [`write`] stores, which can be searched for in the files.
fn value_of(name: &str, shard: usize) -> String {
    format!("<the value of {name} on shard {shard}>")
}

/// Sets a key called `name` on each shard, through the first port.
#[track_caller]
fn write(server: &Ruvio, name: &str) {
    for shard in 0..SHARDS {
        let (key, value) = (server.key(name, shard), value_of(name, shard));
        assert_eq!(server.client().call(&["SET", &key, &value]), Value::ok());
    }
}

/// Whether each shard has its key called `name`. Any value but the one written fails the test.
#[track_caller]
fn holds(server: &Ruvio, name: &str) -> [bool; SHARDS] {
    std::array::from_fn(|shard| {
        let reply = server.client_of(shard).call(&["GET", &server.key(name, shard)]);
        assert!(reply.is_nil() || reply == Value::bulk(value_of(name, shard)), "{name}: {reply}");
        !reply.is_nil()
    })
}

const KEPT: [bool; SHARDS] = [true; SHARDS];
const GONE: [bool; SHARDS] = [false; SHARDS];

#[track_caller]
fn save(server: &Ruvio) {
    assert_eq!(server.client().run("SAVE"), Value::ok());
}

#[track_caller]
fn crash_and_restart(server: &mut Ruvio) {
    server.crash();
    server.restart();
}

/// Waits for a start to fail, and returns the log.
#[track_caller]
fn refusal(server: &Ruvio) -> String {
    assert!(!server.comes_up(), "the server started");
    assert!(!server.wait_for_exit().success());
    server.log()
}
