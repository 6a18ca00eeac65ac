//! A key and its value in one allocation, behind one word.
//!
//! ```text
//! the word   | tag: 16 bits | address: 48 bits |
//! short cell | meta | key length: 1 | value length: 1 | key | value |
//! long cell  | meta | 0xff | key length: 4 | value length: 4 | key | value |
//! ```
//!
//! The tag belongs to the table that holds the cell, and `META` bytes to the cell's owner.
//! Invariant: the allocation's capacity is `slab::capacity_for` the bytes drawn above, and all of
//! those are initialised.

use std::num::NonZero;
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

use super::{Effort, Item, prefetch, slab};

const TAG_SHIFT: u32 = 48;
const ADDRESS_MASK: usize = (1 << TAG_SHIFT) - 1;
const LONG: u8 = 0xff;
/// The longest piece that [`Cell::extend_with`] asks for.
pub(crate) const FILL_BYTES: usize = 4 << 10;

pub(crate) struct Cell<const META: usize>(NonNull<u8>);

/// Where the parts of a cell lie.
#[derive(Clone, Copy)]
struct Shape {
    key_start: usize,
    key_len: usize,
    value_len: usize,
}

impl Shape {
    fn value_start(self) -> usize {
        self.key_start + self.key_len
    }

    fn capacity(self) -> usize {
        slab::capacity_for(self.value_start() + self.value_len)
    }
}

impl<const META: usize> Cell<META> {
    const SHORT_HEADER: usize = META + 2;
    const LONG_HEADER: usize = META + 9;

    /// A cell whose value is `parts` joined.
    #[inline]
    pub(crate) fn new(meta: [u8; META], key: &[u8], parts: &[&[u8]]) -> Self {
        let shape = Self::shape_for(key.len(), parts.iter().map(|part| part.len()).sum());
        let start = slab::allocate(shape.capacity());
        // SAFETY: the allocation is fresh and has room for the shape, which these writes fill.
        unsafe {
            start.cast::<[u8; META]>().write(meta);
            Self::write_lengths(start, shape);
            write_parts(start.add(shape.key_start), &[key]);
            write_parts(start.add(shape.value_start()), parts);
        }
        Self::tagged(start, 0)
    }

    /// The owner's bytes. They can change behind a shared reference, as an access time must.
    #[inline]
    pub(crate) fn meta(&self) -> &[std::cell::Cell<u8>; META] {
        // SAFETY: the cell starts with these bytes, no plain reference covers them, and a cell
        // never leaves its thread.
        unsafe { self.start().cast().as_ref() }
    }

    #[inline]
    pub(crate) fn value(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape lies inside the allocation, which is borrowed with `self`.
        unsafe {
            slice::from_raw_parts(self.start().add(shape.value_start()).as_ptr(), shape.value_len)
        }
    }

    #[inline]
    pub(crate) fn value_mut(&mut self) -> &mut [u8] {
        let shape = self.shape();
        // SAFETY: as in `value`, and the borrow is exclusive.
        unsafe {
            slice::from_raw_parts_mut(
                self.start().add(shape.value_start()).as_ptr(),
                shape.value_len,
            )
        }
    }

