//! Checks a stream's entries against a plain map, and that garbled changes are refused.

use std::collections::BTreeMap;

use super::*;
use crate::codec::{Coded, Decoder};
use crate::keyspace::Keyspace;

type Pairs = Vec<[Vec<u8>; 2]>;

fn owned(entry: StreamEntry) -> (Id, Pairs) {
    (entry.id, entry.fields.map(|pair| pair.map(<[u8]>::to_vec)).collect())
}

#[test]
fn entries_agree_with_a_map() {
    for seed in 0..8 {
        let (mut rng, mut model) = (fastrand::Rng::with_seed(seed), BTreeMap::<Id, Pairs>::new());
        let mut keyspace = Keyspace::new(1, 1, 0);
        let mut stream = keyspace.edit::<Stream>(b"key").unwrap();
        let longest = [1, 9, 200, 5000][seed as usize % 4];
        for _ in 0..1500 {
            let last = stream.view().entries().counters.last_id;
            let [id, other] =
                [(); 2].map(|()| Id { ms: rng.u64(..=last.ms), sequence: rng.u64(..3) });
            let pairs = Vec::from_iter((0..rng.usize(1..3)).map(|_| {
                [vec![b'n'; usize::from(rng.u8(..9) > 0)], vec![rng.u8(..); rng.usize(..longest)]]
            }));
            let given = Vec::from_iter(pairs.iter().map(|[name, value]| [&name[..], &value[..]]));
            let fields = Fields::Given(&given);
            let later = Id { ms: last.ms + rng.u64(..2), sequence: last.sequence + 1 };
            let change = match rng.u16(..400) {
                0 => Change::Trim { through: id },
                1..90 => Change::Delete { id: model.range(id..).next().map_or(id, |(&id, _)| id) },
                90..200 => Change::Insert { id, fields },
                _ => {
                    Change::Add { id: if rng.bool() { later } else { later.plus([1, 0]) }, fields }
                }
            };
            if Stream::apply(&mut stream, change).is_ok() {
                match change {
                    Change::Add { id, .. } | Change::Insert { id, .. } => {
                        assert!(model.insert(id, pairs).is_none());
                    }
                    Change::Delete { id } => assert!(model.remove(&id).is_some()),
                    _ => model.retain(|&kept, _| kept > id),
                }
            }

            let (entries, start, end) = (stream.view().entries(), id.min(other), id.max(other));
            let expected = || model.range(start..=end).map(|(&id, pairs)| (id, pairs.clone()));
            assert_eq!(entries.len, model.len());
            assert_eq!(entries.last().map(|last| last.id), model.keys().next_back().copied());
            assert_eq!(entries.contains(other), model.contains_key(&other));
            if rng.u8(..8) == 0 {
                assert!(entries.range(start, end).map(owned).eq(expected()));
                assert!(entries.range_back(start, end).map(owned).eq(expected().rev()));
            }
        }
    }
}

#[test]
fn garbled_changes_are_refused_or_harmless() {
    let (mut rng, mut keyspace) = (fastrand::Rng::with_seed(1), Keyspace::new(1, 1, 0));
    let mut made = [false; 18];
    for round in 0..300_u32 {
        let key = round.to_le_bytes();
        let mut stream = keyspace.edit::<Stream>(&key).unwrap();
        for _ in 0..300 {
            let mut bytes = [(); 16].map(|()| rng.choice([0, 1, 1, 1, 1, 2, 3, 0xff]).unwrap());
            bytes[0] = rng.u8(1..=18);
            let outcome =
                Change::decode(&mut Decoder(&bytes)).and_then(|it| Stream::apply(&mut stream, it));
            made[usize::from(bytes[0]) - 1] |= outcome.is_ok();
        }
        let entries = stream.view().entries();
        assert_eq!(entries.range_back(Id::ZERO, Id::MAX).count(), entries.len);
    }
    assert_eq!(made, [true; 18]);
}

#[test]
fn many_pending_entries_are_saved_in_chunks_and_freed_in_slices() {
    let mut keyspace = Keyspace::new(1, 1, 0);
    let mut stream = keyspace.edit::<Stream>(b"key").unwrap();
    (1..=20_000).for_each(|ms| stream.add(Id { ms, sequence: 0 }, Fields::Given(&[[b"n", b"v"]])));
    stream.create_group(b"group", Position::default());
    for name in 0..2000_u32 {
        let reader = stream.meet(Handle::default(), &name.to_le_bytes());
        assert_eq!(stream.deliver(reader, 10, true, |_| {}), 10);
    }
    drop(stream);

    let (mut chunk, mut copy) = (Vec::new(), Keyspace::new(1, 1, 0));
    let mut saving =
        crate::keyspace::save_entry(0, keyspace.peek(b"key").unwrap(), &mut chunk).unwrap();
    let mut is_last = false;
    copy.begin_replay();
    while !is_last {
        is_last = saving.advance(&mut chunk);
        assert!(chunk.len() < 9000);
        copy.replay_edits(&std::mem::take(&mut chunk)).unwrap();
    }
    assert_eq!(copy.describe(), keyspace.describe());

    copy.edit::<Stream>(b"key").unwrap().destroy_group(Handle::default());
    assert!(crate::store::debris::clear(20_000));
    assert!(!crate::store::debris::clear(usize::MAX));
}
