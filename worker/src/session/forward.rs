//! A session's dealings with other shards.
//!
//! Invariant: a request is sent at most once. If its owner dies, the client is told that the
//! outcome is unknown. Each direction has a window of bytes, so links can always be drained and a
//! slow client holds up only itself.

use std::time::Duration;

use ruvio_shared::board::{Counter, ShardState};
use ruvio_shared::link::{Header, Kind, Traits};
use ruvio_shared::slot::ShardId;

use super::lanes::{Source, write_framed};
use super::{Outbox, Request, Route, Session, Turn};
use crate::commands::{Client, Command, CommandError, Merge, Modes, Shard};

/// How much of a client's requests may be out on other shards, beyond the last one sent.
const REQUEST_WINDOW_BYTES: usize = 1 << 20;
/// How much a stand-in may reply before it needs credit, beyond its last reply.
pub(crate) const REPLY_WINDOW_BYTES: usize = 1 << 20;
/// How long a request waits for a shard that is down.
const RESTART_PATIENCE: Duration = Duration::from_secs(5);

impl Session {
    /// Whether a request must wait for earlier ones, which are out on other shards.
    #[inline]
    pub(super) fn must_wait(&self, request: &Request, shard: &Shard) -> bool {
        let is_out_of_turn = match request.route {
            Route::There(owner) => {
                self.waits_on.is_some_and(|other| other != owner)
                    || request.command.is_some_and(Command::needs_librarian)
            }
            Route::HereInTurn | Route::Everywhere(_) => true,
            _ => self.waits_on.is_some() || request.command.is_some_and(Command::may_block),
        };
        is_out_of_turn
            || self.lanes.len() >= shard.settings().requests.max_queued_requests
            || self.lanes.request_bytes() >= REQUEST_WINDOW_BYTES
    }

    /// Sends a request to the shard that owns its keys. False if it must wait.
    #[inline]
    pub(super) fn forward(
        &mut self,
        command: &Command,
        encoded: &[u8],
        owner: ShardId,
        turn: &mut Turn,
    ) -> bool {
        if !turn.outboxes[usize::from(owner)].takes_requests() {
            return self.give_up_on(command, owner, turn);
        } else if turn.shard.ticket().is_some() {
            // It may need the script or library that this turn has shared.
            return false;
        }
        self.send(encoded, owner, turn);
        self.client.commands += 1;
        self.lanes.expect(Source::Shard(owner), encoded.len());
        if command.may_block() {
            self.waits_on = Some(owner);
            self.pass_on_hang_up(turn.outboxes);
        } else if command.name == "watch" {
            self.note_watched_keys(encoded);
            self.note_watch(owner);
        }
        true
    }

    pub(super) fn pass_on_hang_up(&self, outboxes: &mut [Outbox]) {
        if let Some(owner) = self.waits_on.filter(|_| self.has_hung_up) {
            outboxes[usize::from(owner)].tell(Header::new(Kind::HangUp, self.client.id), &[]);
        }
    }

    /// Runs a request on every shard that it covers, or on none. False if it must wait.
    pub(super) fn broadcast(
        &mut self,
        command: &'static Command,
        arguments: &[&[u8]],
        encoded: &[u8],
        merge: Merge,
        turn: &mut Turn,
    ) -> bool {
        let (here, settings) = (turn.shard.start.shard, turn.shard.settings());
        // What does not need them all goes to shard 0 and the hot partition.
        let stride = if command.merge(settings.port_mode).is_some() { 1 } else { settings.shards };
        let others =
            (0..settings.partitions()).step_by(stride.into()).filter(|&shard| shard != here);
        if let Some(down) =
            others.clone().find(|&shard| !turn.outboxes[usize::from(shard)].takes_requests())
        {
            return self.give_up_on(command, down, turn);
        } else if turn.shard.ticket().is_some() {
            // It may need the rights that this turn has granted.
            return false;
        }
        others.for_each(|shard| self.send(encoded, shard, turn));
        self.lanes.expect(Source::Each { merge, stride }, encoded.len());
        write_framed(self.lanes.lane(here).replies.tail(), |out| {
            turn.shard.execute(&mut self.client, command, arguments, out);
        });
        true
    }

    #[inline]
    pub(super) fn send(&mut self, encoded: &[u8], to: ShardId, turn: &mut Turn) {
        self.ensure_stand_in(to, &mut turn.outboxes[usize::from(to)]);
        self.awaits_hot_partition |= to == turn.shard.settings().shards;
        let traits = self.traits();
        let header = Header { kind: Kind::Requests, traits, client: self.client.id };
        turn.outboxes[usize::from(to)].push(header, encoded);
        turn.shard.row().add(Counter::ForwardedCommands, 1);
    }

    #[inline]
    fn traits(&self) -> Traits {
        let Client { protocol, no_touch, modes, .. } = self.client;
        let [tracks_reads, no_loop] =
            [Modes::TRACKS_READS, Modes::NO_LOOP].map(|mode| modes.contains(mode));
        Traits { protocol, no_touch, tracks_reads, no_loop }
    }

