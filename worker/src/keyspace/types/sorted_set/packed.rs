//! Members with their scores, one after another in ascending order.
//!
//! ```text
//! a packed value  | count: 1 | member | member | ... |     no bytes at all when it is new
//! a member        | form: 1 | name: bytes | the score's bytes, as many as the form says |
//! ```
//!
//! A run of such members is also a field of a stored change, so their layout never changes.

use std::ops::Range;

use super::Member;
use crate::codec::{Decoder, Malformed};
use crate::keyspace::types::editor::Packed;
use crate::store::packed::Number;

pub(super) const MAX_MEMBERS: usize = 128;
pub(super) const MAX_NAME_BYTES: usize = 64;

/// The form of a double. A lesser form is the length of a whole number, with its sign lowest.
const DOUBLE: u8 = 8;
/// From here on the form is itself the score, and this one is zero.
const ZERO: u8 = 9;
const MAX_WHOLE: f64 = (1u64 << 53) as f64;

/// A member whose score has not been worked out.
#[derive(Clone, Copy)]
struct Stored<'a> {
    form: u8,
    name: &'a [u8],
    digits: &'a [u8],
}

impl<'a> Stored<'a> {
    #[inline(always)]
    fn read(run: &mut Decoder<'a>) -> Result<Self, Malformed> {
        let (form, name) = (run.byte()?, run.bytes()?);
        Ok(Self { form, name, digits: run.take(if form < ZERO { form.into() } else { 0 })? })
    }

    #[inline]
    fn member(self) -> Member<'a> {
        let bits = self.digits.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let score = match self.form {
            ZERO.. => (self.form - ZERO).into(),
            DOUBLE => f64::from_bits(bits),
            _ => ((bits >> 1) as i64 ^ -((bits & 1) as i64)) as f64,
        };
        Member { score, name: self.name }
    }
}

/// Shows `write` the parts that make up `member`.
#[inline]
fn encode(Member { score, name }: Member, write: impl FnOnce([&[u8]; 4])) {
    let whole = score as i64;
    let (form, bits, len) = if whole as f64 != score || score.abs() > MAX_WHOLE {
        (DOUBLE, score.to_bits(), DOUBLE)
    } else if let Some(form) = u8::try_from(whole).ok().and_then(|small| small.checked_add(ZERO)) {
        (form, 0, 0)
    } else {
        let bits = (whole << 1 ^ whole >> 63) as u64;
        let len = bits.ilog2() as u8 / 8 + 1;
        (len, bits, len)
    };
    write([&[form], &Number::length_of(name), name, &bits.to_le_bytes()[..len.into()]]);
}

/// Members that are to be added in one go.
#[derive(Default)]
pub(crate) struct Run {
    pub(super) bytes: Vec<u8>,
    pub(super) len: usize,
}

impl Run {
    /// Adds a member that comes after all the others and has a name of its own.
    #[inline]
    pub(crate) fn push(&mut self, member: Member) {
        encode(member, |parts| parts.iter().for_each(|part| self.bytes.extend_from_slice(part)));
        self.len += 1;
    }

    /// How much of the log it takes.
    pub(crate) fn stored_bytes(&self) -> usize {
        self.bytes.len()
    }
}

impl<'a> FromIterator<Member<'a>> for Run {
    fn from_iter<I: IntoIterator<Item = Member<'a>>>(members: I) -> Self {
        let mut run = Self::default();
        members.into_iter().for_each(|member| run.push(member));
        run
    }
}

/// Checks a run that was read from a file, and says how many members it has.
pub(super) fn check(run: &[u8]) -> Result<usize, Malformed> {
    let (mut unread, mut last, mut len) = (Decoder(run), None, 0);
    while !unread.is_empty() {
        let member = Stored::read(&mut unread)?.member();
        if member.score.is_nan() || last.replace(member) >= Some(member) {
            return Err(Malformed::MISFIT);
        }
        len += 1;
    }
    Ok(len)
}

/// Each member of a sound run, with the offset at which it starts.
#[inline]
fn stored(run: &[u8]) -> impl Iterator<Item = (usize, Stored<'_>)> + Clone {
    let mut unread = Decoder(run);
    std::iter::from_fn(move || {
        let start = run.len() - unread.0.len();
        Some((start, Stored::read(&mut unread).ok()?))
    })
}

#[inline]
pub(super) fn members(run: &[u8]) -> impl Iterator<Item = Member<'_>> + Clone {
    stored(run).map(|(_, stored)| stored.member())
}

#[inline]
pub(super) fn len(value: &[u8]) -> usize {
    value.first().map_or(0, |&count| count.into())
}

