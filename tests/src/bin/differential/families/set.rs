//! Sets.

use super::Family;
use crate::judge::{same_elements, unordered};
use crate::picks::Picks;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "set",
    commands: &[
        (10, "SADD <key> <member>..."),
        (8, "SADD <key> (<small> | <wide> | <below:600>)..."),
        (6, "SADD <key> <many>"),
        (3, "SCARD <key>"),
        (3, "SDIFF <key>... [<key>...]"),
        (2, "SDIFFSTORE <key> <key>..."),
        (3, "SINTER <key>..."),
        (3, "SINTERCARD #<key> [LIMIT (<small> | 100) | {LIMIT <integer>}]"),
        (1, "SINTERCARD (0 | -1 | 2 | 9223372036854775807 | <not-integer>) <key>"),
        (2, "SINTERSTORE <key> <key>..."),
        (4, "SISMEMBER <key> <member>"),
        (3, "SMEMBERS <key>"),
        (3, "SMISMEMBER <key> <member>..."),
        (5, "SMOVE <key> <key> <member>"),
        (5, "SPOP <key> [<integer> | <below:200>]"),
        (5, "SRANDMEMBER <key> [<small> | <below:200> | -100 | (9223372036854775807 | -9223372036854775808) | <not-integer>]"),
        (5, "SREM <key> <member>..."),
        (2, "SREM <key> <many>"),
        (4, "SSCAN <key> 0 {MATCH (<pattern> | m1* | *7) | COUNT (1 | 1000 | <integer>)} [NOVALUES | TYPE set | MATCH * | COUNT 20]"),
        (1, "SSCAN <key> ('' | x | -1 | 18446744073709551616)"),
        (3, "SUNION <key>... [<key>...]"),
        (3, "SUNIONSTORE <key> <key>..."),
        (3, "DEL <key>"),
        (2, "EXPIRE <key> <lifetime-s>"),
    ],
    rules: &[
        ("member", "<small> | <small> | <value> | <below:600> | <name:200> | <wide> | (<long:64> | <long:65>)"),
        ("many",   "<serial>*126-129 | <serial>*510-513 | <serial-name>*126-129 | <below:600>*40 | <name:200>*40
                    | <name:3000>*1500"),
    ],
    judges: &[
        ("SDIFF",    unordered),
        ("SINTER",   unordered),
        ("SMEMBERS", unordered),
        ("SSCAN",    same_elements),
        ("SUNION",   unordered),
    ],
    scans: &[("SSCAN", 2)],
    picks: &[("SPOP", Picks::Taken { add: "SADD", remove: "SREM" }), ("SRANDMEMBER", Picks::Shown)],
    dumps: &[("set", &["SMEMBERS <key>", "SCARD <key>"])],
    ..Family::EMPTY
};
