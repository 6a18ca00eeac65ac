//! Commands on whole logical databases. A sharded server has only one, as Redis Cluster does.

use ruvio_shared::resp::parse_integer;

use super::prelude::*;

const NO_SUCH_DATABASE: CommandError = CommandError::new("ERR DB index is out of range");
const BAD_FIRST_INDEX: CommandError = CommandError::new("ERR invalid first DB index");
const BAD_SECOND_INDEX: CommandError = CommandError::new("ERR invalid second DB index");
const NOT_32_BITS: CommandError =
    CommandError::new("ERR value is out of range, value must between -2147483648 and 2147483647");

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::KEYSPACE, commands: &[
    row("dbsize",    1, &[READONLY, FAST], &[], dbsize).scope(Scope::Everywhere(Merge::Sum))
        .doc("", "Counts the selected database's keys."),
    row("flushdb",  -1, &[WRITE], &[], flushdb).scope(Scope::Everywhere(Merge::Same)).acl(Acl::DANGEROUS)
        .doc("[ASYNC | SYNC]", "Empties the selected database."),
    row("flushall", -1, &[WRITE], &[], flushall).scope(Scope::Everywhere(Merge::Same)).acl(Acl::DANGEROUS)
        .doc("[ASYNC | SYNC]", "Empties every database."),
    server_row("swapdb", 3, &[WRITE, FAST], swapdb).acl(Acl::DANGEROUS)
        .doc("index1 index2", "Exchanges the contents of two databases."),
]};

/// Reads the index of a database that exists.
pub(super) fn read_database(db: &Keyspace, args: &mut Args) -> Result<usize, CommandError> {
    existing(db, read_index(args)?)
}

pub(super) fn read_index(args: &mut Args) -> Result<i32, CommandError> {
    args.integer()?.try_into().or(Err(NOT_32_BITS))
}

pub(super) fn existing(db: &Keyspace, index: i32) -> Result<usize, CommandError> {
    usize::try_from(index).ok().filter(|&index| index < db.database_count()).ok_or(NO_SUCH_DATABASE)
}

pub(super) fn refuse_if_sharded(context: &Context, command: &str) -> Outcome {
    if context.shard.settings().shards > 1 {
        return Err(format!("ERR {command} is not allowed in cluster mode").into());
    }
    Ok(())
}

fn dbsize(db: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.len());
    Ok(())
}

fn flushdb(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    flush(db, [db.selected()], args, reply)
}

fn flushall(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    flush(db, 0..db.database_count(), args, reply)
}

fn flush(
    db: &mut Keyspace,
    databases: impl IntoIterator<Item = usize>,
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    // Either way the keys are gone at once, and their memory is freed in slices.
    if !args.accept("ASYNC") {
        args.accept("SYNC");
    }
    args.finish()?;
    databases.into_iter().for_each(|index| db.flush(index));
    reply.ok();
    Ok(())
}

fn swapdb(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    refuse_if_sharded(context, "SWAPDB")?;
    let index = |text| i32::try_from(parse_integer(text)?).ok();
    let first = index(args.bytes()?).ok_or(BAD_FIRST_INDEX)?;
    let second = index(args.bytes()?).ok_or(BAD_SECOND_INDEX)?;
    let db = &mut context.shard.keyspace;
    db.swap(existing(db, first)?, existing(db, second)?);
    reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn databases_are_swapped_and_flushed() {
        transcript(
            r#"
            > SET a 1
            OK
            > SWAPDB 0 16
            (error) ERR DB index is out of range
            > SWAPDB 16 x
            (error) ERR invalid second DB index
            > SWAPDB 0 1
            OK
            > DBSIZE
            (integer) 0
            > FLUSHDB async
            OK
            > SWAPDB 1 0
            OK
            > DBSIZE
            (integer) 1
            > FLUSHALL SYNC ASYNC
            (error) ERR syntax error
            > SWAPDB 0 1
            OK
            > FLUSHALL
            OK
            > SWAPDB 0 1
            OK
            > DBSIZE
            (integer) 0
        "#,
        );
    }

    #[test]
    fn a_sharded_server_has_no_other_database() {
        Player::new(Settings { shards: 2, ..Settings::default() }).play(
            r#"
            > SWAPDB 0 0
            (error) ERR SWAPDB is not allowed in cluster mode
            > MOVE a 1
            (error) ERR MOVE is not allowed in cluster mode
        "#,
        );
    }
}
