//! `unpack` and the functions of `table` that loop, in forms that can be stopped. A table of a few
//! entries can have a length of billions, and a position may lie as far below its start.
//!
//! Invariant: results and errors are those of Lua 5.1, down to the order in which `sort` leaves
//! equal items.

use std::ffi::c_int;

use super::frame::{
    FUNCTION, Frame, GLOBALS, Library, NIL, NUMBER, Results, STRING, TABLE, native,
};
use super::output::{LUA_DIGITS, Output};

const FUNCTIONS: &Library = &[
    (c"concat", native!(concat)),
    (c"foreach", native!(foreach)),
    (c"foreachi", native!(foreachi)),
    (c"insert", native!(insert)),
    (c"maxn", native!(maxn)),
    (c"remove", native!(remove)),
    (c"sort", native!(sort)),
];

/// A call of a native function, which the instruction hook does not see.
const CALL_UNITS: usize = 10;

pub(super) fn open(frame: &Frame) {
    frame.get_field(GLOBALS, c"table");
    frame.define(FUNCTIONS);
    frame.pop(1);
    frame.push_native(native!(unpack), 0);
    frame.set_field(GLOBALS, c"unpack");
}

/// Of the first argument, which must be a table.
fn length(frame: &Frame) -> c_int {
    frame.expect(1, TABLE);
    frame.length(1) as c_int
}

/// Lua's own lets the count overflow.
fn unpack(frame: &Frame) -> Results {
    let length = length(frame);
    let first = frame.int_or(2, 1);
    let last = frame.int_or(3, length);
    let count = c_int::try_from((i64::from(last) - i64::from(first) + 1).max(0));
    let Some(count) = count.ok().filter(|&count| frame.reserve(count)) else {
        frame.fail("too many results to unpack");
    };
    frame.charge(count as usize);
    (first..=last).for_each(|index| frame.get_item(1, index));
    count
}

fn concat(frame: &Frame) -> Results {
    let separator = if frame.is_absent(2) { &[] } else { frame.to_bytes(2) };
    let length = length(frame);
    let first = frame.int_or(3, 1);
    let last = frame.int_or(4, length);
    let mut output = Output::new(frame);
    for index in first..=last {
        frame.charge(2);
        frame.get_item(1, index);
        match frame.kind(-1) {
            STRING => output.extend(frame.to_bytes(-1)),
            NUMBER => output.number(frame.number(-1), LUA_DIGITS),
            _ => frame.fail(format_args!(
                "invalid value ({}) at index {index} in table for 'concat'",
                frame.kind_name(-1)
            )),
        }
        frame.pop(1);
        if index < last {
            output.extend(separator);
        }
    }
    output.finish()
}

fn copy_item(frame: &Frame, from: c_int, to: c_int) {
    frame.charge(2);
    frame.get_item(1, from);
    frame.set_item(1, to);
}

fn insert(frame: &Frame) -> Results {
    let end = length(frame).wrapping_add(1);
    let position = match frame.top() {
        2 => end,
        3 => frame.integer_argument(2),
        _ => frame.fail("wrong number of arguments to 'insert'"),
    };
    (position..end).rev().for_each(|index| copy_item(frame, index, index + 1));
    frame.set_item(1, position);
    0
}

fn remove(frame: &Frame) -> Results {
    let last = length(frame);
    let position = frame.int_or(2, last);
    if !(1..=last).contains(&position) {
        return 0;
    }
    frame.get_item(1, position);
    (position..last).for_each(|index| copy_item(frame, index + 1, index));
    frame.push_nil();
    frame.set_item(1, last);
    1
}

fn maxn(frame: &Frame) -> Results {
    frame.expect(1, TABLE);
    let mut highest = 0.0;
    frame.push_nil();
    while frame.next(1) {
        frame.pop(1);
        if frame.kind(-1) == NUMBER && frame.number(-1) > highest {
            highest = frame.number(-1);
        }
    }
    frame.push_number(highest);
    1
}

