//! Random writes to every type, on so few keys that they meet and the data stays small.

use fastrand::Rng;

/// `@` is a hash tag and each `#` a small number. A short deadline has passed by the time
/// that contents are compared, and a long one is further off than any skew.
#[rustfmt::skip]
const WRITES: &[&str] = &[
    "SET string#@ #", "SET string#@ # PX 1#", "SET string#@ # EX 90000#", "APPEND string#@ #",
    "INCRBY string#@ #", "SETBIT bits#@ ## 1", "PFADD visitors#@ ##", "GETEX string#@ PERSIST",
    "RPUSH list#@ # ##", "LPOP list#@", "LMOVE list#@ list#@ LEFT RIGHT", "LREM list#@ 1 #",
    "SADD set#@ # m##", "SPOP set#@", "SUNIONSTORE set#@ set#@ set#@",
    "ZADD zset#@ # m##", "ZINCRBY zset#@ 0.# m##", "ZPOPMIN zset#@", "GEOADD places@ # # m#",
    "HSET hash#@ f# # f# #", "HINCRBY hash#@ f# 1", "HDEL hash#@ f#", "HPERSIST hash#@ FIELDS 1 f#",
    "HPEXPIRE hash#@ 1# FIELDS 1 f#", "HEXPIRE hash#@ 90000# FIELDS 1 f#",
    "XADD stream#@ MAXLEN 20 * f #", "XGROUP CREATE stream#@ readers 0",
    "XREADGROUP GROUP readers c# COUNT 2 STREAMS stream#@ >", "XAUTOCLAIM stream#@ readers c# 0 0",
    "JSON.SET json#@ $ [#]", "JSON.ARRAPPEND json#@ $ #", "JSON.NUMINCRBY json#@ $[0] #",
    "PEXPIRE list#@ 1#", "EXPIRE list#@ 90000#", "PEXPIRE hash#@ 1#", "PERSIST hash#@",
    "DEL zset#@ json#@", "RENAME set#@ set#@", "COPY hash#@ hash#@ REPLACE",
    "EVAL \"redis.call('INCR', KEYS[1]) redis.call('SPOP', KEYS[2])\" 2 runs@ set#@",
];

/// A command line whose keys end in `tag`. It may fail, as when its key is missing.
pub fn random_write(tag: &str, rng: &mut Rng) -> String {
    let template = WRITES[rng.usize(..WRITES.len())];
    let digit = |letter| if letter == '#' { rng.digit(4) } else { letter };
    template.replace('@', tag).chars().map(digit).collect()
}
