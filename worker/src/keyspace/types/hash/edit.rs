//! Changes a hash, a field at a time. A field is looked up once, however it is then read or changed.

use std::ops::Range;

use super::big::Position;
use super::packed::{self, Header};
use super::{Change, Field, Hash};
use crate::keyspace::UnixMs;
use crate::keyspace::types::editor::Packed;
use crate::keyspace::types::{Body, Editor, View};

/// The place of one field, whether or not the hash has it.
pub(crate) struct Slot<'a, 'key> {
    editor: &'a mut Editor<'key, Hash>,
    name: &'a [u8],
    spot: Spot,
    state: State,
}

enum Spot {
    /// The bytes of the field that has the name, if any has, and the length of its value.
    Packed(Option<(Range<usize>, usize)>),
    Big(Position),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Missing,
    Expired,
    Alive { deadline: Option<UnixMs> },
}

impl<'key> Editor<'key, Hash> {
    #[inline]
    pub(crate) fn slot<'a>(&'a mut self, name: &'a [u8]) -> Slot<'a, 'key> {
        let (spot, field) = match self.view() {
            View::Packed(bytes) => match packed::find(bytes, name) {
                Some((range, field)) => {
                    (Spot::Packed(Some((range, field.value.len()))), Some(field))
                }
                None => (Spot::Packed(None), None),
            },
            View::Big(hash) => {
                let (position, field) = hash.find(name);
                (Spot::Big(position), field)
            }
        };
        let state = match field {
            Some(field) if field.is_alive(self.now()) => State::Alive { deadline: field.deadline },
            Some(_) => State::Expired,
            None => State::Missing,
        };
        Slot { editor: self, name, spot, state }
    }

    /// Announces a deadline that the field has already.
    pub(crate) fn restate_deadline(&mut self, name: &[u8], deadline: UnixMs) {
        self.restate(Change::Deadline { name, deadline: Some(deadline) });
    }

    /// See [`Change::Forget`].
    pub(super) fn forget(&mut self, before: UnixMs) {
        self.parts().1.change(Change::Forget { before });
        self.drop_expired(before, usize::MAX);
    }

    /// Removes up to `budget` fields that expire earlier than `before`, and counts them. Replay can
    /// do without it, so the log is not told.
    pub(super) fn drop_expired(&mut self, before: UnixMs, budget: usize) -> usize {
        let count = self.unlogged(|editor| {
            let (body, mut record) = editor.parts();
            record.change(Change::Forget { before });
            match body {
                Body::Packed(mut packed) => {
                    packed::drop_expired(&mut packed, before, budget, |name| record.expired(name))
                }
                Body::Big(hash) => {
                    let drop_first = || {
                        let place = hash.first_expired(before)?;
                        record.expired(hash.at(place).name);
                        record.inverse(hash.at(place).to_change());
                        hash.remove(place);
                        Some(())
                    };
                    std::iter::from_fn(drop_first).take(budget).count()
                }
            }
        });
        self.count_expired_members(count);
        count
    }

    /// See [`Change::Reserve`]. False unless the hash is new.
    pub(super) fn reserve(&mut self, seed: u64, len: usize) -> bool {
        let (Body::Packed(packed), mut record) = self.parts() else { return false };
        let is_new = packed.is_empty();
        if is_new {
            record.change(Change::Reserve { seed, len });
            packed.grow_into(Hash::with_room(seed, len));
        }
        is_new
    }
}

