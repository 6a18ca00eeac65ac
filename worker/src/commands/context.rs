//! What commands can see of the client that sent them.

use std::rc::Rc;

use bitflags::bitflags;
use ruvio_shared::resp::Protocol;
use ruvio_shared::slot::ShardId;
use smallvec::SmallVec;

use super::Shard;
use super::pubsub::Subscriptions;
use super::tracking::Tracker;
use super::transactions::Transaction;
use crate::acl::User;
use crate::keyspace::UnixMs;

/// What the server knows of one connection.
#[derive(Default)]
pub(crate) struct Client {
    /// Unique among all shards, for as long as the server runs.
    pub(crate) id: u64,
    pub(crate) protocol: Protocol,
    pub(crate) database: usize,
    pub(crate) modes: Modes,
    /// Who it has signed in as.
    pub(crate) user: Option<Rc<User>>,
    /// What it has queued since MULTI.
    pub(crate) transaction: Option<Box<Transaction>>,
    pub(crate) subscriptions: Option<Box<Subscriptions>>,
    pub(crate) tracker: Option<Box<Tracker>>,
    /// The shards of the clients that redirect their invalidations to this one.
    pub(crate) redirecting_shards: SmallVec<[ShardId; 8]>,
    /// The shards that it has sent requests to.
    pub(crate) visited: SmallVec<[ShardId; 8]>,
    /// No record that it has made on this shard before its running turn is later than this.
    pub(crate) last_record: u64,
    pub(crate) no_touch: bool,
    pub(crate) no_evict: bool,
    /// What CLIENT SETNAME and SETINFO gave, or empty.
    pub(crate) name: Box<str>,
    pub(crate) library_name: Box<str>,
    pub(crate) library_version: Box<str>,
    /// The connection closes once its replies are sent.
    pub(crate) closing: bool,
    /// Its last command has no reply yet, and holds back those after it.
    pub(crate) is_parked: bool,
    pub(crate) connected_at: UnixMs,
    pub(crate) seats: super::seats::Seats,
    /// The client's address and ours. A client of another shard has none here.
    pub(crate) addresses: Option<(std::net::SocketAddr, std::net::SocketAddr)>,
    /// The address of a client of another shard.
    pub(crate) remote_address: Option<std::net::SocketAddr>,
    /// How many commands this shard has run or forwarded for it.
    pub(crate) commands: u64,
}

bitflags! {
    /// What sets a client's commands apart from the usual. With none set, they take the short way.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Modes: u32 {
        /// It has a transaction open.
        const QUEUING = 1;
        const WATCHING = 1 << 1;
        /// The shard that kept its watches has restarted.
        const WATCH_LOST = 1 << 2;
        /// It has no user, so it may do nothing but sign in.
        const ANONYMOUS = 1 << 3;
        /// Its user may not do everything.
        const RESTRICTED = 1 << 4;
        /// Its stand-ins have yet to hear who it is.
        const NEW_USER = 1 << 5;
        /// It is to be told when the keys that it reads now change.
        const TRACKS_READS = 1 << 6;
        /// Unless it changes them itself.
        const NO_LOOP = 1 << 7;
        const SUBSCRIBED = 1 << 8;
        /// CLIENT CACHING has made an exception of its next command.
        const CACHING = 1 << 9;
        /// The other shards have yet to hear of a change in its BCAST prefixes.
        const NEW_PREFIXES = 1 << 10;
        /// It follows the change stream.
        const STREAMING = 1 << 14;
        /// Its script is running.
        const SCRIPTING = 1 << 15;
        /// Its transaction holds a command that needs the roster.
        const QUEUED_SIGHT = 1 << 16;
        const MONITORING = 1 << 17;
        const REPLIES_OFF = 1 << 18;
        /// Its last command was CLIENT REPLY SKIP, or the one after that.
        const SKIPS_NEXT = 1 << 19;
        const SKIPS_THIS = 1 << 20;
        /// With any of these, a reply is dropped.
        const MUTED = Self::REPLIES_OFF.bits() | Self::SKIPS_NEXT.bits() | Self::SKIPS_THIS.bits();
    }
}

impl Client {
    /// What it takes to run a command on the data in this client's absence.
    pub(super) fn deputy(&self) -> Self {
        let Self { id, protocol, database, no_touch, addresses, remote_address, .. } = *self;
        Self {
            id,
            protocol,
            database,
            modes: self.modes & (Modes::TRACKS_READS | Modes::NO_LOOP),
            user: self.user.clone(),
            name: self.name.clone(),
            no_touch,
            addresses,
            remote_address,
            ..Self::default()
        }
    }
}

pub(crate) struct Context<'a> {
    pub(crate) shard: &'a mut Shard,
    pub(crate) client: &'a mut Client,
}

#[cfg(test)]
mod tests {
    use bitflags::Flags;

    use super::Modes;

    #[test]
    fn no_two_modes_share_a_bit() {
        let mut taken = Modes::empty();
        for mode in Modes::FLAGS.iter().filter(|mode| mode.value().bits().is_power_of_two()) {
            assert!(!taken.intersects(*mode.value()), "{} has the bit of another", mode.name());
            taken |= *mode.value();
        }
        assert_eq!(taken.bits(), Modes::all().bits());
    }
}
