//! Changes to the state of the whole server, which is named entries in a few namespaces.

use serde::{Deserialize, Serialize};

/// Their limits add up to less than a control message may hold, so all the state fits in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Namespace {
    /// Scripts by their digests. This is a cache: the supervisor drops the oldest to make room.
    Scripts,
    /// The code of function libraries. Only shard 0 changes them, and it keeps them in bounds.
    Libraries,
    /// Each user's rules, with passwords as hashes. The same holds for them.
    Users,
}

impl Namespace {
    /// The most that its names and values may come to.
    pub const fn max_bytes(self) -> usize {
        match self {
            Self::Scripts => 32 << 20,
            Self::Libraries => 16 << 20,
            Self::Users => 8 << 20,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Put {
        name: Vec<u8>,
        #[serde(with = "serde_bytes")]
        value: Vec<u8>,
    },
    Remove {
        name: Vec<u8>,
    },
    Clear,
}

/// Changes to one namespace that take effect together, and in order. To replace all its entries,
/// begin with [`Change::Clear`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    pub namespace: Namespace,
    pub changes: Vec<Change>,
}
