//! The edits of groups: who belongs to them, and who is handed which entry.

use super::groups::Activity;
use super::{Change, Delivery, Group, Handle, Id, Position, Stream, StreamEntry};
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;

/// How many ids are gathered from the entries before the group is changed for them.
const BATCH: usize = 32;

/// A consumer of a group.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub(crate) group: Handle,
    pub(crate) consumer: Handle,
}

impl Editor<'_, Stream> {
    #[inline]
    pub(crate) fn group(&self, group: Handle) -> &Group {
        &self.view().big().expect("a stream with a group is big").groups[group]
    }

    /// The name must be free.
    pub(crate) fn create_group(&mut self, name: &[u8], position: Position) {
        let group = self.view().big().map_or_else(Handle::default, |it| it.groups.free_handle());
        self.make(Change::CreateGroup { group, name, position });
    }

    pub(crate) fn destroy_group(&mut self, group: Handle) {
        self.make(Change::DestroyGroup { group });
    }

    pub(crate) fn set_position(&mut self, group: Handle, position: Position) {
        self.make(Change::SetPosition { group, position });
    }

    /// Moves the group on, as reading does.
    pub(crate) fn advance(&mut self, group: Handle, position: Position) {
        self.make(Change::Advance { group, position });
    }

    /// Notes that the consumer has been seen, and creates it if it is new.
    #[inline]
    pub(crate) fn meet(&mut self, group: Handle, name: &[u8]) -> Reader {
        let (consumers, seen) = (&self.group(group).consumers, self.now());
        let Some((consumer, known)) = consumers.find(name) else {
            let consumer = self.create_consumer(group, name, Activity { seen, active: None });
            return Reader { group, consumer };
        };
        if known.activity.seen != seen {
            let activity = Activity { seen, ..known.activity };
            self.make(Change::SetActivity { group, consumer, activity });
        }
        Reader { group, consumer }
    }

    /// The name must be free.
    pub(crate) fn create_consumer(
        &mut self,
        group: Handle,
        name: &[u8],
        activity: Activity,
    ) -> Handle {
        let consumer = self.group(group).consumers.free_handle();
        self.make(Change::CreateConsumer { group, consumer, name, activity });
        consumer
    }

    /// Its pending entries go with it.
    pub(crate) fn delete_consumer(&mut self, Reader { group, consumer }: Reader) {
        self.make(Change::DeleteConsumer { group, consumer });
    }

    /// Shows `visit` up to `count` entries that the group has not read, and counts them. If
    /// `must_acknowledge`, they become pending for the reader.
    pub(crate) fn deliver(
        &mut self,
        reader: Reader,
        count: usize,
        must_acknowledge: bool,
        mut visit: impl FnMut(StreamEntry),
    ) -> usize {
        let (census, now) = (self.view().entries().census(), self.now());
        let (mut position, mut delivered) = (self.group(reader.group).position, 0);
        while delivered < count && self.view().entries().has_any_after(position.last_id) {
            let (mut ids, mut len) = ([Id::ZERO; BATCH], 0);
            let unread = self.view().entries().after(position.last_id);
            for entry in unread.take(BATCH.min(count - delivered)) {
                (ids[len], len) = (entry.id, len + 1);
                position = census.advance(position, entry.id);
                visit(entry);
            }
            if must_acknowledge {
                ids[..len].iter().for_each(|&id| self.claim(reader, id, now, 1));
            }
            delivered += len;
        }
        if delivered > 0 {
            self.advance(reader.group, position);
        }
        delivered
    }

    /// Makes the reader the owner of `id`, delivered for the `count`th time at `time`.
    #[inline]
    pub(crate) fn claim(&mut self, reader: Reader, id: Id, time: UnixMs, count: u64) {
        let (Reader { group, consumer }, now) = (reader, self.now());
        self.pend(group, id, Some(consumer), time, count);
        if self.group(group).consumers[consumer].activity.active != Some(now) {
            let activity = Activity { seen: now, active: Some(now) };
            self.make(Change::SetActivity { group, consumer, activity });
        }
    }

    /// Counts another delivery of a pending entry to its owner.
    pub(crate) fn redeliver(&mut self, group: Handle, id: Id) {
        let delivery = self.group(group).pending[&id];
        self.pend(group, id, delivery.owner, self.now(), delivery.next_count());
    }

    /// Makes `id` pending with no owner, so that it is claimed before those that have one.
    pub(crate) fn hand_back(&mut self, group: Handle, id: Id, count: u64) {
        self.pend(group, id, None, 0, count);
    }

    /// Says whether the entry was pending.
    #[inline]
    pub(crate) fn acknowledge(&mut self, group: Handle, id: Id) -> bool {
        let is_pending = self.group(group).pending.contains_key(&id);
        is_pending.then(|| self.make(Change::Acknowledge { group, id })).is_some()
    }

    /// Makes `id` pending, and leaves its owner's times alone.
    #[inline]
    pub(crate) fn pend(
        &mut self,
        group: Handle,
        id: Id,
        owner: Option<Handle>,
        time: UnixMs,
        count: u64,
    ) {
        let delivery = Delivery { owner, time, count, turn: self.group(group).next_turn };
        self.make(Change::Pend { group, id, delivery });
    }
}
