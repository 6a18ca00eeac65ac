//! A consumer group: how far it has read, and the entries it has handed out and not seen done.
//!
//! Invariant: a pending entry is among the `pending` of its owner, if it has one, and in the
//! `queue`, if that has been built.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::roster::Roster;
use super::{Counters, Entries, Handle, Id, tree_bytes};
use crate::codec::{Decoder, Encode, Field, Malformed};
use crate::keyspace::UnixMs;
use crate::store::Debris;

pub(super) type Groups = Roster<Group>;

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) position: Position,
    pub(crate) consumers: Roster<Consumer>,
    pub(crate) pending: BTreeMap<Id, Delivery>,
    /// The pending entries in the order in which XREADGROUP claims them. Built when it first does.
    queue: OnceCell<BTreeSet<QueuePlace>>,
    /// Above the turn of every pending entry. It starts again whenever none is pending.
    pub(super) next_turn: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Position {
    pub(crate) last_id: Id,
    /// How many entries had been added up to `last_id`, if that is known.
    pub(crate) entries_read: Option<u64>,
}

pub(crate) struct Consumer {
    pub(crate) activity: Activity,
    pub(crate) pending: BTreeSet<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Activity {
    /// When the consumer last asked for entries.
    pub(crate) seen: UnixMs,
    /// When it last became the owner of one.
    pub(crate) active: Option<UnixMs>,
}

/// The last handing out of a pending entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    /// An entry that was handed back has no owner, and its time is zero.
    pub(crate) owner: Option<Handle>,
    pub(crate) time: UnixMs,
    pub(crate) count: u64,
    /// Orders the deliveries of one time.
    pub(super) turn: u32,
}

type QueuePlace = (UnixMs, bool, u32, Id);

impl Delivery {
    /// Redis counts in signed numbers.
    pub(crate) const MAX_COUNT: u64 = i64::MAX as u64;

    /// What an entry counts as having had when it is made pending by force.
    pub(crate) const FIRST: Self = Self { owner: None, time: 0, count: 1, turn: 0 };

    pub(crate) fn is_idle(self, least_ms: u64, now: UnixMs) -> bool {
        self.owner.is_none() || self.idle_ms(now) >= least_ms
    }

    pub(crate) fn idle_ms(self, now: UnixMs) -> u64 {
        now.saturating_sub(self.time)
    }

    pub(crate) fn next_count(self) -> u64 {
        self.count.saturating_add(1).min(Self::MAX_COUNT)
    }

    fn place(self, id: Id) -> QueuePlace {
        (self.time, self.owner.is_some(), self.turn, id)
    }
}

impl Group {
    pub(super) fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }

    /// The pending entries that are still in the stream, the longest idle first.
    pub(crate) fn queue(&self, entries: Entries) -> impl Iterator<Item = (Id, Delivery)> {
        let places = || self.pending.iter().map(|(&id, delivery)| delivery.place(id)).collect();
        let ids = self.queue.get_or_init(places).iter().map(|&(.., id)| id);
        ids.filter(move |&id| entries.contains(id)).map(|id| (id, self.pending[&id]))
    }

    /// The pending entries that have no owner, in the order in which they will be claimed.
    pub(crate) fn handed_back(&self) -> Vec<Id> {
        let unowned = self.pending.iter().filter(|(_, delivery)| delivery.owner.is_none());
        let places = BTreeSet::from_iter(unowned.map(|(&id, delivery)| delivery.place(id)));
        places.into_iter().map(|(.., id)| id).collect()
    }

    /// Empty if it has no owner.
    pub(crate) fn owner_name(&self, delivery: Delivery) -> &[u8] {
        delivery.owner.map_or(b"", |owner| self.consumers.name(owner))
    }

    /// Whether it has yet to read or to acknowledge that entry.
    pub(super) fn needs(&self, id: Id) -> bool {
        id > self.position.last_id || self.pending.contains_key(&id)
    }

    #[inline]
    pub(super) fn pend(&mut self, id: Id, delivery: Delivery) {
        if let Some(old) = self.pending.insert(id, delivery) {
            self.unlist(id, old);
        }
        self.next_turn = self.next_turn.max(delivery.turn.saturating_add(1));
        delivery.owner.inspect(|&owner| _ = self.consumers[owner].pending.insert(id));
        self.queue.get_mut().map(|queue| queue.insert(delivery.place(id)));
    }

    #[inline]
    pub(super) fn acknowledge(&mut self, id: Id) {
        let delivery = self.pending.remove(&id).expect("only a pending entry is acknowledged");
        self.unlist(id, delivery);
        if self.pending.is_empty() {
            self.next_turn = 0;
        }
    }

    pub(super) fn remove_consumer(&mut self, consumer: Handle) {
        let pending = std::mem::take(&mut self.consumers[consumer].pending);
        pending.into_iter().for_each(|id| self.acknowledge(id));
        self.consumers.remove(consumer);
    }

    #[inline]
    fn unlist(&mut self, id: Id, delivery: Delivery) {
        delivery.owner.inspect(|&owner| _ = self.consumers[owner].pending.remove(&id));
        self.queue.get_mut().map(|queue| queue.remove(&delivery.place(id)));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let queued = self.queue.get().map_or(0, BTreeSet::len);
        size_of::<Self>()
            + tree_bytes::<Consumer>(self.consumers.len())
            + tree_bytes::<(Id, Delivery, Id)>(self.pending.len())
            + tree_bytes::<QueuePlace>(queued)
    }

    pub(super) fn into_debris(self) -> Debris {
        // Each consumer and group is a piece itself, so that many idle ones go in slices too.
        let pieces = |consumer: Consumer| consumer.pending.into_iter().map(drop).chain([()]);
        let consumers = self.consumers.into_members().flat_map(pieces);
        let queue = self.queue.into_inner().into_iter().flatten().map(drop);
        Box::new(self.pending.into_iter().map(drop).chain(consumers).chain(queue).chain([()]))
    }
}

