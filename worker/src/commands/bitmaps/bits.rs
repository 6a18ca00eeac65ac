//! Reads and writes single bits. No offset lies past `Keyspace::limits.string_bytes`.

use ruvio_shared::resp::parse_integer;

use crate::commands::prelude::*;

pub(super) const BAD_OFFSET: CommandError =
    CommandError::new("ERR bit offset is not an integer or out of range");
const BAD_BIT: CommandError = CommandError::new("ERR bit is not an integer or out of range");

/// The position of a bit that `text` gives in steps of `unit` bits.
#[inline]
pub(super) fn offset(text: &[u8], unit: usize, max_bytes: usize) -> Result<usize, CommandError> {
    let steps = parse_integer(text).and_then(|steps| usize::try_from(steps).ok());
    let offset = steps.and_then(|steps| steps.checked_mul(unit));
    offset.filter(|offset| offset / 8 < max_bytes).ok_or(BAD_OFFSET)
}

/// The byte that the next argument's bit lies in, and the bit's mask.
#[inline]
fn locate(db: &Keyspace, args: &mut Args) -> Result<(usize, u8), CommandError> {
    let offset = offset(args.bytes()?, 1, db.limits.string_bytes)?;
    Ok((offset / 8, 0x80 >> (offset % 8)))
}

pub(super) fn getbit(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, (at, mask)) = (args.bytes()?, locate(db, &mut args)?);
    let string = db.string(key)?.unwrap_or_default();
    reply.integer(string.get(at).is_some_and(|byte| byte & mask != 0));
    Ok(())
}

pub(super) fn setbit(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, (at, mask)) = (args.bytes()?, locate(db, &mut args)?);
    let bit = match args.bytes()? {
        b"0" => 0,
        b"1" => mask,
        _ => return Err(BAD_BIT),
    };
    let mut door = db.open(key);
    let old = door.string()?.and_then(|string| string.get(at).copied());
    let new = old.unwrap_or(0) & !mask | bit;
    if old != Some(new) {
        door.write_string(at, &[new]);
    }
    reply.integer(old.unwrap_or(0) & mask != 0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn a_bitmap_grows_to_its_last_bit_and_keeps_its_deadline() {
        transcript(
            r#"
            > SETBIT a 9 0
            (integer) 0
            > PEXPIRE a 500
            (integer) 1
            > SETBIT a 1 1
            (integer) 0
            > SETBIT a 1 1
            (integer) 1
            > SETBIT a 23 1
            (integer) 0
            > GET a
            "@\x00\x01"
            > PTTL a
            (integer) 500
            > GETBIT a 23
            (integer) 1
            > GETBIT a 134217727
            (integer) 0
            > SETBIT a 134217728 1
            (error) ERR bit offset is not an integer or out of range
            > SETBIT a 0 2
            (error) ERR bit is not an integer or out of range
        "#,
        );
    }
}
