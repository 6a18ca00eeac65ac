//! SORT, over each type that it takes.
//!
//! Redis leaves open the order of an unsorted set and of equal weights under ALPHA, so the templates
//! that could show those sort a list that they have just made. Only a template's first command is
//! ever spoilt, so patterns come in a later one, where none can turn into a `BY` that does not sort.

use ruvio_tests::Value;

use super::Family;
use crate::judge::Replies;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "sort",
    commands: &[
        (6, "RPUSH <key> (<element>... | <below:300>*120-140)"),
        (4, "SADD <key> (<element>... | <below:900>*600)"),
        (4, "ZADD <key> ((<small> <element>)... | (<small> <below:300>)*150)"),
        (4, "DEL <key>"),
        (8, "SORT <key> {<order>} [STORE <key>]"),
        (2, "SORT <key> {<order> | STORE <key>} (LIMIT 1 | STORE | UP)"),
        (4, "SORT_RO <key> {<order>} [STORE <key>]"),
        (4, "SORT <key> ; SORT <same-key> [BY nosort] {<order> | GET '#'} STORE <key>"),
    ],
    rules: RULES,
    judges: &[("SORT", same_as_c_strings), ("SORT_RO", same_as_c_strings)],
    ..Family::EMPTY
};

/// Redis is no cluster here, so only a server of one shard takes the same patterns.
#[rustfmt::skip]
pub(super) const PATTERNS: Family = Family {
    name: "sort-patterns",
    commands: &[
        (5, "RPUSH <key> <below:4>..."),
        (2, "SADD <key> <below:4>..."),
        (2, "ZADD <key> (<small> <below:4>)..."),
        (3, "DEL (<key> | <named>)"),
        (5, "SET <named> (<element> | <small>)"),
        (5, "HSET <named> (f | g) (<element> | <small>)"),
        (8, "SORT <key> ; SORT <same-key> [BY <lookup>] {GET <get>} [DESC] [LIMIT <small> <small>] [STORE <key>]"),
        (3, "SORT_RO <key> ; SORT_RO <same-key> BY <lookup> {GET <get> | ASC | DESC}"),
        (3, "SORT <key> ; SORT <same-key> STORE <same-key> BY nosort
             ; SORT <same-key> (BY <lookup> ALPHA | BY nosort {<order>}) [DESC] {GET <get>}"),
    ],
    rules: RULES,
    needs_databases: true,
    ..Family::EMPTY
};

#[rustfmt::skip]
const RULES: &[(&str, &str)] = &[
    ("element", "<small> | <small> | <below:300> | <fraction> | <fraction> | (1e30 | inf | -inf | -0 | 0x10 | a | '')"),
    ("order",   "ASC | DESC | ALPHA | LIMIT <small> <small> | LIMIT <integer> <integer>"),
    ("named",   "w0 | w1 | w2 | w3 | 0-> | 1-> | 2:x"),
    ("lookup",  "w* | w* | w*->f | w*->f | w*->g | *-> | *:x | *:x->f | w**"),
    ("get",     r#"'#' | <lookup> | <lookup> | w1 | "w\x00*""#),
];

/// Redis's ALPHA compares only up to a zero byte, and leaves open the order of what is equal so far.
fn same_as_c_strings(replies: &Replies<'_>) -> bool {
    fn cut(item: &Value) -> Option<&[u8]> {
        if item.is_nil() { None } else { item.bytes().split(|&byte| byte == 0).next() }
    }
    let (Value::Array(redis), Value::Array(subject)) = (replies.redis, replies.subject) else {
        return false;
    };
    redis.iter().map(cut).eq(subject.iter().map(cut))
}
