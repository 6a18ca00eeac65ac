//! Parses the requests of several sessions ahead of running them.
//!
//! A lookup waits for memory twice: for the table's slots, then for the entry. A batch knows its
//! keys ahead, so it fetches both in bursts, in which the waits overlap. It does the same for the
//! members that commands look up inside big values.

use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use ruvio_shared::resp::{Frame, Limits, Progress, ProtocolError, parse_request};

use super::Session;
use super::route::{Route, route, route_forwarded};
use crate::commands::{Command, Shard, table};
use crate::keyspace::Keyspace;
use crate::store::{Place, Stage};

/// How many keys' slots, or entries, are fetched in one burst.
const BURST_KEYS: usize = 16;
/// A request's further keys would push its first ones out of the cache.
const MAX_PREFETCHED_KEYS: usize = 256;
const EXPECTED_REQUESTS: usize = 1024;

pub(crate) struct Batch<'a> {
    arena: &'a Bump,
    requests: Vec<'a, Request<'a>>,
    arguments: Vec<'a, &'a [u8]>,
    lookups: Vec<'a, Lookup>,
    prefetched: Cell<usize>,
    /// The members that will be looked up, each with the index of its key's lookup.
    members: Vec<'a, (usize, &'a [u8])>,
    prefetched_members: Cell<usize>,
}

/// A key that will be looked up on this shard.
struct Lookup {
    database: usize,
    hash: u64,
    guess: Cell<Option<Place>>,
}

pub(super) struct Request<'a> {
    /// `None` if no command fits the arguments.
    pub(super) command: Option<&'static Command>,
    pub(super) route: Route,
    /// The request as an array, ready to be forwarded.
    pub(super) encoded: &'a [u8],
    /// Where it ends in its session's input.
    pub(super) input_end: usize,
    arguments: Range<u32>,
    lookups: Range<u32>,
}

/// One session's share of a batch.
pub(crate) struct Share {
    requests: Range<usize>,
    /// How much input its requests cover.
    pub(super) input_len: usize,
    pub(super) end: End,
}

/// What follows a session's last parsed request.
pub(super) enum End {
    /// Nothing, or only part of a request.
    Input(Progress),
    /// More requests than one turn may take.
    Turn,
    Malformed(ProtocolError),
}

impl<'a> Batch<'a> {
    pub(crate) fn new(arena: &'a Bump) -> Self {
        Self {
            arena,
            requests: Vec::with_capacity_in(EXPECTED_REQUESTS, arena),
            arguments: Vec::with_capacity_in(3 * EXPECTED_REQUESTS, arena),
            lookups: Vec::with_capacity_in(EXPECTED_REQUESTS, arena),
            prefetched: Cell::new(0),
            members: Vec::new_in(arena),
            prefetched_members: Cell::new(0),
        }
    }

    /// Parses the requests at the start of `input`, which belongs to `session`.
    pub(crate) fn add(&mut self, session: &Session, input: &'a [u8], shard: &Shard) -> Share {
        let protocol = &shard.settings().protocol;
        let limits = Limits {
            max_arguments: protocol.max_arguments,
            max_value_bytes: protocol.max_value_bytes,
            max_command_bytes: protocol.max_command_bytes.min(protocol.max_connection_buffer_bytes),
        };
        let (first, mut offset, mut progress) = (self.requests.len(), 0, session.progress);
        let (limits, count) = session.narrow_input(limits, protocol.max_pipeline_commands);
        let mut turns_left = count.min(session.allowance.unwrap_or(usize::MAX));
        let end = loop {
            if offset == 0 && !progress.advance(input, &limits) {
                break End::Input(progress);
            } else if offset == input.len() {
                break End::Input(Progress::default());
            } else if turns_left == 0 {
                break End::Turn;
            }
            let first_argument = self.arguments.len();
            let encoded;
            (encoded, offset) = match self.parse(&input[offset..], &limits) {
                Ok((encoded, len)) => (encoded, offset + len),
                Err(End::Input(_)) if input.len() - offset >= limits.max_command_bytes => {
                    break End::Malformed(ProtocolError::CommandTooLong);
                }
                Err(end) => break end,
            };
            turns_left -= 1;
            if self.arguments.len() > first_argument {
                self.push(session, shard, encoded, first_argument, offset);
            }
        };
        Share { requests: first..self.requests.len(), input_len: offset, end }
    }

    /// Collects one request's arguments, and gives its encoding and its length in the input.
    #[inline(always)]
    fn parse(&mut self, input: &'a [u8], limits: &Limits) -> Result<(&'a [u8], usize), End> {
        let (mut text, mut inline_len) = (input, None);
        loop {
            match parse_request(text, limits, |argument| self.arguments.push(argument)) {
                Ok(Frame::Array { len }) => return Ok((&text[..len], inline_len.unwrap_or(len))),
                Ok(Frame::Inline { len, array }) => {
                    (text, inline_len) = (self.arena.alloc_slice_copy(&array), Some(len))
                }
                Ok(Frame::Partial(progress)) => return Err(End::Input(progress)),
                Err(error) => return Err(End::Malformed(error)),
            }
        }
    }

