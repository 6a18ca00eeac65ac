//! Lua's C API, for the paths on which mlua's safe layer costs too much.
//!
//! Whoever holds a [`Stack`] keeps the rules of that API:
//! - An index names a value of the type that the operation expects, and there is room for what is
//!   pushed: twenty values at first, and more after [`Stack::reserve`].
//! - An operation that allocates or raises runs under a protected call, and may leave by `longjmp`.
//!   No value with a destructor is alive in the Rust frames in between.
//! - Bytes are borrowed only for as long as their string is on the stack.

use std::ffi::{CStr, c_int, c_void};

use mlua::{Function, Lua, ffi};

/// One instruction on a longer string can take as long as thousands of others.
const LONG_STRING_BYTES: usize = 64 << 10;

/// The stack of the running Lua thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Stack(*mut ffi::lua_State);

/// A function that Lua calls. It returns how many results it has pushed.
pub(super) type Native = extern "C-unwind" fn(Stack) -> c_int;

macro_rules! operations {
    ($state:ident: $($(#[$doc:meta])* fn $name:ident($($argument:ident: $of:ty),*) $(-> $result:ty)? = $body:expr;)*) => {
        impl Stack {$(
            $(#[$doc])*
            #[inline(always)]
            pub(super) fn $name(self, $($argument: $of),*) $(-> $result)? {
                let $state = self.0;
                // SAFETY: the thread is alive, and the caller keeps the rules above.
                unsafe { $body }
            }
        )*}
    };
}

operations! { state:
    fn top() -> c_int = ffi::lua_gettop(state);
    fn set_top(top: c_int) = ffi::lua_settop(state, top);
    fn pop(count: c_int) = ffi::lua_pop(state, count);
    /// Moves the top value to `index`, and shifts the others up.
    fn insert(index: c_int) = ffi::lua_insert(state, index);
    /// Moves the top value over the one at `index`.
    fn replace(index: c_int) = ffi::lua_replace(state, index);
    /// Makes room for `count` more values, unless the stack may not grow so far.
    fn reserve(count: c_int) -> bool = ffi::lua_checkstack(state, count) != 0;

    fn kind(index: c_int) -> c_int = ffi::lua_type(state, index);
    fn is_true(index: c_int) -> bool = ffi::lua_toboolean(state, index) != 0;
    fn is_number(index: c_int) -> bool = ffi::lua_isnumber(state, index) != 0;
    fn number(index: c_int) -> f64 = ffi::lua_tonumber(state, index);
    /// The argument at `index` as C's `int`. Raises if it is no number.
    fn integer_argument(index: c_int) -> i32 = ffi::luaL_checkinteger(state, index) as i32;
    fn pointer(index: c_int) -> *mut c_void = ffi::lua_touserdata(state, index);

    fn push_nil() = ffi::lua_pushnil(state);
    fn push_bool(value: bool) = ffi::lua_pushboolean(state, value.into());
    fn push_number(number: f64) = ffi::lua_pushnumber(state, number);
    fn push_unwatched(bytes: &[u8]) = ffi::lua_pushlstring_(state, bytes.as_ptr().cast(), bytes.len());
    fn push_pointer(pointer: *mut c_void) = ffi::lua_pushlightuserdata(state, pointer);
    fn push_copy(index: c_int) = ffi::lua_pushvalue(state, index);
    fn push_table(items: c_int, fields: c_int) = ffi::lua_createtable(state, items, fields);
    /// Pushes what `tostring` makes of the value at `index`.
    fn push_text_of(index: c_int) = _ = ffi::luaL_tolstring(state, index, std::ptr::null_mut());
    /// Pushes the file and line of the caller, as an error begins with them.
    fn push_position() = ffi::luaL_where(state, 1);
    /// Pushes the metatable of the value at `index`, if it has one.
    fn push_metatable(index: c_int) -> bool = ffi::lua_getmetatable(state, index) != 0;
    /// Pushes an upvalue of the function at `index`, if it has one of that number.
    fn push_upvalue_of(index: c_int, number: c_int) -> bool = !ffi::lua_getupvalue(state, index, number).is_null();
    /// Moves the top value into an upvalue of the function at `index`.
    fn set_upvalue_of(index: c_int, number: c_int) = _ = ffi::lua_setupvalue(state, index, number);
    /// Makes a function of `native` and the top `upvalues` values.
    fn push_native(native: Native, upvalues: c_int) =
        ffi::lua_pushcclosure(state, std::mem::transmute::<Native, ffi::lua_CFunction>(native), upvalues);
    fn concatenate(count: c_int) = ffi::lua_concat(state, count);

    /// Replaces the key on top with its value in `table`. This and the next four ignore metatables.
    fn get(table: c_int) = ffi::lua_rawget_(state, table);
    fn get_item(table: c_int, position: c_int) = ffi::lua_rawgeti_(state, table, position);
    /// Stores the key and the value on top in `table`.
    fn set(table: c_int) = ffi::lua_rawset(state, table);
    fn set_item(table: c_int, position: c_int) = ffi::lua_rawseti_(state, table, position);
    /// Replaces the key on top with the next key and value of `table`, or pops it at the end.
    fn next(table: c_int) -> bool = ffi::lua_next(state, table) != 0;
    /// Makes the table on top the globals of `function`.
    fn set_environment(function: c_int) = _ = ffi::lua_setfenv(state, function);

    fn call(arguments: c_int, results: c_int) = ffi::lua_call(state, arguments, results);
    fn protected_call(arguments: c_int, handler: c_int) -> c_int = ffi::lua_pcall(state, arguments, 0, handler);
    /// Runs the code of the native function at `index` in the frame and with the upvalues of the running one.
    fn continue_as(index: c_int) -> Option<c_int> = ffi::lua_tocfunction(state, index).map(|native| native(state));
    /// Raises the value on top.
    fn raise() -> ! = ffi::lua_error(state);

    fn heap_kib() -> usize = ffi::lua_gc(state, ffi::LUA_GCCOUNT, 0) as usize;
    fn collect_garbage() = _ = ffi::lua_gc(state, ffi::LUA_GCCOLLECT, 0);
    fn hook_interval() -> c_int = ffi::lua_gethookcount(state);
    /// Has `hook` called after every `interval` instructions, also in coroutines made later.
    fn set_hook(hook: ffi::lua_Hook, interval: c_int) = _ = ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, interval);
    /// Has the hook, if there is one, called at the next instruction.
    fn hasten_hook() = _ = ffi::lua_sethook(state, ffi::lua_gethook(state), ffi::LUA_MASKCOUNT, 1);
}

// What a library function needs besides. Each `_argument` raises if it has the wrong type.
operations! { state:
    fn expect(index: c_int, kind: c_int) = ffi::luaL_checktype(state, index, kind);
    fn number_argument(index: c_int) -> f64 = ffi::luaL_checknumber(state, index);
    fn optional_integer_argument(index: c_int, default: i64) -> i64 = ffi::luaL_optinteger(state, index, default);
    /// Raises an error that names the argument and the running function.
    fn refuse_argument(index: c_int, why: &CStr) = _ = ffi::luaL_argerror(state, index, why.as_ptr());

    fn kind_name(index: c_int) -> &'static str = CStr::from_ptr(ffi::luaL_typename(state, index)).to_str().unwrap_or("?");
    fn length(index: c_int) -> usize = ffi::lua_objlen(state, index);
    fn is_less(left: c_int, right: c_int) -> bool = ffi::lua_lessthan(state, left, right) != 0;

    fn push_userdata(bytes: usize) -> *mut c_void = ffi::lua_newuserdata(state, bytes);
    /// Pushes a field of the metatable of the value at `index`, if there is one.
    fn push_metafield(index: c_int, name: &CStr) -> bool = ffi::luaL_getmetafield_(state, index, name.as_ptr()) != 0;
    /// Makes the table on top the metatable of `table`.
    fn set_metatable(table: c_int) = _ = ffi::lua_setmetatable(state, table);

    /// Replaces the key on top with its value in `table`. This and the next two heed metatables.
    fn look_up(table: c_int) = ffi::lua_gettable_(state, table);
    fn get_field(table: c_int, name: &CStr) = ffi::lua_getfield_(state, table, name.as_ptr());
    fn set_field(table: c_int, name: &CStr) = ffi::lua_setfield(state, table, name.as_ptr());

    /// Leaves all the results, or else the error.
    fn try_call(arguments: c_int) -> bool = ffi::lua_pcall(state, arguments, ffi::LUA_MULTRET, 0) == ffi::LUA_OK;
    /// Collects as if so much had been allocated in small pieces.
    fn collect_for(kib: c_int) = _ = ffi::lua_gc(state, ffi::LUA_GCSTEP, kib);
}

impl Stack {
    /// # Safety
    /// `state` is a live Lua thread, and outlives every use of the result.
    pub(super) unsafe fn new(state: *mut ffi::lua_State) -> Self {
        Self(state)
    }

    #[inline(always)]
    pub(super) fn push_bytes(self, bytes: &[u8]) {
        self.push_unwatched(bytes);
        if bytes.len() > LONG_STRING_BYTES {
            self.hasten_hook();
        }
    }

    /// The string at `index`. A number there is turned into one.
    #[inline(always)]
    pub(super) fn bytes<'a>(self, index: c_int) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: Lua gives null or `len` bytes, which do not move or change while on the stack.
        unsafe {
            let start = ffi::lua_tolstring(self.0, index, &mut len);
            (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), len))
        }
    }

    /// The same for a string only.
    #[inline(always)]
    pub(super) fn string<'a>(self, index: c_int) -> Option<&'a [u8]> {
        if self.kind(index) == ffi::LUA_TSTRING { self.bytes(index) } else { None }
    }

    pub(super) fn push_joined(self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.push_bytes(part));
        self.concatenate(parts.len() as c_int);
    }

    /// Puts the value on top into a new table, under `name`.
    pub(super) fn wrap_as(self, name: &str) {
        self.push_table(0, 1);
        self.push_bytes(name.as_bytes());
        self.push_copy(-3);
        self.set(-3);
        self.replace(-2);
    }

    /// Raises a text that begins with the caller's position.
    pub(super) fn fail(self, parts: &[&[u8]]) -> ! {
        self.push_position();
        self.push_joined(parts);
        self.concatenate(2);
        self.raise()
    }

    /// The source's name and the line of the function `level` calls up. A native one has line -1.
    pub(super) fn frame<'a>(self, level: c_int) -> Option<(&'a [u8], c_int)> {
        // SAFETY: zeros are a valid `lua_Debug`. Lua gives every frame a source, which lives as
        // long as the frame.
        unsafe {
            let mut frame = std::mem::zeroed();
            (ffi::lua_getstack(self.0, level, &mut frame) != 0).then(|| {
                ffi::lua_getinfo(self.0, c"Sl".as_ptr(), &mut frame);
                (CStr::from_ptr(frame.source).to_bytes(), frame.currentline)
            })
        }
    }

    /// Compiles the `pieces`, none of them empty, and pushes a function or an error. It never raises.
    pub(super) fn load<'a, I: Iterator<Item = &'a [u8]>>(
        self,
        name: &[u8],
        mut pieces: I,
    ) -> c_int {
        unsafe extern "C-unwind" fn read<'a, I: Iterator<Item = &'a [u8]>>(
            _: *mut ffi::lua_State,
            pieces: *mut c_void,
            len: *mut usize,
        ) -> *const std::ffi::c_char {
            // SAFETY: Lua passes on the iterator that it was given, and a place for the length.
            let (pieces, len) = unsafe { (&mut *pieces.cast::<I>(), &mut *len) };
            let piece = pieces.next().unwrap_or_default();
            *len = piece.len();
            piece.as_ptr().cast()
        }
        let name = [name, b"\0"].concat();
        // SAFETY: `lua_load` is a protected call, and keeps neither pointer.
        unsafe { ffi::lua_load(self.0, read::<I>, (&raw mut pieces).cast(), name.as_ptr().cast()) }
    }
}

/// Runs `work`, which captures nothing with a destructor, under a protected call. Its stack starts
/// with `arguments` and ends with the results.
pub(super) fn with_stack<R: mlua::FromLuaMulti>(
    lua: &Lua,
    arguments: impl mlua::IntoLuaMulti,
    work: impl FnOnce(Stack) + Copy,
) -> mlua::Result<R> {
    // SAFETY: mlua hands over a live thread, and `work` keeps the rules above.
    unsafe { lua.exec_raw(arguments, move |state| work(Stack(state))) }
}

/// A Lua function that runs `native` with `upvalues`.
pub(super) fn function(
    lua: &Lua,
    native: Native,
    upvalues: impl mlua::IntoLuaMulti,
) -> mlua::Result<Function> {
    with_stack(lua, upvalues, |stack| stack.push_native(native, stack.top()))
}
