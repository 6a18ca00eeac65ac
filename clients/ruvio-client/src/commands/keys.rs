//! Commands for keys of any type, for the types that are stored as strings, and for JSON.

use std::time::Duration;

use super::millis;
use crate::{FromValue, Result, Value};

/// How long a key has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ttl {
    NoKey,
    Forever,
    Left(Duration),
}

impl FromValue for Ttl {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match value {
            Value::Integer(-2) => Self::NoKey,
            Value::Integer(-1) => Self::Forever,
            left => Self::Left(Duration::from_millis(left.parse()?)),
        })
    }
}

commands! {
    /// Checks that shard 0 answers.
    ping() -> () = "PING";
    /// The text of `INFO` for these sections, or for the usual ones if given `()`.
    info(sections) -> String = ("INFO", sections);
    /// Counts the keys of every shard.
    dbsize() -> u64 = "DBSIZE";
    /// The matching keys of every shard, in one reply. [`Self::scan`] suits many.
    keys<K>(pattern) -> Vec<K> = ("KEYS", pattern);
    /// Some key of some shard.
    randomkey<K>() -> Option<K> = "RANDOMKEY";
    /// Empties this database, on every shard.
    flushdb() -> () = "FLUSHDB";
    /// Empties every database, on every shard.
    flushall() -> () = "FLUSHALL";
    /// Returns how many subscribers on shard 0 got it, which is where this client's are.
    publish(channel, payload) -> u64 = ("PUBLISH", channel, payload);
    /// Publishes on the shard that owns the channel.
    spublish(channel, payload) -> u64 = ("SPUBLISH", channel, payload);

    /// Returns how many of the keys existed.
    del(keys) -> u64 = ("DEL", keys);
    /// Whether the key exists.
    exists(key) -> bool = ("EXISTS", key);
    /// Returns whether the key exists.
    expire(key, ttl: Duration) -> bool = ("PEXPIRE", key, millis(ttl));
    /// Returns whether the key had a deadline.
    persist(key) -> bool = ("PERSIST", key);
    /// How long the key has left.
    ttl(key) -> Ttl = ("PTTL", key);
    /// `string`, `hash` and so on, or `none`.
    key_type(key) -> String = ("TYPE", key);
    /// Replaces any key that has the new name.
    rename(key, new_name) -> () = ("RENAME", key, new_name);
    /// Returns false if the source is missing or the target exists.
    copy(source, target) -> bool = ("COPY", source, target);

    /// The string at a key.
    get<V>(key) -> Option<V> = ("GET", key);
    /// Removes the string that it returns.
    getdel<V>(key) -> Option<V> = ("GETDEL", key);
    /// Gives the string that it returns a new deadline.
    getex<V>(key, ttl: Duration) -> Option<V> = ("GETEX", key, "PX", millis(ttl));
    /// Writes a string, and removes any deadline.
    set(key, value) -> () = ("SET", key, value);
    /// Writes a string that expires.
    set_ex(key, value, ttl: Duration) -> () = ("SET", key, value, "PX", millis(ttl));
    /// Writes a string unless the key exists, and returns whether it did.
    set_nx(key, value, ttl: Option<Duration>) -> bool
        = ("SET", key, value, "NX", ttl.map(|ttl| ("PX", millis(ttl))));
    /// The strings at keys of one slot.
    mget<V>(keys) -> Vec<Option<V>> = ("MGET", keys);
    /// Writes pairs of a key and a value, all of one slot.
    mset(pairs) -> () = ("MSET", pairs);
    /// Returns the new length.
    append(key, tail) -> u64 = ("APPEND", key, tail);
    /// The string's length in bytes.
    strlen(key) -> u64 = ("STRLEN", key);
    /// The bytes from `start` to `end`, both included. Negative ones count from the end.
    getrange<V>(key, start: i64, end: i64) -> V = ("GETRANGE", key, start, end);
    /// Adds 1, and returns the sum.
    incr(key) -> i64 = ("INCR", key);
    /// Takes 1 away, and returns the rest.
    decr(key) -> i64 = ("DECR", key);
    /// Returns the sum.
    incrby(key, amount: i64) -> i64 = ("INCRBY", key, amount);
    /// Returns the sum.
    incrbyfloat(key, amount: f64) -> f64 = ("INCRBYFLOAT", key, amount);

    /// Returns what the bit was.
    setbit(key, offset: u64, bit: bool) -> bool = ("SETBIT", key, offset, u32::from(bit));
    /// Whether the bit is set.
    getbit(key, offset: u64) -> bool = ("GETBIT", key, offset);
    /// How many bits are set.
    bitcount(key) -> u64 = ("BITCOUNT", key);

    /// Returns whether the estimate may have changed.
    pfadd(key, items) -> bool = ("PFADD", key, items);
    /// Estimates how many different items the keys have seen.
    pfcount(keys) -> u64 = ("PFCOUNT", keys);
    /// Adds the sources' items to the target.
    pfmerge(target, sources) -> () = ("PFMERGE", target, sources);

    /// Writes JSON text at a path, and returns false if the path's parent is missing.
    json_set(key, path, json) -> bool = ("JSON.SET", key, path, json);
    /// The JSON text at these paths.
    json_get(key, paths) -> Option<String> = ("JSON.GET", key, paths);
    /// Applies a merge patch.
    json_merge(key, path, json) -> () = ("JSON.MERGE", key, path, json);
    /// Returns how many values were removed.
    json_del(key, path) -> u64 = ("JSON.DEL", key, path);
    /// Returns the sums, as JSON text.
    json_numincrby(key, path, amount) -> String = ("JSON.NUMINCRBY", key, path, amount);
}
