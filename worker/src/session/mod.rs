//! One client's conversation: requests in, replies out, in order. No socket is touched here.
//!
//! A request for another shard is put in that shard's [`Outbox`] as it came. There it becomes the
//! input of a stand-in, a session that runs this same code on the client's behalf.

mod access;
mod batch;
mod care;
mod forward;
mod hot;
mod lanes;
mod merge;
mod outbox;
mod route;
mod tracking;
mod transaction;

use std::collections::VecDeque;
use std::time::Instant;

pub(crate) use batch::{Batch, Share};
use batch::{End, Request};
use care::Sightings;
pub(crate) use forward::REPLY_WINDOW_BYTES;
use lanes::{Content, Lanes, Source, frames, write_framed, write_unasked};
pub(crate) use outbox::Outbox;
use route::Route;
use ruvio_shared::board::Counter;
use ruvio_shared::link::Traits;
use ruvio_shared::resp::Progress;
use ruvio_shared::slot::ShardId;

use crate::buffer::Buffer;
use crate::commands::{Client, Command, CommandError, Modes, Shard, table};
use crate::keyspace::UnixMs;

/// A session that has produced this much lets it be sent, and others have their turn.
const TURN_OUTPUT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) input: Buffer,
    /// A stand-in's replies each stand behind their length, as a lane wants them.
    pub(crate) output: Buffer,
    pub(crate) pause: Pause,
    /// Its connection is to be closed at once, whatever is unsent.
    pub(crate) is_cut_off: bool,
    /// The reply that its parked client has been waiting for.
    pub(crate) answer: Option<Vec<u8>>,
    pub(crate) sightings: Sightings,
    /// The most requests that its next turn may take, if its rate is limited.
    pub(crate) allowance: Option<usize>,
    is_stand_in: bool,
    /// The name of a stand-in's user, which this shard may not know yet, or any more.
    acts_as: Box<[u8]>,
    has_hung_up: bool,
    /// The shard on which a request may be waiting for a key, or sharing what later ones need. Only
    /// more for that shard may follow.
    waits_on: Option<ShardId>,
    /// Whether any of the replies that it awaits may be the hot partition's.
    awaits_hot_partition: bool,
    /// The other shard that keeps its client's watches.
    watches_on: Option<ShardId>,
    /// How far the partial request at the start of the input has been read.
    progress: Progress,
    lanes: Lanes,
    /// A stand-in's requests that wait for its input to empty, since they have other traits.
    later_requests: VecDeque<(Traits, Vec<u8>)>,
    /// The shard that held up the input by being down, and since when.
    stranded: Option<(ShardId, Instant)>,
}

/// Why a session stopped running requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Pause {
    #[default]
    NeedsInput,
    /// It has had its share of this turn.
    TurnOver,
    /// For replies from other shards, for room in its output, or for a shard to return.
    Waiting,
}

/// What a session needs from its surroundings while it runs.
pub(crate) struct Turn<'a> {
    pub(crate) shard: &'a mut Shard,
    /// By shard.
    pub(crate) outboxes: &'a mut [Outbox],
    pub(crate) started: Instant,
    pub(crate) clock: fn() -> UnixMs,
}

