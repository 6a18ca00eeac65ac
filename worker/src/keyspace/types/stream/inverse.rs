//! Finds the changes that take back a change to a big stream.
//!
//! They are made in the opposite order to the one in which they are noted, so a group's pending
//! entries come here before its consumers, and those before the group.

use super::{Change, Handle, Id, Stream, StreamEntry};
use crate::keyspace::types::{Recorder, View};

impl Stream {
    /// Must be called before `change` is made.
    pub(super) fn note_inverses(&self, change: Change, record: &mut Recorder<Self>) {
        let (entries, groups) = (View::Big(self).entries(), &self.groups);
        let mut note = |inverse| record.inverse(inverse);
        if matches!(change, Change::Add { .. } | Change::Delete { .. } | Change::SetCounters { .. })
        {
            note(self.counters.change());
        }
        match change {
            Change::Add { id, .. } | Change::Insert { id, .. } => note(Change::Evict { id }),
            Change::Delete { id } | Change::Evict { id } => {
                entries.get(id).map(StreamEntry::insertion).into_iter().for_each(note);
            }
            Change::Trim { through } => {
                entries.range_back(Id::ZERO, through).map(StreamEntry::insertion).for_each(note);
            }
            Change::SetCounters { .. } => {}
            Change::CreateGroup { group, .. } => note(Change::DestroyGroup { group }),
            Change::DestroyGroup { group: handle } => {
                let group = &groups[handle];
                group.pending.keys().for_each(|&id| note(self.pending_as_now(handle, id)));
                group.consumer_creations(handle, Handle::default()).for_each(|(_, it)| note(it));
                note(group.creation(handle, groups.name(handle)));
            }
            Change::SetPosition { group, .. } | Change::Advance { group, .. } => {
                note(Change::SetPosition { group, position: groups[group].position });
            }
            Change::CreateConsumer { group, consumer, .. } => {
                note(Change::DeleteConsumer { group, consumer });
            }
            Change::DeleteConsumer { group, consumer } => {
                let pending = &groups[group].consumers[consumer].pending;
                pending.iter().for_each(|&id| note(self.pending_as_now(group, id)));
                groups[group]
                    .consumer_creations(group, consumer)
                    .take(1)
                    .for_each(|(_, it)| note(it));
            }
            Change::SetActivity { group, consumer, .. } => {
                let activity = groups[group].consumers[consumer].activity;
                note(Change::SetActivity { group, consumer, activity });
            }
            Change::Pend { group, id, .. } | Change::Acknowledge { group, id } => {
                note(self.pending_as_now(group, id));
            }
            Change::Remember { serial, .. } => note(Change::Forget { serial }),
            Change::Forget { serial } => {
                self.producers.iter().for_each(|it| note(it.receipts[&serial].change(serial)));
            }
            Change::Tally { .. } => note(match &self.producers {
                Some(producers) => producers.tally(),
                None => Change::Tally { added: 0, duplicates: 0 },
            }),
        }
    }

    /// The change that leaves `id` pending in `group` as it is now, or not pending.
    fn pending_as_now(&self, group: Handle, id: Id) -> Change<'static> {
        match self.groups[group].pending.get(&id) {
            Some(&delivery) => Change::Pend { group, id, delivery },
            None => Change::Acknowledge { group, id },
        }
    }
}
