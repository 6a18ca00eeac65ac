//! HyperLogLogs, which must be the same bytes on both servers.

use ruvio_tests::Value;

use super::Family;
use crate::judge::Replies;

/// Where PFCOUNT leaves its answer.
const CACHE: std::ops::Range<usize> = 8..16;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "hyperloglog",
    commands: &[
        (8, "PFADD <key> {<element>}"),
        (5, "PFADD <key> <name:100000>*20-300"),
        (2, "PFADD <key> <name:100000>*1000-2500"),
        (6, "PFADD <key> ; PFCOUNT <same-key> ; PFADD <same-key> [<element>] ; PFCOUNT <same-key> ; <uncache>"),
        (4, "PFCOUNT <key> <key>... ; PFADD <same-key> ; <uncache>"),
        (5, "PFMERGE <key> {<key>}"),
        (1, "SETRANGE <key> (0 | 4 | 16 | 17 | <below:60>) <damage>"),
        (1, "APPEND <key> <damage>"),
        (1, "PEXPIREAT <key> <future-ms>"),
        (3, "GET <key>"),
        (5, "DEL <key>"),
    ],
    rules: &[
        ("element", "<value> | <name:20> | <name:100000>"),
        // A restart may lose a cached count, which other families' commands would then show.
        ("uncache", r#"SETRANGE <same-key> 8 "\x00\x00\x00\x00\x00\x00\x00\x80""#),
        ("damage",  r#""\x00" | "\x01" | "\x3f" | "\x80" | "\xff" | "\x7f\xff""#),
    ],
    judges: &[("GET", same_but_for_the_cache)],
    ..Family::EMPTY
};

/// For the comparison of all contents, after a restart between PFCOUNT and what follows it.
fn same_but_for_the_cache(replies: &Replies<'_>) -> bool {
    let (Value::Bulk(redis), Value::Bulk(subject)) = (replies.redis, replies.subject) else {
        return false;
    };
    redis.starts_with(b"HYLL")
        && redis.len() >= CACHE.end
        && redis.get(..CACHE.start) == subject.get(..CACHE.start)
        && redis.get(CACHE.end..) == subject.get(CACHE.end..)
}
