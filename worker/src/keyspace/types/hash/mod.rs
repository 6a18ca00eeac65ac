//! Hashes: named fields, each with a value and perhaps a deadline.
//!
//! An expired field stays until a sweep removes it, and replay brings it back for a while, since
//! that leaves no record. Invariant: no read shows one, and no change depends on its being there.

mod big;
mod edit;
mod expiring;
mod packed;
#[cfg(test)]
mod tests;

pub(crate) use big::Hash;
use packed::Header;
use ruvio_shared::settings::EventClasses;

use super::{Chunk, Collection, Editor, TableCursor, View};
use crate::codec::{Malformed, coded};
use crate::keyspace::{Cause, UnixMs};
use crate::store::{Debris, Effort, Stage};

/// The latest deadline that Redis lets a field have, in the year 4199.
pub(crate) const MAX_DEADLINE: UnixMs = (1 << 46) - 1;

coded! {
    enum Change<'a> {
        /// Overwrites a field where it stands, or adds it at the end.
        1 => Put { name: &'a [u8], value: &'a [u8], deadline: Option<UnixMs> },
        2 => Remove { name: &'a [u8] },
        3 => Deadline { name: &'a [u8], deadline: Option<UnixMs> },
        /// Drops the fields that expired before then, so that they have no say in where a new field
        /// stands or in whether the hash stays packed.
        4 => Forget { before: UnixMs },
        /// Makes an empty hash a table with room for `len` fields.
        5 => Reserve { seed: u64, len: usize },
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) value: &'a [u8],
    pub(crate) deadline: Option<UnixMs>,
}

impl<'a> Field<'a> {
    /// Like a key, a field still lives in the millisecond of its deadline.
    #[inline]
    pub(crate) fn is_alive(&self, now: UnixMs) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= now)
    }

    #[inline]
    fn to_change(self) -> Change<'a> {
        Change::Put { name: self.name, value: self.value, deadline: self.deadline }
    }
}

impl<'a> View<'a, Hash> {
    #[inline]
    pub(crate) fn get(self, name: &[u8], now: UnixMs) -> Option<Field<'a>> {
        let field = match self {
            Self::Packed(bytes) => packed::find(bytes, name)?.1,
            Self::Big(hash) => hash.get(name)?,
        };
        field.is_alive(now).then_some(field)
    }

    #[inline]
    pub(crate) fn len(self, now: UnixMs) -> usize {
        match self {
            Self::Packed(bytes) if Header::of(bytes).is_timed => self.fields(now).count(),
            Self::Packed(_) => self.stored_len(),
            Self::Big(hash) => hash.len() - hash.count_expired(now),
        }
    }

    /// How many fields there are, expired ones included.
    #[inline]
    pub(crate) fn stored_len(self) -> usize {
        match self {
            Self::Packed(bytes) => Header::of(bytes).len,
            Self::Big(hash) => hash.len(),
        }
    }

    /// Every field. Those of a packed hash come in the order in which they were added.
    #[inline]
    pub(crate) fn fields(self, now: UnixMs) -> impl Iterator<Item = Field<'a>> {
        let (bytes, hash) = match self {
            Self::Packed(bytes) => (bytes, None),
            Self::Big(hash) => (&[][..], Some(hash)),
        };
        let fields = packed::fields(bytes).chain(hash.into_iter().flat_map(Hash::fields));
        fields.filter(move |field| field.is_alive(now))
    }

    /// Any field, each with the same chance. It may have expired.
    pub(crate) fn draw_stored(self, rng: &mut fastrand::Rng) -> Option<Field<'a>> {
        match self {
            Self::Packed(bytes) => packed::fields(bytes).nth(rng.choice(0..self.stored_len())?),
            Self::Big(hash) => hash.random(rng),
        }
    }
}

impl Collection for Hash {
    const KIND: u8 = 1;
    const NAME: &'static str = "hash";
    const CLASS: EventClasses = EventClasses::HASH;
    const MOVABLE_PARTS: usize = 2;

    type Change<'a> = Change<'a>;
    type Cursor = TableCursor;

    #[inline]
    fn is_empty(value: View<Self>) -> bool {
        value.stored_len() == 0
    }