    /// Replaces `range` of the value with `parts` joined.
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        let len = parts.iter().map(|part| part.len()).sum();
        // SAFETY: the gap is as long as the parts, which cannot borrow from `self`.
        unsafe { write_parts(self.open_gap(range, len), parts) }
    }

    /// The memory that it takes.
    pub(crate) fn capacity(&self) -> usize {
        self.shape().capacity()
    }

    /// Moves it if its page should be emptied, and says whether it did. The tag is kept.
    #[inline]
    pub(crate) fn defragment(&mut self, effort: &mut Effort) -> bool {
        let is_picked = effort.picks(self.start().as_ptr());
        if is_picked {
            let capacity = self.capacity();
            // SAFETY: the capacity follows from the shape, and the old address is overwritten.
            let start = unsafe { slab::reallocate(self.start(), capacity, capacity) };
            self.0 = with_tag(start, self.tag());
        }
        is_picked
    }

    /// Appends `len` zero bytes to the value.
    pub(crate) fn pad(&mut self, len: usize) {
        let end = self.shape().value_len;
        // SAFETY: the gap is `len` bytes long.
        unsafe { self.open_gap(end..end, len).write_bytes(0, len) }
    }

    /// Appends `len` bytes that `fill` computes, given the offset among them of each piece. A piece
    /// is zeroed just before, so the bytes cross from the processor's cache to memory only once.
    pub(crate) fn extend_with(&mut self, len: usize, mut fill: impl FnMut(usize, &mut [u8])) {
        let end = self.shape().value_len;
        // SAFETY: the pieces cover the gap. Should `fill` panic, dropping reads no value.
        let gap = unsafe { self.open_gap(end..end, len) };
        for offset in (0..len).step_by(FILL_BYTES) {
            let piece_len = FILL_BYTES.min(len - offset);
            // SAFETY: the piece lies in the gap, and is initialised before it is borrowed.
            let piece = unsafe {
                gap.add(offset).write_bytes(0, piece_len);
                slice::from_raw_parts_mut(gap.add(offset).as_ptr(), piece_len)
            };
            fill(offset, piece);
        }
    }

    /// Replaces `range` of the value with `len` bytes and returns their address.
    ///
    /// # Safety
    /// The caller must initialise those bytes.
    #[inline]
    unsafe fn open_gap(&mut self, range: Range<usize>, len: usize) -> NonNull<u8> {
        let old = self.shape();
        assert!(
            range.start <= range.end && range.end <= old.value_len,
            "an edit lies inside its value"
        );
        if len != range.len() {
            // SAFETY: the range was just checked, and our caller fills the gap.
            unsafe { self.reshape(old, range.clone(), len) };
        }
        // SAFETY: the value is at least `range.start` bytes long.
        unsafe { self.start().add(self.shape().value_start() + range.start) }
    }

    /// # Safety
    /// `old` is the cell's shape and `range` lies in its value. The caller fills the gap.
    unsafe fn reshape(&mut self, old: Shape, range: Range<usize>, len: usize) {
        let new = Self::shape_for(old.key_len, old.value_len - range.len() + len);
        let head_len = old.key_len + range.start;
        let tail_len = old.value_len - range.end;
        let mut start = self.start();
        // SAFETY: while bytes move, the allocation is large enough for both shapes. The header
        // only grows with the value, so moving the far part first when growing, and last when
        // shrinking, overwrites nothing that is still to be moved.
        unsafe {
            let move_head = |start: NonNull<u8>| {
                if old.key_start != new.key_start {
                    start.add(old.key_start).copy_to(start.add(new.key_start), head_len);
                }
            };
            let move_tail = |start: NonNull<u8>| {
                let to = start.add(new.value_start() + range.start + len);
                start.add(old.value_start() + range.end).copy_to(to, tail_len);
            };
            if new.capacity() > old.capacity() {
                start = slab::reallocate(start, old.capacity(), new.capacity());
            }
            if len > range.len() {
                move_tail(start);
                move_head(start);
            } else {
                move_head(start);
                move_tail(start);
            }
            Self::write_lengths(start, new);
            if new.capacity() < old.capacity() {
                start = slab::reallocate(start, old.capacity(), new.capacity());
            }
        }
        self.0 = with_tag(start, self.tag());
    }

    #[inline]
    fn tagged(start: NonNull<u8>, tag: u16) -> Self {
        assert!(
            start.addr().get() <= ADDRESS_MASK,
            "Linux hands out 48-bit addresses unless asked"
        );
        Self(with_tag(start, tag))
    }

    #[inline]
    fn start(&self) -> NonNull<u8> {
        // SAFETY: what the mask leaves is the allocation's address, which is not zero.
        self.0.map_addr(|word| unsafe { NonZero::new_unchecked(word.get() & ADDRESS_MASK) })
    }

    #[inline]
    fn shape_for(key_len: usize, value_len: usize) -> Shape {
        assert!(u32::try_from(key_len | value_len).is_ok(), "requests are limited to 2 GiB");
        let short = key_len < LONG.into() && value_len <= u8::MAX.into();
        let key_start = if short { Self::SHORT_HEADER } else { Self::LONG_HEADER };
        Shape { key_start, key_len, value_len }
    }

    #[inline]
    fn shape(&self) -> Shape {
        // SAFETY: this reads what `write_lengths` wrote; either header has two bytes after META.
        unsafe {
            let lengths = self.start().add(META);
            let [key_len, value_len] = lengths.cast::<[u8; 2]>().read();
            if key_len != LONG {
                let (key_len, value_len) = (key_len.into(), value_len.into());
                return Shape { key_start: Self::SHORT_HEADER, key_len, value_len };
            }
            let [key_len, value_len] = lengths.add(1).cast::<[u32; 2]>().read_unaligned();
            Shape {
                key_start: Self::LONG_HEADER,
                key_len: key_len as usize,
                value_len: value_len as usize,
            }
        }
    }

    /// # Safety
    /// `start` has room for the header of `shape`.
    #[inline]
    unsafe fn write_lengths(start: NonNull<u8>, shape: Shape) {
        // SAFETY: each branch writes only within its own header.
        unsafe {
            let lengths = start.add(META);
            if shape.key_start == Self::SHORT_HEADER {
                lengths.cast().write([shape.key_len as u8, shape.value_len as u8]);
            } else {
                lengths.write(LONG);
                lengths
                    .add(1)
                    .cast()
                    .write_unaligned([shape.key_len as u32, shape.value_len as u32]);
            }
        }
    }
}

