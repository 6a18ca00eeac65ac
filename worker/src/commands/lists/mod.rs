//! Declares the commands on lists.

mod ends;
mod indices;
mod moves;
mod search;
#[cfg(test)]
mod tests;

use super::prelude::*;
use crate::keyspace::types::list::End;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "list", acl: Acl::LIST, commands: &[
    row("lpush",      -3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], ends::lpush)
        .doc("key element [element ...]", "Adds items to the front of a list, one after the other."),
    row("rpush",      -3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], ends::rpush)
        .doc("key element [element ...]", "Adds items to the back of a list."),
    row("lpushx",     -3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], ends::lpushx)
        .doc("key element [element ...]", "Adds items to the front of a list that already exists."),
    row("rpushx",     -3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], ends::rpushx)
        .doc("key element [element ...]", "Adds items to the back of a list that already exists."),
    row("lpop",       -2, &[WRITE, FAST],          &[key(1, TAKES)], ends::lpop)
        .doc("key [count]", "Takes items from the front of a list."),
    row("rpop",       -2, &[WRITE, FAST],          &[key(1, TAKES)], ends::rpop)
        .doc("key [count]", "Takes items from the back of a list."),
    row("lmpop",      -4, &[WRITE],                &[counted_keys(1, 1, TAKES)], ends::lmpop)
        .doc("numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Takes items from the first of several lists that has any."),
    blocking_row("blpop",  -3, &[WRITE],           &[keys(1, -2, 1, TAKES)], ends::blpop)
        .doc("key [key ...] timeout", "Takes the front item of the first list that has one, waiting if none has."),
    blocking_row("brpop",  -3, &[WRITE],           &[keys(1, -2, 1, TAKES)], ends::brpop)
        .doc("key [key ...] timeout", "Takes the back item of the first list that has one, waiting if none has."),
    blocking_row("blmpop", -5, &[WRITE],           &[counted_keys(2, 1, TAKES)], ends::blmpop)
        .doc("timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Does what LMPOP does, waiting if no list has an item."),

    row("lmove",       5, &[WRITE, DENYOOM],       MOVES, moves::lmove).quick()
        .doc("source destination <LEFT | RIGHT> <LEFT | RIGHT>", "Moves an item from an end of one list to an end of another."),
    row("rpoplpush",   3, &[WRITE, DENYOOM],       MOVES, moves::rpoplpush).quick()
        .doc("source destination", "Is an older name for LMOVE with RIGHT LEFT."),
    blocking_row("blmove",     6, &[WRITE, DENYOOM], MOVES, moves::blmove)
        .doc("source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", "Does what LMOVE does, waiting if the source has no item."),
    blocking_row("brpoplpush", 4, &[WRITE, DENYOOM], MOVES, moves::brpoplpush)
        .doc("source destination timeout", "Is an older name for BLMOVE with RIGHT LEFT."),

    row("llen",        2, &[READONLY, FAST],       &[key(1, INSPECTS)], indices::llen)
        .doc("key", "Counts a list's items."),
    row("lindex",      3, &[READONLY],             &[key(1, READS)], indices::lindex).quick()
        .doc("key index", "Gives the item at an index, which counts from the back if negative."),
    row("lrange",      4, &[READONLY],             &[key(1, READS)], indices::lrange)
        .doc("key start stop", "Gives the items from one index through another."),
    row("lset",        4, &[WRITE, DENYOOM],       &[key(1, EDITS)], indices::lset).quick()
        .doc("key index element", "Replaces the item at an index."),
    row("ltrim",       4, &[WRITE],                &[key(1, TRIMS)], indices::ltrim).quick()
        .doc("key start stop", "Keeps only the items from one index through another."),

    row("lpos",       -3, &[READONLY],             &[key(1, READS)], search::lpos)
        .doc("key element [RANK rank] [COUNT num-matches] [MAXLEN len]", "Finds the indices at which an item stands."),
    row("linsert",     5, &[WRITE, DENYOOM],       &[key(1, EXTENDS)], search::linsert)
        .doc("key <BEFORE | AFTER> pivot element", "Puts an item next to the first that equals the pivot."),
    row("lrem",        4, &[WRITE],                &[key(1, TRIMS)], search::lrem)
        .doc("key count element", "Removes so many equal items from the front, from the back if negative, or all if zero."),
]};

const MOVES: &[super::KeySpec] = &[key(1, TAKES), key(2, EXTENDS)];

#[inline]
fn read_end(args: &mut Args) -> Result<End, CommandError> {
    if args.accept("LEFT") {
        Ok(End::Front)
    } else if args.accept("RIGHT") {
        Ok(End::Back)
    } else {
        Err(CommandError::SYNTAX)
    }
}
