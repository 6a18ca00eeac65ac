//! `bit`: operations on 32-bit integers. Every result but `tohex`'s is signed.

use super::frame::{Frame, GLOBALS, Library, Results, Slot, native};

const FUNCTIONS: &Library = &[
    (c"tobit", native!(|frame| unary(frame, |bits| bits))),
    (c"bnot", native!(|frame| unary(frame, |bits| !bits))),
    (c"bswap", native!(|frame| unary(frame, u32::swap_bytes))),
    (c"band", native!(|frame| fold(frame, |left, right| left & right))),
    (c"bor", native!(|frame| fold(frame, |left, right| left | right))),
    (c"bxor", native!(|frame| fold(frame, |left, right| left ^ right))),
    (c"lshift", native!(|frame| shift(frame, u32::wrapping_shl))),
    (c"rshift", native!(|frame| shift(frame, u32::wrapping_shr))),
    (c"arshift", native!(|frame| shift(frame, |bits, by| (bits as i32).wrapping_shr(by) as u32))),
    (c"rol", native!(|frame| shift(frame, u32::rotate_left))),
    (c"ror", native!(|frame| shift(frame, u32::rotate_right))),
    (c"tohex", native!(tohex)),
];

pub(super) fn open(frame: &Frame) {
    frame.push_table(0, 0);
    frame.define(FUNCTIONS);
    frame.set_field(GLOBALS, c"bit");
}

fn argument(frame: &Frame, slot: Slot) -> u32 {
    // Adding this rounds to an integer and leaves it in the low bits of the significand.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    (frame.to_float(slot) + SHIFTER).to_bits() as u32
}

fn give(frame: &Frame, bits: u32) -> Results {
    frame.push_number(bits.cast_signed().into());
    1
}

fn unary(frame: &Frame, operation: impl Fn(u32) -> u32) -> Results {
    give(frame, operation(argument(frame, 1)))
}

fn shift(frame: &Frame, operation: impl Fn(u32, u32) -> u32) -> Results {
    give(frame, operation(argument(frame, 1), argument(frame, 2)))
}

fn fold(frame: &Frame, operation: impl Fn(u32, u32) -> u32) -> Results {
    // From the last, which decides which bad argument is named.
    let rest = (2..=frame.top()).rev().map(|slot| argument(frame, slot));
    give(frame, rest.fold(argument(frame, 1), operation))
}

fn tohex(frame: &Frame) -> Results {
    let bits = argument(frame, 1);
    let width = if frame.top() < 2 { 8 } else { argument(frame, 2).cast_signed() };
    let digits = if width < 0 { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    let text: [u8; 8] = std::array::from_fn(|at| digits[(bits >> (28 - 4 * at)) as usize % 16]);
    frame.push_bytes(&text[8 - width.unsigned_abs().min(8) as usize..]);
    1
}
