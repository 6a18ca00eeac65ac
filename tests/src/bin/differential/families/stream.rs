//! Streams and their groups.
//!
//! Where nodes end shows in `~` and ACKED trims, and is Ruvio's own business. So the streams under
//! `<key>` stay within one node, and the one called `long` is only trimmed exactly. Subcommands
//! whose name an error repeats are in lower case, as Ruvio writes them there.

use ruvio_tests::Value;

use super::Family;
use crate::judge::{Replies, countdown, deadline, same_type};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "stream",
    commands: &[
        (14, "XADD <key> 7-* <fields> (; XADD <same-key> 7-* <fields>)*0-3"),
        (8, "XADD <key> {NOMKSTREAM | <references> | <trim>} (<id> | 7-* | 8-* | 0-*) <fields>"),
        // Once the last id is in the future, the clock has no say in `*`.
        (1, "XLEN <key> ; XADD <same-key> 5000000000000-* a 1 (; XADD <same-key> {<idempotency> | <trim>} * <fields>)*1-6"),
        (1, "XADD <key> <idempotency> <id> <fields>"),
        (3, "XTRIM <key> [<references>] <trim> [<references>]"),
        (2, "XSETID <key> <id> {ENTRIESADDED (<below:30> | <integer>) | MAXDELETEDID <id>}"),
        (4, "XDEL <key> <id>..."),
        (4, "XDELEX <key> [<references>] IDS <ids> [<references>]"),
        (2, "XLEN <key>"),
        (3, "XRANGE <key> <start> <end> {COUNT <integer>}"),
        (3, "XREVRANGE <key> <end> <start> [COUNT <integer>]"),
        (4, "XREAD {COUNT <integer> | BLOCK (1 | 1 | -1 | x)} STREAMS (<key> <after> | <key> <key> <after> <after>)"),
        (1, "XREAD (NOACK | CLAIM 1 | GROUP g c) STREAMS <key> 0"),

        (8, "XGROUP create <key> <group> (0 | 0 | $ | <id>) {MKSTREAM | <entries-read>}"),
        (6, "XGROUP create <key> (g | h) 0 MKSTREAM (; XADD <same-key> 7-* <fields>)*2-5 ; XREADGROUP GROUP (g | h) ann COUNT 4 STREAMS <same-key> >"),
        (3, "XGROUP setid <key> <group> (0 | $ | <id>) [<entries-read>]"),
        (1, "XGROUP DESTROY <key> <group>"),
        (2, "XGROUP (CREATECONSUMER | DELCONSUMER) <key> <group> <consumer>"),
        (14, "XREADGROUP GROUP <group> <consumer> {COUNT (1 | 2 | 3 | <integer>) | NOACK | CLAIM <min-idle>} STREAMS <key> <unread>"),
        (2, "XREADGROUP [BLOCK 1] GROUP <group> <consumer> [COUNT 2] [CLAIM 0] STREAMS <key> <key> <unread> <unread>"),
        (4, "XACK <key> <group> <id>..."),
        (4, "XACKDEL <key> <group> [<references>] IDS <ids>"),
        (5, "XNACK <key> <group> (SILENT | FAIL | FATAL) [FORCE] IDS <ids> {FORCE | RETRYCOUNT <integer>}"),
        (6, "XCLAIM <key> <group> <consumer> <min-idle> <id>... {FORCE | JUSTID | IDLE (<lifetime-ms> | <no-time>)
             | TIME (0 | 1000000000000 | <future-ms> | -5) | RETRYCOUNT <integer> | LASTID <id>}"),
        (4, "XAUTOCLAIM <key> <group> <consumer> <min-idle> <start> {JUSTID | COUNT (<small> | x | 9223372036854775807)}"),
        (5, "XPENDING <key> <group> [[IDLE <min-idle>] <start> <end> (100 | <integer>) [<consumer>]]"),
        (4, "XINFO stream <key> [FULL [COUNT <integer>]]"),
        (6, "XINFO (GROUPS <key> | CONSUMERS <key> <group>)"),
        (1, "XINFO HELP ; XGROUP HELP"),

        (1, "XGROUP create long g 0 MKSTREAM (; XADD long <serial> <fields>)*90-240"),
        (2, "XADD long [MAXLEN 150] 300-* <value> (<value> | <long:1500> | <long:5000>)"),
        (1, "XTRIM long (MAXLEN | MINID) <below:300> [DELREF]"),
        (1, "XDEL long <below:250>*1-60"),
        (2, "XRANGE long <below:250> + COUNT <below:150> ; XREVRANGE long <below:310> - COUNT <below:150>"),
        (2, "XREADGROUP GROUP g <consumer> COUNT <below:120> STREAMS long (> | > | <below:100>)"),
        (1, "XAUTOCLAIM long g <consumer> (0 | 1800000) <below:200> COUNT <below:9>"),
    ],
    rules: &[
        ("fields",       "a <text> | a <text> | a 1 b <small> | (<text> <text>)..."),
        ("id",           "<near> | <near> | <near> | <near> | <near> | <near> | <near> | <near> | <near> | <near>
                          | <near> | <near> | <below:9> | (8-0 | 8-1 | 5000000000000-1) | <odd-id>"),
        ("near",         "7-0 | 7-0 | 7-1 | 7-1 | 7-2 | 7-2 | 7-3 | 7-4 | 7-5 | 7-6 | 7-8 | 7-11"),
        ("odd-id",       r#"0 | 0-0 | 0-1 | - | + | $ | > | '' | x | 7- | -7 | 7--1 | 7--0 | 7-1-1 | 007-01 | ' 7' | +7-+1
                          | '7 ' | "7-1\x00x" | '(7' | 7-18446744073709551615 | 18446744073709551616
                          | 18446744073709551615-18446744073709551615"#),
        ("ids",          "#<id> | #<id> | #<id> | #<id> | #<id> | #<id> | <integer> <id>"),
        ("start",        "- | - | - | <id> | <id> | '(7-1' | ('(0' | '(-' | '(' | '(18446744073709551615-18446744073709551615')"),
        ("end",          "+ | + | + | <id> | <id> | '(7-4' | ('(7' | '(+' | '(0-0')"),
        ("after",        "0 | $ | + | <id>"),
        ("unread",       "> | > | > | > | 0 | <id>"),
        ("group",        "g | g | g | g | g | h | h | (STREAMS | '')"),
        ("consumer",     "ann | bob | '' | <text>"),
        // Half an hour, since idle times are set in whole ones.
        ("min-idle",     "0 | 0 | 0 | 1800000 | 1800000 | (-1 | x | 9223372036854775807)"),
        ("entries-read", "ENTRIESREAD (<below:9> | <integer>)"),
        ("references",   "KEEPREF | DELREF | ACKED"),
        ("trim",         "(MAXLEN [= | ~] (<below:12> | <integer>) | MINID [= | ~] <id>) | (MAXLEN ~ <below:5> | MINID [~] <id>) LIMIT <integer>"),
        ("idempotency",  "IDMP (p | q | p | '') (1 | 2 | <text>) | IDMPAUTO (p | q | '')"),
    ],
    judges: &[
        ("XGROUP HELP", same_type),
        ("XINFO HELP",  same_type),
        ("XINFO",       same_but_for_time),
        ("XPENDING",    same_but_for_time),
        ("XREADGROUP",  same_but_for_time),
    ],
    dumps: &[("stream", &["XINFO STREAM <key> FULL COUNT 0"])],
    ..Family::EMPTY
};

/// Idle times and moments may differ by the age of the sequence, and node counts freely.
fn same_but_for_time(replies: &Replies<'_>) -> bool {
    let (redis, subject) = (flat(replies.redis), flat(replies.subject));
    let agree = |at: usize| {
        let part = Replies { redis: redis[at], subject: subject[at], ..*replies };
        let follows = |name| at > 0 && *redis[at - 1] == Value::bulk(name);
        // A pending or claimed entry is its id, its owner or fields, its time and its count.
        let is_entry_time =
            at == 2 && matches!(redis[..], [Value::Bulk(_), _, _, Value::Integer(_)]);
        match part.redis {
            same if same == part.subject => true,
            _ if follows("radix-tree-keys") || follows("radix-tree-nodes") => same_type(&part),
            Value::Integer(1_000_000_000_000..) => deadline::<1>(&part),
            Value::Integer(_) => {
                (is_entry_time || follows("idle") || follows("inactive")) && countdown::<1>(&part)
            }
            _ => same_but_for_time(&part),
        }
    };
    same_type(replies)
        && !redis.is_empty()
        && redis.len() == subject.len()
        && (0..redis.len()).all(agree)
}

fn flat(reply: &Value) -> Vec<&Value> {
    match reply {
        Value::Map(pairs) => pairs.iter().flat_map(|(name, value)| [name, value]).collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    }
}
