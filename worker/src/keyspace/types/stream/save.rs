//! Turns a stream into the changes that rebuild it: counters, entries, groups, then receipts.
//!
//! Each of these lists, and each group's consumers and pending entries, can end a chunk anywhere.

use std::mem::{replace, take};

use super::{Change, Group, Handle, Id, Stream, StreamEntry};
use crate::keyspace::types::{Chunk, View};

#[derive(Default)]
pub(crate) struct Cursor {
    has_begun: bool,
    entries: Progress<Id>,
    group: Handle,
    within_group: GroupCursor,
    has_saved_groups: bool,
    receipts: Progress<u64>,
}

#[derive(Default)]
struct GroupCursor {
    has_begun: bool,
    consumers: Progress<Handle>,
    pending: Progress<Id>,
}

/// How far the saving of a sorted list has come.
#[derive(Default)]
struct Progress<Key> {
    next: Key,
    is_done: bool,
}

impl Cursor {
    /// True when the stream has been saved whole.
    pub(super) fn save(&mut self, stream: View<Stream>, chunk: &mut Chunk<Stream>) -> bool {
        let entries = stream.entries();
        if !replace(&mut self.has_begun, true) {
            chunk.add(entries.counters.change());
            stream.producers().inspect(|producers| chunk.add(producers.tally()));
        }
        let insertions = |from| entries.range(from, Id::MAX).map(|it| (it.id, it.insertion()));
        let receipts = |from| {
            let receipts =
                stream.producers().into_iter().flat_map(move |it| it.receipts.range(from..));
            receipts.map(|(&serial, receipt)| (serial, receipt.change(serial)))
        };
        self.entries.save(insertions, chunk)
            && (self.has_saved_groups || self.save_groups(stream, chunk))
            && self.receipts.save(receipts, chunk)
    }

    fn save_groups(&mut self, stream: View<Stream>, chunk: &mut Chunk<Stream>) -> bool {
        let from = self.group;
        for (handle, name, group) in stream.big().iter().flat_map(|it| it.groups.iter_from(from)) {
            self.group = handle;
            if chunk.is_full() || !self.within_group.save(handle, name, group, chunk) {
                return false;
            }
            take(&mut self.within_group);
        }
        self.has_saved_groups = true;
        true
    }
}

impl GroupCursor {
    fn save(
        &mut self,
        handle: Handle,
        name: &[u8],
        group: &Group,
        chunk: &mut Chunk<Stream>,
    ) -> bool {
        if !replace(&mut self.has_begun, true) {
            chunk.add(group.creation(handle, name));
        }
        let pend = |(&id, &delivery)| (id, Change::Pend { group: handle, id, delivery });
        self.consumers.save(|from| group.consumer_creations(handle, from), chunk)
            && self.pending.save(|from| group.pending.range(from..).map(pend), chunk)
    }
}

impl<Key: Copy> Progress<Key> {
    /// Goes on with the list that `changes_from` gives. True once it has ended.
    fn save<'a, Changes: Iterator<Item = (Key, Change<'a>)>>(
        &mut self,
        changes_from: impl FnOnce(Key) -> Changes,
        chunk: &mut Chunk<Stream>,
    ) -> bool {
        if !self.is_done {
            for (key, change) in changes_from(self.next) {
                if chunk.is_full() {
                    self.next = key;
                    return false;
                }
                chunk.add(change);
            }
        }
        self.is_done = true;
        true
    }
}

impl<'a> StreamEntry<'a> {
    pub(super) fn insertion(self) -> Change<'a> {
        Change::Insert { id: self.id, fields: self.fields }
    }
}

impl Group {
    pub(super) fn creation<'a>(&self, group: Handle, name: &'a [u8]) -> Change<'a> {
        Change::CreateGroup { group, name, position: self.position }
    }

    pub(super) fn consumer_creations(
        &self,
        group: Handle,
        from: Handle,
    ) -> impl Iterator<Item = (Handle, Change<'_>)> {
        self.consumers.iter_from(from).map(move |(consumer, name, state)| {
            (consumer, Change::CreateConsumer { group, consumer, name, activity: state.activity })
        })
    }
}
