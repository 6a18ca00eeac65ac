//! `math.random` on the generator of POSIX's `lrand48`, so that a seed gives what it gives in Redis.

use std::cell::Cell;
use std::ffi::c_int;

use mlua::{Lua, Table};

use super::stack::{self, Stack};

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const INCREMENT: u64 = 0xB;
const STATE_MASK: u64 = (1 << 48) - 1;
const MAX_DRAW: u64 = i32::MAX as u64;

thread_local! {
    static STATE: Cell<u64> = Cell::new(fastrand::u64(..=STATE_MASK));
}

pub(super) fn install(lua: &Lua) -> mlua::Result<()> {
    let math: Table = lua.globals().get("math")?;
    math.set("random", stack::function(lua, random, ())?)?;
    math.set("randomseed", stack::function(lua, randomseed, ())?)
}

extern "C-unwind" fn randomseed(stack: Stack) -> c_int {
    STATE.set(u64::from(stack.integer_argument(1).cast_unsigned()) << 16 | 0x330E);
    0
}

extern "C-unwind" fn random(stack: Stack) -> c_int {
    STATE.set(STATE.get().wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT) & STATE_MASK);
    let fraction = ((STATE.get() >> 17) % MAX_DRAW) as f64 / MAX_DRAW as f64;
    let bound = |index| f64::from(stack.integer_argument(index));
    let (least, most, last_argument) = match stack.top() {
        0 => {
            stack.push_number(fraction);
            return 1;
        }
        1 => (1.0, bound(1), b"1"),
        2 => (bound(1), bound(2), b"2"),
        _ => stack.fail(&[b"wrong number of arguments"]),
    };
    if least > most {
        stack.fail(&[b"bad argument #", last_argument, b" to 'random' (interval is empty)"]);
    }
    stack.push_number((fraction * (most - least + 1.0)).floor() + least);
    1
}
