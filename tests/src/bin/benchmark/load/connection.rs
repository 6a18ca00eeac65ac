//! One connection of the load generator, with at most one batch in flight.

use std::io::{ErrorKind, Read, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Instant;

use anyhow::{Result, bail};
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use ruvio_tests::Stream;

use super::Address;
use super::reply::{Check, mismatch};
use super::request::{Picker, Template};

const FIRST_INPUT_BYTES: usize = 1024;

pub(super) struct Connection {
    stream: Stream,
    batch: Vec<u8>,
    /// The part of `batch` that the socket has yet to take.
    unsent: Range<usize>,
    /// Doubles whenever a read fills it, so it soon holds a batch's replies and stops growing.
    input: Vec<u8>,
    input_length: usize,
    awaited_replies: usize,
    next_check: usize,
    pub(super) requests_in_batch: usize,
    pub(super) sent_at: Instant,
}

impl Connection {
    pub(super) fn open(
        address: &Address,
        batch: Vec<u8>,
        registry: &Registry,
        token: Token,
    ) -> Result<Self> {
        let stream = Stream::connect(address.port, address.tls.as_ref())?;
        stream.socket().set_nonblocking(true)?;
        let mut source = SourceFd(&stream.socket().as_raw_fd());
        registry.register(&mut source, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self {
            stream,
            batch,
            unsent: 0..0,
            input: vec![0; FIRST_INPUT_BYTES],
            input_length: 0,
            awaited_replies: 0,
            next_check: 0,
            requests_in_batch: 0,
            sent_at: Instant::now(),
        })
    }

    /// Sends the next batch, or returns false when the picker has run out.
    pub(super) fn send(
        &mut self,
        template: &Template,
        checks: &[Check],
        picker: &mut Picker,
        now: Instant,
    ) -> Result<bool> {
        let copies = template.refill(&mut self.batch, picker);
        self.unsent = 0..copies * template.len();
        self.requests_in_batch = copies * checks.len();
        self.awaited_replies = self.requests_in_batch;
        self.sent_at = now;
        self.flush()?;
        Ok(copies > 0)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        while !self.unsent.is_empty() {
            match self.stream.write(&self.batch[self.unsent.clone()]) {
                Ok(written) => self.unsent.start += written,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        match self.stream.flush() {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Reads and checks what has arrived. Returns true when that completed the batch.
    pub(super) fn receive(&mut self, checks: &[Check]) -> Result<bool> {
        let was_waiting = self.awaited_replies > 0;
        self.drain_socket()?;
        let mut unchecked = &self.input[..self.input_length];
        while self.awaited_replies > 0
            && let Some(length) = checks[self.next_check].accept(unchecked)?
        {
            unchecked = &unchecked[length..];
            self.awaited_replies -= 1;
            self.next_check += 1;
            if self.next_check == checks.len() {
                self.next_check = 0;
            }
        }
        if self.awaited_replies == 0 && !unchecked.is_empty() {
            return Err(mismatch(b"no further reply", unchecked));
        }
        let checked = self.input_length - unchecked.len();
        self.input.copy_within(checked..self.input_length, 0);
        self.input_length -= checked;
        Ok(was_waiting && self.awaited_replies == 0)
    }

    fn drain_socket(&mut self) -> Result<()> {
        loop {
            match self.stream.read(&mut self.input[self.input_length..]) {
                Ok(0) => bail!("the server closed a connection"),
                Ok(read) => self.input_length += read,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error.into()),
            }
            if self.input_length == self.input.len() {
                self.input.resize(self.input.len() * 2, 0);
            } else if self.stream.is_plain() {
                // By epoll(7), a short read has drained a socket, which saves a second call.
                return Ok(());
            }
        }
    }
}
