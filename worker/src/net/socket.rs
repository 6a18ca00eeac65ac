//! A non-blocking stream socket under edge-triggered readiness.
//!
//! A short read or write means that the next would block, which saves a system call a turn. mio does
//! not promise that, but epoll(7) does for streams. The exceptions are a close that came with the
//! data and bytes behind TCP's urgent mark: a read stops before either, and no new event comes.

use std::io;
use std::os::fd::AsFd;

use mio::event::Event;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::buffer::Buffer;

const MIN_READ_BYTES: usize = 8 << 10;
/// The most that one call moves, so that a huge value does not hold the loop.
const MAX_TRANSFER_BYTES: usize = 1 << 20;

pub(super) struct Socket<S> {
    pub(super) stream: S,
    pub(super) readable: bool,
    pub(super) writable: bool,
    /// The other end will send nothing more, though some of it may be unread.
    pub(super) hung_up: bool,
    /// Everything that it sent has been read.
    pub(super) at_end: bool,
    /// A short read may leave something behind, so reads go on until one would block.
    pub(super) drains: bool,
}

impl<S: AsFd> Socket<S> {
    pub(super) fn new(stream: S) -> Self {
        Self {
            stream,
            readable: true,
            writable: true,
            hung_up: false,
            at_end: false,
            drains: false,
        }
    }

    #[inline]
    pub(super) fn note(&mut self, event: &Event) {
        let has_closed = event.is_read_closed() || event.is_error();
        self.hung_up |= has_closed;
        self.drains |= has_closed || event.is_priority();
        self.readable |= !self.at_end && (event.is_readable() || has_closed);
        self.writable |= event.is_writable() || event.is_error();
    }

    /// Reads once into `buffer`, and says how many bytes came.
    #[inline]
    pub(super) fn receive(&mut self, buffer: &mut Buffer) -> io::Result<usize> {
        let bytes = buffer.tail();
        bytes.reserve(MIN_READ_BYTES);
        let room = bytes.capacity() - bytes.len();
        let received = recv(&self.stream, spare_capacity(bytes), RecvFlags::empty());
        buffer.consume(0);
        match received {
            Ok((len, _)) => {
                self.at_end = len == 0;
                self.readable = len == room || self.drains && !self.at_end;
                Ok(len)
            }
            Err(error) => {
                self.drains &= error != Errno::AGAIN;
                Self::interpret(error, &mut self.readable)
            }
        }
    }

    /// Writes once from `buffer`, and says how many bytes went.
    #[inline]
    pub(super) fn send(&mut self, buffer: &mut Buffer) -> io::Result<usize> {
        let bytes = &buffer.unread()[..buffer.len().min(MAX_TRANSFER_BYTES)];
        match send(&self.stream, bytes, SendFlags::NOSIGNAL) {
            Ok(len) => {
                self.writable = len == bytes.len();
                buffer.consume(len);
                Ok(len)
            }
            Err(error) => Self::interpret(error, &mut self.writable),
        }
    }

    fn interpret(error: Errno, ready: &mut bool) -> io::Result<usize> {
        *ready = error == Errno::INTR;
        if matches!(error, Errno::AGAIN | Errno::INTR) { Ok(0) } else { Err(error.into()) }
    }
}
