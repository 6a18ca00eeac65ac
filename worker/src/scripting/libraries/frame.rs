//! One call from Lua into a native function: its stack, its errors and the work it has done.
//!
//! mlua's own values cost a reference and a protected call each, so the libraries use Lua's C
//! interface through this type. Whoever holds a [`Frame`] keeps three rules:
//!
//! 1. Hold nothing that has a destructor: any method may raise, and Lua raises with `longjmp`.
//! 2. Name only slots that exist, and use the raw table methods only on tables. Twenty slots are
//!    free at the start of a call; [`Frame::reserve`] gets more.
//! 3. Use a string's bytes only while the string is on the stack.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::fmt::Display;
use std::io::Write;

use mlua::ffi::{self, lua_State};
pub(super) use mlua::ffi::{
    LUA_GLOBALSINDEX as GLOBALS, LUA_TBOOLEAN as BOOLEAN, LUA_TFUNCTION as FUNCTION,
    LUA_TLIGHTUSERDATA as POINTER, LUA_TNIL as NIL, LUA_TNUMBER as NUMBER, LUA_TSTRING as STRING,
    LUA_TTABLE as TABLE, lua_CFunction as Native, lua_upvalueindex as upvalue,
};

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
        unsafe extern "C-unwind" fn entry(state: *mut mlua::ffi::lua_State) -> std::ffi::c_int {
            let function: fn(&Frame) -> Results = $function;
            // SAFETY: Lua calls a native function with the state that is running.
            function(&unsafe { Frame::new(state) })
        }
        entry
    }};
}
pub(super) use native;

/// Declares methods that pass their arguments on to the C interface.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $kind:ty),*) $(-> $result:ty)? = $target:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub(super) fn $name(&self, $($arg: $kind),*) $(-> $result)? {
            // SAFETY: the state is running, and the module's rules hold.
            unsafe { ffi::$target(self.state, $($arg),*) }
        }
    )*};
}

pub(super) struct Frame {
    state: *mut lua_State,
    unreported: Cell<usize>,
}

/// The stack.
impl Frame {
    /// # Safety
    /// `state` must be running a native function for as long as the frame lives.
    pub(super) unsafe fn new(state: *mut lua_State) -> Self {
        Self { state, unreported: Cell::new(0) }
    }

    forward! {
        fn top() -> Slot = lua_gettop;
        fn set_top(slot: Slot) = lua_settop;
        fn pop(count: c_int) = lua_pop;
        /// Pops a value into `slot`.
        fn replace(slot: Slot) = lua_replace;
        fn kind(slot: Slot) -> c_int = lua_type;
        fn length(slot: Slot) -> usize = lua_objlen;
        /// Zero for what is no number.
        fn to_number(slot: Slot) -> f64 = lua_tonumber;
        fn to_pointer(slot: Slot) -> *mut c_void = lua_touserdata;
        fn push_copy(slot: Slot) = lua_pushvalue;
        fn push_nil() = lua_pushnil;
        fn push_number(number: f64) = lua_pushnumber;
        fn push_table(array_room: c_int, hash_room: c_int) = lua_createtable;
        fn push_userdata(bytes: usize) -> *mut c_void = lua_newuserdata;
        /// Pops that many values to be its upvalues.
        fn push_closure(function: Native, upvalues: c_int) = lua_pushcclosure;
        fn push_item(table: Slot, index: c_int) = lua_rawgeti_;
        /// Pops a value into the table.
        fn set_item(table: Slot, index: c_int) = lua_rawseti_;
        /// Pops a key and a value into the table.
        fn set_entry(table: Slot) = lua_rawset;
        /// Replaces the key on top with its value, heeding `__index`.
        fn look_up(table: Slot) = lua_gettable_;
        fn set_metatable(table: Slot) -> c_int = lua_setmetatable;
        fn call(arguments: c_int, results: c_int) = lua_call;
        fn collect(what: c_int, amount: c_int) -> c_int = lua_gc;
        /// Raises unless the argument is of that kind.
        fn expect(slot: Slot, kind: c_int) = luaL_checktype;
        /// An integer argument. Lua's libraries narrow some of these to `int` without a check.
        fn integer(slot: Slot) -> i64 = luaL_checkinteger;
        fn integer_or(slot: Slot, default: i64) -> i64 = luaL_optinteger;
    }

    #[inline]
    pub(super) fn try_reserve(&self, slots: c_int) -> bool {
        // SAFETY: the state is running.
        unsafe { ffi::lua_checkstack(self.state, slots) != 0 }
    }

    pub(super) fn reserve(&self, slots: c_int, why: &str) {
        if !self.try_reserve(slots) {
            self.fail(format_args!("stack overflow ({why})"));
        }
    }

    pub(super) fn is_absent(&self, slot: Slot) -> bool {
        self.kind(slot) <= NIL
    }

    pub(super) fn is_true(&self, slot: Slot) -> bool {
        // SAFETY: rule 2.
        unsafe { ffi::lua_toboolean(self.state, slot) != 0 }
    }

    /// Whether it is a number, or a string that reads as one.
    pub(super) fn is_numeric(&self, slot: Slot) -> bool {
        // SAFETY: rule 2.
        unsafe { ffi::lua_isnumber(self.state, slot) != 0 }
    }

    pub(super) fn is_less(&self, left: Slot, right: Slot) -> bool {
        // SAFETY: rules 1 and 2.
        unsafe { ffi::lua_lessthan(self.state, left, right) != 0 }
    }

