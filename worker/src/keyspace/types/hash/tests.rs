//! Fields that expire while their hashes are changed, moved, undone, saved and replayed.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Hash;
use crate::keyspace::{Keyspace, UnixMs};

const DATABASES: usize = 2;
const START: UnixMs = 1000;

fn new_keyspace(seed: u64, now: UnixMs) -> Keyspace {
    let mut keyspace = Keyspace::new(DATABASES, seed, now);
    (keyspace.limits.hash_entries, keyspace.limits.hash_value_bytes) = (6, 8);
    keyspace
}

/// Gives `key` a field for each deadline, named after its position.
fn fill(keyspace: &mut Keyspace, key: &str, deadlines: impl IntoIterator<Item = Option<UnixMs>>) {
    let mut hash = keyspace.edit::<Hash>(key.as_bytes()).unwrap();
    for (number, deadline) in deadlines.into_iter().enumerate() {
        hash.slot(number.to_string().as_bytes()).put(b"value", deadline);
    }
    drop(hash);
    keyspace.commit();
}

/// How many fields `key` has stored, and how many of them live.
fn lengths(keyspace: &Keyspace, key: &str) -> (usize, usize) {
    let hash = keyspace.view_or_empty::<Hash>(key.as_bytes()).unwrap();
    (hash.stored_len(), hash.len(keyspace.now()))
}

fn edit_fields(keyspace: &mut Keyspace, key: &[u8], rng: &mut Rng) {
    let (now, mut hash) = (keyspace.now(), keyspace.edit::<Hash>(key).unwrap());
    for _ in 0..rng.u8(1..6) {
        let name = rng.u8(..12).to_string();
        let (slot, deadline) =
            (hash.slot(name.as_bytes()), (rng.u8(..6) > 0).then(|| now + rng.u64(1..40)));
        // The long values make a hash of a few fields take several chunks.
        let len = if rng.u8(..30) == 0 { 5000 } else { rng.usize(..4) };
        match rng.u8(..4) {
            0 => slot.remove(),
            1 => slot.set_deadline(deadline),
            _ => slot.put(&vec![rng.alphabetic() as u8; len], deadline),
        };
    }
}

fn edit_at_random(keyspace: &mut Keyspace, rng: &mut Rng) {
    let [key, to_key] = [(); 2].map(|()| [rng.u8(b'a'..b'g')]);
    let (other, deadline) = (rng.usize(..DATABASES), keyspace.now() + rng.u64(..100));
    keyspace.select(rng.usize(..DATABASES));
    match rng.u8(..200) {
        0 => keyspace.flush(other),
        1..4 => keyspace.swap(0, 1),
        4..14 if key != to_key => drop(keyspace.copy(&key, other, &to_key)),
        14..24 if key != to_key => drop(keyspace.rename(&key, other, &to_key)),
        24..30 => keyspace.open(&key).set_deadline(Some(deadline)),
        _ => edit_fields(keyspace, &key, rng),
    }
}

fn run_group(keyspace: &mut Keyspace, rng: &mut Rng) {
    let before = (rng.u8(..5) == 0).then(|| keyspace.describe());
    before.iter().for_each(|_| keyspace.arm_undo());
    (0..rng.u8(1..6)).for_each(|_| edit_at_random(keyspace, rng));
    match before {
        Some(before) => {
            keyspace.roll_back();
            assert_eq!(keyspace.describe(), before);
        }
        None => keyspace.commit(),
    }
    keyspace.advance(keyspace.now() + rng.u64(..4));
    let (seen, sequence) = (keyspace.describe(), keyspace.journal.sequence());
    keyspace.sweep(rng.usize(..4));
    keyspace.commit();
    assert_eq!((keyspace.describe(), keyspace.journal.sequence()), (seen, sequence));
}

fn replayed(image: &[u8], records: &[u8], now: UnixMs) -> Keyspace {
    let mut keyspace = new_keyspace(99, now);
    keyspace.begin_replay();
    keyspace.replay_edits(image).unwrap();
    keyspace.replay_records(records).unwrap();
    keyspace.end_replay(0, now);
    keyspace
}

#[test]
fn replay_leads_to_the_same_fields_though_expiry_leaves_no_record() {
    for seed in 0..4 {
        let (mut rng, mut keyspace) = (Rng::with_seed(seed), new_keyspace(seed, START));
        for _ in 0..6 {
            keyspace.journal.is_kept = true;
            (0..20).for_each(|_| run_group(&mut keyspace, &mut rng));
            let (then, seen_then) = (keyspace.now(), keyspace.describe());
            keyspace.journal.consume(keyspace.journal.records().len());
            keyspace.begin_snapshot();
            while !keyspace.walk_snapshot(1, usize::MAX) {
                (0..3).for_each(|_| run_group(&mut keyspace, &mut rng));
            }
            (0..40).for_each(|_| run_group(&mut keyspace, &mut rng));
            let image = std::mem::take(&mut keyspace.snapshot.image);
            assert_eq!(replayed(&image, &[], then).describe(), seen_then, "seed {seed}");
            let recovered = replayed(&image, keyspace.journal.records(), keyspace.now());
            assert_eq!(recovered.describe(), keyspace.describe(), "seed {seed}");
            keyspace = recovered;
        }
        keyspace.advance(keyspace.now() + 1000);
        assert!(!keyspace.sweep(usize::MAX));
        assert_eq!(keyspace.next_deadline(), None);
    }
}

