//! The commands that change numbers, booleans and strings.

use ruvio_shared::resp::Protocol;

use super::errors::wrong_value;
use super::path::{Path, Place};
use super::plan::{answer, answer_all, edit_each};
use super::text::{parse, print};
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Change, Layout, Number, Value};

const BAD_OPERAND: CommandError = CommandError::new("ERR bad input number");
const OVERFLOW: CommandError = CommandError::new("ERR numeric overflow");
const NOT_FINITE: CommandError = CommandError::new("ERR result is not a number");
const TOO_LONG: CommandError = CommandError::new("ERR JSON string would exceed max_value_bytes");

pub(super) fn numincrby(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    calculate(db, args, reply, i64::checked_add, |left, right| left + right)
}

pub(super) fn nummultby(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    calculate(db, args, reply, i64::checked_mul, |left, right| left * right)
}

/// Two integers make an integer, and anything else a float.
fn calculate(
    db: &mut Keyspace,
    mut args: Args,
    reply: &mut Reply,
    on_integers: fn(i64, i64) -> Option<i64>,
    on_floats: fn(f64, f64) -> f64,
) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse(args.bytes()?)?);
    let operand = parse(&[args.bytes()?])?;
    let results = edit_each(db, key, &path, |Place { value, at }, plan| {
        let Value::Number(number) = value else { return Ok(None) };
        let Value::Number(operand) = operand.value() else { return Err(BAD_OPERAND) };
        let result = match (number, operand) {
            (Number::Integer(left), Number::Integer(right)) => {
                Number::Integer(on_integers(left, right).ok_or(OVERFLOW)?)
            }
            _ => {
                let float = on_floats(number.to_f64(), operand.to_f64());
                float.is_finite().then_some(Number::Float(float)).ok_or(NOT_FINITE)?
            }
        };
        plan.add(Change::put(&at, &Value::Number(result).packed()))?;
        Ok(Some(result))
    })?;
    if reply.protocol() == Protocol::Resp3 {
        answer_all(results, reply, |reply, number| match number {
            Number::Integer(integer) => reply.integer(integer),
            float => reply.double(float.to_f64()),
        });
    } else if path.is_legacy {
        let write = |reply: &mut Reply, number| print(&number, Layout::default(), reply);
        answer(results, &path, "does not contains a number", reply, write)?;
    } else {
        print(&results.as_slice(), Layout::default(), reply);
    }
    Ok(())
}

pub(super) fn toggle(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path) = (args.bytes()?, Path::parse(args.bytes()?)?);
    let results = edit_each(db, key, &path, |Place { value, at }, plan| {
        let Value::Bool(truth) = value else { return Ok(None) };
        plan.add(Change::put(&at, &Value::Bool(!truth).packed()))?;
        Ok(Some(!truth))
    })?;
    answer(results, &path, "not a bool", reply, |reply, truth| {
        if path.is_legacy { print(&truth, Layout::default(), reply) } else { reply.integer(truth) }
    })
}

pub(super) fn strappend(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (key, path, given) = match *args.rest() {
        [key, given] => (key, None, given),
        [key, path, given] => (key, Some(path), given),
        _ => return Err(CommandError::wrong_arity("json.strappend")),
    };
    let (path, suffix) = (Path::parse_or_root(path)?, parse(&[given])?);
    let max_bytes = db.limits.string_bytes;
    let results = edit_each(db, key, &path, |Place { value, at }, plan| {
        let Some(keep) = value.as_string().map(<[u8]>::len) else { return Ok(None) };
        let not_a_string = || wrong_value("string", &String::from_utf8_lossy(given));
        let text = suffix.value().as_string().ok_or_else(not_a_string)?;
        if keep + text.len() > max_bytes {
            return Err(TOO_LONG);
        } else if !text.is_empty() {
            plan.add(Change::Append { at: &at, keep, text })?;
        }
        Ok(Some(keep + text.len()))
    })?;
    answer(results, &path, "not a string", reply, |reply, len| reply.count(len))
}
