//! The hot partition of a replica.

use std::fs;

use ruvio_tests::{Builder, Ports, Ruvio, Value, eventually};

use super::{HOT, SHARDS, read_copy, with_hot_keys};

fn primary(ports: &Ports) -> Builder {
    with_hot_keys("lock:*")
        .env("RUVIO_REPLICATION_ROLE", "primary")
        .env("RUVIO_REPLICATION_LISTEN", format!("127.0.0.1:{}", ports.get(0)))
}

fn replica(patterns: &str, ports: &Ports) -> Builder {
    with_hot_keys(patterns)
        .env("RUVIO_REPLICATION_ROLE", "replica")
        .env("RUVIO_REPLICATION_PRIMARY", format!("127.0.0.1:{}", ports.get(0)))
}

#[track_caller]
fn await_copy(replica: &Ruvio, key: &str, expected: Value) {
    let mut client = replica.client_of(1);
    eventually("the replica has the value", || client.call(&["GET", key]) == expected);
    assert_eq!(read_copy(&mut client, key), expected);
}

#[test]
fn records_outdate_a_replicas_copies_and_survive_its_promotion() {
    let ports = Ports::reserve(SHARDS + 1);
    let (primary, mut replica) = (primary(&ports).start(), replica("lock:*", &ports).start());
    let (mut writer, mut reader) = (primary.client_of(1), replica.client());
    await_copy(&replica, "lock:a", Value::NilBulk);
    for round in (0..20).map(|round| round.to_string()) {
        writer.call(&["SET", "lock:a", &round]);
        assert_eq!(writer.run("WAIT 1 0").integer(), 1);
        assert_eq!(reader.run("GET lock:a").text(), round);
        read_copy(&mut reader, "lock:a");
    }
    assert!(reader.run("SET lock:a x").error().starts_with("READONLY"));

    replica.respawn(with_hot_keys("lock:*"));
    assert!(replica.comes_up());
    assert_eq!(replica.client().pipeline(["GET lock:a", "DEL lock:a"])[0].text(), "19");
    assert!(replica.client_of(1).run("GET lock:a").is_nil());
}

#[test]
fn a_full_copy_replaces_a_replicas_copies() {
    let ports = Ports::reserve(SHARDS + 1);
    let (mut server, replica) = (primary(&ports).start(), replica("lock:*", &ports).start());
    server.client().run("SET lock:old v");
    await_copy(&replica, "lock:old", Value::bulk("v"));

    // The replica cannot follow these from the log, since other patterns begin a new history.
    server.respawn(with_hot_keys("lock:*,flag:*"));
    assert!(server.comes_up());
    server.client().pipeline(["DEL lock:old", "SET lock:new v"]);
    server.respawn(primary(&ports));
    assert!(server.comes_up());
    await_copy(&replica, "lock:new", Value::bulk("v"));
    assert!(replica.client().run("GET lock:old").is_nil());
}

#[test]
fn a_loading_replica_serves_no_hot_key() {
    let ports = Ports::reserve(SHARDS + 1);
    let (primary, replica) = (primary(&ports).start(), replica("lock:*", &ports).start());
    primary.client().run("SET lock:a v");
    await_copy(&replica, "lock:a", Value::bulk("v"));
    primary.stop();
    // What a worker finds that was killed during a full copy.
    fs::write(replica.data_dir().join(format!("REPLICA_CATCHUP_{HOT:04}")), "").unwrap();
    replica.replace_worker(HOT);
    for shard in [0, 1, 0, 1] {
        assert!(replica.client_of(shard).run("GET lock:a").error().starts_with("LOADING"));
    }
}

#[test]
fn a_replica_needs_the_primarys_patterns() {
    let ports = Ports::reserve(SHARDS + 1);
    let (primary, mut server) = (primary(&ports).start(), replica("flag:*", &ports).start());
    primary.client().run("SET lock:a v");
    server.wait_for_log("hot_keys is [lock:*] on the primary");
    server.respawn(replica("lock:*", &ports));
    assert!(server.comes_up());
    await_copy(&server, "lock:a", Value::bulk("v"));
}
