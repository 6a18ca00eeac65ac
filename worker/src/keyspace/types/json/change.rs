//! A document's primitive edits: what each means, whether it fits, and what takes it back.
//!
//! `at` is a [`Location`], never a path, so replay searches for nothing. Values are packed.

use super::location::{Location, Step};
use super::node::{Node, is_overgrown};
use super::packed::{Items, count_sound};
use super::splice::{self, Operation};
use super::value::Value;
use super::{Json, Members};
use crate::codec::coded;
use crate::keyspace::types::{Body, Editor, Recorder};
use crate::keyspace::{Entry, Keyspace, WrongType};

coded! {
    #[derive(Clone, Copy)]
    enum Change<'a> {
        /// The whole document, as a client gave it.
        1 => Document { value: &'a [u8] },
        /// Replaces a value, or adds a member before another or else last.
        2 => Put { at: &'a [u8], value: &'a [u8], before: Option<&'a [u8]> },
        /// Removes a member or an element.
        3 => Remove { at: &'a [u8] },
        /// Puts `values` in place of `count` elements of an array.
        4 => Splice { at: &'a [u8], index: usize, count: usize, values: &'a [u8] },
        /// Puts `text` in place of all but the first `keep` bytes of a string.
        5 => Append { at: &'a [u8], keep: usize, text: &'a [u8] },
    }
}

/// What a change comes down to.
enum Effect<'a> {
    Root(&'a [u8]),
    Inside(Location<'a>, Operation<'a>),
}

impl<'a> Change<'a> {
    #[inline]
    pub(crate) fn put(at: &'a [u8], value: &'a [u8]) -> Self {
        Self::Put { at, value, before: None }
    }

    #[inline]
    pub(super) fn at(self) -> Location<'a> {
        Location(match self {
            Self::Document { .. } => &[],
            Self::Put { at, .. }
            | Self::Remove { at }
            | Self::Splice { at, .. }
            | Self::Append { at, .. } => at,
        })
    }

    /// `None` if it could fit no document.
    #[inline]
    fn effect(self) -> Option<Effect<'a>> {
        let splice = |index: usize, count, values| {
            Some(Operation::Splice { indexes: index..index.checked_add(count)?, values })
        };
        let (at, operation) = match (self, self.at().split_last()) {
            (Self::Document { value } | Self::Put { value, .. }, None) => {
                return Some(Effect::Root(value));
            }
            (Self::Put { value, before, .. }, Some((parent, Step::Name(name)))) => {
                (parent, Operation::Put { name, value, before })
            }
            (Self::Put { value, .. }, Some((parent, Step::Index(index)))) => {
                (parent, splice(index, 1, value)?)
            }
            (Self::Remove { .. }, Some((parent, Step::Name(name)))) => {
                (parent, Operation::Remove { name })
            }
            (Self::Remove { .. }, Some((parent, Step::Index(index)))) => {
                (parent, splice(index, 1, &[])?)
            }
            (Self::Splice { index, count, values, .. }, _) => {
                (self.at(), splice(index, count, values)?)
            }
            (Self::Append { keep, text, .. }, _) => (self.at(), Operation::Append { keep, text }),
            _ => return None,
        };
        Some(Effect::Inside(at, operation))
    }

    /// Whether a change that was read from a file can be made to the document at `root`.
    pub(super) fn fits(self, root: Option<Value>) -> bool {
        let depth = self.at().depth();
        let is_sound = match self {
            Self::Document { value } | Self::Put { value, .. } => {
                count_sound(value, depth) == Some(1)
            }
            Self::Remove { .. } => true,
            Self::Splice { values, .. } => count_sound(values, depth + 1).is_some(),
            Self::Append { text, .. } => str::from_utf8(text).is_ok(),
        };
        let (at, operation) = match (is_sound && self.at().is_sound()).then(|| self.effect()) {
            Some(Some(Effect::Root(_))) => return true,
            Some(Some(Effect::Inside(at, operation))) => (at, operation),
            _ => return false,
        };
        match (root.and_then(|root| root.at(at)), operation) {
            (Some(Value::Array(all)), Operation::Splice { indexes, .. }) => {
                indexes.end <= all.len()
            }
            (Some(Value::Object(_)), Operation::Put { .. }) => true,
            (Some(Value::Object(all)), Operation::Remove { name }) => all.get(name).is_some(),
            (Some(Value::String(text)), Operation::Append { keep, .. }) => {
                let starts_a_character = |byte: &u8| !(0x80..0xc0).contains(byte);
                keep == text.len() || text.get(keep).is_some_and(starts_a_character)
            }
            _ => false,
        }
    }
}

