//! Streams and their groups.

use super::strings::MILLION;
use super::{Data, Family, MemorySeries, Setup, SpeedGroup, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: &[] };

const VALUE_BYTES: usize = 16;

/// Filling is one connection's work, so the ids of a key ascend.
const FILL: Step = ("XADD <key> <member> event <value>", Expect::Something);
const ADD: Step = ("XADD <key> * event <value>", Expect::Something);

const fn streams(keys: u32, members: u32) -> Data {
    Data { keys, members, value_bytes: VALUE_BYTES, fill: FILL }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "streams/small", setup: Setup::IN_MEMORY, data: streams(250_000, 4), rows: &[
        row("xlen",        16, &[("XLEN <key>", Expect::Integer)]),
        row("xrange",      16, &[("XRANGE <key> - +", Expect::Something)]),
        row("xread",       16, &[("XREAD COUNT 1 STREAMS <key> 0", Expect::Something)]),
        row("xadd-maxlen", 16, &[("XADD <key> MAXLEN 4 * event <value>", Expect::Something)]),
    ]},
    SpeedGroup { name: "streams/1M", setup: Setup::IN_MEMORY, data: streams(1, MILLION), rows: &[
        row("xrange-10",   16, &[("XRANGE <key> <member> + COUNT 10", Expect::Something)]),
        row("xrevrange-1", 16, &[("XREVRANGE <key> + - COUNT 1", Expect::Something)]),
        row("xadd-about",  16, &[("XADD <key> MAXLEN ~ 1000000 * event <value>", Expect::Something)]),
        row("xadd",        16, &[ADD]),
    ]},
];

#[rustfmt::skip]
const MEMORY: &[MemorySeries] = &[
    series("streams/small", streams(250_000, 4),     KEY_BYTES / 4, &[400_000, MILLION]),
    series("streams/big",   streams(1, 3 * MILLION), 0,             &[MILLION, 3 * MILLION]),
];

/// Neither ids nor the field's name count as payload, since no server stores them for each entry.
const fn series(
    name: &'static str,
    data: Data,
    key_bytes: usize,
    counts: &'static [u32],
) -> MemorySeries {
    let (payload_bytes, lookup) = (key_bytes + VALUE_BYTES, ("XLEN <key>", Expect::Integer));
    MemorySeries { name, data, counts, payload_bytes, lookup }
}
