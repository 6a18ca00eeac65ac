//! JSON documents. The peers have no such type without a module, so Ruvio runs alone.

use super::strings::MILLION;
use super::{Data, Family, Setup, SpeedGroup, SpeedRow, row};
use crate::load::{Expect, Step};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const ALONE: Setup = Setup { has_peers: false, ..Setup::IN_MEMORY };

const STORE: Step = (
    r#"JSON.SET <key> $ {"name":"Ada","tags":["a","b"],"price":9.5,"<member>":{"n":100}}"#,
    Expect::OK,
);
/// Adds 21 bytes of text to a document.
const ADD_MEMBER: Step = (r#"JSON.MERGE <key> $ {"<member>":{"n":100}}"#, Expect::OK);

const GET_FIELD: SpeedRow =
    row("get-field", 16, &[("JSON.GET <key> .<member>.n", Expect::Something)]);
const SET_FIELD: SpeedRow =
    row("set-field", 16, &[("JSON.SET <key> $.<member>.n 200", Expect::OK)]);
const INCREMENT: SpeedRow =
    row("numincrby", 16, &[("JSON.NUMINCRBY <key> .<member>.n 1", Expect::Something)]);
/// Connections race for a member, so it may be gone already.
const REPLACE_MEMBER: SpeedRow = row(
    "del+set",
    16,
    &[
        ("JSON.DEL <key> $.<member>", Expect::Integer),
        (r#"JSON.SET <same-key> $.<same-member> {"n":100}"#, Expect::OK),
    ],
);

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "json/small", setup: ALONE, data: Data { keys: MILLION, members: 1, value_bytes: 0, fill: STORE }, rows: &[
        row("get", 16, &[("JSON.GET <key>", Expect::Something)]),
        row("set", 16, &[STORE]),
        GET_FIELD, SET_FIELD, INCREMENT, REPLACE_MEMBER,
    ]},
    SpeedGroup { name: "json/1MiB", setup: ALONE, data: Data { keys: 1, members: 50_000, value_bytes: 0, fill: ADD_MEMBER }, rows: &[
        GET_FIELD, SET_FIELD, INCREMENT, REPLACE_MEMBER,
    ]},
];
