//! The server's settings: what they are, how they are read, and which combinations may start.
//!
//! Invariant: a setting is declared once, in `table`. The file reader, the variables, the flags,
//! `CONFIG GET`, the sample file and the manual all walk [`SETTINGS`].

mod config_get;
mod cpu_set;
mod declare;
mod event_classes;
mod file;
mod hot_keys;
mod layers;
mod metrics;
mod render;
mod replication;
mod secret;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod users;
mod validate;

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use cpu_set::CpuSet;
pub use declare::Setting;
pub use event_classes::EventClasses;
pub use hot_keys::parse_hot_keys;
pub use layers::{CONFIG_VARIABLE, InvalidSettings, Layers};
pub use render::default_file;
pub use replication::{MAX_REPLICAS, Remote, Role};
pub use secret::Secret;
pub use syntax::parse_path;
pub use table::*;
pub use users::UserEntry;

/// The most shards one server runs.
pub const MAX_SHARDS: u16 = 128;

/// What Redis users reach for in place of `address`. They are known only to be refused with advice.
pub const REDIS_ADDRESS_NAMES: [&str; 2] = ["bind", "port"];

/// Which ports a server of several shards opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum PortMode {
    /// Shard `i` listens on the configured port plus `i`.
    PerShard,
    /// All shards share the configured port.
    Single,
}

/// What a reply promises about the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Profile {
    /// Nothing is stored.
    Memory,
    /// Writes are stored by the next checkpoint.
    Snapshot,
    /// Writes are logged before the reply and synced on a timer.
    Everysec,
    /// Writes are logged and synced before the reply.
    Always,
}

impl Profile {
    /// Whether writes are logged.
    pub fn has_wal(self) -> bool {
        matches!(self, Self::Everysec | Self::Always)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no profile is hidden").get_name())
    }
}

/// Which keys make way when a memory budget is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum EvictionPolicy {
    /// None: the write is refused.
    Noeviction,
    /// Those used least recently.
    AllkeysLru,
    /// Those used least often.
    AllkeysLfu,
    /// Those used least recently, among the keys with a deadline.
    VolatileLru,
    /// Those that would expire first.
    VolatileTtl,
}

impl fmt::Display for EvictionPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no policy is hidden").get_name())
    }
}

impl Memory {
    /// How much of `budget` writes may fill, unless it is turned off.
    pub fn limit_under(&self, budget: usize) -> Option<usize> {
        (budget > 0).then(|| budget - self.reserved_headroom_bytes.min(budget / 2))
    }
}

/// A switch that can be left to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Mode {
    Auto,
    On,
    Off,
}

impl Mode {
    fn is_on(self, when_auto: bool) -> bool {
        self == Self::On || self == Self::Auto && when_auto
    }
}

impl Settings {
    /// Whether `always` syncs on a helper thread.
    pub fn sync_worker_active(&self) -> bool {
        let Persistence { profile, sync_worker, .. } = self.persistence;
        profile == Profile::Always
            && sync_worker.is_on(self.shards == 1 && self.hot_keys.is_empty())
    }

    /// Whether segments of the log are filled with zeros ahead of use.
    pub fn prefills_wal(&self) -> bool {
        let Persistence { profile, wal_prefill, .. } = self.persistence;
        profile.has_wal() && wal_prefill.is_on(profile == Profile::Always)
    }

    /// The descriptors that a worker keeps for its links, its log, its checkpoints and its replicas.
    pub fn reserved_descriptors(&self) -> u64 {
        // A replica's thread has its socket, a poll, a waker, a segment and a checkpoint.
        let for_replicas =
            if self.replication.role == Role::Primary { 2 * 5 * MAX_REPLICAS } else { 0 };
        32 + u64::from(self.partitions()) + for_replicas as u64
    }

    /// How many clients a worker can hold that may have `open_files`.
    pub fn clients_within(&self, open_files: u64) -> usize {
        open_files.saturating_sub(self.reserved_descriptors()) as usize
    }

    /// The port on which `shard` accepts clients.
    pub fn port_of(&self, shard: u16) -> u16 {
        self.address.port() + self.port_offset(shard)
    }

    /// The port that cluster replies give for `shard`.
    pub fn advertised_port_of(&self, shard: u16) -> u16 {
        self.advertised_port.unwrap_or(self.address.port()) + self.port_offset(shard)
    }

    /// How many ports take clients.
    pub fn client_ports(&self) -> u16 {
        self.port_offset(self.shards - 1) + 1
    }

    fn port_offset(&self, shard: u16) -> u16 {
        match self.port_mode {
            PortMode::PerShard => shard,
            PortMode::Single => 0,
        }
    }
}
