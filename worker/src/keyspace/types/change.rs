//! Declares a type's primitive edits once, for both writing and reading them.
//!
//! ```text
//! | code: 1 | the fields of that code, in the order declared |
//! ```

use crate::codec::{Decoder, Malformed};

pub(crate) trait Change<'a>: Sized {
    fn encode(self, out: &mut Vec<u8>);
    fn decode(fields: &mut Decoder<'a>) -> Result<Self, Malformed>;
}

/// Declares an enum of changes. Each field's type must be a [`crate::codec::Field`]. Codes and
/// fields are a stored format, so they may be added to but never altered.
macro_rules! changes {
    ($(#[$about:meta])* enum $name:ident<$life:lifetime> {
        $($(#[$doc:meta])* $code:literal => $variant:ident { $($field:ident: $type:ty),* $(,)? }),* $(,)?
    }) => {
        $(#[$about])*
        pub(crate) enum $name<$life> {
            $($(#[$doc])* $variant { $($field: $type),* }),*
        }

        impl<$life> $crate::keyspace::types::Change<$life> for $name<$life> {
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

pub(crate) use changes;
