//! Places in sorted sets. Scores, coordinates and distances must be the same bytes.

use ruvio_tests::Value;

use super::Family;
use crate::generator::Step;
use crate::judge::Replies;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "geo",
    commands: &[
        (8, "GEOADD <key> [NX | XX] [CH] (<point> <member>)..."),
        (1, "GEOADD <key> {NX | XX | CH} (<any-point> <member>)..."),
        (4, "GEOADD <key> (<point> <name:300>)*30-200"),
        (3, "GEOPOS <key> {<member>}"),
        (3, "GEOHASH <key> {<member>}"),
        (4, "GEODIST <key> <member> <member> [<unit> | <unit> | <unit> <unit> | yd]"),
        (9, "GEOSEARCH <key> <from> <by> <listing>"),
        (2, "GEOSEARCH <key> {<from> | <by> | FROMLONLAT <any-point> | BYRADIUS <any-length> <unit> | ANY}
                             {BYBOX <any-length> <any-length> (m | yd) | <from> | <by> | STOREDIST | COUNT <integer> ANY}"),
        (4, "GEOSEARCHSTORE <key> <key> <from> <by> [<order>] [<some>] [STOREDIST | STOREDIST | <detail>]"),
        (4, "GEORADIUS <key> <point> <radius> (<listing> | <storing>)"),
        (2, "GEORADIUS_RO <key> <any-point> <any-length> <unit> (<listing> | <listing> | <storing>)"),
        (4, "GEORADIUSBYMEMBER <key> <member> <radius> (<listing> | <storing>)"),
        (2, "GEORADIUSBYMEMBER_RO <key> <member> <any-length> <unit> (<listing> | <listing> | <storing>)"),
        (1, "ZRANGE <key> 0 -1 WITHSCORES"),
        (1, "DEL <key>"),
    ],
    rules: &[
        ("member",     "<name:5> | <name:5> | <name:5> | <name:300> | <long:65>"),
        ("point",      "<longitude> <latitude> | <below:180> <below:85> | <fraction-degrees> <fraction-degrees>"),
        ("longitude",  "-180 | 180 | 179.9999 | -179.5 | -122.4194 | -73.98 | 0 | -0.0001 | 13.361389 | <small>"),
        ("latitude",   "-85.05112878 | 85.05112878 | 84.9 | 81 | -67.3 | 37.7749 | -33.87 | 0 | 38.115556 | <small>"),
        ("fraction-degrees", "0.5 | 0.500001 | 0.50003 | 0.501 | 0.51 | 0.4 | 1e-7 | -0.25"),
        ("any-point",  "<point> | <point> | <point> | <float> <float> | 180.000001 0 | 0 -85.06"),
        ("unit",       "m | km | km | KM | ft | mi"),
        ("length",     "0 | 0.5 | 5 | <below:200> | <below:200> | <below:3000> | <below:3000> | <below:50000> | 1e9"),
        ("any-length", "<length> | <length> | <length> | <float>"),
        ("radius",     "<length> <unit>"),
        ("from",       "FROMMEMBER <member> | FROMLONLAT <point> | FROMLONLAT <point>"),
        ("by",         "BYRADIUS <radius> | BYBOX <length> <length> <unit>"),
        ("order",      "ASC | DESC"),
        ("detail",     "WITHDIST | WITHHASH | WITHCOORD"),
        ("some",       "COUNT (1 | 3 | <below:200>) ANY"),
        ("listing",    "{<detail>} [<order>] [<some>] | {<detail>} [<order>] | WITHDIST [<order>] COUNT <below:20>"),
        ("storing",    "[<order>] [<some>] (STORE | STOREDIST) <key> [STORE <key> | STOREDIST <key> | <detail>]"),
    ],
    judges: &[
        ("GEOSEARCH", same_distances),
        ("GEORADIUS", same_distances),
        ("GEORADIUS_RO", same_distances),
        ("GEORADIUSBYMEMBER", same_distances),
        ("GEORADIUSBYMEMBER_RO", same_distances),
    ],
    breaks_redis: |step| is_search_in_lower_case(step) || hides_ties(step),
    ..Family::EMPTY
};

/// Among places that are equally far, those that make a COUNT are a matter of chance in Redis.
fn same_distances(replies: &Replies<'_>) -> bool {
    fn distances(reply: &Value) -> Option<Vec<&Value>> {
        let places = reply.items().iter();
        places
            .map(|place| if let Value::Array(facts) = place { facts.get(1) } else { None })
            .collect()
    }
    ends_with_count(replies.step)
        && distances(replies.redis).is_some_and(|redis| Some(redis) == distances(replies.subject))
}

/// Two of Redis's errors spell the command as the client did, and Ruvio's use capitals.
fn is_search_in_lower_case(step: &Step) -> bool {
    step.words[0].starts_with(b"geosearch")
}

/// A command that was cut short may have such a COUNT and show no distances.
fn hides_ties(step: &Step) -> bool {
    step.name().starts_with("GEO")
        && ends_with_count(step)
        && !step.words.iter().any(|word| word.eq_ignore_ascii_case(b"WITHDIST"))
}

fn ends_with_count(step: &Step) -> bool {
    matches!(&step.words[..], [.., option, _] if option.eq_ignore_ascii_case(b"COUNT"))
}
