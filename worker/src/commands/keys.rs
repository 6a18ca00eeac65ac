//! Commands on keys of any type: removing, renaming, copying and asking about them.

use ruvio_shared::resp::parse_integer;

use super::databases::{read_database, refuse_if_sharded};
use super::help::help;
use super::prelude::*;
use super::row::Flag;
use crate::keyspace::Entry;

/// The most bytes of key and string together that Redis calls `embstr`.
const MAX_EMBEDDED_BYTES: usize = 41;

const SAME_KEY: CommandError = CommandError::new("ERR source and destination objects are the same");
const NO_IDLE_TIME: CommandError = CommandError::new(
    "ERR An LFU maxmemory policy is selected, idle time not tracked. Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.",
);
const NO_LFU: CommandError = CommandError::new(
    "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note that \
     when switching between policies at runtime LRU and LFU data will take some time to adjust.",
);

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "generic", acl: Acl::KEYSPACE, commands: &[
    row("del",     -2, &[WRITE],          &[keys(1, -1, 1, REMOVES)], del)
        .doc("key [key ...]", "Removes keys and counts those that existed."),
    row("unlink",  -2, &[WRITE, FAST],    &[keys(1, -1, 1, REMOVES)], del)
        .doc("key [key ...]", "Does the same as DEL."),
    row("exists",  -2, &[READONLY, FAST], &[keys(1, -1, 1, INSPECTS)], exists)
        .doc("key [key ...]", "Counts how many of the keys exist."),
    row("touch",   -2, &[READONLY, FAST], &[keys(1, -1, 1, INSPECTS)], touch)
        .doc("key [key ...]", "Marks keys as just used and counts those that exist."),
    row("type",     2, &[READONLY, FAST], &[key(1, INSPECTS)], type_of)
        .doc("key", "Names the kind of value that a key holds."),
    row("rename",   3, &[WRITE],          &[key(1, TAKES), key(2, OVERWRITES)], rename)
        .doc("key newkey", "Gives a key another name, replacing any key of that name."),
    row("renamenx", 3, &[WRITE, FAST],    &[key(1, TAKES), key(2, CREATES)], renamenx)
        .doc("key newkey", "Gives a key another name unless that name is taken."),
    row("copy",    -3, &[WRITE, DENYOOM], &[key(1, READS), key(2, OVERWRITES)], copy)
        .doc("source destination [DB index] [REPLACE]", "Duplicates a key with its deadline."),
    server_row("move", 3, &[WRITE, FAST], move_key).keys(&[key(1, UPDATES)])
        .doc("key index", "Takes a key to another database unless its name is taken there."),
    container("object", &[
        row("object|encoding", 3, &[READONLY], &[key(2, INSPECTS)], object_encoding)
            .doc("key", "Names the encoding that Redis would give the value."),
        row("object|freq",     3, &[READONLY], &[key(2, INSPECTS)], object_freq)
            .doc("key", "Fails for a key that exists, since uses are not counted."),
        row("object|idletime", 3, &[READONLY], &[key(2, INSPECTS)], object_idletime)
            .doc("key", "Says for how many seconds the key has gone unused."),
        row("object|refcount", 3, &[READONLY], &[key(2, INSPECTS)], object_refcount)
            .doc("key", "Counts the keys that hold this copy of the value, which is always one."),
        row("object|help",     2, &[Flag::LOADING, Flag::STALE], &[], object_help)
            .doc("", "Lists these subcommands."),
    ]).doc("subcommand [key]", "Tells how a key is stored and used."),
]};

fn del(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(args.rest().iter().filter(|key| db.open(key).remove()).count());
    Ok(())
}

fn exists(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(args.rest().iter().filter_map(|key| db.inspect(key)).count());
    Ok(())
}

fn touch(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    // CLIENT NO-TOUCH does not apply to this command.
    db.touching = true;
    reply.count(args.rest().iter().filter_map(|key| db.read(key)).count());
    Ok(())
}

