//! The bytes of a HyperLogLog. They are those of Redis, so that a value can move between the two.
//!
//! ```text
//! | "HYLL" | 0 if dense, 1 if sparse | unused: 3 | cached count: 8, little-endian | registers |
//! ```
//!
//! The count's top bit says that it is stale. A client can put any bytes here, so nothing about
//! them is taken on trust.

use crate::commands::CommandError;

pub(super) const INDEX_BITS: u32 = 14;
pub(super) const REGISTERS: usize = 1 << INDEX_BITS;
pub(super) const REGISTER_BITS: usize = 6;
pub(super) const DENSE_BYTES: usize = REGISTERS * REGISTER_BITS / 8;
pub(super) const HEADER_BYTES: usize = 16;
pub(super) const CACHE_AT: usize = 8;

const MAGIC: [u8; 4] = *b"HYLL";
const ENCODING_AT: usize = MAGIC.len();
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const STALE: u64 = 1 << 63;

const NOT_HYPERLOGLOG: CommandError =
    CommandError::new("WRONGTYPE Key is not a valid HyperLogLog string value.");
pub(super) const CORRUPT: CommandError =
    CommandError::new("INVALIDOBJ Corrupted HLL object detected");

#[derive(Clone, Copy)]
pub(super) struct Sketch<'a> {
    header: &'a [u8; HEADER_BYTES],
    pub(super) body: Body<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Body<'a> {
    /// Every register, from the low bits of the first byte on.
    Dense(&'a [u8; DENSE_BYTES]),
    /// Runs of equal registers, not yet checked: see [`super::sparse`].
    Sparse(&'a [u8]),
}

impl<'a> Body<'a> {
    pub(super) fn bytes(self) -> &'a [u8] {
        match self {
            Self::Dense(bytes) => bytes,
            Self::Sparse(bytes) => bytes,
        }
    }
}

impl<'a> Sketch<'a> {
    /// One that has seen nothing. Its cache is stale, as in a new one of Redis's.
    pub(super) const EMPTY: &'static [u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

    #[inline]
    pub(super) fn parse(string: &'a [u8]) -> Result<Self, CommandError> {
        let (header, body) = string.split_first_chunk().ok_or(NOT_HYPERLOGLOG)?;
        let body = match (header.starts_with(&MAGIC), header[ENCODING_AT]) {
            (true, DENSE) => Body::Dense(body.try_into().or(Err(NOT_HYPERLOGLOG))?),
            (true, SPARSE) => Body::Sparse(body),
            _ => return Err(NOT_HYPERLOGLOG),
        };
        Ok(Self { header, body })
    }

    #[inline]
    pub(super) fn cached_count(self) -> Option<u64> {
        Some(self.cache()).filter(|cache| cache & STALE == 0)
    }

    /// What its cache becomes when a register changes.
    pub(super) fn stale_cache(self) -> [u8; 8] {
        (self.cache() | STALE).to_le_bytes()
    }

    /// What its header becomes when `body` takes the place of its own.
    pub(super) fn header_for(self, body: Body) -> [u8; HEADER_BYTES] {
        let mut header = *self.header;
        header[ENCODING_AT] = if matches!(body, Body::Dense(_)) { DENSE } else { SPARSE };
        header[CACHE_AT..].copy_from_slice(&self.stale_cache());
        header
    }

    #[inline]
    fn cache(self) -> u64 {
        u64::from_le_bytes(*self.header.last_chunk().expect("the cache ends the header"))
    }
}
