//! Carries typed messages, each with at most one descriptor, over a Unix stream socket.
//!
//! Invariant: no call blocks, so a stopped process never holds up the one at the other end.
//!
//! ```text
//! | body length: u32, little-endian | body: bincode |
//! ```
//!
//! A descriptor travels with its frame's first byte, and no read crosses the end of a frame, which
//! keeps the two together. An empty frame is the receipt for one descriptor: the kernel limits how
//! many a user may have in flight, so a sender needs to know what has been picked up.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, OwnedFd};

use bincode::config::{self, Config};
use mio::event::Source;
use mio::net::UnixStream;
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

const HEADER_BYTES: usize = size_of::<u32>();
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_OUTBOX_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
/// The input grows by at most this much a read, whatever length a header claims.
const READ_BYTES: usize = 64 << 10;

fn encoding() -> impl Config {
    config::standard().with_limit::<MAX_MESSAGE_BYTES>()
}

/// One end of a control socket, which sends `Out` and receives `In`.
///
/// Register it for reading and writing. On an event, call [`flush`](Self::flush), and
/// [`receive`](Self::receive) until that returns `None`.
pub struct Channel<Out, In> {
    socket: UnixStream,
    outbox: VecDeque<Frame>,
    outbox_bytes: usize,
    descriptors_in_flight: usize,
    incoming: Frame,
    messages: PhantomData<fn(Out) -> In>,
}

#[derive(Default)]
struct Frame {
    bytes: Vec<u8>,
    /// How many of the bytes have crossed the socket.
    transferred: usize,
    descriptor: Option<OwnedFd>,
    lost_descriptor: bool,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// Takes over a connected socket and makes it non-blocking.
    pub fn new(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: UnixStream::from_std(socket),
            outbox: VecDeque::new(),
            outbox_bytes: 0,
            descriptors_in_flight: 0,
            incoming: Frame::default(),
            messages: PhantomData,
        })
    }

    /// Queues `message` and sends what the socket takes. A message that is too large
    /// (`InvalidInput`) or finds the outbox full (`QuotaExceeded`) leaves the channel usable.
    pub fn send(&mut self, message: &Out, descriptor: Option<OwnedFd>) -> io::Result<()> {
        let body = bincode::serde::encode_to_vec(message, encoding()).map_err(io::Error::other)?;
        assert!(!body.is_empty(), "only a receipt has an empty body");
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(too_large(ErrorKind::InvalidInput, body.len()));
        }
        if self.outbox_bytes + body.len() > MAX_OUTBOX_BYTES {
            let cause = "the other end of the control socket has stopped reading";
            return Err(io::Error::new(ErrorKind::QuotaExceeded, cause));
        }
        self.enqueue(&body, descriptor);
        self.flush()
    }

    /// Sends as much of the outbox as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(frame) = self.outbox.front_mut() {
            match frame.write_to(&self.socket) {
                Ok(()) if frame.transferred == frame.bytes.len() => {
                    self.outbox_bytes -= frame.bytes.len();
                    self.outbox.pop_front();
                }
                Ok(()) | Err(Errno::EINTR) => {}
                // No event tells when the user's descriptors in flight are back under the limit,
                // so whoever sends descriptors also flushes on a timer.
                Err(Errno::EAGAIN | Errno::ETOOMANYREFS) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// The next message, or `None` if it has not all arrived. `UnexpectedEof` means that the other
    /// end is gone. A message lacks its descriptor if this process had no room for one more.
    pub fn receive(&mut self) -> io::Result<Option<(In, Option<OwnedFd>)>> {
        while let Some(frame) = self.next_frame()? {
            let body = &frame.bytes[HEADER_BYTES..];
            if body.is_empty() {
                self.descriptors_in_flight = self.descriptors_in_flight.saturating_sub(1);
                continue;
            }
            if frame.descriptor.is_some() || frame.lost_descriptor {
                self.enqueue(&[], None);
                // If the other end is gone, a later read says so, after its last messages.
                let _ = self.flush();
            }
            let (message, _) = bincode::serde::decode_from_slice(body, encoding())
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            return Ok(Some((message, frame.descriptor)));
        }
        Ok(None)
    }

    /// How many descriptors were given to [`send`](Self::send) and are not known to have arrived.
    pub fn descriptors_in_flight(&self) -> usize {
        self.descriptors_in_flight
    }

    /// How much has been queued that the socket has not taken in full.
    pub fn backlog_bytes(&self) -> usize {
        self.outbox_bytes
    }

    fn enqueue(&mut self, body: &[u8], descriptor: Option<OwnedFd>) {
        let bytes = [&(body.len() as u32).to_le_bytes(), body].concat();
        self.outbox_bytes += bytes.len();
        self.descriptors_in_flight += usize::from(descriptor.is_some());
        self.outbox.push_back(Frame { bytes, descriptor, ..Frame::default() });
    }

    fn next_frame(&mut self) -> io::Result<Option<Frame>> {
        loop {
            let missing = self.incoming.missing_bytes()?;
            if missing == 0 {
                return Ok(Some(std::mem::take(&mut self.incoming)));
            }
            if let Err(error) = self.incoming.read_from(&self.socket, missing.min(READ_BYTES)) {
                match error.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::WouldBlock => return Ok(None),
                    // The other end closed with some of our bytes unread.
                    ErrorKind::ConnectionReset => return Err(ErrorKind::UnexpectedEof.into()),
                    _ => return Err(error),
                }
            }
        }
    }
}

