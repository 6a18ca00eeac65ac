//! Tells an operator which stored file cannot be used, where, and why.

use std::io;
use std::path::PathBuf;

use super::FORMAT_VERSION;

/// A stored file that a reader refuses. Readers change nothing.
#[derive(Debug, thiserror::Error)]
#[error("{}, at byte {offset}: {what}. No file was changed. {}", path.display(), what.advice())]
pub struct Damage {
    pub path: PathBuf,
    pub offset: u64,
    pub what: Flaw,
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    /// The bytes are not those that were written. The text is a clause, such as "the checksum of
    /// a block is wrong".
    #[error("{0}")]
    Corrupt(String),
    #[error("its format version is {0}, and this build reads version {FORMAT_VERSION}")]
    UnknownVersion(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Damage {
    /// `what` is a [`Flaw`], an I/O error, or the text of a [`Flaw::Corrupt`].
    pub fn new(path: impl Into<PathBuf>, offset: u64, what: impl Into<Flaw>) -> Self {
        Self { path: path.into(), offset, what: what.into() }
    }
}

impl Flaw {
    fn advice(&self) -> &'static str {
        match self {
            Self::Corrupt(_) => "Restore the data directory from a backup.",
            Self::UnknownVersion(_) => "Use the version of Ruvio that wrote it.",
            Self::Io(_) => "Check the disk and the permissions, then try again.",
        }
    }
}

impl From<String> for Flaw {
    fn from(text: String) -> Self {
        Self::Corrupt(text)
    }
}

impl From<&str> for Flaw {
    fn from(text: &str) -> Self {
        Self::Corrupt(text.to_owned())
    }
}
