//! A run of neighbouring entries in one buffer.
//!
//! ```text
//! node     | length | count | names of the entry that began it | entry | entry | ...
//! entry    | 2 × length, plus 1 if it has other names | id, as an offset from the base | fields |
//! fields   | values, the last without its length |   or   | count | name | value | ... |
//! ```
//!
//! No entry depends on another, so any can be cut out or put back. Invariant: ids ascend from the
//! base, and a node without entries has no bytes.

use std::ops::Range;

use super::fields::WHOLE;
use super::{Fields, Id};
use crate::codec::{Decoder, Encode, leb128};

/// These two are Redis's, so that a trim by whole nodes leaves about as much as it does there.
pub(crate) const MAX_NODE_ENTRIES: usize = 100;
pub(super) const MAX_NODE_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct StreamEntry<'a> {
    pub(crate) id: Id,
    pub(crate) fields: Fields<'a>,
}

/// What is kept about a node beside its bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Outline {
    pub(super) len: u32,
    /// Where the last entry starts.
    pub(super) last_at: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) base: Id,
    pub(super) outline: Outline,
    pub(super) bytes: &'a [u8],
}

impl<'a> Node<'a> {
    #[inline]
    pub(super) fn len(self) -> usize {
        self.outline.len as usize
    }

    #[inline]
    pub(super) fn has_room(self, fields: Fields) -> bool {
        self.len() < MAX_NODE_ENTRIES && self.bytes.len() + fields.bytes() < MAX_NODE_BYTES
    }

    #[inline]
    pub(super) fn walk(self) -> Walk<'a> {
        let mut unread = Decoder(self.bytes);
        let mut names = Decoder(unread.bytes().expect(WHOLE));
        let name_count = names.number().expect(WHOLE) as usize;
        Walk { base: self.base, end: self.bytes.len(), name_count, names, unread }
    }

    #[inline]
    pub(super) fn walk_at(self, offset: usize) -> Walk<'a> {
        Walk { unread: Decoder(&self.bytes[offset..]), ..self.walk() }
    }

    /// The entries from `start` on.
    #[inline]
    pub(super) fn walk_from(self, start: Id) -> Walk<'a> {
        let mut walk = self.walk();
        if start > self.base {
            let (target, mut ahead) = (start.offset_from(self.base), walk);
            while ahead.step().is_some_and(|(offset, ..)| offset < target) {
                walk.unread = ahead.unread;
            }
        }
        walk
    }

    #[inline]
    pub(super) fn last(self) -> StreamEntry<'a> {
        self.walk_at(self.outline.last_at as usize).next().expect(WHOLE)
    }
}

/// A node's entries from some point on.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub(super) base: Id,
    end: usize,
    name_count: usize,
    names: Decoder<'a>,
    unread: Decoder<'a>,
}

impl<'a> Walk<'a> {
    /// Where the next entry starts.
    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.end - self.unread.0.len()
    }

    /// Passes an entry. Gives its offset from the base, whether it has other names, and its fields.
    #[inline(always)]
    fn step(&mut self) -> Option<([u64; 2], bool, Decoder<'a>)> {
        let head = (!self.unread.is_empty()).then(|| self.unread.number().expect(WHOLE))?;
        let mut body = Decoder(self.unread.take(head as usize / 2).expect(WHOLE));
        let offset = [body.number().expect(WHOLE), body.number().expect(WHOLE)];
        Some((offset, head % 2 == 1, body))
    }

    #[inline]
    fn has_names_of(mut self, mut fields: Fields) -> bool {
        self.name_count == fields.len() && fields.all(|[name, _]| self.names.bytes() == Ok(name))
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = StreamEntry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<StreamEntry<'a>> {
        let (offset, has_other_names, mut body) = self.step()?;
        let fields = match has_other_names {
            true => Fields::Listed { len: body.number().expect(WHOLE) as usize, pairs: body },
            false => Fields::Apart { len: self.name_count, names: self.names, values: body },
        };
        Some(StreamEntry { id: self.base.plus(offset), fields })
    }
}

/// Where a node's bytes are kept.
pub(super) trait Buffer {
    fn bytes(&self) -> &[u8];

