//! Commands for hashes, lists, sets, sorted sets and places.

use std::time::Duration;

use super::millis;
use crate::Value;

commands! {
    /// Writes pairs of a field and a value, and returns how many fields are new.
    hset(key, pairs) -> u64 = ("HSET", key, pairs);
    /// Writes a field unless it exists, and returns whether it did.
    hsetnx(key, field, value) -> bool = ("HSETNX", key, field, value);
    /// A field's value.
    hget<V>(key, field) -> Option<V> = ("HGET", key, field);
    /// The values of several fields.
    hmget<V>(key, fields) -> Vec<Option<V>> = ("HMGET", key, fields);
    /// The whole hash, as a `HashMap` or a `BTreeMap`.
    hgetall<M>(key) -> M = ("HGETALL", key);
    /// The names of the fields.
    hkeys<F>(key) -> Vec<F> = ("HKEYS", key);
    /// The values of the fields.
    hvals<V>(key) -> Vec<V> = ("HVALS", key);
    /// Returns how many of the fields existed.
    hdel(key, fields) -> u64 = ("HDEL", key, fields);
    /// Whether the field exists.
    hexists(key, field) -> bool = ("HEXISTS", key, field);
    /// The number of fields.
    hlen(key) -> u64 = ("HLEN", key);
    /// Returns the sum.
    hincrby(key, field, amount: i64) -> i64 = ("HINCRBY", key, field, amount);
    /// Gives fields a deadline. Each gets 1 if it has it now, 2 if it is gone, and -2 if missing.
    hexpire(key, ttl: Duration, fields) -> Vec<i64>
        = ("HPEXPIRE", key, millis(ttl), "FIELDS", super::Counted(fields));

    /// Adds at the head, and returns the new length.
    lpush(key, items) -> u64 = ("LPUSH", key, items);
    /// Adds at the tail, and returns the new length.
    rpush(key, items) -> u64 = ("RPUSH", key, items);
    /// Takes the head.
    lpop<V>(key) -> Option<V> = ("LPOP", key);
    /// Takes the tail.
    rpop<V>(key) -> Option<V> = ("RPOP", key);
    /// Moves the head of one list to the tail of another, and returns it.
    lmove<V>(source, target) -> Option<V> = ("LMOVE", source, target, "LEFT", "RIGHT");
    /// The items from `start` to `stop`, both included. Negative ones count from the tail.
    lrange<V>(key, start: i64, stop: i64) -> Vec<V> = ("LRANGE", key, start, stop);
    /// The item at an index.
    lindex<V>(key, index: i64) -> Option<V> = ("LINDEX", key, index);
    /// Replaces the item at an index.
    lset(key, index: i64, item) -> () = ("LSET", key, index, item);
    /// Removes `count` copies of an item, from the tail if negative and all if 0.
    lrem(key, count: i64, item) -> u64 = ("LREM", key, count, item);
    /// Keeps only the items from `start` to `stop`.
    ltrim(key, start: i64, stop: i64) -> () = ("LTRIM", key, start, stop);
    /// The number of items.
    llen(key) -> u64 = ("LLEN", key);

    /// Returns how many members are new.
    sadd(key, members) -> u64 = ("SADD", key, members);
    /// Returns how many of the members existed.
    srem(key, members) -> u64 = ("SREM", key, members);
    /// Every member.
    smembers<V>(key) -> Vec<V> = ("SMEMBERS", key);
    /// Whether the set has the member.
    sismember(key, member) -> bool = ("SISMEMBER", key, member);
    /// The number of members.
    scard(key) -> u64 = ("SCARD", key);
    /// Takes a random member.
    spop<V>(key) -> Option<V> = ("SPOP", key);
    /// The members that all the sets have.
    sinter<V>(keys) -> Vec<V> = ("SINTER", keys);
    /// The members that any of the sets has.
    sunion<V>(keys) -> Vec<V> = ("SUNION", keys);
    /// The members that only the first set has.
    sdiff<V>(keys) -> Vec<V> = ("SDIFF", keys);

    /// Writes pairs of a score and a member, and returns how many members are new.
    zadd(key, pairs) -> u64 = ("ZADD", key, pairs);
    /// Returns how many of the members existed.
    zrem(key, members) -> u64 = ("ZREM", key, members);
    /// A member's score.
    zscore(key, member) -> Option<f64> = ("ZSCORE", key, member);
    /// Returns the new score.
    zincrby(key, amount: f64, member) -> f64 = ("ZINCRBY", key, amount, member);
    /// How many members come before this one.
    zrank(key, member) -> Option<u64> = ("ZRANK", key, member);
    /// The number of members.
    zcard(key) -> u64 = ("ZCARD", key);
    /// How many scores lie between two bounds, such as `1.5`, `"(2"` or `"+inf"`.
    zcount(key, min, max) -> u64 = ("ZCOUNT", key, min, max);
    /// Members by rank, lowest score first.
    zrange<V>(key, start: i64, stop: i64) -> Vec<V> = ("ZRANGE", key, start, stop);
    /// Members and their scores by rank, lowest first.
    zrange_withscores<V>(key, start: i64, stop: i64) -> Vec<(V, f64)>
        = ("ZRANGE", key, start, stop, "WITHSCORES"), Value::pairs;
    /// Members and their scores by rank, highest first.
    zrevrange_withscores<V>(key, start: i64, stop: i64) -> Vec<(V, f64)>
        = ("ZRANGE", key, start, stop, "REV", "WITHSCORES"), Value::pairs;
    /// The members whose scores lie between two bounds.
    zrangebyscore<V>(key, min, max) -> Vec<V> = ("ZRANGE", key, min, max, "BYSCORE");
    /// Returns how many members were removed.
    zremrangebyscore(key, min, max) -> u64 = ("ZREMRANGEBYSCORE", key, min, max);
    /// Takes the members with the lowest scores.
    zpopmin<V>(key, count: u64) -> Vec<(V, f64)> = ("ZPOPMIN", key, count), Value::pairs;
    /// Takes the members with the highest scores.
    zpopmax<V>(key, count: u64) -> Vec<(V, f64)> = ("ZPOPMAX", key, count), Value::pairs;

    /// Writes triples of a longitude, a latitude and a member, and returns how many are new.
    geoadd(key, places) -> u64 = ("GEOADD", key, places);
    /// The longitude and latitude of each member.
    geopos(key, members) -> Vec<Option<(f64, f64)>> = ("GEOPOS", key, members);
    /// The distance in metres.
    geodist(key, from, to) -> Option<f64> = ("GEODIST", key, from, to);
    /// The members within a radius, nearest first.
    geosearch<V>(key, longitude: f64, latitude: f64, metres: f64) -> Vec<V>
        = ("GEOSEARCH", key, "FROMLONLAT", longitude, latitude, "BYRADIUS", metres, "m", "ASC");
}
