//! A rate limiter in Lua, sent whole and by its SHA-1.

use super::{Data, Family, Setup, SpeedGroup, row};
use crate::load::{Expect, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const EVAL: Step = (
    "EVAL `local n = redis.call('INCR', KEYS[1]) redis.call('PEXPIRE', KEYS[1], ARGV[1]) return n` \
        1 <key> 3600000",
    Expect::Integer,
);
const EVALSHA: Step =
    ("EVALSHA f47b333a3bd0cd0a009a083fe24adc7102e4a31d 1 <key> 3600000", Expect::Integer);

/// Filling caches the script.
const COUNTERS: Data = Data { keys: 100_000, members: 1, value_bytes: 0, fill: EVAL };

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "scripts/rate-limiter", setup: Setup::IN_MEMORY, data: COUNTERS, rows: &[
        row("eval",    16, &[EVAL]),
        row("evalsha", 16, &[EVALSHA]),
    ]},
];