    /// Replaces `range` with `len` bytes, which the caller fills.
    fn open_gap(&mut self, range: Range<usize>, len: usize) -> &mut [u8];
}

pub(super) struct NodeMut<'a, B> {
    pub(super) base: Id,
    pub(super) outline: &'a mut Outline,
    pub(super) buffer: &'a mut B,
}

impl<B: Buffer> NodeMut<'_, B> {
    /// Puts in an entry whose id is not there and not below the base.
    #[inline]
    pub(super) fn insert(&mut self, entry: StreamEntry) {
        if self.outline.len == 0 {
            self.write_names(entry.fields);
        }
        let node = self.node();
        let is_last = node.len() == 0 || node.last().id < entry.id;
        let at = if is_last { node.bytes.len() } else { node.walk_from(entry.id).offset() };
        let has_other_names = !node.walk().has_names_of(entry.fields);

        let mut body = Measure(0);
        write_body(&mut body, entry, self.base, has_other_names);
        let head = 2 * body.0 as u64 + u64::from(has_other_names);
        let len = body.number(head).0;
        let mut gap = Fill(self.buffer.open_gap(at..at, len));
        write_body(gap.number(head), entry, self.base, has_other_names);

        self.outline.len += 1;
        self.outline.last_at = if is_last { at as u32 } else { self.outline.last_at + len as u32 };
    }

    /// Cuts out the entries from `first` through `last`, and counts them.
    pub(super) fn remove(&mut self, first: Id, last: Id) -> usize {
        let mut walk = self.node().walk_from(first);
        let (mut cut, mut count) = (walk.offset()..walk.offset(), 0);
        while walk.next().is_some_and(|entry| entry.id <= last) {
            (cut.end, count) = (walk.offset(), count + 1);
        }
        self.outline.len -= count;
        let cut = if self.outline.len == 0 { 0..self.buffer.bytes().len() } else { cut };
        self.buffer.open_gap(cut.clone(), 0);
        self.outline.last_at = match self.outline.len {
            0 => 0,
            _ if cut.end <= self.outline.last_at as usize => {
                self.outline.last_at - cut.len() as u32
            }
            len => {
                let mut walk = self.node().walk();
                (1..len).for_each(|_| _ = walk.step());
                walk.offset() as u32
            }
        };
        count as usize
    }

    #[inline]
    fn node(&self) -> Node<'_> {
        Node { base: self.base, outline: *self.outline, bytes: self.buffer.bytes() }
    }

    fn write_names(&mut self, fields: Fields) {
        fn write(sink: &mut impl Sink, fields: Fields) {
            sink.number(fields.len() as u64);
            fields.for_each(|[name, _]| _ = sink.bytes(name));
        }
        let mut names = Measure(0);
        write(&mut names, fields);
        let len = names.0 as u64;
        write(Fill(self.buffer.open_gap(0..0, names.number(len).0)).number(len), fields);
    }
}

#[inline(always)]
fn write_body(sink: &mut impl Sink, entry: StreamEntry, base: Id, has_other_names: bool) {
    let ([ms, sequence], mut fields) = (entry.id.offset_from(base), entry.fields);
    sink.number(ms).number(sequence);
    if has_other_names {
        sink.number(fields.len() as u64);
        return fields.for_each(|[name, value]| _ = sink.bytes(name).bytes(value));
    }
    while let Some([_, value]) = fields.next() {
        if fields.len() > 0 {
            sink.number(value.len() as u64);
        }
        sink.raw(value);
    }
}

/// Bytes are written twice: once to measure them, then into a gap of that size.
trait Sink {
    fn raw(&mut self, bytes: &[u8]);
}

struct Measure(usize);

pub(super) struct Fill<'a>(pub(super) &'a mut [u8]);

impl Sink for Measure {
    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }
}

impl Sink for Fill<'_> {
    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0.split_off_mut(..bytes.len()).expect("the gap was measured").copy_from_slice(bytes);
    }
}

impl<S: Sink> Encode for S {
    #[inline(always)]
    fn number(&mut self, number: u64) -> &mut Self {
        leb128(number, |byte| self.raw(&[byte]));
        self
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).raw(bytes);
        self
    }
}
