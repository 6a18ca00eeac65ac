//! Read-only tables, which Lua 5.1 lacks.
//!
//! A script gets an empty view, whose metatable reads from the real table and refuses writes. The
//! functions that ignore metatables are taught about views.
//!
//! Invariant: no script can get hold of a view's real table, or of its metatable.

use std::ffi::{c_int, c_void};

use mlua::{Function, LightUserData, Lua, Table, Value, ffi};

use super::stack::{self, Native, Stack, with_stack};

const READ_ONLY: &[u8] = b"Attempt to modify a readonly table";

/// Its address, which no script can forge, marks the metatable of a view.
static MARK: u8 = 0;
const MARK_AT: c_int = 1;
const REAL_AT: c_int = 2;

/// A guard has the upvalues of the function that it stands in for, and that function after them.
const GUARDED_AT: c_int = 8;

fn mark() -> *mut c_void {
    (&raw const MARK).cast_mut().cast()
}

/// A read-only view of `real`.
pub(super) fn view(lua: &Lua, real: &Table) -> mlua::Result<Table> {
    let (view, metatable) = (lua.create_table()?, lua.create_table()?);
    metatable.raw_set(MARK_AT, LightUserData(mark()))?;
    metatable.raw_set(REAL_AT, real)?;
    metatable.raw_set("__index", real)?;
    metatable.raw_set("__newindex", stack::function(lua, refuse_write, ())?)?;
    // What `getmetatable` gives is read-only too.
    metatable.raw_set("__metatable", &view)?;
    view.set_metatable(Some(metatable))?;
    Ok(view)
}

/// Replaces each table in `table` with a view of it.
pub(super) fn freeze_members(lua: &Lua, table: &Table) -> mlua::Result<()> {
    table.for_each(|name: Value, member: Value| match member {
        Value::Table(member) => table.raw_set(name, view(lua, &member)?),
        _ => Ok(()),
    })
}

/// Makes it an error to read what `table` lacks.
pub(super) fn make_strict(lua: &Lua, table: &Table) -> mlua::Result<()> {
    let refuse = stack::function(lua, refuse_read, ())?;
    table.set_metatable(Some(lua.create_table_from([("__index", refuse)])?))
}

/// Has `view` show `real` from now on.
pub(super) fn redirect(view: &Table, real: &Table) -> mlua::Result<()> {
    let metatable = view.metatable().expect("a view has a metatable");
    metatable.raw_set(REAL_AT, real)?;
    metatable.raw_set("__index", real)
}

/// Teaches the functions of `globals` that ignore metatables to see through views or refuse them.
pub(super) fn guard_raw_access(lua: &Lua, globals: &Table) -> mlua::Result<()> {
    let table: Table = globals.get("table")?;
    let guards: [(&Table, &str, Native); 6] = [
        (globals, "next", read_guard),
        (globals, "rawget", read_guard),
        (&table, "foreach", read_guard),
        (globals, "rawset", write_guard),
        (globals, "setmetatable", write_guard),
        (&table, "insert", write_guard),
    ];
    for (library, name, guard) in guards {
        let guarded: Function = with_stack(lua, library.get::<Function>(name)?, |stack| {
            for number in 1..GUARDED_AT {
                if !stack.push_upvalue_of(1, number) {
                    stack.push_nil();
                }
            }
            stack.push_copy(1);
            stack.push_native(guard, GUARDED_AT);
            stack.replace(1);
        })?;
        library.set(name, guarded)?;
    }
    // `pairs` hands out its upvalue, which is `next`.
    let (pairs, next) = (globals.get::<Function>("pairs")?, globals.get::<Function>("next")?);
    let pairs: Function = with_stack(lua, (pairs, next), |stack| stack.set_upvalue_of(1, 1))?;
    globals.set("pairs", pairs)
}

/// Pushes the real table if the first argument is a view.
#[inline]
fn push_real(stack: Stack) -> bool {
    if !stack.push_metatable(1) {
        return false;
    }
    stack.get_item(-1, MARK_AT);
    let is_view = stack.pointer(-1) == mark();
    if is_view {
        stack.get_item(-2, REAL_AT);
        stack.insert(-3);
    }
    stack.pop(2);
    is_view
}

extern "C-unwind" fn read_guard(stack: Stack) -> c_int {
    if push_real(stack) {
        stack.replace(1);
    }
    run_guarded(stack)
}

extern "C-unwind" fn write_guard(stack: Stack) -> c_int {
    if push_real(stack) {
        stack.push_bytes(READ_ONLY);
        stack.raise();
    }
    run_guarded(stack)
}

/// It runs in the guard's own frame, so its errors name the right function and line.
fn run_guarded(stack: Stack) -> c_int {
    stack.continue_as(ffi::lua_upvalueindex(GUARDED_AT)).expect("only native functions are guarded")
}

extern "C-unwind" fn refuse_write(stack: Stack) -> c_int {
    stack.fail(&[READ_ONLY])
}

extern "C-unwind" fn refuse_read(stack: Stack) -> c_int {
    match stack.bytes(2) {
        Some(name) => {
            stack.fail(&[b"Script attempted to access nonexistent global variable '", name, b"'"])
        }
        None => {
            stack.fail(&[b"Second argument to luaProtectedTableError must be a string or number"])
        }
    }
}
