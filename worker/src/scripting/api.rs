//! The `redis` table.

use std::ffi::c_int;

use log::Level;
use mlua::Lua;

use super::stack::{self, Native, Stack};
use super::{Sha, budget, call, errors};

/// The version that HELLO and INFO give, as text and with a byte for each part.
const VERSION: (&str, u32) = ("7.4.0", 0x07_04_00);

const LOG_LEVELS: [(&str, Level); 4] = [
    ("LOG_DEBUG", Level::Trace),
    ("LOG_VERBOSE", Level::Debug),
    ("LOG_NOTICE", Level::Info),
    ("LOG_WARNING", Level::Warn),
];
/// A longer message is cut.
const MAX_LOGGED_BYTES: usize = 1024;

const REPLICATION_FLAGS: [(&str, u8); 5] =
    [("REPL_NONE", 0), ("REPL_AOF", 1), ("REPL_SLAVE", 2), ("REPL_REPLICA", 2), ("REPL_ALL", 3)];

const FUNCTIONS: [(&str, Native); 12] = [
    ("call", call::call),
    ("pcall", call::pcall),
    ("setresp", call::setresp),
    ("acl_check_cmd", call::acl_check_cmd),
    ("error_reply", error_reply),
    ("status_reply", status_reply),
    ("sha1hex", sha1hex),
    ("log", log),
    ("set_repl", set_repl),
    ("replicate_commands", replicate_commands),
    ("breakpoint", breakpoint),
    ("debug", debug),
];

const BAD_ARGUMENTS: &[u8] = b"ERR wrong number or type of arguments";

pub(super) fn install(lua: &Lua) -> mlua::Result<()> {
    let redis = lua.create_table_from(REPLICATION_FLAGS)?;
    for (name, native) in FUNCTIONS {
        redis.set(name, stack::function(lua, native, ())?)?;
    }
    for (number, (name, _)) in LOG_LEVELS.into_iter().enumerate() {
        redis.set(name, number)?;
    }
    redis.set("REDIS_VERSION", VERSION.0)?;
    redis.set("REDIS_VERSION_NUM", VERSION.1)?;
    lua.globals().set("redis", redis)
}

fn only_string<'a>(stack: Stack) -> Option<&'a [u8]> {
    stack.string(1).filter(|_| stack.top() == 1)
}

extern "C-unwind" fn error_reply(stack: Stack) -> c_int {
    let text = only_string(stack).map_or(BAD_ARGUMENTS, errors::as_c_string);
    errors::push_error(stack, text.strip_prefix(b"-").unwrap_or(text));
    1
}

extern "C-unwind" fn status_reply(stack: Stack) -> c_int {
    match only_string(stack) {
        Some(_) => stack.wrap_as("ok"),
        None => errors::push_error(stack, BAD_ARGUMENTS),
    }
    1
}

extern "C-unwind" fn sha1hex(stack: Stack) -> c_int {
    if stack.top() != 1 {
        errors::raise(stack, "ERR wrong number of arguments");
    }
    let bytes = stack.bytes(1).unwrap_or_default();
    budget::enforce(stack, budget::count_instructions(bytes.len() / 2));
    stack.push_bytes(Sha::of(bytes).as_ref());
    1
}

extern "C-unwind" fn log(stack: Stack) -> c_int {
    if stack.top() < 2 {
        errors::raise(stack, "ERR redis.log() requires two arguments or more.");
    }
    if !stack.is_number(1) {
        errors::raise(stack, "ERR First argument must be a number (log level).");
    }
    let Some(&(_, level)) = LOG_LEVELS.get(stack.number(1) as isize as usize) else {
        errors::raise(stack, "ERR Invalid log level.")
    };
    budget::enforce(stack, budget::count_instructions(MAX_LOGGED_BYTES));
    let mut message = [0; MAX_LOGGED_BYTES];
    let words = (2..=stack.top()).filter_map(|index| stack.bytes(index));
    let bytes = words.flat_map(|word| b" ".iter().chain(word));
    let len = message.iter_mut().zip(bytes).map(|(to, byte)| *to = *byte).count();
    // The logger escapes line breaks.
    log::log!(level, "script:{}", String::from_utf8_lossy(&message[..len]));
    0
}

/// Every write is logged and replicated whatever the flags, so they are only checked.
extern "C-unwind" fn set_repl(stack: Stack) -> c_int {
    if stack.top() != 1 {
        errors::raise(stack, "ERR redis.set_repl() requires one argument.");
    }
    if !(0..=3).contains(&(stack.number(1) as i64)) {
        let text =
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.";
        errors::raise(stack, text);
    }
    0
}

/// A script's effects are what is stored, so this always holds.
extern "C-unwind" fn replicate_commands(stack: Stack) -> c_int {
    stack.push_bool(true);
    1
}

/// This and the next answer as Redis does outside its debugger.
extern "C-unwind" fn breakpoint(stack: Stack) -> c_int {
    stack.push_bool(false);
    1
}

extern "C-unwind" fn debug(_: Stack) -> c_int {
    0
}
