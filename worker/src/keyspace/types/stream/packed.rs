//! A stream that lies in its key's entry: a header of numbers, then its only node.
//!
//! ```text
//! | base id | last id, as an offset from it | added | greatest deleted id | outline | node |
//! ```
//!
//! A stream that has had no change yet has no bytes at all.

use std::ops::Range;

use super::super::editor::Packed;
use super::fields::WHOLE;
use super::node::{Buffer, Fill, MAX_NODE_BYTES, Node, NodeMut, Outline};
use super::{Change, Counters, Entries, Id, StreamEntry};
use crate::codec::{Decoder, Encode};

const HEADER_NUMBERS: usize = 9;
const MAX_HEADER_BYTES: usize = HEADER_NUMBERS * 10;

/// More than any entry that a node has room for.
static BLANK: [u8; 2 * MAX_NODE_BYTES] = [0; _];

#[inline]
pub(super) fn entries(bytes: &[u8]) -> Entries<'_> {
    let (counters, node) = read(bytes);
    Entries::packed(counters, node)
}

#[inline]
pub(super) fn read(bytes: &[u8]) -> (Counters, Node<'_>) {
    let (mut unread, mut numbers) = (Decoder(bytes), [0; HEADER_NUMBERS]);
    if !bytes.is_empty() {
        numbers.fill_with(|| unread.number().expect(WHOLE));
    }
    let [ms, sequence, last_ms, last_sequence, added, deleted_ms, deleted_sequence, len, last_at] =
        numbers;
    let (base, max_deleted) =
        (Id { ms, sequence }, Id { ms: deleted_ms, sequence: deleted_sequence });
    let counters = Counters { last_id: base.plus([last_ms, last_sequence]), added, max_deleted };
    let outline = Outline { len: len as u32, last_at: last_at as u32 };
    (counters, Node { base, outline, bytes: unread.0 })
}

/// Makes `change`, unless the stream must be big for it.
#[inline]
pub(super) fn try_make(packed: &mut Packed, change: Change) -> bool {
    let (counters, node) = read(packed);
    let (header_len, mut outline) = (packed.len() - node.bytes.len(), node.outline);
    let base = match change {
        Change::Add { id, fields } | Change::Insert { id, fields } => {
            let base = if node.len() == 0 { id } else { node.base };
            if id < base || !node.has_room(fields) {
                return false;
            }
            base
        }
        _ => node.base,
    };
    let buffer = &mut AfterHeader { packed, header_len };
    let mut node = NodeMut { base, outline: &mut outline, buffer };
    match change {
        Change::Add { id, fields } | Change::Insert { id, fields } => {
            node.insert(StreamEntry { id, fields });
        }
        Change::Delete { id } | Change::Evict { id } => _ = node.remove(id, id),
        Change::Trim { through } => _ = node.remove(Id::ZERO, through),
        Change::SetCounters { .. } => {}
        _ => return false,
    }
    write_header(packed, header_len, counters.after(change), base, outline);
    true
}

#[inline]
fn write_header(
    packed: &mut Packed,
    old_len: usize,
    counters: Counters,
    base: Id,
    outline: Outline,
) {
    let Counters { last_id, added, max_deleted } = counters;
    let base = if outline.len == 0 { last_id } else { base };
    let [last_ms, last_sequence] = last_id.offset_from(base);
    let mut header = [0; MAX_HEADER_BYTES];
    let mut unwritten = Fill(&mut header);
    unwritten.number(base.ms).number(base.sequence).number(last_ms).number(last_sequence);
    unwritten.number(added).number(max_deleted.ms).number(max_deleted.sequence);
    unwritten.number(outline.len.into()).number(outline.last_at.into());
    let len = MAX_HEADER_BYTES - unwritten.0.len();
    packed.splice(0..old_len, &[&header[..len]]);
}

struct AfterHeader<'a, 'b> {
    packed: &'a mut Packed<'b>,
    header_len: usize,
}

impl Buffer for AfterHeader<'_, '_> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.packed[self.header_len..]
    }

    #[inline]
    fn open_gap(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let start = self.header_len + range.start;
        self.packed.splice(start..start + range.len(), &[&BLANK[..len]]);
        &mut self.packed.bytes_mut()[start..start + len]
    }
}
