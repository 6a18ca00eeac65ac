//! Redis's way of writing values down, which DUMP payloads and RDB files share.
//!
//! Reading takes every encoding of Redis 6 to 8.8 and Valkey 8 to 9.1. Writing chooses the oldest
//! that carries the value. Invariant: no size is allocated before its bytes have arrived, and no
//! input causes a panic.

mod error;
pub(crate) mod file;
pub(crate) mod file_writer;
mod input;
mod lzf;
pub(crate) mod module;
mod output;
mod packed;
pub(crate) mod payload;
mod read;
mod stream_node;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use error::Error;
pub(crate) use input::Input;
pub(crate) use output::Output;
pub(crate) use read::read_value;
pub(crate) use write::{Encoding, write_value};

/// Stands before a function library's code, where a value's type otherwise would.
pub(crate) const LIBRARY: u8 = 0xf5;

/// Who wrote the bytes, and in which version. From type 22 on, their numbers mean different things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Valkey 8 writes this too.
    Redis(u16),
    Valkey(u16),
}

impl Dialect {
    /// The versions of the two never meet, so the number tells them apart. `None` if it is unknown.
    pub(crate) fn of_version(version: u16) -> Option<Self> {
        match version {
            1..=14 => Some(Self::Redis(version)),
            80 => Some(Self::Valkey(version)),
            _ => None,
        }
    }
}

/// The numbers of the value types.
mod code {
    pub(super) const STRING: u8 = 0;
    pub(super) const LIST: u8 = 1;
    pub(super) const SET: u8 = 2;
    pub(super) const SORTED_SET: u8 = 3;
    pub(super) const HASH: u8 = 4;
    pub(super) const SORTED_SET_2: u8 = 5;
    pub(super) const MODULE: u8 = 7;
    pub(super) const LIST_ZIPLIST: u8 = 10;
    pub(super) const SET_INTSET: u8 = 11;
    pub(super) const SORTED_SET_ZIPLIST: u8 = 12;
    pub(super) const HASH_ZIPLIST: u8 = 13;
    pub(super) const QUICKLIST: u8 = 14;
    pub(super) const STREAM: u8 = 15;
    pub(super) const HASH_LISTPACK: u8 = 16;
    pub(super) const SORTED_SET_LISTPACK: u8 = 17;
    pub(super) const QUICKLIST_2: u8 = 18;
    /// Adds the counters behind a group's lag.
    pub(super) const STREAM_2: u8 = 19;
    pub(super) const SET_LISTPACK: u8 = 20;
    /// Adds when each consumer was last active.
    pub(super) const STREAM_3: u8 = 21;
    pub(super) const VALKEY_TIMED_HASH: u8 = 22;
    pub(super) const TIMED_HASH: u8 = 24;
    pub(super) const TIMED_HASH_LISTPACK: u8 = 25;
    /// Adds idempotent producers.
    pub(super) const STREAM_4: u8 = 26;
    /// Adds pending entries that were handed back.
    pub(super) const STREAM_5: u8 = 27;
    pub(super) const ARRAY: u8 = 28;
}

/// The first byte of a length, unless its top bits are 00 (six bits) or 01 (fourteen).
mod prefix {
    pub(super) const LENGTH_32: u8 = 0x80;
    pub(super) const LENGTH_64: u8 = 0x81;
    pub(super) const INTEGER_8: u8 = 0xc0;
    pub(super) const INTEGER_16: u8 = 0xc1;
    pub(super) const INTEGER_32: u8 = 0xc2;
    pub(super) const COMPRESSED: u8 = 0xc3;
}

const CRC: crc_fast::CrcAlgorithm = crc_fast::CrcAlgorithm::Crc64Redis;
