//! Measures what a server's processes hold of the machine, as the kernel tells it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use procfs::process::Process;

use crate::side::Side;

const KIB: u64 = 1024;

/// One figure of one sample.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) name: &'static str,
    pub(crate) value: u64,
    /// How far the figure may wander without meaning anything.
    pub(crate) slack: u64,
}

/// The readings that come first, and cover the whole tree.
pub(crate) const TREE_READINGS: usize = 5;

pub(crate) fn sample(side: &Side) -> Vec<Reading> {
    let shards = side.shards();
    let supervisor = Held::by(side.server.pid());
    let workers: Vec<_> = shards.iter().map(|shard| Held::by(shard.pid)).collect();
    let tree = |part: fn(&Held) -> u64| workers.iter().chain([&supervisor]).map(part).sum();
    let (spared, shard) = (&workers[side.spared], &shards[side.spared]);
    let segment = format!("ruvio-segment-{}-", side.server.pid());
    #[rustfmt::skip]
    let readings = [
        ("KiB resident",                tree(|held| held.resident_kib),           4 * KIB),
        ("descriptors",                 tree(|held| held.descriptors),            8),
        ("threads",                     tree(|held| held.threads),                4),
        ("KiB in /dev/shm",             stored(Path::new("/dev/shm"), &segment) / KIB, 256),
        ("KiB on disk",                 stored(&side.server.data_dir(), "") / KIB, 4 * KIB),
        ("supervisor: KiB resident",    supervisor.resident_kib,                  256),
        ("supervisor: descriptors",     supervisor.descriptors,                   1),
        ("spared worker: KiB resident", spared.resident_kib,                      2 * KIB),
        ("spared worker: descriptors",  spared.descriptors,                       4),
        ("spared worker: threads",      spared.threads,                           1),
        // Under a budget a leak takes its room from the keys, and memory as a whole stays level.
        ("spared worker: bytes a key",  shard.used_memory / shard.keys.max(1),    512),
    ];
    readings.map(|(name, value, slack)| Reading { name, value, slack }).into()
}

#[derive(Default)]
struct Held {
    /// Without the pages of files, which come and go as the kernel sees fit.
    resident_kib: u64,
    descriptors: u64,
    threads: u64,
}

impl Held {
    /// A worker that has just been killed holds nothing.
    fn by(pid: u32) -> Self {
        let read = || {
            let process = Process::new(pid.try_into().ok()?).ok()?;
            let (status, descriptors) = (process.status().ok()?, process.fd_count().ok()? as u64);
            Some(Self { resident_kib: status.rssanon?, descriptors, threads: status.threads })
        };
        read().unwrap_or_default()
    }
}

/// The bytes that are allotted to the entries of `dir` whose names start with `prefix`.
fn stored(dir: &Path, prefix: &str) -> u64 {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let sizes = entries.map(|entry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => stored(&entry.path(), ""),
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    });
    sizes.sum()
}
