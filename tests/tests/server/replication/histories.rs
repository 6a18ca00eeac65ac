//! A replica continues no history but its own, and is promoted only when it is whole.

use std::fs;
use std::process::Command;

use super::copies::stalled_mid_copy;
use super::*;
use crate::ctl::succeeds;

const FORCE: &str = "--force-promote-incomplete";

/// Makes `count` records on each shard.
fn push(server: &Ruvio, word: &str, count: usize) {
    for shard in 0..server.shard_count() {
        let line = format!("RPUSH {} {word}", server.key("words", shard));
        let replies = server.client().pipeline(vec![line; count]);
        assert!(!replies.iter().any(Value::is_error), "{replies:?}");
    }
}

fn copy_dir(server: &Ruvio, from: &str, to: &str) {
    fs::remove_dir_all(server.dir().join(to)).ok();
    let status = Command::new("cp").current_dir(server.dir()).args(["-a", from, to]).status();
    assert!(status.unwrap().success());
}

/// A replica gets five records after `keep`. Its primary, stopped, forgets them by `go_back`, and
/// writes fewer, as many, or more in their place.
fn diverge(keep: fn(&mut Ruvio), go_back: fn(&Ruvio)) {
    let mut primary = Primary::start(node(1));
    let proxy = primary.proxy();
    let replica = primary.replica_through(proxy.port());
    for count in [0, 5, 9] {
        push(&primary, "shared", 5);
        keep(&mut primary.server);
        push(&primary, "lost", 5);
        catch_up(&primary, &replica);
        proxy.close();
        primary.stop();
        go_back(&primary);
        primary.server.restart();
        push(&primary, "other", count);
        proxy.open();
        catch_up(&primary, &replica);
        assert_eq!(syncs(&primary), [1, 0], "with {count} other records");
    }
}

#[test]
fn a_primary_that_lost_its_tail_is_copied_anew() {
    diverge(|server| copy_dir(server, "data", "kept"), |server| copy_dir(server, "kept", "data"));
}

#[test]
fn a_restored_primary_is_copied_anew() {
    let back_up = |server: &mut Ruvio| {
        server.stop();
        fs::remove_dir_all(server.dir().join("kept")).ok();
        succeeds(server, "backup kept");
        server.restart();
    };
    diverge(back_up, |server| drop(succeeds(server, "restore kept --force")));
}

#[test]
fn a_replica_that_is_sent_to_another_server_is_copied_anew() {
    let [first, second] = ["first", "second"].map(|word| {
        let primary = Primary::start(node(1));
        push(&primary, word, 5);
        primary
    });
    let mut replica = first.replica();
    replica.respawn(following(node(1), second.link_port()));
    assert!(replica.comes_up());
    catch_up(&second, &replica);
    assert_eq!(syncs(&second), [1, 0]);
}

#[test]
fn a_primary_that_comes_back_empty_does_not_wipe_its_replica() {
    let mut primary = Primary::start(node(2));
    let (proxy, key) = (primary.proxy(), primary.key("k", 1));
    ok(&mut primary.client(), &format!("SET {key} precious"));
    let mut replica = primary.replica_through(proxy.port());
    primary.stop();
    fs::remove_dir_all(primary.data_dir()).unwrap();
    primary.server.restart();
    let outages: [fn(&mut Ruvio); 3] = [|_| {}, |it| drop(it.replace_worker(1)), Ruvio::restart];
    for outage in outages {
        outage(&mut replica);
        replica.wait_for_log("started afresh");
        proxy.await_connections(4);
        assert_eq!(replica.client().call(&["GET", &key]), Value::bulk("precious"));
        assert_eq!(replica.client().info("master_link_status"), "down");
        // Writing more than the replica ever had does not make it the old primary.
        push(&primary, "new", 5);
    }
    assert_eq!(syncs(&primary), [0, 0]);

    replica.stop();
    fs::remove_dir_all(replica.data_dir()).unwrap();
    replica.restart();
    catch_up(&primary, &replica);
}

/// Gives a primary that has lost its directory, and its stopped replica, which has had `write`.
fn bereft(write: &[&str]) -> (Primary, Ruvio) {
    let mut primary = Primary::start(node(2));
    assert!(!primary.client().call(write).is_error());
    let replica = primary.replica();
    replica.stop();
    primary.stop();
    fs::remove_dir_all(primary.data_dir()).unwrap();
    primary.server.restart();
    (primary, replica)
}

#[test]
fn a_primary_that_comes_back_empty_does_not_wipe_a_restored_replica() {
    let (_primary, mut replica) = bereft(&["SET", "k", "precious"]);
    succeeds(&replica, "backup kept");
    fs::remove_dir_all(replica.data_dir()).unwrap();
    succeeds(&replica, "restore kept");
    replica.restart();
    replica.wait_for_log("started afresh");
    replica.respawn(node(2));
    assert!(replica.comes_up());
    assert_eq!(replica.client().run("GET k"), Value::bulk("precious"));
}

