//! Hashes: many of four fields, and one of a million.

use super::strings::MILLION;
use super::{Data, Family, MemorySeries, Setup, SpeedGroup, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: &[] };

const VALUE_BYTES: usize = 16;
/// A name and its value.
const FIELD_BYTES: usize = 8 + VALUE_BYTES;

const HGET: Step = ("HGET <key> <member>", Expect::Value);
const HSET: Step = ("HSET <key> <member> <value>", Expect::Integer);
const HSETEX: Step = ("HSETEX <key> EX 3600 FIELDS 1 <member> <value>", Expect::ONE);
const HINCRBY: Step = ("HINCRBY <key> <member> 1", Expect::Integer);
const NEW_COUNTER: Step = ("HSET <key> <member> 100000", Expect::ONE);
const HSET_4: Step = (
    "HSET <key> field:01 <value> field:02 <value> field:03 <value> field:04 <value>",
    Expect::Integer,
);
const HDEL_HSET: &[Step] = &[
    ("HDEL <key> <member>", Expect::Integer),
    ("HSET <same-key> <same-member> <value>", Expect::Integer),
];

const fn hashes(keys: u32, members: u32, fill: Step<'static>) -> Data {
    Data { keys, members, value_bytes: VALUE_BYTES, fill }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "hashes/small", setup: Setup::IN_MEMORY, data: hashes(250_000, 4, HSET), rows: &[
        row("hget",      16, &[HGET]),
        row("hset",      16, &[HSET]),
        row("hgetall",   16, &[("HGETALL <key>", Expect::Something)]),
        row("hdel+hset", 16, HDEL_HSET),
    ]},
    SpeedGroup { name: "hashes/small/counters", setup: Setup::IN_MEMORY, data: hashes(250_000, 4, NEW_COUNTER), rows: &[
        row("hincrby",   16, &[HINCRBY]),
    ]},
    SpeedGroup { name: "hashes/big", setup: Setup::IN_MEMORY, data: hashes(1, MILLION, HSET), rows: &[
        row("hget",      16, &[HGET]),
        row("hset",      16, &[HSET]),
        row("hdel+hset", 16, HDEL_HSET),
        row("hsetex",    16, &[HSETEX]),
    ]},
];

const MEMORY: &[MemorySeries] = &[
    MemorySeries {
        name: "hashes/small",
        data: hashes(MILLION, 1, HSET_4),
        counts: &[300_000, MILLION],
        payload_bytes: KEY_BYTES + 4 * FIELD_BYTES,
        lookup: ("EXISTS <key>", Expect::ONE),
    },
    MemorySeries {
        name: "hashes/big",
        data: hashes(1, 3 * MILLION, HSET),
        counts: &[300_000, MILLION, 1_500_000, 3 * MILLION],
        payload_bytes: FIELD_BYTES,
        lookup: ("HEXISTS <key> <member>", Expect::ONE),
    },
];
