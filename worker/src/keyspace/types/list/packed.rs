//! A small list inside its entry: one [`Run`] with no room to spare.
//!
//! ```text
//! | how many laces: 2 | laces | bytes |
//! ```
//!
//! A new list has no bytes at all. An edit resizes the entry once, among the bytes, and rotates the
//! laces concerned to or from there.

use std::ops::Range;

use super::run::Run;
use crate::keyspace::Limits;
use crate::keyspace::types::editor::Packed;

const HEADER_BYTES: usize = size_of::<u16>();

#[inline]
pub(super) fn run(packed: &[u8]) -> Run<'_> {
    let Some((header, rest)) = packed.split_first_chunk() else { return Run::default() };
    let (laces, bytes) = rest.split_at(u16::from_ne_bytes(*header).into());
    Run::new(laces, bytes)
}

#[inline]
pub(super) fn is_empty(packed: &[u8]) -> bool {
    packed.len() <= HEADER_BYTES
}

/// Whether a list stays packed when `item` takes the place of `replaced` of its items.
#[inline]
pub(super) fn fits(list: Run, replaced: usize, item: Run, limits: Limits) -> bool {
    list.count - replaced < limits.list_entries
        && item.bytes.len() <= limits.list_value_bytes
        && u16::try_from(list.laces.len() + item.laces.len()).is_ok()
}

#[inline]
pub(super) fn insert(packed: &mut Packed, index: usize, item: Run) {
    if packed.is_empty() {
        let header = (item.laces.len() as u16).to_ne_bytes();
        return packed.splice(0..0, &[&header, item.laces, item.bytes]);
    }
    let list = run(packed);
    let (lace_count, between) = (list.laces.len(), between(list, list.split_at(index).0));
    packed.splice(between.end..between.end, &[item.laces, item.bytes]);
    let body = packed.bytes_mut();
    body[between.start..between.end + item.laces.len()].rotate_right(item.laces.len());
    set_lace_count(body, lace_count + item.laces.len());
}

#[inline]
pub(super) fn remove(packed: &mut Packed, range: Range<usize>) {
    let list = run(packed);
    let [before, removed, _] = list.around(range);
    let (lace_count, between) = (list.laces.len(), between(list, before));
    let (laces, bytes) = (removed.laces.len(), removed.bytes.len());
    let body = packed.bytes_mut();
    body[between.clone()].rotate_left(laces);
    set_lace_count(body, lace_count - laces);
    packed.splice(between.end - laces..between.end + bytes, &[]);
}

#[inline]
pub(super) fn replace(packed: &mut Packed, index: usize, item: Run) {
    let list = run(packed);
    let [before, old, _] = list.around(index..index + 1);
    if old.bytes.len() == item.bytes.len() {
        let start = between(list, before).end;
        packed.bytes_mut()[start..][..item.bytes.len()].copy_from_slice(item.bytes);
    } else {
        remove(packed, index..index + 1);
        insert(packed, index, item);
    }
}

/// From where the laces of `front` end to where its bytes end.
#[inline]
fn between(list: Run, front: Run) -> Range<usize> {
    HEADER_BYTES + front.laces.len()..HEADER_BYTES + list.laces.len() + front.bytes.len()
}

#[inline]
fn set_lace_count(body: &mut [u8], count: usize) {
    body[..HEADER_BYTES].copy_from_slice(&(count as u16).to_ne_bytes());
}
