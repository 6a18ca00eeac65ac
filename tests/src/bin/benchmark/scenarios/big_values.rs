//! The jobs on one value of ten million members, for each type that has members.

use super::strings::MILLION;
use super::{Data, Family, Job, Stall};
use crate::load::Expect;

pub(super) const FAMILY: Family = Family { speed: &[], memory: &[], stalls: STALLS.as_flattened() };

/// The stalls of the value that `fill` adds a member to.
macro_rules! stalls {
    ($type:literal, $fill:literal) => {{
        let fill = ($fill, Expect::Something);
        let data = Data { keys: 1, members: 10 * MILLION, value_bytes: 16, fill };
        [
            Stall { name: concat!($type, "/delete/10M"), data, job: Job::Delete },
            Stall { name: concat!($type, "/expire/10M"), data, job: Job::ExpireAtOnce },
            Stall { name: concat!($type, "/checkpoint/10M"), data, job: Job::Checkpoint },
        ]
    }};
}

const STALLS: &[[Stall; 3]] = &[
    stalls!("hashes", "HSET <key> <member> <value>"),
    stalls!("lists", "RPUSH <key> <value>"),
    stalls!("sets", "SADD <key> m<member>"),
    stalls!("sorted-sets", "ZADD <key> <random> <member>"),
    stalls!("streams", "XADD <key> <member> event <value>"),
];
