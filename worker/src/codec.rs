//! The fields that stored edits are made of: numbers and byte strings.
//!
//! A number is unsigned LEB128. A byte string is its length, then its bytes.

/// Stored bytes passed their checksum and still make no sense.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

pub(crate) trait Encode {
    fn number(&mut self, number: u64) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
}

impl Encode for Vec<u8> {
    #[inline]
    fn number(&mut self, mut number: u64) -> &mut Self {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
        self
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).extend_from_slice(bytes);
        self
    }
}

/// The bytes that have not been read yet.
#[derive(Clone, Copy)]
pub(crate) struct Decoder<'a>(pub(crate) &'a [u8]);

impl<'a> Decoder<'a> {
    const CUT_SHORT: Malformed = Malformed("an edit is cut short");

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Self::CUT_SHORT)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let array;
        (array, self.0) = self.0.split_first_chunk().ok_or(Self::CUT_SHORT)?;
        Ok(*array)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, Malformed> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub(crate) fn number(&mut self) -> Result<u64, Malformed> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed("a number is too long"))
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.number()?;
        self.take(len as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_read_back_and_short_input_is_refused() {
        let mut out = Vec::new();
        out.number(300).number(u64::MAX).bytes(b"abc");
        assert_eq!(out[..2], [0xac, 0x02]);
        let read = |input| {
            let mut fields = Decoder(input);
            Ok::<_, Malformed>((fields.number()?, fields.number()?, fields.bytes()?))
        };
        assert_eq!(read(&out), Ok((300, u64::MAX, &b"abc"[..])));
        assert!((0..out.len()).all(|len| read(&out[..len]).is_err()));
    }
}
