//! Reads a command's arguments from left to right.

use std::ops::Range;

use rustc_apfloat::Round;
use ruvio_shared::resp::parse_integer;

use super::CommandError;
use crate::keyspace::UnixMs;
use crate::long_double::{self, Float, LongDouble};

/// The arguments that a handler has not read yet. Dispatch has checked the arity.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a>(&'a [&'a [u8]]);

impl<'a> Args<'a> {
    #[inline]
    pub(crate) fn new(arguments: &'a [&'a [u8]]) -> Self {
        Self(arguments)
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [&'a [u8]] {
        self.0
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn optional(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }

    /// The next argument. Its absence is a syntax error.
    #[inline]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], CommandError> {
        self.optional().ok_or(CommandError::SYNTAX)
    }

    #[inline]
    pub(crate) fn integer(&mut self) -> Result<i64, CommandError> {
        integer(self.bytes()?)
    }

    /// The next argument as a count. Anything but an integer from `least` up is `error`.
    #[inline]
    pub(crate) fn at_least(
        &mut self,
        least: usize,
        error: CommandError,
    ) -> Result<usize, CommandError> {
        let count = parse_integer(self.bytes()?).and_then(|count| usize::try_from(count).ok());
        count.filter(|&count| count >= least).ok_or(error)
    }

    /// The next two arguments, as LRANGE's `start` and `stop`.
    #[inline]
    pub(crate) fn index_range(&mut self) -> Result<IndexRange, CommandError> {
        Ok(IndexRange { start: self.integer()?, stop: self.integer()? })
    }

    #[inline]
    pub(crate) fn double(&mut self) -> Result<f64, CommandError> {
        double(self.bytes()?)
    }

    /// When a wait of so many seconds ends, unless it is zero and never does.
    pub(crate) fn timeout_seconds(&mut self, now: UnixMs) -> Result<Option<UnixMs>, CommandError> {
        let seconds = long_double::parse(self.bytes()?)
            .ok_or(CommandError::new("ERR timeout is not a float or out of range"))?;
        let span = (seconds * LongDouble::from_u128(1000).value).value;
        timeout(span.to_i128_r(128, Round::TowardPositive, &mut false).value, now)
    }

    /// The same for milliseconds.
    pub(crate) fn timeout_ms(&mut self, now: UnixMs) -> Result<Option<UnixMs>, CommandError> {
        let span = parse_integer(self.bytes()?)
            .ok_or(CommandError::new("ERR timeout is not an integer or out of range"))?;
        timeout(span.into(), now)
    }

    /// The next argument as an option's name, to be matched in upper case.
    #[inline]
    pub(crate) fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.optional().map(Keyword::new)
    }

    /// Takes the next argument if it is `keyword`, in any case.
    #[inline]
    pub(crate) fn accept(&mut self, keyword: &str) -> bool {
        let found =
            self.0.first().is_some_and(|next| next.eq_ignore_ascii_case(keyword.as_bytes()));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    /// All that is left, two at a time. An odd one out is an arity error of `command`.
    #[inline]
    pub(crate) fn pairs(self, command: &str) -> Result<&'a [[&'a [u8]; 2]], CommandError> {
        match self.0.as_chunks() {
            (pairs, []) => Ok(pairs),
            _ => Err(CommandError::wrong_arity(command)),
        }
    }

    /// Anything left is a syntax error.
    #[inline]
    pub(crate) fn finish(self) -> Result<(), CommandError> {
        if self.is_empty() { Ok(()) } else { Err(CommandError::SYNTAX) }
    }
}

#[inline]
pub(crate) fn integer(text: &[u8]) -> Result<i64, CommandError> {
    parse_integer(text).ok_or(CommandError::NOT_INTEGER)
}

fn timeout(span_ms: i128, now: UnixMs) -> Result<Option<UnixMs>, CommandError> {
    match span_ms {
        ..0 => Err(CommandError::new("ERR timeout is negative")),
        0 => Ok(None),
        1.. => i64::try_from(span_ms.saturating_add(now.into()))
            .map(|end| Some(end.cast_unsigned()))
            .map_err(|_| CommandError::new("ERR timeout is out of range")),
    }
}

#[inline]
pub(crate) fn double(text: &[u8]) -> Result<f64, CommandError> {
    long_double::parse_double(text).ok_or(CommandError::NOT_FLOAT)
}

pub(crate) fn long_double(text: &[u8]) -> Result<LongDouble, CommandError> {
    long_double::parse(text).ok_or(CommandError::NOT_FLOAT)
}

/// The items from `start` through `stop`, each of which counts from the end if negative.
#[derive(Clone, Copy)]
pub(crate) struct IndexRange {
    pub(crate) start: i64,
    pub(crate) stop: i64,
}

impl IndexRange {
    /// Those that exist among `len` items, or `0..0` if none does.
    #[inline]
    pub(crate) fn within(self, len: usize) -> Range<usize> {
        let len = len as i64;
        let position = |index: i64| if index < 0 { index + len } else { index };
        let (first, last) = (position(self.start).max(0), position(self.stop).min(len - 1));
        if first <= last { first as usize..last as usize + 1 } else { 0..0 }
    }
}

/// An argument that should name an option: `match word.upper() { b"NX" => ... }`.
pub(crate) struct Keyword<'a> {
    /// As the client wrote it.
    pub(crate) text: &'a [u8],
    upper: [u8; Keyword::MAX_LEN],
}

impl<'a> Keyword<'a> {
    /// Longer than any option, so an argument cut to this length matches none.
    const MAX_LEN: usize = 24;

    #[inline]
    pub(crate) fn new(text: &'a [u8]) -> Self {
        let mut upper = [0; Self::MAX_LEN];
        upper.iter_mut().zip(text).for_each(|(to, byte)| *to = byte.to_ascii_uppercase());
        Self { text, upper }
    }

    #[inline]
    pub(crate) fn upper(&self) -> &[u8] {
        &self.upper[..self.text.len().min(Self::MAX_LEN)]
    }
}
