//! Verifies a data directory and describes it, even while a server writes to it.

use std::path::PathBuf;

use ruvio_shared::data_dir::{DataDir, Published};
use ruvio_shared::disk::Damage;
use ruvio_shared::slot::ShardId;

use super::{Error, Progress, Source, markers};
use crate::keyspace::{Keyspace, Libraries, UnixMs};
use crate::persistence::recovery::Recovered;

/// How often a shard is read before its files count as changing too fast.
const MAX_ATTEMPTS: usize = 20;

#[derive(Debug)]
pub struct Inspection {
    pub history: u64,
    /// What CLOCK says.
    pub clock_ms: UnixMs,
    /// In shard order. Damage in one shard does not hide the others.
    pub shards: Vec<Result<Contents, Damage>>,
    /// The patterns of the hot partition, which then follows the shards.
    pub hot_keys: Vec<String>,
    /// The names of the files that mark shards as incomplete replicas.
    pub markers: Vec<String>,
    /// The files of other histories, which an interrupted restore or resharding left.
    pub leftovers: Vec<PathBuf>,
}

/// What a server would recover of one shard.
#[derive(Debug)]
pub struct Contents {
    /// Whether it is the hot partition.
    pub is_hot: bool,
    pub checkpoint: Published,
    pub log_segments: usize,
    pub log_bytes: u64,
    /// The last record that was found.
    pub sequence: u64,
    /// The time that the shard's clock would show.
    pub now_ms: UnixMs,
    pub torn_tail: Option<TornTail>,
    /// Those that have keys, ascending.
    pub databases: Vec<Database>,
    pub(super) libraries: Libraries,
}

/// Where the log ends in bytes that were never synced. A server sets them aside when it starts.
#[derive(Debug)]
pub struct TornTail {
    pub path: PathBuf,
    pub offset: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Database {
    pub index: usize,
    /// Expired keys do not count.
    pub keys: u64,
    /// How many of them have a deadline.
    pub expires: u64,
}

impl Contents {
    pub(super) fn new(
        recovered: Recovered,
        keyspace: &Keyspace,
        databases: Vec<Database>,
        is_hot: bool,
    ) -> Self {
        let (now_ms, libraries) = (keyspace.now(), keyspace.libraries().clone());
        let Recovered { checkpoint, log_segments, log_bytes, replayed } = recovered;
        let sequence = replayed.last_sequence;
        let torn_tail = replayed.torn.map(|torn| TornTail { path: torn.path, offset: torn.offset });
        Self {
            is_hot,
            checkpoint,
            log_segments,
            log_bytes,
            sequence,
            now_ms,
            torn_tail,
            databases,
            libraries,
        }
    }

    pub fn keys(&self) -> u64 {
        self.databases.iter().map(|database| database.keys).sum()
    }
}

/// Replays every shard and changes nothing.
pub fn inspect(dir: &DataDir, progress: Progress) -> Result<Inspection, Error> {
    let mut source = Source::open(dir)?;
    let clock_ms = dir.read_clock()?;
    let shards = (0..source.partitions())
        .map(|shard| source.settled_contents(shard, progress))
        .collect::<Result<_, _>>()?;
    Ok(Inspection {
        history: source.manifest.history,
        clock_ms,
        shards,
        hot_keys: source.manifest.hot_keys.clone(),
        markers: markers(dir)?,
        leftovers: dir.other_histories(&source.manifest)?,
    })
}

impl Source<'_> {
    /// A running server removes files and fills in the log under a reader, which looks like damage.
    /// It is believed only once it shows twice in one place while the shard publishes nothing.
    fn settled_contents(
        &mut self,
        shard: ShardId,
        progress: Progress,
    ) -> Result<Result<Contents, Damage>, Error> {
        let mut suspect = None;
        for _ in 0..MAX_ATTEMPTS {
            let damage = match self.contents(shard, progress) {
                Ok(contents) => return Ok(Ok(contents)),
                Err(damage) => damage,
            };
            let latest = Self::open(self.dir)?;
            if (latest.manifest.history, latest.partitions())
                != (self.manifest.history, self.partitions())
            {
                break;
            }
            let published = latest.manifest.shards[usize::from(shard)];
            let sighting = Some((published, damage.path.clone(), damage.offset));
            if sighting == suspect {
                return Ok(Err(damage));
            }
            (suspect, *self) = (sighting, latest);
        }
        Err(Error::Changing(shard))
    }
}
