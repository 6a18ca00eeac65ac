//! The words of the board that are exported as they stand, each with its name and its help.

use ruvio_shared::board::Counter::{self, *};
use ruvio_shared::board::Gauge::{self, *};

pub(super) type Table<Word> = &'static [(Word, &'static str, &'static str)];

#[rustfmt::skip]
pub(super) const COUNTERS: Table<Counter> = &[
    (ConnectionsReceived, "connections_received", "Connections that were accepted."),
    (ConnectionsRejected, "connections_rejected", "Connections that were turned away."),
    (Commands, "commands_processed", "Commands that were processed."),
    (ForwardedCommands, "commands_forwarded", "Commands that were passed to another shard."),
    (ErrorReplies, "error_replies", "Replies that were errors."),
    (NetInputBytes, "net_input_bytes", "Bytes read from clients."),
    (NetOutputBytes, "net_output_bytes", "Bytes written to clients."),
    (KeyspaceHits, "keyspace_hits", "Reads that found their key."),
    (KeyspaceMisses, "keyspace_misses", "Reads that did not find their key."),
    (ExpiredKeys, "expired_keys", "Keys that were dropped at their deadline."),
    (ExpiredFields, "expired_fields", "Fields of hashes that were dropped at their deadline."),
    (EvictedKeys, "evicted_keys", "Keys that were evicted to meet a memory budget."),
    (CheckpointsFailed, "checkpoint_failures", "Checkpoints that failed."),
    (CheckpointOverloads, "checkpoint_overloads", "Times that writers waited for a checkpoint."),
    (FullCopies, "replication_full_copies", "Replicas that were sent a full copy."),
    (Resumptions, "replication_resumptions", "Replicas that went on from the log."),
];

/// By the value of their label.
pub(super) const DENIALS: [(Counter, &str); 4] = [
    (DeniedSignIns, "auth"),
    (DeniedCommands, "command"),
    (DeniedKeys, "key"),
    (DeniedChannels, "channel"),
];

#[rustfmt::skip]
pub(super) const GAUGES: Table<Gauge> = &[
    (Clients, "connected_clients", "Open connections."),
    (BlockedClients, "blocked_clients", "Clients that wait in a blocking command."),
    (Subscribers, "pubsub_clients", "Clients with a subscription."),
    (TrackingClients, "tracking_clients", "Clients with tracking turned on."),
    (UsedMemory, "memory_used_bytes", "Memory that is charged to the budgets."),
    (IndexBytes, "memory_index_bytes", "The part of it that the tables of keys and deadlines take."),
    (LuaBytes, "memory_lua_bytes", "The part of it that Lua takes."),
];

/// Where anything is stored.
#[rustfmt::skip]
pub(super) const STORAGE: Table<Gauge> = &[
    (WriteFailed, "persistence_write_failed", "1 while writes get MISCONF, until the disk takes them again."),
    (SyncFailed, "persistence_sync_failed", "1 while writes get MISCONF, until a restart."),
    (SaveFailed, "checkpoint_last_failed", "1 if the last checkpoint failed."),
    (IsSaving, "checkpoint_in_progress", "1 while a checkpoint is being taken."),
    (UnsavedChanges, "checkpoint_unsaved_records", "Records since the published checkpoint."),
    (CheckpointBytes, "checkpoint_bytes", "The size of the published checkpoint."),
    (WalBytes, "wal_bytes", "The size of the log on disk."),
];

#[rustfmt::skip]
pub(super) const PRIMARY: Table<Gauge> = &[
    (Replicas, "replication_replicas", "On a primary, the replicas that are connected."),
];

#[rustfmt::skip]
pub(super) const REPLICA: Table<Gauge> = &[
    (IsFollowing, "replication_link_up", "On a replica, 1 while it has a whole copy and follows its primary."),
    (IsCopying, "replication_copy_in_progress", "On a replica, 1 while it receives a full copy."),
];
