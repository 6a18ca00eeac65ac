//! Names the counters and gauges that every row has.

use std::sync::atomic::AtomicU64;

use super::Row;

/// A [`Counter`] or a [`Gauge`].
pub trait Metric: Copy {
    /// Where `row` keeps this figure.
    fn word(self, row: &Row) -> &AtomicU64;
}

/// Declares an enum that indexes the array `$field` of a row.
macro_rules! metrics {
    ($(#[$doc:meta])* $name:ident in $field:ident { $($(#[$note:meta])* $variant:ident,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$note])* $variant,)+
        }

        impl $name {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),+];
            pub(super) const COUNT: usize = Self::ALL.len();
        }

        impl Metric for $name {
            #[inline]
            fn word(self, row: &Row) -> &AtomicU64 {
                &row.$field[self as usize]
            }
        }
    };
}

metrics! {
    /// A figure that only grows, and is kept when its worker restarts.
    Counter in counters {
        ConnectionsReceived,
        ConnectionsRejected,
        Commands,
        ForwardedCommands,
        ErrorReplies,
        DeniedSignIns,
        DeniedCommands,
        DeniedKeys,
        DeniedChannels,
        NetInputBytes,
        NetOutputBytes,
        ExpiredKeys,
        ExpiredFields,
        EvictedKeys,
        /// Times that it asked the shards above their share of the memory budget to give some back.
        MemoryLoans,
        EvictedScripts,
        /// Replicas that got a full copy, that went on from the log, and whose log was not kept.
        FullCopies,
        Resumptions,
        HoldsDropped,
        CheckpointsFailed,
        /// Times that writers had to wait for a checkpoint's writer.
        CheckpointOverloads,
        /// Allocations that defragmenting moved, and those that it looked at and left.
        DefragHits,
        DefragMisses,
        KeyspaceHits,
        KeyspaceMisses,
        /// The most memory that this shard has seen the whole server use, and when it did.
        PeakMemory,
        PeakMemoryAtMs,
        /// Client ids handed out, so that a restarted worker repeats none.
        ClientIds,
        /// Entries that the slow log has had, from which their ids are made.
        SlowCommands,
        /// How often this shard was sent CONFIG RESETSTAT.
        ResetRequests,
    }
}

metrics! {
    /// A present level, cleared when its worker dies.
    Gauge in gauges {
        Clients,
        BlockedClients,
        ClientsWithTimeout,
        BlockingKeys,
        /// The blocking keys whose deletion ends a wait.
        BlockingKeysOnNoKey,
        WatchingClients,
        WatchedKeys,
        UsedMemory,
        /// The part of it that the worker held before it loaded any data.
        StartupMemory,
        /// Bytes in the slab's cells, and those that no cell takes in its pages.
        SlabBytes,
        SlabVacantBytes,
        IndexBytes,
        LuaBytes,
        IsDefragmenting,
        CachedScripts,
        CachedScriptBytes,
        OpsPerSecond,
        InputBytesPerSecond,
        OutputBytesPerSecond,
        /// Records since the published checkpoint.
        UnsavedChanges,
        CheckpointBytes,
        WalBytes,
        /// The first record of the hot partition that a change stream still needs, or 0.
        HotLogNeeded,
        /// This and the next three are 0 or 1.
        IsSaving,
        SaveFailed,
        WriteFailed,
        SyncFailed,
        Replicas,
        /// These three are 0 or 1, and 0 but on a replica.
        IsComplete,
        IsFollowing,
        IsCopying,
        PrimaryHeardAtMs,
        /// The primary's time up to which a replica has all its records, or 0.
        FollowedUntilMs,
        /// The most CPU time that one turn of the loop has taken.
        LongestTurnCpuMicros,
        /// The server's total of `ResetRequests` when the longest turn was last cleared.
        ResetsFollowed,
        /// Clients with a subscription, and the names of each kind that they listen to.
        Subscribers,
        Channels,
        Patterns,
        ShardChannels,
        TrackingClients,
        TrackedKeys,
        /// Pairs of a tracked key and a client that has read it.
        TrackedReads,
        TrackedPrefixes,
    }
}
