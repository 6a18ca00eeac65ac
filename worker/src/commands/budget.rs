//! Keeps a shard within its memory budgets: evicts ahead of a write, has it wait, or refuses it.
//!
//! What is charged is all that the process has allocated. Invariant: evictions happen between
//! groups of edits, each as a record of its own, so neither undo nor replay ever makes one.

use ruvio_shared::board::{Counter, Gauge};
use ruvio_shared::settings::{EvictionPolicy, Settings};
use ruvio_shared::slot::{hash_slot, owner};
use smallvec::SmallVec;

use super::mail::News;
use super::{Client, Command, CommandError, Flag, Outcome, Shard};
use crate::buffer::Buffer;
use crate::keyspace::Victim;
use crate::scripting::ScriptFlags;
use crate::store::{debris, memory};

pub(super) const OUT_OF_MEMORY: CommandError =
    CommandError::new("OOM command not allowed when used memory > 'maxmemory'.");
const EXEC_OUT_OF_MEMORY: CommandError = CommandError::new(
    "EXECABORT Transaction discarded because of: OOM command not allowed when used memory > 'maxmemory'.",
);

const EVICTIONS_PER_COMMAND: usize = 16;
/// How many more keys a turn evicts while a write waits, or another shard does.
const EVICTIONS_PER_TURN: usize = 512;
const SWEPT_KEYS: usize = 16;
const DEBRIS_PIECES: usize = 2048;
/// A longer request is charged already, for a buffer that it leaves once it has run.
const MAX_UNCHARGED_BYTES: usize = 16 << 10;
/// Shards below their share may take the server past its limit by one part in so many.
const LOAN_PARTS: usize = 16;

#[derive(Default)]
pub(super) struct Budget {
    is_on: bool,
    /// What each budget leaves after the headroom.
    shard_limit: usize,
    server_limit: usize,
    /// What this shard may hold while the others hold what they did at the last look.
    limit: usize,
    /// The same, with what shards above their share will give back to one that is below it.
    limit_with_loan: usize,
    /// What the buffers of long requests have to spare. No key is evicted for that.
    slack_bytes: usize,
    /// The board's count of loans when this shard last had nothing to give back.
    loans_seen: u64,
    /// Whether no room was found for the running command.
    pub(super) is_exceeded: bool,
    has_borrowed: bool,
    has_waiting_writers: bool,
    /// What is left of this turn's further evictions.
    spare_evictions: usize,
    /// Room for a victim's key.
    key: Vec<u8>,
}

#[derive(PartialEq)]
enum Room {
    Found,
    /// More can be freed, in a later turn.
    Coming,
    Lacking,
}

impl Budget {
    /// A replica has none, since it must hold all that its primary does.
    pub(super) fn new(settings @ Settings { memory, .. }: &Settings) -> Self {
        let [shard_limit, server_limit] =
            [memory.max_shard_bytes, memory.max_process_bytes].map(|budget| {
                memory.limit_under(budget).filter(|_| !settings.is_replica()).unwrap_or(usize::MAX)
            });
        let limit = shard_limit.min(server_limit);
        let is_on = limit < usize::MAX;
        Self { is_on, shard_limit, server_limit, limit, limit_with_loan: limit, ..Self::default() }
    }
}

impl Command {
    /// Whether a full shard refuses it. Redis refuses moves too, which stops a queue from draining.
    pub(super) fn needs_memory(&self) -> bool {
        self.flags.contains(Flag::DENYOOM)
            && !matches!(self.name, "lmove" | "blmove" | "rpoplpush" | "brpoplpush")
    }

    /// Whether it may need memory: a command that says so, or a script.
    fn may_grow(&self) -> bool {
        self.flags.contains(Flag::DENYOOM) || self.may_write && !self.flags.contains(Flag::WRITE)
    }
}

impl Shard {
    #[inline]
    pub(crate) fn has_budget(&self) -> bool {
        self.budget.is_on
    }

    /// Must come before the requests in `inputs` run.
    #[inline]
    pub(crate) fn review_budget(&mut self, inputs: &[Buffer]) {
        if self.budget.is_on {
            self.budget.slack_bytes = inputs.iter().map(Buffer::passing_slack).sum();
            self.review_other_shards();
        }
    }