    fn encoding(value: View<Self>) -> &'static str {
        match value {
            View::Packed(bytes) if Header::of(bytes).is_timed => "listpackex",
            View::Packed(_) => "listpack",
            View::Big(_) => "hashtable",
        }
    }

    #[inline]
    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        let is_valid = |deadline: Option<_>| deadline.is_none_or(|at| at > 0 && at <= MAX_DEADLINE);
        let fits = match change {
            Change::Put { name, value, deadline } => {
                is_valid(deadline).then(|| editor.slot(name).put(value, deadline)).is_some()
            }
            Change::Remove { name } => editor.slot(name).remove(),
            Change::Deadline { name, deadline } => {
                is_valid(deadline) && editor.slot(name).set_deadline(deadline)
            }
            Change::Forget { before } => {
                editor.forget(before);
                true
            }
            Change::Reserve { seed, len } => editor.reserve(seed, len),
        };
        fits.then_some(()).ok_or(Malformed::MISFIT)
    }

    fn event(change: &Self::Change<'_>, command: &'static str) -> Option<&'static str> {
        Some(match change {
            Change::Put { .. } => command,
            Change::Remove { .. } => "hdel",
            Change::Deadline { deadline: Some(_), .. } => "hexpire",
            Change::Deadline { deadline: None, .. } => "hpersist",
            Change::Forget { .. } | Change::Reserve { .. } => return None,
        })
    }

    fn member<'a>(change: &Self::Change<'a>) -> Option<&'a [u8]> {
        match *change {
            Change::Put { name, .. } | Change::Remove { name } | Change::Deadline { name, .. } => {
                Some(name)
            }
            Change::Forget { .. } | Change::Reserve { .. } => None,
        }
    }

    #[inline]
    fn cause(change: &Self::Change<'_>) -> Cause {
        if matches!(change, Change::Forget { .. }) { Cause::Expiry } else { Cause::Edit }
    }

    fn save(value: View<Self>, cursor: &mut TableCursor, chunk: &mut Chunk<Self>) -> bool {
        let hash = match value {
            View::Packed(bytes) => {
                packed::fields(bytes).for_each(|field| chunk.add(field.to_change()));
                return true;
            }
            View::Big(hash) => hash,
        };
        if cursor.is_at_start() {
            chunk.add(Change::Reserve { seed: hash.seed(), len: hash.len() });
        }
        chunk.add_table(cursor, |from, count| {
            let (fields, next) = hash.walk(from, count);
            (fields.map(Field::to_change), next)
        })
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        self.held_bytes(samples)
    }

    fn defragment(&mut self, part: usize, cursor: u64, effort: &mut Effort) -> Option<u64> {
        self.table_mut(part)?.defragment(cursor, effort, |cell, effort| _ = cell.defragment(effort))
    }

    fn into_debris(self) -> Debris {
        Box::new(self.into_pieces())
    }

    #[inline]
    fn prefetch(&self, member: &[u8], stage: Stage) {
        self.prefetch_field(member, stage);
    }

    #[inline]
    fn member_deadline(value: View<Self>) -> Option<UnixMs> {
        match value {
            View::Packed(bytes) if !Header::of(bytes).is_timed => None,
            View::Packed(bytes) => packed::fields(bytes).filter_map(|field| field.deadline).min(),
            View::Big(hash) => hash.first_deadline(),
        }
    }

    fn perished_members(value: View<Self>, now: UnixMs) -> Option<usize> {
        let has_perished = match value {
            View::Packed(_) => value.fields(now).next().is_none(),
            View::Big(hash) => hash.has_perished(now),
        };
        has_perished.then(|| value.stored_len())
    }

    fn each_member(value: View<Self>, visit: &mut dyn FnMut(&[u8])) {
        value.fields(0).for_each(|field| visit(field.name));
    }

    fn expire_members(editor: &mut Editor<Self>, before: UnixMs, budget: usize) -> usize {
        editor.drop_expired(before, budget)
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(value: View<Self>, now: UnixMs) -> String {
        let mut fields =
            Vec::from_iter(value.fields(now).map(|Field { name, value, deadline }| {
                format!("{}={} {deadline:?}", name.escape_ascii(), value.escape_ascii())
            }));
        assert_eq!(fields.len(), value.len(now));
        if matches!(value, View::Big(_)) {
            fields.sort();
        }
        fields.join(", ")
    }
}
