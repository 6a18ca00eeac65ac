//! Settings of features that this version lacks. They are refused by name, so that nobody
//! believes a password or a limit to be in force when it is not.

/// File key, variable and flag; each is empty where there is none.
#[rustfmt::skip]
const UNSUPPORTED: &[(&str, &str, &str)] = &[
];

/// What Redis users reach for in place of `address`.
pub(super) const REDIS_ADDRESS_NAMES: [&str; 2] = ["bind", "port"];

pub(super) fn unsupported_keys() -> impl Iterator<Item = &'static str> {
    UNSUPPORTED.iter().map(|&(key, _, _)| key).filter(|key| !key.is_empty())
}

pub(super) fn unsupported_variables() -> impl Iterator<Item = &'static str> {
    UNSUPPORTED.iter().map(|&(_, variable, _)| variable).filter(|variable| !variable.is_empty())
}

/// The long flags, without their dashes, that are recognised only to be refused.
pub fn unsupported_flags() -> impl Iterator<Item = &'static str> {
    UNSUPPORTED
        .iter()
        .map(|&(_, _, flag)| flag)
        .filter(|flag| !flag.is_empty())
        .chain(REDIS_ADDRESS_NAMES)
}
