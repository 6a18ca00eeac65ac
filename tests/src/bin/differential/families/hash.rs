//! Hashes, and the deadlines of their fields.

use ruvio_tests::Value;

use super::Family;
use crate::judge::{Judge, Replies, countdown, deadline, same_pairs, unordered, unordered_pairs};
use crate::picks::Picks;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "hash",
    commands: &[
        (14, "HSET <key> (<field> <content>)..."),
        (4, "HSET <key> <many-pairs>"),
        (2, "HMSET <key> (<field> <content>)..."),
        (3, "HSETNX <key> <field> <content>"),
        (8, "HSETEX <key> [FNX | FXX] [<field-expiry> | KEEPTTL] <pairs>"),
        (3, "HSETEX <key> {<any-option>} (<pairs> | <odd-fields>) [<any-option> | <pairs>]"),
        (1, "HSETEX <key> EX <lifetime-s> FIELDS 70 (<serial-name> 1)*70"),
        (4, "HDEL <key> <field>..."),
        (2, "HDEL <key> <serial-name>*50-600"),
        (3, "HGETDEL <key> <any-fields>"),
        (5, "HINCRBY <key> <field> <integer>"),
        (5, "HINCRBYFLOAT <key> <field> <float>"),
        (4, "HGET <key> <field>"),
        (3, "HMGET <key> <field>..."),
        (2, "HEXISTS <key> <field>"),
        (2, "HSTRLEN <key> <field>"),
        (2, "HLEN <key>"),
        (2, "HGETALL <key>"),
        (2, "HKEYS <key>"),
        (2, "HVALS <key>"),
        (4, "HRANDFIELD <key> [(<small> | <below:200> | -100 | <not-integer>) [WITHVALUES]]"),
        (1, "HRANDFIELD <key> (9223372036854775807 | -9223372036854775808 | 4611686018427387904) [WITHVALUES]"),
        (4, "HSCAN <key> 0 {MATCH (<pattern> | m1* | *7) | COUNT (1 | 1000 | <integer>)} [NOVALUES | NOVALUES | TYPE hash]"),
        (1, "HSCAN <key> ('' | x | -1 | 18446744073709551616)"),
        (5, "HEXPIRE <key> <seconds> <conditioned>"),
        (3, "HPEXPIRE <key> <milliseconds> <conditioned>"),
        (3, "HEXPIREAT <key> (<unix-s> | <last-s>) <conditioned>"),
        (5, "HPEXPIREAT <key> (<unix-ms> | <last-ms>) <conditioned>"),
        (3, "HPERSIST <key> <any-fields>"),
        (4, "HGETEX <key> [<field-expiry> | PERSIST] <fields>"),
        (3, "HGETEX <key> {<any-option>} <any-fields> [<any-option> | <fields>]"),
        (3, "HTTL <key> <any-fields>"),
        (2, "HPTTL <key> <any-fields>"),
        (3, "HEXPIRETIME <key> <any-fields>"),
        (2, "HPEXPIRETIME <key> <any-fields>"),
        (2, "COPY <key> <key> REPLACE"),
        (1, "RENAME <key> <key>"),
        (2, "DEL <key>"),
        (1, "EXPIRE <key> <lifetime-s>"),
    ],
    rules: &[
        ("field",        "<name:4> | <name:4> | <name:4> | <name:4> | <name:80> | (<text> | <small> | <long:64> | <long:65>)"),
        ("content",      "<value> | <value> | <small> | <small> | <fraction> | (<long:64> | <long:65>)"),
        // Ruvio packs up to 64 fields, and Redis 512.
        ("many-pairs",   "(<serial-name> <small>)*60-66 | (<serial-name> <small>)*60-66 | (<serial-name> 1)*510-514
                          | (<name:3000> <small>)*1500"),
        ("fields",       "FIELDS #<field>"),
        ("pairs",        "FIELDS #(<field> <content>)"),
        ("odd-fields",   "FIELDS [(0 | -1 | 2 | 2147483647 | 2147483648 | <not-integer>) {<name:4>}] | m0 1 m1"),
        ("any-fields",   "<fields> | <fields> | <fields> | <fields> | <odd-fields>"),
        ("condition",    "NX | XX | GT | LT"),
        ("conditioned",  "<fields> | <condition> <fields> | {<condition>} <any-fields> [<condition> | <fields>]"),
        ("field-expiry", "<expiry> | <expiry> | <expiry> | EXAT <last-s> | PXAT <last-ms>"),
        ("any-option",   "<expiry> | KEEPTTL | PERSIST | FNX | FXX | NX"),
        ("last-s",       "70368744177 | 70368744178"),
        ("last-ms",      "70368744177663 | 70368744177664"),
    ],
    judges: &[
        ("HEXPIRETIME",  |replies| each(replies, deadline::<1000>)),
        ("HGETALL",      unordered_pairs),
        ("HKEYS",        unordered),
        ("HPEXPIRETIME", |replies| each(replies, deadline::<1>)),
        ("HPTTL",        |replies| each(replies, countdown::<1>)),
        ("HSCAN",        same_pairs),
        ("HTTL",         |replies| each(replies, countdown::<1000>)),
        ("HVALS",        unordered),
    ],
    scans: &[("HSCAN", 2)],
    picks: &[("HRANDFIELD", Picks::Shown)],
    dumps: &[("hash", &["HGETALL <key>", "HLEN <key>", "HPEXPIRETIME <key> FIELDS 8 m0 m1 m2 m3 m40 m69 a 1"])],
    ..Family::EMPTY
};

/// For an array with a time for each field.
fn each(replies: &Replies<'_>, judge: Judge) -> bool {
    let (Value::Array(expected), Value::Array(actual)) = (replies.redis, replies.subject) else {
        return false;
    };
    let agree =
        |(redis, subject)| redis == subject || judge(&Replies { redis, subject, ..*replies });
    expected.len() == actual.len() && expected.iter().zip(actual).all(agree)
}