impl Frame {
    fn write_to(&mut self, socket: &UnixStream) -> nix::Result<()> {
        let rest = [IoSlice::new(&self.bytes[self.transferred..])];
        let number = self.descriptor.as_ref().map(|descriptor| [descriptor.as_raw_fd()]);
        let rights = number.as_ref().map(|number| ControlMessage::ScmRights(number));
        let flags = MsgFlags::MSG_NOSIGNAL;
        self.transferred +=
            sendmsg::<()>(socket.as_raw_fd(), &rest, rights.as_slice(), flags, None)?;
        self.descriptor = None;
        Ok(())
    }

    fn read_from(&mut self, socket: &UnixStream, at_most: usize) -> io::Result<()> {
        self.bytes.resize(self.transferred + at_most, 0);
        let received = sys::receive_with_descriptor(socket, &mut self.bytes[self.transferred..])?;
        if received.bytes == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.transferred += received.bytes;
        self.descriptor = self.descriptor.take().or(received.descriptor);
        self.lost_descriptor |= received.lost_descriptor;
        Ok(())
    }

    /// What is left to read of the header or, once that is known, of the body.
    fn missing_bytes(&self) -> io::Result<usize> {
        let header = self.bytes[..self.transferred].first_chunk();
        let body_bytes = header.map_or(0, |header| u32::from_le_bytes(*header) as usize);
        if body_bytes > MAX_MESSAGE_BYTES {
            return Err(too_large(ErrorKind::InvalidData, body_bytes));
        }
        Ok(HEADER_BYTES + body_bytes - self.transferred)
    }
}

fn too_large(kind: ErrorKind, bytes: usize) -> io::Error {
    let cause = format!("a control message has {bytes} bytes; the limit is {MAX_MESSAGE_BYTES}");
    io::Error::new(kind, cause)
}

impl<Out, In> Source for Channel<Out, In> {
    fn register(&mut self, registry: &Registry, token: Token, wanted: Interest) -> io::Result<()> {
        self.socket.register(registry, token, wanted)
    }

    fn reregister(
        &mut self,
        registry: &Registry,
        token: Token,
        wanted: Interest,
    ) -> io::Result<()> {
        self.socket.reregister(registry, token, wanted)
    }

    fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        self.socket.deregister(registry)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use nix::fcntl::{FcntlArg, FdFlag, fcntl};

    use super::*;

    type Texts = Channel<String, String>;

    fn pair() -> (Texts, Texts) {
        let (near, far) = UnixStream::pair().unwrap();
        (Channel::new(near).unwrap(), Channel::new(far).unwrap())
    }

    fn deliver(from: &mut Texts, to: &mut Texts) -> (String, Option<OwnedFd>) {
        loop {
            from.flush().unwrap();
            if let Some(received) = to.receive().unwrap() {
                return received;
            }
        }
    }

    #[test]
    fn a_descriptor_stays_with_its_message_among_large_ones() {
        let (mut near, mut far) = pair();
        let (mut kept, passed) = UnixStream::pair().unwrap();
        let large = "x".repeat(3 << 20);
        near.send(&large, None).unwrap();
        near.send(&large, Some(passed.into())).unwrap();
        near.send(&"last".into(), None).unwrap();

        assert!(matches!(deliver(&mut near, &mut far), (text, None) if text == large));
        let descriptor = deliver(&mut near, &mut far).1.unwrap();
        assert!(matches!(deliver(&mut near, &mut far), (text, None) if text == "last"));
        assert!(far.receive().unwrap().is_none());

        assert_eq!(fcntl(&descriptor, FcntlArg::F_GETFD), Ok(FdFlag::FD_CLOEXEC.bits()));
        UnixStream::from(descriptor).write_all(b"hello").unwrap();
        let mut heard = String::new();
        kept.read_to_string(&mut heard).unwrap();
        assert_eq!(heard, "hello");
    }

    #[test]
    fn a_descriptor_is_in_flight_until_it_is_picked_up() {
        let (mut near, mut far) = pair();
        near.send(&"take".into(), Some(UnixStream::pair().unwrap().0.into())).unwrap();
        assert!(near.receive().unwrap().is_none());
        assert_eq!(near.descriptors_in_flight(), 1);
        deliver(&mut near, &mut far);
        assert!(near.receive().unwrap().is_none());
        assert_eq!(near.descriptors_in_flight(), 0);
    }

    #[test]
    fn the_outbox_is_bounded_when_nobody_reads() {
        let (mut near, mut far) = pair();
        let large = "x".repeat(MAX_OUTBOX_BYTES / 4);
        (0..3).for_each(|_| near.send(&large, None).unwrap());
        assert_eq!(near.send(&large, None).unwrap_err().kind(), ErrorKind::QuotaExceeded);
        assert!(deliver(&mut near, &mut far).0 == large);
        near.send(&large, None).unwrap();
    }

    #[test]
    fn last_words_arrive_before_the_end() {
        let (mut near, mut far) = pair();
        near.send(&"never read".into(), None).unwrap();
        far.send(&"bye".into(), None).unwrap();
        drop(far);
        assert_eq!(near.receive().unwrap().unwrap().0, "bye");
        assert_eq!(near.receive().unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }

    #[test]
    fn garbage_is_an_error() {
        let huge_frame = [0xff; 4].as_slice();
        let huge_string = [9, 0, 0, 0, 253, 0, 0, 0, 0, 0, 0, 0, 1].as_slice();
        for garbage in [huge_frame, huge_string] {
            let (near, mut far) = UnixStream::pair().unwrap();
            far.write_all(garbage).unwrap();
            let error = Texts::new(near).unwrap().receive().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidData);
        }
    }
}
