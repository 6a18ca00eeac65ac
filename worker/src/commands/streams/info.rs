//! XINFO: describes a stream, its groups and their consumers.

use super::ids::StreamReply;
use super::read::count_or_all;
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;
use crate::keyspace::types::View;
use crate::keyspace::types::stream::{
    Delivery, Entries, Group, Id, Position, RECEIPT_SECONDS, RECEIPTS_PER_PRODUCER, Stream,
};

/// How many items of each list FULL gives unless it is told.
const DEFAULT_COUNT: usize = 10;
const COMMON_FIELDS: usize = 13;

fn existing<'a>(db: &'a Keyspace, key: &[u8]) -> Result<View<'a, Stream>, CommandError> {
    db.view(key)?.ok_or(CommandError::NO_SUCH_KEY)
}

pub(super) fn stream(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let stream = existing(db, args.bytes()?)?;
    let full_count = match args.rest().len() {
        0 => None,
        1 if args.accept("FULL") => Some(DEFAULT_COUNT),
        3 if args.accept("FULL") && args.accept("COUNT") => match args.integer()? {
            ..0 => Some(DEFAULT_COUNT),
            count => Some(count_or_all(count)),
        },
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    let entries = stream.entries();
    reply.map(COMMON_FIELDS + if full_count.is_some() { 2 } else { 3 });
    common_fields(stream, db.now(), reply);
    if let Some(count) = full_count {
        reply.field("entries").entries(entries.after(Id::ZERO).take(count));
        reply.field("groups").array(stream.groups().count());
        stream.groups().for_each(|(name, group)| full_group(name, group, entries, count, reply));
        return Ok(());
    }
    reply.field("groups").count(stream.groups().count());
    for (name, entry) in [("first-entry", entries.first()), ("last-entry", entries.last())] {
        match entry {
            Some(entry) => reply.field(name).entry(entry),
            None => reply.field(name).null(),
        }
    }
    Ok(())
}

fn common_fields(stream: View<Stream>, now: UnixMs, reply: &mut Reply) {
    let (entries, producers) = (stream.entries(), stream.producers());
    reply.field("length").count(entries.len);
    // Clients expect Redis's names. These count the nodes, and then their index with them.
    reply.field("radix-tree-keys").count(entries.node_count());
    reply.field("radix-tree-nodes").count(entries.node_count() + 1);
    reply.field("last-generated-id").id(entries.counters.last_id);
    reply.field("max-deleted-entry-id").id(entries.counters.max_deleted);
    reply.field("entries-added").integer(entries.counters.added.cast_signed());
    reply.field("recorded-first-entry-id").id(entries.first_id());

    let (producer_count, message_count) = producers.map_or((0, 0), |it| it.tracked(now));
    reply.field("idmp-duration").integer(RECEIPT_SECONDS.cast_signed());
    reply.field("idmp-maxsize").count(RECEIPTS_PER_PRODUCER);
    reply.field("pids-tracked").count(producer_count);
    reply.field("iids-tracked").count(message_count);
    reply.field("iids-added").integer(producers.map_or(0, |it| it.added.cast_signed()));
    reply.field("iids-duplicates").integer(producers.map_or(0, |it| it.duplicates.cast_signed()));
}

fn full_group(name: &[u8], group: &Group, entries: Entries, count: usize, reply: &mut Reply) {
    let history = |delivery: Delivery, reply: &mut Reply| {
        reply.integer(delivery.time.cast_signed());
        reply.integer(delivery.count.cast_signed());
    };
    let owned: usize = group.consumers.by_name().map(|(_, consumer)| consumer.pending.len()).sum();
    reply.map(8);
    reply.field("name").bulk(name);
    progress(group.position, entries, reply);
    reply.field("pel-count").count(group.pending.len());
    reply.field("nacked-count").count(group.pending.len() - owned);
    reply.field("pending").array(group.pending.len().min(count));
    for (&id, &delivery) in group.pending.iter().take(count) {
        reply.array(4);
        reply.id(id);
        reply.bulk(group.owner_name(delivery));
        history(delivery, reply);
    }
    reply.field("consumers").array(group.consumers.len());
    for (name, consumer) in group.consumers.by_name() {
        reply.map(5);
        reply.field("name").bulk(name);
        reply.field("seen-time").integer(consumer.activity.seen.cast_signed());
        reply.field("active-time").integer(consumer.activity.active.map_or(-1, u64::cast_signed));
        reply.field("pel-count").count(consumer.pending.len());
        reply.field("pending").array(consumer.pending.len().min(count));
        for &id in consumer.pending.iter().take(count) {
            reply.array(3);
            reply.id(id);
            history(group.pending[&id], reply);
        }
    }
}

fn progress(position: Position, entries: Entries, reply: &mut Reply) {
    reply.field("last-delivered-id").id(position.last_id);
    reply.field("entries-read").integer_or_null(position.entries_read.map(u64::cast_signed));
    reply.field("lag").integer_or_null(entries.lag(position));
}

pub(super) fn groups(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let stream = existing(db, args.bytes()?)?;
    reply.array(stream.groups().count());
    for (name, group) in stream.groups() {
        reply.map(6);
        reply.field("name").bulk(name);
        reply.field("consumers").count(group.consumers.len());
        reply.field("pending").count(group.pending.len());
        progress(group.position, stream.entries(), reply);
    }
    Ok(())
}

pub(super) fn consumers(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let (_, group) = super::groups::find(existing(db, key)?, key, args.bytes()?)?;
    let since = |time| db.now().saturating_sub(time).cast_signed();
    reply.array(group.consumers.len());
    for (name, consumer) in group.consumers.by_name() {
        reply.map(4);
        reply.field("name").bulk(name);
        reply.field("pending").count(consumer.pending.len());
        reply.field("idle").integer(since(consumer.activity.seen));
        reply.field("inactive").integer(consumer.activity.active.map_or(-1, since));
    }
    Ok(())
}

pub(super) fn help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("xinfo", reply);
    Ok(())
}
