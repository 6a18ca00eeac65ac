//! Parses the requests of several sessions ahead of running them.
//!
//! A lookup waits for memory twice: for the table's slots, then for the entry. A batch asks for the
//! slots while it parses, and for each entry a few requests before its turn, so neither wait shows.

use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use ruvio_shared::resp::{Frame, Limits, Progress, ProtocolError, parse_request};

use super::Session;
use super::route::{Route, route};
use crate::commands::{Command, Shard, table};
use crate::keyspace::Keyspace;

/// How many keys ahead of the running request entries are fetched.
const LOOKAHEAD_KEYS: usize = 6;
/// A request's further keys would push its first ones out of the cache.
const MAX_PREFETCHED_KEYS: usize = 256;
const EXPECTED_REQUESTS: usize = 1024;

pub(crate) struct Batch<'a> {
    arena: &'a Bump,
    requests: Vec<'a, Request<'a>>,
    arguments: Vec<'a, &'a [u8]>,
    /// The database and hash of each key that will be looked up here.
    lookups: Vec<'a, (usize, u64)>,
    prefetched: Cell<usize>,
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
    lookups_end: u32,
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
        let mut turns_left = protocol.max_pipeline_commands;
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
        let command = table::resolve(arguments).ok();
        let route = match command {
            Some(command) if !session.is_stand_in => {
                route(command, arguments, encoded.len(), shard)
            }
            _ => Route::Here,
        };
        if let (Route::Here, Some(command)) = (route, command) {
            let database = session.client.database;
            let table = shard.keyspace.table(database);
            for spec in command.keys {
                for key in spec.find(arguments).take(MAX_PREFETCHED_KEYS) {
                    let hash = table.hash(key);
                    table.prefetch_slots(hash);
                    self.lookups.push((database, hash));
                }
            }
        }
        let arguments = first_argument as u32..self.arguments.len() as u32;
        let lookups_end = self.lookups.len() as u32;
        self.requests.push(Request { command, route, encoded, input_end, arguments, lookups_end });
    }

    #[inline]
    pub(super) fn requests(&self, share: &Share) -> &[Request<'a>] {
        &self.requests[share.requests.clone()]
    }

    #[inline]
    pub(super) fn arguments(&self, request: &Request) -> &[&'a [u8]] {
        &self.arguments[request.arguments.start as usize..request.arguments.end as usize]
    }

    /// Starts loading the entries of `request` and of the few after it.
    #[inline]
    pub(super) fn prefetch(&self, request: &Request, keyspace: &Keyspace) {
        let end = self.lookups.len().min(request.lookups_end as usize + LOOKAHEAD_KEYS);
        for &(database, hash) in &self.lookups[self.prefetched.replace(end)..end] {
            keyspace.table(database).prefetch_item(hash);
        }
    }
}
