//! Byte strings that stand one after another, each behind its length as a LEB128 number.
//!
//! This is how small collections lie inside their entry. The bytes are our own, never a file's.

use std::ops::{Deref, Range};

use crate::codec::Decoder;

/// The strings of a run, from left to right.
#[derive(Clone)]
pub(crate) struct Strings<'a> {
    unread: Decoder<'a>,
    len: usize,
}

impl<'a> Strings<'a> {
    #[inline]
    pub(crate) fn new(run: &'a [u8]) -> Self {
        Self { unread: Decoder(run), len: run.len() }
    }

    /// Where the next string's length starts.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.len - self.unread.0.len()
    }

    /// The next string, with the range that it takes together with its length.
    #[inline]
    pub(crate) fn next_with_range(&mut self) -> Option<(&'a [u8], Range<usize>)> {
        let (start, string) = (self.offset(), self.next()?);
        Some((string, start..self.offset()))
    }
}

impl<'a> Iterator for Strings<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        (!self.unread.is_empty()).then(|| self.unread.bytes().expect("a packed string is whole"))
    }
}

/// A number in its packed form, to splice into a run: `&[&Number::length_of(item), item]`.
pub(crate) struct Number {
    bytes: [u8; 10],
    len: usize,
}

impl Number {
    #[inline]
    pub(crate) fn new(number: u64) -> Self {
        let mut packed = Self { bytes: [0; _], len: 0 };
        crate::codec::leb128(number, |byte| {
            packed.bytes[packed.len] = byte;
            packed.len += 1;
        });
        packed
    }

    #[inline]
    pub(crate) fn length_of(string: &[u8]) -> Self {
        Self::new(string.len() as u64)
    }
}

impl Deref for Number {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
