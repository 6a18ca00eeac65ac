//! Turns a command's reply into a Lua value, by Redis's rules. Only our own replies come here.

use std::ffi::c_int;

use ruvio_shared::resp::parse_integer;

use super::errors;
use super::stack::Stack;

/// What one level of nesting may hold on the stack.
const SLOTS_PER_LEVEL: c_int = 8;

/// Pushes the reply that `input` starts with, and moves past it.
pub(super) fn push(stack: Stack, input: &mut &[u8]) {
    let end = input.iter().position(|&byte| byte == b'\r').expect("a reply is complete");
    let (kind, line) = (input[0], &input[1..end]);
    *input = &input[end + 2..];
    let number = || parse_integer(line).expect("a reply's numbers are well formed");
    match (kind, line) {
        (b':', _) => stack.push_number(number() as f64),
        (b'$' | b'*', b"-1") => stack.push_bool(false),
        (b'$', _) => stack.push_bytes(take_bulk(input, number())),
        (b'+', _) => {
            stack.push_bytes(line);
            stack.wrap_as("ok");
        }
        (b'-', _) => errors::push_error(stack, line),
        (b'*', _) => push_array(stack, input, number() as c_int),
        (b'_', _) => stack.push_nil(),
        (b'#', _) => stack.push_bool(line == b"t"),
        (b',', _) => {
            let double = str::from_utf8(line).ok().and_then(|text| text.parse().ok());
            stack.push_number(double.expect("a reply's numbers are well formed"));
            stack.wrap_as("double");
        }
        (b'%', _) => push_fields(stack, input, number() as c_int, "map", push),
        (b'~', _) => {
            push_fields(stack, input, number() as c_int, "set", |stack, _| stack.push_bool(true))
        }
        (b'=', _) => push_verbatim(stack, take_bulk(input, number())),
        _ => unreachable!("no command that a script may call replies with {}", char::from(kind)),
    }
}

#[inline]
fn take_bulk<'a>(input: &mut &'a [u8], len: i64) -> &'a [u8] {
    let (bulk, rest) = input.split_at(len as usize);
    *input = &rest[2..];
    bulk
}

fn push_table(stack: Stack, items: c_int, fields: c_int) {
    if !stack.reserve(SLOTS_PER_LEVEL) {
        stack.fail(&[b"stack overflow"]);
    }
    stack.push_table(items, fields);
}

fn push_array(stack: Stack, input: &mut &[u8], len: c_int) {
    push_table(stack, len, 0);
    for position in 1..=len {
        push(stack, input);
        stack.set_item(-2, position);
    }
}

fn push_fields(
    stack: Stack,
    input: &mut &[u8],
    len: c_int,
    name: &str,
    push_value: fn(Stack, &mut &[u8]),
) {
    // The table grows as Redis's does, so that its fields come in the same order.
    push_table(stack, 0, 0);
    for _ in 0..len {
        push(stack, input);
        push_value(stack, input);
        stack.set(-3);
    }
    stack.wrap_as(name);
}

fn push_verbatim(stack: Stack, bulk: &[u8]) {
    stack.push_bytes(&bulk[4..]);
    stack.wrap_as("string");
    stack.push_bytes(b"format");
    stack.push_bytes(&bulk[..3]);
    stack.set(-3);
    stack.wrap_as("verbatim_string");
}
