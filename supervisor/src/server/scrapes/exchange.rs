//! One connection to a metrics port: one request, one response, and then the end.
//!
//! Invariant: no step blocks, and each reads a bounded number of bytes in all.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Instant;

use mio::net::TcpStream;
use ruvio_shared::slot::ShardId;

const READ_BYTES: usize = 4 << 10;
/// How much is read and dropped after the response, before the connection is reset after all.
const MAX_SURPLUS_BYTES: usize = 64 << 10;

pub(super) struct Exchange {
    socket: TcpStream,
    pub(super) shard: ShardId,
    pub(super) deadline: Instant,
    step: Step,
}

enum Step {
    Reading {
        request: Vec<u8>,
    },
    Writing {
        response: Vec<u8>,
        sent: usize,
    },
    /// Closing with bytes unread would reset the connection, and could lose the response.
    Draining {
        surplus: usize,
    },
}

impl Exchange {
    pub(super) fn new(socket: TcpStream, shard: ShardId, deadline: Instant) -> Self {
        Self { socket, shard, deadline, step: Step::Reading { request: Vec::new() } }
    }

    /// Goes as far as the socket allows. Anything but `WouldBlock` ends the exchange.
    /// `answer` is shown all that has come, and must respond before that is too much to keep.
    pub(super) fn advance(&mut self, answer: impl Fn(&[u8]) -> Option<Vec<u8>>) -> io::Result<()> {
        let mut chunk = [0; READ_BYTES];
        loop {
            match &mut self.step {
                Step::Reading { request } => {
                    let len @ 1.. = self.socket.read(&mut chunk)? else { return Ok(()) };
                    request.extend(&chunk[..len]);
                    if let Some(response) = answer(request) {
                        self.step = Step::Writing { response, sent: 0 };
                    }
                }
                Step::Writing { response, sent } if *sent < response.len() => {
                    *sent += self.socket.write(&response[*sent..])?;
                }
                Step::Writing { .. } => {
                    self.socket.shutdown(Shutdown::Write)?;
                    self.step = Step::Draining { surplus: 0 };
                }
                Step::Draining { surplus: MAX_SURPLUS_BYTES.. } => return Ok(()),
                Step::Draining { surplus } => {
                    let len @ 1.. = self.socket.read(&mut chunk)? else { return Ok(()) };
                    *surplus += len;
                }
            }
        }
    }
}
