//! Publishes through power cuts, damages the small files byte by byte, and contends for LOCK.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{fs, thread};

use super::*;
use crate::disk::{Flaw, RealDisk, SimulatedDisk, checksum};
use crate::settings::MAX_SHARDS;

fn simulated(seed: u64) -> (SimulatedDisk, DataDir) {
    let disk = SimulatedDisk::new(seed);
    let dir = DataDir::new(disk.shared(), "/var/lib/ruvio");
    dir.create().unwrap();
    (disk, dir)
}

fn real() -> (tempfile::TempDir, DataDir) {
    let root = tempfile::tempdir().unwrap();
    let dir = DataDir::new(Arc::new(RealDisk), root.path());
    (root, dir)
}

fn manifest(shards: u16) -> Manifest {
    let entry = |n| Published { sequence: n, created_at_ms: n + 1, keys: n + 2, bytes: n + 3 };
    Manifest { shards: (0..shards.into()).map(entry).collect(), ..Manifest::new(0, 7) }
}

#[test]
fn the_small_files_read_back() {
    let (_, dir) = simulated(0);
    assert_eq!((dir.read_manifest().unwrap(), dir.read_clock().unwrap()), (None, 0));
    dir.publish(&manifest(MAX_SHARDS)).unwrap();
    dir.write_clock(42).unwrap();
    assert_eq!(dir.read_manifest().unwrap(), Some(manifest(MAX_SHARDS)));
    assert_eq!(dir.read_clock().unwrap(), 42);
}

#[test]
fn a_power_cut_leaves_the_old_manifest_or_the_new() {
    for seed in 0..200 {
        let (disk, dir) = simulated(seed);
        dir.publish(&manifest(1)).unwrap();
        disk.cut_power_after(seed % 8);
        let published = dir.publish(&manifest(2)).is_ok();
        disk.reboot();
        let found = dir.read_manifest().unwrap().unwrap();
        assert!(found == manifest(2) || !published && found == manifest(1), "seed {seed}");
    }
}

#[test]
fn any_flipped_missing_or_extra_byte_is_damage() {
    let (_root, dir) = real();
    dir.publish(&manifest(2)).unwrap();
    let path = dir.root().join(CURRENT);
    let intact = fs::read(&path).unwrap();
    for offset in 0..intact.len() {
        let mut flipped = intact.clone();
        flipped[offset] ^= 1;
        for bytes in [flipped, intact[..offset].to_vec(), [&intact, &intact[offset..]].concat()] {
            fs::write(&path, bytes).unwrap();
            let damage = dir.read_manifest().unwrap_err();
            assert!(damage.path == path && matches!(damage.what, Flaw::Corrupt(_)), "{damage}");
        }
    }
}

#[test]
fn a_later_version_is_refused_as_such() {
    let (_root, dir) = real();
    let mut bytes = b"RUVIOCLK\x63\0\0\0anything".to_vec();
    bytes.extend(checksum(0, &bytes).to_le_bytes());
    fs::write(dir.root().join(CLOCK), bytes).unwrap();
    assert!(matches!(dir.read_clock().unwrap_err().what, Flaw::UnknownVersion(99)));
}

#[test]
fn a_new_directory_starts_at_random_and_below_every_successor() {
    let starts = [0, 1, u64::MAX].map(|random| {
        let start = Manifest::first(2, random).shards[1].sequence;
        assert!(Manifest::is_in_first_history(start + (1 << 43)));
        let beginnings = [start + 9, 9, 1 << 44].map(|last| Manifest::beginning(random, last));
        assert_eq!(beginnings, [start, 0, 0]);
        start
    });
    assert!(starts.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_successor_starts_empty_and_far_ahead() {
    for random in [0, 1, u64::MAX] {
        let next = Manifest::successor(3, 1000, random);
        assert_eq!((next.history, next.shards.len()), (random, 3));
        assert!(next.entries().all(|(_, entry)| entry.sequence > 1 << 44 && entry.bytes == 0));
    }
}

#[test]
fn each_shard_and_history_sees_only_its_own_files() {
    let (disk, dir) = simulated(0);
    let (ours, neighbour, old) =
        (dir.shard_files(7, 1), dir.shard_files(7, 10), dir.shard_files(8, 1));
    let stranger = ours.wal_dir().join("notes.txt");
    let kept =
        [ours.segment(9), ours.segment(10), neighbour.segment(1), stranger, ours.checkpoint(8)];
    for path in kept.iter().chain(&[old.segment(2), old.checkpoint(1)]) {
        dir.disk().create(path).unwrap();
    }
    assert_eq!((ours.segments().unwrap(), ours.checkpoints().unwrap()), (vec![9, 10], vec![8]));
    dir.remove_other_histories(&manifest(11)).unwrap();
    disk.reboot();
    assert_eq!(dir.stored_files().unwrap(), kept);
}

#[test]
fn a_live_owner_is_refused_and_its_heirs_are_waited_for() {
    let (_root, dir) = real();
    let lock = dir.lock().unwrap();
    let refusal = dir.lock().unwrap_err();
    assert!(refusal.to_string().contains("LOCK is held by a running ruvio"), "{refusal}");

    lock.share_with_children().unwrap();
    let mut heir = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    drop(lock);
    assert!(fs::File::open(dir.root().join(LOCK)).unwrap().try_lock().is_err());
    let next = thread::spawn(move || dir.lock());
    drop(heir.stdin.take());
    heir.wait().unwrap();
    next.join().unwrap().unwrap();
}