impl Slot<'_, '_> {
    #[inline]
    pub(crate) fn is_taken(&self) -> bool {
        matches!(self.state, State::Alive { .. })
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMs> {
        if let State::Alive { deadline } = self.state { deadline } else { None }
    }

    #[inline]
    pub(crate) fn value(&self) -> Option<&[u8]> {
        match (&self.spot, self.editor.view()) {
            _ if !self.is_taken() => None,
            (Spot::Packed(Some((range, len))), View::Packed(bytes)) => {
                Some(&bytes[range.end - len..range.end])
            }
            (&Spot::Big(Position::Taken(place)), View::Big(hash)) => Some(hash.value_at(place)),
            _ => unreachable!("a field stays where it was found"),
        }
    }

    /// Stores the field, and says whether it is new. Its deadline must not have passed.
    #[inline]
    pub(crate) fn put(mut self, value: &[u8], deadline: Option<UnixMs>) -> bool {
        let (field, is_new) = (Field { name: self.name, value, deadline }, !self.is_taken());
        if is_new && self.may_hold_expired_fields() {
            self.editor.forget(self.editor.now());
            self.spot = Spot::Packed(None);
        } else if self.state == State::Expired {
            self.editor.count_expired_members(1);
            self.editor.parts().1.expired(self.name);
        }
        let (limits, seed, epoch) = (self.editor.limits(), self.editor.seed(), self.editor.epoch());
        let (body, mut record) = self.editor.parts();
        record.change(field.to_change());
        match (self.spot, body) {
            (Spot::Packed(found), Body::Packed(mut packed)) => {
                let is_short = field.name.len().max(value.len()) <= limits.hash_value_bytes;
                match found {
                    Some((range, _)) if is_short => packed::replace(&mut packed, range, field),
                    None if is_short && Header::of(&packed).len < limits.hash_entries => {
                        packed::push(&mut packed, field);
                    }
                    _ => grow(packed, field, seed, epoch),
                }
            }
            (Spot::Big(position), Body::Big(hash)) => {
                if record.wants_inverses() {
                    record.inverse(match position {
                        Position::Taken(place) => hash.at(place).to_change(),
                        Position::Free { .. } => Change::Remove { name: field.name },
                    });
                }
                hash.put(position, field, epoch);
            }
            _ => unreachable!("a field stays where it was found"),
        }
        is_new
    }

    /// Removes the field, and says whether there was one.
    #[inline]
    pub(crate) fn remove(self) -> bool {
        if !self.is_taken() {
            return false;
        }
        let (body, mut record) = self.editor.parts();
        record.change(Change::Remove { name: self.name });
        match (self.spot, body) {
            (Spot::Packed(Some((range, _))), Body::Packed(mut packed)) => {
                packed::remove(&mut packed, range);
            }
            (Spot::Big(Position::Taken(place)), Body::Big(hash)) => {
                if record.wants_inverses() {
                    record.inverse(hash.at(place).to_change());
                }
                hash.remove(place);
            }
            _ => unreachable!("a field stays where it was found"),
        }
        true
    }

    /// Changes the deadline, and says whether there was a field. A deadline that is not in the
    /// future removes it.
    pub(crate) fn set_deadline(self, deadline: Option<UnixMs>) -> bool {
        if deadline.is_some_and(|deadline| deadline <= self.editor.now()) {
            return self.remove();
        }
        if !self.is_taken() || self.deadline() == deadline {
            self.deadline().inspect(|&same| self.editor.restate_deadline(self.name, same));
            return self.is_taken();
        }
        let (name, old, epoch) = (self.name, self.deadline(), self.editor.epoch());
        let (body, mut record) = self.editor.parts();
        record.change(Change::Deadline { name, deadline });
        match (self.spot, body) {
            (Spot::Packed(Some((range, _))), Body::Packed(mut packed)) => {
                packed::set_deadline(&mut packed, range, deadline);
            }
            (_, Body::Big(hash)) => {
                record.inverse(Change::Deadline { name, deadline: old });
                hash.set_deadline(name, deadline, epoch);
            }
            _ => unreachable!("a field stays where it was found"),
        }
        true
    }

    /// Whether it is packed and has had deadlines. On replay it may then have fields that are gone now.
    #[inline]
    fn may_hold_expired_fields(&self) -> bool {
        matches!(self.spot, Spot::Packed(_))
            && matches!(self.editor.view(), View::Packed(bytes) if Header::of(bytes).is_timed)
    }
}

/// Moves the fields into a table, and stores `field` there.
#[cold]
fn grow(packed: Packed, field: Field, seed: u64, epoch: UnixMs) {
    let mut hash = Hash::new(seed);
    for field in packed::fields(&packed).chain([field]) {
        hash.put(hash.find(field.name).0, field, epoch);
    }
    packed.grow_into(hash);
}
