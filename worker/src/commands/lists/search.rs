//! The commands that look through a list for an item.

use crate::commands::prelude::*;
use crate::keyspace::types::list::{End, List};

const ZERO_RANK: CommandError = CommandError::new(
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list",
);
const NEGATIVE_COUNT: CommandError = CommandError::new("ERR COUNT can't be negative");
const NEGATIVE_MAXLEN: CommandError = CommandError::new("ERR MAXLEN can't be negative");

pub(super) fn lpos(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, item) = (args.bytes()?, args.bytes()?);
    let (mut end, mut skipped, mut count, mut max_len) = (End::Front, 0, None, 0);
    while let Some(option) = args.keyword() {
        match option.upper() {
            b"RANK" => {
                let (from, rank) = count_from_an_end(&mut args)?;
                (end, skipped) = (from, rank.checked_sub(1).ok_or(ZERO_RANK)?);
            }
            b"COUNT" => count = Some(args.at_least(0, NEGATIVE_COUNT)?),
            b"MAXLEN" => max_len = args.at_least(0, NEGATIVE_MAXLEN)?,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    let list = db.view_or_empty::<List>(key)?;
    let searched = end.span(all_if_zero(max_len).min(list.len()), list.len());
    let mut found = list.find(item, searched, end).skip(skipped);
    match count.map(all_if_zero) {
        Some(count) => reply.counted(Reply::array, |reply| {
            found.take(count).map(|index| reply.count(index)).count()
        }),
        None => reply.integer_or_null(found.next().map(|index| index as i64)),
    }
    Ok(())
}

pub(super) fn linsert(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let offset = match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"BEFORE" => 0,
        b"AFTER" => 1,
        _ => return Err(CommandError::SYNTAX),
    };
    let (pivot, item, mut list) = (args.bytes()?, args.bytes()?, db.edit::<List>(key)?);
    let len = list.view().len();
    let found = list.view().find(pivot, 0..len, End::Front).next();
    match found {
        Some(index) => {
            list.insert(index + offset, item);
            reply.count(len + 1);
        }
        None => reply.integer(if list.exists() { -1 } else { 0 }),
    }
    Ok(())
}

pub(super) fn lrem(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, (end, count), item) = (args.bytes()?, count_from_an_end(&mut args)?, args.bytes()?);
    reply.count(db.edit::<List>(key)?.remove(item, end, all_if_zero(count)));
    Ok(())
}

/// Reads a number whose sign says from which end it counts.
fn count_from_an_end(args: &mut Args) -> Result<(End, usize), CommandError> {
    let number = args.integer()?;
    let end = if number < 0 { End::Back } else { End::Front };
    Ok((end, number.checked_abs().ok_or(CommandError::NO_MAGNITUDE)? as usize))
}

fn all_if_zero(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}