fn with_tag(start: NonNull<u8>, tag: u16) -> NonNull<u8> {
    start.map_addr(|address| address | usize::from(tag) << TAG_SHIFT)
}

/// # Safety
/// `to` has room for all of `parts`, and overlaps none of them.
#[inline]
unsafe fn write_parts(mut to: NonNull<u8>, parts: &[&[u8]]) {
    for part in parts {
        // SAFETY: the caller's promise.
        unsafe {
            to.as_ptr().copy_from_nonoverlapping(part.as_ptr(), part.len());
            to = to.add(part.len());
        }
    }
}

impl<const META: usize> Item for Cell<META> {
    #[inline]
    fn key(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape lies inside the allocation, which is borrowed with `self`.
        unsafe { slice::from_raw_parts(self.start().add(shape.key_start).as_ptr(), shape.key_len) }
    }

    #[inline]
    fn word(&self) -> u64 {
        self.0.addr().get() as u64
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.0 = with_tag(self.start(), tag);
    }

    /// Cells are not aligned, so even a small one often spans cache lines.
    #[inline]
    fn prefetch(&self) {
        for offset in [0, 64, 96] {
            prefetch(self.start().as_ptr().wrapping_add(offset));
        }
    }
}

impl<const META: usize> Drop for Cell<META> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the capacity follows from the shape, and a cell never leaves its thread.
        unsafe { slab::free(self.start(), self.shape().capacity()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_match_a_vector_across_short_long_and_large_cells() {
        let mut rng = fastrand::Rng::with_seed(1);
        for key_len in [0, 5, 254, 255] {
            let key = vec![b'k'; key_len];
            let (mut cell, mut model) = (Cell::new([7, 8], &key, &[]), Vec::new());
            cell.set_tag(0xfedc);
            for _ in 0..2000 {
                let start = rng.usize(..=model.len());
                let range = start..rng.usize(start..=model.len());
                let most = rng.choice([3, 300, 20_000]).unwrap();
                let mut bytes = vec![0; rng.usize(..most)];
                rng.fill(&mut bytes);
                match rng.u8(..4) {
                    0 => {
                        cell.pad(bytes.len());
                        model.resize(model.len() + bytes.len(), 0);
                    }
                    1 => {
                        cell.splice(0..model.len(), &[&bytes]);
                        model = bytes;
                    }
                    _ => {
                        cell.splice(range.clone(), &[&bytes]);
                        model.splice(range, bytes);
                    }
                }
                assert_eq!((cell.key(), cell.value(), cell.tag()), (&key[..], &model[..], 0xfedc));
                assert_eq!(cell.meta().each_ref().map(|byte| byte.get()), [7, 8]);
            }
        }
        assert_eq!(slab::used_bytes(), 0);
    }
}
