//! Reads and writes parts of strings. No string grows past `Keyspace::limits.string_bytes`.

use crate::commands::prelude::*;

const NEGATIVE_OFFSET: CommandError = CommandError::new("ERR offset is out of range");
const TOO_LONG: CommandError =
    CommandError::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

pub(super) fn check_length(len: usize, max_bytes: usize) -> Outcome {
    if len <= max_bytes { Ok(()) } else { Err(TOO_LONG) }
}

pub(super) fn append(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, tail, max_bytes) = (args.bytes()?, args.bytes()?, db.limits.string_bytes);
    let mut door = db.open(key);
    let len = door.string()?.map_or(0, <[u8]>::len);
    check_length(len + tail.len(), max_bytes)?;
    door.write_string(len, tail);
    reply.count(len + tail.len());
    Ok(())
}

pub(super) fn setrange(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, offset, bytes) = (args.bytes()?, args.integer()?, args.bytes()?);
    let (offset, max_bytes) =
        (usize::try_from(offset).or(Err(NEGATIVE_OFFSET))?, db.limits.string_bytes);
    let mut door = db.open(key);
    let mut len = door.string()?.map_or(0, <[u8]>::len);
    if !bytes.is_empty() {
        check_length(offset + bytes.len(), max_bytes)?;
        door.write_string(offset, bytes);
        len = len.max(offset + bytes.len());
    }
    reply.count(len);
    Ok(())
}

pub(super) fn getrange(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, start, end) = (args.bytes()?, args.integer()?, args.integer()?);
    let string = db.string(key)?.unwrap_or_default();
    // Unlike a list's range, one that ends before the string begins still holds the first byte.
    let position = |offset: i64| {
        usize::try_from(offset).unwrap_or(string.len().saturating_add_signed(offset as isize))
    };
    let backwards = end < start && start < 0;
    let range = position(start)..string.len().min(position(end) + 1);
    reply.bulk(string.get(range).filter(|_| !backwards).unwrap_or_default());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn ranges_are_padded_clamped_and_bounded() {
        transcript(
            r#"
            > SETRANGE a 5 ""
            (integer) 0
            > EXISTS a
            (integer) 0
            > SETRANGE a 2 cd
            (integer) 4
            > APPEND a ef
            (integer) 6
            > GETRANGE a 1 -2
            "\x00cde"
            > GETRANGE a 0 -100
            "\x00"
            > GETRANGE a -50 -100
            ""
            > SUBSTR a 4 100
            "ef"
            > SETRANGE a -1 x
            (error) ERR offset is out of range
            > SETRANGE a 9223372036854775807 x
            (error) ERR string exceeds maximum allowed size (proto-max-bulk-len)
        "#,
        );
    }
}
