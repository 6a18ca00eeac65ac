//! An entry's id: a time in milliseconds, and a number that orders the entries of that time.

use crate::codec::{Decoder, Encode, Field, Malformed};
use crate::keyspace::UnixMs;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub(crate) ms: UnixMs,
    pub(crate) sequence: u64,
}

impl Id {
    /// No entry has this id.
    pub(crate) const ZERO: Self = Self { ms: 0, sequence: 0 };
    pub(crate) const MAX: Self = Self { ms: u64::MAX, sequence: u64::MAX };
    pub(crate) const MAX_TEXT_BYTES: usize = 41;

    #[inline]
    pub(crate) fn next(self) -> Option<Self> {
        self.wide().checked_add(1).map(Self::from_wide)
    }

    #[inline]
    pub(crate) fn previous(self) -> Option<Self> {
        self.wide().checked_sub(1).map(Self::from_wide)
    }

    /// Writes it as `ms-sequence`.
    #[inline]
    pub(crate) fn print(self, buffer: &mut [u8; Self::MAX_TEXT_BYTES]) -> &[u8] {
        let (mut ms, mut sequence) = (itoa::Buffer::new(), itoa::Buffer::new());
        let (ms, sequence) = (ms.format(self.ms), sequence.format(self.sequence));
        let text = &mut buffer[..ms.len() + 1 + sequence.len()];
        text[..ms.len()].copy_from_slice(ms.as_bytes());
        text[ms.len()] = b'-';
        text[ms.len() + 1..].copy_from_slice(sequence.as_bytes());
        text
    }

    /// Two numbers that are small when it is a little above `base`.
    #[inline]
    pub(super) fn offset_from(self, base: Self) -> [u64; 2] {
        match self.ms - base.ms {
            0 => [0, self.sequence - base.sequence],
            ms => [ms, self.sequence],
        }
    }

    /// The id whose [`Self::offset_from`] this one is given.
    #[inline]
    pub(super) fn plus(self, [ms, sequence]: [u64; 2]) -> Self {
        Self { ms: self.ms + ms, sequence: sequence + if ms == 0 { self.sequence } else { 0 } }
    }

    #[inline]
    fn wide(self) -> u128 {
        u128::from(self.ms) << 64 | u128::from(self.sequence)
    }

    #[inline]
    fn from_wide(wide: u128) -> Self {
        Self { ms: (wide >> 64) as u64, sequence: wide as u64 }
    }
}

impl Field<'_> for Id {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        out.number(self.ms).number(self.sequence);
    }

    #[inline]
    fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
        Ok(Self { ms: fields.number()?, sequence: fields.number()? })
    }
}
