//! Adds to strings that hold numbers. A missing key counts as zero, and a deadline stays.

use crate::commands::args::{integer, long_double};
use crate::commands::prelude::*;
use crate::keyspace::Lifetime;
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
    door.update_string(itoa::Buffer::new().format(total).as_bytes(), Lifetime::Keep);
    reply.integer(total);
    Ok(())
}

pub(super) fn incrbyfloat(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let max_bytes = db.limits.string_bytes;
    let mut door = db.open(args.bytes()?);
    let current = door.string()?.map_or(Ok(LongDouble::ZERO), long_double)?;
    let total = (current + long_double(args.bytes()?)?).value;
    if !total.is_finite() {
        return Err(CommandError::NOT_FINITE);
    }
    let text = long_double::format(total);
    super::ranges::check_length(text.len(), max_bytes)?;
    door.update_string(&text, Lifetime::Keep);
    reply.bulk(text);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn counters_keep_their_deadline_and_refuse_overflow() {
        transcript(
            r#"
            > SET n 41 EX 100
            OK
            > INCR n
            (integer) 42
            > DECRBY n 40
            (integer) 2
            > INCRBY n 9223372036854775807
            (error) ERR increment or decrement would overflow
            > DECRBY n -9223372036854775808
            (error) ERR decrement would overflow
            > DECR n
            (integer) 1
            > TTL n
            (integer) 100
        "#,
        );
    }

    #[test]
    fn floats_have_extended_precision() {
        transcript(
            r#"
            > INCRBYFLOAT f 0.1
            "0.1"
            > INCRBYFLOAT f 0.2
            "0.3"
            > INCRBYFLOAT f 1e3
            "1000.29999999999999999"
            > INCRBYFLOAT f inf
            (error) ERR increment would produce NaN or Infinity
            > INCRBYFLOAT f nan
            (error) ERR value is not a valid float
            > INCR f
            (error) ERR value is not an integer or out of range
        "#,
        );
    }
}
