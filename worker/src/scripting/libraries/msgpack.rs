//! `cmsgpack`: MessagePack as Redis's scripts know it, without the binary and extension types.
//!
//! Invariant: a length in the input never decides how much is allocated.

use std::ffi::c_int;

use rmp::{Marker, encode};

use super::MAX_DEPTH;
use super::arrays::push_array;
use super::frame::{BOOLEAN, Frame, GLOBALS, Library, NUMBER, Results, STRING, TABLE, native};
use super::output::Output;

/// A table nested deeper is packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;

const FUNCTIONS: &Library = &[
    (c"pack", native!(pack)),
    (c"unpack", native!(|frame| unpack(frame, 0, 0))),
    (c"unpack_one", native!(|frame| unpack(frame, 1, frame.int_or(2, 0)))),
    (
        c"unpack_limit",
        native!(|frame| unpack(frame, frame.integer_argument(2), frame.int_or(3, 0))),
    ),
];

pub(super) fn open(frame: &Frame) {
    frame.push_table(0, 0);
    frame.define(FUNCTIONS);
    frame.label("cmsgpack", "lua-cmsgpack 0.4.0");
    frame.set_field(GLOBALS, c"cmsgpack");
}

fn pack(frame: &Frame) -> Results {
    let count = frame.top();
    if count == 0 {
        frame.bad_argument(0, "MessagePack pack needs input.");
    }
    let mut output = Output::new(frame);
    for slot in 1..=count {
        frame.push_copy(slot);
        pack_value(frame, &mut output, 0);
    }
    output.finish()
}

/// Writes the value on top, and pops it.
fn pack_value(frame: &Frame, output: &mut Output<'_>, depth: usize) {
    frame.charge(2);
    match frame.kind(-1) {
        STRING => {
            let bytes = frame.to_bytes(-1);
            written(encode::write_str_len(output, bytes.len() as u32));
            output.extend(bytes);
        }
        NUMBER => pack_number(output, frame.number(-1)),
        BOOLEAN => written(encode::write_bool(output, frame.is_true(-1))),
        TABLE if depth < MAX_PACKED_DEPTH => pack_table(frame, output, depth + 1),
        _ => written(encode::write_nil(output)),
    }
    frame.pop(1);
}

fn written<T, E>(result: Result<T, E>) {
    assert!(result.is_ok(), "a write to an output never returns an error");
}

fn pack_number(output: &mut Output<'_>, number: f64) {
    // The cast saturates, which would pass 2^63 off as the largest integer.
    let whole = number as i64;
    if whole as f64 == number && whole != i64::MAX {
        written(encode::write_sint(output, whole));
    } else if f64::from(number as f32) == number {
        written(encode::write_f32(output, number as f32));
    } else {
        written(encode::write_f64(output, number));
    }
}

fn pack_table(frame: &Frame, output: &mut Output<'_>, depth: usize) {
    frame.make_room(4, "in function mp_encode_lua_table");
    let (mut count, mut highest) = (0, Some(0));
    frame.push_nil();
    while frame.next(-2) {
        frame.pop(1);
        count += 1;
        highest = highest.and_then(|highest| Some(frame.array_index(-1)?.max(highest)));
    }
    if highest == Some(count) {
        written(encode::write_array_len(output, count as u32));
        for index in 1..=count {
            frame.get_item(-1, index);
            pack_value(frame, output, depth);
        }
    } else {
        written(encode::write_map_len(output, count as u32));
        frame.push_nil();
        while frame.next(-2) {
            frame.push_copy(-2);
            pack_value(frame, output, depth);
            pack_value(frame, output, depth);
        }
    }
}