    fn review_other_shards(&mut self) {
        let (shards, budget) = (usize::from(self.start.settings.partitions()), &mut self.budget);
        if budget.server_limit == usize::MAX || shards == 1 {
            return;
        }
        let published = self.board.row(self.start.shard).get(Gauge::UsedMemory);
        let others = (self.board.total(Gauge::UsedMemory) - published) as usize;
        let left = budget.server_limit.saturating_sub(others);
        let lent = match self.start.settings.memory.maxmemory_policy {
            EvictionPolicy::Noeviction => 0,
            _ => (budget.server_limit + budget.server_limit / LOAN_PARTS)
                .saturating_sub(others)
                .max(memory::used_bytes())
                .min(budget.server_limit / shards),
        };
        budget.limit = left.min(budget.shard_limit);
        budget.limit_with_loan = left.max(lent).min(budget.shard_limit);
    }

    /// Makes room for `command`, which is to run next, and says whether it must wait for more.
    #[inline]
    pub(crate) fn awaits_memory(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) -> bool {
        self.budget.is_on && {
            let room = match command.may_grow() {
                true => self.find_room(client, command, arguments),
                false => Room::Found,
            };
            self.budget.is_exceeded = room == Room::Lacking;
            self.budget.has_waiting_writers |= room == Room::Coming;
            room == Room::Coming
        }
    }

