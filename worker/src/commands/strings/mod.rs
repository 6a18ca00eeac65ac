//! Declares the commands on strings.

mod compare;
mod counters;
mod get;
mod increx;
mod lcs;
mod ranges;
mod set;

use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "string", acl: Acl::STRING, commands: &[
    row("get",          2, &[READONLY, FAST],       &[key(1, READS)], get::get)
        .doc("key", "Gives the key's string."),
    row("mget",        -2, &[READONLY, FAST],       &[keys(1, -1, 1, READS)], get::mget)
        .doc("key [key ...]", "Gives each key's string, or null where there is none."),
    row("getdel",       2, &[WRITE, FAST],          &[key(1, TAKES)], get::getdel)
        .doc("key", "Removes a string and hands it over."),
    row("getex",       -2, &[WRITE, FAST],          &[key(1, UPDATES)], get::getex)
        .doc("key [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | PERSIST]", "Gives a string and changes its deadline."),
    row("strlen",       2, &[READONLY, FAST],       &[key(1, INSPECTS)], get::strlen)
        .doc("key", "Counts a string's bytes."),

    row("set",         -3, &[WRITE, DENYOOM],       &[key(1, UPDATES)], set::set).quick()
        .doc("key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | KEEPTTL]", "Makes the key a string, whatever it held."),
    row("setnx",        3, &[WRITE, DENYOOM, FAST], &[key(1, CREATES)], set::setnx).event("set")
        .doc("key value", "Stores a string unless the key is taken."),
    row("setex",        4, &[WRITE, DENYOOM],       &[key(1, OVERWRITES)], set::setex).quick().event("set")
        .doc("key seconds value", "Stores a string for so many seconds."),
    row("psetex",       4, &[WRITE, DENYOOM],       &[key(1, OVERWRITES)], set::psetex).quick().event("set")
        .doc("key ms value", "Stores a string for so many milliseconds."),
    row("getset",       3, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], set::getset).event("set")
        .doc("key value", "Stores a string and gives the one it replaced."),
    row("mset",        -3, &[WRITE, DENYOOM],       &[keys(1, -1, 2, OVERWRITES)], set::mset).quick().event("set")
        .doc("key value [key value ...]", "Stores several strings in one step."),
    row("msetnx",      -3, &[WRITE, DENYOOM],       &[keys(1, -1, 2, CREATES)], set::msetnx).event("set")
        .doc("key value [key value ...]", "Stores several strings, or none if any key is taken."),
    row("msetex",      -4, &[WRITE, DENYOOM],       &[counted_keys(1, 2, OVERWRITES)], set::msetex).event("set")
        .doc("numkeys key value [key value ...] [NX | XX] [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | KEEPTTL]", "Stores several strings under one condition and deadline."),

    row("digest",       2, &[READONLY, FAST],       &[key(1, READS)], compare::digest)
        .doc("key", "Gives the fingerprint of a string that IFDEQ and IFDNE compare."),
    row("delex",       -2, &[WRITE, FAST],          &[key(1, TRIMS)], compare::delex)
        .doc("key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]", "Removes a key if its string passes a test."),

    row("incr",         2, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::incr).event("incrby")
        .doc("key", "Adds one to a counter."),
    row("decr",         2, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::decr).event("incrby")
        .doc("key", "Takes one from a counter."),
    row("incrby",       3, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::incrby)
        .doc("key increment", "Adds an integer to a counter."),
    row("decrby",       3, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::decrby).event("incrby")
        .doc("key decrement", "Takes an integer from a counter."),
    row("incrbyfloat",  3, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], counters::incrbyfloat)
        .doc("key increment", "Adds a number that may have a fraction to a counter."),
    row("increx",      -2, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], increx::increx).event("incrby")
        .doc("key [BYINT integer | BYFLOAT float] [LBOUND lowest] [UBOUND highest] [SATURATE] [EX seconds | PX ms | EXAT unix-seconds | PXAT unix-ms | PERSIST] [ENX]", "Moves a counter within bounds and changes its deadline."),

    row("append",       3, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], ranges::append)
        .doc("key value", "Adds bytes to the end of a string."),
    row("setrange",     4, &[WRITE, DENYOOM],       &[key(1, EDITS)], ranges::setrange)
        .doc("key offset value", "Writes bytes into a string, padding it with zeros to reach the offset."),
    row("getrange",     4, &[READONLY],             &[key(1, READS)], ranges::getrange)
        .doc("key start end", "Gives a string's bytes from one offset through another."),
    row("substr",       4, &[READONLY],             &[key(1, READS)], ranges::getrange)
        .doc("key start end", "Is an older name for GETRANGE."),
    row("lcs",         -3, &[READONLY],             &[keys(1, 2, 1, READS)], lcs::lcs)
        .doc("key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]", "Finds the most bytes that two strings share in the same order."),
]};
