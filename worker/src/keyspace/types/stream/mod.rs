//! The stream: entries in the order of their ids, and the groups that read them.
//!
//! A stream is packed while it is one node and has no group and no idempotent producer. Unlike
//! the other collections, it outlives its last entry.

mod chain;
mod change;
mod delivery;
#[cfg(any(test, feature = "fuzzing"))]
mod describe;
mod entries;
mod fields;
mod groups;
mod id;
mod inverse;
mod node;
mod packed;
mod producers;
mod roster;
mod save;
#[cfg(test)]
mod tests;
mod trim;

use chain::Chain;
use change::Change;
pub(crate) use delivery::Reader;
pub(crate) use entries::{Counters, Entries};
pub(crate) use fields::Fields;
use groups::Groups;
pub(crate) use groups::{Activity, Delivery, Group, Position};
pub(crate) use id::Id;
pub(crate) use node::{MAX_NODE_ENTRIES, StreamEntry};
use producers::Producers;
pub(crate) use producers::{RECEIPT_SECONDS, RECEIPTS_PER_PRODUCER};
pub(crate) use roster::Handle;
use ruvio_shared::settings::EventClasses;
pub(crate) use trim::{References, Threshold, Trim};

use super::{Chunk, Collection, Editor, View};
use crate::codec::Malformed;
use crate::keyspace::Cause;
use crate::store::Debris;

/// The most that a change takes in the log, unless it holds a name or an entry's fields.
pub(crate) const CHANGE_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Stream {
    counters: Counters,
    chain: Chain,
    groups: Groups,
    producers: Option<Box<Producers>>,
}

impl<'a> View<'a, Stream> {
    #[inline]
    pub(crate) fn entries(self) -> Entries<'a> {
        match self {
            Self::Packed(bytes) => packed::entries(bytes),
            Self::Big(stream) => Entries::chained(stream.counters, &stream.chain),
        }
    }

    #[inline]
    pub(crate) fn group(self, name: &[u8]) -> Option<(Handle, &'a Group)> {
        self.big()?.groups.find(name)
    }

    /// In the order of their names.
    pub(crate) fn groups(self) -> impl Iterator<Item = (&'a [u8], &'a Group)> {
        self.big().into_iter().flat_map(|stream| stream.groups.by_name())
    }

    pub(crate) fn producers(self) -> Option<&'a Producers> {
        self.big()?.producers.as_deref()
    }

    #[inline]
    fn big(self) -> Option<&'a Stream> {
        match self {
            Self::Packed(_) => None,
            Self::Big(stream) => Some(stream),
        }
    }
}

impl Collection for Stream {
    const KIND: u8 = 5;
    const NAME: &'static str = "stream";
    const CLASS: EventClasses = EventClasses::STREAM;

    type Change<'a> = Change<'a>;
    type Cursor = save::Cursor;

    fn is_empty(_: View<Self>) -> bool {
        false
    }

    fn encoding(_: View<Self>) -> &'static str {
        "stream"
    }

    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        change.fits(editor.view()).then(|| editor.make(change)).ok_or(Malformed::MISFIT)
    }

    fn event(change: &Self::Change<'_>, _: &'static str) -> Option<&'static str> {
        Some(match change {
            Change::Add { .. } => "xadd",
            Change::Delete { .. } => "xdel",
            Change::Trim { .. } | Change::Evict { .. } => "xtrim",
            Change::SetCounters { .. } => "xsetid",
            Change::CreateGroup { .. } => "xgroup-create",
            Change::DestroyGroup { .. } => "xgroup-destroy",
            Change::SetPosition { .. } => "xgroup-setid",
            Change::CreateConsumer { .. } => "xgroup-createconsumer",
            Change::DeleteConsumer { .. } => "xgroup-delconsumer",
            _ => return None,
        })
    }

    #[inline]
    fn cause(change: &Self::Change<'_>) -> Cause {
        match change {
            Change::Add { .. }
            | Change::Insert { .. }
            | Change::Delete { .. }
            | Change::Trim { .. }
            | Change::Evict { .. } => Cause::Edit,
            _ => Cause::Bookkeeping,
        }
    }

    fn save(value: View<Self>, cursor: &mut save::Cursor, chunk: &mut Chunk<Self>) -> bool {
        cursor.save(value, chunk)
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        let groups = self.groups.by_name().map(|(name, group)| name.len() + group.heap_bytes());
        let producers = self.producers.as_ref().map_or(0, |producers| producers.heap_bytes());
        self.chain.heap_bytes(samples) + groups.sum::<usize>() + producers
    }

    fn into_debris(self) -> Debris {
        let groups = self.groups.into_members().flat_map(Group::into_debris);
        let producers = self.producers.into_iter().flat_map(|producers| producers.into_debris());
        Box::new(self.chain.into_debris().chain(groups).chain(producers))
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(value: View<Self>, _: crate::keyspace::UnixMs) -> String {
        describe::describe(value)
    }
}

/// About what a standard B-tree takes for `len` items. Filled in order, its nodes stay half empty.
fn tree_bytes<Item>(len: usize) -> usize {
    2 * len * size_of::<Item>()
}
