//! Writes lengths and strings to a stream of bytes, and ends them with their checksum.
//!
//! Invariant: nothing reaches the sink after it has failed, and [`Output::finish`] tells of that.

use std::io::{self, Write};

use crc_fast::Digest;

use super::{CRC, prefix};

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Output<W> {
    sink: W,
    buffer: Vec<u8>,
    /// Of all that came before the buffer.
    digest: Digest,
    status: io::Result<()>,
}

impl<W: Write> Output<W> {
    /// It does its own buffering.
    pub(crate) fn new(sink: W) -> Self {
        Self { sink, buffer: Vec::new(), digest: Digest::new(CRC), status: Ok(()) }
    }

    /// Whether it is of no use to write more.
    pub(crate) fn has_failed(&self) -> bool {
        self.status.is_err()
    }

    /// Appends the CRC-64 of all that was written, and gives the sink back.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.digest.update(&self.buffer);
        self.buffer.extend(self.digest.finalize().to_le_bytes());
        self.status?;
        self.sink.write_all(&self.buffer)?;
        Ok(self.sink)
    }

    /// Writes `bytes` as they are.
    #[inline]
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        if self.buffer.len() + bytes.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.drain(bytes);
        }
        self
    }

    #[inline]
    pub(crate) fn byte(&mut self, byte: u8) -> &mut Self {
        self.raw(&[byte])
    }

    /// Milliseconds since 1970, in eight bytes.
    #[inline]
    pub(crate) fn time(&mut self, time: u64) -> &mut Self {
        self.raw(&time.to_le_bytes())
    }

    /// A length, a count or any other number without a sign.
    #[inline]
    pub(crate) fn length(&mut self, length: u64) -> &mut Self {
        match length {
            0..0x40 => self.byte(length as u8),
            0x40..0x4000 => self.raw(&(length as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xffff_ffff => {
                self.byte(prefix::LENGTH_32).raw(&(length as u32).to_be_bytes())
            }
            _ => self.byte(prefix::LENGTH_64).raw(&length.to_be_bytes()),
        }
    }

    #[inline]
    pub(crate) fn count(&mut self, count: usize) -> &mut Self {
        self.length(count as u64)
    }

    #[inline]
    pub(crate) fn string(&mut self, string: &[u8]) -> &mut Self {
        self.count(string.len()).raw(string)
    }

    /// Sends the buffer on, and `more` after it.
    #[cold]
    fn drain(&mut self, more: &[u8]) {
        for bytes in [&self.buffer, more] {
            if self.status.is_ok() {
                self.digest.update(bytes);
                self.status = self.sink.write_all(bytes);
            }
        }
        self.buffer.clear();
    }
}
