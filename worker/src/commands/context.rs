//! What commands can see of the server and of the client that sent them.

use std::rc::Rc;

use bitflags::bitflags;
use ruvio_shared::board::{Board, Counter, Gauge, Row};
use ruvio_shared::control::{Start, ToSupervisor};
use ruvio_shared::resp::Protocol;
use ruvio_shared::settings::{PortMode, Settings};
use ruvio_shared::slot::ShardId;
use smallvec::SmallVec;

use super::access::Access;
use super::blocking::Blocked;
use super::budget::Budget;
use super::changes::Changes;
use super::client::{Filter, Monitors, Pause, Roster};
use super::functions::Registry;
use super::mail::Mail;
use super::pubsub::{Audience, Subscriptions};
use super::relay::Relay;
use super::replication::Waits;
use super::scripts::Scripts;
use super::statistics::{Meters, SlowLog};
use super::tracking::{Tracker, Tracking};
use super::transactions::{Transaction, Watches};
use crate::acl::User;
use crate::acl::Users;
use crate::hot::Hot;
use crate::key_stats::BusyKeys;
use crate::keyspace::{Keyspace, UnixMs};
use crate::persistence::Storage;
use crate::replication::Replication;

/// One shard, without its sockets.
pub(crate) struct Shard {
    pub(crate) keyspace: Keyspace,
    pub(super) budget: Budget,
    pub(crate) access: Access,
    pub(crate) blocked: Blocked,
    pub(super) watches: Watches,
    pub(super) spare_transaction: Option<Box<Transaction>>,
    pub(crate) scripts: Scripts,
    pub(super) functions: Registry,
    pub(crate) hot: Hot,
    /// `None` without `key_stats`.
    pub(crate) busy_keys: Option<BusyKeys>,
    pub(crate) mail: Mail,
    /// Room for a keyspace notification's channel and payload.
    pub(super) event_texts: Vec<u8>,
    pub(crate) relay: Relay,
    pub(crate) users: Users,
    pub(crate) audience: Audience,
    pub(crate) changes: Changes,
    pub(super) tracking: Tracking,
    /// Whether the running command is part of a transaction or a script.
    pub(super) is_nested: bool,
    pub(crate) roster: Roster,
    /// For the event loop to close the connections that they pick.
    pub(crate) kills: Vec<Filter>,
    pub(crate) pause: Pause,
    pub(super) monitors: Monitors,
    pub(super) meters: Meters,
    pub(super) slow_log: SlowLog,
    /// The board's, when `pause` and `monitors` were last brought up to date.
    pub(super) orders_version: u64,
    /// What the supervisor said at the start: the settings, and who we are.
    pub(crate) start: Start,
    pub(crate) board: Board,
    /// `None` under the `memory` profile.
    pub(crate) storage: Option<Storage>,
    pub(crate) replication: Replication,
    pub(crate) waits: Waits,
    /// For the event loop to send to the supervisor.
    pub(crate) messages: Vec<ToSupervisor>,
    /// How many saves that were asked for here have no answer yet.
    pub(crate) saves_pending: usize,
    /// Whether a write waits for a checkpoint's writer to catch up.
    pub(crate) has_waiting_writers: bool,
}

impl Shard {
    pub(crate) fn new(start: Start, board: Board, now: UnixMs) -> Self {
        let protocol = &start.settings.protocol;
        let databases = if start.settings.shards == 1 { protocol.databases } else { 1 };
        let mut keyspace = Keyspace::new(databases, start.hash_seed ^ u64::from(start.shard), now);
        keyspace.limits = (&start.settings).into();
        let memory = &start.settings.memory;
        keyspace.set_eviction_policy(memory.maxmemory_policy, memory.maxmemory_samples);
        Self {
            keyspace,
            budget: Budget::new(&start.settings),
            access: Access::default(),
            blocked: Blocked::default(),
            watches: Watches::default(),
            spare_transaction: None,
            scripts: Scripts::new(&start.settings),
            mail: Mail::new(start.settings.requests.max_output_buffer_bytes),
            hot: Hot::new(&start),
            busy_keys: None,
            relay: Relay::default(),
            users: Users::new(&start),
            functions: Registry::default(),
            audience: Audience::default(),
            changes: Changes::default(),
            tracking: Tracking::default(),
            is_nested: false,
            roster: Roster::default(),
            kills: Vec::new(),
            pause: Pause::default(),
            monitors: Monitors::default(),
            meters: Meters::new(&start.settings),
            slow_log: SlowLog::default(),
            orders_version: 0,
            event_texts: Vec::new(),
            start,
            board,
            storage: None,
            replication: Replication::Off,
            waits: Waits::default(),
            messages: Vec::new(),
            saves_pending: 0,
            has_waiting_writers: false,
        }
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.start.settings
    }

    /// Whether clients see the shards, as the nodes of a Redis Cluster.
    pub(super) fn is_cluster(&self) -> bool {
        self.settings().shards > 1 && self.settings().port_mode == PortMode::PerShard
    }

    /// Whether there are several shards that clients see as one server.
    pub(super) fn shares_port(&self) -> bool {
        self.settings().shards > 1 && self.settings().port_mode == PortMode::Single
    }

    /// What HELLO and INFO call this kind of server.
    pub(super) fn mode(&self) -> &'static str {
        if self.is_cluster() { "cluster" } else { "standalone" }
    }

    /// This shard's row of the board.
    #[inline]
    pub(crate) fn row(&self) -> &Row {
        self.board.row(self.start.shard)
    }

    /// Brings this shard's row up to date.
    pub(crate) fn publish(&self) {
        self.board.follow_resets(self.start.shard);
        self.publish_storage();
        self.publish_replication();
        self.publish_scripts();
        self.publish_tracking();
        self.publish_keyspace();
        self.publish_footprint();
        for (index, (mean, subexpires)) in self.keyspace.deadline_figures().enumerate() {
            self.row().database(index).set_deadlines(mean.unwrap_or(0), subexpires as u64);
        }
    }

    /// The part of [`Self::publish`] that is cheap enough to come before every reply.
    pub(crate) fn publish_keyspace(&self) {
        let (row, stats) = (self.row(), &self.keyspace.stats);
        row.set(Gauge::UsedMemory, crate::memory::used_bytes() as u64);
        row.progress.set_made(self.keyspace.journal.sequence());
        row.add(Counter::KeyspaceHits, stats.hits.take());
        row.add(Counter::KeyspaceMisses, stats.misses.take());
        row.add(Counter::ExpiredKeys, stats.expired.take());
        row.add(Counter::ExpiredFields, stats.expired_members.take());
        for (index, size) in self.keyspace.sizes().enumerate() {
            row.database(index).set(size.keys as u64, size.expires as u64);
        }
    }
}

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
