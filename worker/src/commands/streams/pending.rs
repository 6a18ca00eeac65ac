//! XPENDING: tells which entries a group has handed out and not seen acknowledged.

use super::groups;
use super::ids::{self, StreamReply};
use crate::commands::args::integer;
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;
use crate::keyspace::types::stream::{Group, Id, Stream};

struct Query<'a> {
    min_idle_ms: u64,
    start: Id,
    end: Id,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Query<'a> {
    fn read(mut args: Args<'a>) -> Result<Option<Self>, CommandError> {
        match args.rest().len() {
            0 => return Ok(None),
            3..=6 => {}
            _ => return Err(CommandError::SYNTAX),
        }
        let min_idle_ms = if args.accept("IDLE") { args.integer()?.max(0) as u64 } else { 0 };
        let [start, end, count] = [args.bytes()?, args.bytes()?, args.bytes()?];
        let count = integer(count)?.max(0) as usize;
        let (start, end) = (ids::start(start)?, ids::end(end)?);
        Ok(Some(Self { min_idle_ms, start, end, count, consumer: args.optional() }))
    }

    fn list<'b>(
        &self,
        group: &Group,
        ids: impl Iterator<Item = &'b Id>,
        now: UnixMs,
        reply: &mut Reply,
    ) {
        let found = ids.take_while(|&&id| id <= self.end).map(|&id| (id, group.pending[&id]));
        let idle = found.filter(|(_, it)| it.is_idle(self.min_idle_ms, now));
        reply.counted(Reply::array, |reply| {
            let written = idle.take(self.count).map_while(|(id, delivery)| {
                reply.array(4);
                reply.id(id);
                reply.bulk(group.owner_name(delivery));
                reply.integer(delivery.owner.map_or(-1, |_| delivery.idle_ms(now).cast_signed()));
                reply.integer(delivery.count.cast_signed());
                (!reply.overflowed()).then_some(())
            });
            written.count()
        });
    }
}

pub(super) fn xpending(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, name, query) = (args.bytes()?, args.bytes()?, Query::read(args)?);
    let (_, group) = groups::require(db.view_or_empty::<Stream>(key)?, key, name, "")?;
    let Some(query) = query else {
        sum_up(group, reply);
        return Ok(());
    };
    match query.consumer.map(|name| group.consumers.find(name)) {
        None => {
            query.list(group, group.pending.range(query.start..).map(|(id, _)| id), db.now(), reply)
        }
        Some(Some((_, it))) => query.list(group, it.pending.range(query.start..), db.now(), reply),
        Some(None) => reply.array(0),
    }
    Ok(())
}

fn sum_up(group: &Group, reply: &mut Reply) {
    reply.array(4);
    reply.count(group.pending.len());
    for end in [group.pending.first_key_value(), group.pending.last_key_value()] {
        match end {
            Some((&id, _)) => reply.id(id),
            None => reply.null(),
        }
    }
    if group.pending.is_empty() {
        return reply.null_array();
    }
    let owners = || group.consumers.by_name().filter(|(_, consumer)| !consumer.pending.is_empty());
    reply.array(owners().count());
    for (name, consumer) in owners() {
        reply.array(2);
        reply.field(name).bulk(itoa::Buffer::new().format(consumer.pending.len()));
    }
}
