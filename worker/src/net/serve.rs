//! Gives the woken sessions their turn, a group at a time: read, parse, run, deliver.

use std::time::{Duration, Instant};

use ruvio_shared::board::Gauge;
use ruvio_shared::link::{Header, Kind};

use super::Worker;
use super::endpoints::{Endpoint, Next, StandIn, Transport};
use super::promises::Debt;
use crate::buffer::Buffer;
use crate::clock;
use crate::session::{Batch, Outbox, Pause, Session, Turn};

/// Enough sessions to overlap their waits for memory, and few enough to stay in the cache.
const GROUP_SESSIONS: usize = 16;
/// Groups are made smaller when their requests and replies come to more than this.
const GROUP_BYTES: usize = 192 << 10;
/// How long finished replies wait for the forwarded ones behind them, so as to share one send.
const CORK: Duration = Duration::from_millis(2);
const MAX_CORKED_BYTES: usize = 64 << 10;

/// The connections whose replies are being held back.
#[derive(Default)]
pub(super) struct Cork {
    clients: Vec<u64>,
    pub(super) until: Option<Instant>,
}

impl Worker {
    pub(super) fn serve_sessions(&mut self) {
        let is_uncorked = self.cork.until.take_if(|until| *until <= self.now).is_some();
        for client in self.cork.clients.extract_if(.., |_| is_uncorked) {
            if let Some(key) = self
                .endpoints
                .key_of(client)
                .filter(|&key| !self.endpoints.get(key).session.output.is_empty())
            {
                self.endpoints.wake(key);
            }
        }
        let mut keys = std::mem::take(&mut self.spare_queue);
        self.endpoints.take_queue(&mut keys);
        let mut waiting = &keys[..];
        while let Some(group @ [_, ..]) = waiting.split_off(..self.group_len.min(waiting.len())) {
            let bytes_each = self.run(group) / group.len();
            self.group_len = (GROUP_BYTES / (bytes_each + 1)).clamp(1, GROUP_SESSIONS);
            if let Some(storage) = &mut self.shard.storage {
                storage.write(&mut self.shard.keyspace);
            }
            self.rush_news();
            group.iter().for_each(|&key| self.deliver_when_promised(key, !is_uncorked));
        }
        keys.clear();
        self.spare_queue = keys;
    }

    /// Gives a turn to the sessions that have an answer or a push to send, or are paused no more.
    pub(super) fn hand_out_mail(&mut self) {
        self.shard.time_out_waiters();
        self.carry_out_kills();
        for client in self.shard.pause.released.drain(..) {
            self.endpoints.wake_client(client);
        }
        while let Some(client) = self.shard.mail.addressees.pop() {
            if self.shard.mail.has_pushes(client) && self.endpoints.wake_client(client).is_none() {
                self.shard.mail.take_pushes(client);
            }
        }
        for (client, answer) in self.shard.blocked.answers.drain(..) {
            if let Some(endpoint) = self.endpoints.wake_client(client) {
                endpoint.session.answer = Some(answer);
            }
        }
    }

