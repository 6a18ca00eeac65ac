//! Logging, checkpointing and recovery.
//!
//! No side checkpoints or rewrites its log unasked, so that a row measures one thing.

use super::strings::{MILLION, SET, strings};
use super::{Data, Family, Setup, SpeedGroup, SpeedRow, row};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

#[rustfmt::skip]
pub(crate) const EVERYSEC: Setup = Setup {
    ruvio_flags: &["--durability", "everysec", "--snapshot-interval-ms", "0"],
    peer_flags: &["--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0"],
    ..Setup::IN_MEMORY
};

#[rustfmt::skip]
const ALWAYS: Setup = Setup {
    ruvio_flags: &["--durability", "always", "--snapshot-interval-ms", "0"],
    peer_flags: &["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"],
    ..Setup::IN_MEMORY
};

pub(crate) const SNAPSHOT: Setup = Setup {
    ruvio_flags: &["--durability", "snapshot", "--snapshot-interval-ms", "0"],
    ..Setup::IN_MEMORY
};

/// Ruvio promises more here than the peers, which keep no log.
pub(crate) const EVERYSEC_AGAINST_NO_LOG: Setup = Setup { peer_flags: &[], ..EVERYSEC };

const SETS: &[SpeedRow] = &[row("set", 16, &[SET])];

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "wal/everysec",      setup: EVERYSEC,                data: strings(MILLION, 64, SET), rows: SETS },
    SpeedGroup { name: "wal/always",        setup: ALWAYS,                  data: strings(MILLION, 64, SET), rows: SETS },
    SpeedGroup { name: "wal/peers-without", setup: EVERYSEC_AGAINST_NO_LOG, data: strings(MILLION, 64, SET), rows: SETS },
];

/// What is checkpointed under load, and recovered.
pub(crate) const CHECKPOINTED: Data = strings(4 * MILLION, 64, SET);

pub(crate) const CHECKPOINTS: &[(&str, Setup)] =
    &[("checkpoint/snapshot/4M", SNAPSHOT), ("checkpoint/everysec/4M", EVERYSEC)];
