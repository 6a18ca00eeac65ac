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
mod replies;
mod route;
mod serve;
mod tracking;
mod transaction;

use std::collections::VecDeque;
use std::time::Instant;

pub(crate) use batch::{Batch, Share};
use batch::{End, Request};
use care::Sightings;
pub(crate) use forward::REPLY_WINDOW_BYTES;
use lanes::Lanes;
pub(crate) use outbox::Outbox;
use route::Route;
use ruvio_shared::link::Traits;
use ruvio_shared::resp::Progress;
use ruvio_shared::slot::ShardId;

use crate::buffer::Buffer;
use crate::commands::{Client, Modes, Shard};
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
}
