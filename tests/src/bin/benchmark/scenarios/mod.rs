//! What is measured: the shape of a scenario, and the list of families.
//!
//! A name is words joined by `/`, and filters select by those words.

mod big_values;
mod bitmaps;
mod eviction;
mod geo;
mod hashes;
mod hot_keys;
mod hyperloglogs;
mod json;
mod lists;
pub(crate) mod persistence;
mod pubsub;
mod scripts;
mod sets;
mod sorted_sets;
mod streams;
pub(crate) mod strings;
mod tls;
mod transactions;

use crate::load::{Pressure, Step};

pub(crate) const FAMILIES: &[Family] = &[
    strings::FAMILY,
    lists::FAMILY,
    hashes::FAMILY,
    streams::FAMILY,
    sets::FAMILY,
    sorted_sets::FAMILY,
    bitmaps::FAMILY,
    hyperloglogs::FAMILY,
    geo::FAMILY,
    big_values::FAMILY,
    json::FAMILY,
    scripts::FAMILY,
    transactions::FAMILY,
    pubsub::FAMILY,
    hot_keys::FAMILY,
    tls::FAMILY,
    eviction::FAMILY,
    persistence::FAMILY,
];

pub(crate) struct Family {
    pub(crate) speed: &'static [SpeedGroup],
    pub(crate) memory: &'static [MemorySeries],
    pub(crate) stalls: &'static [Stall],
}

/// How the servers are configured. Both sides must make the same promises.
pub(crate) struct Setup<'a> {
    pub(crate) shards: usize,
    pub(crate) ruvio_flags: &'a [&'a str],
    /// Given after the flags that turn a peer's persistence off, so they can turn it on.
    pub(crate) peer_flags: &'a [&'a str],
    /// Whether the peers serve the commands at all.
    pub(crate) has_peers: bool,
    pub(crate) has_tls: bool,
}

impl Setup<'static> {
    pub(crate) const IN_MEMORY: Self = Self {
        shards: 1,
        ruvio_flags: &["--durability", "memory"],
        peer_flags: &[],
        has_peers: true,
        has_tls: false,
    };
}

/// What the servers hold. An item is one member of one key; a string is a key with one member.
#[derive(Clone, Copy)]
pub(crate) struct Data {
    pub(crate) keys: u32,
    pub(crate) members: u32,
    pub(crate) value_bytes: usize,
    /// Runs once for each item, in ascending order.
    pub(crate) fill: Step<'static>,
}

impl Data {
    pub(crate) fn items(&self) -> u32 {
        self.keys * self.members
    }
}

/// Rows that run in order on the same loaded servers. One that spoils the data goes last.
pub(crate) struct SpeedGroup {
    pub(crate) name: &'static str,
    pub(crate) setup: Setup<'static>,
    pub(crate) data: Data,
    pub(crate) rows: &'static [SpeedRow],
}

impl SpeedGroup {
    pub(crate) fn name_of(&self, row: &SpeedRow) -> String {
        format!("speed/{}/{}/p{}", self.name, row.name, row.pressure.pipeline)
    }
}

/// A sequence of commands, repeated on random keys and members.
pub(crate) struct SpeedRow {
    pub(crate) name: &'static str,
    pub(crate) pressure: Pressure,
    pub(crate) steps: &'static [Step<'static>],
}

const fn row(name: &'static str, pipeline: usize, steps: &'static [Step<'static>]) -> SpeedRow {
    SpeedRow { name, pressure: Pressure { connections: 50, pipeline }, steps }
}

/// A data set that is weighed several times as it grows.
pub(crate) struct MemorySeries {
    pub(crate) name: &'static str,
    pub(crate) data: Data,
    /// The numbers of items at which it is weighed, ascending.
    pub(crate) counts: &'static [u32],
    /// The user's own bytes in one item.
    pub(crate) payload_bytes: usize,
    /// Looks each new item up, which also lets a peer finish a rehash and drop its old table.
    pub(crate) lookup: Step<'static>,
}

impl MemorySeries {
    pub(crate) fn name_at(&self, count: u32) -> String {
        format!("memory/{}/{}k", self.name, count / 1000)
    }
}

/// A big job that must not hold up other clients.
pub(crate) struct Stall {
    pub(crate) name: &'static str,
    pub(crate) data: Data,
    pub(crate) job: Job,
}

impl Stall {
    pub(crate) fn full_name(&self) -> String {
        format!("stall/{}", self.name)
    }
}

pub(crate) enum Job {
    /// The data is written into an empty server.
    Grow,
    /// Every key expires in the same millisecond.
    ExpireAtOnce,
    /// Every key is deleted.
    Delete,
    /// BGSAVE runs, while nothing is written.
    Checkpoint,
}
