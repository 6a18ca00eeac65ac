//! One call from Lua into a library function: its arguments, its errors and the work it has done.
//!
//! A [`Frame`] is a [`Stack`], whose rules hold here too. Above all, any method may raise, so no
//! library function holds a value with a destructor.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::fmt::Display;
use std::io::Write;
use std::ops::Deref;

pub(super) use mlua::ffi::{
    LUA_GLOBALSINDEX as GLOBALS, LUA_TBOOLEAN as BOOLEAN, LUA_TFUNCTION as FUNCTION,
    LUA_TLIGHTUSERDATA as POINTER, LUA_TNIL as NIL, LUA_TNUMBER as NUMBER, LUA_TSTRING as STRING,
    LUA_TTABLE as TABLE, lua_upvalueindex as upvalue,
};

use crate::scripting::stack::{Native, Stack};

/// Where the registry holds the function that takes units of work.
pub(super) const METER_KEY: &CStr = c"ruvio.meter";
/// A call reports its work in lots of this size. What is left over is too little to matter.
const BATCH_UNITS: usize = 512;
/// So many bytes are copied or searched in the time of one instruction.
const BYTES_PER_UNIT: usize = 16;
const MAX_MESSAGE_BYTES: usize = 200;

/// A place on the stack, counted from 1 at the bottom or from -1 at the top.
pub(super) type Slot = c_int;
/// How many values from the top of the stack a function returns.
pub(super) type Results = c_int;
pub(super) type Library = [(&'static CStr, Native)];

/// Makes a [`Native`] of a `fn(&Frame) -> Results`.
macro_rules! native {
    ($function:expr) => {{
        extern "C-unwind" fn entry(stack: crate::scripting::stack::Stack) -> Results {
            let function: fn(&Frame) -> Results = $function;
            function(&Frame::new(stack))
        }
        entry
    }};
}
pub(super) use native;

pub(super) struct Frame {
    stack: Stack,
    /// The last slot that Lua has made room for ahead of the call.
    granted: Slot,
    unreported: Cell<usize>,
}

impl Deref for Frame {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

/// Values.
impl Frame {
    pub(super) fn new(stack: Stack) -> Self {
        Self { stack, granted: stack.top() + mlua::ffi::LUA_MINSTACK, unreported: Cell::new(0) }
    }

    pub(super) fn is_absent(&self, slot: Slot) -> bool {
        self.kind(slot) <= NIL
    }

    /// Zero for what is no string.
    pub(super) fn string_length(&self, slot: Slot) -> usize {
        if self.kind(slot) == STRING { self.length(slot) } else { 0 }
    }

    /// The key in `slot`, if an array could have it.
    pub(super) fn array_index(&self, slot: Slot) -> Option<c_int> {
        let key = (self.kind(slot) == NUMBER).then(|| self.number(slot))?;
        Some(key as c_int).filter(|&index| index >= 1 && f64::from(index) == key)
    }

    /// Whether the value's metatable has a true field of that name. No script code runs.
    pub(super) fn is_marked(&self, slot: Slot, name: &CStr) -> bool {
        if !self.push_metafield(slot, name) {
            return false;
        }
        let is_marked = self.is_true(-1);
        self.pop(1);
        is_marked
    }

    /// A string argument, or a number turned into one where it is. A zero byte follows it.
    #[inline]
    pub(super) fn to_bytes(&self, slot: Slot) -> &[u8] {
        self.bytes(slot).unwrap_or_else(|| {
            self.bad_argument(slot, format_args!("string expected, got {}", self.kind_name(slot)))
        })
    }

    /// The same up to its first zero byte, which is all that a C library would see.
    pub(super) fn c_string(&self, slot: Slot) -> &[u8] {
        let bytes = self.to_bytes(slot);
        self.charge_bytes(bytes.len());
        &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
    }

    /// A number argument, or a string that reads as one.
    pub(super) fn to_float(&self, slot: Slot) -> f64 {
        self.charge(self.string_length(slot));
        self.number_argument(slot)
    }

    /// An optional argument, narrowed without a check as Lua's own libraries do.
    pub(super) fn int_or(&self, slot: Slot, default: c_int) -> c_int {
        self.optional_integer_argument(slot, default.into()) as c_int
    }

    /// [`Stack::push_bytes`], charged.
    #[inline]
    pub(super) fn push_bytes(&self, bytes: &[u8]) {
        self.charge_bytes(bytes.len());
        self.stack.push_bytes(bytes);
    }

    /// [`Stack::next`], charged.
    #[inline]
    pub(super) fn next(&self, table: Slot) -> bool {
        self.charge(2);
        self.stack.next(table)
    }

    pub(super) fn push_count(&self, count: usize) {
        self.push_number(count as f64);
    }

    pub(super) fn make_room(&self, slots: c_int, why: &str) {
        if !self.reserve(slots) {
            self.fail(format_args!("stack overflow ({why})"));
        }
    }

    /// Adds the functions to the table on top.
    pub(super) fn define(&self, functions: &Library) {
        for &(name, function) in functions {
            self.push_native(function, 0);
            self.set_field(-2, name);
        }
    }

    /// Gives the table on top the fields by which scripts tell a library's version.
    pub(super) fn label(&self, name: &str, version: &str) {
        for (field, text) in [(c"_NAME", name), (c"_VERSION", version)] {
            self.push_bytes(text.as_bytes());
            self.set_field(-2, field);
        }
    }
}

/// Work and errors.
impl Frame {
    #[inline]
    pub(super) fn charge(&self, units: usize) {
        self.unreported.set(self.unreported.get() + units);
        if self.unreported.get() >= BATCH_UNITS {
            self.report();
        }
    }

    #[inline]
    pub(super) fn charge_bytes(&self, bytes: usize) {
        self.charge(1 + bytes / BYTES_PER_UNIT);
    }

    #[cold]
    fn report(&self) {
        // Above thousands of arguments Lua refuses to reserve even the room that is already there.
        if self.top() + 2 > self.granted {
            self.make_room(2, "no room to count work");
        }
        self.get_field(mlua::ffi::LUA_REGISTRYINDEX, METER_KEY);
        self.push_count(self.unreported.take());
        self.call(1, 0);
    }

    #[cold]
    pub(super) fn fail(&self, message: impl Display + Copy) -> ! {
        let mut zeros = [0; _];
        let text = print(&mut zeros, message);
        // The stack may be full, and raising needs room.
        self.set_top(0);
        self.stack.fail(&[text.to_bytes()])
    }

    #[cold]
    pub(super) fn bad_argument(&self, slot: Slot, message: impl Display + Copy) -> ! {
        self.refuse_argument(slot, print(&mut [0; _], message));
        unreachable!("raising does not return")
    }

    /// The same for a message that ends by quoting bytes, which need not be text.
    #[cold]
    pub(super) fn bad_option(&self, slot: Slot, message: &str, option: &[u8]) -> ! {
        self.push_joined(&[message.as_bytes(), b" '", option, b"'\0"]);
        self.refuse_argument(slot, terminated(self.bytes(-1).expect("a string was pushed")));
        unreachable!("raising does not return")
    }
}

fn print(zeros: &mut [u8; MAX_MESSAGE_BYTES + 1], message: impl Display) -> &CStr {
    // What does not fit is cut off.
    let _ = write!(&mut zeros[..MAX_MESSAGE_BYTES], "{message}");
    terminated(zeros)
}

fn terminated(message: &[u8]) -> &CStr {
    CStr::from_bytes_until_nul(message).expect("the last byte stays zero")
}
