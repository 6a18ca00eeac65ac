//! Adds to fields that hold numbers. A missing field counts as zero, and a deadline stays.

use ruvio_shared::resp::parse_integer;

use crate::commands::args::long_double;
use crate::commands::prelude::*;
use crate::keyspace::types::hash::Hash;
use crate::long_double::{self, Float, LongDouble};

const NOT_INTEGER: CommandError = CommandError::new("ERR hash value is not an integer");
const NOT_FLOAT: CommandError = CommandError::new("ERR hash value is not a float");
const INFINITE_INCREMENT: CommandError = CommandError::new("ERR value is NaN or Infinity");

pub(super) fn hincrby(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, name, increment) = (args.bytes()?, args.bytes()?, args.integer()?);
    let mut hash = db.edit::<Hash>(key)?;
    let slot = hash.slot(name);
    let current = slot.value().map_or(Some(0), parse_integer).ok_or(NOT_INTEGER)?;
    let total = current.checked_add(increment).ok_or(CommandError::OVERFLOW)?;
    let deadline = slot.deadline();
    slot.put(itoa::Buffer::new().format(total).as_bytes(), deadline);
    reply.integer(total);
    Ok(())
}

pub(super) fn hincrbyfloat(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, name, increment) = (args.bytes()?, args.bytes()?, long_double(args.bytes()?)?);
    if !increment.is_finite() {
        return Err(INFINITE_INCREMENT);
    }
    let mut hash = db.edit::<Hash>(key)?;
    let slot = hash.slot(name);
    let current = slot.value().map_or(Some(LongDouble::ZERO), long_double::parse);
    let total = (current.ok_or(NOT_FLOAT)? + increment).value;
    if !total.is_finite() {
        return Err(CommandError::NOT_FINITE);
    }
    let (text, deadline) = (long_double::format(total), slot.deadline());
    slot.put(&text, deadline);
    reply.bulk(text);
    Ok(())
}
