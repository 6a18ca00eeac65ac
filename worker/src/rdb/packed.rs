//! Redis's three ways to pack many elements into one string. Only listpacks are written.
//!
//! ```text
//! listpack  | bytes: 4 | count: 2 | (encoding, data, their length backwards)... | ff |
//! ziplist   | bytes: 4 | last entry's offset: 4 | count: 2 | (length of the one before, encoding, data)... | ff |
//! intset    | width: 4 | count: 4 | integers... |
//! ```

use arrayvec::ArrayVec;
use ruvio_shared::resp::parse_integer;

use super::Error;
pub(super) use crate::keyspace::types::set::Member as Element;

const DAMAGED: Error = Error::Damaged("a listpack, ziplist or intset is damaged");
const END: u8 = 0xff;
/// A count that does not fit the header.
const MANY: u16 = u16::MAX;
const LISTPACK_HEADER_BYTES: usize = 6;
const LONG_ENCODING_BYTES: usize = 5;
/// Redis 6 and 7.0 write these lengths backwards in one byte more than Redis 8.8 and Valkey 9.1 do.
const PADDED_LENGTHS: [usize; 3] = [(1 << 14) - 1, (1 << 21) - 1, (1 << 28) - 1];

#[derive(Clone, Copy)]
pub(super) enum Packing {
    Listpack,
    Ziplist,
    Intset,
}

/// The elements that have yet to be read.
pub(super) struct Elements<'a> {
    packing: Packing,
    rest: &'a [u8],
    /// How many the header promises, if it says.
    left: Option<usize>,
    /// That of an intset's integers.
    width: usize,
}

impl<'a> Elements<'a> {
    pub(super) fn open(packing: Packing, bytes: &'a [u8]) -> Result<Self, Error> {
        let mut elements = Self { packing, rest: bytes, left: None, width: 0 };
        elements.read_header().map(|()| elements).ok_or(DAMAGED)
    }

    pub(super) fn has_more(&self) -> bool {
        !self.rest.is_empty() || self.left.is_some_and(|left| left > 0)
    }

    /// The next element, which must be there.
    #[inline]
    pub(super) fn element(&mut self) -> Result<Element<'a>, Error> {
        if let Some(left) = &mut self.left {
            *left = left.checked_sub(1).ok_or(DAMAGED)?;
        }
        let element = match self.packing {
            Packing::Listpack => self.listpack_entry(),
            Packing::Ziplist => self.ziplist_entry(),
            Packing::Intset => self.signed(self.width),
        };
        element.ok_or(DAMAGED)
    }

    pub(super) fn integer(&mut self) -> Result<i64, Error> {
        match self.element()? {
            Element::Integer(integer) => Ok(integer),
            Element::Bytes(bytes) => parse_integer(bytes).ok_or(DAMAGED),
        }
    }

    fn read_header(&mut self) -> Option<()> {
        let (len, first) = (self.rest.len(), u32::from_le_bytes(self.array()?) as usize);
        if let Packing::Intset = self.packing {
            (self.width, self.left) = (first, Some(u32::from_le_bytes(self.array()?) as usize));
            return matches!(self.width, 2 | 4 | 8).then_some(());
        } else if let Packing::Ziplist = self.packing {
            self.array::<4>()?;
        }
        let count = u16::from_le_bytes(self.array()?);
        self.left = (count != MANY).then_some(count.into());
        (first == len && *self.rest.split_off_last()? == END).then_some(())
    }

    #[inline]
    fn listpack_entry(&mut self) -> Option<Element<'a>> {
        let (before, first) = (self.rest.len(), self.byte()?);
        let element = match first {
            0..0x80 => Some(Element::Integer(first.into())),
            0x80..0xc0 => self.bytes((first & 0x3f).into()),
            0xc0..0xe0 => {
                let thirteen_bits = i16::from_be_bytes([first, self.byte()?]) << 3 >> 3;
                Some(Element::Integer(thirteen_bits.into()))
            }
            0xe0..0xf0 => {
                let len = u16::from_be_bytes([first & 0x0f, self.byte()?]);
                self.bytes(len.into())
            }
            0xf0 => {
                let len = u32::from_le_bytes(self.array()?);
                self.bytes(len as usize)
            }
            0xf1..=0xf3 => self.signed((first - 0xef).into()),
            0xf4 => self.signed(8),
            _ => None,
        }?;
        let len = before - self.rest.len();
        let is_padded = PADDED_LENGTHS.contains(&len) && self.rest.first() == Some(&0);
        self.rest = self.rest.strip_prefix(&backward_length(len, is_padded)[..])?;
        Some(element)
    }

    fn ziplist_entry(&mut self) -> Option<Element<'a>> {
        match self.byte()? {
            END => return None,
            0xfe => _ = self.array::<4>()?,
            _ => {}
        }
        match self.byte()? {
            len @ 0..0x40 => self.bytes(len.into()),
            high @ 0x40..0x80 => {
                let len = u16::from_be_bytes([high & 0x3f, self.byte()?]);
                self.bytes(len.into())
            }
            0x80 => {
                let len = u32::from_be_bytes(self.array()?);
                self.bytes(len as usize)
            }
            0xfe => self.signed(1),
            0xc0 => self.signed(2),
            0xf0 => self.signed(3),
            0xd0 => self.signed(4),
            0xe0 => self.signed(8),
            small @ 0xf1..=0xfd => Some(Element::Integer((small - 0xf1).into())),
            _ => None,
        }
    }

    fn signed(&mut self, width: usize) -> Option<Element<'a>> {
        let mut wide = [0; 8];
        wide[8 - width..].copy_from_slice(self.rest.split_off(..width)?);
        Some(Element::Integer(i64::from_le_bytes(wide) >> (64 - 8 * width)))
    }

    fn bytes(&mut self, len: usize) -> Option<Element<'a>> {
        self.rest.split_off(..len).map(Element::Bytes)
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }
}

