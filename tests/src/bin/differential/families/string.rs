//! Strings and counters.

use super::Family;
use crate::generator::Step;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "string",
    commands: &[
        (4, "APPEND <key> <value>"),
        (2, "DECR <key>"),
        (3, "DECRBY <key> <integer>"),
        (3, "DELEX <key> [<comparison> | <comparison> | {<comparison>}]"),
        (2, "DIGEST <key>"),
        (5, "GET <key>"),
        (2, "GETDEL <key>"),
        (3, "GETEX <key> [<expiry> | <expiry> | PERSIST | {<expiry> | PERSIST | KEEPTTL | NX}]"),
        (4, "GETRANGE <key> <integer> <integer>"),
        (2, "GETSET <key> <value>"),
        (3, "INCR <key>"),
        (3, "INCRBY <key> <integer>"),
        (4, "INCRBYFLOAT <key> <float>"),
        (4, "INCREX <key> [BYINT <integer>] [LBOUND <integer>] [UBOUND <integer>] <increx-tail>"),
        (3, "INCREX <key> BYFLOAT <float> [LBOUND <float>] [UBOUND <float>] <increx-tail>"),
        (2, "INCREX <key> {BYINT <integer> | BYFLOAT <float> | LBOUND <float> | UBOUND <integer>
                           | SATURATE | <expiry> | PERSIST | ENX}"),
        (2, "LCS <key> <key> {LEN | IDX | MINMATCHLEN <integer> | WITHMATCHLEN}"),
        (2, "LCS <key> <key> IDX [MINMATCHLEN <small>] [WITHMATCHLEN]"),
        (3, "MGET <key>..."),
        (2, "MSET (<key> <value>)..."),
        // Given a past deadline, Redis counts the keys in DBSIZE until something looks at them.
        (3, "MSETEX #(<key> <value>) [NX | XX] [<expiry> | KEEPTTL] ; EXISTS <every-key>"),
        (1, "MSETEX #(<key> <value>) {NX | XX | GET | <expiry> | KEEPTTL} ; EXISTS <every-key>"),
        (1, "MSETEX (0 | -1 | 2 | 2147483648 | 9223372036854775807 | <not-integer>) <key> <value>"),
        (2, "MSETNX (<key> <value>)..."),
        (2, "PSETEX <key> <milliseconds> <value>"),
        (6, "SET <key> (<value> | <small> | <integer>)"),
        (8, "SET <key> <value> [NX | XX | <comparison>] [GET] [<expiry> | <expiry> | KEEPTTL]"),
        (3, "SET <key> <value> {NX | XX | <comparison> | GET | <expiry> | KEEPTTL | PERSIST}"),
        (2, "SETEX <key> <seconds> <value>"),
        (2, "SETNX <key> <value>"),
        (4, "SETRANGE <key> <offset> <value>"),
        (2, "STRLEN <key>"),
        (1, "SUBSTR <key> <integer> <integer>"),
        (3, "DEL <key>"),
        (3, "PTTL <key>"),
    ],
    rules: &[
        ("comparison",  "(IFEQ | IFNE) (a | 1 | '' | <value>) | (IFDEQ | IFDNE) <digest>"),
        // Those of "a", "1" and the empty string, then one in capitals, then malformed ones.
        ("digest",      "e6c632b61e964e1f | 65cd25028f98f158 | 2d06800538d394c2 | E6C632B61E964E1F
                         | ('' | e6c632b61e964e1 | 0e6c632b61e964e1f | zzzzzzzzzzzzzzzz)"),
        ("increx-tail", "[SATURATE] [<expiry> [ENX] | <expiry> | PERSIST]"),
        ("offset",      "<small> | <small> | 44 | 255 | 1000 | (16777216 | 9223372036854775807) | <not-integer>"),
    ],
    breaks_redis: gets_with_malformed_digest,
    dumps: &[("string", &["GET <key>"])],
    ..Family::EMPTY
};

/// Redis 8.8.0 answers such a SET twice: with the old value, and then with the error.
fn gets_with_malformed_digest(step: &Step) -> bool {
    let is = |word: &[u8], keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
    let is_malformed =
        |pair: &[Vec<u8>]| (is(&pair[0], "IFDEQ") || is(&pair[0], "IFDNE")) && pair[1].len() != 16;
    step.words.iter().any(|word| is(word, "GET")) && step.words.windows(2).any(is_malformed)
}
