//! Declares the commands on hashes.

mod counters;
mod deadlines;
mod options;
mod random;
mod read;
#[cfg(test)]
mod tests;
mod write;

use super::lifetime::TimeForm::{Millis, Seconds, UnixMillis, UnixSeconds};
use super::prelude::*;

const EXPIRE_USAGE: &str = "key time [NX | XX | GT | LT] FIELDS numfields field [field ...]";
const FIELDS_USAGE: &str = "key FIELDS numfields field [field ...]";

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "hash", acl: Acl::HASH, commands: &[
    row("hget",          3, &[READONLY, FAST],       &[key(1, READS)], read::hget).member(2)
        .doc("key field", "Gives a field's value."),
    row("hmget",        -3, &[READONLY, FAST],       &[key(1, READS)], read::hmget).member(2)
        .doc("key field [field ...]", "Gives each field's value, or null where there is none."),
    row("hexists",       3, &[READONLY, FAST],       &[key(1, INSPECTS)], read::hexists).member(2)
        .doc("key field", "Says whether a hash has a field."),
    row("hstrlen",       3, &[READONLY, FAST],       &[key(1, INSPECTS)], read::hstrlen).member(2)
        .doc("key field", "Counts the bytes of a field's value."),
    row("hlen",          2, &[READONLY, FAST],       &[key(1, INSPECTS)], read::hlen)
        .doc("key", "Counts a hash's fields."),
    row("hgetall",       2, &[READONLY],             &[key(1, READS)], read::hgetall)
        .doc("key", "Lists every field with its value."),
    row("hkeys",         2, &[READONLY],             &[key(1, READS)], read::hkeys)
        .doc("key", "Lists the name of every field."),
    row("hvals",         2, &[READONLY],             &[key(1, READS)], read::hvals)
        .doc("key", "Lists the value of every field."),
    row("hscan",        -3, &[READONLY],             &[key(1, READS)], read::hscan)
        .doc("key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Lists some fields and the cursor that leads to more."),
    row("hrandfield",   -2, &[READONLY],             &[key(1, READS)], random::hrandfield)
        .doc("key [count [WITHVALUES]]", "Picks fields by chance, with repeats if the count is negative."),

    row("hset",         -4, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], write::hset).member(2)
        .doc("key field value [field value ...]", "Stores fields, with no deadline, and counts the new ones."),
    row("hmset",        -4, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], write::hmset).member(2).event("hset")
        .doc("key field value [field value ...]", "Is an older form of HSET."),
    row("hsetnx",        4, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], write::hsetnx).member(2).event("hset")
        .doc("key field value", "Stores a field unless its name is taken."),
    row("hsetex",       -6, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], write::hsetex).member(-2).event("hset")
        .doc("key [FNX | FXX] [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | KEEPTTL] FIELDS numfields field value [field value ...]", "Stores fields under one condition and deadline."),
    row("hdel",         -3, &[WRITE, FAST],          &[key(1, TRIMS)], write::hdel).member(2)
        .doc("key field [field ...]", "Removes fields and counts those that existed."),
    row("hgetdel",      -5, &[WRITE, FAST],          &[key(1, TAKES)], write::hgetdel).member(-1)
        .doc(FIELDS_USAGE, "Removes fields and hands their values over."),
    row("hincrby",       4, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::hincrby).member(2)
        .doc("key field increment", "Adds an integer to a field."),
    row("hincrbyfloat",  4, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::hincrbyfloat).member(2)
        .doc("key field increment", "Adds a number that may have a fraction to a field."),

    row("hexpire",      -6, &[WRITE, FAST],          &[key(1, EDITS)], |db, args, reply| deadlines::set(db, args, reply, Seconds, "hexpire")).member(-1)
        .doc(EXPIRE_USAGE, "Has fields removed after so many seconds."),
    row("hpexpire",     -6, &[WRITE, FAST],          &[key(1, EDITS)], |db, args, reply| deadlines::set(db, args, reply, Millis, "hpexpire")).member(-1)
        .doc(EXPIRE_USAGE, "Has fields removed after so many milliseconds."),
    row("hexpireat",    -6, &[WRITE, FAST],          &[key(1, EDITS)], |db, args, reply| deadlines::set(db, args, reply, UnixSeconds, "hexpireat")).member(-1)
        .doc(EXPIRE_USAGE, "Has fields removed at a Unix time in seconds."),
    row("hpexpireat",   -6, &[WRITE, FAST],          &[key(1, EDITS)], |db, args, reply| deadlines::set(db, args, reply, UnixMillis, "hpexpireat")).member(-1)
        .doc(EXPIRE_USAGE, "Has fields removed at a Unix time in milliseconds."),
    row("hpersist",     -5, &[WRITE, FAST],          &[key(1, EDITS)], deadlines::hpersist).member(-1)
        .doc(FIELDS_USAGE, "Lets fields live on with no deadline."),
    row("hgetex",       -5, &[WRITE, FAST],          &[key(1, UPDATES)], deadlines::hgetex).member(-1)
        .doc("key [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | PERSIST] FIELDS numfields field [field ...]", "Gives the values of fields and changes their deadline."),
    row("httl",         -5, &[READONLY, FAST],       &[key(1, READS)], |db, args, reply| deadlines::report(db, args, reply, Seconds)).member(-1)
        .doc(FIELDS_USAGE, "Says how many seconds each field has left."),
    row("hpttl",        -5, &[READONLY, FAST],       &[key(1, READS)], |db, args, reply| deadlines::report(db, args, reply, Millis)).member(-1)
        .doc(FIELDS_USAGE, "Says how many milliseconds each field has left."),
    row("hexpiretime",  -5, &[READONLY, FAST],       &[key(1, READS)], |db, args, reply| deadlines::report(db, args, reply, UnixSeconds)).member(-1)
        .doc(FIELDS_USAGE, "Gives each field's deadline in Unix seconds."),
    row("hpexpiretime", -5, &[READONLY, FAST],       &[key(1, READS)], |db, args, reply| deadlines::report(db, args, reply, UnixMillis)).member(-1)
        .doc(FIELDS_USAGE, "Gives each field's deadline in Unix milliseconds."),
]};
