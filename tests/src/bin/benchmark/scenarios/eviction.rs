//! A cache that is full.

use super::strings::{MILLION, SET, strings};
use super::{Family, Setup, SpeedGroup, row};
use crate::load::{Expect, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

/// Hardly any of these keys exists, so nearly every write evicts.
const SET_NEW: Step = ("SET new:<random> <value>", Expect::OK);

#[rustfmt::skip]
const FULL: Setup = Setup {
    ruvio_flags: &["--durability", "memory", "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru", "--memory-headroom-bytes", "0"],
    peer_flags: &["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"],
    ..Setup::IN_MEMORY
};

const SPEED: &[SpeedGroup] = &[SpeedGroup {
    name: "eviction/64B",
    setup: FULL,
    data: strings(MILLION, 64, SET),
    rows: &[row("set", 16, &[SET_NEW]), row("set", 64, &[SET_NEW])],
}];
