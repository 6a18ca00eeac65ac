//! Replies, and their conversion to Rust types. No conversion loses part of a reply.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::str::FromStr;

use crate::{Error, Result, ServerError};

/// A reply, in the shapes of RESP2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Null,
    Status(Cow<'static, str>),
    Integer(i64),
    Bulk(Vec<u8>),
    Array(Vec<Value>),
    /// Found among the replies of a pipeline or a transaction. A single call returns `Err` instead.
    Error(ServerError),
}

impl Value {
    /// Converts the reply. An error reply becomes [`Error::Server`].
    pub fn parse<T: FromValue>(self) -> Result<T> {
        match self {
            Self::Error(error) => Err(error.into()),
            value => T::from_value(value),
        }
    }

    fn mismatch(self, expected: &'static str) -> Error {
        let found = match self {
            Self::Error(error) => return error.into(),
            Self::Null => "null",
            Self::Status(_) => "a status",
            Self::Integer(_) => "an integer",
            Self::Bulk(_) => "a string",
            Self::Array(_) => "an array",
        };
        Error::Type { expected, found }
    }

    fn number<T: FromStr>(&self) -> Option<T> {
        match self {
            Self::Bulk(bytes) => str::from_utf8(bytes).ok()?.parse().ok(),
            _ => None,
        }
    }

    /// A null counts as empty, since that is how commands such as `LPOP` report no items.
    fn items(self) -> Result<Vec<Self>> {
        match self {
            Self::Array(items) => Ok(items),
            Self::Null => Ok(Vec::new()),
            other => Err(other.mismatch("an array")),
        }
    }

    fn collect<T: FromValue, C: FromIterator<T>>(self) -> Result<C> {
        self.items()?.into_iter().map(T::from_value).collect()
    }

    /// Reads an array whose items alternate between a name and its value.
    pub(crate) fn pairs<K: FromValue, V: FromValue, C: FromIterator<(K, V)>>(self) -> Result<C> {
        let mut items = self.items()?.into_iter();
        let odd = || Error::Type { expected: "pairs", found: "an array of odd length" };
        let pair = || {
            let (name, value) = (items.next()?, items.next().ok_or_else(odd));
            Some(value.and_then(|value| Ok((K::from_value(name)?, V::from_value(value)?))))
        };
        std::iter::from_fn(pair).collect()
    }
}

/// A type that a reply can be read as.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

/// Takes any reply that has no error in it.
impl FromValue for () {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Error(error) => Err(error.into()),
            Value::Array(items) => items.into_iter().try_for_each(Self::from_value),
            _ => Ok(()),
        }
    }
}

/// `OK` and 1 are true; null and 0 are false.
impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Status(_) | Value::Integer(1) => Ok(true),
            Value::Null | Value::Integer(0) => Ok(false),
            other => Err(other.mismatch("a boolean")),
        }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bulk(bytes) => Ok(bytes),
            Value::Status(text) => Ok(text.into_owned().into_bytes()),
            other => Err(other.mismatch("a string")),
        }
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        Self::from_utf8(value.parse()?)
            .map_err(|_| Error::Type { expected: "text", found: "not UTF-8" })
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            fn from_value(value: Value) -> Result<Self> {
                let number = match value {
                    Value::Integer(number) => number.try_into().ok(),
                    _ => value.number(),
                };
                number.ok_or_else(|| value.mismatch(stringify!($type)))
            }
        }
    )*};
}
integers!(i16, u16, i32, u32, i64, u64, isize, usize);

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Integer(number) => Ok(number as f64),
            _ => value.number().ok_or_else(|| value.mismatch("f64")),
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(None),
            value => T::from_value(value).map(Some),
        }
    }
}

macro_rules! collections {
    ($($read:ident: $name:ident<$($item:ident $(: $bound:ident $(+ $more:ident)?)?),+>;)*) => {$(
        impl<$($item: FromValue $(+ $bound $(+ $more)?)?),+> FromValue for $name<$($item),+> {
            fn from_value(value: Value) -> Result<Self> {
                value.$read::<$($item,)+ Self>()
            }
        }
    )*};
}
collections! {
    collect: Vec<T>;
    collect: BTreeSet<T: Ord>;
    collect: HashSet<T: Eq + Hash>;
    pairs: BTreeMap<K: Ord, V>;
    pairs: HashMap<K: Eq + Hash, V>;
}

macro_rules! tuples {
    ($(($($item:ident: $type:ident),+))*) => {$(
        impl<$($type: FromValue),+> FromValue for ($($type,)+) {
            fn from_value(value: Value) -> Result<Self> {
                let Ok([$($item),+]) = <[Value; _]>::try_from(value.items()?) else {
                    return Err(Error::Type { expected: "a tuple", found: "of another length" });
                };
                Ok(($($type::from_value($item)?,)+))
            }
        }
    )*};
}
tuples! {
    (a: A)
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, f: F)
}
