//! The commands that add elements to arrays and take them out.

use super::path::{Path, Place};
use super::plan::{answer, edit_each};
use super::text::{check_depth, parse};
use crate::commands::prelude::*;
use crate::keyspace::types::json::Change;

const NOT_AN_ARRAY: &str = "not an array";
const OUT_OF_BOUNDS: CommandError = CommandError::new("ERR index out of bounds");

pub(super) fn arrappend(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse(args.bytes()?)?);
    insert(db, key, &path, args.rest(), reply, Some)
}

pub(super) fn arrinsert(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path, index) = (args.bytes()?, Path::parse(args.bytes()?)?, args.integer()?);
    insert(db, key, &path, args.rest(), reply, |len| {
        usize::try_from(from_start(index, len)).ok().filter(|&index| index <= len)
    })
}

/// Puts the values of `texts` into each array, at the index that `place_in` gives for its length.
fn insert(
    db: &mut Keyspace,
    key: &[u8],
    path: &Path,
    texts: &[&[u8]],
    reply: &mut Reply,
    place_in: impl Fn(usize) -> Option<usize>,
) -> Outcome {
    let values = parse(texts)?;
    let results = edit_each(db, key, path, |Place { value, at }, plan| {
        let Some(len) = value.as_array().map(|elements| elements.len()) else { return Ok(None) };
        let index = place_in(len).ok_or(OUT_OF_BOUNDS)?;
        check_depth(&at, 1 + values.depth)?;
        plan.add(Change::Splice { at: &at, index, count: 0, values: &values.bytes })?;
        Ok(Some(len + texts.len()))
    })?;
    answer(results, path, NOT_AN_ARRAY, reply, |reply, len| reply.count(len))
}

pub(super) fn arrpop(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse_or_root(args.optional())?);
    let index = if args.is_empty() { -1 } else { args.integer()? };
    args.finish()?;
    let results = edit_each(db, key, &path, |Place { value, at }, plan| {
        let Some(elements) = value.as_array() else { return Ok(None) };
        let len = elements.len();
        let index = nearest(index, len);
        let Some(element) = elements.get(index) else { return Ok(Some(None)) };
        let text = serde_json::to_vec(&element).expect("every value can be printed");
        plan.add(Change::Splice { at: &at, index, count: 1, values: &[] })?;
        plan.count_if_repeated(text.len())?;
        Ok(Some(Some(text)))
    })?;
    answer(results, &path, NOT_AN_ARRAY, reply, |reply, text| reply.bulk_or_null(text))
}

pub(super) fn arrtrim(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse(args.bytes()?)?);
    let (start, stop) = (args.integer()?, args.integer()?);
    let results = edit_each(db, key, &path, |Place { value, at }, plan| {
        let Some(len) = value.as_array().map(|elements| elements.len()) else { return Ok(None) };
        // Unlike LTRIM's, a stop before the first element means the first.
        let end = len.min(nearest(stop, len) + 1);
        let kept = end.min(from_start(start, len).max(0) as usize)..end;
        for cut in [kept.end..len, 0..kept.start].into_iter().filter(|cut| !cut.is_empty()) {
            plan.add(Change::Splice { at: &at, index: cut.start, count: cut.len(), values: &[] })?;
        }
        Ok(Some(kept.len()))
    })?;
    answer(results, &path, NOT_AN_ARRAY, reply, |reply, len| reply.count(len))
}

fn from_start(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

/// The index of the element that is nearest to `index`, or zero if there is none.
fn nearest(index: i64, len: usize) -> usize {
    from_start(index, len).min(len as i64 - 1).max(0) as usize
}
