//! A stream's primitive edits: when each fits, and how it is made.
//!
//! Commands, replay and undo all go through [`Editor::make`].

use std::collections::BTreeSet;

use super::groups::{Activity, Consumer};
use super::{
    Chain, Counters, Delivery, Fields, Group, Handle, Id, Position, Stream, StreamEntry, packed,
};
use crate::codec::coded;
use crate::keyspace::types::{Body, Editor, Recorder, View};
use crate::store::debris;

coded! {
    #[derive(Clone, Copy)]
    enum Change<'a> {
        1 => Add { id: Id, fields: Fields<'a> },
        2 => Delete { id: Id },
        3 => Trim { through: Id },
        4 => SetCounters { last_id: Id, added: u64, max_deleted: Id },
        /// As `Add` and `Delete`, but the counters stay as they are.
        5 => Insert { id: Id, fields: Fields<'a> },
        6 => Evict { id: Id },
        7 => CreateGroup { group: Handle, name: &'a [u8], position: Position },
        8 => DestroyGroup { group: Handle },
        9 => SetPosition { group: Handle, position: Position },
        /// As `SetPosition`, but by reading.
        10 => Advance { group: Handle, position: Position },
        11 => CreateConsumer { group: Handle, consumer: Handle, name: &'a [u8], activity: Activity },
        12 => DeleteConsumer { group: Handle, consumer: Handle },
        13 => SetActivity { group: Handle, consumer: Handle, activity: Activity },
        14 => Pend { group: Handle, id: Id, delivery: Delivery },
        15 => Acknowledge { group: Handle, id: Id },
        16 => Remember { serial: u64, producer: &'a [u8], message: &'a [u8], id: Id },
        17 => Forget { serial: u64 },
        18 => Tally { added: u64, duplicates: u64 },
    }
}

impl Change<'_> {
    /// Whether it can be made to `stream`. A command makes only changes that can.
    pub(super) fn fits(self, stream: View<Stream>) -> bool {
        let entries = stream.entries();
        let last_id = entries.counters.last_id;
        let groups = stream.big().map(|stream| &stream.groups);
        let group = |group| groups.and_then(|groups| groups.get(group));
        let has_consumer =
            |handle, it| group(handle).is_some_and(|g| g.consumers.get(it).is_some());
        let has_receipt = |it| stream.producers().is_some_and(|p| p.receipts.contains_key(&it));
        match self {
            Self::Add { id, .. } => id > last_id,
            Self::Insert { id, .. } => id != Id::ZERO && id <= last_id && !entries.contains(id),
            Self::Delete { id } | Self::Evict { id } => entries.contains(id),
            Self::Trim { through } => entries.first().is_some_and(|first| first.id <= through),
            Self::SetCounters { last_id, .. } => !entries.has_any_after(last_id),
            Self::CreateGroup { group, name, .. } => {
                groups.is_none_or(|it| it.is_free(group, name))
            }
            Self::DestroyGroup { group: handle }
            | Self::SetPosition { group: handle, .. }
            | Self::Advance { group: handle, .. } => group(handle).is_some(),
            Self::CreateConsumer { group: handle, consumer, name, .. } => {
                group(handle).is_some_and(|group| group.consumers.is_free(consumer, name))
            }
            Self::DeleteConsumer { group, consumer }
            | Self::SetActivity { group, consumer, .. } => has_consumer(group, consumer),
            Self::Pend { group: handle, delivery, .. } => match delivery.owner {
                Some(owner) => has_consumer(handle, owner),
                None => group(handle).is_some(),
            },
            Self::Acknowledge { group: handle, id } => {
                group(handle).is_some_and(|group| group.pending.contains_key(&id))
            }
            Self::Remember { serial, .. } => serial < u64::MAX && !has_receipt(serial),
            Self::Forget { serial } => has_receipt(serial),
            Self::Tally { .. } => true,
        }
    }
}

impl Counters {
    #[inline]
    pub(super) fn after(self, change: Change) -> Self {
        match change {
            Change::Add { id, .. } => {
                Self { last_id: id, added: self.added.wrapping_add(1), ..self }
            }
            Change::Delete { id } => Self { max_deleted: self.max_deleted.max(id), ..self },
            Change::SetCounters { last_id, added, max_deleted } => {
                Self { last_id, added, max_deleted }
            }
            _ => self,
        }
    }

    pub(super) fn change(self) -> Change<'static> {
        let Self { last_id, added, max_deleted } = self;
        Change::SetCounters { last_id, added, max_deleted }
    }
}

impl Stream {
    #[inline]
    fn make(&mut self, change: Change, record: &mut Recorder<Self>) {
        if record.wants_inverses() {
            self.note_inverses(change, record);
        }
        self.counters = self.counters.after(change);
        let groups = &mut self.groups;
        match change {
            Change::Add { id, fields } | Change::Insert { id, fields } => {
                self.chain.insert(StreamEntry { id, fields });
            }
            Change::Delete { id } | Change::Evict { id } => self.chain.remove(id),
            Change::Trim { through } => self.chain.trim(through),
            Change::SetCounters { .. } => {}
            Change::CreateGroup { group, name, position } => {
                groups.insert(group, name, Group::at(position));
            }
            Change::DestroyGroup { group } => debris::dispose(groups.remove(group).into_debris()),
            Change::SetPosition { group, position } | Change::Advance { group, position } => {
                groups[group].position = position;
            }
            Change::CreateConsumer { group, consumer, name, activity } => {
                let pending = BTreeSet::new();
                groups[group].consumers.insert(consumer, name, Consumer { activity, pending });
            }
            Change::DeleteConsumer { group, consumer } => groups[group].remove_consumer(consumer),
            Change::SetActivity { group, consumer, activity } => {
                groups[group].consumers[consumer].activity = activity;
            }
            Change::Pend { group, id, delivery } => groups[group].pend(id, delivery),
            Change::Acknowledge { group, id } => groups[group].acknowledge(id),
            Change::Remember { serial, producer, message, id } => {
                self.producers.get_or_insert_default().remember(serial, producer, message, id);
            }
            Change::Forget { serial } => self.producers.get_or_insert_default().forget(serial),
            Change::Tally { added, duplicates } => {
                let producers = self.producers.get_or_insert_default();
                (producers.added, producers.duplicates) = (added, duplicates);
            }
        }
    }
}

impl Editor<'_, Stream> {
    /// Appends an entry whose id is above the last id.
    #[inline]
    pub(crate) fn add(&mut self, id: Id, fields: Fields) {
        self.make(Change::Add { id, fields });
        self.forget_old_receipts();
    }

    /// Says whether the entry was there.
    pub(crate) fn delete(&mut self, id: Id) -> bool {
        self.view().entries().contains(id).then(|| self.make(Change::Delete { id })).is_some()
    }

    /// No entry may be above the new last id.
    pub(crate) fn set_counters(&mut self, counters: Counters) {
        self.make(counters.change());
    }

    pub(super) fn make(&mut self, change: Change) {
        let (body, mut record) = self.parts();
        record.change(change);
        match body {
            Body::Big(stream) => stream.make(change, &mut record),
            Body::Packed(mut packed) => {
                if !packed::try_make(&mut packed, change) {
                    let (counters, node) = packed::read(&packed);
                    let stream = Stream { counters, chain: Chain::of(node), ..Stream::default() };
                    packed.grow_into(stream).make(change, &mut record);
                }
            }
        }
    }
}
