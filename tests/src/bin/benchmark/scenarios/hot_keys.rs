//! Hot keys, read on a port that does not own them, beside the same keys on their own shard.

use super::strings::{GET, SET, strings};
use super::{Data, Family, Setup, SpeedGroup, row};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const FEW_KEYS: Data = strings(1_000, 64, SET);
const LOCAL: Setup = Setup { has_peers: false, ..Setup::IN_MEMORY };
const HOT: Setup =
    Setup { shards: 2, ruvio_flags: &["--durability", "memory", "--hot-keys", "key:*"], ..LOCAL };

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "hot-keys/local", setup: LOCAL, data: FEW_KEYS, rows: &[
        row("get",  1, &[GET]),
        row("get", 16, &[GET]),
    ]},
    SpeedGroup { name: "hot-keys/hot", setup: HOT, data: FEW_KEYS, rows: &[
        row("get",  1, &[GET]),
        row("get", 16, &[GET]),
        row("set", 16, &[SET]),
    ]},
];
