//! Reads and changes a list by the indices of its items.

use crate::commands::prelude::*;
use crate::keyspace::types::list::List;

const NO_SUCH_INDEX: CommandError = CommandError::new("ERR index out of range");

pub(super) fn llen(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.view_or_empty::<List>(args.bytes()?)?.len());
    Ok(())
}

pub(super) fn lindex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let item = match db.view::<List>(args.bytes()?)? {
        Some(list) => resolve(args.integer()?, list.len()).map(|index| list.item(index)),
        None => None,
    };
    reply.bulk_or_null(item);
    Ok(())
}

pub(super) fn lrange(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, range) = (args.bytes()?, args.index_range()?);
    let list = db.view_or_empty::<List>(key)?;
    let range = range.within(list.len());
    reply.array(range.len());
    list.items(range).any(|item| {
        reply.bulk(item);
        reply.overflowed()
    });
    Ok(())
}

pub(super) fn lset(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut list = db.edit::<List>(args.bytes()?)?;
    if !list.exists() {
        return Err(CommandError::NO_SUCH_KEY);
    }
    let index = resolve(args.integer()?, list.view().len()).ok_or(NO_SUCH_INDEX)?;
    list.set(index, args.bytes()?);
    reply.ok();
    Ok(())
}

pub(super) fn ltrim(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, range) = (args.bytes()?, args.index_range()?);
    let mut list = db.edit::<List>(key)?;
    let len = list.view().len();
    let kept = range.within(len);
    list.trim(kept.start, len - kept.end);
    reply.ok();
    Ok(())
}

/// The item that `index` names among `len`, counting from the back if it is negative.
#[inline]
fn resolve(index: i64, len: usize) -> Option<usize> {
    let base = if index < 0 { len } else { 0 };
    base.checked_add_signed(index as isize).filter(|&index| index < len)
}
