//! Items that lie side by side, with their lengths kept apart from their bytes.
//!
//! ```text
//! laces  | 2 | 0 | 255 | 45 | 1 |
//! bytes  | ab | 300 bytes | c |
//! ```
//!
//! A length is spelled as laces that add up to it, of which only the last is under 255. So a short
//! item costs one byte, a run reads as well from either end, and finding an item is a sum that
//! the processor does many laces at a time.

use std::ops::Range;

use smallvec::SmallVec;

/// A lace that does not end its item.
const FULL: u8 = u8::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct Run<'a> {
    pub(super) laces: &'a [u8],
    pub(super) bytes: &'a [u8],
    /// How many items it has.
    pub(super) count: usize,
}

/// The laces that spell one item's length. Those of a short item need no allocation.
pub(super) struct Laces(SmallVec<[u8; 16]>);

impl Laces {
    #[inline]
    pub(super) fn of(item: &[u8]) -> Self {
        let last = (item.len() % usize::from(FULL)) as u8;
        let mut laces = SmallVec::from_buf_and_len([last; _], 1);
        if item.len() >= FULL.into() {
            laces.insert_many(0, std::iter::repeat_n(FULL, item.len() / usize::from(FULL)));
        }
        Self(laces)
    }

    /// The run of just the item that these are the laces of.
    #[inline]
    pub(super) fn with<'a>(&'a self, item: &'a [u8]) -> Run<'a> {
        Run { laces: &self.0, bytes: item, count: 1 }
    }
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn new(laces: &'a [u8], bytes: &'a [u8]) -> Self {
        let count = sum(laces, |lace| (lace != FULL).into());
        Self { laces, bytes, count }
    }

    /// The memory that it takes.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.laces.len() + self.bytes.len()
    }

    /// The first `index` items, and the others.
    #[inline]
    pub(super) fn split_at(self, index: usize) -> (Self, Self) {
        let (front_laces, back_laces) = self.laces.split_at(self.laces_before(index));
        let offset = if front_laces.len() <= back_laces.len() {
            sum(front_laces, u16::from)
        } else {
            self.bytes.len() - sum(back_laces, u16::from)
        };
        let (front_bytes, back_bytes) = self.bytes.split_at(offset);
        (
            Self { laces: front_laces, bytes: front_bytes, count: index },
            Self { laces: back_laces, bytes: back_bytes, count: self.count - index },
        )
    }

    /// The items before `range`, in it, and after it.
    #[inline]
    pub(super) fn around(self, range: Range<usize>) -> [Self; 3] {
        let (before, rest) = self.split_at(range.start);
        let (inside, after) = rest.split_at(range.len());
        [before, inside, after]
    }

    #[inline]
    fn laces_before(&self, index: usize) -> usize {
        if self.laces.len() == self.count {
            return index;
        }
        let mut rest = *self;
        if index <= self.count / 2 {
            rest.by_ref().take(index).for_each(drop);
            self.laces.len() - rest.laces.len()
        } else {
            rest.by_ref().rev().take(self.count - index).for_each(drop);
            rest.laces.len()
        }
    }
}

/// Adds up in 16 bits for as long as that cannot overflow, which takes the fewest instructions.
#[inline]
fn sum(laces: &[u8], value: impl Fn(u8) -> u16) -> usize {
    let sum_of = |chunk: &[u8]| usize::from(chunk.iter().map(|&lace| value(lace)).sum::<u16>());
    laces.chunks(256).map(sum_of).sum()
}

impl<'a> Iterator for Run<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let mut len = 0;
        while {
            let lace = *self.laces.split_off_first()?;
            len += usize::from(lace);
            lace == FULL
        } {}
        self.count -= 1;
        self.bytes.split_off(..len)
    }
}

impl<'a> DoubleEndedIterator for Run<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a [u8]> {
        let mut len = usize::from(*self.laces.split_off_last()?);
        while let [earlier @ .., FULL] = self.laces {
            (self.laces, len) = (earlier, len + usize::from(FULL));
        }
        self.count -= 1;
        self.bytes.split_off(self.bytes.len() - len..)
    }
}