#[test]
fn a_primary_that_comes_back_empty_does_not_wipe_libraries() {
    let code = "#!lua name=l\nredis.register_function('f', function() return 7 end)";
    let (_primary, mut replica) = bereft(&["FUNCTION", "LOAD", code]);
    replica.restart();
    replica.wait_for_log("started afresh");
    replica.respawn(node(2));
    assert!(replica.comes_up());
    assert_eq!(replica.client().run("FCALL f 0").integer(), 7);
}

#[test]
fn a_restored_replica_takes_a_full_copy_and_counts_for_no_write_before() {
    let primary = Primary::start(node(1));
    let proxy = primary.proxy();
    let mut replica = primary.replica_through(proxy.port());
    replica.stop();
    succeeds(&replica, "backup kept");
    succeeds(&replica, "restore kept --force");
    let mut writer = primary.client();
    ok(&mut writer, "SET later value");
    let copies = |replica: &Ruvio| replica.log().matches("replacing this shard's data").count();
    proxy.allow(0);
    replica.restart();
    // In steps so small that the replica has the offer for a while, and not yet the image.
    let before = copies(&replica);
    while let count = writer.run("WAIT 1 20").integer()
        && copies(&replica) == before
    {
        assert_eq!(count, 0);
        assert!(number(&mut writer, "replication_send_lag") <= 1);
        proxy.allow(16);
        proxy.await_stall();
    }
    proxy.open();
    catch_up(&primary, &replica);
    assert_eq!(syncs(&primary), [2, 0]);
}

#[test]
fn a_primary_that_comes_back_empty_does_not_finish_off_a_replica_in_mid_copy() {
    let (mut primary, proxy, mut replica) = stalled_mid_copy();
    proxy.close();
    replica.wait_for_log("lost the primary");
    primary.stop();
    fs::remove_dir_all(primary.data_dir()).unwrap();
    primary.server.restart();
    proxy.open();
    replica.wait_for_log("started afresh");
    replica.respawn(node(1).args([FORCE]));
    assert!(replica.comes_up());
    assert_eq!(replica.client().run("GET old"), Value::bulk("1"));
}

#[test]
fn an_incomplete_replica_writes_only_by_force_and_each_time() {
    let (_primary, _proxy, mut replica) = stalled_mid_copy();
    let link = Ports::reserve(1);
    for (writer, count) in [(node(1), 2), (listening(node(1), link.get(0)), 3)] {
        replica.respawn(writer.clone());
        assert_refuses(&replica, FORCE);
        replica.respawn(writer.args([FORCE, "--write-config"]));
        assert!(replica.comes_up());
        assert_eq!(replica.client().run("INCR old").integer(), count);
        assert!(has_marker(&replica, 0));
    }
    replica.replace_worker(0);
    assert_eq!(replica.client().run("GET old"), Value::bulk("3"));
    replica.respawn(node(1));
    assert_refuses(&replica, "REPLICA_CATCHUP_0000");

    for entry in replica.data_dir().join("checkpoints").read_dir().unwrap() {
        fs::write(entry.unwrap().path(), "spoiled").unwrap();
    }
    replica.respawn(node(1).args([FORCE]));
    assert_refuses(&replica, "checkpoint");
}

/// The steps are those of "Promotion" in `docs/replication.md`.
#[test]
fn the_promotion_procedure_loses_nothing() {
    let mut old = Primary::start(node(2));
    let (mut chosen, mut other) = (old.replica(), old.replica());
    push(&old, "before", 50);
    let sequences = |server: &Ruvio| {
        [0, 1].map(|shard| number(&mut server.client_of(shard), "wal_last_sequence"))
    };

    assert!(old.stop().success());

    let report: serde_json::Value =
        serde_json::from_str(&succeeds(&old, "inspect --json")).unwrap();
    let last = [0, 1].map(|shard| report["shards"][shard]["sequence"].as_i64().unwrap());
    assert_eq!(sequences(&chosen), last);
    assert_eq!(chosen.client().info("loading"), "0");

    let link = Ports::reserve(2);
    chosen.respawn(listening(node(2), link.get(0)));
    assert!(chosen.comes_up());
    assert_eq!(chosen.client().run("ROLE").items()[0].text(), "master");
    push(&chosen, "after", 1);
    for shard in 0..2 {
        assert_eq!(chosen.client().call(&["LLEN", &chosen.key("words", shard)]).integer(), 51);
    }
    let renewed = sequences(&chosen);
    assert!(renewed.iter().all(|sequence| *sequence > last[0].max(last[1]) + 1));

    for follower in [&mut other, &mut old.server] {
        follower.respawn(following(node(2), link.get(0)));
        assert!(follower.comes_up());
        catch_up(&chosen, follower);
    }
}
