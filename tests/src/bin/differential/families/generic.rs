//! Commands on keys of any type, and on the keyspace as a whole.

use super::Family;
use crate::judge::{countdown, deadline, same_elements, same_type, unordered};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "generic",
    commands: &[
        (30, "SET <key> <value> [EX <lifetime-s> | PXAT <future-ms>]"),
        (4, "GET <key>"),
        (6, "COPY <key> <key> [REPLACE] [REPLACE | DB 0]"),
        (3, "DBSIZE"),
        (3, "DEL <key>..."),
        (4, "EXISTS <key>..."),
        (6, "EXPIRE <key> <seconds> <condition>"),
        (6, "EXPIREAT <key> <unix-s> <condition>"),
        (4, "EXPIRETIME <key>"),
        (1, "FLUSHALL [<flush-mode>]"),
        (1, "FLUSHDB [<flush-mode>]"),
        (6, "KEYS <pattern>"),
        (4, "OBJECT (ENCODING | FREQ | IDLETIME | REFCOUNT) <key>"),
        (1, "OBJECT (HELP | NOPE [<key>])"),
        (4, "PERSIST <key>"),
        (6, "PEXPIRE <key> <milliseconds> <condition>"),
        (6, "PEXPIREAT <key> <unix-ms> <condition>"),
        (4, "PEXPIRETIME <key>"),
        (4, "PTTL <key>"),
        (2, "RANDOMKEY"),
        (4, "RENAME <key> <key>"),
        (4, "RENAMENX <key> <key>"),
        (6, "SCAN 0 {MATCH <pattern> | COUNT (1 | 2 | 1000 | <integer>) | TYPE <type>}"),
        (1, "SCAN ('' | x | -1 | 1.5 | 18446744073709551616)"),
        (2, "TOUCH <key>..."),
        (4, "TTL <key>"),
        (3, "TYPE <key>"),
        (2, "UNLINK <key>..."),
        (1, "PING [<value>]"),
        (1, "ECHO <value>"),
    ],
    rules: &[
        ("condition",  "[NX | XX | GT | LT | {NX | XX | GT | LT}]"),
        ("flush-mode", "SYNC | ASYNC | SYNC ASYNC | NOW"),
        ("type",       "string | STRING | hash | list | set | zset | stream | nope"),
    ],
    judges: &[
        ("EXPIRETIME",      deadline::<1000>),
        ("KEYS",            unordered),
        ("OBJECT ENCODING", same_type),
        ("OBJECT HELP",     same_type),
        ("OBJECT IDLETIME", same_type),
        ("OBJECT REFCOUNT", same_type),
        ("PEXPIRETIME",     deadline::<1>),
        ("PTTL",            countdown::<1>),
        ("RANDOMKEY",       same_type),
        ("SCAN",            same_elements),
        ("TTL",             countdown::<1000>),
    ],
    scans: &[("SCAN", 1)],
    per_shard: &["DBSIZE", "FLUSHALL", "FLUSHDB", "KEYS", "RANDOMKEY", "SCAN"],
    ..Family::EMPTY
};