/// The reckoning behind `entries-read` and `lag`, which must know of deletions that it cannot see.
#[derive(Clone, Copy)]
pub(super) struct Census {
    counters: Counters,
    len: u64,
    first_id: Id,
}

impl Entries<'_> {
    #[inline]
    pub(super) fn census(self) -> Census {
        Census { counters: self.counters, len: self.len as u64, first_id: self.first_id() }
    }

    /// What Redis takes a group at `id` to have read, if its own count was not stored.
    pub(crate) fn estimate_read(self, id: Id) -> Option<u64> {
        let Counters { last_id, added, .. } = self.counters;
        let has_read_all = added == 0 || self.len == 0 && id <= last_id;
        if has_read_all { Some(added) } else { self.census().added_through(id) }
    }

    /// How many entries a group at `position` has yet to read, if that can be told.
    pub(crate) fn lag(self, position: Position) -> Option<i64> {
        let census @ Census { counters, len, first_id } = self.census();
        if len == 0 || position.last_id.max(counters.max_deleted) < first_id {
            return Some(len.cast_signed());
        }
        let read = census.trusted(position).or_else(|| census.added_through(position.last_id))?;
        Some(counters.added.wrapping_sub(read).cast_signed())
    }
}

impl Census {
    /// Where a group at `position` stands once it has read the next entry, which has `id`.
    #[inline]
    pub(super) fn advance(self, position: Position, id: Id) -> Position {
        let read = self.trusted(position).filter(|_| position.last_id >= self.first_id);
        let entries_read = read.map(|read| read.wrapping_add(1)).or_else(|| self.added_through(id));
        Position { last_id: id, entries_read }
    }

    /// The group's own count, unless an entry was deleted that it may not have reached.
    #[inline]
    fn trusted(self, position: Position) -> Option<u64> {
        let deleted = self.counters.max_deleted;
        position.entries_read.filter(|_| deleted == Id::ZERO || deleted < position.last_id)
    }

    /// How many entries were added up to `id`. Only the two ends of a stream can tell.
    fn added_through(self, id: Id) -> Option<u64> {
        let Counters { last_id, added, max_deleted } = self.counters;
        if id != Id::ZERO && id < max_deleted {
            return None;
        }
        let is_unbroken_start = id <= self.first_id && max_deleted < self.first_id;
        let counted = added.wrapping_sub(self.len).wrapping_add((id == self.first_id).into());
        if id == last_id { Some(added) } else { is_unbroken_start.then_some(counted) }
    }
}

impl Field<'_> for Position {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        self.last_id.encode(out);
        self.entries_read.encode(out);
    }

    fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
        Ok(Self { last_id: Id::decode(fields)?, entries_read: Field::decode(fields)? })
    }
}

impl Field<'_> for Activity {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        self.active.encode(out.number(self.seen));
    }

    fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
        Ok(Self { seen: fields.number()?, active: Field::decode(fields)? })
    }
}

impl Field<'_> for Delivery {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        self.owner.encode(out);
        out.number(self.time).number(self.count).number(self.turn.into());
    }

    fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
        let (owner, time, count) = (Field::decode(fields)?, fields.number()?, fields.number()?);
        let turn = fields.number()?.try_into().map_err(|_| Malformed::MISFIT)?;
        Ok(Self { owner, time, count, turn })
    }
}