#[inline]
pub(super) fn run(value: &[u8]) -> &[u8] {
    value.get(1..).unwrap_or_default()
}

/// A member of a value.
pub(super) struct Found {
    pub(super) rank: usize,
    pub(super) score: f64,
    /// Where it lies in the value.
    bytes: Range<usize>,
}

#[inline]
pub(super) fn find(value: &[u8], name: &[u8]) -> Option<Found> {
    // Names tend to differ at their end, which spares most of them a call to compare the rest.
    let is_named = |other: &[u8]| other.last() == name.last() && other == name;
    let (rank, (start, found)) =
        stored(run(value)).enumerate().find(|(_, (_, stored))| is_named(stored.name))?;
    let len = 1 + Number::length_of(name).len() + name.len() + found.digits.len();
    Some(Found { rank, score: found.member().score, bytes: 1 + start..1 + start + len })
}

/// Puts `member` in its place, and in place of the `old` one that has its name.
#[inline]
pub(super) fn put(value: &mut Packed, member: Member, old: Option<Found>) {
    let next = stored(run(value)).find(|(_, other)| other.member() > member);
    let to = next.map_or(value.len(), |(start, _)| 1 + start);
    encode(member, |parts @ [form, length, name, digits]| match old {
        None if value.is_empty() => value.splice(0..0, &[&[1], form, length, name, digits]),
        None => {
            value.splice(to..to, &parts);
            value.bytes_mut()[0] += 1;
        }
        // Rewriting it first and moving it afterwards seldom changes the value's size.
        Some(Found { bytes: old, .. }) => {
            let len: usize = parts.iter().map(|part| part.len()).sum();
            value.splice(old.clone(), &parts);
            if to <= old.start {
                value.bytes_mut()[to..old.start + len].rotate_right(len);
            } else {
                value.bytes_mut()[old.start..to - old.len() + len].rotate_left(len);
            }
        }
    });
}

#[inline]
pub(super) fn remove(value: &mut Packed, found: Found) {
    value.splice(found.bytes, &[]);
    value.bytes_mut()[0] -= 1;
}

pub(super) fn remove_ranks(value: &mut Packed, ranks: Range<usize>) {
    let offset = |rank| stored(run(value)).nth(rank).map_or(value.len(), |(start, _)| 1 + start);
    value.splice(offset(ranks.start)..offset(ranks.end), &[]);
    value.bytes_mut()[0] -= ranks.len() as u8;
}

/// The members of a range of a value's ranks, which can be walked from either end.
pub(super) struct Members<'a> {
    run: &'a [u8],
    ranks: Range<usize>,
    starts: [u16; MAX_MEMBERS],
}

impl<'a> Members<'a> {
    #[inline]
    pub(super) fn new(value: &'a [u8], ranks: Range<usize>) -> Self {
        let (run, mut starts) = (run(value), [0; _]);
        starts[..ranks.end]
            .iter_mut()
            .zip(stored(run))
            .for_each(|(to, (start, _))| *to = start as u16);
        Self { run, ranks, starts }
    }

    #[inline]
    fn at(&self, rank: usize) -> Option<Member<'a>> {
        members(&self.run[self.starts[rank].into()..]).next()
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.ranks.next().and_then(|rank| self.at(rank))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Members<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.ranks.next_back().and_then(|rank| self.at(rank))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_score_takes_its_shortest_form_and_reads_back() {
        let sizes = [(0.0, 0), (246.0, 0), (-1.0, 1), (-128.0, 1), (247.0, 2), (1.8e12, 6)];
        let edges = [(-MAX_WHOLE, 7), (MAX_WHOLE, 7), (1e17, 8), (0.5, 8), (f64::INFINITY, 8)];
        for (score, bytes) in sizes.into_iter().chain(edges) {
            let member = Member { score, name: b"a" };
            let run = Run::from_iter([member]).bytes;
            assert_eq!((run.len() - 3, members(&run).next()), (bytes, Some(member)), "{score}");
        }
    }

    #[test]
    fn a_run_that_is_cut_short_out_of_order_or_not_a_number_is_refused() {
        let run = |scores: [f64; 2]| {
            Run::from_iter(scores.map(|score| Member { score, name: b"a" })).bytes
        };
        assert_eq!(check(&run([1.0, 1.5])), Ok(2));
        assert!(check(&run([1.0, 1.5])[..10]).is_err());
        assert!(
            [[2.0, 1.0], [1.0, 1.0], [1.0, f64::NAN]]
                .iter()
                .all(|&scores| check(&run(scores)).is_err())
        );
    }
}