impl Effect<'_> {
    /// Notes the change that will take back this effect of one `at` a location.
    #[cold]
    fn note_inverse(&self, at: &[u8], root: Value, record: &mut Recorder<Json>) {
        let Self::Inside(target, operation) = self else {
            return record.inverse(Change::put(at, &root.packed()));
        };
        let mut put_back = |members: Members, name| match members.get(name) {
            Some(old) => {
                let before = members.name_after(name);
                record.inverse(Change::Put { at, value: &old.packed(), before });
            }
            None => record.inverse(Change::Remove { at }),
        };
        match (root.at(*target), operation) {
            (
                Some(Value::Object(all)),
                Operation::Put { name, .. } | Operation::Remove { name },
            ) => {
                put_back(all, name);
            }
            (Some(Value::Array(all)), Operation::Splice { indexes, values }) => {
                let (index, count) = (indexes.start, Items::new(values).count());
                let mut old = Vec::new();
                all.iter_from(index).take(indexes.len()).for_each(|value| value.pack(&mut old));
                record.inverse(Change::Splice { at: target.0, index, count, values: &old });
            }
            (Some(Value::String(old)), &Operation::Append { keep, .. }) => {
                record.inverse(Change::Append { at, keep, text: &old[keep..] });
            }
            _ => unreachable!("the change fits the document"),
        }
    }
}

impl Editor<'_, Json> {
    /// Makes a change that fits the document.
    pub(super) fn make(&mut self, change: Change) {
        let effect = change.effect().expect("the change fits");
        let (body, mut record) = self.parts();
        record.change(change);
        match body {
            Body::Big(json) => {
                if record.wants_inverses() {
                    effect.note_inverse(change.at().0, json.root.value(), &mut record);
                }
                match effect {
                    Effect::Root(value) => json.root.replace(value),
                    Effect::Inside(at, operation) => json.root.edit(at, operation),
                }
            }
            Body::Packed(mut packed) => {
                let root = match effect {
                    Effect::Root(value) if is_overgrown(value) => Node::new(&[], value),
                    Effect::Root(value) => return packed.splice(0..packed.len(), &[value]),
                    Effect::Inside(at, operation) => {
                        splice::edit(&mut packed, 0, at, operation);
                        if !is_overgrown(&packed) {
                            return;
                        }
                        Node::new(&[], &packed)
                    }
                };
                packed.grow_into(Json { root });
            }
        }
    }
}

impl Keyspace {
    /// Makes packed `value` the whole document of `key`, which keeps its deadline. Nothing happens
    /// unless `is_wanted`, which is told whether the key exists, agrees.
    pub(crate) fn set_document(
        &mut self,
        key: &[u8],
        value: &[u8],
        is_wanted: impl FnOnce(bool) -> bool,
    ) -> Result<bool, WrongType> {
        self.foresee(value.len());
        let door = self.open(key);
        door.entry().map(Entry::view::<Json>).transpose()?;
        if !is_wanted(door.entry().is_some()) {
            return Ok(false);
        }
        // Starting afresh lets a small document be packed again.
        let (is_big, deadline) = (door.entry().is_some_and(Entry::is_big), door.deadline());
        let mut editor =
            if is_big { Editor::replacing(door, deadline) } else { Editor::open(door)? };
        editor.make(Change::Document { value });
        Ok(true)
    }
}
