//! The errors that several JSON commands share, worded as RedisJSON words them.

use super::path::Path;
use crate::commands::CommandError;
use crate::keyspace::WrongType;

pub(super) const NO_KEY: CommandError =
    CommandError::new("ERR could not perform this operation on a key that doesn't exist");

pub(super) fn not_json(_: WrongType) -> CommandError {
    CommandError::new("Existing key has wrong Redis type")
}

#[cold]
pub(super) fn no_path(path: &Path) -> CommandError {
    CommandError::quoting("ERR Path '", path.spelled_out().as_bytes(), "' does not exist")
}

/// The same, for a path that may also lead to a value which is `otherwise` than wanted.
#[cold]
pub(super) fn no_path_or(path: &Path, otherwise: &str) -> CommandError {
    let after = format!("' does not exist or {otherwise}");
    CommandError::quoting("ERR Path '", path.spelled_out().as_bytes(), &after)
}

#[cold]
pub(super) fn wrong_value(expected: &str, found: &str) -> CommandError {
    let before = format!("WRONGTYPE wrong type of path value - expected {expected} but found ");
    CommandError::quoting(&before, found.as_bytes(), "")
}
