//! The patterns of BY and GET, which make the name of a key from an element.
//!
//! Routing cannot see those keys, so whatever limits a client's keys is checked on the pattern, in
//! [`Pattern::admit`].

use memchr::{memchr, memmem};
use ruvio_shared::slot::{Slot, hash_slot, hash_tag};

use super::Sort;
use crate::commands::prelude::*;
use crate::keyspace::types::hash::Hash;

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    /// `#`
    Element,
    /// Without a `*` it names nothing.
    Nothing,
    /// `prefix*suffix`, or `prefix*suffix->field`.
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        // Redis looks for the marks in a C string, which ends at a zero byte.
        let marked = &text[..memchr(0, text).unwrap_or(text.len())];
        let Some(star) = memchr(b'*', marked) else {
            return if marked == b"#" { Self::Element } else { Self::Nothing };
        };
        let arrow = memmem::find(&marked[star..], b"->").map(|offset| star + offset);
        let arrow = arrow.filter(|arrow| arrow + 2 < marked.len());
        Self::Key {
            prefix: &text[..star],
            suffix: &text[star + 1..arrow.unwrap_or(text.len())],
            field: arrow.map(|arrow| &text[arrow + 2..]),
        }
    }

    /// Refuses the pattern `text` of `option` if the client may not read all that it could name
    /// in `sort`.
    pub(super) fn admit(context: &Context, option: &str, text: &[u8], sort: &Sort) -> Outcome {
        let is_sharded = context.shard.settings().shards > 1;
        if is_sharded && text != b"#" && pinned_slot(text) != Some(hash_slot(sort.key)) {
            return Err(format!(
                "ERR {option} option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
            )
            .into());
        }
        if !sort.may_read_all_keys {
            let denied = "option of SORT denied due to insufficient ACL permissions.";
            return Err(format!("ERR {option} {denied}").into());
        }
        Ok(())
    }

    /// The string or field that it names for `element`. `name` is room to spell the key in.
    pub(super) fn look_up<'v>(
        self,
        db: &'v Keyspace,
        element: &'v [u8],
        name: &mut Vec<u8>,
    ) -> Option<&'v [u8]> {
        self.stored(db, element, name).or(matches!(self, Self::Element).then_some(element))
    }

    /// The same for a value that is not the element itself.
    pub(super) fn stored<'db>(
        self,
        db: &'db Keyspace,
        element: &[u8],
        name: &mut Vec<u8>,
    ) -> Option<&'db [u8]> {
        let Self::Key { prefix, suffix, field } = self else { return None };
        name.clear();
        [prefix, element, suffix].into_iter().for_each(|part| name.extend_from_slice(part));
        match field {
            Some(field) => Some(db.view::<Hash>(name).ok()??.get(field, db.now())?.value),
            None => db.string(name).ok()?,
        }
    }
}

/// The slot of every key that `pattern` can name. As in Redis Cluster, a hash tag counts only if no
/// glob character comes before its end.
fn pinned_slot(pattern: &[u8]) -> Option<Slot> {
    let Some(glob) = pattern.iter().position(|byte| b"*?[\\".contains(byte)) else {
        return Some(hash_slot(pattern));
    };
    hash_tag(&pattern[..glob]).map(|_| hash_slot(pattern))
}
