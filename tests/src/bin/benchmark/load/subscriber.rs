//! A connection that listens to a channel, and checks every message that it gets.

use std::io::{ErrorKind, Read, Write};
use std::net::Ipv4Addr;

use anyhow::{Result, bail, ensure};
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::PATIENCE;
use super::reply::mismatch;
use super::request::bulk_string;

const READ_BYTES: usize = 64 << 10;

/// The subscribers of one channel, to which the same message is published over and over.
#[derive(Default)]
pub(super) struct Subscribers {
    /// Each with the number of bytes that it has received.
    streams: Vec<(TcpStream, usize)>,
    message_bytes: usize,
    /// The message, repeated so that any one read lies within it.
    expected: Vec<u8>,
    input: Vec<u8>,
    published: usize,
}

impl Subscribers {
    /// Subscribes once for each of `tokens`.
    pub(super) fn open(
        port: u16,
        channel: &str,
        payload: &[u8],
        registry: &Registry,
        tokens: impl Iterator<Item = Token>,
    ) -> Result<Self> {
        let frame = |kind: &[u8], last: &[u8]| {
            [b"*3\r\n", &*bulk_string(kind), &bulk_string(channel.as_bytes()), last].concat()
        };
        let confirmation = frame(b"subscribe", b":1\r\n");
        let subscribe = |token| {
            let mut stream = std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.write_all(format!("SUBSCRIBE {channel}\r\n").as_bytes())?;
            let mut reply = vec![0; confirmation.len()];
            stream.read_exact(&mut reply)?;
            ensure!(reply == confirmation, mismatch(&confirmation, &reply));
            stream.set_nonblocking(true)?;
            let mut stream = TcpStream::from_std(stream);
            registry.register(&mut stream, token, Interest::READABLE)?;
            Ok((stream, 0))
        };
        let message = frame(b"message", &bulk_string(payload));
        Ok(Self {
            streams: tokens.map(subscribe).collect::<Result<_>>()?,
            message_bytes: message.len(),
            expected: message.repeat(READ_BYTES / message.len() + 2),
            input: vec![0; READ_BYTES],
            published: 0,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.streams.len()
    }

    pub(super) fn expect(&mut self, messages: usize) {
        self.published += messages;
    }

    pub(super) fn have_heard_all(&self) -> bool {
        self.streams.iter().all(|(_, received)| *received == self.published * self.message_bytes)
    }

    pub(super) fn receive(&mut self, index: usize) -> Result<()> {
        let (stream, received) = &mut self.streams[index];
        loop {
            let input = match stream.read(&mut self.input) {
                Ok(0) => bail!("the server closed a subscriber's connection"),
                Ok(read) => &self.input[..read],
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error.into()),
            };
            let expected = &self.expected[*received % self.message_bytes..];
            ensure!(expected.starts_with(input), mismatch(expected, input));
            *received += input.len();
            if input.len() < READ_BYTES {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ruvio_tests::Ruvio;

    use crate::load::{Address, Expect, Load, Picker, Pressure, Tally};

    #[test]
    fn a_load_ends_once_every_message_has_been_heard() {
        let server = Ruvio::start(1);
        let (address, steps) = (
            &Address { port: server.port(), tls: None },
            [("PUBLISH news <value>", Expect::HeardBy(3))],
        );
        let (picker, pressure) = (Picker::random(1, 1), Pressure { connections: 2, pipeline: 16 });
        let mut load = Load::connect(address, &steps, 64, picker, pressure).unwrap();
        let mut tally = Tally::new().unwrap();
        load.run_for(std::time::Duration::ZERO, &mut tally).unwrap();
        assert_eq!((tally.requests(), load.subscribers.published), (32, 32));
        assert!(load.subscribers.have_heard_all());
    }
}
