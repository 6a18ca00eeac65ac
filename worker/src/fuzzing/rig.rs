//! A shard with two clients, driven as the event loop would drive it, on a clock that stands still.
//!
//! Its limits are low, so that a few commands make a big value and none takes long.

use std::time::Instant;

use bumpalo::Bump;
use ruvio_shared::resp::{encode_request, parse_integer};
use ruvio_shared::settings::{EventClasses, Profile, Settings};

use crate::commands::{Client, Shard};
use crate::keyspace::Keyspace;
use crate::session::{Batch, Outbox, Pause, Session, Turn};

pub(crate) const MAX_VALUE_BYTES: usize = 16 << 10;

pub(crate) struct Rig {
    pub(crate) shard: Shard,
    /// The first is the one that speaks.
    pub(super) sessions: [Session; 2],
    last_id: u64,
    arena: Bump,
    started: Instant,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let mut settings =
            Settings { notify_keyspace_events: EventClasses::all(), ..Settings::default() };
        let Settings { protocol, requests, scripts, memory, persistence, .. } = &mut settings;
        (protocol.databases, protocol.max_value_bytes) = (4, MAX_VALUE_BYTES);
        (requests.max_output_buffer_bytes, persistence.profile) = (64 << 10, Profile::Memory);
        (scripts.max_calls, scripts.max_instructions) = (50, 100_000);
        (memory.hash_max_compact_entries, memory.list_max_compact_entries) = (4, 6);
        memory.set_max_intset_entries = 6;
        let mut shard = Shard::simulated(settings);
        shard.keyspace.limits.sorted_set_entries = 6;
        shard.keyspace.limits.inflation_bytes = 1 << 20;
        shard.keyspace.notices.want_events(shard.settings().announced_events());
        shard.review_listeners();
        let (sessions, arena) = Default::default();
        let mut rig = Self { shard, sessions, last_id: 0, arena, started: Instant::now() };
        (0..2).for_each(|index| rig.connect(index));
        rig
    }

    /// An empty keyspace with the same limits and time.
    pub(crate) fn twin(&self) -> Keyspace {
        let ours = &self.shard.keyspace;
        let mut twin = Keyspace::new(ours.database_count(), 2, ours.now());
        twin.limits = ours.limits;
        twin
    }

    /// Runs a request, and gives what its client then gets. If that client must wait, the other one
    /// speaks next.
    pub(super) fn call(&mut self, request: &[&[u8]]) -> Vec<u8> {
        let mut encoded = Vec::new();
        encode_request(request, &mut encoded);
        let output = self.receive(0, &encoded);
        self.sessions[0].input.clear();
        self.settle();
        if self.sessions[0].client.is_parked {
            self.sessions.reverse();
        }
        if self.sessions[0].client.is_parked {
            self.reconnect(0);
        }
        output
    }

    /// Gives `bytes` to a session, and turns until it needs more or must wait.
    pub(super) fn receive(&mut self, index: usize, bytes: &[u8]) -> Vec<u8> {
        let (shard, session) = (&mut self.shard, &mut self.sessions[index]);
        let (mut input, mut output) = (std::mem::take(&mut session.input), Vec::new());
        input.tail().extend_from_slice(bytes);
        loop {
            session.sightings.roster = session.sightings.wanted.map(|_| Box::default());
            let mut batch = Batch::new(&self.arena);
            let share = batch.add(session, input.unread(), shard);
            shard.follow_orders();
            shard.begin_turn();
            let (outboxes, started) = (&mut [Outbox::default()], self.started);
            let turn = &mut Turn { shard, outboxes, started, clock: || 0 };
            let used = session.run(&batch, &share, usize::MAX, turn);
            shard.ticket();
            drop(batch);
            self.arena.reset();
            input.consume(used);
            output.extend_from_slice(session.output.unread());
            session.output.clear();
            if session.pause != Pause::TurnOver {
                session.input = input;
                assert_whole_replies(&output);
                return output;
            }
        }
    }

    /// Does what the loop does between turns.
    pub(super) fn settle(&mut self) {
        self.shard.post_monitor_lines();
        self.shard.time_out_waiters();
        self.shard.send_updates(|_| true);
        let have_users_changed = self.shard.have_users_changed();
        for index in 0..self.sessions.len() {
            let (shard, session) = (&mut self.shard, &mut self.sessions[index]);
            let id = session.client.id;
            let answer = shard.blocked.answers.extract_if(.., |answer| answer.0 == id).next();
            session.answer = answer.map(|(_, answer)| answer);
            let has_lost_user = have_users_changed && !session.renew_user(shard);
            if session.answer.is_some() || shard.mail.has_pushes(id) {
                self.receive(index, &[]);
            }
            if has_lost_user || self.sessions[index].client.closing {
                self.reconnect(index);
            }
        }
    }

    fn connect(&mut self, index: usize) {
        self.last_id += 1;
        self.sessions[index] = Session::new(Client { id: self.last_id, ..Client::default() });
        self.shard.greet(&mut self.sessions[index].client);
        self.shard.mail.connected.insert(self.last_id);
    }

    fn reconnect(&mut self, index: usize) {
        let client = &mut self.sessions[index].client;
        self.shard.mail.connected.remove(&client.id);
        self.shard.forget(client);
        self.shard.change_user(client, None);
        self.shard.unseat(&mut client.seats);
        self.connect(index);
    }
}

pub(super) fn borrowed(words: &[Vec<u8>]) -> Vec<&[u8]> {
    words.iter().map(Vec::as_slice).collect()
}

/// Every string must be as long as it says, and every array must have as many elements.
fn assert_whole_replies(output: &[u8]) {
    let (mut unread, mut owed, shown) = (output, 0usize, output.escape_ascii());
    while let Some(end) = memchr::memchr2(b'\r', b'\n', unread) {
        let (line, rest) = unread.split_at(end);
        let len = line.get(1..).and_then(parse_integer).and_then(|len| usize::try_from(len).ok());
        let mut rest = rest.strip_prefix(b"\r\n");
        owed = owed.saturating_sub(1);
        match (line.first(), len) {
            (Some(b'$' | b'='), Some(len)) => {
                rest = rest.and_then(|rest| rest.get(len..)?.strip_prefix(b"\r\n"));
            }
            (Some(b'*' | b'~' | b'>'), Some(len)) => owed += len,
            (Some(b'%'), Some(len)) => owed += 2 * len,
            (Some(b'+' | b'-' | b':' | b',' | b'#' | b'(' | b'_'), _) => {}
            _ => rest = rest.filter(|_| matches!(line, b"$-1" | b"*-1")),
        }
        unread = rest.unwrap_or_else(|| panic!("a reply is garbled: {shown}"));
    }
    assert!(unread.is_empty() && owed == 0, "a reply is cut short: {shown}");
}
