//! The bytes of a packed JSON value, which are the same in memory and in stored changes.
//!
//! ```text
//! | kind: 3 bits | length: 5 bits | 1 or 5 bytes of length, if those bits are 30 or 31 | payload |
//! ```
//!
//! An array's payload is its elements, and an object's is each name and value in turn. Any value
//! can therefore be skipped without a look inside.

use std::ops::{Deref, Range};

use super::MAX_DEPTH;

const LENGTH_BITS: u8 = 5;
const ONE_BYTE_FOLLOWS: u8 = 30;
const FIVE_BYTES_FOLLOW: u8 = 31;
const MAX_HEADER_BYTES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    False,
    True,
    Integer,
    Float,
    String,
    Array,
    Object,
}

pub(super) struct Header {
    bytes: [u8; MAX_HEADER_BYTES],
    len: usize,
}

impl Header {
    #[inline]
    pub(super) fn new(kind: Kind, payload_bytes: usize) -> Self {
        let (code, len) = match u8::try_from(payload_bytes) {
            Ok(short @ ..ONE_BYTE_FOLLOWS) => (short, 1),
            Ok(_) => (ONE_BYTE_FOLLOWS, 2),
            Err(_) => (FIVE_BYTES_FOLLOW, MAX_HEADER_BYTES),
        };
        let [a, b, c, d, e, ..] = (payload_bytes as u64).to_le_bytes();
        Self { bytes: [(kind as u8) << LENGTH_BITS | code, a, b, c, d, e], len }
    }
}

impl Deref for Header {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// Appends a value that has no children.
#[inline]
pub(super) fn push(kind: Kind, payload: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Header::new(kind, payload.len()));
    out.extend_from_slice(payload);
}

/// Appends an integer as the fewest big-endian bytes that hold it in two's complement. Indexes
/// that are packed this way sort as their bytes do.
#[inline]
pub(super) fn push_integer(integer: i128, out: &mut Vec<u8>) {
    let magnitude_bits = i128::BITS - (integer ^ integer >> 127).leading_zeros();
    let len = if integer == 0 { 0 } else { magnitude_bits as usize / 8 + 1 };
    push(Kind::Integer, &integer.to_be_bytes()[size_of::<i128>() - len..], out);
}

/// Appends a container whose payload `fill` appends.
#[inline]
pub(super) fn push_with<R>(
    kind: Kind,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> R,
) -> R {
    let start = out.len();
    let payload_at = start + MAX_HEADER_BYTES;
    out.resize(payload_at, 0);
    let result = fill(out);
    // Only a short payload moves, so deep nesting does not copy a long one again and again.
    let header = Header::new(kind, out.len() - payload_at);
    out[start..][..header.len()].copy_from_slice(&header);
    out.drain(start + header.len()..payload_at);
    result
}

/// One packed value.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) kind: Kind,
    pub(super) payload: &'a [u8],
    /// The header and the payload.
    pub(super) bytes: &'a [u8],
}

impl<'a> Item<'a> {
    /// The first value of bytes that are known to be sound.
    #[inline]
    pub(super) fn first(bytes: &'a [u8]) -> Self {
        Items::new(bytes).next().expect("a packed value is whole")
    }

    pub(super) fn is_container(self) -> bool {
        matches!(self.kind, Kind::Array | Kind::Object)
    }

    #[inline]
    pub(super) fn integer(self) -> i128 {
        let sign = self.payload.first().map_or(0, |first| first.cast_signed() >> 7);
        self.payload.iter().fold(sign.into(), |high: i128, &byte| high << 8 | i128::from(byte))
    }

    #[inline]
    pub(super) fn float(self) -> Option<f64> {
        self.payload.try_into().ok().map(f64::from_le_bytes)
    }

    fn is_sound(self, depth: usize) -> bool {
        match self.kind {
            Kind::Null | Kind::False | Kind::True => self.payload.is_empty(),
            Kind::Integer => {
                self.payload.len() <= 9
                    && (i64::MIN.into()..=u64::MAX.into()).contains(&self.integer())
            }
            Kind::Float => self.float().is_some_and(f64::is_finite),
            Kind::String => str::from_utf8(self.payload).is_ok(),
            Kind::Array => count_sound(self.payload, depth + 1).is_some(),
            Kind::Object => {
                count_sound(self.payload, depth + 1).is_some_and(|count| count % 2 == 0)
                    && Items::new(self.payload).step_by(2).all(|name| name.kind == Kind::String)
            }
        }
    }
}

/// How many values untrusted `bytes` hold, if they are all sound inside `depth` containers.
pub(super) fn count_sound(bytes: &[u8], depth: usize) -> Option<usize> {
    (depth <= MAX_DEPTH).then_some(())?;
    let mut items = Items::new(bytes);
    let count = items.try_fold(0, |count, item| item.is_sound(depth).then_some(count + 1))?;
    (items.offset() == bytes.len()).then_some(count)
}

/// Values that stand one after another. They end early at one that is cut short.
#[derive(Clone)]
pub(super) struct Items<'a> {
    unread: &'a [u8],
    len: usize,
}

impl<'a> Items<'a> {
    #[inline]
    pub(super) fn new(run: &'a [u8]) -> Self {
        Self { unread: run, len: run.len() }
    }

    /// Where the next value starts.
    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.len - self.unread.len()
    }

    /// The bytes that the values at `indexes` take.
    #[inline]
    pub(super) fn span(mut self, indexes: Range<usize>) -> Range<usize> {
        self.advance(indexes.start)..self.advance(indexes.len())
    }

    /// Passes `count` values, and says where the next starts.
    #[inline]
    pub(super) fn advance(&mut self, count: usize) -> usize {
        self.take(count).for_each(drop);
        self.offset()
    }

    /// The next name and value of an object.
    #[inline]
    pub(super) fn next_member(&mut self) -> Option<(&'a [u8], Item<'a>)> {
        Some((self.next()?.payload, self.next()?))
    }

    /// The value of the member called `name`, and the bytes that the whole member takes.
    #[inline]
    pub(super) fn find_member(mut self, name: &[u8]) -> Option<(Item<'a>, Range<usize>)> {
        loop {
            let (start, (found, value)) = (self.offset(), self.next_member()?);
            if found == name {
                return Some((value, start..self.offset()));
            }
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        use Kind::*;
        let (&first, rest) = self.unread.split_first()?;
        let (header_bytes, payload_bytes) = match first % (1 << LENGTH_BITS) {
            ONE_BYTE_FOLLOWS => (2, usize::from(*rest.first()?)),
            FIVE_BYTES_FOLLOW => {
                let [a, b, c, d, e] = *rest.first_chunk()?;
                (MAX_HEADER_BYTES, u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]) as usize)
            }
            short => (1, short.into()),
        };
        let bytes = self.unread.split_off(..header_bytes + payload_bytes)?;
        let kinds = [Null, False, True, Integer, Float, String, Array, Object];
        let kind = kinds[usize::from(first >> LENGTH_BITS)];
        Some(Item { kind, payload: &bytes[header_bytes..], bytes })
    }
}
