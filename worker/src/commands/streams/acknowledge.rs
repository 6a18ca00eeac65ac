//! How a consumer lets go of a pending entry: as done with XACK, or for another with XNACK.

use super::{groups, ids};
use crate::commands::prelude::*;
use crate::keyspace::types::stream::{CHANGE_BYTES, Delivery, Stream};

const BAD_ID_COUNT: CommandError = CommandError::new("ERR numids must be a positive integer");

pub(super) fn xack(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = db.edit::<Stream>(args.bytes()?)?;
    stream.count_lookup();
    reply.count(match stream.view().group(args.bytes()?) {
        Some((group, _)) => {
            ids::all(args.rest())?.filter(|&id| stream.acknowledge(group, id)).count()
        }
        None => 0,
    });
    Ok(())
}

pub(super) fn xnack(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let mut stream = db.edit::<Stream>(key)?;
    let (group, _) = groups::require(stream.view(), key, args.bytes()?, "")?;
    let recount: fn(u64) -> u64 = match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"SILENT" => |count| count.saturating_sub(1),
        b"FAIL" => |count| count,
        b"FATAL" => |_| Delivery::MAX_COUNT,
        _ => return Err(CommandError::new("ERR mode must be SILENT, FAIL, or FATAL")),
    };
    let (mut texts, mut retry_count, mut is_forced) = (None, None, false);
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"IDS" if !args.is_empty() => {
                let count = args.at_least(1, BAD_ID_COUNT)?;
                i32::try_from(count).map_err(|_| BAD_ID_COUNT)?;
                let too_few = CommandError::new("ERR number of IDs doesn't match numids");
                let (listed, rest) = args.rest().split_at_checked(count).ok_or(too_few)?;
                (texts, args) = (Some(listed), Args::new(rest));
            }
            b"RETRYCOUNT" if !args.is_empty() => {
                let negative = CommandError::new("ERR Invalid RETRYCOUNT value, must be >= 0");
                retry_count = Some(u64::try_from(args.integer()?).map_err(|_| negative)?);
            }
            b"FORCE" => is_forced = true,
            _ => return Err(groups::unrecognized("XNACK", word.text)),
        }
    }
    let ids = ids::all(texts.ok_or(CommandError::new("ERR syntax error, expected IDS keyword"))?)?;

    stream.foresee(ids.len() * CHANGE_BYTES);
    let handed_back = ids.filter_map(|id| {
        let pending = stream.group(group).pending.get(&id).map(|delivery| delivery.count);
        let count =
            pending.or_else(|| (is_forced && stream.view().entries().contains(id)).then_some(0))?;
        stream.hand_back(group, id, retry_count.unwrap_or(recount(count)));
        Some(id)
    });
    reply.count(handed_back.count());
    Ok(())
}
