//! Rebuilds one shard's keyspace from its checkpoint and its log. Changes no file.

use std::io;

use ruvio_shared::data_dir::{DataDir, Manifest, Published, ShardFiles};
use ruvio_shared::disk::Damage;
use ruvio_shared::slot::ShardId;

use super::checkpoint_file::Reader;
use super::wal::{self, Replayed};
use crate::keyspace::{Keyspace, UnixMs};

#[derive(Debug)]
pub(crate) struct Recovered {
    /// The shard's entry in CURRENT.
    pub(crate) checkpoint: Published,
    /// With those that the checkpoint covers.
    pub(crate) log_segments: usize,
    /// The length of the segments, with the space that they have reserved.
    pub(crate) log_bytes: u64,
    pub(crate) replayed: Replayed,
}

/// Fills the empty `keyspace`, which is useless after an error. `progress` hears how many bytes
/// are done, and of how many.
pub(crate) fn recover(
    dir: &DataDir,
    manifest: &Manifest,
    shard: ShardId,
    keyspace: &mut Keyspace,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Recovered, Damage> {
    let files = dir.shard_files(manifest.history, shard);
    let checkpoint = manifest.shards[usize::from(shard)];
    let mut clock_floor = dir.read_clock()?.max(checkpoint.created_at_ms);
    let (log_segments, log_bytes) =
        measure_log(&files).map_err(|error| Damage::new(files.wal_dir(), 0, error))?;
    let mut done_bytes = 0;
    let mut advance = |bytes| {
        done_bytes += bytes;
        progress(done_bytes, checkpoint.bytes.saturating_add(log_bytes).max(done_bytes));
    };

    keyspace.begin_replay();
    if checkpoint.bytes > 0 {
        let created_at = load_checkpoint(&files, checkpoint.sequence, keyspace, &mut advance)?;
        clock_floor = clock_floor.max(created_at);
    }
    let mut apply = |_, _, records: &[u8]| keyspace.replay_records(records);
    let replayed = wal::replay(&files, checkpoint.sequence, &mut advance, &mut apply)?;
    keyspace.end_replay(replayed.last_sequence, clock_floor.max(replayed.last_time_ms));
    Ok(Recovered { checkpoint, log_segments, log_bytes, replayed })
}

/// Gives the time at which the checkpoint was made.
fn load_checkpoint(
    files: &ShardFiles,
    sequence: u64,
    keyspace: &mut Keyspace,
    advance: &mut dyn FnMut(u64),
) -> Result<UnixMs, Damage> {
    let (mut reader, header) = Reader::open(files, sequence)?;
    for (database, &keys) in header.keys_by_database.iter().enumerate() {
        // The count may be mostly of expired keys that were left out. A stored one takes some bytes.
        keyspace.reserve(database, keys.min(reader.file_bytes()));
    }
    while let Some(block) = reader.next_block()? {
        let bytes = block.len() as u64;
        keyspace.replay_edits(block).map_err(|what| reader.damage(what))?;
        advance(bytes);
    }
    Ok(header.created_at_ms)
}

/// How many segments there are, and their total length.
fn measure_log(files: &ShardFiles) -> io::Result<(usize, u64)> {
    let segments = files.segments()?;
    let lengths = segments.iter().map(|&first| files.disk.open(&files.segment(first))?.len());
    Ok((segments.len(), lengths.sum::<io::Result<_>>()?))
}
