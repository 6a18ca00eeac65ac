//! Why a value cannot be read, and whether what follows it still can.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the data ends too soon")]
    Truncated,
    #[error("{0}")]
    Damaged(&'static str),
    #[error("the value is of type {0}, which is unknown")]
    UnknownType(u8),
    #[error("the value grows too large when it is unpacked")]
    Inflated,
    /// A value that is sound, but of a kind that Ruvio lacks, such as "an array".
    #[error("the value is {0}, which Ruvio cannot hold")]
    Foreign(String),
    #[error("the value holds a string of {0} bytes, which is more than max_value_bytes")]
    TooLong(usize),
    #[error("the value is an empty collection")]
    Empty,
}

impl Error {
    /// Whether the input stands at the end of the value, so that a file can be read on.
    pub(crate) fn is_skipped(&self) -> bool {
        matches!(self, Self::Foreign(_) | Self::TooLong(_) | Self::Empty)
    }
}

/// Fails with `complaint` unless the data `is_sound`.
pub(super) fn ensure(is_sound: bool, complaint: &'static str) -> Result<(), Error> {
    if is_sound { Ok(()) } else { Err(Error::Damaged(complaint)) }
}
