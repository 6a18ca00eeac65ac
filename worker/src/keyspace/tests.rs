//! Seeded properties of the door: whatever goes through it can be replayed, undone and imaged.

mod big_values;

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Keyspace, UnixMs, save_entry};

const DATABASES: usize = 3;
const START: UnixMs = 1000;

/// Every living key, as the edits that would recreate it.
fn contents(keyspace: &mut Keyspace) -> BTreeMap<(usize, Vec<u8>), Vec<u8>> {
    let mut contents = BTreeMap::new();
    for database in 0..DATABASES {
        keyspace.select(database);
        for (key, entry) in keyspace.iter() {
            let saved = contents.entry((database, key.to_vec())).or_default();
            assert!(save_entry(database, entry, saved).is_none());
        }
    }
    contents
}

fn edit_at_random(keyspace: &mut Keyspace, rng: &mut Rng) {
    let [key, to_key] = [(); 2].map(|()| rng.u16(..300).to_string().into_bytes());
    let bytes = vec![rng.u8(..); rng.choice([0, 3, 3, 300]).unwrap()];
    let deadline = rng.bool().then(|| keyspace.now() + rng.u64(..50) - 5);
    let other = rng.usize(..DATABASES);
    keyspace.select(rng.usize(..DATABASES));
    match rng.u16(..1000) {
        0 => keyspace.flush(other),
        1..10 => keyspace.swap(other, rng.usize(..DATABASES)),
        10..100 => drop(keyspace.copy(&key, other, &to_key)),
        100..200 => drop(keyspace.rename(&key, other, &to_key)),
        200..300 => drop(keyspace.open(&key).remove()),
        300..450 => keyspace.open(&key).set_deadline(deadline),
        450..600 => keyspace.open(&key).write_string(rng.usize(..20), &bytes),
        _ => keyspace.open(&key).set_string(&bytes, deadline),
    }
}

/// Runs a group of edits, which is sometimes rolled back, and lets a little time pass.
fn run_group(keyspace: &mut Keyspace, rng: &mut Rng) {
    let (is_armed, before) = (rng.bool(), (rng.u8(..40) == 0).then(|| contents(keyspace)));
    if is_armed {
        keyspace.arm_undo();
    }
    (0..rng.u8(1..12)).for_each(|_| edit_at_random(keyspace, rng));
    match before.filter(|_| is_armed) {
        Some(before) => {
            keyspace.roll_back();
            assert_eq!(contents(keyspace), before);
        }
        None => keyspace.commit(),
    }
    keyspace.advance(keyspace.now() + rng.u64(..2));
    keyspace.sweep(rng.usize(..3));
    crate::store::debris::clear(10);
}

fn replayed(image: &[u8], records: &[u8], now: UnixMs) -> Keyspace {
    let mut keyspace = Keyspace::new(1, 99, START);
    keyspace.begin_replay();
    keyspace.reserve(1, 2000);
    keyspace.replay_edits(image).unwrap();
    keyspace.replay_records(records).unwrap();
    keyspace.end_replay(0, now);
    keyspace.limit_databases(DATABASES).unwrap();
    keyspace
}

#[test]
fn an_image_shows_its_moment_and_the_log_leads_from_there_to_the_present() {
    for seed in 0..10 {
        let (mut rng, mut keyspace) = (Rng::with_seed(seed), Keyspace::new(DATABASES, seed, START));
        keyspace.journal.is_kept = true;
        for _ in 0..5 {
            (0..100).for_each(|_| run_group(&mut keyspace, &mut rng));
            let (then, contents_then) = (keyspace.now(), contents(&mut keyspace));
            keyspace.journal.consume(keyspace.journal.records().len());
            keyspace.begin_snapshot();
            while !keyspace.walk_snapshot(1, usize::MAX) {
                (0..8).for_each(|_| run_group(&mut keyspace, &mut rng));
            }
            let image = std::mem::take(&mut keyspace.snapshot.image);
            assert_eq!(contents(&mut replayed(&image, &[], then)), contents_then, "seed {seed}");
            let mut recovered = replayed(&image, keyspace.journal.records(), keyspace.now());
            assert_eq!(contents(&mut recovered), contents(&mut keyspace), "seed {seed}");
        }
    }
}

#[test]
fn garbled_records_are_refused_or_applied_without_a_panic() {
    let (mut rng, mut keyspace) = (Rng::with_seed(1), Keyspace::new(DATABASES, 1, START));
    keyspace.journal.is_kept = true;
    (0..20).for_each(|_| run_group(&mut keyspace, &mut rng));
    let refused = (0..500).filter(|_| {
        let mut records = keyspace.journal.records().to_vec();
        let at = rng.usize(..records.len());
        records[at] = rng.u8(..);
        Keyspace::new(1, 1, 0).replay_records(&records).is_err()
    });
    assert!(refused.count() > 0);
}
