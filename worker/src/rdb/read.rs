//! Reads a value of any type into a key.

use std::io::Read;

use super::{Dialect, Error, Input, code};
use crate::keyspace::{Keyspace, UnixMs};

/// Reads a value of type `code` over `key` of the selected database, and names any detail of it
/// that Ruvio has no place for. What has expired by the keyspace's clock is read but not kept.
///
/// After an error no part of the value is left, but what the key held before may be gone too.
pub(crate) fn read_value(
    input: &mut Input<impl Read>,
    _: Dialect,
    code: u8,
    keyspace: &mut Keyspace,
    key: &[u8],
    deadline: Option<UnixMs>,
) -> Result<Option<&'static str>, Error> {
    if code != code::STRING {
        return Err(Error::UnknownType(code));
    }
    let string = input.string()?;
    if string.len() > keyspace.limits.string_bytes {
        return Err(Error::TooLong(string.len()));
    }
    keyspace.open(key).set_string(string, deadline);
    Ok(None)
}
