//! When checkpoints are taken, and what they let the server delete.
//!
//! Most tests use the snapshot profile, where only a checkpoint can bring a key back.

use std::time::SystemTime;

use ruvio_tests::{Ruvio, Signal, Value, eventually, signal};

use super::files::{Files, flip};
use super::{
    GONE, KEPT, SEGMENT_BYTES, SHARDS, crash_and_restart, holds, save, value_of, with_profile,
    write,
};

fn wait_until_all_is_saved(server: &Ruvio) {
    let mut client = server.client();
    eventually("all is saved", || {
        client.info("rdb_changes_since_last_save") == "0"
            && client.info("rdb_bgsave_in_progress") == "0"
    });
}

/// Overwrites one key of `shard` until several segments are full.
fn fill_segments(server: &Ruvio, shard: usize) {
    let set = format!("SET {} {}", server.key("filler", shard), "x".repeat(SEGMENT_BYTES / 4));
    let replies = server.client_of(shard).pipeline(vec![set; 20]);
    assert_eq!(replies, vec![Value::ok(); 20]);
}

fn wait_until_trimmed(server: &Ruvio, value: &str) {
    eventually("the log is trimmed", || {
        Files::read(&server.data_dir()).find("wal", value).is_none()
    });
}

#[test]
fn each_saving_command_covers_every_shard() {
    let mut server = with_profile("snapshot").start();
    for command in ["SAVE", "BGSAVE", "BGREWRITEAOF"] {
        write(&server, command);
        // A shard posts its figures at the end of its turn, which may be after its reply.
        eventually("INFO counts the changes", || {
            server.client().info("rdb_changes_since_last_save") == SHARDS.to_string()
        });
        let reply = server.client_of(1).run(command);
        match command {
            "SAVE" => assert_eq!(reply, Value::ok()),
            "BGSAVE" => assert_eq!(reply.text(), "Background saving started"),
            _ => assert_eq!(reply.text(), "Background append only file rewriting started"),
        }
        if command != "SAVE" {
            wait_until_all_is_saved(&server);
        }
        crash_and_restart(&mut server);
        assert_eq!(holds(&server, command), KEPT);
    }
}

#[test]
fn lastsave_moves_with_each_save_and_outlives_a_restart() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let last_save = |server: &Ruvio| server.client().run("LASTSAVE").integer();
    let mut server = with_profile("everysec").start();
    write(&server, "key");
    let before = last_save(&server);
    eventually("the next second begins", || now() > before);
    assert_eq!(last_save(&server), before);
    save(&server);
    let after = last_save(&server);
    assert!(before < after && after <= now());
    crash_and_restart(&mut server);
    assert_eq!(last_save(&server), after);
}

#[test]
fn a_clean_shutdown_leaves_no_file_that_its_checkpoint_replaced() {
    let server = with_profile("everysec").start();
    write(&server, "early");
    save(&server);
    for _ in 0..10 {
        (0..SHARDS).for_each(|shard| fill_segments(&server, shard));
    }
    assert!(server.stop().success());
    let files = Files::read(&server.data_dir());
    assert_eq!([files.count_in("wal"), files.count_in("checkpoints")], [SHARDS; 2]);
}

#[test]
fn memory_never_claims_to_have_saved() {
    let server = with_profile("memory").start();
    for command in ["SAVE", "BGSAVE", "BGREWRITEAOF"] {
        let reply = server.client().run(command);
        assert!(reply.error().contains("memory"), "{command}: {reply}");
    }
}

#[test]
fn the_scheduler_saves_once_enough_has_changed() {
    let scheduled = with_profile("snapshot").flag("--snapshot-interval-ms", 20);
    let mut patient = scheduled.clone().flag("--snapshot-min-mutations", 100).start();
    let mut eager = scheduled.start();
    write(&patient, "key");
    // Each of these takes an interval, in which the patient server could have saved too.
    for _ in 0..3 {
        write(&eager, "key");
        wait_until_all_is_saved(&eager);
    }
    crash_and_restart(&mut eager);
    crash_and_restart(&mut patient);
    assert_eq!([holds(&eager, "key"), holds(&patient, "key")], [KEPT, GONE]);

    write(&patient, "key");
    patient.client().pipeline(vec![format!("INCR {}", patient.key("count", 0)); 100]);
    eventually("the patient server saves", || {
        Files::read(&patient.data_dir()).find("checkpoints", &value_of("key", 0)).is_some()
    });
}

#[test]
fn a_checkpoint_replaces_the_log_and_the_checkpoints_before_it() {
    let mut server = with_profile("everysec").start();
    write(&server, "early");
    for _ in 0..4 {
        (0..SHARDS).for_each(|shard| fill_segments(&server, shard));
        assert!(Files::read(&server.data_dir()).count_in("wal") >= 5 * SHARDS);
        save(&server);
        eventually("old files are deleted", || {
            let files = Files::read(&server.data_dir());
            files.count_in("wal") <= 2 * SHARDS && files.count_in("checkpoints") == SHARDS
        });
    }
    write(&server, "late");
    crash_and_restart(&mut server);
    assert_eq!([holds(&server, "early"), holds(&server, "late")], [KEPT; 2]);
}

#[test]
fn shutdown_takes_a_last_checkpoint_unless_told_not_to() {
    for (profile, command, is_saved, expected) in [
        ("snapshot", "SHUTDOWN", true, KEPT),
        ("snapshot", "SHUTDOWN NOSAVE", false, GONE),
        ("everysec", "SHUTDOWN", true, KEPT),
        ("everysec", "SHUTDOWN NOSAVE", false, KEPT),
    ] {
        let mut server = with_profile(profile).start();
        write(&server, "key");
        let mut client = server.client_of(1);
        client.send(command);
        assert!(server.wait_for_exit().success());
        let files = Files::read(&server.data_dir());
        for shard in 0..SHARDS {
            let saved = files.find("checkpoints", &value_of("key", shard));
            assert_eq!(saved.is_some(), is_saved, "{command} under {profile}");
        }
        server.restart();
        assert_eq!(holds(&server, "key"), expected, "{command} under {profile}");
    }
}

#[test]
fn a_failed_shard_fails_a_save_while_the_other_publishes_and_trims() {
    let mut server = with_profile("always").start();
    write(&server, "early");
    write(&server, "late");
    let data = server.data_dir();
    let (segment, offset) = Files::read(&data).find("wal", &value_of("early", 1)).unwrap();
    flip(&data.join(&segment), offset, 1);
    signal(server.worker_pids()[1], Signal::SIGKILL);
    eventually("shard 1 has failed", || server.shards()[1].state == "failed");

    fill_segments(&server, 0);
    assert!(server.client().run("SAVE").error().starts_with("MISCONF persistence error"));
    wait_until_trimmed(&server, &value_of("early", 0));

    server.stop();
    flip(&data.join(&segment), offset, 1);
    server.restart();
    assert_eq!([holds(&server, "early"), holds(&server, "late")], [KEPT; 2]);
}
