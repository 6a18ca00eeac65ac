//! Sets: sorted integers or a run of strings inside the entry, or else a table of cells.
//!
//! Invariant: a member is its bytes. Only the one way to write an integer counts as that integer,
//! so a set has the same members in any encoding.

mod algebra;
mod edits;
mod packed;

pub(crate) use algebra::Operation;
use edits::Change;
use fastrand::Rng;
use packed::Small;
use ruvio_shared::resp::parse_integer;
use ruvio_shared::settings::EventClasses;

use super::{Chunk, Collection, Editor, TableCursor, View};
use crate::codec::Malformed;
use crate::store::{Cell, Debris, Effort, Item, Stage, Table};

pub(crate) struct Set {
    table: Table<Cell<0>>,
    /// No member is longer than this.
    longest_bytes: usize,
}

/// A member, in the form in which its set has it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Member<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
}

impl Member<'_> {
    #[inline]
    pub(crate) fn with_bytes<R>(self, work: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Self::Integer(number) => work(itoa::Buffer::new().format(number).as_bytes()),
            Self::Bytes(bytes) => work(bytes),
        }
    }

    #[inline]
    fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Bytes(bytes) => parse_integer(bytes),
        }
    }
}

impl Set {
    fn new(seed: u64, room: usize) -> Self {
        Self { table: Table::with_room(seed, room), longest_bytes: 0 }
    }

    /// Adds `member` unless it is there, and says whether it did.
    #[inline]
    fn insert(&mut self, member: &[u8]) -> bool {
        let hash = self.table.hash(member);
        let is_new = self.table.find(hash, member).is_none();
        if is_new {
            self.table.insert(hash, Cell::new([], member, &[]));
            self.longest_bytes = self.longest_bytes.max(member.len());
        }
        is_new
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    /// See [`Table::walk`].
    pub(crate) fn walk(
        &self,
        cursor: u64,
        count: usize,
    ) -> (impl Iterator<Item = &[u8]>, Option<u64>) {
        let (cells, next) = self.table.walk(cursor, count);
        (cells.map(Cell::key), next)
    }
}

impl<'a> View<'a, Set> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(body) => Small::of(body).len(),
            Self::Big(set) => set.len(),
        }
    }

    #[inline]
    pub(crate) fn contains(self, member: Member) -> bool {
        match self {
            Self::Packed(body) => Small::of(body).find(member).is_some(),
            Self::Big(Set { table, .. }) => {
                member.with_bytes(|bytes| table.find(table.hash(bytes), bytes).is_some())
            }
        }
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Member<'a>> {
        let (mut small, mut cells) = match self {
            Self::Packed(body) => (Small::of(body), None),
            Self::Big(set) => (Small::of(&[]), Some(set.table.iter())),
        };
        std::iter::from_fn(move || match &mut cells {
            Some(cells) => cells.next().map(|cell| Member::Bytes(cell.key())),
            None => small.next(),
        })
    }

    #[inline]
    pub(crate) fn random(self, rng: &mut Rng) -> Option<Member<'a>> {
        match self {
            Self::Packed(body) => Small::of(body).random(rng).map(|(member, _)| member),
            Self::Big(set) => set.table.random(rng).map(|cell| Member::Bytes(cell.key())),
        }
    }
}

impl Collection for Set {
    const KIND: u8 = 3;
    const NAME: &'static str = "set";
    const CLASS: EventClasses = EventClasses::SET;
    const MOVABLE_PARTS: usize = 1;

    type Change<'a> = Change<'a>;
    type Cursor = TableCursor;

    #[inline]
    fn is_empty(set: View<Self>) -> bool {
        set.len() == 0
    }

    fn encoding(set: View<Self>) -> &'static str {
        match set {
            View::Packed(body) if matches!(Small::of(body), Small::Integers { .. }) => "intset",
            View::Packed(_) => "listpack",
            View::Big(_) => "hashtable",
        }
    }

    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        let fits = match change {
            Change::Add { member } => editor.add(member),
            Change::Remove { member } | Change::Pop { member } => editor.remove(member),
            Change::MakeTable { seed, len } => editor.make_table(seed, len),
        };
        if fits { Ok(()) } else { Err(Malformed::MISFIT) }
    }

    fn event(change: &Self::Change<'_>, _: &'static str) -> Option<&'static str> {
        Some(match change {
            Change::Add { .. } => "sadd",
            Change::Remove { .. } => "srem",
            Change::Pop { .. } => "spop",
            Change::MakeTable { .. } => return None,
        })
    }

    fn save(value: View<Self>, cursor: &mut TableCursor, chunk: &mut Chunk<Self>) -> bool {
        let View::Big(set) = value else {
            for member in value.iter() {
                member.with_bytes(|member| chunk.add(Change::Add { member }));
            }
            return true;
        };
        if cursor.is_at_start() {
            chunk.add(Change::MakeTable { seed: set.table.seed(), len: set.len() });
        }
        chunk.add_table(cursor, |from, count| {
            let (members, next) = set.walk(from, count);
            (members.map(|member| Change::Add { member }), next)
        })
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        self.table.heap_bytes(samples, Cell::capacity)
    }

    fn defragment(&mut self, _: usize, cursor: u64, effort: &mut Effort) -> Option<u64> {
        self.table.defragment(cursor, effort, |cell, effort| _ = cell.defragment(effort))
    }

    fn into_debris(self) -> Debris {
        Box::new(self.table.into_items().map(drop))
    }

    #[inline]
    fn prefetch(&self, member: &[u8], stage: Stage) {
        self.table.prefetch(member, stage);
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(set: View<Self>, _: crate::keyspace::UnixMs) -> String {
        let mut members =
            Vec::from_iter(set.iter().map(|member| member.with_bytes(<[u8]>::to_vec)));
        members.sort();
        format!("{} {}", set.len(), members.join(&b' ').escape_ascii())
    }
}
