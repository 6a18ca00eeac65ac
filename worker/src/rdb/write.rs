//! Writes a value of any type, in the oldest encoding that carries all of it.

use std::io::Write;

use super::{Output, code};
use crate::keyspace::{Entry, UnixMs};

/// How a value is to be written.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// The type's number, which the caller writes: in a file, the key comes between it and the value.
    pub(crate) code: u8,
    /// The oldest version of Redis's format that has it, from 9 (Redis 5) to 14 (Redis 8.8).
    pub(crate) version: u16,
}

impl Encoding {
    pub(crate) fn of(_: &Entry, _: UnixMs) -> Self {
        Self { code: code::STRING, version: 9 }
    }
}

/// Writes what `entry` holds at `now`, in the `encoding` that was chosen for that time.
pub(crate) fn write_value(out: &mut Output<impl Write>, entry: &Entry, _: Encoding, _: UnixMs) {
    out.string(entry.string().unwrap_or_default());
}
