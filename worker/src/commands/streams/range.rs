//! Reads entries by their ids, with no group and no waiting.

use super::ids::{self, StreamReply};
use crate::commands::prelude::*;
use crate::keyspace::types::stream::{Entries, Id, Stream, StreamEntry};

pub(super) fn xlen(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.view_or_empty::<Stream>(args.bytes()?)?.entries().len);
    Ok(())
}

pub(super) fn xrange(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let [key, start, end] = [args.bytes()?, args.bytes()?, args.bytes()?];
    range(db, [key, start, end], args, reply, Entries::range)
}

pub(super) fn xrevrange(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let [key, end, start] = [args.bytes()?, args.bytes()?, args.bytes()?];
    range(db, [key, start, end], args, reply, Entries::range_back)
}

#[inline]
fn range<'a, Found: Iterator<Item = StreamEntry<'a>>>(
    db: &'a Keyspace,
    [key, start, end]: [&[u8]; 3],
    mut options: Args,
    reply: &mut Reply,
    find: impl FnOnce(Entries<'a>, Id, Id) -> Found,
) -> Outcome {
    let (start, end, mut count) = (ids::start(start)?, ids::end(end)?, usize::MAX);
    while options.accept("COUNT") {
        count = options.integer()?.max(0) as usize;
    }
    options.finish()?;
    match db.view::<Stream>(key)? {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(stream) => reply.entries(find(stream.entries(), start, end).take(count)),
    }
    Ok(())
}