fn type_of(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.status(db.inspect(args.bytes()?).map_or("none", Entry::type_name));
    Ok(())
}

fn rename(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, new_key) = (args.bytes()?, args.bytes()?);
    db.peek(key).ok_or(CommandError::NO_SUCH_KEY)?;
    if key != new_key {
        db.rename(key, db.selected(), new_key);
    }
    reply.ok();
    Ok(())
}

fn renamenx(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, new_key) = (args.bytes()?, args.bytes()?);
    db.peek(key).ok_or(CommandError::NO_SUCH_KEY)?;
    reply.integer(db.peek(new_key).is_none() && db.rename(key, db.selected(), new_key));
    Ok(())
}

fn copy(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, new_key) = (args.bytes()?, args.bytes()?);
    let (mut target, mut replace) = (db.selected(), false);
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"DB" => target = read_database(db, &mut args)?,
            b"REPLACE" => replace = true,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    if target == db.selected() && key == new_key {
        return Err(SAME_KEY);
    }
    let allowed = db.read(key).is_some() && (replace || is_free(db, target, new_key));
    reply.integer(allowed && db.copy(key, target, new_key));
    Ok(())
}

fn move_key(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    refuse_if_sharded(context, "MOVE")?;
    let db = &mut context.shard.keyspace;
    let (key, target) = (args.bytes()?, read_database(db, &mut args)?);
    if target == db.selected() {
        return Err(SAME_KEY);
    }
    reply.integer(is_free(db, target, key) && db.rename(key, target, key));
    Ok(())
}

fn is_free(db: &mut Keyspace, database: usize, key: &[u8]) -> bool {
    db.in_database(database, |db| db.peek(key).is_none())
}

fn object_encoding(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    reply.bulk_or_null(db.examine(key).and_then(|entry| match entry.string() {
        Ok(string) if parse_integer(string).is_some() => Some("int"),
        Ok(string) if key.len() + string.len() <= MAX_EMBEDDED_BYTES => Some("embstr"),
        Ok(_) => Some("raw"),
        Err(_) => entry.collection_encoding(),
    }));
    Ok(())
}

fn object_freq(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let count = db.examine(args.bytes()?).map(|entry| db.frequency(entry).ok_or(NO_LFU));
    reply.integer_or_null(count.transpose()?);
    Ok(())
}

fn object_idletime(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let idle = db.examine(args.bytes()?).map(|entry| db.idle_seconds(entry).ok_or(NO_IDLE_TIME));
    reply.integer_or_null(idle.transpose()?);
    Ok(())
}

fn object_refcount(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.integer_or_null(db.examine(args.bytes()?).map(|_| 1));
    Ok(())
}

fn object_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("object", reply);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn a_deadline_travels_with_its_key() {
        transcript(
            r#"
            > RENAME a b
            (error) ERR no such key
            > SET a 1 EX 100
            OK
            > RENAME a a
            OK
            > RENAME a b
            OK
            > COPY b b
            (error) ERR source and destination objects are the same
            > COPY b c
            (integer) 1
            > COPY b c
            (integer) 0
            > RENAMENX b c
            (integer) 0
            > TTL c
            (integer) 100
            > COPY b c DB 1
            (integer) 1
            > MOVE c 1
            (integer) 0
            > MOVE b 1
            (integer) 1
            > MOVE c 16
            (error) ERR DB index is out of range
            > EXISTS a b c c
            (integer) 2
            > TYPE c
            string
            > DEL b c c
            (integer) 1
        "#,
        );
    }

    #[test]
    fn object_describes_a_key() {
        transcript(
            r#"
            > MSET n 12 s text
            OK
            > OBJECT ENCODING n
            "int"
            > OBJECT ENCODING s
            "embstr"
            > OBJECT REFCOUNT s
            (integer) 1
            > OBJECT FREQ missing
            (nil)
            @advance 3000ms
            > OBJECT IDLETIME s
            (integer) 3
            > TOUCH s missing
            (integer) 1
            > OBJECT IDLETIME s
            (integer) 0
        "#,
        );
    }
}
