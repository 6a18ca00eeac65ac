//! The libraries that scripts may use besides `redis.*`.
//!
//! Invariant: the instruction hook cannot interrupt a native function, so each one here reports
//! its work to the [`Meter`] and stops when that fails.

use std::rc::Rc;

/// Takes units of work, each worth about one Lua instruction, and fails once a limit is passed.
#[derive(Clone)]
pub(super) struct Meter(Rc<dyn Fn(usize) -> mlua::Result<()>>);

impl Meter {
    pub(super) fn new(charge: impl Fn(usize) -> mlua::Result<()> + 'static) -> Self {
        Self(Rc::new(charge))
    }
}

/// Adds the libraries to the globals, and replaces functions of `string`, `table` and the base
/// library. Call it before those are made read-only.
pub(super) fn install(lua: &mlua::Lua, meter: Meter) -> mlua::Result<()> {
    let charge = lua.create_function(move |_, units| (meter.0)(units))?;
    lua.set_named_registry_value("meter", charge)
}
