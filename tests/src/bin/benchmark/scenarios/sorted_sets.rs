//! Sorted sets: many small ones, and one of a million members.

use super::strings::MILLION;
use super::{Data, Family, MemorySeries, Setup, SpeedGroup, row};
use crate::load::{Expect, KEY_BYTES, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: MEMORY, stalls: &[] };

/// A name and a double.
const MEMBER_BYTES: usize = "m:10001234".len() + size_of::<f64>();

const FILL: Step = ("ZADD <key> <random> m:<member>", Expect::ONE);
const FILL_ASCENDING: Step = ("ZADD <key> <member> m:<same-member>", Expect::ONE);
const FILL_LEVEL: Step = ("ZADD <key> 0 m:<member>", Expect::ONE);
const ZADD: Step = ("ZADD <key> <random> m:<member>", Expect::Integer);
const ZINCRBY: Step = ("ZINCRBY <key> 1000 m:<member>", Expect::Something);
const ZSCORE: Step = ("ZSCORE <key> m:<member>", Expect::Something);
const ZRANK: Step = ("ZRANK <key> m:<member>", Expect::Integer);
const ZADD_ZPOPMIN: &[Step] = &[
    ("ZADD <key> <random> m:<serial>", Expect::Integer),
    ("ZPOPMIN <same-key>", Expect::Something),
];

const fn sorted_sets(keys: u32, members: u32, fill: Step<'static>) -> Data {
    Data { keys, members, value_bytes: 0, fill }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "sorted-sets/small", setup: Setup::IN_MEMORY, data: sorted_sets(250_000, 8, FILL), rows: &[
        row("zscore",           16, &[ZSCORE]),
        row("zrange-scores",    16, &[("ZRANGE <key> 0 -1 WITHSCORES", Expect::Something)]),
        row("zincrby",          16, &[ZINCRBY]),
        row("zadd",             16, &[ZADD]),
        row("zadd+zpopmin",     16, ZADD_ZPOPMIN),
    ]},
    SpeedGroup { name: "sorted-sets/1M", setup: Setup::IN_MEMORY, data: sorted_sets(1, MILLION, FILL), rows: &[
        row("zscore",           16, &[ZSCORE]),
        row("zrank",            16, &[ZRANK]),
        row("zrange-10",        16, &[("ZRANGE <key> <index> <index+9>", Expect::Something)]),
        row("zrangebyscore-10", 16, &[("ZRANGEBYSCORE <key> <random> +inf LIMIT 0 10", Expect::Any)]),
        row("zincrby",          16, &[ZINCRBY]),
        row("zadd",             16, &[ZADD]),
        row("zadd+zpopmin",     16, ZADD_ZPOPMIN),
    ]},
    SpeedGroup { name: "sorted-sets/one-score", setup: Setup::IN_MEMORY, data: sorted_sets(1, MILLION, FILL_LEVEL), rows: &[
        row("zrangebylex-10",   16, &[("ZRANGEBYLEX <key> [m:<member> + LIMIT 0 10", Expect::Something)]),
    ]},
];

const MEMORY: &[MemorySeries] = &[
    MemorySeries {
        name: "sorted-sets/small",
        data: sorted_sets(500_000, 8, ("ZADD <key> 0.<random> m:<member>", Expect::ONE)),
        counts: &[2 * MILLION, 4 * MILLION],
        payload_bytes: KEY_BYTES / 8 + MEMBER_BYTES,
        lookup: ZSCORE,
    },
    big("sorted-sets/big/random", FILL),
    big("sorted-sets/big/ascending", FILL_ASCENDING),
];

const fn big(name: &'static str, fill: Step<'static>) -> MemorySeries {
    MemorySeries {
        name,
        data: sorted_sets(1, 3 * MILLION, fill),
        counts: &[MILLION, 1_500_000, 3 * MILLION],
        payload_bytes: MEMBER_BYTES,
        lookup: ZSCORE,
    }
}
