//! Copies a shard's log to the same shard of other servers. `docs/formats/replication.md` has the
//! protocol.
//!
//! A primary feeds each replica from a thread that reads the shard's files, so its loop only says
//! how far the log has come. A replica's loop applies what arrives, and logs it under the same
//! sequences.

mod feeder;
mod frame;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod handshake;
mod primary;
mod replica;
mod spool;
mod upstream;
mod wire;

use std::io::{self, ErrorKind};

use mio::{Registry, Token};
pub(crate) use primary::{Followers, Primary};
pub(crate) use replica::{Origin, Replica};
use ruvio_shared::control::Start;
use ruvio_shared::data_dir::DataDir;
use ruvio_shared::settings::Role;
use ruvio_shared::tls::Credentials;

use crate::persistence::Storage;

pub(crate) enum Replication {
    Off,
    Primary(Primary),
    Replica(Box<Replica>),
}

impl Replication {
    /// `origin` is a replica's, and `doorbell` is how its link wakes the loop.
    pub(crate) fn new(
        start: &Start,
        dir: DataDir,
        origin: Option<Origin>,
        storage: &Storage,
        doorbell: (Registry, Token),
    ) -> io::Result<Self> {
        Ok(match (origin, start.settings.replication.role) {
            (Some(origin), _) => {
                Self::Replica(Replica::new(start, dir, origin, storage, doorbell)?.into())
            }
            (None, Role::Primary) => Self::Primary(Primary::new(start, &dir, storage)?),
            // What is written from now on belongs to no era, so the eras no longer tell the truth.
            (None, _) => dir.remove_lineage(start.shard).map(|()| Self::Off)?,
        })
    }

    /// The history of the primary that first made this shard's records.
    pub(crate) fn origin(&self) -> Option<u64> {
        match self {
            Self::Off => None,
            Self::Primary(primary) => Some(primary.origin()),
            Self::Replica(replica) => replica.origin(),
        }
    }

    /// Those that this shard feeds.
    pub(crate) fn replicas(&self) -> Followers {
        if let Self::Primary(primary) = self { primary.replicas() } else { Followers::new() }
    }

    /// Whether the keyspace is in the midst of being replaced, so that there is nothing to save.
    pub(crate) fn is_copying(&self) -> bool {
        matches!(self, Self::Replica(replica) if replica.is_copying())
    }

    /// Has new links use these TLS files.
    pub(crate) fn adopt(&mut self, credentials: &Credentials) -> io::Result<()> {
        match self {
            Self::Off => Ok(()),
            Self::Primary(primary) => primary.adopt(credentials),
            Self::Replica(replica) => replica.adopt(credentials),
        }
    }
}

/// The other side has sent what it should not.
fn violation(what: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.to_string())
}

/// Keeps a failure that recurs at every attempt from filling the log.
#[derive(Default)]
struct Complaints {
    last: String,
}

impl Complaints {
    fn warn(&mut self, complaint: String) {
        if self.last != complaint {
            log::warn!("{complaint}");
            self.last = complaint;
        }
    }
}
