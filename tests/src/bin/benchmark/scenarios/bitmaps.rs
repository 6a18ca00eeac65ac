//! Bitmaps: many of 64 bytes, and a few of a mebibyte.

use super::strings::{MILLION, SET, strings};
use super::{Family, Setup, SpeedGroup, SpeedRow, row};
use crate::load::{Expect, Pressure, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const BITCOUNT: Step = ("BITCOUNT <key>", Expect::Integer);
const SET_LAST_BIT: Step = ("SETBIT <key> 8388607 1", Expect::Integer);

/// A command that passes over whole mebibytes keeps a server busy from a few connections.
const fn pass(name: &'static str, steps: &'static [Step<'static>]) -> SpeedRow {
    SpeedRow { name, pressure: Pressure { connections: 4, pipeline: 16 }, steps }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "bitmaps/small", setup: Setup::IN_MEMORY, data: strings(MILLION, 64, SET), rows: &[
        row("getbit",    16, &[("GETBIT <key> 300", Expect::Integer)]),
        row("bitcount",  16, &[BITCOUNT]),
        row("setbit",    16, &[("SETBIT <key> 300 1", Expect::Integer), ("SETBIT <key> 300 0", Expect::Integer)]),
        row("bitfield",  16, &[("BITFIELD <key> INCRBY u16 #3 1", Expect::Something)]),
    ]},
    SpeedGroup { name: "bitmaps/1MiB", setup: Setup::IN_MEMORY, data: strings(4, 1 << 20, SET), rows: &[
        pass("bitcount",     &[BITCOUNT]),
        pass("bitop-and",    &[("BITOP AND result <key> <key>", Expect::Integer)]),
        row("setbit",    16, &[("SETBIT <key> <index> 1", Expect::Integer), ("SETBIT <key> <index> 0", Expect::Integer)]),
    ]},
    SpeedGroup { name: "bitmaps/1MiB/zeros", setup: Setup::IN_MEMORY, data: strings(4, 0, SET_LAST_BIT), rows: &[
        pass("bitpos",       &[("BITPOS <key> 1", Expect::Exactly(":8388607\r\n"))]),
    ]},
];
