//! Messages of 64 bytes. A request is one PUBLISH, with all its deliveries.

use super::{Data, Family, Setup, SpeedGroup, row};
use crate::load::Expect;

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const ONE_VALUE: Data =
    Data { keys: 1, members: 1, value_bytes: 64, fill: ("SET <key> <value>", Expect::OK) };

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "pubsub", setup: Setup::IN_MEMORY, data: ONE_VALUE, rows: &[
        row("publish-to-1",   16, &[("PUBLISH one <value>", Expect::HeardBy(1))]),
        row("publish-to-100", 16, &[("PUBLISH all <value>", Expect::HeardBy(100))]),
    ]},
];
