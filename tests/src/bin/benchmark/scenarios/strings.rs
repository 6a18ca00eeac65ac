//! Strings, and the keyspace that holds them.

use super::{Data, Family, Job, MemorySeries, Setup, SpeedGroup, Stall, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: STALLS };

pub(crate) const MILLION: u32 = 1_000_000;

pub(crate) const GET: Step = ("GET <key>", Expect::Value);
pub(crate) const SET: Step = ("SET <key> <value>", Expect::OK);
const SET_EX: Step = ("SET <key> <value> EX 3600", Expect::OK);
const MGET: Step = ("MGET <key> <key> <key> <key> <key> <key> <key> <key>", Expect::Values(8));
const MSET: Step = (
    "MSET <key> <value> <key> <value> <key> <value> <key> <value> \
          <key> <value> <key> <value> <key> <value> <key> <value>",
    Expect::OK,
);

const NO_STATISTICS: Setup = Setup {
    ruvio_flags: &[
        "--durability",
        "memory",
        "--slowlog-threshold-micros=-1",
        "--latency-histograms=false",
    ],
    peer_flags: &["--slowlog-log-slower-than", "-1", "--latency-tracking", "no"],
    ..Setup::IN_MEMORY
};

pub(crate) const fn strings(keys: u32, value_bytes: usize, fill: Step<'static>) -> Data {
    Data { keys, members: 1, value_bytes, fill }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "strings/64B", setup: Setup::IN_MEMORY, data: strings(MILLION, 64, SET), rows: &[
        //  name   pipeline  commands
        row("get",        1, &[GET]),
        row("get",       16, &[GET]),
        row("get",       64, &[GET]),
        row("set",        1, &[SET]),
        row("set",       16, &[SET]),
        row("set",       64, &[SET]),
        row("mget-8",    16, &[MGET]),
        row("mset-8",    16, &[MSET]),
        row("getrange",  16, &[("GETRANGE <key> 0 15", Expect::ValuePrefix(16))]),
        row("del+set",   16, &[("DEL <key>", Expect::Integer), ("SET <same-key> <value>", Expect::OK)]),
        row("append",    16, &[("APPEND <key> 12345678", Expect::Integer)]),
    ]},
    // Every connection goes to the first shard's port, so half of the requests are forwarded.
    SpeedGroup { name: "strings/2-shards", setup: Setup { shards: 2, ..Setup::IN_MEMORY }, data: strings(MILLION, 64, SET), rows: &[
        row("get",       16, &[GET]),
        row("set",       16, &[SET]),
    ]},
    SpeedGroup { name: "strings/no-statistics", setup: NO_STATISTICS, data: strings(MILLION, 64, SET), rows: &[
        row("get",       16, &[GET]),
    ]},
    SpeedGroup { name: "strings/ttl", setup: Setup::IN_MEMORY, data: strings(MILLION, 64, SET_EX), rows: &[
        row("set-ex",    16, &[SET_EX]),
        row("expire",    16, &[("EXPIRE <key> 3600", Expect::ONE)]),
    ]},
    SpeedGroup { name: "strings/counters", setup: Setup::IN_MEMORY, data: strings(MILLION, 0, ("SET <key> 100000", Expect::OK)), rows: &[
        row("incr",      16, &[("INCR <key>", Expect::Integer)]),
    ]},
    SpeedGroup { name: "strings/8B", setup: Setup::IN_MEMORY, data: strings(MILLION, 8, SET), rows: &[
        row("get",       16, &[GET]),
        row("set",       16, &[SET]),
    ]},
    SpeedGroup { name: "strings/4KiB", setup: Setup::IN_MEMORY, data: strings(50_000, 4 << 10, SET), rows: &[
        row("get",       16, &[GET]),
        row("set",       16, &[SET]),
    ]},
    SpeedGroup { name: "strings/256KiB", setup: Setup::IN_MEMORY, data: strings(1_000, 256 << 10, SET), rows: &[
        row("get",        1, &[GET]),
        row("set",        1, &[SET]),
    ]},
];

/// Tables double at powers of two, so these counts catch them at different degrees of fullness.
const COUNTS: &[u32] = &[300_000, MILLION, 1_500_000, 3 * MILLION];

#[rustfmt::skip]
const MEMORY: &[MemorySeries] = &[
    //     name                 value bytes
    series("strings/8B/no-ttl",       8, SET,    COUNTS),
    series("strings/8B/ttl",          8, SET_EX, COUNTS),
    series("strings/64B/no-ttl",     64, SET,    COUNTS),
    series("strings/64B/ttl",        64, SET_EX, COUNTS),
    series("strings/200B/no-ttl",   200, SET,    COUNTS),
    series("strings/200B/ttl",      200, SET_EX, COUNTS),
    series("strings/1000B/no-ttl", 1000, SET,    &[300_000, MILLION]),
    series("strings/1000B/ttl",    1000, SET_EX, &[300_000, MILLION]),
];

const fn series(
    name: &'static str,
    value_bytes: usize,
    fill: Step<'static>,
    counts: &'static [u32],
) -> MemorySeries {
    MemorySeries {
        name,
        data: strings(counts[counts.len() - 1], value_bytes, fill),
        counts,
        payload_bytes: KEY_BYTES + value_bytes,
        lookup: ("EXISTS <key>", Expect::ONE),
    }
}

const STALLS: &[Stall] = &[
    Stall { name: "expiry/1M", data: strings(MILLION, 64, SET), job: Job::ExpireAtOnce },
    Stall { name: "growth/20M", data: strings(20 * MILLION, 8, SET), job: Job::Grow },
];
