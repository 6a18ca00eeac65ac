//! Reads whole strings.

use crate::commands::lifetime::{Lifetime, LifetimeOption};
use crate::commands::prelude::*;

pub(super) fn get(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.string(args.bytes()?)?);
    Ok(())
}

pub(super) fn mget(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.array(args.rest().len());
    for key in args.rest() {
        reply.bulk_or_null(db.string(key).unwrap_or(None));
    }
    Ok(())
}

pub(super) fn strlen(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.string(args.bytes()?)?.map_or(0, <[u8]>::len));
    Ok(())
}

pub(super) fn getdel(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut door = db.open(args.bytes()?);
    reply.bulk_or_null(door.read_string()?);
    door.remove();
    Ok(())
}

pub(super) fn getex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, now) = (args.bytes()?, db.now());
    let mut option = LifetimeOption::defaulting_to(Lifetime::Keep);
    while let Some(word) = args.keyword() {
        option.read(word.upper(), &mut args)?;
    }
    let mut door = db.open(key);
    let string = door.read_string()?;
    reply.bulk_or_null(string);
    if string.is_some() && option.is_given() {
        door.set_deadline(option.resolve(now, "getex")?.deadline(door.deadline()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn reads_give_what_was_stored() {
        transcript(
            r#"
            > SET a hello
            OK
            > MGET a missing a
            ["hello", (nil), "hello"]
            > STRLEN a
            (integer) 5
            > GETDEL a
            "hello"
            > GET a
            (nil)
            > STRLEN a
            (integer) 0
        "#,
        );
    }

    #[test]
    fn getex_changes_the_deadline_only_when_told_to() {
        transcript(
            r#"
            > GETEX a EX 0
            (nil)
            > SET a 1
            OK
            > GETEX a EX 0
            (error) ERR invalid expire time in 'getex' command
            > GETEX a KEEPTTL
            (error) ERR syntax error
            > GETEX a EX 100
            "1"
            > GETEX a
            "1"
            > TTL a
            (integer) 100
            > GETEX a PERSIST
            "1"
            > TTL a
            (integer) -1
            > GETEX a PXAT 1
            "1"
            > EXISTS a
            (integer) 0
        "#,
        );
    }
}