/// Gives up to `limit` values after the offset of the next, or all values alone if both are zero.
fn unpack(frame: &Frame, limit: c_int, offset: c_int) -> Results {
    let input = frame.to_bytes(1);
    let length = input.len();
    if limit < 0 || offset < 0 {
        // Redis does print the length in the limit's place.
        frame.fail(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {length}."
        ));
    }
    let Some(rest) = input.get(offset as usize..) else {
        frame.fail(format_args!("Start offset {offset} greater than input length {length}."));
    };
    let wants_all = limit == 0 && offset == 0;
    let (mut unpacker, mut count) = (Unpacker { frame, rest }, 0);
    // The second slot is for the next offset.
    frame.set_top(2);
    while !unpacker.rest.is_empty() && (wants_all || count < limit) {
        frame.make_room(
            3,
            "too many return values at once; use unpack_one or unpack_limit instead.",
        );
        unpacker.value(0);
        count += 1;
    }
    if wants_all {
        return count;
    }
    let left = unpacker.rest.len();
    frame.push_number(if left == 0 { -1.0 } else { (length - left) as f64 });
    frame.replace(2);
    count + 1
}

struct Unpacker<'a> {
    frame: &'a Frame,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn value(&mut self, depth: usize) {
        self.frame.charge(2);
        let marker = Marker::from_u8(self.unsigned(1) as u8);
        match marker {
            Marker::Null => self.frame.push_nil(),
            Marker::True | Marker::False => self.frame.push_bool(marker == Marker::True),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                let length = self.length(marker);
                self.frame.push_bytes(self.take(length));
            }
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                self.array(marker, depth + 1)
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => self.map(marker, depth + 1),
            _ => self.frame.push_number(self.number(marker)),
        }
    }

    fn number(&mut self, marker: Marker) -> f64 {
        match marker {
            Marker::FixPos(number) => number.into(),
            Marker::FixNeg(number) => number.into(),
            Marker::U8 => self.unsigned(1) as f64,
            Marker::U16 => self.unsigned(2) as f64,
            Marker::U32 => self.unsigned(4) as f64,
            Marker::I8 => (self.unsigned(1) as i8).into(),
            Marker::I16 => (self.unsigned(2) as i16).into(),
            Marker::I32 => (self.unsigned(4) as i32).into(),
            // Redis reads both as signed.
            Marker::U64 | Marker::I64 => self.unsigned(8).cast_signed() as f64,
            Marker::F32 => f32::from_bits(self.unsigned(4) as u32).into(),
            Marker::F64 => f64::from_bits(self.unsigned(8)),
            _ => self.frame.fail("Bad data format in input."),
        }
    }

    fn length(&mut self, marker: Marker) -> usize {
        match marker {
            Marker::FixStr(length) | Marker::FixArray(length) | Marker::FixMap(length) => {
                length.into()
            }
            Marker::Str8 => self.unsigned(1) as usize,
            Marker::Str16 | Marker::Array16 | Marker::Map16 => self.unsigned(2) as usize,
            _ => self.unsigned(4) as usize,
        }
    }

    fn array(&mut self, marker: Marker, depth: usize) {
        self.descend(depth);
        let mut items = 0..self.length(marker);
        push_array(self.frame, depth, || items.next().map(|_| self.value(depth)).is_some());
    }

    fn map(&mut self, marker: Marker, depth: usize) {
        self.descend(depth);
        // Room made ahead would be faster, but `pairs` would then go in another order than Redis's.
        self.frame.push_table(0, 0);
        for _ in 0..self.length(marker) {
            self.value(depth);
            self.value(depth);
            self.frame.set(-3);
        }
    }

    fn descend(&self, depth: usize) {
        if depth > MAX_DEPTH || !self.frame.reserve(3) {
            self.frame.fail("stack overflow (in function mp_decode_to_lua_array)");
        }
    }

    #[inline]
    fn unsigned(&mut self, bytes: usize) -> u64 {
        self.take(bytes).iter().fold(0, |total, &byte| total << 8 | u64::from(byte))
    }

    #[inline]
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        self.rest.split_off(..bytes).unwrap_or_else(|| self.frame.fail("Missing bytes in input."))
    }
}
