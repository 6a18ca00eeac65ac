//! Runs real commands on a simulated disk, which fails or loses its power under them.

mod gauges;
mod server;

use ruvio_shared::settings::{Mode, Profile, Settings};
use server::Server;

use crate::commands::table;

/// What the random tests draw from. Each command must do the same whenever it is repeated.
const WRITES: &[&str] = &[
    "SET $key $text",
    "SET $key $number",
    "SET $key $text PX $number",
    "SET $key $number PX $number",
    "MSET $key $text $other $number",
    "INCR $key",
    "APPEND $key $number",
    "SETRANGE $key $number $text",
    "PEXPIRE $key $number",
    "PERSIST $key",
    "DEL $key $other",
    "RENAME $key $other",
    "COPY $key $other DB 1 REPLACE",
    "MOVE $key 0",
    "SWAPDB 0 1",
    "FLUSHDB",
];

/// Together these show all that a key holds.
const READS: &[&str] = &["GET $key", "PEXPIRETIME $key"];

/// The power is cut at each of the first so many disk operations.
const CUTS: u64 = 120;
const CRASHES_IN_A_ROW: usize = 3;

/// A few writes fill a segment, and a checkpoint takes several blocks.
fn cramped(settings: &mut Settings) {
    settings.persistence.wal_segment_bytes = 2048;
    settings.persistence.snapshot_journal_bytes = 1024;
}

/// Takes random steps for `operations` calls of the disk, after which it has no power. Gives the
/// last record that a power cut must spare.
fn work(server: &mut Server, operations: u64) -> u64 {
    let persistence = server.settings.persistence.clone();
    let (end, mut safe) = (server.disk.operations() + operations, server.sequence());
    server.disk.cut_power_after(operations);
    while server.disk.operations() <= end {
        match server.rng.u8(..32) {
            0..12 => server.write_at_random(),
            12..18 => _ = server.end_turn(),
            18..24 => _ = server.help(),
            24..26 => _ = server.supervise(),
            26..28 => server.storage().checkpoints.request(None),
            28 => server.tick(),
            29..31 => server.pass(40),
            _ => {
                let acknowledged = server.storage().promised();
                server.pass(persistence.sync_interval_ms);
                server.end_turn();
                while server.help() {}
                if persistence.profile == Profile::Everysec && server.disk.operations() <= end {
                    safe = safe.max(acknowledged);
                }
            }
        }
        safe = safe.max(server.storage().checkpoints.published.sequence);
        if persistence.profile == Profile::Always {
            safe = safe.max(server.storage().promised());
        }
    }
    safe
}

fn survives_power_cuts(profile: Profile, sync_worker: Mode) {
    let mut checkpointed_runs = 0;
    for cut in 0..CUTS {
        let mut server = Server::new(profile, cut, |settings| {
            cramped(settings);
            settings.persistence.sync_worker = sync_worker;
        });
        // Every run begins with the same steps, so that each operation is the last one in turn.
        server.rng.seed(1);
        let mut operations = cut;
        for crash in 0..CRASHES_IN_A_ROW {
            let safe = work(&mut server, operations);
            server.cut_power();
            server.rng.seed(cut << 8 | crash as u64);
            if server.rng.bool() {
                server.disk.cut_power_after(server.rng.u64(..60));
                // Whether or not this recovery gets to its end, the next one must.
                let _ = server.try_restart();
                server.cut_power();
            }
            let recovered = server.restart();
            assert!(recovered >= safe, "cut {cut}, crash {crash}: {recovered} of {safe} records");
            if profile == Profile::Snapshot {
                assert_eq!(recovered, server.current());
            }
            checkpointed_runs += u64::from(crash == 0 && server.current() > 0);
            operations = server.rng.u64(..CUTS);
        }
    }
    assert!(checkpointed_runs > CUTS / 4, "the cuts reach well past the first checkpoint");
}

#[test]
fn always_with_a_sync_worker_loses_no_acknowledged_write() {
    survives_power_cuts(Profile::Always, Mode::On);
}

#[test]
fn always_without_a_sync_worker_loses_no_acknowledged_write() {
    survives_power_cuts(Profile::Always, Mode::Off);
}

#[test]
fn everysec_loses_at_most_its_window() {
    survives_power_cuts(Profile::Everysec, Mode::Off);
}

#[test]
fn snapshot_returns_to_a_published_checkpoint() {
    survives_power_cuts(Profile::Snapshot, Mode::Off);
}

#[test]
fn the_profile_can_change_between_power_cuts() {
    for seed in 0..40 {
        let mut server = Server::new(Profile::Always, seed, cramped);
        for profile in [Profile::Snapshot, Profile::Everysec, Profile::Snapshot, Profile::Always] {
            let operations = server.rng.u64(..CUTS);
            let safe = work(&mut server, operations);
            server.settings.persistence.profile = profile;
            server.cut_power();
            assert!(server.restart() >= safe, "seed {seed}");
        }
    }
}

