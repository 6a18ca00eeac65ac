//! Lists: many short ones, and one of a million items.

use super::strings::MILLION;
use super::{Data, Family, MemorySeries, Setup, SpeedGroup, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: &[] };

const ITEM_BYTES: usize = 16;
const RPUSH: Step = ("RPUSH <key> <value>", Expect::Integer);
const LLEN: Step = ("LLEN <key>", Expect::Integer);

const fn lists(keys: u32, members: u32) -> Data {
    Data { keys, members, value_bytes: ITEM_BYTES, fill: RPUSH }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "lists/small", setup: Setup::IN_MEMORY, data: lists(200_000, 8), rows: &[
        row("lindex",     16, &[("LINDEX <key> 5", Expect::Value)]),
        row("lrange-8",   16, &[("LRANGE <key> 0 7", Expect::Values(8))]),
        row("rpush+lpop", 16, &[RPUSH, ("LPOP <same-key>", Expect::Value)]),
        row("lpush+ltrim", 16, &[("LPUSH <key> <value>", Expect::Integer), ("LTRIM <same-key> 0 7", Expect::OK)]),
    ]},
    SpeedGroup { name: "lists/1M", setup: Setup::IN_MEMORY, data: lists(1, MILLION), rows: &[
        row("lindex",     16, &[("LINDEX <key> <index>", Expect::Value)]),
        row("lrange-10",  16, &[("LRANGE <key> <index> <index+9>", Expect::Values(10))]),
        row("rpush+lpop", 16, &[RPUSH, ("LPOP <key>", Expect::Value)]),
        row("lmove",      16, &[("LMOVE <key> <key> RIGHT LEFT", Expect::Value)]),
    ]},
];

const MEMORY: &[MemorySeries] = &[
    MemorySeries {
        name: "lists/small",
        data: lists(MILLION, 4),
        counts: &[1_200_000, 4 * MILLION],
        payload_bytes: KEY_BYTES / 4 + ITEM_BYTES,
        lookup: LLEN,
    },
    MemorySeries {
        name: "lists/big",
        data: lists(1, 10 * MILLION),
        counts: &[3 * MILLION, 10 * MILLION],
        payload_bytes: ITEM_BYTES,
        lookup: LLEN,
    },
];
