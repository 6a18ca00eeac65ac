//! The two ways in which a small set lies inside its entry.
//!
//! ```text
//! strings   | how many, up to 128: 1 | length: 1 | member | length: 1 | member | ...
//! integers  | 128 + width: 1 | integer: width | integer: width | ...
//! ```
//!
//! Integers ascend. Their width, of one to eight bytes, is the least that fitted all that were added.

use std::ops::Range;

use fastrand::Rng;

use super::Member;
use crate::keyspace::types::editor::Packed;
use crate::store::packed::Strings;

const MAX_STRINGS: u8 = 128;
pub(super) const MAX_STRING_BYTES: usize = 64;
const HEADER_BYTES: usize = 1;

/// A packed set. As an iterator, it is the members that are still to come.
#[derive(Clone)]
pub(super) enum Small<'a> {
    Strings { len: u8, strings: Strings<'a> },
    Integers { width: usize, bytes: &'a [u8] },
}

/// How an attempt to add a member ended.
pub(super) enum Insertion {
    Added,
    Present,
    /// The set needs a table.
    TooLarge,
}

/// Whether a set of `len` members is too large to be packed, whatever they are.
pub(super) fn is_too_many(len: usize, max_integers: usize) -> bool {
    len > max_integers.max(MAX_STRINGS.into())
}

impl<'a> Small<'a> {
    #[inline]
    pub(super) fn of(body: &'a [u8]) -> Self {
        match *body {
            [] => Self::Strings { len: 0, strings: Strings::new(&[]) },
            [len @ ..=MAX_STRINGS, ref run @ ..] => {
                Self::Strings { len, strings: Strings::new(run) }
            }
            [header, ref bytes @ ..] => {
                Self::Integers { width: (header - MAX_STRINGS).into(), bytes }
            }
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        match *self {
            Self::Strings { len, .. } => len.into(),
            Self::Integers { width, bytes } => bytes.len() / width,
        }
    }

    /// The bytes that `member` takes, counted from after the header.
    #[inline]
    pub(super) fn find(self, member: Member) -> Option<Range<usize>> {
        match self {
            Self::Strings { mut strings, .. } => member.with_bytes(|member| {
                // Names tend to differ at their end, which saves most calls of memcmp.
                std::iter::from_fn(|| strings.next_with_range())
                    .find(|(string, _)| string.last() == member.last() && *string == member)
                    .map(|(_, range)| range)
            }),
            Self::Integers { width, bytes } => {
                let index = search(bytes, width, member.integer()?).ok()?;
                Some(index * width..(index + 1) * width)
            }
        }
    }

    /// Any member, with the bytes that it takes.
    #[inline]
    pub(super) fn random(self, rng: &mut Rng) -> Option<(Member<'a>, Range<usize>)> {
        let index = rng.usize(..=self.len().checked_sub(1)?);
        match self {
            Self::Strings { mut strings, .. } => {
                strings.by_ref().take(index).for_each(drop);
                strings.next_with_range().map(|(string, range)| (Member::Bytes(string), range))
            }
            Self::Integers { width, bytes } => {
                let range = index * width..(index + 1) * width;
                Some((Member::Integer(read(&bytes[range.clone()])), range))
            }
        }
    }
}

impl<'a> Iterator for Small<'a> {
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Member<'a>> {
        match self {
            Self::Strings { strings, .. } => strings.next().map(Member::Bytes),
            Self::Integers { width, bytes } => {
                Some(Member::Integer(read(bytes.split_off(..*width)?)))
            }
        }
    }
}

/// Adds `member`, changing from integers to strings if that makes it fit.
#[inline]
pub(super) fn insert(body: &mut Packed, member: &[u8], max_integers: usize) -> Insertion {
    let small = Small::of(body);
    let len = small.len();
    let are_integers = len == 0 || matches!(small, Small::Integers { .. });
    if are_integers
        && len < max_integers
        && let Some(number) = Member::Bytes(member).integer()
    {
        return insert_integer(body, number);
    }
    if small.find(Member::Bytes(member)).is_some() {
        return Insertion::Present;
    }
    if len >= MAX_STRINGS.into() || member.len() > MAX_STRING_BYTES {
        return Insertion::TooLarge;
    }
    let (header, length) = ([len as u8 + 1], [member.len() as u8]);
    if are_integers {
        let mut run = Vec::new();
        for old in Small::of(body) {
            old.with_bytes(|digits| run.extend([digits.len() as u8].iter().chain(digits)));
        }
        body.splice(0..body.len(), &[&header, &run, &length, member]);
    } else {
        body.splice(body.len()..body.len(), &[&length, member]);
        body.bytes_mut()[0] = header[0];
    }
    Insertion::Added
}

/// Takes out the member at `range`, as [`Small`] gave it.
#[inline]
pub(super) fn remove(body: &mut Packed, range: Range<usize>) {
    if let Small::Strings { len, .. } = Small::of(body) {
        body.bytes_mut()[0] = len - 1;
    }
    body.splice(HEADER_BYTES + range.start..HEADER_BYTES + range.end, &[]);
}

/// The set must be empty or one of integers.
#[inline]
fn insert_integer(body: &mut Packed, number: i64) -> Insertion {
    let (needed, digits) = (width_of(number), number.to_le_bytes());
    match Small::of(body) {
        Small::Integers { width, bytes } if needed <= width => {
            let Err(index) = search(bytes, width, number) else { return Insertion::Present };
            let at = HEADER_BYTES + index * width;
            body.splice(at..at, &[&digits[..width]]);
        }
        narrower => {
            let mut widened = Vec::with_capacity(narrower.len() * needed);
            for old in narrower.filter_map(Member::integer) {
                widened.extend_from_slice(&old.to_le_bytes()[..needed]);
            }
            // What did not fit lies beyond all the others.
            let (new, old) = (&digits[..needed], &widened[..]);
            let (low, high) = if number < 0 { (new, old) } else { (old, new) };
            body.splice(0..body.len(), &[&[MAX_STRINGS + needed as u8], low, high]);
        }
    }
    Insertion::Added
}

#[inline]
fn width_of(number: i64) -> usize {
    let magnitude_bits = i64::BITS - (number ^ number >> 63).leading_zeros();
    magnitude_bits as usize / 8 + 1
}

/// A little-endian signed integer of any width.
#[inline(always)]
fn read(bytes: &[u8]) -> i64 {
    let unused_bits = 8 * (size_of::<i64>() - bytes.len());
    let number = bytes.iter().rev().fold(0, |high, &byte| high << 8 | i64::from(byte));
    number << unused_bits >> unused_bits
}

/// The index of `number`, or else the one that it would get.
#[inline]
fn search(bytes: &[u8], width: usize, number: i64) -> Result<usize, usize> {
    fn at<const WIDTH: usize>(bytes: &[u8], number: i64) -> Result<usize, usize> {
        bytes.as_chunks::<WIDTH>().0.binary_search_by_key(&number, |bytes| read(bytes))
    }
    let by_width =
        const { &[at::<1>, at::<2>, at::<3>, at::<4>, at::<5>, at::<6>, at::<7>, at::<8>] };
    by_width[width - 1](bytes, number)
}
