//! This shard's part in the state of the whole server, which the supervisor relays.
//!
//! A command changes its own shard's copy and then shares the update, which gives it a ticket. Its
//! reply waits until that ticket is settled. The supervisor sends every update to every shard in
//! one order, so all copies end up the same.

use std::collections::VecDeque;

use ruvio_shared::control::{Change, Namespace, ToSupervisor, Update};
use ruvio_shared::slot::ShardId;

use super::{Command, Flag, Scope, Shard};
use crate::keyspace::Libraries;

/// The shard whose data the function libraries are, and which makes every change to users.
pub(crate) const LIBRARIAN: ShardId = 0;

#[derive(Default)]
pub(crate) struct Relay {
    /// Each is for the supervisor, once the log's promise holds for the record with that number.
    /// A session that has added one does not run meanwhile, which keeps this short.
    unsent: VecDeque<(u64, ToSupervisor)>,
    /// The last ticket that was given out, and the last that was settled.
    issued: u64,
    pub(crate) settled: u64,
    /// The last that was given out before the running session's turn.
    issued_before_turn: u64,
    /// Our updates up to this ticket came before another that was applied over them.
    overtaken: u64,
    /// The last generation that was heard of.
    pub(crate) generation: u64,
    /// The libraries as they were last relayed, from this shard or to it.
    libraries: Libraries,
}

impl Command {
    #[inline]
    pub(crate) fn needs_librarian(&self) -> bool {
        matches!(self.scope, Scope::Librarian)
    }
}

impl Shard {
    /// Has every other shard follow `changes`, which this one has made.
    pub(super) fn share(&mut self, namespace: Namespace, changes: Vec<Change>) {
        self.relay.issued += 1;
        let update = Update { namespace, changes };
        let message = ToSupervisor::Share { ticket: self.relay.issued, update };
        self.relay.unsent.push_back((self.keyspace.journal.sequence(), message));
    }

    /// Must come before each session's turn.
    #[inline]
    pub(crate) fn begin_turn(&mut self) {
        self.relay.issued_before_turn = self.relay.issued;
        self.waits.turn_began_after = self.keyspace.journal.sequence();
    }

    /// The ticket for what this turn has changed, if anything. Only for between groups of edits,
    /// since libraries are shared when they can no longer be undone.
    #[inline]
    pub(crate) fn ticket(&mut self) -> Option<u64> {
        if !self.libraries().is(&self.relay.libraries) {
            let changes = self.library_changes();
            self.share(Namespace::Libraries, changes);
        }
        Some(self.relay.issued).filter(|&ticket| ticket > self.relay.issued_before_turn)
    }

    /// Whether a request that runs on another shard is likely to share an update there.
    #[inline]
    pub(crate) fn may_share(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        command.flags.contains(Flag::NOSCRIPT)
            && match command.name {
                "eval" | "eval_ro" => self.scripts.cache.by_body(arguments[1]).is_none(),
                "script|load" | "script|flush" => true,
                _ => command.needs_librarian(),
            }
    }

    /// The server's libraries, as far as this shard knows.
    #[inline]
    pub(crate) fn libraries(&self) -> &Libraries {
        if self.start.shard == LIBRARIAN {
            self.keyspace.libraries()
        } else {
            &self.relay.libraries
        }
    }

    /// Tells the other shards what a new worker has found stored. Without a log, that may be older
    /// than what the supervisor remembers, and then gives way.
    pub(crate) fn report_libraries(&mut self) -> Option<ToSupervisor> {
        let has_log = self.settings().persistence.profile.has_wal();
        let changes = [Change::Clear].into_iter().chain(self.library_changes()).collect();
        let update = Update { namespace: Namespace::Libraries, changes };
        (self.start.shard == LIBRARIAN && (has_log || self.row().demanded() == 0))
            .then_some(ToSupervisor::Share { ticket: 0, update })
    }

    #[cold]
    fn library_changes(&mut self) -> Vec<Change> {
        let stored = self.keyspace.libraries();
        let earlier = std::mem::replace(&mut self.relay.libraries, stored.clone());
        let changes = stored.changes_since(&earlier).map(|(name, code)| match code {
            Some(code) => Change::Put { name: name.to_vec(), value: code.to_vec() },
            None => Change::Remove { name: name.to_vec() },
        });
        changes.collect()
    }

    /// Gives `send` the updates that may leave, until it takes no more. After a fault they do, as
    /// replies to reads do.
    pub(crate) fn send_updates(&mut self, mut send: impl FnMut(&ToSupervisor) -> bool) {
        while let Some((sequence, message)) = self.relay.unsent.front()
            && (self.storage.as_ref())
                .is_none_or(|storage| *sequence <= storage.promised() || storage.fault().is_some())
            && send(message)
        {
            self.relay.unsent.pop_front();
            // A lone shard has nobody to wait for.
            self.relay.settled += u64::from(self.settings().shards == 1);
        }
    }

    /// Whether a change has been acknowledged that this shard lacks, so that it must not serve.
    #[inline]
    pub(crate) fn is_behind(&self) -> bool {
        self.relay.generation < self.row().demanded()
    }

    /// Takes what the supervisor has relayed. An update of our own comes back with its `ticket`.
    pub(crate) fn follow(&mut self, generation: u64, ticket: Option<u64>, updates: Vec<Update>) {
        if ticket.is_none_or(|ticket| ticket <= self.relay.overtaken) {
            updates.into_iter().for_each(|update| self.apply(update));
            self.relay.overtaken = self.relay.issued;
        }
        self.relay.generation = generation;
    }

    fn apply(&mut self, Update { namespace, changes }: Update) {
        match namespace {
            Namespace::Scripts => self.follow_scripts(changes),
            // Only the librarian changes users, so nothing that it is sent can be newer.
            Namespace::Users if self.start.shard == LIBRARIAN => {}
            Namespace::Users => self.users.apply(&changes),
            Namespace::Libraries => {
                self.follow_libraries(changes);
                self.functions();
            }
        }
    }

    fn follow_libraries(&mut self, changes: Vec<Change>) {
        let is_librarian = self.start.shard == LIBRARIAN;
        // Once it has served, or if it has a log, nobody knows better.
        if is_librarian && (self.relay.generation > 0 || self.has_log()) {
            return;
        }
        let libraries = &mut self.relay.libraries;
        for change in changes {
            match change {
                Change::Put { name, value } => libraries.set(&name, Some(value.into())),
                Change::Remove { name } => libraries.set(&name, None),
                Change::Clear => *libraries = Libraries::default(),
            }
        }
        if is_librarian {
            let stored = self.keyspace.libraries().clone();
            for (name, code) in libraries.changes_since(&stored) {
                if stored.get(name) != code {
                    self.keyspace.set_library(name, code.cloned());
                }
            }
            self.keyspace.commit();
            *libraries = self.keyspace.libraries().clone();
        }
    }
}
