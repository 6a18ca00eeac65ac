//! The fuzz target for the log: edits, which are stored as a record each and replayed.
//!
//! Whatever is spoilt, replay gives a prefix of the records or reports damage, and a repair changes
//! nothing that replay gives.

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::{Damage, checksum};

use super::format::{BatchHeader, SegmentHeader};
use super::{Records, Replayed, Tail, repair, replay};
use crate::fuzzing::rig::Rig;
use crate::fuzzing::stored::{self, Fault};
use crate::fuzzing::{Target, mutate_bytes};
use crate::keyspace::Digest;
use crate::keyspace::fuzzing::mend_edit;

const BATCH_RECORDS: usize = 3;
const SEGMENT_RECORDS: usize = 4 * BATCH_RECORDS;
const SALT: u64 = 7;

pub static WAL: Target = Target {
    body,
    seeds: || stored::inputs(stored::histories().map(|(_, records)| stored::edits_of(&records))),
    mutation: mutate_bytes,
};

fn body(input: &[u8]) {
    let ((faults, pieces), (_, files)) = (stored::pieces(input), stored::directory());
    let edits = pieces.into_iter().filter_map(mend_edit);
    let records = Vec::from_iter(edits.map(|edit| stored::record_of(&edit)));
    store(&files, &records, &faults);
    let (replayed, visited) = match read(&files) {
        Ok(read) => read,
        Err(damage) => return assert!(!faults.is_empty(), "{damage}"),
    };
    let written = records.concat();
    assert!(written.starts_with(&visited) && (visited == written || !faults.is_empty()));

    repair(&files, &replayed).unwrap();
    let (again, revisited) = read(&files).expect("a repaired log is sound");
    assert!(again.torn.is_none() && revisited == visited, "the repair has changed the log");
    if replayed.last_sequence > 0 {
        let (mut tail, mut followed) = (Tail::open(files, 0).unwrap(), Vec::new());
        let visit = |records: Records| followed.extend_from_slice(records.bytes);
        tail.read(replayed.last_sequence, usize::MAX, visit).unwrap();
        assert!(followed == visited, "a replica would get other records");
    }

    let (mut rig, mut digest) = (Rig::new(), Digest::default());
    for record in &records {
        let effects = digest.of(&record[size_of::<u32>()..]);
        effects.into_iter().flatten().for_each(|effect| drop(effect.value()));
    }
    let keyspace = &mut rig.shard.keyspace;
    keyspace.begin_replay();
    if keyspace.replay_records(&visited).is_ok() {
        keyspace.end_replay(replayed.last_sequence, 0);
        stored::check_use(&mut rig);
    }
}

fn store(files: &ShardFiles, records: &[Vec<u8>], faults: &[Fault]) {
    let segments = records.chunks(SEGMENT_RECORDS);
    let count = segments.len();
    for (index, records) in segments.enumerate() {
        let (first, mut bytes) = ((1 + index * SEGMENT_RECORDS) as u64, Vec::new());
        let ours = faults.iter().filter(|fault| usize::from(fault.value) % count == index);
        let (forged, spoilt): (Vec<Fault>, _) = ours.partition(|fault| fault.kind == Fault::FORGE);
        SegmentHeader::new(files, first, SALT).encode(&mut bytes);
        for (number, batch) in records.chunks(BATCH_RECORDS).enumerate() {
            let payload = batch.concat();
            let mut header = BatchHeader {
                salt: SALT,
                first_sequence: first + (number * BATCH_RECORDS) as u64,
                count: batch.len() as u64,
                synced: first - 1,
                time_ms: 1,
                payload_bytes: payload.len() as u64,
                payload_checksum: checksum(SALT, &payload),
            };
            forged.iter().filter(|it| it.at % 4 == number).for_each(|it| forge(&mut header, it));
            header.encode(files.history(), bytes.len() as u64, &mut bytes);
            bytes.extend(payload);
        }
        spoilt.iter().for_each(|fault| fault.spoil(&mut bytes));
        files.disk.create(&files.segment(first)).unwrap().write_at(&bytes, 0).unwrap();
    }
}

fn forge(header: &mut BatchHeader, fault: &Fault) {
    let BatchHeader { salt, first_sequence, count, synced, payload_bytes, .. } = header;
    let fields = [salt, first_sequence, count, synced, payload_bytes];
    let change = i64::from((fault.at >> 8) as i8);
    *fields[fault.at / 4 % fields.len()] ^= change.cast_unsigned();
}

fn read(files: &ShardFiles) -> Result<(Replayed, Vec<u8>), Damage> {
    let mut visited = Vec::new();
    let replayed = replay(files, 0, &mut |_| {}, &mut |_, _, records| {
        visited.extend_from_slice(records);
        Ok(())
    })?;
    Ok((replayed, visited))
}
