//! Turns what a script returns into a reply, by Redis's rules.
//!
//! Invariant: nothing here makes a Lua value or runs Lua code, so not even a weak table changes
//! between being counted and being written.

use std::ffi::c_int;

use mlua::ffi;
use ruvio_shared::resp::{Protocol, Reply};

use super::budget::{self, Stop};
use super::call;
use super::errors::{as_c_string, trim_line_ends};
use super::stack::Stack;

/// Deeper tables become an error, which ends one that contains itself.
const MAX_DEPTH: usize = 1000;
const SLOTS_PER_LEVEL: c_int = 8;
/// What looking into a table is worth in instructions.
const TABLE_WORK: usize = 20;

/// The fields that give a table a meaning. The running function has their names as its first
/// upvalues, in this order.
#[derive(Clone, Copy)]
enum Field {
    Error = 1,
    Status,
    Double,
    BigNumber,
    Verbatim,
    Format,
    Text,
    Map,
    Set,
    Counted,
}

/// Redis's mark on the error of a command, which the statistics have already.
pub(super) const COUNTED: &str = "ignore_error_stats_update";

pub(super) const FIELD_NAMES: [&str; 10] = [
    "err",
    "ok",
    "double",
    "big_number",
    "verbatim_string",
    "format",
    "string",
    "map",
    "set",
    COUNTED,
];

pub(super) struct Writer<'a, 'b> {
    pub(super) stack: Stack,
    pub(super) reply: &'a mut Reply<'b>,
    /// What the script has chosen with `setresp`.
    pub(super) script_protocol: Protocol,
}

impl Writer<'_, '_> {
    /// Writes the value on top of the stack, and pops it.
    pub(super) fn write(&mut self, depth: usize) {
        let stack = self.stack;
        match stack.kind(-1) {
            ffi::LUA_TSTRING => self.reply.bulk(stack.bytes(-1).unwrap_or_default()),
            ffi::LUA_TNUMBER => self.reply.integer(truncate(stack.number(-1))),
            ffi::LUA_TBOOLEAN => self.boolean(stack.is_true(-1)),
            ffi::LUA_TTABLE if depth < MAX_DEPTH && stack.reserve(SLOTS_PER_LEVEL) => {
                let table = stack.top();
                budget::enforce(stack, budget::pass_time(TABLE_WORK));
                self.table(table, depth + 1);
                stack.set_top(table);
            }
            ffi::LUA_TTABLE => self.error(b"ERR reached lua stack limit", false),
            _ => self.reply.null(),
        }
        if self.reply.overflowed() {
            budget::enforce::<()>(stack, Err(budget::stop(Stop::Reply)));
        }
        stack.pop(1);
    }

    fn boolean(&mut self, value: bool) {
        match (self.script_protocol, self.reply.protocol()) {
            (Protocol::Resp3, Protocol::Resp3) => self.line(b"#", if value { b"t" } else { b"f" }),
            (Protocol::Resp2, _) if !value => self.reply.null(),
            _ => self.reply.integer(value),
        }
    }

    fn table(&mut self, table: c_int, depth: usize) {
        if let Some(text) = self.string(table, Field::Error) {
            let is_counted =
                self.push(table, Field::Counted, ffi::LUA_TBOOLEAN) && self.stack.is_true(-1);
            self.error(trim_line_ends(as_c_string(text)), is_counted);
        } else if let Some(text) = self.string(table, Field::Status) {
            self.line(b"+", as_c_string(text));
        } else if self.push(table, Field::Double, ffi::LUA_TNUMBER) {
            self.reply.double(self.stack.number(-1));
        } else if let Some(digits) = self.string(table, Field::BigNumber) {
            self.big_number(digits);
        } else if let Some((format, text)) = self.verbatim_parts(table) {
            self.verbatim(format, text);
        } else if self.push(table, Field::Map, ffi::LUA_TTABLE) {
            self.fields(true, depth);
        } else if self.push(table, Field::Set, ffi::LUA_TTABLE) {
            self.fields(false, depth);
        } else {
            self.array(table, depth);
        }
    }

    /// Pushes a field of `table` if it is of that `kind`.
    fn push(&self, table: c_int, field: Field, kind: c_int) -> bool {
        self.stack.push_copy(ffi::lua_upvalueindex(field as c_int));
        self.stack.get(table);
        let is_found = self.stack.kind(-1) == kind;
        self.stack.pop((!is_found).into());
        is_found
    }

    fn string<'s>(&self, table: c_int, field: Field) -> Option<&'s [u8]> {
        self.push(table, field, ffi::LUA_TSTRING).then(|| self.stack.bytes(-1))?
    }

    fn verbatim_parts<'s>(&self, table: c_int) -> Option<(&'s [u8], &'s [u8])> {
        let parts = self.push(table, Field::Verbatim, ffi::LUA_TTABLE).then(|| self.stack.top())?;
        self.string(parts, Field::Format).zip(self.string(parts, Field::Text))
    }

    /// An array ends before its first nil.
    fn array(&mut self, table: c_int, depth: usize) {
        let stack = self.stack;
        let has_item = |&position: &c_int| {
            stack.get_item(table, position);
            let kind = stack.kind(-1);
            stack.pop(1);
            kind != ffi::LUA_TNIL
        };
        let len = (1..).take_while(has_item).count();
        self.reply.array(len);
        for position in 1..=len as c_int {
            stack.get_item(table, position);
            self.write(depth);
        }
    }

    /// Writes the table on top as a map, or its keys as a set.
    fn fields(&mut self, is_map: bool, depth: usize) {
        let (stack, table, mut len) = (self.stack, self.stack.top(), 0);
        stack.push_nil();
        while stack.next(table) {
            stack.pop(1);
            len += 1;
        }
        if is_map {
            self.reply.map(len)
        } else {
            self.reply.set(len)
        }
        stack.push_nil();
        while stack.next(table) {
            stack.push_copy(-2);
            self.write(depth);
            if is_map { self.write(depth) } else { stack.pop(1) }
        }
    }

    fn big_number(&mut self, digits: &[u8]) {
        match self.reply.protocol() {
            Protocol::Resp2 => self.reply.bulk_from(|reply| unbroken(reply, digits)),
            Protocol::Resp3 => self.line(b"(", digits),
        }
    }

    fn verbatim(&mut self, format: &[u8], text: &[u8]) {
        let mut name = *b"   ";
        name.iter_mut().zip(as_c_string(format)).for_each(|(to, byte)| *to = *byte);
        self.reply.verbatim_as(name, text);
    }

    fn error(&mut self, text: &[u8], is_counted: bool) {
        self.line(b"-", text);
        call::note_error(self.stack, text, is_counted);
    }

    fn line(&mut self, kind: &[u8], text: &[u8]) {
        self.reply.raw(kind);
        unbroken(self.reply, text);
        self.reply.raw(b"\r\n");
    }
}

/// Writes `text` with spaces for its line breaks.
fn unbroken(reply: &mut Reply, text: &[u8]) {
    let start = reply.buffer().len();
    reply.raw(text);
    let breaks = reply.buffer()[start..].iter_mut().filter(|byte| matches!(byte, b'\r' | b'\n'));
    breaks.for_each(|byte| *byte = b' ');
}

/// What does not fit becomes the least integer, as Redis's cast makes it on x86-64.
fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
