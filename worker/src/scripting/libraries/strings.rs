//! The functions of `string` that can run long, in forms that can be stopped.
//!
//! Invariant: results and errors are those of Lua 5.1.

use std::ffi::{CStr, c_int};
use std::ops::Range;

use super::frame::{
    FUNCTION, Frame, GLOBALS, Library, NUMBER, Results, STRING, TABLE, native, upvalue,
};
use super::output::{LUA_DIGITS, Output};
use super::pattern::{Capture, Matcher};

const FUNCTIONS: &Library = &[
    (c"find", native!(find)),
    (c"match", native!(first_match)),
    (c"gmatch", native!(gmatch)),
    (c"gfind", native!(gmatch)),
    (c"gsub", native!(gsub)),
    (c"rep", native!(rep)),
];

/// Lua's own functions that take time in proportion to their strings. Those that want numbers
/// read each string they are given.
const LINEAR: &[(&CStr, &[&CStr])] = &[
    (c"string", &[c"char", c"format", c"lower", c"reverse", c"upper"]),
    (c"math", &[c"max", c"min"]),
];

pub(super) fn open(frame: &Frame) {
    frame.get_field(GLOBALS, c"string");
    frame.define(FUNCTIONS);
    frame.pop(1);
    for &(library, names) in LINEAR {
        frame.get_field(GLOBALS, library);
        for name in names {
            frame.get_field(-1, name);
            frame.push_native(native!(charge_and_delegate), 1);
            frame.set_field(-2, name);
        }
        frame.pop(1);
    }
}

fn charge_and_delegate(frame: &Frame) -> Results {
    frame.charge((1..=frame.top()).map(|slot| 1 + frame.string_length(slot)).sum());
    frame.continue_as(upvalue(1)).expect("Lua's own functions are native")
}

fn rep(frame: &Frame) -> Results {
    let (piece, count) = (frame.to_bytes(1), frame.integer_argument(2));
    let mut output = Output::new(frame);
    if count > 0 {
        let length = piece.len().saturating_mul(count as usize);
        output.reserve(length);
        output.extend(piece);
        output.repeat_to(length);
    }
    output.finish()
}

/// The subject, the pattern and the offset at which to start.
fn search_arguments(frame: &Frame) -> (&[u8], &[u8], usize) {
    let (subject, pattern) = (frame.to_bytes(1), frame.c_string(2));
    let from = match frame.optional_integer_argument(3, 1) {
        position @ 1.. => subject.len().min(position as usize - 1),
        0 => 0,
        from_end => subject.len().saturating_sub(from_end.unsigned_abs() as usize),
    };
    (subject, pattern, from)
}

fn split_anchor(pattern: &[u8]) -> (bool, &[u8]) {
    pattern.strip_prefix(b"^").map_or((false, pattern), |rest| (true, rest))
}

fn find(frame: &Frame) -> Results {
    let (subject, pattern, from) = search_arguments(frame);
    let mut matcher = Matcher::new(frame, subject);
    let is_special = |byte| b"^$*+?.([%-".contains(byte);
    let found = if frame.is_true(4) || !pattern.iter().any(is_special) {
        let needle = frame.to_bytes(2);
        let skipped = memchr::memmem::find(&subject[from..], needle);
        frame.charge_bytes(skipped.unwrap_or(subject.len() - from));
        skipped.map(|skipped| from + skipped..from + skipped + needle.len())
    } else {
        let (is_anchored, pattern) = split_anchor(pattern);
        matcher.search(pattern, from, is_anchored)
    };
    let Some(found) = found else { return no_match(frame) };
    frame.push_count(found.start + 1);
    frame.push_count(found.end);
    2 + if matcher.captures().is_empty() { 0 } else { push_captures(&matcher, &found) }
}

fn first_match(frame: &Frame) -> Results {
    let (subject, pattern, from) = search_arguments(frame);
    let (is_anchored, pattern) = split_anchor(pattern);
    let mut matcher = Matcher::new(frame, subject);
    match matcher.search(pattern, from, is_anchored) {
        Some(found) => push_captures(&matcher, &found),
        None => no_match(frame),
    }
}

fn no_match(frame: &Frame) -> Results {
    frame.push_nil();
    1
}

fn gmatch(frame: &Frame) -> Results {
    frame.to_bytes(1);
    frame.to_bytes(2);
    frame.set_top(2);
    frame.push_count(0);
    frame.push_native(native!(next_match), 3);
    1
}

