//! Strings over TLS 1.3.

use super::strings::{GET, MILLION, SET, strings};
use super::{Family, Setup, SpeedGroup, row};

pub(super) const FAMILY: Family = Family { speed: SPEED, memory: &[], stalls: &[] };

const TLS: Setup = Setup { has_tls: true, ..Setup::IN_MEMORY };

#[rustfmt::skip]
const SPEED: &[SpeedGroup] = &[
    SpeedGroup { name: "tls/64B", setup: TLS, data: strings(MILLION, 64, SET), rows: &[
        row("get",  1, &[GET]),
        row("get", 16, &[GET]),
    ]},
];
