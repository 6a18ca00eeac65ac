//! The hot partition in a data directory: changing the patterns, and `ruvio-ctl`.

use ruvio_tests::{Ruvio, Value};

use super::with_hot_keys;
use crate::ctl::{refuses, succeeds};

#[track_caller]
fn assert_starts(server: &mut Ruvio, patterns: &str) {
    server.respawn(with_hot_keys(patterns));
    assert!(server.comes_up());
}

#[track_caller]
fn assert_refused(server: &mut Ruvio, patterns: &str, reason: &str) {
    server.respawn(with_hot_keys(patterns));
    assert!(!server.comes_up() && server.log().contains(reason), "{}", server.log());
}

#[track_caller]
fn assert_holds(server: &Ruvio, keys: &[&str]) {
    for key in keys {
        assert_eq!(server.client().call(&["GET", key]), Value::bulk("v"), "{key}");
    }
}

#[test]
fn patterns_change_only_if_no_key_goes_out_of_reach() {
    let mut server = with_hot_keys("").start();
    server.client().run("SET session:1 v");
    assert_refused(&mut server, "lock:*,session:*", r#"would hide the key "session:1""#);
    assert_starts(&mut server, "lock:*");
    server.client().run("SET lock:1 v");
    for patterns in ["", "flag:*"] {
        assert_refused(&mut server, patterns, r#"no longer covers the key "lock:1""#);
    }
    assert_starts(&mut server, "flag:*,lock:?");
    assert_holds(&server, &["session:1", "lock:1"]);
    server.client().run("DEL lock:1");
    assert_starts(&mut server, "");
    assert_holds(&server, &["session:1"]);
    assert_eq!(server.shards().len(), 2);
}

#[test]
fn the_tool_checks_copies_and_moves_hot_keys() {
    let keys = ["lock:saved", "lock:logged", "session:1"];
    let mut server = with_hot_keys("lock:*").start();
    let lines = ["SET lock:saved v", "SAVE", "SET lock:logged v", "SET session:1 v", "SADD set m"];
    assert!(!server.client().pipeline(lines).iter().any(Value::is_error));
    server.crash();
    let report = succeeds(&server, "check");
    assert!(report.contains("hot partition: 2 keys") && report.contains("4 keys in 2 shards"));

    succeeds(&server, "backup copy");
    succeeds(&server, "restore copy --force");
    succeeds(&server, "reshard --shards 3");
    server.respawn(with_hot_keys("lock:*").shards(3));
    assert!(server.comes_up());
    assert_holds(&server, &keys);
    server.stop();

    refuses(&server, "reshard --shards 2 --hot-keys se*", r#"the key "set" is no string"#);
    succeeds(&server, "reshard --shards 2 --hot-keys session:*");
    assert_starts(&mut server, "session:*");
    assert_holds(&server, &keys);
    server.stop();

    succeeds(&server, "reshard --shards 1");
    server.respawn(with_hot_keys("session:*").shards(1));
    assert!(server.comes_up());
    assert_holds(&server, &keys);
}
