//! Writes a value of any type, in the oldest encoding that carries all of it.

mod stream;

use std::io::Write;

use super::module::{self, ModuleType};
use super::{Output, code};
use crate::keyspace::types::hash::Hash;
use crate::keyspace::types::json::{Json, Layout};
use crate::keyspace::types::list::List;
use crate::keyspace::types::set::Set;
use crate::keyspace::types::sorted_set::SortedSet;
use crate::keyspace::types::stream::Stream;
use crate::keyspace::types::{Collection, View};
use crate::keyspace::{Entry, UnixMs};

/// How a value is to be written.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// The type's number, which the caller writes: in a file, the key comes between it and the value.
    pub(crate) code: u8,
    /// The oldest version of Redis's format that has it, from 9 (Redis 5) to 14 (Redis 8.8).
    pub(crate) version: u16,
}

enum Value<'a> {
    String(&'a [u8]),
    List(View<'a, List>),
    Set(View<'a, Set>),
    SortedSet(View<'a, SortedSet>),
    Hash(View<'a, Hash>),
    Stream(View<'a, Stream>),
    Json(View<'a, Json>),
}

impl<'a> Value<'a> {
    #[inline]
    fn of(entry: &'a Entry) -> Self {
        (entry.string().map(Self::String))
            .or_else(|_| entry.view().map(Self::List))
            .or_else(|_| entry.view().map(Self::Set))
            .or_else(|_| entry.view().map(Self::SortedSet))
            .or_else(|_| entry.view().map(Self::Hash))
            .or_else(|_| entry.view().map(Self::Stream))
            .or_else(|_| entry.view().map(Self::Json))
            .expect("every type is listed")
    }
}

impl Encoding {
    pub(crate) fn of(entry: &Entry, now: UnixMs) -> Self {
        let code = match Value::of(entry) {
            Value::String(_) => code::STRING,
            Value::List(_) => code::LIST,
            Value::Set(_) => code::SET,
            Value::SortedSet(_) => code::SORTED_SET_2,
            Value::Hash(hash) if earliest_deadline(hash, now).is_some() => code::TIMED_HASH,
            Value::Hash(_) => code::HASH,
            Value::Stream(stream) => stream::oldest_code(stream),
            Value::Json(_) => code::MODULE,
        };
        let version = match code {
            code::STREAM_2 => 10,
            code::STREAM_3 => 11,
            code::TIMED_HASH => 12,
            code::STREAM_4 => 13,
            code::STREAM_5 => 14,
            _ => 9,
        };
        Self { code, version }
    }
}

/// Writes what `entry` holds at `now`, in the `encoding` that was chosen for that time.
pub(crate) fn write_value(
    out: &mut Output<impl Write>,
    entry: &Entry,
    encoding: Encoding,
    now: UnixMs,
) {
    match Value::of(entry) {
        Value::String(string) => _ = out.string(string),
        Value::List(list) => {
            out.count(list.len());
            list.items(0..list.len()).for_each(|item| _ = out.string(item));
        }
        Value::Set(set) => {
            out.count(set.len());
            set.iter().for_each(|member| member.with_bytes(|member| _ = out.string(member)));
        }
        Value::SortedSet(set) => {
            out.count(set.len());
            // Redis's skip list takes them fastest from the top.
            for member in set.iter().rev() {
                out.string(member.name).raw(&member.score.to_le_bytes());
            }
        }
        Value::Hash(hash) => write_hash(out, hash, now),
        Value::Stream(stream) => stream::write(out, stream, encoding.code, now),
        Value::Json(document) => {
            let mut text = Vec::new();
            Layout::default().print(&document.root(), &mut text).expect("a Vec takes anything");
            out.length(ModuleType::JSON.0).length(module::STRING).string(&text).length(module::END);
        }
    }
}

fn write_hash(out: &mut Output<impl Write>, hash: View<Hash>, now: UnixMs) {
    let earliest = earliest_deadline(hash, now).inspect(|&earliest| _ = out.time(earliest));
    out.count(hash.len(now));
    for field in hash.fields(now) {
        if let Some(earliest) = earliest {
            out.length(field.deadline.map_or(0, |deadline| deadline - earliest + 1));
        }
        out.string(field.name).string(field.value);
    }
}

fn earliest_deadline(hash: View<Hash>, now: UnixMs) -> Option<UnixMs> {
    Hash::member_deadline(hash)?;
    hash.fields(now).filter_map(|field| field.deadline).min()
}
