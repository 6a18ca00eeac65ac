//! The libraries that scripts may use besides `redis.*`.
//!
//! Invariant: the instruction hook cannot interrupt a native function, so each one here reports
//! its work to the [`Meter`] and stops when that fails. All that they allocate belongs to the Lua
//! state and counts toward its cap.

mod arrays;
mod bit;
mod frame;
mod json;
mod msgpack;
mod output;
mod pattern;
mod strings;
mod structs;
mod tables;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use frame::{Frame, GLOBALS, METER_KEY, Results, native};

/// How deep data may nest and a pattern may recurse. The native stack has room for it.
const MAX_DEPTH: usize = 2000;

/// Takes units of work, each worth about one Lua instruction, and fails once a limit is passed.
#[derive(Clone)]
pub(super) struct Meter(Rc<dyn Fn(usize) -> mlua::Result<()>>);

impl Meter {
    pub(super) fn new(charge: impl Fn(usize) -> mlua::Result<()> + 'static) -> Self {
        Self(Rc::new(charge))
    }
}

/// Adds the libraries to the globals, and replaces functions of `string`, `table`, `math` and the
/// base library. Call it before those are made read-only.
pub(super) fn install(lua: &mlua::Lua, meter: Meter) -> mlua::Result<()> {
    let charge = lua.create_function(move |_, units| (meter.0)(units))?;
    lua.set_named_registry_value(&METER_KEY.to_string_lossy(), charge)?;
    super::stack::function(lua, native!(open), ())?.call(())
}

fn open(frame: &Frame) -> Results {
    bit::open(frame);
    json::open(frame);
    msgpack::open(frame);
    strings::open(frame);
    structs::open(frame);
    tables::open(frame);
    frame.push_native(native!(pcall), 0);
    frame.set_field(GLOBALS, c"pcall");
    0
}

/// Lua's own pushes its flag after the results with no room for it, which aborts a debug build.
fn pcall(frame: &Frame) -> Results {
    if frame.top() == 0 {
        frame.bad_argument(1, "value expected");
    }
    frame.push_bool(true);
    frame.insert(1);
    if !frame.try_call(frame.top() - 2) {
        frame.push_bool(false);
        frame.replace(1);
    }
    frame.top()
}
