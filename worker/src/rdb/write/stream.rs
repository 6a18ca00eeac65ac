//! Writes a stream, in the first version of the type from which Redis rebuilds all of it.

use std::io::Write;
use std::iter;

use crate::keyspace::UnixMs;
use crate::keyspace::types::View;
use crate::keyspace::types::stream::{
    Counters, Entries, Group, Id, MAX_NODE_ENTRIES, RECEIPT_SECONDS, RECEIPTS_PER_PRODUCER, Stream,
    StreamEntry,
};
use crate::rdb::code::{STREAM, STREAM_2, STREAM_3, STREAM_4, STREAM_5};
use crate::rdb::{Output, packed, stream_node};

/// Redis's default for `stream-node-max-bytes`.
const NODE_BYTES: usize = 4096;
/// Minus one, for a count that is unknown or a time that has not been.
const NONE: u64 = u64::MAX;

pub(super) fn oldest_code(stream: View<Stream>) -> u8 {
    let entries @ Entries { counters, len, .. } = stream.entries();
    let any_group = |needs: &dyn Fn(&Group) -> bool| stream.groups().any(|(_, group)| needs(group));
    let has_own_active_time = |group: &Group| {
        group.consumers.by_name().any(|(_, it)| it.activity.active != Some(it.activity.seen))
    };
    let has_own_count = |Group { position, .. }: &Group| {
        position.entries_read != entries.estimate_read(position.last_id)
    };
    let has_disputed_string = || {
        entries.range(Id::ZERO, Id::MAX).flat_map(|it| it.fields).flatten().any(packed::is_disputed)
    };
    if any_group(&|group| !group.handed_back().is_empty()) {
        STREAM_5
    } else if stream.producers().is_some() {
        STREAM_4
    } else if any_group(&has_own_active_time) || has_disputed_string() {
        STREAM_3
    } else if counters.added != len as u64
        || counters.max_deleted != Id::ZERO
        || any_group(&has_own_count)
    {
        STREAM_2
    } else {
        STREAM
    }
}

pub(super) fn write(out: &mut Output<impl Write>, stream: View<Stream>, code: u8, now: UnixMs) {
    let entries = stream.entries();
    out.count(nodes(entries).count());
    for node in nodes(entries) {
        out.string(&stream_node::id_bytes(node[0].id)).string(&stream_node::pack(&node));
    }
    let Counters { last_id, added, max_deleted } = entries.counters;
    out.count(entries.len).id(last_id);
    if code >= STREAM_2 {
        out.id(entries.first_id()).id(max_deleted).length(added);
    }
    out.count(stream.groups().count());
    stream.groups().for_each(|(name, group)| write_group(out.string(name), group, code));
    if code >= STREAM_4 {
        write_producers(out, stream, now);
    }
}

/// The entries, in runs of the size that Redis would make.
fn nodes(entries: Entries<'_>) -> impl Iterator<Item = Vec<StreamEntry<'_>>> {
    let mut entries = entries.range(Id::ZERO, Id::MAX).peekable();
    iter::from_fn(move || {
        let first = entries.next()?;
        let mut bytes = first.fields.bytes();
        let mut fits = |entry: &StreamEntry| {
            bytes += entry.fields.bytes();
            bytes <= NODE_BYTES
        };
        let others = iter::from_fn(|| entries.next_if(&mut fits));
        Some(iter::once(first).chain(others).take(MAX_NODE_ENTRIES).collect())
    })
}

fn write_group(out: &mut Output<impl Write>, group: &Group, code: u8) {
    out.id(group.position.last_id);
    if code >= STREAM_2 {
        out.length(group.position.entries_read.unwrap_or(NONE));
    }
    out.count(group.pending.len());
    for (&id, delivery) in &group.pending {
        out.raw(&stream_node::id_bytes(id)).time(delivery.time).length(delivery.count);
    }
    out.count(group.consumers.len());
    for (name, consumer) in group.consumers.by_name() {
        out.string(name).time(consumer.activity.seen);
        if code >= STREAM_3 {
            out.time(consumer.activity.active.unwrap_or(NONE));
        }
        out.raw_ids(consumer.pending.iter());
    }
    if code >= STREAM_5 {
        out.raw_ids(group.handed_back().iter());
    }
}

fn write_producers(out: &mut Output<impl Write>, stream: View<Stream>, now: UnixMs) {
    let receipts = Vec::from_iter(stream.producers().iter().flat_map(|it| it.live_receipts(now)));
    let by_producer = || receipts.chunk_by(|one, other| one.0 == other.0);
    out.length(RECEIPT_SECONDS).count(RECEIPTS_PER_PRODUCER).count(by_producer().count());
    for receipts in by_producer() {
        out.string(receipts[0].0).count(receipts.len());
        receipts.iter().for_each(|&(_, message, id)| _ = out.string(message).id(id));
    }
    let (added, duplicates) = stream.producers().map_or((0, 0), |it| (it.added, it.duplicates));
    out.length(added).length(duplicates);
}

impl<W: Write> Output<W> {
    fn id(&mut self, id: Id) -> &mut Self {
        self.length(id.ms).length(id.sequence)
    }

    fn raw_ids<'a>(&mut self, ids: impl ExactSizeIterator<Item = &'a Id>) {
        self.count(ids.len());
        ids.for_each(|&id| _ = self.raw(&stream_node::id_bytes(id)));
    }
}