    /// Gives the bytes of requests that it took and of replies that now wait.
    fn run(&mut self, group: &[usize]) -> usize {
        for &key in group {
            let Endpoint { session, transport, spent, .. } = self.endpoints.begin_turn(key);
            if let Transport::Socket(connection) = transport {
                connection.receive(session, &self.shard, self.now, &mut self.tls.steps_left);
                // A shutdown answers what has been read without delay.
                if let (Some(pacer), None) = (&self.pacer, &self.stopping) {
                    session.allowance = Some(pacer.allowance(spent, self.now));
                }
                if connection.has_hung_up() {
                    session.hang_up(&mut self.shard, &mut self.outboxes);
                }
            }
            if let Some(sight) = session.sightings.wanted {
                self.draw_up_roster(key, sight);
            }
        }
        // The batch borrows the inputs while the sessions change, so they are lent out.
        let mut inputs: [Buffer; GROUP_SESSIONS] = Default::default();
        for (&key, input) in group.iter().zip(&mut inputs) {
            *input = std::mem::take(&mut self.endpoints.get(key).session.input);
        }

        let mut batch = Batch::new(&self.arena);
        let shares =
            self.arena.alloc_slice_fill_iter(group.iter().zip(&inputs).map(|(&key, input)| {
                batch.add(&self.endpoints.get(key).session, input.unread(), &self.shard)
            }));

        let max_output_bytes = self.shard.settings().requests.max_output_buffer_bytes;
        self.shard.keyspace.advance(clock::now());
        // Asked after the reads, as a request may follow from a reply that another shard just gave.
        let is_behind = self.shard.is_behind();
        self.shard.follow_orders();
        self.shard.follow_resets();
        self.shard.review_budget(&inputs);
        let mut lap = self.shard.start_laps();
        let mut turn = Turn {
            shard: &mut self.shard,
            outboxes: &mut self.outboxes,
            started: self.now,
            clock: clock::now,
        };
        let (mut used, mut bytes) = ([0; GROUP_SESSIONS], 0);
        for ((&key, share), used) in group.iter().zip(shares).zip(&mut used) {
            let Endpoint { session, transport, debt, spent, .. } = self.endpoints.get(key);
            let room = match transport {
                _ if is_behind => 0,
                Transport::Socket(_) => max_output_bytes,
                Transport::Link(StandIn { is_orphan: true, .. }) => 0,
                Transport::Link(stand_in) => stand_in.credit.try_into().unwrap_or(0),
            };
            let (settled_bytes, before) =
                (session.output.len(), turn.shard.keyspace.journal.sequence());
            // An answer shows what its command wrote during another session's turn.
            let is_answered = session.answer.is_some();
            let has_pushes = turn.shard.mail.has_pushes(session.client.id);
            turn.shard.begin_turn();
            *used = session.run(&batch, share, room, &mut turn);
            if let Some(spent) = lap.as_mut().and_then(|began| turn.shard.end_lap(began)) {
                turn.shard.blame(&session.client, batch.only_request(share, *used), spent);
                turn.shard.log_slow_pipeline(&session.client, batch.commands(share, *used), spent);
            }
            batch.sample(session, share, *used, turn.shard);
            if let Some(pacer) = &mut self.pacer {
                pacer.charge(spent, session, batch.requests_within(share, *used));
            }
            if *used > 0 || is_answered || has_pushes {
                let seen = turn.shard.keyspace.journal.sequence();
                let written = if seen > before || is_answered { seen } else { 0 };
                session.client.last_record = session.client.last_record.max(written);
                *debt = Debt {
                    seen,
                    written,
                    ticket: turn.shard.ticket().unwrap_or(0),
                    settled_bytes,
                    held_since: None,
                };
            }
            bytes += *used + session.output.len() - settled_bytes;
        }
        drop(batch);
        self.arena.reset();

        for ((&key, mut input), used) in group.iter().zip(inputs).zip(used) {
            input.consume(used);
            self.endpoints.get(key).session.input = input;
        }
        self.shard.post_monitor_lines();
        self.carry_out_kills();
        self.follow_users();
        self.shard.publish_keyspace();
        bytes
    }

    pub(super) fn deliver(&mut self, key: usize, may_cork: bool) {
        let Endpoint { session, transport, .. } = self.endpoints.get(key);
        let next = match transport {
            Transport::Socket(connection) => {
                let is_corked = may_cork
                    && session.awaits_replies()
                    && (1..MAX_CORKED_BYTES).contains(&session.output.len());
                if is_corked {
                    self.cork.clients.push(session.client.id);
                    self.cork.until.get_or_insert(self.now + CORK);
                }
                let next = connection.deliver(session, is_corked, &self.shard, self.now);
                if session.output.len() < self.shard.settings().requests.max_output_buffer_bytes {
                    session.grant_credit(&mut self.outboxes);
                }
                next
            }
            Transport::Link(stand_in) => stand_in.deliver(session, &mut self.outboxes),
        };
        match next {
            Next::Sleep => {}
            Next::Again => drop(self.endpoints.wake(key)),
            Next::Close => self.close(key),
        }
    }

    fn close(&mut self, key: usize) {
        let Some(mut endpoint) = self.endpoints.remove(key) else { return };
        self.shard.mail.connected.remove(&endpoint.session.client.id);
        self.shard.forget(&mut endpoint.session.client);
        if matches!(endpoint.transport, Transport::Socket(_)) {
            self.shard.change_user(&mut endpoint.session.client, None);
        }
        endpoint.session.release_stand_ins(&mut self.outboxes);
        self.shard.unseat(&mut endpoint.session.client.seats);
        self.shard.row().set(Gauge::Clients, self.endpoints.connections() as u64);
    }
}

impl StandIn {
    fn deliver(&mut self, session: &mut Session, outboxes: &mut [Outbox]) -> Next {
        if self.is_orphan {
            return Next::Close;
        }
        if !session.output.is_empty() {
            let header = Header::new(Kind::Replies, session.client.id);
            outboxes[usize::from(self.origin)].push(header, session.output.unread());
            self.credit -= session.output.len() as isize;
            session.output.clear();
        }
        if session.take_later_requests() || session.pause == Pause::TurnOver {
            Next::Again
        } else {
            Next::Sleep
        }
    }
}
