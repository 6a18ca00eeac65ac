//! What commands may do with hot keys, and a shard's dealings with their copies.

use ruvio_shared::settings::Settings;

use super::{Client, Command, CommandError, Flag, Handler, Modes, Scope, Shard};
use crate::keyspace::Change;
use crate::replication::Replication;

impl Command {
    /// Whether it is about all keys, the hot ones among them.
    pub(crate) fn covers_keyspace(&self) -> bool {
        matches!(
            (self.scope, self.handler),
            (Scope::Cursor, _) | (Scope::Everywhere(_), Handler::Data(_))
        )
    }

    #[cold]
    pub(crate) fn unfit_for_hot_keys(&self) -> CommandError {
        format!("ERR hot key does not support {}", self.name).into()
    }

    /// A transaction or a script runs on one shard, which has no hot keys.
    pub(super) fn check_reach_of_nested(&self, settings: &Settings) -> Result<(), CommandError> {
        if settings.hot_partition().is_none() || !self.covers_keyspace() {
            return Ok(());
        }
        let name = self.title();
        Err(format!("ERR {name} covers the hot keys, so it cannot be in a transaction or a script")
            .into())
    }
}

impl Shard {
    #[inline]
    pub(crate) fn names_hot_key(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        // A channel is routed like a key, but is none.
        !self.hot.patterns.is_empty()
            && !command.flags.contains(Flag::PUBSUB)
            && command.find_keys(arguments).any(|key| self.hot.patterns.cover(key))
    }

    /// Answers a GET of the hot `key` from its copy. False if the hot partition must.
    #[inline]
    pub(crate) fn get_copy(&self, client: &mut Client, key: &[u8], out: &mut Vec<u8>) -> bool {
        // Only the partition can remember a read, or show it in its place among the writes.
        if client.modes.contains(Modes::TRACKS_READS) || self.monitors.are_present() {
            return false;
        }
        let table = self.board.hot_table().expect("hot keys have a table");
        let Some(exists) = self.hot.get(table, key, self.keyspace.now(), client.protocol, out)
        else {
            return false;
        };
        self.keyspace.stats.count_lookup(exists);
        client.commands += 1;
        true
    }

    /// Must follow every change of the keyspace, before any reply leaves.
    #[inline]
    pub(super) fn withdraw_copy(&mut self, change: Change) {
        if let Some(table) = self.board.hot_table().filter(|_| self.hot.is_keeper) {
            self.hot.withdraw(table, change.key);
        }
    }

    /// Copies the hot keys that this turn has changed or read, if the log has kept its promise.
    /// An incomplete replica has no copies, so that every read meets its refusal.
    #[inline]
    pub(crate) fn publish_copies(&mut self) {
        if let Some(table) = self.board.hot_table().filter(|_| self.hot.is_keeper) {
            let is_loading = matches!(&self.replication, Replication::Replica(it) if it.incomplete_since.is_some());
            if is_loading {
                table.clear();
            }
            let sequence = self.keyspace.journal.sequence();
            let is_stored = self.storage.as_ref().is_none_or(|it| sequence <= it.promised());
            self.hot.publish(table, &self.keyspace, is_stored && !is_loading);
        }
    }
}
