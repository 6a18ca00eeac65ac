//! Sorted sets.
//!
//! No template stores a negative zero, which Redis keeps in a large sorted set but not a small one.

use std::collections::BTreeSet;

use ruvio_tests::Value;

use super::Family;
use crate::judge::{Replies, same_type};
use crate::picks::Picks;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "sorted-set",
    commands: &[
        (12, "ZADD <key> (<score> <member>)..."),
        (8, "ZADD <key> [NX | XX] [GT | LT] [CH] (<any-score> <member>)..."),
        (4, "ZADD <key> [NX | XX] [GT | LT] INCR <any-score> <member>"),
        (2, "ZADD <key> {NX | XX | GT | LT | CH | INCR} (<any-score> <member>)..."),
        (2, "ZADD <key> (<below:40> <serial-name>)*124-130"),
        (2, "ZADD <key> (<score> <name:900>)*100-600"),
        (1, "ZADD <key> <score> (<long:64> | <long:65> | <bytes>)"),
        (5, "ZINCRBY <key> (<any-score> | <score> | NX) <member>"),
        (4, "ZREM <key> <member>..."),
        (1, "ZREM <key> <name:900>*100-900"),
        (2, "ZCARD <key>"),
        (3, "ZSCORE <key> <member>"),
        (2, "ZMSCORE <key> <member>..."),
        (3, "ZRANK <key> <member> [WITHSCORE | WITHSCORE | WITHSCORE x]"),
        (3, "ZREVRANK <key> <member> [WITHSCORE | WITHSCORES]"),
        (3, "ZRANDMEMBER <key> [(<small> | 200 | -200 | <not-integer>) [WITHSCORES]]"),
        (2, "ZSCAN <key> 0 {MATCH <pattern> | MATCH m1* | COUNT <integer> | NOVALUES}"),

        (4, "ZRANGE <key> <rank> <rank> [REV] [WITHSCORES]"),
        (5, "ZRANGE <key> <bound> <bound> BYSCORE [REV] [<limit>] [WITHSCORES]"),
        (2, "ZRANGE <key> <small> <small> {BYSCORE | BYLEX | REV | <limit> | WITHSCORES}"),
        (2, "ZREVRANGE <key> <rank> <rank> {WITHSCORES | <limit> | REV}"),
        (3, "ZRANGEBYSCORE <key> <bound> <bound> {WITHSCORES | <limit>}"),
        (3, "ZREVRANGEBYSCORE <key> <bound> <bound> {WITHSCORES | <limit>}"),
        (3, "ZRANGESTORE <key> <key> (<rank> <rank> | <bound> <bound> BYSCORE [<limit>]) [REV]"),
        (3, "ZCOUNT <key> <bound> <bound>"),
        (2, "ZREMRANGEBYRANK <key> <rank> <rank>"),
        (2, "ZREMRANGEBYSCORE <key> <bound> <bound>"),
        // Only the whole range of names has a meaning until the scores are made equal.
        (2, "ZLEXCOUNT <key> - + ; <level> ; ZLEXCOUNT <same-key> <cut> <cut>"),
        (2, "ZRANGEBYLEX <key> - + {<limit> | WITHSCORES} ; <level> ; ZRANGEBYLEX <same-key> <cut> <cut> [<limit>]
             ; ZRANGE <same-key> <cut> <cut> BYLEX [REV] [<limit>]"),
        (2, "ZREVRANGEBYLEX <key> + - [<limit>] ; <level> ; ZREVRANGEBYLEX <same-key> <cut> <cut> [<limit>]
             ; ZRANGESTORE <key> <same-key> <cut> <cut> BYLEX [REV] [<limit>]"),
        (2, "ZREMRANGEBYLEX <key> + - ; <level> ; ZREMRANGEBYLEX <same-key> <cut> <cut>"),

        (3, "ZPOPMIN <key> [<count> | <count> | 1 1]"),
        (3, "ZPOPMAX <key> [<count>]"),
        (3, "ZMPOP <multi-pop>"),
        (1, "BZPOPMIN <key>... <timeout>"),
        (1, "BZPOPMAX <key>... <timeout>"),
        (1, "BZMPOP <timeout> <multi-pop>"),

        (3, "ZUNION (#<key> | 2 <key> <key> WEIGHTS <float> <float>) [<aggregate>] [WITHSCORES]"),
        (3, "ZINTER (#<key> | 2 <key> <key> WEIGHTS <float> <float>) [<aggregate>] [WITHSCORES]"),
        (2, "ZDIFF #<key> [WITHSCORES | WITHSCORES | <aggregate>]"),
        (2, "ZUNIONSTORE <key> <stored-inputs>"),
        (2, "ZINTERSTORE <key> <stored-inputs>"),
        (2, "ZDIFFSTORE <key> (#<key> | #<key> | 0 <key> | 2 <key>)"),
        (2, "ZINTERCARD (#<key> | #<key> | 0 <key>) {LIMIT <integer> | LIMIT 3 | WITHSCORES}"),
        (1, "DEL <key> ; SADD <same-key> (<member>... | <below:20>*9 | <name:300>*200)"),
        (2, "DEL <key>"),
    ],
    rules: &[
        ("member",        "<name:8> | <name:8> | <name:300> | <below:20> | <text>"),
        ("score",         "<small> | <below:40> | <below:40> | <below:1000> | <fraction> | (<wide> | inf | -inf | 1e30)"),
        ("any-score",     "<score> | <score> | <score> | (1e400 | 0x10 | +Infinity | nan | '' | ' 1' | '1 ' | 1e | .)"),
        ("rank",          "<small> | <small> | 0 | -1 | <below:300> | <integer>"),
        ("count",         "<small> | <small> | <below:200> | <integer>"),
        ("limit",         "LIMIT (<small> | <below:100> | <integer>) <count>"),
        ("bound",         "-inf | +inf | <score> | <score> | <float> | ('(0' | '(1' | '(5' | '(20' | '(0.5' | '(-1')
                           | ('(inf' | '(-inf' | '(' | '((1' | '( 2' | '[1' | '(1e400' | 1e-400)"),
        ("cut",           "- | + | ('[m1' | '[m2' | '[m50' | '[m7' | '[a' | '[') | ('(m1' | '(m2' | '(m50' | '(m7' | '(a' | '(')
                           | ('[5' | '(z' | '[m' | m1 | '' | -a)"),
        ("level",         "ZUNIONSTORE <same-key> 1 <same-key> AGGREGATE COUNT"),
        ("multi-pop",     "#<key> (MIN | MAX) [COUNT <count>] | #<key> (MIN | MAX) [COUNT <count>]
                           | (0 | 1 | 9 | <not-integer>) <key> {MIN | LEFT | COUNT 1}"),
        ("timeout",       "0.001 | 0.001 | (-1 | x | '' | inf)"),
        ("aggregate",     "AGGREGATE (SUM | MIN | MAX | COUNT | SUM | MIN | MAX | COUNT | AVG)"),
        ("stored-inputs", "(#<key> | 2 <key> <key> WEIGHTS (1 | 2 | 0.1 | inf | x) (3 | 1.5)) [<aggregate>]"),
    ],
    judges: &[("ZSCAN", same_scores)],
    scans: &[("ZSCAN", 2)],
    picks: &[("ZRANDMEMBER", Picks::Shown)],
    dumps: &[("zset", &["ZRANGE <key> 0 -1 WITHSCORES"])],
    ..Family::EMPTY
};

/// In a scan of a large sorted set, Redis prints 17 digits of a score that needs fewer.
fn same_scores(replies: &Replies<'_>) -> bool {
    fn members(reply: &Value) -> BTreeSet<(&Value, Option<u64>)> {
        let bits = |score: &Value| score.text().parse().ok().map(f64::to_bits);
        reply.items().as_chunks().0.iter().map(|[name, score]| (name, bits(score))).collect()
    }
    same_type(replies) && members(replies.redis) == members(replies.subject)
}
