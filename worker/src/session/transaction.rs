//! Takes a transaction to the shard that owns its keys.
//!
//! Commands are queued at the client's own shard, and travel together with their EXEC. A stand-in
//! answers only that. Watches are kept by the owner, so all of a client's must be on one shard.

use ruvio_shared::slot::{ShardId, owner};

use super::{Request, Route, Session, Turn, hot};
use crate::commands::{Command, CommandError, LIBRARIAN, Modes};

const UNWATCH: &[u8] = b"*1\r\n$7\r\nUNWATCH\r\n";

impl Session {
    /// Serves a request of a client that is queuing or watching, on a server with several shards.
    pub(super) fn serve_in_transaction(
        &mut self,
        request: &Request,
        command: &'static Command,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        let here = turn.shard.start.shard;
        let watches_on =
            self.client.modes.contains(Modes::WATCHING).then(|| self.watches_on.unwrap_or(here));
        let is_elsewhere = |shard: ShardId| watches_on.is_some_and(|watched| watched != shard);
        let route = match (&mut self.client.transaction, request.route) {
            (_, route @ (Route::CrossSlot | Route::KeyTooLong)) => route,
            (Some(_), Route::Hot(_)) => {
                self.refuse_command(command, &hot::IN_MULTI, turn.shard);
                return true;
            }
            (Some(transaction), _) if command.name == "exec" => {
                let keeper = transaction.slot.map(|slot| owner(slot, turn.shard.settings().shards));
                let owner = transaction.needs_librarian.then_some(LIBRARIAN).or(keeper);
                if owner.is_some_and(is_elsewhere) || keeper.is_some() && keeper != owner {
                    transaction.failure.get_or_insert(CommandError::CROSS_SLOT);
                }
                match owner.or(watches_on).filter(|&owner| owner != here) {
                    Some(owner) => return self.forward_transaction(command, owner, turn),
                    None => Route::Here,
                }
            }
            (Some(_), _) => Route::Here,
            (None, Route::There(owner)) if command.name == "watch" && is_elsewhere(owner) => {
                Route::CrossSlot
            }
            (None, Route::Here) if command.name == "watch" && is_elsewhere(here) => {
                Route::CrossSlot
            }
            (None, route) => route,
        };
        let is_served = self.follow(route, request.encoded, command, arguments, turn);
        self.drop_stale_watches(turn);
        is_served
    }

    fn forward_transaction(
        &mut self,
        exec: &'static Command,
        owner: ShardId,
        turn: &mut Turn,
    ) -> bool {
        let transaction = self.client.transaction.as_mut().expect("the client is queuing");
        let is_doomed =
            transaction.failure.is_some() || self.client.modes.contains(Modes::WATCH_LOST);
        match (!is_doomed).then(|| transaction.encode()) {
            Some(Ok(requests)) => {
                let may_share =
                    transaction.any(|command, words| turn.shard.may_share(command, words));
                let is_reachable = turn.outboxes[usize::from(owner)].takes_requests();
                if !self.forward(exec, &requests, owner, turn) {
                    return false;
                }
                turn.shard.discard(&mut self.client);
                // An EXEC that was given up on has not ended the watches that the owner keeps.
                if is_reachable {
                    self.watches_on = None;
                    if may_share {
                        self.waits_on = Some(owner);
                    }
                }
            }
            refusal => {
                transaction.failure = refusal.and_then(Result::err).or(transaction.failure.take());
                self.execute(exec, &[b"EXEC"], turn);
            }
        }
        self.drop_stale_watches(turn);
        true
    }

    /// Answers an EXEC that may not run. Unlike any other refusal, it ends the transaction.
    pub(super) fn abort_exec(&mut self, error: &CommandError, turn: &mut Turn) {
        turn.shard.discard(&mut self.client);
        let text = String::from_utf8_lossy(error.text());
        let cause = text.strip_prefix("ERR ").unwrap_or(&text);
        let error = format!("EXECABORT Transaction discarded because of: {cause}");
        self.refuse(&error.into(), turn.shard);
        self.drop_stale_watches(turn);
    }

    /// Notes that a WATCH has been sent to `owner`.
    pub(super) fn note_watch(&mut self, owner: ShardId) {
        self.client.modes.insert(Modes::WATCHING);
        self.watches_on = Some(owner);
    }

    /// Notes that `dead` has forgotten any watches, so that the next EXEC must fail.
    pub(super) fn mourn_watches(&mut self, dead: ShardId) {
        if self.watches_on == Some(dead) {
            self.client.modes.insert(Modes::WATCH_LOST);
        }
    }

    fn drop_stale_watches(&mut self, turn: &mut Turn) {
        if let Some(owner) =
            self.watches_on.take_if(|_| !self.client.modes.contains(Modes::WATCHING))
            && turn.outboxes[usize::from(owner)].is_up
        {
            self.send(UNWATCH, owner, turn);
        }
    }

    /// Whether the reply to `command`, which has just run, is one that no lane awaits.
    #[inline]
    pub(super) fn is_unawaited(is_stand_in: bool, modes: Modes, command: &Command) -> bool {
        is_stand_in && (modes.contains(Modes::QUEUING) || command.name == "unwatch")
    }
}
