//! `cjson` and its settings.
//!
//! Invariant: every function of one instance has that instance's [`Settings`] as its upvalue. As in
//! Redis, a change to them outlives the script that made it.

mod decode;
mod encode;

use std::cell::Cell;
use std::ffi::CStr;
use std::ops::RangeInclusive;

use super::frame::{BOOLEAN, Frame, GLOBALS, Library, Results, Slot, native, upvalue};
use super::output::LUA_DIGITS;

/// A table whose metatable has this field is an array, even when empty.
const ARRAY_MARK: &CStr = c"__is_cjson_array";
const SWITCH: &[&str] = &["off", "on"];
const SWITCH_OR_NULL: &[&str] = &["off", "on", "null"];
const OFF: i32 = 0;
const ON: i32 = 1;
const POSITIVE: RangeInclusive<i32> = 1..=i32::MAX;

#[rustfmt::skip]
const FUNCTIONS: &Library = &[
    (c"encode", native!(encode::encode)),
    (c"decode", native!(decode::decode)),
    (c"new", native!(new)),
    (c"encode_sparse_array", native!(encode_sparse_array)),
    (c"encode_max_depth", native!(|frame| integer(frame, |all| &all.encode_max_depth, POSITIVE))),
    (c"decode_max_depth", native!(|frame| integer(frame, |all| &all.decode_max_depth, POSITIVE))),
    (c"encode_number_precision", native!(|frame| integer(frame, |all| &all.digits, 1..=LUA_DIGITS.into()))),
    (c"encode_keep_buffer", native!(|frame| choice(frame, |all| &all.keep_buffer, SWITCH))),
    (c"encode_invalid_numbers", native!(|frame| choice(frame, |all| &all.encode_invalid, SWITCH_OR_NULL))),
    (c"decode_invalid_numbers", native!(|frame| choice(frame, |all| &all.decode_invalid, SWITCH))),
    (c"decode_array_with_array_mt", native!(|frame| choice(frame, |all| &all.mark_arrays, SWITCH))),
];

/// A number, or the position of a word among its choices.
type Setting = Cell<i32>;

struct Settings {
    sparse_as_object: Setting,
    sparse_ratio: Setting,
    sparse_safe: Setting,
    encode_max_depth: Setting,
    decode_max_depth: Setting,
    digits: Setting,
    /// Only reported: no buffer outlives its call.
    keep_buffer: Setting,
    encode_invalid: Setting,
    decode_invalid: Setting,
    mark_arrays: Setting,
}

impl Settings {
    fn push_defaults(frame: &Frame) {
        let defaults = Self {
            sparse_as_object: OFF.into(),
            sparse_ratio: 2.into(),
            sparse_safe: 10.into(),
            encode_max_depth: 1000.into(),
            decode_max_depth: 1000.into(),
            digits: Cell::new(LUA_DIGITS.into()),
            keep_buffer: ON.into(),
            encode_invalid: OFF.into(),
            decode_invalid: ON.into(),
            mark_arrays: OFF.into(),
        };
        // SAFETY: the userdata is of this size, and aligned for a double.
        unsafe { frame.push_userdata(size_of::<Self>()).cast::<Self>().write(defaults) };
    }

    fn of(frame: &Frame) -> &Self {
        // SAFETY: by the module's invariant; the running function keeps its upvalue alive.
        unsafe { &*frame.pointer(upvalue(1)).cast() }
    }
}

pub(super) fn open(frame: &Frame) {
    new(frame);
    frame.set_field(GLOBALS, c"cjson");
}

fn new(frame: &Frame) -> Results {
    frame.push_table(0, 0);
    Settings::push_defaults(frame);
    for &(name, function) in FUNCTIONS {
        frame.push_copy(-1);
        frame.push_native(function, 1);
        frame.set_field(-3, name);
    }
    frame.pop(1);
    frame.push_pointer(std::ptr::null_mut());
    frame.set_field(-2, c"null");
    frame.label("cjson", "2.1.0");
    1
}

fn expect_one_argument(frame: &Frame) {
    if frame.top() != 1 {
        frame.bad_argument(1, "expected 1 argument");
    }
}

fn pad_arguments(frame: &Frame, count: Slot) {
    if frame.top() > count {
        frame.bad_argument(count + 1, "found too many arguments");
    }
    frame.set_top(count);
}

fn encode_sparse_array(frame: &Frame) -> Results {
    let settings = Settings::of(frame);
    pad_arguments(frame, 3);
    exchange_choice(frame, 1, &settings.sparse_as_object, SWITCH);
    exchange_integer(frame, 2, &settings.sparse_ratio, 0..=i32::MAX);
    exchange_integer(frame, 3, &settings.sparse_safe, 0..=i32::MAX);
    3
}

fn integer(frame: &Frame, pick: fn(&Settings) -> &Setting, range: RangeInclusive<i32>) -> Results {
    pad_arguments(frame, 1);
    exchange_integer(frame, 1, pick(Settings::of(frame)), range);
    1
}

fn choice(frame: &Frame, pick: fn(&Settings) -> &Setting, words: &[&str]) -> Results {
    pad_arguments(frame, 1);
    exchange_choice(frame, 1, pick(Settings::of(frame)), words);
    1
}

/// Takes the argument unless it is nil, and pushes the value in force.
fn exchange_integer(frame: &Frame, slot: Slot, setting: &Setting, range: RangeInclusive<i32>) {
    let value = frame.int_or(slot, setting.get());
    if !range.contains(&value) {
        let (least, most) = range.into_inner();
        frame.bad_argument(1, format_args!("expected integer between {least} and {most}"));
    }
    setting.set(value);
    frame.push_number(value.into());
}

/// The same for a word. Booleans stand for the first two.
fn exchange_choice(frame: &Frame, slot: Slot, setting: &Setting, words: &[&str]) {
    if frame.kind(slot) == BOOLEAN {
        setting.set(frame.is_true(slot).into());
    } else if !frame.is_absent(slot) {
        let given = frame.c_string(slot);
        let Some(position) = words.iter().position(|word| word.as_bytes() == given) else {
            frame.bad_option(slot, "invalid option", given);
        };
        setting.set(position as i32);
    }
    match setting.get() {
        value @ (OFF | ON) => frame.push_bool(value == ON),
        other => frame.push_bytes(words[other as usize].as_bytes()),
    }
}
