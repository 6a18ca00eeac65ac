//! Strings as bits.

use super::Family;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "bitmap",
    commands: &[
        (6, "SETBIT <key> <offset> <bit>"),
        (3, "GETBIT <key> (<offset> | 134217727)"),
        (6, "BITCOUNT <key> [<index> <index> [<unit>] | <index> <index> BIT | <index>]"),
        (8, "BITPOS <key> <bit> [<index> [<index> [<unit>]] | <index> <index> BIT]"),
        (7, "BITOP (AND | OR | XOR | DIFF | DIFF1 | ANDOR | ONE) <key> <key>..."),
        (3, "BITOP (NOT | NOT | NOT | NAND) <key> <key> [<key>]"),
        (8, "BITFIELD <key> ([OVERFLOW <overflow>] (<get> | <write> | <write>))..."),
        (1, "BITFIELD <key> {<get> | <write> | OVERFLOW (<overflow> | x) | GET <bad-type> 0 | GET u8 <bad-offset>
                             | SET u8 0 <not-integer> | INCRBY i8}"),
        (3, "BITFIELD_RO <key> {<get> | <get> | <get> | <get> | OVERFLOW <overflow> | <write>}"),
        (4, r#"SET <key> (<value> | <bytes> | "\xff\xff\xff" | "\x00\x00") [<expiry>]"#),
        (2, "SETRANGE <key> (<below:600> | <below:10000>) <bytes>"),
        (2, "GET <key>"),
        (2, "DEL <key>"),
    ],
    rules: &[
        ("bit",        "(0 | 1) | (0 | 1) | (0 | 1) | (0 | 1) | (0 | 1) | (2 | -1 | <not-integer>)"),
        ("offset",     "<below:20> | <below:20> | <below:100> | <below:100> | <below:100000> | <bad-offset>"),
        ("bad-offset", "-1 | 134217728 | 9223372036854775807 | '#' | '#-1' | '#134217728' | <not-integer>"),
        ("index",      "<small> | <small> | <below:40> | <below:5000> | -100 | -5000 | <integer>"),
        ("unit",       "BYTE | BYTE | BIT | BIT | BITS"),
        ("get",        "GET <type> <place>"),
        // Redis saturates a narrow field the wrong way when it is set to nearly the least integer.
        ("write",      "SET <type> <place> <amount> | INCRBY <type> <place> (<amount> | <amount> | <least>)
                        | SET (i64 | u63 | u8) <place> <least>"),
        ("type",       "i1 | u1 | i5 | u7 | i8 | u8 | i16 | u31 | i32 | i63 | u63 | i64"),
        ("bad-type",   "u64 | i65 | i0 | I8 | u08 | i | 8 | ''"),
        ("place",      "0 | 0 | <below:20> | <below:200> | ('#0' | '#1' | '#3' | '#1000')"),
        ("amount",     "<small> | <below:300> | -128 | -129 | 2147483647 | -4294967296 | 9223372036854775807"),
        ("least",      "-9223372036854775807 | -9223372036854775808"),
        ("overflow",   "WRAP | SAT | FAIL"),
    ],
    ..Family::EMPTY
};
