//! Places, about 150 to the square kilometer in the key that has a million.

use super::strings::MILLION;
use super::{Data, Family, Setup, SpeedGroup, row};
use crate::load::{Expect, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const GEOADD: Step = ("GEOADD <key> 2.<random> 48.<random> <member>", Expect::Integer);
const GEOPOS: Step = ("GEOPOS <key> <member>", Expect::Something);
const GEODIST: Step = ("GEODIST <key> <member> <member> km", Expect::Something);

const fn places(keys: u32, members: u32) -> Data {
    Data { keys, members, value_bytes: 0, fill: GEOADD }
}

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "geo/small", setup: Setup::IN_MEMORY, data: places(250_000, 4), rows: &[
        row("geopos",    16, &[GEOPOS]),
        row("geodist",   16, &[GEODIST]),
        row("geosearch", 16, &[("GEOSEARCH <key> FROMMEMBER <member> BYRADIUS 50 km", Expect::Something)]),
        row("geoadd",    16, &[GEOADD]),
    ]},
    SpeedGroup { name: "geo/big", setup: Setup::IN_MEMORY, data: places(1, MILLION), rows: &[
        row("geopos",    16, &[GEOPOS]),
        row("geodist",   16, &[GEODIST]),
        row("geosearch", 16, &[("GEOSEARCH <key> FROMMEMBER <member> BYRADIUS 200 m COUNT 10 WITHDIST", Expect::Something)]),
        row("geoadd",    16, &[GEOADD]),
    ]},
];
