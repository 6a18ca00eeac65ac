//! The ways Ruvio is set up for a comparison, and the keys that suit each.

use std::fmt;

use clap::ValueEnum;
use ruvio_tests::{Ruvio, key_for_shard};

use crate::events;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Layout {
    /// One shard, whose keyspace notifications are compared too
    Direct,
    /// A port for each shard, but every command goes to the first
    Forwarded,
    /// Several shards behind one port
    Single,
}

impl Layout {
    pub(crate) fn shards(self) -> usize {
        if self == Self::Direct { 1 } else { 3 }
    }

    /// How many ports must be asked to see every key.
    pub(crate) fn ports(self) -> usize {
        if self == Self::Forwarded { self.shards() } else { 1 }
    }

    /// How many databases the sequences may write to.
    pub(crate) fn databases(self) -> usize {
        if self == Self::Direct { 16 } else { 1 }
    }

    /// Endings for keys. A command uses only one, so that all its keys share a slot.
    pub(crate) fn hash_tags(self) -> Vec<String> {
        match self.shards() {
            1 => vec![String::new()],
            shards => (0..shards).map(|shard| key_for_shard("", shard, shards)).collect(),
        }
    }

    pub(crate) fn start(self) -> Ruvio {
        let builder = Ruvio::builder().shards(self.shards());
        match self {
            Self::Single => builder.env("RUVIO_PORT_MODE", "single").start(),
            Self::Direct => builder.env("RUVIO_NOTIFY_KEYSPACE_EVENTS", events::CLASSES).start(),
            Self::Forwarded => builder.start(),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("no layout is hidden").get_name())
    }
}
