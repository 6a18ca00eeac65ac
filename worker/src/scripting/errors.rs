//! Turns what a script raises into the text of an error reply, as Redis words it.

use std::ffi::{CStr, c_int};

use mlua::{Function, Lua, Value, ffi};

use super::budget::{self, Stop};
use super::sandbox;
use super::stack::{self, Stack};

/// What Lua raises when an allocation fails.
const NO_MEMORY: &str = "not enough memory";

/// How many frames are searched for the script's own line.
const MAX_FRAMES: c_int = 32;

/// The function that a protected call is to hand errors to. It returns the reply's text, and puts a
/// zero byte where the script's name belongs.
pub(super) fn handler(lua: &Lua) -> mlua::Result<Function> {
    stack::function(lua, describe, lua.create_function(explain)?)
}

/// Makes text of an error that a function written with mlua has raised, and leaves any other as it
/// is. Running out of memory stops the script.
pub(super) fn explain(lua: &Lua, error: Value) -> mlua::Result<Value> {
    let error = match error {
        Value::Error(error) => Value::String(lua.create_string(text_of(&error))?),
        other => other,
    };
    if error.as_string().is_some_and(|text| *text == NO_MEMORY) {
        budget::stop(Stop::Memory);
    }
    Ok(error)
}

fn text_of(error: &mlua::Error) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } => text_of(cause),
        mlua::Error::MemoryError(_) => NO_MEMORY.into(),
        mlua::Error::RuntimeError(text) => {
            text.split_once("\nstack traceback:").map_or(&**text, |(text, _)| text).into()
        }
        other => other.to_string(),
    }
}

extern "C-unwind" fn describe(stack: Stack) -> c_int {
    if budget::check().is_err() {
        return 1;
    }
    stack.push_copy(ffi::lua_upvalueindex(1));
    stack.insert(1);
    stack.call(1, 1);
    let (code, text): (&[u8], _) = if stack.kind(1) == ffi::LUA_TTABLE {
        stack.push_bytes(b"err");
        stack.get(1);
        (b"", stack.bytes(-1))
    } else {
        stack.push_text_of(1);
        (b"ERR ", stack.bytes(-1))
    };
    stack.push_joined(&[code, as_c_string(text.unwrap_or(b"ERR unknown error"))]);

    let mut frames = (1..MAX_FRAMES).map_while(|level| stack.frame(level));
    let own = frames.find(|&(source, line)| line > 0 && source != sandbox::SOURCE_NAME.as_bytes());
    if let Some((source, line)) = own {
        let mut digits = itoa::Buffer::new();
        stack.push_joined(&[
            b" script: \0, on ",
            source,
            b":",
            digits.format(line).as_bytes(),
            b".",
        ]);
        stack.concatenate(2);
    }
    1
}

/// Completes what the [`handler`] has returned.
pub(super) fn name_script(described: &[u8], name: &[u8]) -> Vec<u8> {
    Vec::from_iter(described.splitn(2, |&byte| byte == 0)).join(name)
}

/// Redis passes these texts around as C strings, which end at a zero byte.
pub(super) fn as_c_string(text: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(text).map_or(text, CStr::to_bytes)
}

pub(super) fn trim_line_ends(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = text {
        text = rest;
    }
    text
}

/// Pushes the table that stands for an error reply. A `text` of one word gets the code ERR.
pub(super) fn push_error(stack: Stack, text: &[u8]) {
    let code: &[u8] = if text.contains(&b' ') { b"" } else { b"ERR " };
    stack.push_joined(&[code, trim_line_ends(text)]);
    stack.wrap_as("err");
}

/// Raises an error reply, whose text has no position in it.
pub(super) fn raise(stack: Stack, text: &str) -> ! {
    push_error(stack, text.as_bytes());
    stack.raise()
}
