//! The primitive edits that logs and checkpoints are made of, and their stored form.
//!
//! ```text
//! | code: 1 | database: 1 | key | the fields of that code |
//! ```
//!
//! Edits say what changed, not which command did it, so stored data does not depend on how commands
//! behave. One that creates a key replaces what was there, so replay needs no clock.

use super::UnixMs;
use super::types::Start;
use crate::codec::{Decoder, Encode, Malformed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Edit<'a> {
    /// Makes the key a string.
    Put {
        string: &'a [u8],
        deadline: Option<UnixMs>,
    },
    /// Overwrites part of a string, padding it with zeros as far as needed.
    Write {
        offset: usize,
        bytes: &'a [u8],
    },
    /// Puts `bytes` in place of `removed` bytes of a string, which moves what follows.
    Splice {
        offset: usize,
        removed: usize,
        bytes: &'a [u8],
    },
    Deadline(Option<UnixMs>),
    Remove,
    Copy {
        to: usize,
        to_key: &'a [u8],
    },
    Rename {
        to: usize,
        to_key: &'a [u8],
    },
    /// Empties the database. The key is empty.
    Flush,
    /// Swaps the database with another. The key is empty.
    Swap {
        with: usize,
    },
    /// Makes a run of the changes that the type numbered `kind` declares.
    Changes {
        kind: u8,
        start: Start,
        changes: &'a [u8],
    },
    /// Sets the code of the function library that the key names, or removes the library.
    Library(Option<&'a [u8]>),
    /// Removes every library. The key is empty.
    FlushLibraries,
}

/// Completes an [`Edit::Changes`] that was encoded with none, and has since been followed by some
/// from `changes_at` on. A run too long for its length is also too long for the log.
#[inline]
pub(super) fn end_changes(changes_at: usize, out: &mut [u8]) {
    let (head, changes) = out.split_at_mut(changes_at);
    *head.last_chunk_mut().expect("the length comes first") = (changes.len() as u32).to_le_bytes();
}

impl<'a> Edit<'a> {
    #[inline(always)]
    pub(super) fn encode(self, database: usize, key: &[u8], out: &mut Vec<u8>) {
        let mut start = |code: u8| {
            out.extend_from_slice(&[code, database as u8]);
            out.bytes(key);
        };
        match self {
            Self::Put { string, deadline } => {
                start(1);
                out.number(deadline.unwrap_or(0)).bytes(string);
            }
            Self::Write { offset, bytes } => {
                start(2);
                out.number(offset as u64).bytes(bytes);
            }
            Self::Splice { offset, removed, bytes } => {
                start(11);
                out.number(offset as u64).number(removed as u64).bytes(bytes);
            }
            Self::Deadline(deadline) => {
                start(3);
                out.number(deadline.unwrap_or(0));
            }
            Self::Remove => start(4),
            Self::Copy { to, to_key } | Self::Rename { to, to_key } => {
                start(if matches!(self, Self::Copy { .. }) { 5 } else { 6 });
                out.bytes(to_key).push(to as u8);
            }
            Self::Library(Some(code)) => {
                start(12);
                out.bytes(code);
            }
            Self::Library(None) => start(13),
            Self::FlushLibraries => start(14),
            Self::Flush => start(7),
            Self::Swap { with } => {
                start(8);
                out.push(with as u8);
            }
            Self::Changes { kind, start: from, changes } => {
                match from {
                    Start::Empty { deadline } => {
                        start(9);
                        out.number(deadline.unwrap_or(0));
                    }
                    Start::Existing => start(10),
                }
                out.push(kind);
                out.extend_from_slice(&(changes.len() as u32).to_le_bytes());
                out.extend_from_slice(changes);
            }
        }
    }

    /// The next edit, with its database and key.
    #[inline]
    pub(super) fn decode(fields: &mut Decoder<'a>) -> Result<(usize, &'a [u8], Self), Malformed> {
        let deadline =
            |fields: &mut Decoder| Ok(Some(fields.number()?).filter(|&deadline| deadline > 0));
        let ([code, database], key) = (fields.array()?, fields.bytes()?);
        let edit = match code {
            1 => Self::Put { deadline: deadline(fields)?, string: fields.bytes()? },
            2 => Self::Write { offset: fields.number()? as usize, bytes: fields.bytes()? },
            3 => Self::Deadline(deadline(fields)?),
            4 => Self::Remove,
            5 => Self::Copy { to_key: fields.bytes()?, to: fields.byte()?.into() },
            6 => Self::Rename { to_key: fields.bytes()?, to: fields.byte()?.into() },
            7 => Self::Flush,
            8 => Self::Swap { with: fields.byte()?.into() },
            9 | 10 => {
                let start = match code {
                    9 => Start::Empty { deadline: deadline(fields)? },
                    _ => Start::Existing,
                };
                let (kind, len) = (fields.byte()?, u32::from_le_bytes(fields.array()?));
                Self::Changes { kind, start, changes: fields.take(len as usize)? }
            }
            11 => Self::Splice {
                offset: fields.number()? as usize,
                removed: fields.number()? as usize,
                bytes: fields.bytes()?,
            },
            12 => Self::Library(Some(fields.bytes()?)),
            13 => Self::Library(None),
            14 => Self::FlushLibraries,
            _ => return Err(Malformed("an edit is of an unknown kind")),
        };
        Ok((database.into(), key, edit))
    }
}
