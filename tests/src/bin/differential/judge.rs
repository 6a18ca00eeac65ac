//! Decides whether two replies agree where they cannot be expected to be the same bytes.
//!
//! A judge is asked only about replies that differ and are not errors.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::time::Duration;

use ruvio_tests::Value;

use crate::generator::Step;

/// The year 2100. Templates keep absolute deadlines from here on and relative ones well before.
const FAR_FUTURE_SECONDS: i64 = 4_102_444_800;

pub(crate) type Judge = fn(&Replies<'_>) -> bool;

pub(crate) struct Replies<'a> {
    pub(crate) step: &'a Step,
    pub(crate) redis: &'a Value,
    pub(crate) subject: &'a Value,
    /// The age of the sequence: the two servers saw no command further apart than this.
    pub(crate) elapsed: Duration,
}

/// For a reply that is random or tells of the implementation.
pub(crate) fn same_type(replies: &Replies<'_>) -> bool {
    discriminant(replies.redis) == discriminant(replies.subject)
}

/// For the same elements in any order.
pub(crate) fn unordered(replies: &Replies<'_>) -> bool {
    fn sorted(reply: &Value) -> Vec<&Value> {
        let mut items: Vec<_> = reply.items().iter().collect();
        items.sort();
        items
    }
    same_type(replies) && sorted(replies.redis) == sorted(replies.subject)
}

/// For all the pages of a scan, in which an element may come twice.
pub(crate) fn same_elements(replies: &Replies<'_>) -> bool {
    fn distinct(reply: &Value) -> BTreeSet<&Value> {
        reply.items().iter().collect()
    }
    same_type(replies) && distinct(replies.redis) == distinct(replies.subject)
}

/// For names with values in any order, as a map or a flat array.
pub(crate) fn unordered_pairs(replies: &Replies<'_>) -> bool {
    let sorted = |reply| {
        let mut pairs = pairs(reply);
        pairs.sort();
        pairs
    };
    same_type(replies) && sorted(replies.redis) == sorted(replies.subject)
}

/// For all the pages of a scan that gives names with values, unless it is told NOVALUES.
pub(crate) fn same_pairs(replies: &Replies<'_>) -> bool {
    if replies.step.words.iter().skip(3).any(|word| word.eq_ignore_ascii_case(b"NOVALUES")) {
        return same_elements(replies);
    }
    let distinct = |reply| BTreeSet::from_iter(pairs(reply));
    same_type(replies) && distinct(replies.redis) == distinct(replies.subject)
}

fn pairs(reply: &Value) -> Vec<Vec<&Value>> {
    match reply {
        Value::Map(pairs) => pairs.iter().map(|(name, value)| vec![name, value]).collect(),
        _ => reply.items().chunks(2).map(Vec::from_iter).collect(),
    }
}

/// For a time to live, in units of `UNIT_MS` milliseconds.
pub(crate) fn countdown<const UNIT_MS: i64>(replies: &Replies<'_>) -> bool {
    let (&Value::Integer(redis @ 0..), &Value::Integer(subject @ 0..)) =
        (replies.redis, replies.subject)
    else {
        return false;
    };
    // Each server rounds once and may use a time that it noted a moment before.
    let tolerance_ms = replies.elapsed.as_millis() as i64 + 250;
    (redis - subject).abs() <= tolerance_ms / UNIT_MS + 1
}

/// For a Unix time, in units of `UNIT_MS` milliseconds. One that was given as such must be exact.
pub(crate) fn deadline<const UNIT_MS: i64>(replies: &Replies<'_>) -> bool {
    let far_future = FAR_FUTURE_SECONDS * 1000 / UNIT_MS;
    matches!(replies.redis, Value::Integer(time) if *time < far_future)
        && countdown::<UNIT_MS>(replies)
}