    pub(super) fn kind_name(&self, slot: Slot) -> &'static str {
        // SAFETY: rule 2. The names are constants.
        unsafe { CStr::from_ptr(ffi::luaL_typename(self.state, slot)) }.to_str().unwrap_or("?")
    }

    /// The key in `slot`, if an array could have it.
    pub(super) fn array_index(&self, slot: Slot) -> Option<c_int> {
        let key = (self.kind(slot) == NUMBER).then(|| self.to_number(slot))?;
        Some(key as c_int).filter(|&index| index >= 1 && f64::from(index) == key)
    }

    /// Zero for what is no string.
    pub(super) fn string_length(&self, slot: Slot) -> usize {
        if self.kind(slot) == STRING { self.length(slot) } else { 0 }
    }

    /// A string argument. A number is turned into a string where it is. A zero byte follows it.
    #[inline]
    pub(super) fn bytes(&self, slot: Slot) -> &[u8] {
        let mut length = 0;
        // SAFETY: Lua raises or gives `length` bytes that never change or move; rule 3.
        unsafe {
            let start = ffi::luaL_checklstring(self.state, slot, &mut length);
            std::slice::from_raw_parts(start.cast(), length)
        }
    }

    /// A string argument up to its first zero byte, which is all that a C library would see.
    pub(super) fn c_string(&self, slot: Slot) -> &[u8] {
        let bytes = self.bytes(slot);
        self.charge_bytes(bytes.len());
        &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
    }

    /// A number argument, or a string that reads as one.
    pub(super) fn number(&self, slot: Slot) -> f64 {
        self.charge(self.string_length(slot));
        // SAFETY: rule 1.
        unsafe { ffi::luaL_checknumber(self.state, slot) }
    }

    #[inline]
    pub(super) fn push_bytes(&self, bytes: &[u8]) {
        self.charge_bytes(bytes.len());
        // SAFETY: Lua copies the bytes; rules 1 and 2.
        unsafe { ffi::lua_pushlstring_(self.state, bytes.as_ptr().cast(), bytes.len()) }
    }

    pub(super) fn push_count(&self, count: usize) {
        self.push_number(count as f64);
    }

    pub(super) fn push_bool(&self, truth: bool) {
        // SAFETY: rule 2.
        unsafe { ffi::lua_pushboolean(self.state, truth.into()) }
    }

    pub(super) fn push_null_pointer(&self) {
        // SAFETY: rule 2. Lua never follows the pointer.
        unsafe { ffi::lua_pushlightuserdata(self.state, std::ptr::null_mut()) }
    }

    /// Replaces the key on top with the next key and its value, or pops it after the last.
    #[inline]
    pub(super) fn next(&self, table: Slot) -> bool {
        self.charge(2);
        // SAFETY: rules 1 and 2.
        unsafe { ffi::lua_next(self.state, table) != 0 }
    }

    pub(super) fn push_field(&self, table: Slot, name: &CStr) {
        // SAFETY: rules 1 and 2.
        unsafe { ffi::lua_getfield_(self.state, table, name.as_ptr()) }
    }

    /// Pops a value into the table.
    pub(super) fn set_field(&self, table: Slot, name: &CStr) {
        // SAFETY: rules 1 and 2.
        unsafe { ffi::lua_setfield(self.state, table, name.as_ptr()) }
    }

    /// Whether the value's metatable has a true field of that name. No script code runs.
    pub(super) fn is_marked(&self, slot: Slot, name: &CStr) -> bool {
        // SAFETY: rules 1 and 2.
        if unsafe { ffi::luaL_getmetafield_(self.state, slot, name.as_ptr()) } == 0 {
            return false;
        }
        let is_marked = self.is_true(-1);
        self.pop(1);
        is_marked
    }

    /// Adds the functions to the table on top.
    pub(super) fn define(&self, functions: &Library) {
        for &(name, function) in functions {
            self.push_closure(function, 0);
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

    /// Lets the native function in `slot`, which must use no upvalue, serve this very call.
    pub(super) fn delegate(&self, slot: Slot) -> Results {
        // SAFETY: it gets the stack as Lua would have passed it; rule 1.
        unsafe {
            let function = ffi::lua_tocfunction(self.state, slot);
            function.expect("only native functions are wrapped")(self.state)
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
        self.reserve(2, "no room to count work");
        self.push_field(ffi::LUA_REGISTRYINDEX, METER_KEY);
        self.push_count(self.unreported.take());
        self.call(1, 0);
    }

    /// Raises `message` after the position of the calling line.
    #[cold]
    pub(super) fn fail(&self, message: impl Display + Copy) -> ! {
        let text = terminated(message);
        // SAFETY: the text ends in a zero byte; rule 1.
        unsafe { ffi::luaL_error(self.state, c"%s".as_ptr(), text.as_ptr()) };
        unreachable!("raising does not return")
    }

    #[cold]
    pub(super) fn bad_argument(&self, slot: Slot, message: impl Display + Copy) -> ! {
        let text = terminated(message);
        // SAFETY: the text ends in a zero byte; rule 1.
        unsafe { ffi::luaL_argerror(self.state, slot, text.as_ptr().cast()) };
        unreachable!("raising does not return")
    }
}

fn terminated(message: impl Display) -> [u8; MAX_MESSAGE_BYTES + 1] {
    let mut text = [0; MAX_MESSAGE_BYTES + 1];
    // A message that quotes a long argument is cut short.
    let _ = write!(&mut text[..MAX_MESSAGE_BYTES], "{message}");
    text
}