    /// Answers a command for which no room was found, unless it can run without. Says whether it did.
    #[cold]
    pub(super) fn refuse_for_memory(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> bool {
        let is_refused = self.is_refused_when_full(command, arguments);
        if let Some(queued) = client.transaction.as_mut().filter(|_| command.name == "exec")
            && queued.any(|command, arguments| self.is_refused_when_full(command, arguments))
        {
            queued.failure.get_or_insert(EXEC_OUT_OF_MEMORY);
        } else if is_refused {
            self.count_rejection(command);
            self.reject(client, &OUT_OF_MEMORY, out);
        }
        is_refused
    }

    /// A script with flags counts here, so that no transaction runs without it.
    fn is_refused_when_full(&mut self, command: &Command, arguments: &[&[u8]]) -> bool {
        self.script_flags(command, arguments)
            .map_or(command.needs_memory(), ScriptFlags::needs_memory)
    }

    /// Ends a turn. Says whether writes are waiting for memory, which should now try again.
    pub(crate) fn resume_writers(&mut self) -> bool {
        if std::mem::take(&mut self.budget.has_borrowed) {
            self.ask_for_memory();
        }
        let are_waiting = std::mem::take(&mut self.budget.has_waiting_writers);
        self.budget.spare_evictions = if are_waiting { EVICTIONS_PER_TURN } else { 0 };
        are_waiting
    }

    /// Evicts a slice of what this shard owes to those below their share. True if more is owed.
    pub(crate) fn give_back_memory(&mut self) -> bool {
        if self.budget.server_limit == usize::MAX || self.pause.is_on() {
            return false;
        }
        let loans = self.board.total(Counter::MemoryLoans);
        if loans == self.budget.loans_seen {
            return false;
        }
        self.review_other_shards();
        self.budget.spare_evictions = EVICTIONS_PER_TURN;
        let owes_more = self.free_down_to(self.budget.limit_with_loan, &[]) == Room::Coming;
        self.publish_keyspace();
        if !owes_more {
            self.budget.loans_seen = loans;
        }
        owes_more
    }

    fn find_room(&mut self, client: &Client, command: &Command, arguments: &[&[u8]]) -> Room {
        let executed = client.transaction.as_deref().filter(|_| command.name == "exec");
        let bytes = match executed {
            Some(queued) => queued.bytes(),
            None => arguments.iter().map(|argument| argument.len()).sum(),
        };
        let needed = bytes.min(MAX_UNCHARGED_BYTES);
        let is_queued = client.transaction.is_some() && executed.is_none();
        if memory::used_bytes() + needed <= self.budget.limit
            // A pause promises that no key changes, and lets only what writes nothing through.
            || self.pause.is_on()
            || is_queued && self.is_left_to_exec(client, command.find_keys(arguments).next())
        {
            return Room::Found;
        } else if bytes > self.budget.shard_limit.min(self.budget.server_limit) {
            return Room::Lacking;
        }
        let mut queued_keys = Vec::new();
        if let Some(queued) = executed {
            if queued.failure.is_some() || !queued.any(|command, _| command.may_grow()) {
                return Room::Found;
            }
            queued.any(|command, arguments| {
                queued_keys.extend(command.find_keys(arguments).map(<[u8]>::to_vec));
                false
            });
        }
        let mut spared: SmallVec<[&[u8]; 4]> =
            command.find_keys(arguments).chain(queued_keys.iter().map(Vec::as_slice)).collect();
        spared.sort_unstable();
        spared.dedup();
        if self.is_hopeless(client.database, &spared, bytes) {
            return Room::Lacking;
        }
        self.budget.has_borrowed |= self.budget.limit_with_loan > self.budget.limit;
        let level = self.budget.limit_with_loan + self.budget.slack_bytes;
        match self.free_down_to(level.saturating_sub(needed), &spared) {
            Room::Lacking if self.is_owed(needed) => {
                self.budget.has_borrowed = true;
                Room::Found
            }
            room => room,
        }
    }

    /// Whether a request of `bytes` and the keys that it spares would not fit in an empty shard.
    fn is_hopeless(&mut self, database: usize, spared: &[&[u8]], bytes: usize) -> bool {
        let limit = self.budget.limit_with_loan;
        // The usual write at the limit costs a few keys at worst, and is spared the lookups.
        if memory::used_bytes() <= limit + MAX_UNCHARGED_BYTES
            || self.keyspace.evictable_keys() == 0
            || self.is_owed(bytes.min(MAX_UNCHARGED_BYTES))
        {
            return false;
        }
        let fixed_bytes = self.row().get(Gauge::StartupMemory) as usize + bytes;
        self.keyspace.in_database(database, |keyspace| {
            // Counting a big collection would stall the shard at every refusal, so it is left out.
            let entries = spared.iter().filter_map(|key| keyspace.peek(key));
            let sizes = entries.filter(|entry| !entry.is_big()).map(|entry| entry.memory_bytes(0));
            fixed_bytes + sizes.sum::<usize>() > limit
        })
    }

    /// Whether `bytes` more are within this shard's share, and the others are sure to make way.
    fn is_owed(&self, bytes: usize) -> bool {
        let (chosen, shards) = (&self.settings().memory, self.settings().partitions());
        let share = (self.budget.server_limit / usize::from(shards)).min(self.budget.shard_limit);
        matches!(chosen.maxmemory_policy, EvictionPolicy::AllkeysLru | EvictionPolicy::AllkeysLfu)
            && memory::used_bytes() + bytes <= share + self.budget.slack_bytes
    }

    /// Asks the shards above their share for what this one has borrowed in this turn.
    fn ask_for_memory(&mut self) {
        self.row().add(Counter::MemoryLoans, 1);
        // An idle shard looks at the board ten times a second, which will do for a small loan.
        if memory::used_bytes() > self.budget.limit + self.budget.server_limit / LOAN_PARTS / 2 {
            self.tell(None, News::Orders {});
        }
    }

    /// Whether a command is queued unchecked, since its EXEC can evict or is another shard's affair.
    fn is_left_to_exec(&self, client: &Client, key: Option<&[u8]>) -> bool {
        let (shards, here) = (self.settings().shards, self.start.shard);
        self.keyspace.evictable_keys() > 0
            || client.remote_address.is_some()
            || key.is_some_and(|key| owner(hash_slot(key), shards) != here)
    }

    /// Frees what costs nothing first: removed values, then expired keys, and only then live ones.
    fn free_down_to(&mut self, level: usize, spared: &[&[u8]]) -> Room {
        let evicts = self.settings().memory.maxmemory_policy != EvictionPolicy::Noeviction;
        let is_short = || memory::used_bytes() > level;
        let has_backlog = evicts && is_short() && self.keyspace.sweep(SWEPT_KEYS);
        let mut allowed = EVICTIONS_PER_COMMAND;
        let room = loop {
            let has_debris = is_short() && debris::clear(DEBRIS_PIECES);
            if !is_short() {
                break Room::Found;
            } else if has_debris || has_backlog || evicts && self.keyspace.snapshot.is_full() {
                break Room::Coming;
            }
            let allowance =
                if allowed > 0 { &mut allowed } else { &mut self.budget.spare_evictions };
            let Some(rest) = allowance.checked_sub(1) else { break Room::Coming };
            *allowance = rest;
            let Some(victim) = self.keyspace.choose_victim(spared) else { break Room::Lacking };
            if self.evict(victim).is_err() {
                // The log refuses the write as well, and says why.
                break Room::Found;
            }
        };
        self.announce();
        room
    }

    fn evict(&mut self, victim: Victim) -> Outcome {
        let mut key = std::mem::take(&mut self.budget.key);
        self.keyspace.key_of(victim).clone_into(&mut key);
        self.admit(&[&key])?;
        self.keyspace.evict(victim, &key);
        self.budget.key = key;
        self.settle().inspect(|()| self.row().add(Counter::EvictedKeys, 1))
    }
}
