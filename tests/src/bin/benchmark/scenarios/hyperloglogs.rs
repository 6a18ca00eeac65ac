//! HyperLogLogs: many sparse ones, and a few dense ones.

use super::{Data, Family, Setup, SpeedGroup, row};
use crate::load::{Expect, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const PFADD: Step = ("PFADD <key> <member>", Expect::Integer);
const PFADD_NEW: Step = ("PFADD <key> <random>", Expect::Integer);
const PFCOUNT: Step = ("PFCOUNT <key>", Expect::Integer);

const fn sketches(keys: u32, members: u32) -> Data {
    Data { keys, members, value_bytes: 0, fill: PFADD }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "hyperloglogs/sparse", setup: Setup::IN_MEMORY, data: sketches(100_000, 10), rows: &[
        row("pfcount",       16, &[PFCOUNT]),
        row("pfadd-seen",    16, &[PFADD]),
        row("pfadd+pfcount", 16, &[PFADD_NEW, ("PFCOUNT <same-key>", Expect::Integer)]),
        row("pfadd-new",     16, &[PFADD_NEW]),
    ]},
    SpeedGroup { name: "hyperloglogs/dense", setup: Setup::IN_MEMORY, data: sketches(10, 100_000), rows: &[
        row("pfcount",       16, &[PFCOUNT]),
        row("pfadd-new",     16, &[PFADD_NEW]),
        row("pfcount-3",     16, &[("PFCOUNT <key> <key> <key>", Expect::Integer)]),
        row("pfmerge-2",     16, &[("PFMERGE result <key> <key>", Expect::OK)]),
    ]},
];
