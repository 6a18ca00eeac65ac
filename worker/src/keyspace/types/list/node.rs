//! One link of a big list: a [`Run`] in a buffer that may have room at either end of it.
//!
//! ```text
//! | room | laces | room | bytes | room |
//! ```
//!
//! Pushing and popping move nothing. When the room runs out, the run is copied to a buffer where
//! laces and bytes get room in the proportion in which they have used it.

use std::ops::Range;

use allocator_api2::boxed::Box;

use super::End;
use super::run::Run;
use crate::store::Effort;
use crate::store::slab::InSlab;

/// The most that a node holds, unless that is a single item.
pub(super) const NODE_BYTES: usize = 8 << 10;

pub(super) struct Node {
    /// The position of its first item. Only the difference between two positions means anything.
    pub(super) first: isize,
    /// In the slab, which returns the pages of a freed list a few at a time.
    buffer: Box<[u8], InSlab>,
    laces: Span,
    bytes: Span,
    count: u32,
}

/// A part of the buffer. No item is longer than 2 GiB.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

/// Bytes to spare at each end of a run.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub(super) front: usize,
    pub(super) back: usize,
}

impl Span {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Appends `parts` to `buffer` with `room` around them.
    fn write<'a>(buffer: &mut Vec<u8>, parts: impl Iterator<Item = &'a [u8]>, room: Room) -> Self {
        let start = buffer.len() + room.front;
        buffer.resize(start, 0);
        parts.for_each(|part| buffer.extend_from_slice(part));
        let end = buffer.len();
        buffer.resize(end + room.back, 0);
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    fn grow(&mut self, end: End, part: &[u8], buffer: &mut [u8]) {
        let len = part.len() as u32;
        let added = match end {
            End::Front => Self { start: self.start - len, end: self.start },
            End::Back => Self { start: self.end, end: self.end + len },
        };
        match (&mut buffer[added.range()], part) {
            // Most items have one lace, which is not worth a call to copy.
            ([to], [byte]) => *to = *byte,
            (to, _) => to.copy_from_slice(part),
        }
        *self = Self { start: self.start.min(added.start), end: self.end.max(added.end) };
    }

    #[inline]
    fn shrink_to(&mut self, end: End, len: usize) {
        match end {
            End::Front => self.start = self.end - len as u32,
            End::Back => self.end = self.start + len as u32,
        }
    }
}

impl Node {
    /// A node of `runs` joined.
    pub(super) fn new(first: isize, runs: &[Run], room: Room) -> Self {
        let total = |measure: fn(&Run) -> usize| runs.iter().map(measure).sum::<usize>();
        let (lace_count, size) = (total(|run| run.laces.len()), total(|run| run.size()));
        let share = |room: usize| (room * lace_count).div_ceil(size.max(1));
        let lace_room = Room { front: share(room.front), back: share(room.back) };
        let byte_room =
            Room { front: room.front - lace_room.front, back: room.back - lace_room.back };

        let mut buffer = Vec::with_capacity(room.front + size + room.back);
        let laces = Span::write(&mut buffer, runs.iter().map(|run| run.laces), lace_room);
        let bytes = Span::write(&mut buffer, runs.iter().map(|run| run.bytes), byte_room);
        Self {
            first,
            buffer: buffer[..].into(),
            laces,
            bytes,
            count: total(|run| run.count) as u32,
        }
    }

    #[inline]
    pub(super) fn run(&self) -> Run<'_> {
        let (laces, bytes) = (&self.buffer[self.laces.range()], &self.buffer[self.bytes.range()]);
        Run { laces, bytes, count: self.len() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.count as usize
    }

    /// The position after its last item.
    #[inline]
    pub(super) fn end(&self) -> isize {
        self.first + self.count as isize
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.laces.range().len() + self.bytes.range().len()
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Moves the buffer if its page should be emptied.
    pub(super) fn defragment(&mut self, effort: &mut Effort) {
        if effort.picks(self.buffer.as_ptr()) {
            self.buffer = Box::from(&*self.buffer);
        }
    }

    /// Adds `item` if there is room for it at `end`, and says whether there was.
    #[inline]
    pub(super) fn try_push(&mut self, end: End, item: Run) -> bool {
        let middle = self.laces.end..self.bytes.start;
        let (lace_room, byte_room) = match end {
            End::Front => (self.laces.start as usize, middle.len()),
            End::Back => (middle.len(), self.capacity() - self.bytes.end as usize),
        };
        if item.laces.len() > lace_room || item.bytes.len() > byte_room {
            return false;
        }
        self.laces.grow(end, item.laces, &mut self.buffer);
        self.bytes.grow(end, item.bytes, &mut self.buffer);
        self.count += 1;
        self.first -= isize::from(end == End::Front);
        true
    }

    #[inline]
    pub(super) fn pop(&mut self, end: End, count: usize) {
        let mut kept = self.run();
        (0..count).for_each(|_| _ = end.next(&mut kept));
        let (laces, bytes) = (kept.laces.len(), kept.bytes.len());
        self.laces.shrink_to(end, laces);
        self.bytes.shrink_to(end, bytes);
        self.count -= count as u32;
        self.first += if end == End::Front { count as isize } else { 0 };
    }

    /// The bytes of an item, to be overwritten.
    #[inline]
    pub(super) fn item_mut(&mut self, index: usize) -> &mut [u8] {
        let [before, item, _] = self.run().around(index..index + 1);
        let (offset, len) = (before.bytes.len(), item.bytes.len());
        &mut self.buffer[self.bytes.range()][offset..][..len]
    }
}
