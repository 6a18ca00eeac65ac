//! Lists, and the commands that wait for them.

use super::Family;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "list",
    commands: &[
        (16, "LPUSH <key> <item>..."),
        (16, "RPUSH <key> <item>..."),
        (4, "LPUSH <key> <many>"),
        (4, "RPUSH <key> <many>"),
        (4, "LPUSHX <key> <item>..."),
        (4, "RPUSHX <key> <item>..."),
        (8, "LPOP <key> [<count> | <count> | <count> | 1 1]"),
        (8, "RPOP <key> [<count> | <count> | <count> | 1 1]"),
        (6, "LMPOP <multi-pop>"),
        (8, "LMOVE <key> <key> <end> <end>"),
        (4, "RPOPLPUSH <key> <key>"),
        (6, "LLEN <key>"),
        (10, "LINDEX <key> <index>"),
        (10, "LRANGE <key> <index> <index>"),
        // Redis 8.8.0 cuts the index into a packed list to 32 bits.
        (10, "LSET <key> (<position> | <position> | <position> | 2147483647 | <not-integer>) <item>"),
        (2, "LTRIM <key> <index> <index>"),
        (3, "LTRIM <key> (0 | 1 | 3 | 100) (-1 | -2 | -5 | -100)"),
        (10, "LINSERT <key> (BEFORE | AFTER | before | after | INSIDE) <item> <item>"),
        (10, "LREM <key> (0 | <small> | <integer>) <item>"),
        (8, "LPOS <key> <item> [RANK <small>] [COUNT (0 | 1 | 3)] [MAXLEN (0 | 2 | <below:300>)]"),
        (4, "LPOS <key> <item> {RANK <integer> | COUNT <integer> | MAXLEN <integer> | RANK}"),
        (1, "BLPOP <key>... <timeout>"),
        (1, "BRPOP <key>... <timeout>"),
        (1, "BLMPOP <timeout> <multi-pop>"),
        (1, "BLMOVE <key> <key> <end> <end> <timeout>"),
        (1, "BRPOPLPUSH <key> <key> <timeout>"),
        // After the push, the key is a list or of another type, so there is no wait.
        (4, "RPUSH <key> <item> ; (BLPOP | BRPOP) <every-key> (0.01 | 1e-3 | 0x1p-8)"),
        (2, "RPUSH <key> <item> ; BLMPOP 0.01 2 <key> <same-key> <end> [COUNT <count>]"),
        (2, "RPUSH <key> <item> ; BLMOVE <same-key> <key> <end> <end> 0.01"),
        (3, "DEL <key>"),
        (1, "PEXPIRE <key> <lifetime-ms>"),
    ],
    rules: &[
        ("item",      "a | a | b | 1 | <value> | <name:20> | <name:300> | <long-item>"),
        ("long-item", "<long:64> | <long:65> | <long:254> | <long:255> | <long:510> | <long:9000>"),
        ("many",      "<serial-name>*120-130 | (a | b | <name:20>)*100-300 | (a | <long:64> | <long:300>)*50-200"),
        ("position",  "<small> | <small> | <below:300> | (-64 | -128 | -129 | -300)"),
        ("index",     "<position> | <position> | <position> | <integer>"),
        ("count",     "1 | 2 | 3 | <small> | <below:300> | <integer>"),
        ("end",       "LEFT | RIGHT | LEFT | RIGHT | left | right | (Left | UP)"),
        ("multi-pop", "#<key> <end> [COUNT <count>] | #<key> <end> [COUNT <count>] | #<key> <end> {COUNT <count> | COUNT}
                       | (0 | -1 | 2 | 9223372036854775807 | <not-integer>) <key> LEFT"),
        ("timeout",   "0.001 | 0.0001 | -1 | (x | '' | nan | inf | 1e17 | 9223372036854775 | -0.01)"),
    ],
    dumps: &[("list", &["LLEN <key>", "LRANGE <key> 0 -1"])],
    ..Family::EMPTY
};
