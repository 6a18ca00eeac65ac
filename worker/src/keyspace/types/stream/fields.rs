//! An entry's names and values, wherever they lie: in a request, in a node or in a stored change.
//!
//! Invariant: the bytes behind a `Fields` hold as many pairs as it says.

use crate::codec::{Decoder, Encode, Field, Malformed};

pub(super) const WHOLE: &str = "a node's bytes are whole";

#[derive(Clone, Copy)]
pub(crate) enum Fields<'a> {
    Given(&'a [[&'a [u8]; 2]]),
    /// Names and values in turn, each behind its length.
    Listed {
        len: usize,
        pairs: Decoder<'a>,
    },
    /// Names and values apart, each behind its length but for the last value.
    Apart {
        len: usize,
        names: Decoder<'a>,
        values: Decoder<'a>,
    },
}

impl Fields<'_> {
    /// About what they take in a node that does not have their names.
    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.map(|[name, value]| 2 + name.len() + value.len()).sum()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = [&'a [u8]; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Given(pairs) => pairs.split_off_first().copied(),
            Self::Listed { len, pairs } => {
                *len = len.checked_sub(1)?;
                Some([pairs.bytes().expect(WHOLE), pairs.bytes().expect(WHOLE)])
            }
            Self::Apart { len, names, values } => {
                *len = len.checked_sub(1)?;
                let value = if *len == 0 { values.0 } else { values.bytes().expect(WHOLE) };
                Some([names.bytes().expect(WHOLE), value])
            }
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = match *self {
            Self::Given(pairs) => pairs.len(),
            Self::Listed { len, .. } | Self::Apart { len, .. } => len,
        };
        (len, Some(len))
    }
}

impl ExactSizeIterator for Fields<'_> {}

impl<'a> Field<'a> for Fields<'a> {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        out.number(self.len() as u64);
        self.for_each(|[name, value]| _ = out.bytes(name).bytes(value));
    }

    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed> {
        let (len, pairs) = (usize::decode(fields)?, *fields);
        (0..len).try_for_each(|_| fields.bytes().and_then(|_| fields.bytes()).map(drop))?;
        Ok(Self::Listed { len, pairs })
    }
}
