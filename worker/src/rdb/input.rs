//! Reads lengths and strings from a stream of bytes, and keeps their checksum.
//!
//! Invariant: the buffer grows only once it is full of bytes that have really arrived.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use crc_fast::Digest;

use super::error::ensure;
use super::{CRC, Error, lzf, prefix};

const FILE_BUFFER_BYTES: usize = 256 << 10;
/// By how much a file may grow as it is unpacked: this, and so much for each byte that has been
/// read. LZF reaches 88, and a stream whose entries repeat long names some hundreds.
const FILE_INFLATION_BYTES: usize = 64 << 20;
const FILE_INFLATION_RATIO: usize = 1024;
/// No string is longer, whatever the settings say.
const MAX_STRING_BYTES: u64 = 1 << 31;

pub(crate) struct Input<R> {
    source: R,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Of all that came before the buffer.
    digest: Digest,
    /// The last string, if it had to be unpacked.
    unpacked: Vec<u8>,
    /// How many bytes may be made that the source does not spell out, and how many more for each
    /// that it does.
    inflation_bytes: usize,
    inflation_ratio: usize,
    inflated_bytes: usize,
}

impl<R: Read> Input<R> {
    /// It does its own buffering.
    pub(crate) fn new(source: R) -> Self {
        let input = Self::bounded(source, FILE_BUFFER_BYTES, FILE_INFLATION_BYTES);
        Self { inflation_ratio: FILE_INFLATION_RATIO, ..input }
    }

    pub(super) fn bounded(source: R, buffer_bytes: usize, inflation_bytes: usize) -> Self {
        let (buffer, digest) = (vec![0; buffer_bytes.max(1)], Digest::new(CRC));
        Self {
            source,
            buffer,
            unread: 0..0,
            digest,
            unpacked: Vec::new(),
            inflation_bytes,
            inflation_ratio: 0,
            inflated_bytes: 0,
        }
    }

    /// How many bytes have been taken.
    pub(crate) fn position(&self) -> u64 {
        self.digest.get_amount() + self.unread.start as u64
    }

    /// The CRC-64 of the bytes that have been taken.
    pub(crate) fn checksum(&self) -> u64 {
        let mut digest = self.digest;
        digest.update(&self.buffer[..self.unread.start]);
        digest.finalize()
    }

    pub(crate) fn is_at_end(&mut self) -> Result<bool, Error> {
        match self.provide(1) {
            Err(Error::Truncated) => Ok(true),
            provided => provided.map(|()| false),
        }
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, Error> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let taken = self.take(N)?;
        Ok(*self.buffer[taken].first_chunk().expect("so many were taken"))
    }

    /// Milliseconds since 1970, in eight bytes.
    #[inline]
    pub(crate) fn time(&mut self) -> Result<i64, Error> {
        self.array().map(i64::from_le_bytes)
    }

    /// A length, a count or any other number without a sign.
    #[inline]
    pub(crate) fn length(&mut self) -> Result<u64, Error> {
        let first = self.byte()?;
        self.length_from(first)
    }

    /// A string in any of its encodings.
    #[inline]
    pub(crate) fn string(&mut self) -> Result<&[u8], Error> {
        self.string_within(usize::MAX)
    }

    /// The same, but one of more than `max_bytes` is passed over, and neither held nor unpacked.
    #[inline]
    pub(super) fn string_within(&mut self, max_bytes: usize) -> Result<&[u8], Error> {
        let first = self.byte()?;
        if first >= prefix::INTEGER_8 {
            return self.unpack(first, max_bytes);
        }
        let len = self.string_length_from(first)?;
        if len > max_bytes {
            return self.skip(len).and(Err(Error::TooLong(len)));
        }
        self.take(len).map(|taken| &self.buffer[taken])
    }

    /// The same, for a string that must outlast the next read.
    #[inline]
    pub(crate) fn string_into(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        self.string().map(|string| string.clone_into(out))
    }

    /// How many more bytes may be made from fewer.
    pub(super) fn room(&self) -> usize {
        self.inflation_bytes + self.inflation_ratio * self.position() as usize - self.inflated_bytes
    }

    /// Accounts for `bytes` that are about to be made from fewer.
    pub(super) fn inflate(&mut self, bytes: usize) -> Result<(), Error> {
        self.room().checked_sub(bytes).ok_or(Error::Inflated)?;
        self.inflated_bytes += bytes;
        Ok(())
    }

    #[inline]
    fn length_from(&mut self, first: u8) -> Result<u64, Error> {
        Ok(match first {
            0..0x40 => first.into(),
            0x40..0x80 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Error::Damaged("a length has an unknown encoding")),
        })
    }

    #[inline]
    fn string_length_from(&mut self, first: u8) -> Result<usize, Error> {
        let len = self.length_from(first)?;
        ensure(len <= MAX_STRING_BYTES, "a string claims more than 2 GiB").map(|()| len as usize)
    }

    fn string_length(&mut self) -> Result<usize, Error> {
        let first = self.byte()?;
        self.string_length_from(first)
    }

    fn unpack(&mut self, first: u8, max_bytes: usize) -> Result<&[u8], Error> {
        let integer = match first {
            prefix::INTEGER_8 => i8::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_16 => i16::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_32 => i32::from_le_bytes(self.array()?),
            prefix::COMPRESSED => return self.decompress(max_bytes),
            _ => return Err(Error::Damaged("a string has an unknown encoding")),
        };
        itoa::Buffer::new().format(integer).as_bytes().clone_into(&mut self.unpacked);
        let len = self.unpacked.len();
        if len > max_bytes { Err(Error::TooLong(len)) } else { Ok(&self.unpacked) }
    }

    fn decompress(&mut self, max_bytes: usize) -> Result<&[u8], Error> {
        let (compressed_len, len) = (self.string_length()?, self.string_length()?);
        if len > max_bytes {
            return self.skip(compressed_len).and(Err(Error::TooLong(len)));
        }
        let compressed = self.take(compressed_len)?;
        self.inflate(len.saturating_sub(compressed_len))?;
        lzf::decompress(&self.buffer[compressed], len, &mut self.unpacked)
            .ok_or(Error::Damaged("a compressed string is damaged"))?;
        Ok(&self.unpacked)
    }

    #[cold]
    fn skip(&mut self, mut len: usize) -> Result<(), Error> {
        while len > 0 {
            len -= self.take(len.min(self.buffer.len()))?.len();
        }
        Ok(())
    }

    /// Where the next `len` bytes lie in the buffer.
    #[inline]
    fn take(&mut self, len: usize) -> Result<Range<usize>, Error> {
        self.provide(len)?;
        self.unread.start += len;
        Ok(self.unread.start - len..self.unread.start)
    }

    #[inline]
    fn provide(&mut self, len: usize) -> Result<(), Error> {
        if self.unread.len() < len { self.refill(len) } else { Ok(()) }
    }

    #[cold]
    fn refill(&mut self, len: usize) -> Result<(), Error> {
        self.digest.update(&self.buffer[..self.unread.start]);
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < len {
            if self.unread.end == self.buffer.len() {
                self.buffer.resize(len.min(2 * self.unread.end), 0);
            }
            match self.source.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => return Err(Error::Truncated),
                Ok(count) => self.unread.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
