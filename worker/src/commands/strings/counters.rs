//! Adds to strings that hold numbers. A missing key counts as zero, and a deadline stays.

use crate::commands::args::{integer, long_double};
use crate::commands::prelude::*;
use crate::long_double::{self, Float, LongDouble};

const CANNOT_NEGATE: CommandError = CommandError::new("ERR decrement would overflow");

pub(super) fn incr(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    add(db, args.bytes()?, 1, reply)
}

pub(super) fn decr(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    add(db, args.bytes()?, -1, reply)
}

pub(super) fn incrby(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    add(db, args.bytes()?, args.integer()?, reply)
}

pub(super) fn decrby(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    add(db, args.bytes()?, args.integer()?.checked_neg().ok_or(CANNOT_NEGATE)?, reply)
}

fn add(db: &mut Keyspace, key: &[u8], increment: i64, reply: &mut Reply) -> Outcome {
    let mut door = db.open(key);
    let current = door.string()?.map_or(Ok(0), integer)?;
    let total = current.checked_add(increment).ok_or(CommandError::OVERFLOW)?;
    door.set_string(itoa::Buffer::new().format(total).as_bytes(), door.deadline());
    reply.integer(total);
    Ok(())
}

pub(super) fn incrbyfloat(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let max_bytes = db.max_string_bytes;
    let mut door = db.open(args.bytes()?);
    let current = door.string()?.map_or(Ok(LongDouble::ZERO), long_double)?;
    let total = (current + long_double(args.bytes()?)?).value;
    if !total.is_finite() {
        return Err(CommandError::NOT_FINITE);
    }
    let text = long_double::format(total);
    super::ranges::check_length(text.len(), max_bytes)?;
    door.set_string(&text, door.deadline());
    reply.bulk(text);
    Ok(())
}
