//! When a replica resumes from the log, when it takes a full copy, and what it serves meanwhile.

use std::thread;

use super::*;
use crate::ctl::succeeds;

/// A replica of one shard that has its marker, and the first part of a copy.
pub(super) fn stalled_mid_copy() -> (Primary, Proxy, Ruvio) {
    let primary = Primary::start(node(1));
    let proxy = primary.proxy();
    ok(&mut primary.client(), "SET old 1");
    let replica = primary.replica_through(proxy.port());
    proxy.close();
    outrun_the_log(&primary, "new");
    proxy.allow(100 << 10);
    proxy.await_stall();
    eventually("the marker is there", || has_marker(&replica, 0));
    (primary, proxy, replica)
}

#[test]
fn a_replica_resumes_from_the_log_after_a_cut_and_after_either_side_restarts() {
    let mut primary = Primary::start(node(1));
    let proxy = primary.proxy();
    fill(&primary, "first", 40);
    let mut replica = primary.replica_through(proxy.port());
    let outages: [fn(&mut Ruvio); 4] = [
        |_| {},
        Ruvio::restart,
        |server| drop(server.replace_worker(0)),
        |server| {
            server.crash();
            server.restart();
        },
    ];
    for (round, outage) in outages.iter().cycle().take(8).enumerate() {
        proxy.close();
        outage(if round < 4 { &mut replica } else { &mut primary.server });
        fill(&primary, &format!("round{round}"), 3);
        let [full, partial] = syncs(&primary);
        proxy.open();
        catch_up(&primary, &replica);
        assert_eq!(syncs(&primary), [full, partial + 1], "round {round}");
    }
}

#[test]
fn a_replica_that_comes_back_on_a_new_link_is_counted_once() {
    let primary = Primary::start(node(1));
    let proxy = primary.proxy();
    let replica = primary.replica_through(proxy.port());
    let mut client = primary.client();
    assert_eq!(client.pipeline(["SET k 1", "WAIT 1 0"])[1].integer(), 1);
    proxy.cut_unnoticed();
    await_info(&mut client, "sync_partial_ok", "1");
    catch_up(&primary, &replica);
    assert_eq!(client.run("WAIT 2 50").integer(), 1);
    assert_eq!(number(&mut client, "replication_replicas"), 1);
}

#[test]
fn a_replica_whose_log_is_gone_takes_one_full_copy_and_keeps_nothing_of_its_own() {
    let primary = Primary::start(node(2));
    let proxy = primary.proxy();
    fill(&primary, "old", 2);
    let mut replica = primary.replica_through(proxy.port());
    proxy.close();
    ok(&mut primary.client(), "FLUSHALL");
    outrun_the_log(&primary, "new");
    let [full, _] = syncs(&primary);
    proxy.open();
    catch_up(&primary, &replica);
    assert_eq!(syncs(&primary)[0], full + 2);
    assert!(!has_marker(&replica, 0) && !has_marker(&replica, 1));

    proxy.close();
    replica.crash();
    replica.restart();
    converge(&primary, &replica);
}

#[test]
fn a_marker_refuses_reads_across_restarts_and_backups_until_a_copy_is_whole() {
    let (primary, proxy, mut replica) = stalled_mid_copy();
    let assert_loading = |replica: &Ruvio| {
        let mut client = replica.client();
        for read in ["GET old", "DBSIZE", "SCAN 0", "EVAL_RO \"return redis.call('GET', 'old')\" 0"]
        {
            assert!(client.run(read).error().starts_with("LOADING"), "{read}");
        }
        assert_eq!(client.info("loading"), "1");
    };
    assert_loading(&replica);
    assert_eq!(replica.client().info("master_sync_in_progress"), "1");
    proxy.close();
    replica.replace_worker(0);
    assert_loading(&replica);
    replica.stop();
    succeeds(&replica, "backup saved");
    succeeds(&replica, "restore saved --force");
    replica.restart();
    assert_loading(&replica);

    proxy.open();
    catch_up(&primary, &replica);
    assert!(!has_marker(&replica, 0));
    assert_eq!(replica.client().info("master_sync_in_progress"), "0");
}

/// Stalls a replica's link while its primary writes far more than sockets hold, and checkpoints.
/// Returns how many holds were dropped and how many full copies that cost.
fn lag_under_a_limit_of(bytes: usize) -> [i64; 2] {
    let builder = node(1).flag("--replica-retain-max-bytes", bytes);
    let primary = Primary::start(builder);
    let (proxy, mut client) = (primary.proxy(), primary.client());
    let replica = primary.replica_through(proxy.port());
    let [full, _] = syncs(&primary);
    proxy.allow(0);
    for _ in 0..4 {
        (0..32).for_each(|_| fill(&primary, "lag", 8));
        ok(&mut client, "SAVE");
    }
    ok(&mut client, "SET last 1");
    ok(&mut client, "SAVE");
    proxy.open();
    catch_up(&primary, &replica);
    [number(&mut client, "replica_retain_dropped"), syncs(&primary)[0] - full]
}

#[test]
fn a_connected_replica_holds_the_log_up_to_the_limit() {
    assert_eq!(lag_under_a_limit_of(0), [0, 0]);
}

#[test]
fn a_replica_beyond_the_limit_loses_its_hold_and_takes_a_full_copy() {
    assert_eq!(lag_under_a_limit_of(SEGMENT_BYTES), [1, 1]);
}

#[test]
fn a_full_copy_ends_under_steady_writes_with_a_tiny_limit_and_frequent_checkpoints() {
    let builder = node(1).flag("--replica-retain-max-bytes", 1);
    let primary = Primary::start(builder.flag("--snapshot-interval-ms", 20));
    outrun_the_log(&primary, "ballast");
    let proxy = primary.proxy();
    proxy.allow(100 << 10);
    let replica = following(node(1), proxy.port()).start();
    proxy.await_stall();
    thread::scope(|scope| {
        let copier = scope.spawn(|| {
            // The log that follows the copy is covered by newer checkpoints before the copy ends.
            for _ in 0..3 {
                fill(&primary, "burst", 32);
                eventually("it is saved", || primary.client().run("SAVE") == Value::ok());
            }
            proxy.open();
            let mut reader = replica.client();
            eventually("the replica serves", || reader.run("GET ballast") == Value::bulk("saved"));
            assert_eq!(syncs(&primary)[0], 1);
        });
        let mut writer = primary.client();
        while !copier.is_finished() {
            writer.pipeline(["INCR steady"; 8]);
        }
    });
    catch_up(&primary, &replica);
}
