//! The fields that stored edits are made of: numbers and byte strings.
//!
//! A number is unsigned LEB128. A byte string is its length, then its bytes.

/// Stored bytes passed their checksum and still make no sense.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

impl Malformed {
    pub(crate) const MISFIT: Self = Self("an edit does not fit the data before it");
}

#[inline(always)]
pub(crate) fn leb128(mut number: u64, mut push: impl FnMut(u8)) {
    while number >= 0x80 {
        push(number as u8 | 0x80);
        number >>= 7;
    }
    push(number as u8);
}

pub(crate) trait Encode {
    fn number(&mut self, number: u64) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
}

impl Encode for Vec<u8> {
    #[inline]
    fn number(&mut self, number: u64) -> &mut Self {
        leb128(number, |byte| self.push(byte));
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
        match self.0 {
            &[number @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(number.into())
            }
            _ => self.long_number(),
        }
    }

    fn long_number(&mut self) -> Result<u64, Malformed> {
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

/// What a stored change can have as a field.
pub(crate) trait Field<'a>: Sized {
    fn encode(self, out: &mut Vec<u8>);
    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed>;
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        out.bytes(self);
    }

    #[inline]
    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed> {
        fields.bytes()
    }
}

/// Makes a type a field that is stored as a number, given the conversions to and from one.
macro_rules! stored_as_number {
    ($type:ty, $to:expr, $from:expr) => {
        impl Field<'_> for $type {
            #[inline]
            fn encode(self, out: &mut Vec<u8>) {
                out.number($to(self));
            }

            #[inline]
            fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
                fields.number().map($from)
            }
        }
    };
}

stored_as_number!(u64, u64::from, u64::from);
stored_as_number!(usize, |count| count as u64, |number| number as usize);
stored_as_number!(bool, u64::from, |number| number != 0);
// The sign goes into the lowest bit, so that small negative numbers stay short.
stored_as_number!(i64, |signed: i64| (signed << 1 ^ signed >> 63) as u64, |number| (number >> 1)
    as i64
    ^ -((number & 1) as i64));
// A round float ends in zeros, which reversing its bytes turns into a small number.
stored_as_number!(f64, |float: f64| float.to_bits().swap_bytes(), |number| f64::from_bits(
    number.swap_bytes()
));

/// A zero byte, or a one and the field.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        self.is_some().encode(out);
        self.into_iter().for_each(|field| field.encode(out));
    }

    #[inline]
    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed> {
        bool::decode(fields)?.then(|| T::decode(fields)).transpose()
    }
}

/// An enum that [`coded!`] has declared.
pub(crate) trait Coded<'a>: Sized {
    fn encode(self, out: &mut Vec<u8>);
    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed>;
}

/// Declares an enum once, for both writing and reading it: a variant is its one-byte code, then its
/// [`Field`]s in order. Where it is stored, variants may be added but never altered.
macro_rules! coded {
    ($(#[$about:meta])* enum $name:ident<$life:lifetime> {
        $($(#[$doc:meta])* $code:literal => $variant:ident { $($field:ident: $type:ty),* $(,)? }),* $(,)?
    }) => {
        $(#[$about])*
        pub(crate) enum $name<$life> {
            $($(#[$doc])* $variant { $($field: $type),* }),*
        }

        impl<$life> $crate::codec::Coded<$life> for $name<$life> {
            #[inline(always)]
            fn encode(self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        out.push($code);
                        $($crate::codec::Field::encode($field, out);)*
                    })*
                }
            }

            #[inline]
            fn decode(
                fields: &mut $crate::codec::Decoder<$life>,
            ) -> Result<Self, $crate::codec::Malformed> {
                match fields.byte()? {
                    $($code => Ok(Self::$variant { $($field: $crate::codec::Field::decode(fields)?),* }),)*
                    _ => Err($crate::codec::Malformed("a change is of an unknown kind")),
                }
            }
        }
    };
}

pub(crate) use coded;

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