    #[inline(always)]
    fn push(
        &mut self,
        session: &Session,
        shard: &Shard,
        encoded: &'a [u8],
        first_argument: usize,
        input_end: usize,
    ) {
        let arguments = &self.arguments[first_argument..];
        let command = match self.requests.last().and_then(|request| request.command) {
            // Pipelines tend to repeat a command.
            Some(previous) if previous.is_called_by(arguments) => Some(previous),
            _ => table::resolve(arguments).ok(),
        };
        let route = match command {
            Some(command) if !session.is_stand_in => {
                route(command, arguments, encoded.len(), shard)
            }
            Some(command) => route_forwarded(command, shard),
            None => Route::Here,
        };
        let first_lookup = self.lookups.len();
        if let (Route::Here, Some(command)) = (route, command) {
            let database = session.client.database;
            let table = shard.keyspace.table(database);
            for spec in command.keys {
                for key in spec.find(arguments).take(MAX_PREFETCHED_KEYS) {
                    self.lookups.push(Lookup {
                        database,
                        hash: table.hash(key),
                        guess: Cell::new(None),
                    });
                }
            }
            if let Some(at) = command.member_at.filter(|_| self.lookups.len() > first_lookup) {
                let index = if at < 0 { arguments.len() } else { 0 }.wrapping_add_signed(at.into());
                self.members.extend(arguments.get(index).map(|&member| (first_lookup, member)));
            }
        }
        let arguments = first_argument as u32..self.arguments.len() as u32;
        let lookups = first_lookup as u32..self.lookups.len() as u32;
        self.requests.push(Request { command, route, encoded, input_end, arguments, lookups });
    }

    #[inline]
    pub(super) fn requests(&self, share: &Share) -> &[Request<'a>] {
        &self.requests[share.requests.clone()]
    }

    /// How many requests of `share` lie in the first `len` bytes of its input.
    pub(crate) fn requests_within(&self, share: &Share, len: usize) -> usize {
        self.requests(share).partition_point(|request| request.input_end <= len)
    }

    /// The command and arguments in `len` bytes of a session's input, if that is one request.
    pub(crate) fn only_request(
        &self,
        share: &Share,
        len: usize,
    ) -> Option<(&Command, &[&'a [u8]])> {
        match &self.requests(share)[..self.requests_within(share, len)] {
            [request] => Some((request.command?, self.arguments(request))),
            _ => None,
        }
    }

    /// The commands in `len` bytes of a session's input.
    pub(crate) fn commands(&self, share: &Share, len: usize) -> impl Iterator<Item = &Command> {
        let taken = &self.requests(share)[..self.requests_within(share, len)];
        taken.iter().filter_map(|request| request.command)
    }

    /// Samples the keys of the requests that `session` has taken, `len` bytes of its input. Unless
    /// a sample is due, that is one subtraction for all of them.
    #[inline]
    pub(crate) fn sample(&self, session: &Session, share: &Share, len: usize, shard: &mut Shard) {
        if session.is_stand_in || shard.busy_keys.is_none() {
            return;
        }
        let mut taken = self.requests(share);
        if len < share.input_len {
            taken = &taken[..self.requests_within(share, len)];
        }
        while let Some(index) = shard.busy_keys.as_mut().and_then(|keys| keys.pick(taken.len())) {
            let request = &taken[index];
            taken = &taken[index + 1..];
            // Only the database that the client has ended up in is known.
            let mut later = taken.iter().filter_map(|request| request.command);
            if let Some(command) = request.command
                && !later.any(|command| command.name == "select")
            {
                shard.note_sample(&session.client, command, self.arguments(request));
            }
        }
    }

    #[inline]
    pub(super) fn arguments(&self, request: &Request) -> &[&'a [u8]] {
        &self.arguments[request.arguments.start as usize..request.arguments.end as usize]
    }

    /// Makes sure that the entries of `request` are on their way into the cache.
    #[inline]
    pub(super) fn prefetch(&self, request: &Request, keyspace: &Keyspace) {
        while self.prefetched.get() < request.lookups.end as usize + 2 * BURST_KEYS {
            self.prefetch_burst(keyspace);
        }
        let next_member = self.members.get(self.prefetched_members.get());
        if next_member
            .is_some_and(|&(lookup, _)| lookup < request.lookups.end as usize + BURST_KEYS / 4)
        {
            self.prefetch_members(keyspace);
        }
        let lookups = &self.lookups[request.lookups.start as usize..request.lookups.end as usize];
        keyspace.guess.set(lookups.first().and_then(|lookup| lookup.guess.get()));
    }

    /// Fetches the next members whose keys' entries are on their way.
    #[inline(never)]
    fn prefetch_members(&self, keyspace: &Keyspace) {
        let members = &self.members[self.prefetched_members.get()..];
        let burst =
            members.iter().take_while(|&&(lookup, _)| lookup + BURST_KEYS < self.prefetched.get());
        self.prefetched_members.update(|done| done + burst.clone().count());
        for stage in [Stage::Slots, Stage::Item] {
            for &(lookup, member) in burst.clone() {
                let Lookup { database, guess, .. } = &self.lookups[lookup];
                let entry = guess.get().and_then(|guess| keyspace.table(*database).get(guess));
                entry.inspect(|entry| entry.prefetch_member(member, stage));
            }
        }
    }

    /// Fetches the slots of the next burst of keys, and the entries of the one before.
    #[inline(never)]
    fn prefetch_burst(&self, keyspace: &Keyspace) {
        let first = self.prefetched.replace(self.prefetched.get() + BURST_KEYS);
        let burst = |start: usize| {
            let lookups = self.lookups.get(start..).unwrap_or_default().iter().take(BURST_KEYS);
            lookups.map(|lookup| (keyspace.table(lookup.database), lookup))
        };
        for (table, lookup) in burst(first.wrapping_sub(BURST_KEYS)) {
            lookup.guess.set(table.prefetch_item(lookup.hash));
        }
        burst(first).for_each(|(table, lookup)| table.prefetch_slots(lookup.hash));
    }
}
