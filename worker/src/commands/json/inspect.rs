//! The commands that tell something about each value that a path matches.
//!
//! They differ in what a legacy path gets when it finds nothing to tell about, as in RedisJSON.

use ruvio_shared::resp::Protocol;

use super::budget::Budget;
use super::errors::{NO_KEY, no_path, no_path_or, wrong_value};
use super::get::root_of;
use super::path::{Path, are_equal};
use super::text::parse;
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Elements, Number, Value};

/// Why there is nothing to tell.
#[derive(Clone, Copy)]
enum Miss<'a> {
    Key,
    Path,
    /// The value is not of the type that the command is for.
    Type(Value<'a>),
}

/// Answers with what `tell` writes for each match, or null where it says that it wrote nothing.
/// `excuse` is asked when the whole reply would be null, and may make it an error instead.
#[inline]
fn inspect(
    root: Option<Value>,
    path: &Path,
    reply: &mut Reply,
    mut tell: impl FnMut(Value, &mut Reply, &mut Budget) -> Result<bool, CommandError>,
    excuse: impl FnOnce(Miss) -> Outcome,
) -> Outcome {
    let Some(root) = root else { return excuse(Miss::Key).map(|()| reply.null()) };
    let mut budget = Budget::FULL;
    let values = path.values(root, &mut budget)?;
    if path.is_legacy {
        return match values.first() {
            Some(&value) if tell(value, reply, &mut budget)? => Ok(()),
            first => excuse(first.map_or(Miss::Path, |&it| Miss::Type(it))).map(|()| reply.null()),
        };
    }
    reply.array(values.len());
    for value in values {
        budget.spend_scan(value.scanned_bytes())?;
        if !reply.overflowed() && !tell(value, reply, &mut budget)? {
            reply.null();
        }
    }
    Ok(())
}

/// Reads `key [path]`.
#[inline]
fn target<'a>(
    db: &'a Keyspace,
    mut args: Args<'a>,
) -> Result<(Option<Value<'a>>, Path<'a>), CommandError> {
    let (key, path) = (args.bytes()?, Path::parse_or_root(args.optional())?);
    args.finish()?;
    Ok((root_of(db, key)?, path))
}

#[inline]
fn tell_len(len: Option<usize>, reply: &mut Reply) -> Result<bool, CommandError> {
    Ok(len.map(|len| reply.count(len)).is_some())
}

pub(super) fn type_of(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    if reply.protocol() == Protocol::Resp3 {
        reply.array(1);
    }
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        reply.bulk(value.type_name());
        Ok(true)
    };
    inspect(root, &path, reply, tell, |_| Ok(()))
}

pub(super) fn strlen(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        tell_len(value.as_string().map(<[u8]>::len), reply)
    };
    inspect(root, &path, reply, tell, |miss| match miss {
        Miss::Key if path.is_legacy => Ok(()),
        Miss::Key => Err(NO_KEY),
        Miss::Path => Err(no_path(&path)),
        Miss::Type(value) => Err(wrong_value("string", value.type_name())),
    })
}

pub(super) fn arrlen(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        tell_len(value.as_array().map(|elements| elements.len()), reply)
    };
    inspect(root, &path, reply, tell, |miss| match miss {
        Miss::Key if path.is_legacy => Ok(()),
        Miss::Key => Err(NO_KEY),
        Miss::Path => Err(no_path(&path)),
        Miss::Type(_) => Err(no_path_or(&path, "not an array")),
    })
}

pub(super) fn objlen(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        tell_len(value.as_object().map(|members| members.len()), reply)
    };
    inspect(root, &path, reply, tell, |miss| match miss {
        Miss::Key if !path.is_legacy => Err(no_path_or(&path, "not an object")),
        Miss::Key | Miss::Path => Ok(()),
        Miss::Type(value) => Err(wrong_value("object", value.type_name())),
    })
}

pub(super) fn objkeys(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        let Some(members) = value.as_object() else { return Ok(false) };
        reply.array(members.len());
        members.iter().for_each(|(name, _)| reply.bulk(name));
        Ok(true)
    };
    inspect(root, &path, reply, tell, |miss| match miss {
        Miss::Key if !path.is_legacy => Err(NO_KEY),
        Miss::Key | Miss::Path => Ok(()),
        Miss::Type(_) => Err(no_path_or(&path, "not an object")),
    })
}

pub(super) fn arrindex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path, wanted) =
        (args.bytes()?, Path::parse(args.bytes()?)?, parse(&[args.bytes()?])?);
    let mut bound = || if args.is_empty() { Ok(0) } else { args.integer() };
    let (start, stop) = (bound()?, bound()?);
    args.finish()?;
    let tell = |value: Value, reply: &mut Reply, budget: &mut _| {
        let Some(elements) = value.as_array() else { return Ok(false) };
        reply.integer(index_of(wanted.value(), elements, start, stop, budget)?);
        Ok(true)
    };
    inspect(root_of(db, key)?, &path, reply, tell, |miss| match miss {
        Miss::Key | Miss::Path => Err(no_path(&path)),
        Miss::Type(value) => Err(wrong_value("array", value.type_name())),
    })
}

/// A start past the end means the last element, and a stop of zero the end.
fn index_of(
    wanted: Value,
    elements: Elements,
    start: i64,
    stop: i64,
    budget: &mut Budget,
) -> Result<i64, CommandError> {
    let len = elements.len() as i64;
    let start = if start < 0 { start + len } else { start.min(len - 1) }.max(0);
    let stop = if stop <= 0 { stop + len } else { stop };
    for (index, element) in (start..stop).zip(elements.iter_from(start as usize)) {
        if are_equal(element, wanted, budget)? {
            return Ok(index);
        }
    }
    Ok(-1)
}

pub(super) fn resp(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    let tell = |value: Value, reply: &mut Reply, _: &mut _| {
        write_as_resp(value, reply);
        Ok(true)
    };
    inspect(root, &path, reply, tell, |miss| match miss {
        Miss::Key => Ok(()),
        Miss::Path | Miss::Type(_) => Err(no_path(&path)),
    })
}

fn write_as_resp(value: Value, reply: &mut Reply) {
    match value {
        Value::Null => reply.null(),
        Value::Bool(truth) => reply.status(if truth { "true" } else { "false" }),
        Value::Number(Number::Integer(integer)) => reply.integer(integer),
        Value::Number(number) => reply.double(number.to_f64()),
        Value::String(text) => reply.bulk(text),
        Value::Array(elements) => {
            reply.array(1 + elements.len());
            reply.status("[");
            elements.iter().for_each(|element| write_as_resp(element, reply));
        }
        Value::Object(members) => {
            reply.array(1 + 2 * members.len());
            reply.status("{");
            members.iter().for_each(|(name, value)| write_as_resp(value, reply.field(name)));
        }
    }
}

pub(super) fn debug_memory(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (root, path) = target(db, args)?;
    if root.is_none() {
        if path.is_legacy {
            reply.integer(0)
        } else {
            reply.array(0)
        }
        return Ok(());
    }
    let tell = |value: Value, reply: &mut Reply, budget: &mut Budget| {
        let bytes = value.memory_bytes();
        // Only a path that asks again and again is stopped, not a look at one huge value.
        budget.spend_scan(if path.is_static() { 0 } else { bytes })?;
        tell_len(Some(bytes), reply)
    };
    inspect(root, &path, reply, tell, |_| Err(no_path(&path)))
}
