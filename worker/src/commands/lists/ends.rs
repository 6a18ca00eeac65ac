//! Adds and takes items at the ends of a list.

use super::read_end;
use crate::commands::multi_pop::MultiPop;
use crate::commands::prelude::*;
use crate::keyspace::types::Editor;
use crate::keyspace::types::list::{End, List};

pub(super) fn lpush(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    push(db, args, reply, End::Front, true)
}

pub(super) fn rpush(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    push(db, args, reply, End::Back, true)
}

pub(super) fn lpushx(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    push(db, args, reply, End::Front, false)
}

pub(super) fn rpushx(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    push(db, args, reply, End::Back, false)
}

pub(super) fn lpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    pop(db, args, reply, End::Front, "lpop")
}

pub(super) fn rpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    pop(db, args, reply, End::Back, "rpop")
}

pub(super) fn blpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    pop_or_wait(db, args, reply, End::Front)
}

pub(super) fn brpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    pop_or_wait(db, args, reply, End::Back)
}

pub(super) fn lmpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::read(args, read_end)?;
    pop_first(db, keys, end, Some(count), reply).map(drop)
}

pub(super) fn blmpop(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Attempt {
    let mut from_timeout = args;
    args.bytes()?;
    let MultiPop { keys, end, count } = MultiPop::read(args, read_end)?;
    let timeout = from_timeout.timeout_seconds(db.now())?;
    let has_popped = pop_first(db, keys, end, Some(count), reply)?;
    Ok((!has_popped).then(|| Wait::for_type::<List>(keys, timeout)))
}

#[inline]
fn push(db: &mut Keyspace, mut args: Args, reply: &mut Reply, end: End, creates: bool) -> Outcome {
    let mut list = db.edit::<List>(args.bytes()?)?;
    if creates || list.exists() {
        args.rest().iter().for_each(|item| list.push(end, item));
    }
    reply.count(list.view().len());
    Ok(())
}

#[inline]
fn pop(db: &mut Keyspace, mut args: Args, reply: &mut Reply, end: End, name: &str) -> Outcome {
    let key = args.bytes()?;
    let count = match args.rest() {
        [] => None,
        [_] => Some(args.at_least(0, CommandError::NOT_POSITIVE)?),
        _ => return Err(CommandError::wrong_arity(name)),
    };
    let mut list = db.edit::<List>(key)?;
    match count {
        _ if list.exists() => take(&mut list, end, count, reply),
        Some(_) => reply.null_array(),
        None => reply.null(),
    }
    Ok(())
}

fn pop_or_wait(db: &mut Keyspace, args: Args, reply: &mut Reply, end: End) -> Attempt {
    let (keys, timeout) = args.rest().split_at(args.rest().len() - 1);
    let timeout = Args::new(timeout).timeout_seconds(db.now())?;
    let has_popped = pop_first(db, keys, end, None, reply)?;
    Ok((!has_popped).then(|| Wait::for_type::<List>(keys, timeout)))
}

/// Pops from the first of `keys` that exists, and says whether any does.
fn pop_first(
    db: &mut Keyspace,
    keys: &[&[u8]],
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
) -> Result<bool, CommandError> {
    for key in keys {
        let mut list = db.edit::<List>(key)?;
        if list.exists() {
            reply.array(2);
            reply.bulk(key);
            take(&mut list, end, count, reply);
            return Ok(true);
        }
    }
    reply.null_array();
    Ok(false)
}

/// Hands over an array of up to `count` items of a list that exists, or without a count, one item.
#[inline]
fn take(list: &mut Editor<List>, end: End, count: Option<usize>, reply: &mut Reply) {
    let Some(count) = count else {
        reply.bulk_or_null(list.view().outermost(end));
        return list.pop(end, 1);
    };
    let (view, len) = (list.view(), list.view().len());
    let count = count.min(len);
    reply.array(count);
    match (end, end.span(count, len)) {
        (End::Front, span) => view.items(span).for_each(|item| reply.bulk(item)),
        (End::Back, span) => view.items(span).rev().for_each(|item| reply.bulk(item)),
    }
    list.pop(end, count);
}
