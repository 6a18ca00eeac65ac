//! Reads a value of any type into a key, an element at a time, through the keyspace's editors.

mod collections;
mod foreign;
mod hash;
mod stream;

use std::io::Read;

use self::hash::Deadlines;
use super::packed::Packing::{Intset, Listpack, Ziplist};
use super::{Dialect, Error, Input, code};
use crate::keyspace::{Keyspace, UnixMs};
use crate::store::memory;

/// The reading of one value.
struct Reader<'a, R> {
    input: &'a mut Input<R>,
    tally: Tally,
    /// A detail of the value that Ruvio has no place for.
    omission: Option<&'static str>,
}

/// What is known of the strings that were read. One that is too long fails the value only at its
/// end, so that a file can be read on.
struct Tally {
    max_bytes: usize,
    longest: Option<usize>,
    /// The memory in use, with the value's record for the log, at which no more of it is kept.
    ceiling_bytes: usize,
    is_too_large: bool,
}

impl Tally {
    #[inline]
    fn admits(&mut self, string: &[u8]) -> bool {
        self.longest = self.longest.max(Some(string.len()));
        self.is_too_large |= memory::used_bytes() > self.ceiling_bytes;
        string.len() <= self.max_bytes && !self.is_too_large
    }

    fn excess(&self) -> Option<Error> {
        let too_long = self.longest.filter(|&longest| longest > self.max_bytes);
        too_long.map(Error::TooLong).or(self.is_too_large.then_some(Error::Inflated))
    }
}

/// Reads a value of type `code` over `key` of the selected database, and names any detail of it
/// that Ruvio has no place for. What has expired by the keyspace's clock is read but not kept.
///
/// After an error no part of the value is left, but what the key held before may be gone too.
#[inline]
pub(crate) fn read_value(
    input: &mut Input<impl Read>,
    dialect: Dialect,
    code: u8,
    keyspace: &mut Keyspace,
    key: &[u8],
    deadline: Option<UnixMs>,
) -> Result<Option<&'static str>, Error> {
    let max_bytes = keyspace.limits.string_bytes;
    if code == code::STRING {
        let string = input.string_within(max_bytes)?;
        keyspace.open(key).set_string(string, deadline);
        return Ok(None);
    }
    let ceiling_bytes = memory::used_bytes().saturating_add(keyspace.limits.budget_bytes);
    let tally = Tally { max_bytes, longest: None, ceiling_bytes, is_too_large: false };
    let mut reader = Reader { input, tally, omission: None };
    let read = reader.collection(dialect, code, keyspace, key);
    if let Some(error) = read.err().or_else(|| reader.tally.excess()) {
        keyspace.open(key).remove();
        return Err(error);
    }
    if deadline.is_some() {
        keyspace.open(key).set_deadline(deadline);
    }
    Ok(reader.omission)
}

impl<R: Read> Reader<'_, R> {
    fn collection(
        &mut self,
        dialect: Dialect,
        code: u8,
        db: &mut Keyspace,
        key: &[u8],
    ) -> Result<(), Error> {
        use code::*;
        match code {
            LIST => self.list(&mut db.rebuild(key)),
            LIST_ZIPLIST => self.packed_list(Ziplist, &mut db.rebuild(key)),
            QUICKLIST => self.ziplist_chain(&mut db.rebuild(key)),
            QUICKLIST_2 => self.listpack_chain(&mut db.rebuild(key)),
            SET => self.set(&mut db.rebuild(key)),
            SET_INTSET => self.packed_set(Intset, &mut db.rebuild(key)),
            SET_LISTPACK => self.packed_set(Listpack, &mut db.rebuild(key)),
            SORTED_SET => self.sorted_set(collections::text_score, &mut db.rebuild(key)),
            SORTED_SET_2 => self.sorted_set(collections::binary_score, &mut db.rebuild(key)),
            SORTED_SET_ZIPLIST => self.packed_sorted_set(Ziplist, &mut db.rebuild(key)),
            SORTED_SET_LISTPACK => self.packed_sorted_set(Listpack, &mut db.rebuild(key)),
            HASH => self.hash(Deadlines::None, &mut db.rebuild(key)),
            HASH_ZIPLIST => self.packed_hash(Ziplist, false, &mut db.rebuild(key)),
            HASH_LISTPACK => self.packed_hash(Listpack, false, &mut db.rebuild(key)),
            STREAM | STREAM_2 | STREAM_3 => return self.stream(code, &mut db.rebuild(key)),
            MODULE => return self.module(db, key),
            VALKEY_TIMED_HASH if matches!(dialect, Dialect::Valkey(_)) => {
                self.hash(Deadlines::Trailing, &mut db.rebuild(key))
            }
            _ if matches!(dialect, Dialect::Valkey(_)) => Err(Error::UnknownType(code)),
            TIMED_HASH => {
                let earliest = self.input.time()?.cast_unsigned();
                self.hash(Deadlines::Leading { earliest }, &mut db.rebuild(key))
            }
            TIMED_HASH_LISTPACK => {
                self.input.time()?;
                self.packed_hash(Listpack, true, &mut db.rebuild(key))
            }
            STREAM_4 | STREAM_5 => return self.stream(code, &mut db.rebuild(key)),
            ARRAY => self.skip_array(),
            _ => Err(Error::UnknownType(code)),
        }?;
        self.tally.longest.map(drop).ok_or(Error::Empty)
    }
}
