//! Builds a Lua string piece by piece.
//!
//! Invariant: the bytes are on the native stack or in a userdata that one slot of the frame keeps
//! alive. They count toward the state's cap, and an error leaves nothing to free.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;

use nix::libc;

use super::frame::{Frame, Results, Slot};

const INLINE_BYTES: usize = 2048;
/// The significant digits with which Lua prints a number.
pub(super) const LUA_DIGITS: u8 = 14;

pub(super) struct Output<'a> {
    frame: &'a Frame,
    slot: Slot,
    length: usize,
    capacity: usize,
    /// The userdata's memory, once the bytes have outgrown `inline`.
    spilled: Option<*mut u8>,
    inline: MaybeUninit<[u8; INLINE_BYTES]>,
}

impl<'a> Output<'a> {
    /// Pushes the slot, which must stay until [`Self::finish`].
    #[inline]
    pub(super) fn new(frame: &'a Frame) -> Self {
        frame.push_nil();
        let (slot, inline) = (frame.top(), MaybeUninit::uninit());
        Self { frame, slot, length: 0, capacity: INLINE_BYTES, spilled: None, inline }
    }

    pub(super) fn len(&self) -> usize {
        self.length
    }

    fn start(&mut self) -> *mut u8 {
        self.spilled.unwrap_or(self.inline.as_mut_ptr().cast())
    }

    #[inline]
    pub(super) fn reserve(&mut self, bytes: usize) {
        if bytes > self.capacity - self.length {
            self.grow(self.length.saturating_add(bytes).max(self.capacity * 2));
        }
    }

    #[cold]
    fn grow(&mut self, capacity: usize) {
        // Lua's collector takes one small step for an allocation of any size, and none when memory
        // runs out. Without this, a loop would fill the cap with dead buffers.
        self.frame.collect_for(c_int::try_from(capacity / 512).unwrap_or(c_int::MAX));
        let memory = self.frame.push_userdata(capacity).cast::<u8>();
        // SAFETY: both places hold at least `length` bytes, and the old one is still in its slot.
        unsafe { memory.copy_from_nonoverlapping(self.start(), self.length) };
        self.frame.replace(self.slot);
        (self.spilled, self.capacity) = (Some(memory), capacity);
        self.frame.charge_bytes(capacity);
    }

    #[inline]
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        // SAFETY: there is room after `length`, and nothing else can refer to it.
        unsafe {
            self.start().add(self.length).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        self.length += bytes.len();
    }

    #[inline]
    pub(super) fn push(&mut self, byte: u8) {
        self.extend(&[byte]);
    }

    /// Repeats all that is there until it is `length` long, which must be a multiple of it.
    pub(super) fn repeat_to(&mut self, length: usize) {
        self.reserve(length - self.length);
        while self.length < length {
            let (start, count) = (self.start(), self.length.min(length - self.length));
            // SAFETY: the first `count` bytes are written, and there is room for them after the last.
            unsafe { start.add(self.length).copy_from_nonoverlapping(start, count) };
            self.length += count;
        }
    }

    /// Prints as `%.*g` does, with at most [`LUA_DIGITS`].
    pub(super) fn number(&mut self, number: f64, digits: u8) {
        let whole = number as i64;
        let is_whole = (whole as f64).to_bits() == number.to_bits();
        if is_whole && whole.unsigned_abs() < 10u64.pow(digits.into()) {
            return self.extend(itoa::Buffer::new().format(whole).as_bytes());
        }
        self.frame.charge(50);
        let mut text = [0u8; 32];
        let (start, room) = (text.as_mut_ptr().cast(), text.len());
        // SAFETY: it writes at most `room` bytes, and the format takes an int and a double.
        let length =
            unsafe { libc::snprintf(start, room, c"%.*g".as_ptr(), c_int::from(digits), number) };
        self.extend(&text[..length as usize]);
    }

    /// Leaves the string in the slot, and nothing above it. Nothing may be added afterwards.
    #[inline]
    pub(super) fn finish(&mut self) -> Results {
        // SAFETY: the first `length` bytes are written, and stay alive while Lua copies them.
        self.frame.push_bytes(unsafe { std::slice::from_raw_parts(self.start(), self.length) });
        self.frame.replace(self.slot);
        self.frame.set_top(self.slot);
        1
    }
}

/// Running out of memory raises, so no write returns an error.
impl io::Write for Output<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
