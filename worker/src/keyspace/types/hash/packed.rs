//! The bytes of a small hash: a header, then its fields in the order in which they were added.
//!
//! ```text
//! header  | twice the number of fields, plus one if any has had a deadline |
//! field   | twice the name's length, plus one if a deadline follows | deadline | name | value |
//! ```
//!
//! Numbers are LEB128, and a value stands behind its length. A new hash has no bytes at all.

use std::ops::Range;

use super::Field;
use crate::codec::{Decoder, Malformed};
use crate::keyspace::UnixMs;
use crate::keyspace::types::editor::Packed;
use crate::store::packed::Number;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) len: usize,
    pub(super) is_timed: bool,
    /// How many bytes it takes.
    size: usize,
}

impl Header {
    #[inline]
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut unread = Decoder(bytes);
        let number = unread.number().unwrap_or(0);
        let size = bytes.len() - unread.0.len();
        Self { len: (number >> 1) as usize, is_timed: number & 1 == 1, size }
    }

    #[inline]
    fn to_number(self) -> Number {
        Number::new((self.len as u64) << 1 | u64::from(self.is_timed))
    }

    #[inline]
    fn write(self, packed: &mut Packed) {
        packed.splice(0..self.size, &[&self.to_number()]);
    }
}

#[inline]
pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = Field<'_>> {
    placed_fields(bytes).map(|(_, field)| field)
}

/// The field with `name`, and the bytes that it takes.
#[inline]
pub(super) fn find<'a>(bytes: &'a [u8], name: &[u8]) -> Option<(Range<usize>, Field<'a>)> {
    // Names of one length tend to differ at the end, which saves a call to compare them.
    placed_fields(bytes).find(|(_, field)| field.name.last() == name.last() && field.name == name)
}

#[inline]
fn placed_fields(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Field<'_>)> {
    let mut unread = Decoder(&bytes[Header::of(bytes).size..]);
    std::iter::from_fn(move || {
        let start = bytes.len() - unread.0.len();
        let field = (start < bytes.len()).then(|| read(&mut unread).expect("a field is whole"))?;
        Some((start..bytes.len() - unread.0.len(), field))
    })
}

#[inline(always)]
fn read<'a>(unread: &mut Decoder<'a>) -> Result<Field<'a>, Malformed> {
    let number = unread.number()?;
    let deadline = if number & 1 == 1 { Some(unread.number()?) } else { None };
    Ok(Field { name: unread.take((number >> 1) as usize)?, value: unread.bytes()?, deadline })
}

/// Writes `field` over `range`, after the bytes `before`.
#[inline]
fn write(packed: &mut Packed, range: Range<usize>, before: &[u8], field: Field) {
    let Field { name, value, deadline } = field;
    let (name_len, deadline) = (name_length(name, deadline), deadline.map(Number::new));
    let deadline = deadline.as_deref().unwrap_or_default();
    packed.splice(range, &[before, &name_len, deadline, name, &Number::length_of(value), value]);
}

#[inline]
fn name_length(name: &[u8], deadline: Option<UnixMs>) -> Number {
    Number::new((name.len() as u64) << 1 | u64::from(deadline.is_some()))
}

#[inline]
pub(super) fn push(packed: &mut Packed, field: Field) {
    let mut header = Header::of(packed);
    header.len += 1;
    header.is_timed |= field.deadline.is_some();
    if packed.is_empty() {
        return write(packed, 0..0, &header.to_number(), field);
    }
    write(packed, packed.len()..packed.len(), &[], field);
    header.write(packed);
}

/// Overwrites the field that takes `range`.
#[inline]
pub(super) fn replace(packed: &mut Packed, range: Range<usize>, field: Field) {
    let old = read(&mut Decoder(&packed[range.clone()])).expect("a field is whole");
    if old.deadline == field.deadline && old.value.len() == field.value.len() {
        let start = range.end - field.value.len();
        return packed.bytes_mut()[start..range.end].copy_from_slice(field.value);
    }
    write(packed, range, &[], field);
    note_deadline(packed, field.deadline);
}

/// Changes the deadline of the field that takes `range`.
pub(super) fn set_deadline(packed: &mut Packed, range: Range<usize>, deadline: Option<UnixMs>) {
    let old = read(&mut Decoder(&packed[range.clone()])).expect("a field is whole");
    let kept_len = old.name.len() + Number::length_of(old.value).len() + old.value.len();
    let (name_len, number) = (name_length(old.name, deadline), deadline.map(Number::new));
    let parts = [&name_len, number.as_deref().unwrap_or_default()];
    packed.splice(range.start..range.end - kept_len, &parts);
    note_deadline(packed, deadline);
}

#[inline]
fn note_deadline(packed: &mut Packed, deadline: Option<UnixMs>) {
    if deadline.is_some() {
        Header { is_timed: true, ..Header::of(packed) }.write(packed);
    }
}

/// Removes the field that takes `range`.
#[inline]
pub(super) fn remove(packed: &mut Packed, range: Range<usize>) {
    let header = Header::of(packed);
    packed.splice(range, &[]);
    Header { len: header.len - 1, ..header }.write(packed);
}

/// Removes up to `budget` fields whose deadline is earlier than `before`, and counts them.
pub(super) fn drop_expired(
    packed: &mut Packed,
    before: UnixMs,
    budget: usize,
    mut visit: impl FnMut(&[u8]),
) -> usize {
    let expired = placed_fields(packed).filter(|(_, field)| !field.is_alive(before));
    let dropped = expired.take(budget).inspect(|(_, field)| visit(field.name));
    let ranges = Vec::from_iter(dropped.map(|(range, _)| range));
    if !ranges.is_empty() {
        let header = Header::of(packed);
        ranges.iter().rev().for_each(|range| packed.splice(range.clone(), &[]));
        Header { len: header.len - ranges.len(), ..header }.write(packed);
    }
    ranges.len()
}
