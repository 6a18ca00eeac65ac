//! Commands for streams and their consumer groups.

use crate::{FromValue, Result, Value};

/// An entry of a stream. One that was deleted while pending has no fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry<V> {
    pub id: String,
    pub fields: Vec<(String, V)>,
}

impl<V: FromValue> FromValue for Entry<V> {
    fn from_value(value: Value) -> Result<Self> {
        let (id, fields): (String, Value) = value.parse()?;
        Ok(Self { id, fields: fields.pairs()? })
    }
}

/// The entries in a reply of `XREAD` or `XREADGROUP` for one stream.
pub(super) fn entries_read<V: FromValue>(reply: Value) -> Result<Vec<Entry<V>>> {
    let mut streams: Vec<((), Vec<Entry<V>>)> = reply.parse()?;
    Ok(streams.pop().unwrap_or_default().1)
}

commands! {
    /// Appends an entry of these pairs of a field and a value, and returns its id.
    xadd(key, pairs) -> String = ("XADD", key, "*", pairs);
    /// The number of entries.
    xlen(key) -> u64 = ("XLEN", key);
    /// Entries between two ids, which may be `"-"` and `"+"`.
    xrange<V>(key, start, end, count: u64) -> Vec<Entry<V>>
        = ("XRANGE", key, start, end, "COUNT", count);
    /// Entries after an id.
    xread<V>(key, after, count: u64) -> Vec<Entry<V>>
        = ("XREAD", "COUNT", count, "STREAMS", key, after), entries_read;
    /// Returns how many of the entries existed.
    xdel(key, ids) -> u64 = ("XDEL", key, ids);
    /// Keeps the newest entries, and returns how many were removed.
    xtrim(key, max_len: u64) -> u64 = ("XTRIM", key, "MAXLEN", max_len);
    /// Creates a group that reads after an id, or `"$"`. Creates the stream too if need be.
    xgroup_create(key, group, after) -> () = ("XGROUP", "CREATE", key, group, after, "MKSTREAM");
    /// Entries that the group has not yet given to any consumer.
    xreadgroup<V>(key, group, consumer, count: u64) -> Vec<Entry<V>>
        = ("XREADGROUP", "GROUP", group, consumer, "COUNT", count, "STREAMS", key, ">"), entries_read;
    /// Returns how many of the entries were pending.
    xack(key, group, ids) -> u64 = ("XACK", key, group, ids);
}
