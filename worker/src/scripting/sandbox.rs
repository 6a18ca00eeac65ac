//! Builds the globals that scripts see: no files, no bytecode, no finalizers and nothing to write to.

use std::ffi::c_int;

use mlua::{Function, Lua, Table, Value, ffi};

use super::budget::{self, CLOCK_INTERVAL, Stop};
use super::libraries::{self, Meter};
use super::stack::{self, Stack};
use super::{api, errors, frozen, random};

/// The name that the functions of `sandbox.lua` have in errors.
pub(super) const SOURCE_NAME: &str = "=sandbox";

/// Without `newproxy` a script has no userdata of its own, and so no finalizer.
const REMOVED: [&str; 6] = ["dofile", "getfenv", "loadfile", "newproxy", "print", "setfenv"];

/// How much source the compiler gets between two looks at the clock.
const PIECE_BYTES: usize = 1024;

/// Fills the state's globals, and returns the view of them that is every script's environment.
pub(super) fn build(lua: &Lua) -> mlua::Result<Table> {
    let globals = lua.globals();
    let environment = frozen::view(lua, &globals)?;
    libraries::install(lua, Meter::new(|units| Ok(budget::count_instructions(units)?)))?;
    api::install(lua)?;
    random::install(lua)?;

    REMOVED.into_iter().try_for_each(|name| globals.raw_remove(name))?;
    let clock: Function = globals.get::<Table>("os")?.get("clock")?;
    globals.set("os", lua.create_table_from([("clock", clock)])?)?;
    globals.set("loadstring", stack::function(lua, loadstring, &environment)?)?;
    replace_catchers(lua)?;
    frozen::guard_raw_access(lua, &globals)?;

    frozen::freeze_members(lua, &globals)?;
    globals.set("_G", &environment)?;
    for alias in ["ruvio", "server"] {
        globals.set(alias, globals.get::<Table>("redis")?)?;
    }
    hide_string_metatable(lua)?;
    frozen::make_strict(lua, &globals)?;
    Ok(environment)
}

fn replace_catchers(lua: &Lua) -> mlua::Result<()> {
    let charge =
        lua.create_function(|_, units: f64| Ok(budget::count_instructions(units as usize)?))?;
    let caught = lua.create_function(|lua, error: Value| {
        let error = errors::explain(lua, error)?;
        budget::check()?;
        Ok(error)
    })?;
    lua.load(include_str!("sandbox.lua")).set_name(SOURCE_NAME).call((charge, caught))
}

fn hide_string_metatable(lua: &Lua) -> mlua::Result<()> {
    let metatable: Table = lua.globals().get::<Function>("getmetatable")?.call("")?;
    let shown = lua.create_table_from([("__index", lua.globals().get::<Table>("string")?)])?;
    metatable.set("__metatable", frozen::view(lua, &shown)?)
}

/// Pushes `source` as a function with the globals at the absolute index `environment`, or else
/// pushes why not.
pub(super) fn compile(stack: Stack, name: &[u8], source: &[u8], environment: c_int) -> bool {
    // Lua takes a chunk for bytecode by its first byte, so a space makes it text.
    let pieces = [&b" "[..]].into_iter().chain(source.chunks(PIECE_BYTES));
    // Some sources take time in the square of their length.
    let status = stack.load(name, pieces.take_while(|_| budget::pass_time(CLOCK_INTERVAL).is_ok()));
    match status {
        ffi::LUA_OK => {
            stack.push_copy(environment);
            stack.set_environment(-2);
        }
        ffi::LUA_ERRMEM => _ = budget::stop(Stop::Memory),
        _ => {}
    }
    status == ffi::LUA_OK
}

extern "C-unwind" fn loadstring(stack: Stack) -> c_int {
    let Some(source) = stack.bytes(1) else {
        stack.fail(&[b"bad argument #1 to 'loadstring' (string expected)"])
    };
    let name = stack.bytes(2).unwrap_or(source);
    let is_compiled = compile(stack, name, source, ffi::lua_upvalueindex(1));
    budget::enforce(stack, budget::check());
    if is_compiled {
        return 1;
    }
    stack.push_nil();
    stack.insert(-2);
    2
}