#[test]
fn a_hash_matches_a_map_from_which_expired_fields_vanish() {
    for hash_entries in [0, 300] {
        let (mut rng, mut keyspace) = (Rng::with_seed(1), Keyspace::new(1, 1, START));
        keyspace.limits.hash_entries = hash_entries;
        let mut model = BTreeMap::<Vec<u8>, (Vec<u8>, Option<UnixMs>)>::new();
        for _ in 0..3000 {
            keyspace.advance(keyspace.now() + rng.u64(..2));
            keyspace.sweep(usize::from(rng.u8(..10) == 0));
            let now = keyspace.now();
            model.retain(|_, (_, deadline)| deadline.is_none_or(|deadline| deadline >= now));
            let (name, value) = (rng.u8(..).to_string().into_bytes(), vec![b'v'; rng.usize(..4)]);
            let deadline = rng.bool().then(|| now + rng.u64(1..200));
            let mut hash = keyspace.edit::<Hash>(b"key").unwrap();
            let slot = hash.slot(&name);
            let found = slot.value().map(|value| (value.to_vec(), slot.deadline()));
            assert_eq!(found.as_ref(), model.get(&name));
            match rng.u8(..5) {
                0 => assert_eq!(slot.remove(), model.remove(&name).is_some()),
                1 => {
                    let changed = model.get_mut(&name).map(|field| field.1 = deadline);
                    assert_eq!(slot.set_deadline(deadline), changed.is_some());
                }
                _ => {
                    let is_new = slot.put(&value, deadline);
                    assert_eq!(is_new, model.insert(name, (value, deadline)).is_none());
                }
            }
            assert_eq!(hash.view().len(now), model.len());
        }
    }
}

#[test]
fn sweeps_keep_to_their_budget_and_take_the_earliest_fields_of_any_hash() {
    let mut keyspace = new_keyspace(1, START);
    fill(&mut keyspace, "big", (0..5000).map(|n| Some(2000 + n / 1000 * 2)).chain([None]));
    fill(&mut keyspace, "small", [Some(2001), Some(2007), None]);
    fill(&mut keyspace, "gone", [Some(2009); 100]);
    keyspace.advance(3000);
    assert_eq!(lengths(&keyspace, "big"), (5001, 1));
    assert!(keyspace.sweep(16) && keyspace.sweep(984));
    assert_eq!((lengths(&keyspace, "big"), lengths(&keyspace, "small")), ((4001, 1), (3, 1)));
    assert!(keyspace.sweep(2));
    assert_eq!((lengths(&keyspace, "big"), lengths(&keyspace, "small")), ((4000, 1), (2, 1)));
    assert!(!keyspace.sweep(5000));
    assert_eq!((keyspace.len(), keyspace.next_deadline()), (2, None));
    assert_eq!((keyspace.stats.expired_members.get(), keyspace.stats.expired.get()), (5102, 0));
}

#[test]
fn a_sweep_passes_over_a_hash_that_is_being_saved() {
    let mut keyspace = new_keyspace(1, START);
    fill(&mut keyspace, "big", (0..5000).map(|n| (n > 0).then_some(2000)));
    fill(&mut keyspace, "small", [Some(2001), None]);
    keyspace.begin_snapshot();
    keyspace.advance(3000);
    (0..20).for_each(|_| assert!(!keyspace.sweep(16)));
    assert_eq!((lengths(&keyspace, "big"), lengths(&keyspace, "small")), ((5000, 1), (1, 1)));
    assert!(keyspace.snapshot.image.len() < 10_000);
    while !keyspace.walk_snapshot(1, usize::MAX) {}
    assert!(keyspace.sweep(16));
    assert_eq!(lengths(&keyspace, "big"), (4984, 1));
    assert_eq!(lengths(&replayed(&keyspace.snapshot.image, &[], START), "big"), (5000, 5000));
}

#[test]
fn garbled_changes_are_refused_or_applied_without_a_panic() {
    let (mut rng, mut keyspace) = (Rng::with_seed(1), new_keyspace(1, START));
    keyspace.journal.is_kept = true;
    keyspace.limits.hash_entries = 3;
    (0..12).for_each(|_| run_group(&mut keyspace, &mut rng));
    let records = keyspace.journal.records();
    let in_long_value = |at: usize| records[at..].iter().take(9).all(|&byte| byte == records[at]);
    let targets = Vec::from_iter((0..records.len()).filter(|&at| !in_long_value(at)));
    let refused = (0..1000).filter(|_| {
        let mut records = records.to_vec();
        records[*rng.choice(&targets).unwrap()] = if rng.bool() { rng.u8(..6) } else { rng.u8(..) };
        new_keyspace(1, 0).replay_records(&records).is_err()
    });
    assert!(refused.count() > 0);
}