impl Session {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, ..Self::default() }
    }

    pub(crate) fn stand_in(client: Client) -> Self {
        Self { client, is_stand_in: true, ..Self::default() }
    }

    /// Runs the session's share of `batch`, and says how much of its input that used up. It stops
    /// when `max_output_bytes` of replies are waiting.
    pub(crate) fn run(
        &mut self,
        batch: &Batch,
        share: &Share,
        max_output_bytes: usize,
        turn: &mut Turn,
    ) -> usize {
        self.collect_replies(turn.shard);
        self.progress = Progress::default();
        let (here, max_output_bytes) =
            (turn.shard.start.shard, self.narrow_output(max_output_bytes));
        let turn_ends_at = max_output_bytes
            .min(self.output.len() + self.lanes.held_bytes(here) + TURN_OUTPUT_BYTES);
        let mut used = 0;
        for request in batch.requests(share) {
            let backlog = self.output.len() + self.lanes.held_bytes(here);
            if backlog >= turn_ends_at {
                self.pause =
                    if backlog < max_output_bytes { Pause::TurnOver } else { Pause::Waiting };
                return used;
            }
            batch.prefetch(request, &turn.shard.keyspace);
            if !self.take(request, batch.arguments(request), turn) {
                let wants_roster = self.sightings.wanted.is_some() && !self.client.closing;
                self.pause = if wants_roster { Pause::TurnOver } else { Pause::Waiting };
                return used;
            }
            self.follow_up(request, backlog, turn);
            used = request.input_end;
        }
        self.stranded = None;
        self.pause = match share.end {
            End::Turn => Pause::TurnOver,
            // The input of a closing session is thrown away, so no place in it may be kept.
            End::Input(_) if self.client.closing => Pause::NeedsInput,
            End::Input(progress) => {
                self.progress = progress;
                Pause::NeedsInput
            }
            End::Malformed(_) if self.client.is_parked => Pause::Waiting,
            End::Malformed(error) => {
                let error = self.explain(error);
                self.dismiss(&format!("ERR Protocol error: {error}").into(), turn.shard);
                Pause::Waiting
            }
        };
        share.input_len
    }

    /// Notes that the client sends no more. As in Redis, that ends a wait for a key and the
    /// conversation with it, so that a client that has gone takes no element.
    pub(crate) fn hang_up(&mut self, shard: &mut Shard, outboxes: &mut [Outbox]) {
        if !std::mem::replace(&mut self.has_hung_up, true) {
            self.end_wait(shard);
            self.pass_on_hang_up(outboxes);
        }
    }

    #[cold]
    fn end_wait(&mut self, shard: &mut Shard) {
        if shard.abandon_wait(self.client.id) {
            (self.client.closing, self.answer) = (true, Some(Vec::new()));
        }
    }

    /// Moves the replies that have come since its last turn to the output.
    #[inline]
    fn collect_replies(&mut self, shard: &mut Shard) {
        if let Some(answer) = self.answer.take() {
            self.client.is_parked = false;
            self.reply(shard, |_, _, out| out.extend_from_slice(&answer));
        }
        self.collect_pushes(shard);
        self.client.closing |= self.lanes.drain(&mut self.output).is_break();
        if std::mem::take(&mut self.lanes.has_passed_pushes) {
            let invalidations = std::mem::take(&mut self.lanes.invalidations);
            self.pass_invalidations(&invalidations, shard);
            self.check_backlog(shard);
        }
        if self.lanes.is_empty() {
            (self.waits_on, self.awaits_hot_partition) = (None, false);
        }
    }

    /// Puts what has been pushed to the client behind the replies that this shard has given it.
    #[inline]
    fn collect_pushes(&mut self, shard: &mut Shard) {
        if shard.mail.has_pushes(self.client.id) {
            self.take_pushes(shard);
        }
    }

    fn take_pushes(&mut self, shard: &mut Shard) {
        let id = self.client.id;
        // An answer that is still on its way may be what they outdate.
        if self.client.is_parked && shard.blocked.answers.iter().any(|(client, _)| *client == id) {
            return;
        }
        let Some(mut pushes) = shard.mail.take_pushes(id) else { return };
        if self.is_stand_in || self.awaits_replies() {
            let out = match self.is_stand_in {
                true => self.output.tail(),
                false => self.lanes.lane(shard.start.shard).replies.tail(),
            };
            write_unasked(out, Content::Pushes, pushes.frames.unread());
            write_unasked(out, Content::Invalidations, &pushes.invalidations);
            pushes.frames.clear();
        } else {
            self.output.append(pushes.frames);
            self.pass_invalidations(&pushes.invalidations, shard);
        }
        if !self.is_stand_in {
            self.check_backlog(shard);
        }
    }

    /// Cuts off a client that has left too much unread. Requests can be paused; pushes cannot.
    fn check_backlog(&mut self, shard: &Shard) {
        let backlog = self.output.len() + self.lanes.held_bytes(shard.start.shard);
        self.is_cut_off |= backlog > shard.settings().requests.max_output_buffer_bytes;
    }

    /// Ends the conversation with an error.
    pub(crate) fn dismiss(&mut self, error: &CommandError, shard: &mut Shard) {
        if !std::mem::replace(&mut self.client.closing, true) {
            self.client.modes.remove(Modes::SKIPS_THIS);
            self.refuse(error, shard);
        }
    }

    /// Replaces the replies beyond `settled_bytes` of output, whose promise cannot be kept.
    /// A client's own session cannot tell those replies apart, so it ends after the first error.
    pub(crate) fn retract(
        &mut self,
        settled_bytes: usize,
        error: &CommandError,
        shard: &mut Shard,
    ) {
        let retracted = self.output.split_off(settled_bytes);
        if self.is_stand_in {
            for (bytes, content) in frames(&retracted) {
                match content {
                    Content::Reply => self.refuse(error, shard),
                    Content::Pushes => {}
                    Content::Invalidations => write_unasked(self.output.tail(), content, bytes),
                }
            }
        } else {
            self.lanes.abandon();
            self.client.closing = false;
            self.dismiss(error, shard);
        }
    }

    /// Whether a request has been taken that has no reply in the output yet.
    pub(crate) fn awaits_replies(&self) -> bool {
        !self.lanes.is_empty()
    }

    /// Whether a request may be waiting without end, here or on another shard.
    pub(crate) fn may_be_blocked(&self) -> bool {
        self.client.is_parked || self.waits_on.is_some()
    }

    /// Whether its client may stay silent for any time, as it waits for pushes.
    pub(crate) fn awaits_pushes(&self) -> bool {
        self.client.modes.intersects(Modes::SUBSCRIBED | Modes::MONITORING | Modes::STREAMING)
            || self.client.tracker.is_some()
            || !self.client.redirecting_shards.is_empty()
    }

    /// Frees memory that a burst left behind.
    pub(crate) fn trim(&mut self) {
        self.input.trim();
        self.output.trim();
        self.lanes.trim();
    }

    /// Serves the next request, the short way if it can. False if it must wait.
    #[inline(always)]
    fn take(&mut self, request: &Request, arguments: &[&[u8]], turn: &mut Turn) -> bool {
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
    fn serve(&mut self, request: &Request, arguments: &[&[u8]], turn: &mut Turn) -> bool {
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
    fn follow(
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
    fn execute(&mut self, command: &'static Command, arguments: &[&[u8]], turn: &mut Turn) {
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

    #[cold]
    fn refuse_command(&mut self, command: &Command, error: &CommandError, shard: &mut Shard) {
        shard.count_rejection(command);
        self.refuse(error, shard);
    }

    fn refuse(&mut self, error: &CommandError, shard: &mut Shard) {
        self.reply(shard, |shard, client, out| shard.reject(client, error, out));
    }

    /// Has `write` append one reply wherever this session's next reply belongs.
    fn reply(
        &mut self,
        shard: &mut Shard,
        write: impl FnOnce(&mut Shard, &mut Client, &mut Vec<u8>),
    ) {
        self.reply_if(shard, |shard, client, out| {
            write(shard, client, out);
            true
        });
    }

    /// The same, but the reply is dropped unless `write` returns true and the client wants it.
    #[inline(always)]
    fn reply_if(
        &mut self,
        shard: &mut Shard,
        write: impl FnOnce(&mut Shard, &mut Client, &mut Vec<u8>) -> bool,
    ) {
        let (here, is_queued) = (shard.start.shard, self.awaits_replies());
        let out = if is_queued { self.lanes.lane(here).replies.tail() } else { self.output.tail() };
        let (start, write) = (out.len(), |out: &mut _| write(shard, &mut self.client, out));
        let is_kept =
            if is_queued || self.is_stand_in { write_framed(out, write) } else { write(out) };
        if !is_kept || self.client.modes.intersects(Modes::MUTED) {
            out.truncate(start);
        } else if is_queued {
            self.lanes.expect(Source::Shard(here), 0);
        }
    }
}
