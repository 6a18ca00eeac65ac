//! The commands that store, empty and remove whole values.

use super::budget::Budget;
use super::errors::{NO_KEY, not_json};
use super::path::{Path, Place};
use super::plan::{Plan, rewrite};
use super::text::{check_depth, parse};
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Change, Json, Number, Parsed, Step, Value};

pub(super) const NOT_AT_ROOT: CommandError =
    CommandError::new("ERR new objects must be created at the root");
const NOT_STATIC: CommandError = CommandError::new("ERR wrong static path");
const NO_SUCH_INDEX: CommandError = CommandError::new("ERR array index out of range");

/// Whether a value must be there already (XX), must not (NX), or may either way.
type MustExist = Option<bool>;

pub(super) fn set(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path, text) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let must_exist =
        if args.accept("NX") { Some(false) } else { args.accept("XX").then_some(true) };
    args.finish()?;
    let is_stored = store(db, [key, path, text], must_exist, &mut { Budget::FULL })?;
    if is_stored {
        reply.ok()
    } else {
        reply.null()
    }
    Ok(())
}

pub(super) fn mset(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (triples, []) = args.rest().as_chunks() else {
        return Err(CommandError::wrong_arity("json.mset"));
    };
    // A triple may build on those before it, so it can be judged only once they are made.
    let mut budget = Budget::FULL;
    db.all_or_nothing(|db| {
        triples.iter().try_for_each(|&triple| store(db, triple, None, &mut budget).map(drop))
    })?;
    reply.ok();
    Ok(())
}

fn store(
    db: &mut Keyspace,
    [key, path, text]: [&[u8]; 3],
    must_exist: MustExist,
    budget: &mut Budget,
) -> Result<bool, CommandError> {
    let (value, path) = (parse(&[text])?, Path::parse(path)?);
    let is_allowed = |exists| must_exist.is_none_or(|must| must == exists);
    if path.is_root() {
        return db.set_document(key, &value.bytes, is_allowed).map_err(not_json);
    }
    rewrite(db, key, budget, |root, plan| {
        let Some(root) = root else {
            return if is_allowed(false) { Err(NOT_AT_ROOT) } else { Ok(false) };
        };
        let places = path.outermost_places(root, plan.budget)?;
        if !is_allowed(!places.is_empty()) {
            return Ok(false);
        } else if places.is_empty() {
            return add_member(root, &path, &value, plan);
        }
        for Place { at, .. } in places {
            check_depth(&at, value.depth)?;
            plan.add(Change::put(&at, &value.bytes))?;
        }
        Ok(true)
    })
}

/// Plans to add the member that `path` names and does not find. False if it has no object to go in.
pub(super) fn add_member(
    root: Value,
    path: &Path,
    value: &Parsed,
    plan: &mut Plan,
) -> Result<bool, CommandError> {
    if !path.is_static() {
        return Err(NOT_STATIC);
    }
    let name = path.last_name().ok_or(NO_SUCH_INDEX)?;
    let Some(Place { value: Value::Object(_), mut at }) = path.parent(root, plan.budget)? else {
        return Ok(false);
    };
    Step::Name(name).pack(&mut at);
    check_depth(&at, value.depth)?;
    plan.add(Change::put(&at, &value.bytes))?;
    Ok(true)
}

pub(super) fn del(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse_or_root(args.optional())?);
    args.finish()?;
    if path.is_root() {
        let mut door = db.open(key);
        door.entry().map(|entry| entry.view::<Json>()).transpose().map_err(not_json)?;
        reply.integer(door.remove_as::<Json>());
        return Ok(());
    }
    let removed = rewrite(db, key, &mut { Budget::FULL }, |root, plan| {
        let Some(root) = root else { return Ok(0) };
        for Place { at, .. } in path.outermost_places(root, plan.budget)? {
            plan.add(Change::Remove { at: &at })?;
        }
        Ok(plan.batch.len())
    })?;
    reply.count(removed);
    Ok(())
}

pub(super) fn clear(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse_or_root(args.optional())?);
    args.finish()?;
    let cleared = rewrite(db, key, &mut { Budget::FULL }, |root, plan| {
        for Place { value, at } in path.outermost_places(root.ok_or(NO_KEY)?, plan.budget)? {
            let blank = match value {
                Value::Array(elements) if elements.get(0).is_some() => Value::EMPTY_ARRAY,
                Value::Object(members) if members.iter().next().is_some() => Value::EMPTY_OBJECT,
                Value::Number(number) if number.to_f64() != 0.0 => {
                    Value::Number(Number::Integer(0))
                }
                _ => continue,
            };
            plan.add(Change::put(&at, &blank.packed()))?;
        }
        Ok(plan.batch.len())
    })?;
    reply.count(cleared);
    Ok(())
}
