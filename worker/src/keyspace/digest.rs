//! Sums up a stored record for the change stream: what became of each key that it touched.
//!
//! Invariant: a key is listed once, at the place of its last edit, and a value is given only if the
//! record left the key with just that value.

use std::borrow::Cow;

use hashbrown::HashMap;
use rapidhash::fast::RandomState;

use super::edit::Edit;
use super::types::{self, Collection, json};
use crate::codec::{Decoder, Malformed};

/// Every [`Effect::kind`].
pub(crate) const EFFECT_KINDS: [&str; 12] = [
    "put", "json", "del", "expire", "rename", "list", "set", "hash", "zset", "stream", "flush",
    "other",
];

/// What a record did to one key, or else to a whole database or the function libraries.
#[derive(Clone, Copy)]
pub(crate) struct Effect<'a> {
    pub(crate) database: usize,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) kind: &'static str,
    content: Content<'a>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Unknown,
    String(&'a [u8]),
    JsonChanges(&'a [u8]),
}

impl<'a> Effect<'a> {
    /// The key's new string or JSON text, if the record holds all of it.
    pub(crate) fn value(&self) -> Option<Cow<'a, [u8]>> {
        match self.content {
            Content::Unknown => None,
            Content::String(string) => Some(string.into()),
            Content::JsonChanges(changes) => json::text_after(changes).map(Cow::Owned),
        }
    }
}

/// Room to sum up one record after another.
#[derive(Default)]
pub(crate) struct Digest<'a> {
    /// `None` where a later edit of the same key has taken over.
    effects: Vec<Option<Effect<'a>>>,
    /// Where each key of each database stands in `effects`.
    places: HashMap<(usize, &'a [u8]), usize, RandomState>,
}

impl<'a> Digest<'a> {
    pub(crate) fn of(
        &mut self,
        record: &'a [u8],
    ) -> Result<impl Iterator<Item = Effect<'a>>, Malformed> {
        self.effects.clear();
        self.places.clear();
        let mut edits = Decoder(record);
        while !edits.is_empty() {
            let (database, key, edit) = Edit::decode(&mut edits)?;
            self.add(database, key, edit)?;
        }
        Ok(self.effects.drain(..).flatten())
    }

    fn add(&mut self, database: usize, key: &'a [u8], edit: Edit<'a>) -> Result<(), Malformed> {
        use Content::{JsonChanges, String, Unknown};
        match edit {
            Edit::Put { string, .. } => self.add_keyed(database, key, "put", String(string)),
            Edit::Write { .. } | Edit::Splice { .. } => {
                self.add_keyed(database, key, "put", Unknown);
            }
            // A new deadline must not hide a new value.
            Edit::Deadline(_) if self.places.contains_key(&(database, key)) => {}
            Edit::Deadline(_) => self.add_keyed(database, key, "expire", Unknown),
            Edit::Remove => self.add_keyed(database, key, "del", Unknown),
            Edit::Copy { to, to_key } => self.add_keyed(to, to_key, "other", Unknown),
            Edit::Rename { to, to_key } => {
                self.add_keyed(database, key, "rename", Unknown);
                self.add_keyed(to, to_key, "rename", Unknown);
            }
            Edit::Changes { kind: json::Json::KIND, changes, .. } => {
                self.add_keyed(database, key, "json", JsonChanges(changes));
            }
            Edit::Changes { kind, .. } => {
                let of_type =
                    types::of_kind(kind).ok_or(Malformed("a value is of an unknown type"))?;
                self.add_keyed(database, key, of_type.name(), Unknown);
            }
            Edit::Flush => self.add_keyless(database, "flush"),
            Edit::Swap { with } => {
                // The names in both databases now stand for other keys.
                self.places = HashMap::default();
                self.add_keyless(database, "other");
                self.add_keyless(with, "other");
            }
            Edit::Library(_) | Edit::FlushLibraries => self.add_keyless(database, "other"),
        }
        Ok(())
    }

    fn add_keyed(
        &mut self,
        database: usize,
        key: &'a [u8],
        kind: &'static str,
        content: Content<'a>,
    ) {
        if let Some(earlier) = self.places.insert((database, key), self.effects.len()) {
            self.effects[earlier] = None;
        }
        self.effects.push(Some(Effect { database, key: Some(key), kind, content }));
    }

    fn add_keyless(&mut self, database: usize, kind: &'static str) {
        self.effects.push(Some(Effect { database, key: None, kind, content: Content::Unknown }));
    }
}
