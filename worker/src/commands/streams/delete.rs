//! Removes entries by their ids: XDEL, XDELEX and XACKDEL.

use super::ids;
use crate::commands::prelude::*;
use crate::keyspace::types::stream::{References, Stream};

/// What XDELEX and XACKDEL say of each id.
const NOT_FOUND: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

#[inline]
pub(super) fn references(option: &[u8]) -> Option<References> {
    match option {
        b"KEEPREF" => Some(References::Keep),
        b"DELREF" => Some(References::Delete),
        b"ACKED" => Some(References::Respect),
        _ => None,
    }
}

/// `[KEEPREF | DELREF | ACKED] IDS numids id ...`, in any order.
fn options<'a>(mut args: Args<'a>) -> Result<(References, &'a [&'a [u8]]), CommandError> {
    let (mut choice, mut ids) = (None, None);
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"IDS" => {
                let count = args.at_least(
                    1,
                    CommandError::new("ERR Number of IDs must be a positive integer"),
                )?;
                let (listed, rest) =
                    args.rest().split_at_checked(count).ok_or(CommandError::new(
                        "ERR The `numids` parameter must match the number of arguments",
                    ))?;
                (ids, args) = (Some(listed), Args::new(rest));
            }
            name if choice.is_none() => {
                choice = Some(references(name).ok_or(CommandError::SYNTAX)?)
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    // The arity leaves no way to get here without IDS.
    Ok((choice.unwrap_or_default(), ids.ok_or(CommandError::SYNTAX)?))
}

pub(super) fn xdel(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = db.edit::<Stream>(args.bytes()?)?;
    let texts = if stream.exists() { args.rest() } else { &[] };
    reply.count(ids::all(texts)?.filter(|&id| stream.delete(id)).count());
    Ok(())
}

pub(super) fn xdelex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = db.edit::<Stream>(args.bytes()?)?;
    let (references, texts) = options(args)?;
    reply.array(texts.len());
    if !stream.exists() {
        texts.iter().for_each(|_| reply.integer(NOT_FOUND));
        return Ok(());
    }
    stream.foresee_deletions(texts.len(), references);
    for id in ids::all(texts)? {
        reply.integer(match stream.delete_with(id, references) {
            Some(true) => DELETED,
            Some(false) => NOT_FOUND,
            None => STILL_NEEDED,
        });
    }
    Ok(())
}

pub(super) fn xackdel(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = db.edit::<Stream>(args.bytes()?)?;
    stream.count_lookup();
    let (group, (references, texts)) = (args.bytes()?, options(args)?);
    reply.array(texts.len());
    let Some((group, _)) = stream.view().group(group) else {
        texts.iter().for_each(|_| reply.integer(NOT_FOUND));
        return Ok(());
    };
    stream.foresee_deletions(texts.len(), references);
    for id in ids::all(texts)? {
        reply.integer(match stream.acknowledge(group, id) {
            true => stream.delete_with(id, references).map_or(STILL_NEEDED, |_| DELETED),
            false => NOT_FOUND,
        });
    }
    Ok(())
}