/// Calls the second argument with the two values on top, and pushes its result.
fn call_with_pair(frame: &Frame) {
    frame.charge(CALL_UNITS);
    frame.charge_bytes(frame.string_length(-2) + frame.string_length(-1));
    frame.push_copy(2);
    frame.push_copy(-3);
    frame.push_copy(-3);
    frame.call(2, 1);
}

fn foreach(frame: &Frame) -> Results {
    frame.expect(1, TABLE);
    frame.expect(2, FUNCTION);
    frame.push_nil();
    while frame.next(1) {
        call_with_pair(frame);
        if frame.kind(-1) != NIL {
            return 1;
        }
        frame.pop(2);
    }
    0
}

fn foreachi(frame: &Frame) -> Results {
    let length = length(frame);
    frame.expect(2, FUNCTION);
    for index in 1..=length {
        frame.push_number(index.into());
        frame.get_item(1, index);
        call_with_pair(frame);
        if frame.kind(-1) != NIL {
            return 1;
        }
        frame.pop(3);
    }
    0
}

fn sort(frame: &Frame) -> Results {
    let length = length(frame);
    let has_order = !frame.is_absent(2);
    if has_order {
        frame.expect(2, FUNCTION);
    }
    Sorter { frame, has_order }.sort(1, length.into());
    0
}

/// Quicksort around the median of three. Indexes are wide, so that stepping past an end is safe.
struct Sorter<'a> {
    frame: &'a Frame,
    has_order: bool,
}

impl Sorter<'_> {
    fn sort(&self, mut low: i64, mut high: i64) {
        while low < high {
            let middle = low.midpoint(high);
            self.put_in_order(low, high);
            if high - low > 1 && !self.put_in_order(low, middle) {
                self.put_in_order(middle, high);
            }
            if high - low <= 2 {
                return;
            }
            // Recursing into the smaller part keeps the depth logarithmic.
            let pivot = self.partition(low, middle, high);
            if pivot - low < high - pivot {
                self.sort(low, pivot - 1);
                low = pivot + 1;
            } else {
                self.sort(pivot + 1, high);
                high = pivot - 1;
            }
        }
    }

    /// Gives the place where the item that was in the `middle` ends up.
    fn partition(&self, low: i64, middle: i64, high: i64) -> i64 {
        let frame = self.frame;
        self.push(middle);
        let pivot = frame.top();
        self.swap(middle, high - 1);
        let (mut left, mut right) = (low, high - 1);
        loop {
            left = self.skip(left, 1, high, |index| {
                self.push(index);
                frame.push_copy(pivot);
            });
            right = self.skip(right, -1, low, |index| {
                frame.push_copy(pivot);
                self.push(index);
            });
            if right < left {
                frame.pop(1);
                self.swap(high - 1, left);
                return left;
            }
            self.swap(left, right);
        }
    }

    /// Steps on from `index` while the pair that `push_pair` gives is in rising order.
    fn skip(&self, mut index: i64, step: i64, end: i64, push_pair: impl Fn(i64)) -> i64 {
        loop {
            index += step;
            push_pair(index);
            if !self.pop_is_less() {
                return index;
            }
            if (index - end) * step > 0 {
                self.frame.fail("invalid order function for sorting");
            }
        }
    }

    /// Gives whether it had to swap them.
    fn put_in_order(&self, first: i64, second: i64) -> bool {
        self.push(second);
        self.push(first);
        let is_reversed = self.pop_is_less();
        if is_reversed {
            self.swap(first, second);
        }
        is_reversed
    }

    fn pop_is_less(&self) -> bool {
        let frame = self.frame;
        let is_less = if self.has_order {
            call_with_pair(frame);
            frame.is_true(-1)
        } else {
            frame.charge_bytes(frame.string_length(-1));
            frame.is_less(-2, -1)
        };
        frame.pop(2 + c_int::from(self.has_order));
        is_less
    }

    fn push(&self, index: i64) {
        self.frame.get_item(1, index as c_int);
    }

    fn swap(&self, first: i64, second: i64) {
        self.push(second);
        self.push(first);
        self.frame.set_item(1, second as c_int);
        self.frame.set_item(1, first as c_int);
    }
}
