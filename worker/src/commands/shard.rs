//! What commands can see of the server.

use ruvio_shared::board::{Board, Counter, Gauge, Row};
use ruvio_shared::control::{Start, ToSupervisor};
use ruvio_shared::settings::{PortMode, Settings};

use super::access::Access;
use super::blocking::Blocked;
use super::budget::Budget;
use super::changes::Changes;
use super::client::{Filter, Monitors, Pause, Roster};
use super::functions::Registry;
use super::mail::Mail;
use super::pubsub::Audience;
use super::relay::Relay;
use super::replication::Waits;
use super::scripts::Scripts;
use super::statistics::{Meters, SlowLog};
use super::tracking::Tracking;
use super::transactions::{Transaction, Watches};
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
        row.set(Gauge::UsedMemory, crate::store::memory::used_bytes() as u64);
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
