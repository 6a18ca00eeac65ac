//! CLIENT PAUSE and UNPAUSE. The board holds the pause, so no shard waits for another.
//!
//! Invariant: a shard looks at the board between reading requests and running them, so whatever is
//! sent after the reply to CLIENT PAUSE is held, on any port.

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use ruvio_shared::board::PauseEnds;

use crate::commands::mail::News;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Shard};
use crate::keyspace::UnixMs;
use crate::scripting::ScriptFlags;

#[derive(Default)]
pub(crate) struct Pause {
    /// `None` while there is no pause.
    holds: Option<Holds>,
    ends: PauseEnds,
    /// The clients that are held, each with its place in the line.
    held: HashMap<u64, u64, RandomState>,
    arrivals: u64,
    /// The clients that may go on, for the event loop to wake in this order.
    pub(crate) released: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Writes,
    All,
}

impl Pause {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.holds.is_some()
    }

    /// The last millisecond before it ends or eases.
    pub(crate) fn next_change(&self) -> Option<UnixMs> {
        self.holds.map(|holds| if holds == Holds::All { self.ends.all } else { self.ends.writes })
    }

    pub(super) fn holds(&self, client: u64) -> bool {
        self.held.contains_key(&client)
    }

    pub(in crate::commands) fn held_clients(&self) -> usize {
        self.held.len()
    }
}

pub(super) fn pause(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let holds = match args.rest() {
        [_] => Holds::All,
        [_, mode] if mode.eq_ignore_ascii_case(b"ALL") => Holds::All,
        [_, mode] if mode.eq_ignore_ascii_case(b"WRITE") => Holds::Writes,
        [_, _] => return Err(CommandError::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    let shard = &mut *context.shard;
    let end = { args }.timeout_ms(shard.keyspace.now())?.unwrap_or(0);
    let ends = PauseEnds { writes: end, all: if holds == Holds::All { end } else { 0 } };
    shard.board.pause(shard.start.shard, ends);
    shard.follow_orders();
    reply.ok();
    Ok(())
}

pub(super) fn unpause(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.board.unpause(shard.start.shard);
    shard.follow_orders();
    shard.tell(None, News::Orders {});
    reply.ok();
    Ok(())
}

impl Shard {
    /// Catches up with the pause and the monitors of the whole server.
    #[inline]
    pub(crate) fn follow_orders(&mut self) {
        let version = self.board.orders_version();
        if std::mem::replace(&mut self.orders_version, version) != version || self.pause.is_on() {
            self.review_pause();
            self.review_monitors();
        }
    }

    #[cold]
    fn review_pause(&mut self) {
        let (ends, now) = (self.board.pause_ends(), self.keyspace.now());
        let holds = [(ends.all, Holds::All), (ends.writes, Holds::Writes)]
            .into_iter()
            .find_map(|(end, holds)| (now <= end).then_some(holds));
        self.pause.ends = ends;
        if std::mem::replace(&mut self.pause.holds, holds) != holds {
            self.keyspace.pause_expiry(holds.is_some());
            let mut held = Vec::from_iter(std::mem::take(&mut self.pause.held));
            held.sort_unstable_by_key(|&(_, arrival)| arrival);
            self.pause.released.extend(held.iter().map(|&(client, _)| client));
            self.count_waiters();
        }
    }

    /// Whether `command` must wait for the pause to end. Its client then counts as blocked.
    pub(crate) fn pauses(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) -> bool {
        let must_wait = match (self.pause.holds, &client.transaction) {
            (None, _) => return false,
            (Some(Holds::All), _) => true,
            (Some(Holds::Writes), queued) if command.name == "exec" => {
                let writes = |command: &_, words: &[&[u8]]| self.counts_as_write(command, words);
                queued.as_ref().is_some_and(|queued| queued.any(writes))
            }
            (Some(Holds::Writes), _) => self.counts_as_write(command, arguments),
        };
        if must_wait {
            self.pause.arrivals += 1;
            self.pause.held.entry(client.id).or_insert(self.pause.arrivals);
            self.count_waiters();
        } else {
            self.stop_holding(client.id);
        }
        must_wait
    }

    /// Whether `command` has effects, or runs a script that has not declared itself free of them.
    pub(super) fn counts_as_write(&mut self, command: &Command, arguments: &[&[u8]]) -> bool {
        if !matches!(command.name, "eval" | "evalsha" | "fcall") {
            return command.has_effects();
        }
        let flags = self.script_flags(command, arguments);
        !flags.is_some_and(|flags| flags.contains(ScriptFlags::NO_WRITES))
    }

    pub(in crate::commands) fn stop_holding(&mut self, client: u64) {
        if self.pause.held.remove(&client).is_some() {
            self.count_waiters();
        }
    }
}
