//! Transactions of two commands. MULTI and EXEC count as requests too.

use super::persistence::EVERYSEC;
use super::strings::{MILLION, SET, strings};
use super::{Family, Setup, SpeedGroup, SpeedRow, row};
use crate::load::Expect;

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const QUEUED: Expect = Expect::Exactly("+QUEUED\r\n");

#[rustfmt::skip]
const ROWS: &[SpeedRow] = &[
    row("set+expire", 16, &[
        ("MULTI", Expect::OK),
        ("SET <key> <value>", QUEUED),
        ("EXPIRE <same-key> 3600", QUEUED),
        ("EXEC", Expect::Exactly("*2\r\n+OK\r\n:1\r\n")),
    ]),
];

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "multi/in-memory", setup: Setup::IN_MEMORY, data: strings(MILLION, 64, SET), rows: ROWS },
    SpeedGroup { name: "multi/everysec",  setup: EVERYSEC,         data: strings(MILLION, 64, SET), rows: ROWS },
    // Every connection goes to the first shard's port, so half of the transactions are forwarded.
    SpeedGroup { name: "multi/2-shards",  setup: Setup { shards: 2, ..Setup::IN_MEMORY }, data: strings(MILLION, 64, SET), rows: ROWS },
];
