//! Declares the commands on sets.

mod algebra;
mod chance;
mod members;
#[cfg(test)]
mod tests;

use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "set", acl: Acl::SET, commands: &[
    row("sadd",        -3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], members::sadd).member(2)
        .doc("key member [member ...]", "Adds members and counts those that were new."),
    row("srem",        -3, &[WRITE, FAST],          &[key(1, TRIMS)], members::srem).member(2)
        .doc("key member [member ...]", "Removes members and counts those that were there."),
    row("smove",        4, &[WRITE, FAST],          &[key(1, TAKES), key(2, EXTENDS)], members::smove).member(3)
        .doc("source destination member", "Takes a member from one set to another."),
    row("scard",        2, &[READONLY, FAST],       &[key(1, INSPECTS)], members::scard)
        .doc("key", "Counts the members."),
    row("sismember",    3, &[READONLY, FAST],       &[key(1, INSPECTS)], members::sismember).member(2)
        .doc("key member", "Says whether the set has a member."),
    row("smismember",  -3, &[READONLY, FAST],       &[key(1, READS)], members::smismember).member(2)
        .doc("key member [member ...]", "Says for each member whether the set has it."),
    row("smembers",     2, &[READONLY],             &[key(1, READS)], members::smembers)
        .doc("key", "Lists all members, in one go."),
    row("sscan",       -3, &[READONLY],             &[key(1, READS)], members::sscan)
        .doc("key cursor [MATCH pattern] [COUNT count]", "Lists some members and the cursor that leads to more."),

    row("srandmember", -2, &[READONLY],             &[key(1, READS)], chance::srandmember)
        .doc("key [count]", "Picks members by chance. With a negative count they may repeat."),
    row("spop",        -2, &[WRITE, FAST],          &[key(1, TAKES)], chance::spop)
        .doc("key [count]", "Removes members by chance and hands them over."),

    row("sinter",      -2, &[READONLY],             &[keys(1, -1, 1, READS)], algebra::sinter)
        .doc("key [key ...]", "Lists the members that all the sets have."),
    row("sunion",      -2, &[READONLY],             &[keys(1, -1, 1, READS)], algebra::sunion)
        .doc("key [key ...]", "Lists the members that any of the sets has."),
    row("sdiff",       -2, &[READONLY],             &[keys(1, -1, 1, READS)], algebra::sdiff)
        .doc("key [key ...]", "Lists the members that only the first set has."),
    row("sintercard",  -3, &[READONLY],             &[counted_keys(1, 1, READS)], algebra::sintercard)
        .doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sets have, up to a limit."),
    row("sinterstore", -3, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), keys(2, -1, 1, READS)], algebra::sinterstore)
        .doc("destination key [key ...]", "Stores what SINTER would list."),
    row("sunionstore", -3, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), keys(2, -1, 1, READS)], algebra::sunionstore)
        .doc("destination key [key ...]", "Stores what SUNION would list."),
    row("sdiffstore",  -3, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), keys(2, -1, 1, READS)], algebra::sdiffstore)
        .doc("destination key [key ...]", "Stores what SDIFF would list."),
]};
