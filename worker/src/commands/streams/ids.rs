//! Reads entry ids from arguments, and writes ids and entries into replies.

use ruvio_shared::resp::parse_integer;

use crate::commands::prelude::*;
use crate::keyspace::types::stream::{Id, StreamEntry};

const INVALID_ID: CommandError =
    CommandError::new("ERR Invalid stream ID specified as stream command argument");
/// Redis reads no longer id, even one that is mostly leading zeros.
const MAX_ID_BYTES: usize = 127;
/// So many digits cannot overflow.
const SAFE_DIGITS: usize = 19;

/// What follows the milliseconds of an id.
pub(super) enum Sequence {
    Given(u64),
    Missing,
    /// `*`, for the stream to choose.
    Free,
}

#[inline]
pub(super) fn split(text: &[u8]) -> Result<(u64, Sequence), CommandError> {
    let (ms, rest) = leading_digits(text);
    match (ms, rest) {
        (Some(ms), []) => return Ok((ms, Sequence::Missing)),
        (Some(ms), [b'-', rest @ ..]) => {
            if let (Some(sequence), []) = leading_digits(rest) {
                return Ok((ms, Sequence::Given(sequence)));
            }
        }
        _ => {}
    }
    split_unusual(text).ok_or(INVALID_ID)
}

#[inline]
fn leading_digits(text: &[u8]) -> (Option<u64>, &[u8]) {
    let digits = text.iter().take(SAFE_DIGITS).take_while(|byte| byte.is_ascii_digit());
    let (number, len) = digits
        .fold((0, 0), |(number, len), digit| (number * 10 + u64::from(digit - b'0'), len + 1));
    ((len > 0).then_some(number), &text[len..])
}

fn split_unusual(text: &[u8]) -> Option<(u64, Sequence)> {
    // As a C string, it ends at a zero byte.
    let text = text.split(|&byte| byte == 0).next().filter(|_| text.len() <= MAX_ID_BYTES)?;
    let mut parts = text.splitn(2, |&byte| byte == b'-');
    let ms = c_number(parts.next()?)?;
    Some(match parts.next() {
        None => (ms, Sequence::Missing),
        Some(b"*") => (ms, Sequence::Free),
        Some(sequence) => (ms, Sequence::Given(c_number(sequence)?)),
    })
}

/// Redis refuses a plain negative number, and leaves the rest to C's `strtoull`.
fn c_number(text: &[u8]) -> Option<u64> {
    if let Some(number) = parse_integer(text) {
        return number.try_into().ok();
    }
    let text =
        str::from_utf8(text).ok()?.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    match text.strip_prefix('-').filter(|digits| !digits.starts_with('+')) {
        Some(digits) => digits.parse().ok().map(u64::wrapping_neg),
        None => text.parse().ok(),
    }
}

#[inline]
fn complete(text: &[u8], missing_sequence: u64) -> Result<Id, CommandError> {
    match split(text)? {
        (ms, Sequence::Given(sequence)) => Ok(Id { ms, sequence }),
        (ms, Sequence::Missing) => Ok(Id { ms, sequence: missing_sequence }),
        (_, Sequence::Free) => Err(INVALID_ID),
    }
}

/// `ms-sequence`, or `ms` for the first id of that time.
#[inline]
pub(super) fn exact(text: &[u8]) -> Result<Id, CommandError> {
    complete(text, 0)
}

/// The same, or `-` or `+` for the ends.
#[inline]
pub(super) fn bound(text: &[u8], missing_sequence: u64) -> Result<Id, CommandError> {
    match text {
        b"-" => Ok(Id::ZERO),
        b"+" => Ok(Id::MAX),
        _ => complete(text, missing_sequence),
    }
}

/// The first id of a range. `(` leaves out the one that is named.
#[inline]
pub(super) fn start(text: &[u8]) -> Result<Id, CommandError> {
    let Some(text) = text.strip_prefix(b"(") else { return bound(text, 0) };
    exact(text)?.next().ok_or(CommandError::new("ERR invalid start ID for the interval"))
}

#[inline]
pub(super) fn end(text: &[u8]) -> Result<Id, CommandError> {
    let Some(text) = text.strip_prefix(b"(") else { return bound(text, u64::MAX) };
    let id = complete(text, u64::MAX)?;
    id.previous().ok_or(CommandError::new("ERR invalid end ID for the interval"))
}

/// Checks every id before it gives any, so that a bad one stops a command before its first change.
#[inline]
pub(super) fn all(texts: &[&[u8]]) -> Result<impl ExactSizeIterator<Item = Id>, CommandError> {
    texts.iter().try_for_each(|text| exact(text).map(drop))?;
    Ok(texts.iter().map(|text| exact(text).expect("it was checked")))
}

/// The parts of replies that only streams have.
pub(super) trait StreamReply {
    fn id(&mut self, id: Id);

    /// The entry's id and fields, in an array that the caller fills with `more` items.
    fn entry_and(&mut self, entry: StreamEntry, more: usize);

    /// An array of them, cut short if the reply grows too long.
    fn entries<'a>(&mut self, entries: impl Iterator<Item = StreamEntry<'a>>);

    #[inline]
    fn entry(&mut self, entry: StreamEntry) {
        self.entry_and(entry, 0);
    }
}

impl StreamReply for Reply<'_> {
    #[inline]
    fn id(&mut self, id: Id) {
        self.bulk(id.print(&mut [0; _]));
    }

    #[inline]
    fn entry_and(&mut self, StreamEntry { id, fields }: StreamEntry, more: usize) {
        self.array(2 + more);
        self.id(id);
        self.array(2 * fields.len());
        for [name, value] in fields {
            self.field(name).bulk(value);
        }
    }

    #[inline]
    fn entries<'a>(&mut self, entries: impl Iterator<Item = StreamEntry<'a>>) {
        self.counted(Reply::array, |reply| {
            entries.map_while(|entry| (!reply.overflowed()).then(|| reply.entry(entry))).count()
        });
    }
}
