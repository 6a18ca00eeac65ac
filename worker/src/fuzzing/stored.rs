//! What the targets for the log, checkpoints and replication share.
//!
//! An input is a list of pieces: first the faults, then an edit or a frame each. The target adds
//! the lengths and checksums, which a mutation would otherwise have to keep right.

use memchr::memmem;
use ruvio_shared::data_dir::{DataDir, ShardFiles};
use ruvio_shared::disk::SimulatedDisk;

use super::commands::Run;
use super::grammar;
use super::rig::Rig;
use crate::commands::audit;
use crate::keyspace::fuzzing::split_edits;
use crate::persistence::wal::Records;

const SEPARATOR: &[u8] = b"\xfe\xed";
const MAX_PROBED_KEYS: usize = 3;
const YEAR_MS: u64 = 365 * 24 * 3600 * 1000;

/// By type, with `k` for the key.
const PROBES: &[(&str, &str)] = &[
    ("string", "PFCOUNT k; PFMERGE k; PFADD k a; APPEND k a"),
    ("hash", "HRANDFIELD k -3; HPTTL k FIELDS 1 a; HPEXPIRE k 5 FIELDS 1 b; HDEL k a; HSET k z 1"),
    ("list", "LINDEX k -1; LINSERT k AFTER a z; LREM k 0 a; RPOP k 2"),
    ("set", "SISMEMBER k 1; SADD k z; SPOP k 2"),
    ("zset", "ZRANK k a; ZCOUNT k 0 +inf; ZINCRBY k 1 a; ZPOPMIN k 2"),
    ("ReJSON-RL", "JSON.GET k $..*; JSON.ARRAPPEND k $..* 1; JSON.DEL k $..a"),
    (
        "stream",
        "XINFO STREAM k FULL; XINFO CONSUMERS k g; XREVRANGE k + -; XADD k IDMP c a * a 1; \
         XREADGROUP GROUP g c CLAIM 0 STREAMS k >; XAUTOCLAIM k g d 0 0; XPENDING k g; \
         XTRIM k MAXLEN 1 DELREF; XGROUP DELCONSUMER k g c; XINFO GROUPS k",
    ),
    ("", "PTTL k; MEMORY USAGE k; DUMP k; COPY k copy"),
];

/// Something to spoil in what the target has built.
#[derive(Clone, Copy)]
pub(crate) struct Fault {
    pub(crate) kind: u8,
    pub(crate) at: usize,
    pub(crate) value: u8,
}

impl Fault {
    pub(crate) const FLIP: u8 = 0;
    pub(crate) const CUT: u8 = 1;
    /// Keeps its checksums right. Each target has its own way.
    pub(crate) const FORGE: u8 = 2;

    pub(crate) fn spoil(self, bytes: &mut Vec<u8>) {
        let at = self.at % bytes.len().max(1);
        match (self.kind, bytes.get_mut(at)) {
            (Self::CUT, _) | (_, None) => bytes.truncate(at),
            (_, Some(byte)) => *byte ^= self.value,
        }
    }
}

pub(crate) fn pieces(mut input: &[u8]) -> (Vec<Fault>, Vec<&[u8]>) {
    let mut pieces = Vec::new();
    while let Some(end) = memmem::find(input, SEPARATOR) {
        pieces.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    pieces.push(input);
    let faults = pieces.remove(0).as_chunks().0.iter().map(|&[kind, low, high, value]| Fault {
        kind: kind % 3,
        at: u16::from_le_bytes([low, high]).into(),
        value,
    });
    (faults.collect(), pieces)
}

/// Makes an input of each list of pieces. A few of them get a fault.
pub(crate) fn inputs(lists: impl IntoIterator<Item = Vec<Vec<u8>>>) -> Vec<Vec<u8>> {
    let input = |(index, pieces): (usize, Vec<Vec<u8>>)| {
        let kinds = [Fault::FLIP, Fault::CUT, Fault::FORGE];
        let fault = kinds.get(index % 16).map_or(Vec::new(), |&kind| vec![kind, index as u8, 0, 1]);
        [vec![fault], pieces].concat().join(SEPARATOR)
    };
    lists.into_iter().enumerate().map(input).collect()
}

/// For each script, the edits of a checkpoint of its data and the records that it has logged.
pub(crate) fn histories() -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    let runs = grammar::scripts().into_iter().map(|script| Run::of(&script));
    runs.map(|mut run| (audit::image(&mut run.rig.shard.keyspace), run.records))
}

pub(crate) fn edits_of(records: &[u8]) -> Vec<Vec<u8>> {
    let records = Records { first_sequence: 1, count: 0, time_ms: 0, bytes: records };
    records.iter().flat_map(|(_, record)| split_edits(record)).collect()
}

pub(crate) fn record_of(edits: &[u8]) -> Vec<u8> {
    [&(edits.len() as u32).to_le_bytes(), edits].concat()
}

/// The one shard's files, in an empty directory on a disk in memory.
pub(crate) fn directory() -> (DataDir, ShardFiles) {
    let dir = DataDir::new(SimulatedDisk::new(1).shared(), "/");
    dir.create().expect("the disk has room");
    let files = dir.shard_files(1, 0);
    (dir, files)
}

/// Data that was taken from outside must survive a checkpoint, commands and the passing of time.
pub(crate) fn check_use(rig: &mut Rig) {
    let (databases, keyspace) = (rig.shard.settings().protocol.databases, &mut rig.shard.keyspace);
    if keyspace.limit_databases(databases).is_err() {
        return;
    }
    let image = audit::image(keyspace);
    assert_eq!(audit::recover(keyspace, &image, &[]), keyspace.describe(), "a checkpoint differs");

    keyspace.select(0);
    let keys = keyspace.iter().map(|(key, entry)| (key.to_vec(), entry.type_name()));
    for (key, name) in Vec::from_iter(keys.take(MAX_PROBED_KEYS)) {
        let probes = PROBES.iter().filter(|(of_type, _)| name.starts_with(of_type));
        for probe in probes.flat_map(|(_, probes)| probes.split("; ")) {
            let words =
                probe.split(' ').map(|word| if word == "k" { &key } else { word.as_bytes() });
            rig.call(&Vec::from_iter(words));
        }
    }
    let keyspace = &mut rig.shard.keyspace;
    keyspace.advance(keyspace.now() + YEAR_MS);
    keyspace.sweep(1000);
    keyspace.describe();
}