/// A listpack that is being written.
pub(super) struct Listpack {
    bytes: Vec<u8>,
    count: usize,
}

impl Listpack {
    pub(super) fn new() -> Self {
        Self { bytes: vec![0; LISTPACK_HEADER_BYTES], count: 0 }
    }

    pub(super) fn integer(&mut self, integer: i64) -> &mut Self {
        match integer {
            0..0x80 => self.push(&[integer as u8], &[]),
            -0x8000..0x8000 => self.push(&[0xf1], &(integer as i16).to_le_bytes()),
            _ => self.push(&[0xf4], &integer.to_le_bytes()),
        }
    }

    pub(super) fn string(&mut self, string: &[u8]) -> &mut Self {
        let [a, b, c, d] = (string.len() as u32).to_le_bytes();
        match string.len() {
            0..0x40 => self.push(&[0x80 | a], string),
            0x40..0x1000 => self.push(&[0xe0 | b, a], string),
            _ => self.push(&[0xf0, a, b, c, d], string),
        }
    }

    pub(super) fn finish(self) -> Vec<u8> {
        let Self { mut bytes, count } = self;
        bytes.push(END);
        let (len, count) = (bytes.len() as u32, u16::try_from(count).unwrap_or(MANY));
        bytes[..4].copy_from_slice(&len.to_le_bytes());
        bytes[4..LISTPACK_HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        bytes
    }

    fn push(&mut self, encoding: &[u8], data: &[u8]) -> &mut Self {
        for part in [encoding, data, &backward_length(encoding.len() + data.len(), false)] {
            self.bytes.extend_from_slice(part);
        }
        self.count += 1;
        self
    }
}

/// Whether older servers would misread a listpack with `string`, as newer ones write it.
pub(super) fn is_disputed(string: &[u8]) -> bool {
    PADDED_LENGTHS.contains(&(LONG_ENCODING_BYTES + string.len()))
}

/// Seven bits a byte, to be read from the end.
#[inline]
fn backward_length(len: usize, is_padded: bool) -> ArrayVec<u8, 10> {
    let more = len.ilog2() / 7 + u32::from(is_padded);
    let byte = |at: u32| (len >> (7 * at)) as u8 & 0x7f | if at < more { 0x80 } else { 0 };
    (0..=more).rev().map(byte).collect()
}