/// Its upvalues are the subject, the pattern and the offset at which to go on.
fn next_match(frame: &Frame) -> Results {
    let mut matcher = Matcher::new(frame, frame.to_bytes(upvalue(1)));
    let (pattern, from) = (frame.c_string(upvalue(2)), frame.number(upvalue(3)) as usize);
    let Some(found) = matcher.search(pattern, from, false) else { return 0 };
    frame.push_count(resume_at(&found));
    frame.replace(upvalue(3));
    push_captures(&matcher, &found)
}

fn resume_at(found: &Range<usize>) -> usize {
    found.end + usize::from(found.is_empty())
}

fn gsub(frame: &Frame) -> Results {
    let (subject, (is_anchored, pattern)) = (frame.to_bytes(1), split_anchor(frame.c_string(2)));
    let most = frame.int_or(4, c_int::MAX);
    let most = if is_anchored { most.min(1) } else { most };
    if !matches!(frame.kind(3), NUMBER | STRING | FUNCTION | TABLE) {
        frame.bad_argument(3, "string/function/table expected");
    }
    let (mut matcher, mut output) = (Matcher::new(frame, subject), Output::new(frame));
    let (mut count, mut from, mut copied) = (0, 0, 0);
    while count < most
        && let Some(found) = matcher.search(pattern, from, is_anchored)
    {
        output.extend(&subject[copied..found.start]);
        match frame.kind(3) {
            NUMBER | STRING => expand(&matcher, &found, frame.to_bytes(3), &mut output),
            _ => substitute(&matcher, &found, &mut output),
        }
        (count, from, copied) = (count + 1, resume_at(&found), found.end);
    }
    output.extend(&subject[copied..]);
    output.finish();
    frame.push_number(count.into());
    2
}

/// Writes a replacement in which `%0` to `%9` stand for the match and its captures.
fn expand(matcher: &Matcher<'_>, found: &Range<usize>, mut text: &[u8], output: &mut Output<'_>) {
    while let Some(at) = memchr::memchr(b'%', text) {
        matcher.frame.charge(2);
        output.extend(&text[..at]);
        // After a final `%`, Lua reads the string's terminator.
        match text.get(at + 1).copied().unwrap_or(0) {
            b'0' => output.extend(&matcher.subject[found.clone()]),
            digit @ b'1'..=b'9' => match captured(matcher, found, usize::from(digit - b'1')) {
                Captured::Text(text) => output.extend(text),
                Captured::Position(position) => output.number(position as f64, LUA_DIGITS),
            },
            byte => output.push(byte),
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    output.extend(text);
}

/// Writes what the function or table gives for a match.
fn substitute(matcher: &Matcher<'_>, found: &Range<usize>, output: &mut Output<'_>) {
    let frame = matcher.frame;
    frame.charge(10);
    if frame.kind(3) == FUNCTION {
        frame.push_copy(3);
        frame.call(push_captures(matcher, found), 1);
    } else {
        push_capture(matcher, found, 0);
        frame.look_up(3);
    }
    match frame.kind(-1) {
        NUMBER | STRING => output.extend(frame.to_bytes(-1)),
        _ if !frame.is_true(-1) => output.extend(&matcher.subject[found.clone()]),
        _ => frame.fail(format_args!("invalid replacement value (a {})", frame.kind_name(-1))),
    }
    frame.pop(1);
}

enum Captured<'a> {
    Text(&'a [u8]),
    Position(usize),
}

/// A pattern without captures has the whole match as its first.
fn captured<'a>(matcher: &Matcher<'a>, found: &Range<usize>, index: usize) -> Captured<'a> {
    match matcher.captures().get(index) {
        Some(&Capture::Text(start, end)) => Captured::Text(&matcher.subject[start..end]),
        Some(Capture::Position(offset)) => Captured::Position(offset + 1),
        Some(Capture::Open(_)) => matcher.frame.fail("unfinished capture"),
        None if index == 0 => Captured::Text(&matcher.subject[found.clone()]),
        None => matcher.frame.fail("invalid capture index"),
    }
}

fn push_capture(matcher: &Matcher<'_>, found: &Range<usize>, index: usize) {
    match captured(matcher, found, index) {
        Captured::Text(text) => matcher.frame.push_bytes(text),
        Captured::Position(position) => matcher.frame.push_count(position),
    }
}

fn push_captures(matcher: &Matcher<'_>, found: &Range<usize>) -> Results {
    let count = matcher.captures().len().max(1);
    matcher.frame.make_room(count as c_int, "too many captures");
    (0..count).for_each(|index| push_capture(matcher, found, index));
    count as Results
}
