//! Decides what becomes of one request: it is run here, sent on, refused or made to wait.
//!
//! Invariant: a request that must wait stays in the input, and is taken again in a later turn.

use ruvio_shared::board::Counter;

use super::batch::Request;
use super::route::Route;
use super::{Session, Turn};
use crate::commands::{Command, CommandError, Modes, table};

impl Session {
    /// Serves the next request, the short way if it can. False if it must wait.
    #[inline(always)]
    pub(super) fn take(&mut self, request: &Request, arguments: &[&[u8]], turn: &mut Turn) -> bool {
        if self.client.closing || self.client.is_parked {
            return false;
        }
        let is_served = if self.needs_care(request, turn.shard) {
            self.serve_with_care(request, arguments, turn)
        } else {
            self.serve(request, arguments, turn)
        };
        // What waits behind a blocked command is not the client's command yet.
        if is_served || self.waits_on.is_none() {
            self.sightings.last_command = request.command;
        }
        is_served
    }

    /// Answers or forwards one request. False if it must wait.
    #[inline(always)]
    pub(super) fn serve(
        &mut self,
        request: &Request,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        if self.awaits_replies() && self.must_wait(request, turn.shard) {
            return false;
        }
        let Some(command) = request.command else {
            self.reject(arguments, turn);
            return true;
        };
        if !self.client.may_run(command, arguments) && !self.is_exempt(command) {
            return self.turn_down(command, arguments, turn);
        }
        if self.client.only_listens()
            && let Err(error) = command.check_for_listener()
        {
            self.refuse_command(command, &error, turn.shard);
            return true;
        }
        if self.client.modes.intersects(Modes::QUEUING | Modes::WATCHING)
            && turn.outboxes.len() > 1
            && !self.is_stand_in
        {
            return self.serve_in_transaction(request, command, arguments, turn);
        }
        self.follow(request.route, request.encoded, command, arguments, turn)
    }

    /// Does what `route` says. False if the request must wait.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        route: Route,
        encoded: &[u8],
        command: &'static Command,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        match route {
            Route::Here | Route::HereInTurn | Route::Everywhere(_)
                if turn.shard.holds_back(&self.client, command, arguments)
                    || turn.shard.awaits_memory(&self.client, command, arguments) =>
            {
                return false;
            }
            Route::Here | Route::HereInTurn => self.execute(command, arguments, turn),
            Route::There(owner) => {
                let is_sent = self.forward(command, encoded, owner, turn);
                if is_sent && turn.shard.may_share(command, arguments) {
                    self.waits_on = Some(owner);
                }
                return is_sent;
            }
            Route::Everywhere(merge) => {
                return self.broadcast(command, arguments, encoded, merge, turn);
            }
            Route::Hot(hot_use) => {
                return self.serve_hot(hot_use, encoded, command, arguments, turn);
            }
            Route::CrossSlot => self.refuse_command(command, &CommandError::CROSS_SLOT, turn.shard),
            Route::KeyTooLong => {
                self.refuse_command(command, &CommandError::KEY_TOO_LONG, turn.shard)
            }
        }
        true
    }

    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        command: &'static Command,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) {
        let is_stand_in = self.is_stand_in;
        self.reply_if(turn.shard, |shard, client, out| {
            shard.execute(client, command, arguments, out);
            !client.is_parked && !Self::is_unawaited(is_stand_in, client.modes, command)
        });
        self.collect_pushes(turn.shard);
        let is_repeat = Self::is_unawaited(is_stand_in, self.client.modes, command);
        turn.shard.row().add(Counter::Commands, u64::from(!is_repeat));
        if self.client.is_parked && self.has_hung_up {
            self.end_wait(turn.shard);
            self.collect_replies(turn.shard);
        }
        if !command.is_quick && turn.shard.has_time_passed() {
            turn.shard.keyspace.advance((turn.clock)());
        }
    }

    /// Answers a request that fits no command.
    #[cold]
    fn reject(&mut self, arguments: &[&[u8]], turn: &mut Turn) {
        // A web page can make a browser send a form here, whose body would read as commands.
        if [&b"post"[..], b"host:"].iter().any(|word| arguments[0].eq_ignore_ascii_case(word)) {
            log::debug!("closing a connection that speaks HTTP");
            self.client.closing = true;
        } else if let Err(error) = table::resolve(arguments) {
            table::named(arguments).inspect(|command| turn.shard.count_rejection(command));
            if arguments[0].eq_ignore_ascii_case(b"exec") {
                return self.abort_exec(&error, turn);
            }
            self.refuse(&error, turn.shard);
        }
    }
}