    fn adopt(&mut self, Traits { protocol, no_touch, tracks_reads, no_loop }: Traits) {
        (self.client.protocol, self.client.no_touch) = (protocol, no_touch);
        self.client.modes.set(Modes::TRACKS_READS, tracks_reads);
        self.client.modes.set(Modes::NO_LOOP, no_loop);
    }

    #[inline]
    pub(super) fn ensure_stand_in(&mut self, on: ShardId, outbox: &mut Outbox) {
        if !std::mem::replace(&mut self.lanes.lane(on).is_introduced, true) {
            self.introduce(outbox);
            if !self.client.visited.contains(&on) {
                self.client.visited.push(on);
            }
        }
    }

    #[cold]
    fn introduce(&self, outbox: &mut Outbox) {
        let address = self.client.addresses.map(|(peer, _)| peer.to_string()).unwrap_or_default();
        outbox.push(Header::new(Kind::Introduction, self.client.id), address.as_bytes());
        outbox.push(Header::new(Kind::User, self.client.id), self.client.user_name());
    }

    /// Refuses a request for a shard that is down, unless it may still return in time.
    #[cold]
    fn give_up_on(&mut self, command: &Command, down: ShardId, turn: &mut Turn) -> bool {
        let waited = turn.started - self.stranded.get_or_insert((down, turn.started)).1;
        let error = if turn.shard.board.row(down).state() == ShardState::Failed {
            format!("CLUSTERDOWN shard {down} has failed; the command was not run")
        } else if waited >= RESTART_PATIENCE {
            format!("TRYAGAIN shard {down} is not available; the command was not run")
        } else {
            return false;
        };
        self.refuse_command(command, &error.into(), turn.shard);
        true
    }

    pub(crate) fn is_stranded(&self) -> bool {
        self.stranded.is_some()
    }

    /// Notes that `shard` serves again, so that its next outage gets the full patience. Says whether
    /// the session may have been waiting for it.
    pub(crate) fn welcome(&mut self, shard: ShardId) -> bool {
        self.stranded.take_if(|(down, _)| *down == shard).is_some() || self.is_stranded()
    }

    /// Takes the payload of a `Requests` frame, as a stand-in.
    pub(crate) fn take_requests(&mut self, traits: Traits, requests: &[u8]) {
        if self.later_requests.is_empty() && (self.input.is_empty() || traits == self.traits()) {
            self.adopt(traits);
            self.input.tail().extend_from_slice(requests);
        } else {
            self.later_requests.push_back((traits, requests.to_vec()));
        }
    }

    /// Goes on to the requests with other traits once those before have run. False if it did not.
    #[inline]
    pub(crate) fn take_later_requests(&mut self) -> bool {
        let next = self.later_requests.pop_front_if(|_| self.input.is_empty());
        let Some((traits, requests)) = next else { return false };
        self.adopt(traits);
        self.input.tail().extend_from_slice(&requests);
        true
    }

    /// Takes the payload of a `Replies` frame.
    pub(crate) fn take_replies(&mut self, from: ShardId, replies: &[u8]) {
        self.lanes.lane(from).replies.tail().extend_from_slice(replies);
    }

    /// Answers what `dead` left unanswered, and says whether there was any.
    pub(crate) fn mourn(&mut self, dead: ShardId, shard: &Shard) -> bool {
        self.mourn_watches(dead);
        let has_invalidations = self.mourn_tracking(dead, shard);
        self.lanes.used().for_each(|(shard, lane)| lane.is_introduced &= shard != dead);
        let unanswered = self.lanes.unanswered(dead);
        let error = CommandError::from(format!(
            "ERR shard {dead} went down before it replied; the outcome of the command is unknown"
        ));
        for _ in 0..unanswered {
            write_framed(self.lanes.lane(dead).replies.tail(), |out| {
                shard.refuse(&self.client, &error, out)
            });
        }
        unanswered > 0 || has_invalidations
    }

    /// Lets the client's stand-ins go on replying.
    #[inline]
    pub(crate) fn grant_credit(&mut self, outboxes: &mut [Outbox]) {
        for (shard, lane) in
            self.lanes.used().filter(|(_, lane)| lane.credit_owed >= REPLY_WINDOW_BYTES / 2)
        {
            let (credit, outbox) =
                (std::mem::take(&mut lane.credit_owed), &mut outboxes[usize::from(shard)]);
            outbox.tell(Header::new(Kind::Credit, self.client.id), &credit.to_ne_bytes());
        }
    }

    /// Tells the client's stand-ins that it has gone.
    pub(crate) fn release_stand_ins(&mut self, outboxes: &mut [Outbox]) {
        for (shard, _) in self.lanes.used() {
            outboxes[usize::from(shard)].tell(Header::new(Kind::Close, self.client.id), &[]);
        }
    }
}
