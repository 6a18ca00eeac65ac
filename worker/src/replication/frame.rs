//! What a primary and a replica say to each other, and how it is cut out of a stream of bytes.
//!
//! ```text
//! | length of the body: 8 | its checksum: 4 | body: a code, then that code's fields |
//! ```
//!
//! Invariant: room for a frame is made as its bytes arrive, never on the word of its length.

use std::io::{self, ErrorKind, Read};

use ruvio_shared::disk::checksum;

use super::violation;
use crate::codec::{Coded, Decoder, coded};

const HEAD_BYTES: usize = 12;
const READ_BYTES: usize = 512 << 10;

coded! {
    #[derive(Clone, Copy)]
    enum Frame<'a> {
        /// Each side's first. It is the same in every version.
        1 => Greeting { version: &'a [u8], nonce: &'a [u8] },
        /// A replica's `position` is its last record, unless it wants a full copy.
        2 => Request {
            proof: &'a [u8], shards: u64, hot_keys: &'a [u8], shard: u64, databases: usize, port: u64,
            name: u64, origin: u64, era: u64, position: Option<u64>,
        },
        3 => Refusal { reason: &'a [u8] },
        /// The replica accepts it with its first `Ack`.
        4 => Offer { proof: &'a [u8], origin: u64, eras: &'a [u8], last_sequence: u64, resumes: bool },
        /// Begins a full copy, of the data as of record `sequence`.
        5 => Image { sequence: u64, keys_by_database: &'a [u8] },
        6 => Block { edits: &'a [u8] },
        7 => ImageEnd {},
        8 => Records { first_sequence: u64, count: u64, time_ms: u64, bytes: &'a [u8] },
        /// No record that follows was made before `time_ms`.
        9 => Heartbeat { time_ms: u64, is_awaited: bool },
        10 => Ack { is_complete: bool, written: u64, durable: u64 },
    }
}

impl Frame<'_> {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0; HEAD_BYTES]);
        self.encode(out);
        let (head, body) = out[start..].split_at_mut(HEAD_BYTES);
        head[..8].copy_from_slice(&(body.len() as u64).to_le_bytes());
        head[8..].copy_from_slice(&checksum(0, body).to_le_bytes());
    }
}

/// A list of numbers as a field.
pub(super) fn pack(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(super) fn unpack(field: &[u8]) -> Vec<u64> {
    field.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// Bytes that have been read, and are not yet taken as frames.
pub(super) struct Inbox {
    pub(super) max_frame_bytes: u64,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Inbox {
    pub(super) fn new(max_frame_bytes: u64) -> Self {
        Self { max_frame_bytes, bytes: Vec::new(), start: 0, end: 0 }
    }

    /// Reads until there is a frame to [`Self::take`], or `source` would block.
    pub(super) fn fill(&mut self, source: &mut impl Read) -> io::Result<bool> {
        while self.next_len()?.is_none_or(|len| self.end - self.start < len) {
            self.make_room();
            let closed = || io::Error::new(ErrorKind::UnexpectedEof, "it closed the link");
            match source.read(&mut self.bytes[self.end..]) {
                Ok(0) => return Err(closed()),
                Ok(len) => self.end += len,
                // TLS ended without `close_notify`, which frames that state their length do not need.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Err(closed()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// The next frame and its size. [`Self::fill`] must have said that there is one.
    pub(super) fn take(&mut self) -> io::Result<(Frame<'_>, usize)> {
        let len = self.next_len()?.expect("a frame has arrived");
        let (head, body) = self.bytes[self.start..][..len].split_at(HEAD_BYTES);
        self.start += len;
        if head[8..] != checksum(0, body).to_le_bytes() {
            return Err(violation("a frame's checksum is wrong"));
        }
        let frame =
            Frame::decode(&mut Decoder(body)).map_err(|_| violation("a frame is garbled"))?;
        Ok((frame, len))
    }

    fn next_len(&self) -> io::Result<Option<usize>> {
        let Some(&len) = self.bytes[self.start..self.end].first_chunk() else { return Ok(None) };
        match u64::from_le_bytes(len) {
            len if len <= self.max_frame_bytes => Ok(Some(HEAD_BYTES + len as usize)),
            _ => Err(violation(
                "it does not speak Ruvio's replication protocol; check the port, and that both \
                 sides or neither have TLS",
            )),
        }
    }

    /// The buffer doubles while it is full, and returns to its usual size after a long frame.
    fn make_room(&mut self) {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let usual = READ_BYTES.min(self.max_frame_bytes as usize + HEAD_BYTES);
        if self.end == self.bytes.len() || self.end < usual && self.bytes.len() != usual {
            self.bytes.resize(usual.max(2 * self.end), 0);
            self.bytes.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_any_size_come_out_as_they_went_in() {
        let blocks = [0, 10, 3 * READ_BYTES, 1, READ_BYTES].map(|len| vec![len as u8; len]);
        let (mut stream, mut inbox) = (Vec::new(), Inbox::new(1 << 30));
        blocks.iter().for_each(|edits| Frame::Block { edits }.write(&mut stream));
        let mut source = &stream[..];
        for block in &blocks {
            assert!(inbox.fill(&mut source).unwrap());
            assert!(matches!(inbox.take().unwrap().0, Frame::Block { edits } if edits == block));
        }
        assert_eq!(inbox.fill(&mut source).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }

    #[test]
    fn no_changed_byte_goes_unnoticed() {
        let mut stream = Vec::new();
        Frame::Heartbeat { time_ms: 1234, is_awaited: true }.write(&mut stream);
        for index in 0..stream.len() {
            let (mut garbled, mut inbox) = (stream.clone(), Inbox::new(100));
            garbled[index] ^= 4;
            assert!(inbox.fill(&mut &garbled[..]).is_err() || inbox.take().is_err(), "{index}");
        }
    }
}
