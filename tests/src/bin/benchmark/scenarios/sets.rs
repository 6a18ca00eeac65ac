//! Sets: many small ones, and one of a million members.

use super::strings::MILLION;
use super::{Data, Family, MemorySeries, Setup, SpeedGroup, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: &[] };

const MEMBER_BYTES: usize = "m:10001234".len();

const SADD: Step = ("SADD <key> m:<member>", Expect::ONE);
const SADD_INTEGER: Step = ("SADD <key> <member>", Expect::ONE);
const SISMEMBER: Step = ("SISMEMBER <key> m:<member>", Expect::ONE);
const SRANDMEMBER: Step = ("SRANDMEMBER <key>", Expect::Something);
const SREM_SADD: &[Step] = &[
    ("SREM <key> m:<member>", Expect::Integer),
    ("SADD <same-key> m:<same-member>", Expect::Integer),
];
const SADD_SPOP: &[Step] =
    &[("SADD <key> m:<serial>", Expect::Integer), ("SPOP <same-key>", Expect::Something)];

const fn sets(keys: u32, members: u32, fill: Step<'static>) -> Data {
    Data { keys, members, value_bytes: 0, fill }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "sets/small", setup: Setup::IN_MEMORY, data: sets(250_000, 8, SADD), rows: &[
        row("sismember",   16, &[SISMEMBER]),
        row("smembers",    16, &[("SMEMBERS <key>", Expect::Something)]),
        row("sinter",      16, &[("SINTER <key> <key>", Expect::Something)]),
        row("srem+sadd",   16, SREM_SADD),
        row("sadd+spop",   16, SADD_SPOP),
    ]},
    SpeedGroup { name: "sets/integers", setup: Setup::IN_MEMORY, data: sets(20_000, 100, SADD_INTEGER), rows: &[
        row("sismember",   16, &[("SISMEMBER <key> <member>", Expect::ONE)]),
    ]},
    SpeedGroup { name: "sets/1M", setup: Setup::IN_MEMORY, data: sets(1, MILLION, SADD), rows: &[
        row("sismember",   16, &[SISMEMBER]),
        row("srandmember", 16, &[SRANDMEMBER]),
        row("srem+sadd",   16, SREM_SADD),
        row("sadd+spop",   16, SADD_SPOP),
    ]},
];

const MEMORY: &[MemorySeries] = &[
    MemorySeries {
        name: "sets/small",
        data: sets(500_000, 8, SADD),
        counts: &[2 * MILLION, 4 * MILLION],
        payload_bytes: KEY_BYTES / 8 + MEMBER_BYTES,
        lookup: SISMEMBER,
    },
    MemorySeries {
        name: "sets/big",
        data: sets(1, 3 * MILLION, SADD),
        counts: &[MILLION, 1_500_000, 3 * MILLION],
        payload_bytes: MEMBER_BYTES,
        lookup: SISMEMBER,
    },
];
