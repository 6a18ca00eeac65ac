//! Declares the commands on places: members of a sorted set whose scores are geohashes.

mod grid;
mod members;
mod query;
mod search;
mod sphere;

use super::key_spec::OptionValues;
use super::prelude::*;

const RADIUS_OPTIONS: OptionValues = &[("COUNT", 1), ("STORE", 1), ("STOREDIST", 1)];

/// The keys of a GEORADIUS whose options start at `from`.
const fn radius_keys(from: usize) -> [super::KeySpec; 3] {
    [
        key(1, READS),
        option_key("STORE", from, RADIUS_OPTIONS, OVERWRITES),
        option_key("STOREDIST", from, RADIUS_OPTIONS, OVERWRITES),
    ]
}

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "geo", acl: Acl::GEO, commands: &[
    row("geoadd",               -5, &[WRITE, DENYOOM], &[key(1, EDITS)], members::geoadd).member(-1).quick()
        .doc("key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]", "Stores places and counts the new ones."),
    row("geopos",               -2, &[READONLY],       &[key(1, READS)], members::geopos).member(2).quick()
        .doc("key [member ...]", "Gives each place's longitude and latitude."),
    row("geohash",              -2, &[READONLY],       &[key(1, READS)], members::geohash).member(2).quick()
        .doc("key [member ...]", "Gives each place's standard geohash."),
    row("geodist",              -4, &[READONLY],       &[key(1, READS)], members::geodist).member(2).quick()
        .doc("key member1 member2 [M | KM | FT | MI]", "Gives the distance between two places."),

    row("geosearch",            -7, &[READONLY],       &[key(1, READS)], search::geosearch)
        .doc("key [FROMMEMBER member | FROMLONLAT longitude latitude] [BYRADIUS radius unit | BYBOX width height unit] [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]", "Lists the places in a circle or a box. It needs a FROM and a BY."),
    row("geosearchstore",       -8, &[WRITE, DENYOOM], &[key(1, OVERWRITES), key(2, READS)], search::geosearchstore)
        .doc("destination source [FROMMEMBER member | FROMLONLAT longitude latitude] [BYRADIUS radius unit | BYBOX width height unit] [ASC | DESC] [COUNT count [ANY]] [STOREDIST]", "Stores what GEOSEARCH would list."),
    row("georadius",            -6, &[WRITE, DENYOOM], &radius_keys(6), search::georadius).event("georadiusstore")
        .doc("key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] [STORE destination | STOREDIST destination]", "Lists or stores the places around a point."),
    row("georadius_ro",         -6, &[READONLY],       &[key(1, READS)], search::georadius_ro)
        .doc("key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]", "Lists the places around a point."),
    row("georadiusbymember",    -5, &[WRITE, DENYOOM], &radius_keys(5), search::georadiusbymember).event("georadiusstore")
        .doc("key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] [STORE destination | STOREDIST destination]", "Lists or stores the places around a member."),
    row("georadiusbymember_ro", -5, &[READONLY],       &[key(1, READS)], search::georadiusbymember_ro)
        .doc("key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]", "Lists the places around a member."),
]};