#[test]
fn a_killed_worker_loses_nothing_that_everysec_acknowledged() {
    let mut server = Server::new(Profile::Everysec, 1, cramped);
    for _ in 0..10 {
        (0..20).for_each(|_| server.write_at_random());
        server.storage().checkpoints.request(None);
        server.end_turn();
        let written = server.sequence();
        assert_eq!((server.storage().promised(), server.restart()), (written, written));
    }
}

#[test]
fn expiry_replays_as_it_happened() {
    let mut server = Server::new(Profile::Always, 1, |_| {});
    for command in ["SET k0 kept PX 10", "PERSIST k0", "SET k1 41 PX 10", "SET k2 41 PX 30"] {
        server.call(command);
    }
    server.pass(20);
    server.call("INCR k1");
    server.call("INCR k2");
    server.settle();
    server.cut_power();
    server.restart();
    server.pass(20);
    assert_eq!(server.call("MGET k0 k1 k2"), r#"["kept", "1", (nil)]"#);
}

#[test]
fn a_clock_that_goes_back_revives_no_key() {
    let mut server = Server::new(Profile::Snapshot, 1, |_| {});
    server.call("SET k0 brief PX 100");
    server.call("SET k1 longer PX 500");
    assert!(server.save());
    server.pass(200);
    assert!(server.save());
    server.cut_power();
    server.restart();
    assert_eq!(server.call("GET k0"), "(nil)");
    assert_eq!(server.call("PTTL k1"), "(integer) 300");
}

#[track_caller]
fn assert_only_reads_work(server: &mut Server) {
    assert!(server.call("SET k0 refused").starts_with("(error) MISCONF "));
    assert_eq!(server.call("GET k0"), r#""stored""#);
}

/// A shard with one durable write, and a second that met the fault which `fail` switches on.
fn faulty(fail: impl FnOnce(&Server)) -> Server {
    let mut server = Server::new(Profile::Always, 1, |_| {});
    server.call("SET k0 stored");
    server.settle();
    fail(&server);
    server.call("SET k1 unlucky");
    server.settle();
    server.tick();
    assert_eq!(server.storage().promised(), 1);
    assert_only_reads_work(&mut server);
    server
}

#[test]
fn writes_resume_after_a_failed_write() {
    let mut server = faulty(|server| server.disk.fail_writes(true));
    server.disk.fail_writes(false);
    server.tick();
    assert_eq!(server.call("SET k2 later"), "OK");
    server.settle();
    server.cut_power();
    assert_eq!(server.restart(), 3);
}

#[test]
fn writes_stay_refused_after_a_failed_sync() {
    let mut server = faulty(|server| server.disk.fail_syncs(true));
    server.disk.fail_syncs(false);
    server.tick();
    server.settle();
    assert_only_reads_work(&mut server);
    assert_eq!(server.restart(), 1);
    assert_eq!(server.call("SET k2 later"), "OK");
    server.settle();
    server.cut_power();
    assert_eq!(server.restart(), 2);
}

#[test]
fn a_full_disk_refuses_writes_before_they_are_applied() {
    let mut server = Server::new(Profile::Always, 1, |_| {});
    server.call("SET k0 stored");
    server.disk.set_capacity(Some(server.disk.used_bytes()));
    let big_write = format!("SET k1 {}", "x".repeat(50_000));
    assert!(server.call(&big_write).starts_with("(error) MISCONF "));
    assert_only_reads_work(&mut server);
    server.disk.set_capacity(None);
    server.tick();
    assert_eq!((server.call(&big_write).as_str(), server.sequence()), ("OK", 2));
}

#[test]
fn pfcount_needs_no_log_and_its_cache_never_outlives_a_change() {
    let mut server = Server::new(Profile::Always, 1, |_| {});
    server.call("PFADD seen a b");
    assert_eq!((server.call("PFCOUNT seen").as_str(), server.sequence()), ("(integer) 2", 1));
    assert!(server.save());
    server.call("PFADD seen c");
    server.settle();
    server.cut_power();
    server.restart();

    server.disk.fail_syncs(true);
    server.call("SET k1 unlucky");
    server.settle();
    server.tick();
    assert!(server.call("PFADD seen d").starts_with("(error) MISCONF "));
    assert_eq!(server.call("PFCOUNT seen"), "(integer) 3");
}

#[test]
fn a_record_larger_than_a_segment_is_refused_whole() {
    let mut server = Server::new(Profile::Always, 1, |settings| {
        settings.persistence.wal_segment_bytes = 16 << 10;
    });
    let reply = server.call(&format!("MSET k0 small k1 {}", "x".repeat(20_000)));
    assert_eq!(reply, "(error) ERR write batch exceeds wal_segment_bytes");
    assert_eq!(server.call("EXISTS k0 k1"), "(integer) 0");
    assert_eq!((server.call("SET k0 small").as_str(), server.sequence()), ("OK", 1));
}

#[test]
fn a_failed_or_oversized_checkpoint_is_followed_by_a_good_one() {
    let mut server = Server::new(Profile::Snapshot, 1, |settings| {
        settings.persistence.snapshot_max_bytes = 4096;
    });
    server.call("SET k0 small");
    server.disk.fail_writes(true);
    assert!(!server.save());
    server.disk.fail_writes(false);
    assert!(server.save());
    server.call("SETRANGE k1 5000 x");
    assert!(!server.save());
    assert_eq!(server.current(), 1);
    server.call("SET k1 small");
    assert!(server.save());
    assert_eq!(server.files().checkpoints().unwrap(), [3]);
    server.cut_power();
    assert_eq!(server.restart(), 3);
}

#[test]
fn a_checkpoint_trims_the_log_only_once_it_is_published() {
    let mut server = Server::new(Profile::Everysec, 1, cramped);
    (0..100).for_each(|_| server.write_at_random());
    server.storage().checkpoints.request(None);
    while server.end_turn() || server.help() {}
    assert_eq!(server.files().segments().unwrap()[0], 1);
    server.settle();
    assert_eq!(server.files().segments().unwrap(), [server.sequence() + 1]);
}

#[test]
fn writers_wait_for_a_slow_checkpoint_writer() {
    const JOURNAL_BYTES: usize = 8 << 10;
    const VALUE_BYTES: usize = 100;
    let mut server = Server::new(Profile::Snapshot, 1, |settings| {
        settings.persistence.snapshot_journal_bytes = JOURNAL_BYTES;
    });
    let write = |key, letter: &str| format!("SET k{key} {}", letter.repeat(VALUE_BYTES));
    (0..1000).for_each(|key| _ = server.call(&write(key, "a")));
    server.storage().checkpoints.request(None);
    server.end_turn();
    let set = table::resolve(&[b"SET", b"key", b"value"]).unwrap();
    let is_held = |Server { player, .. }: &mut Server, command| {
        player.shard.holds_back(&player.client, command, &[])
    };
    let mut admitted = 0;
    while !is_held(&mut server, set) {
        server.call(&write(admitted, "b"));
        admitted += 1;
        assert!((admitted - 1) * VALUE_BYTES <= JOURNAL_BYTES);
    }
    while server.end_turn() {}
    assert!(is_held(&mut server, set));
    assert!(!is_held(&mut server, table::resolve(&[b"GET", b"key"]).unwrap()));
    server.settle();
    assert!(!is_held(&mut server, set));
    server.cut_power();
    assert_eq!(server.restart(), 1000);
}

/// Lets time pass, and gives the sequence of the published checkpoint.
fn published_after(server: &mut Server, span_ms: u64) -> u64 {
    server.pass(span_ms);
    server.settle();
    server.current()
}

#[test]
fn the_scheduler_waits_for_its_interval_and_enough_writes() {
    let mut server = Server::new(Profile::Everysec, 1, |settings| {
        settings.persistence.snapshot_interval_ms = 60_000;
        settings.persistence.snapshot_min_mutations = 2;
    });
    server.call("INCR k0");
    assert_eq!(published_after(&mut server, 60_000), 0);
    server.call("INCR k0");
    assert_eq!(published_after(&mut server, 0), 2);
    (0..2).for_each(|_| _ = server.call("INCR k0"));
    assert_eq!(published_after(&mut server, 59_999), 2);
    assert_eq!(published_after(&mut server, 1), 4);
}

#[test]
fn an_interval_of_zero_schedules_nothing() {
    let mut server = Server::new(Profile::Everysec, 1, |_| {});
    server.call("INCR k0");
    assert_eq!(published_after(&mut server, 1 << 30), 0);
}

#[test]
fn a_large_checkpoint_waits_for_the_log_to_grow_by_a_quarter() {
    let mut server = Server::new(Profile::Everysec, 1, |settings| {
        settings.persistence.snapshot_interval_ms = 1;
    });
    server.storage().checkpoints.published.bytes = 65 << 20;
    server.call("SETRANGE k0 0 x");
    assert_eq!(published_after(&mut server, 1), 0);
    let keyspace = &mut server.player.shard.keyspace;
    keyspace.open(b"k0").set_string(&vec![0; 17 << 20], None);
    keyspace.commit();
    server.end_turn();
    assert!(server.storage().checkpoints.is_busy());
}

#[test]
fn a_checkpoint_that_keeps_failing_backs_off_up_to_the_interval() {
    let mut server = Server::new(Profile::Snapshot, 1, |settings| {
        settings.persistence.snapshot_interval_ms = 30_000;
    });
    // The second round shows that a success forgives the failures.
    for _ in 0..2 {
        assert!(server.save());
        server.call("INCR k0");
        server.disk.fail_writes(true);
        for delay_ms in [30_000, 5_000, 10_000, 20_000, 30_000, 30_000] {
            for (span_ms, is_due) in [(delay_ms - 1, false), (1, true)] {
                server.pass(span_ms);
                assert_eq!(server.end_turn(), is_due, "within a delay of {delay_ms} ms");
            }
            server.settle();
        }
        server.disk.fail_writes(false);
    }
}
