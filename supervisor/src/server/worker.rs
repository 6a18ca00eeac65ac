//! The supervisor's handle on one worker process.
//!
//! Invariant: only the process's exit ends a worker. A control socket that fails is just closed,
//! which a live worker takes as its cue to exit.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use log::warn;
use mio::{Interest, Registry, Token};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ruvio_shared::board::Exit;
use ruvio_shared::control::{SupervisorChannel, ToSupervisor, ToWorker};
use ruvio_shared::slot::ShardId;

use crate::worker_mode;

/// How many descriptors may wait for one worker. The kernel caps those of all the user's processes
/// at the open-files limit, and a stopped worker must not use that up.
const MAX_DESCRIPTORS_IN_FLIGHT: usize = 8;

pub(super) struct Worker {
    shard: ShardId,
    process: Child,
    channel: Option<SupervisorChannel>,
}

impl Worker {
    pub(super) fn spawn(shard: ShardId, registry: &Registry, token: Token) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut channel = SupervisorChannel::new(ours)?;
        registry.register(&mut channel, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self { shard, process: worker_mode::spawn(shard, theirs)?, channel: Some(channel) })
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Whether the worker is picking up the descriptors that it is sent.
    pub(super) fn takes_descriptors(&self) -> bool {
        let in_flight = self.channel.as_ref().map(SupervisorChannel::descriptors_in_flight);
        in_flight.is_some_and(|count| count < MAX_DESCRIPTORS_IN_FLIGHT)
    }

    pub(super) fn backlog_bytes(&self) -> usize {
        self.channel.as_ref().map_or(0, SupervisorChannel::backlog_bytes)
    }

    pub(super) fn send(&mut self, message: &ToWorker, descriptor: Option<OwnedFd>) {
        self.use_channel(|channel| channel.send(message, descriptor));
    }

    pub(super) fn flush(&mut self) {
        self.use_channel(SupervisorChannel::flush);
    }

    pub(super) fn receive(&mut self) -> Option<ToSupervisor> {
        self.use_channel(SupervisorChannel::receive).flatten().map(|(message, _)| message)
    }

    fn use_channel<T>(
        &mut self,
        call: impl FnOnce(&mut SupervisorChannel) -> io::Result<T>,
    ) -> Option<T> {
        let error = match call(self.channel.as_mut()?) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match error.kind() {
            // The worker is gone, but its last messages may still be there to read.
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => return None,
            ErrorKind::UnexpectedEof => {}
            _ => warn!("closing the control socket of shard {}: {error}", self.shard),
        }
        self.channel = None;
        None
    }

    /// Until the exit is collected the process id stays ours, so this reaches no stranger.
    pub(super) fn signal(&self, signal: Signal) {
        if let Err(error) = kill(Pid::from_raw(self.pid().cast_signed()), signal) {
            warn!("cannot send {signal} to shard {}: {error}", self.shard);
        }
    }

    /// How the process ended, once it has.
    pub(super) fn exit(&mut self) -> io::Result<Option<Exit>> {
        Ok(self.process.try_wait()?.map(|status| match status.signal() {
            Some(signal) => Exit::Signal(signal as u8),
            None => Exit::Code(status.code().unwrap_or_default() as u8),
        }))
    }
}

/// Completes a sentence that begins with the shard.
pub(super) fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited with code {code}"),
        Exit::Signal(number) => match Signal::try_from(i32::from(number)) {
            Ok(signal) => format!("was killed by {signal}"),
            Err(_) => format!("was killed by signal {number}"),
        },
    }
}
