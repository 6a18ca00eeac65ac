//! Turns a collection into the edits that rebuild it, a chunk at a time.
//!
//! Each chunk is an edit of its own: the first creates the key, and the others add to it.

use std::marker::PhantomData;

use super::{Collection, Start, View};
use crate::codec::Coded;
use crate::keyspace::Entry;
use crate::keyspace::big::Big;
use crate::keyspace::edit::{self, Edit};

const CHUNK_BYTES: usize = 8 << 10;
/// How many members of a table are fetched at a time.
const STRIDE: usize = 16;

/// Takes the changes that rebuild a part of a value.
pub(crate) struct Chunk<'a, T> {
    out: &'a mut Vec<u8>,
    full_at: usize,
    of_type: PhantomData<T>,
}

impl<T: Collection> Chunk<'_, T> {
    #[inline]
    pub(crate) fn add(&mut self, change: T::Change<'_>) {
        change.encode(self.out);
    }

    /// Whether it is time to stop. For a packed value it never is.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.out.len() >= self.full_at
    }

    /// Adds a change for each member of a table from `cursor` on, until it is full. True when that
    /// was all. For `walk`, see [`crate::store::Table::walk`].
    pub(crate) fn add_table<'a, Changes: Iterator<Item = T::Change<'a>>>(
        &mut self,
        cursor: &mut TableCursor,
        walk: impl Fn(u64, usize) -> (Changes, Option<u64>),
    ) -> bool {
        loop {
            let (changes, next) = walk(cursor.hash, STRIDE);
            for change in changes.skip(cursor.saved) {
                if self.is_full() {
                    return false;
                }
                self.add(change);
                cursor.saved += 1;
            }
            let Some(hash) = next else { return true };
            *cursor = TableCursor { hash, saved: 0 };
        }
    }
}

/// How far the saving of a table has come. Long members make a chunk end inside a stride.
#[derive(Default)]
pub(crate) struct TableCursor {
    hash: u64,
    /// How many members of the stride that begins there are done.
    saved: usize,
}

impl TableCursor {
    pub(crate) fn is_at_start(&self) -> bool {
        self.hash == 0 && self.saved == 0
    }
}

/// A big value that is part saved. It must not change meanwhile, though its key may.
pub(crate) struct Saving {
    pub(in crate::keyspace) value: Big,
    next_chunk: Box<NextChunk>,
}

type NextChunk = dyn FnMut(&Big, &mut Vec<u8>) -> bool;

impl Saving {
    /// Appends the next edit to `out`. True if it was the last.
    pub(crate) fn advance(&mut self, out: &mut Vec<u8>) -> bool {
        (self.next_chunk)(&self.value, out)
    }
}

pub(super) fn begin<T: Collection>(
    entry: &Entry,
    database: usize,
    key: &[u8],
    out: &mut Vec<u8>,
) -> Option<Saving> {
    let (mut start, mut cursor) =
        (Start::Empty { deadline: entry.deadline() }, T::Cursor::default());
    let mut write = move |value: View<T>, key: &[u8], bytes: usize, out: &mut Vec<u8>| {
        let start = std::mem::replace(&mut start, Start::Existing);
        Edit::Changes { kind: T::KIND, start, changes: &[] }.encode(database, key, out);
        let changes_at = out.len();
        let mut chunk =
            Chunk { out, full_at: changes_at.saturating_add(bytes), of_type: PhantomData };
        let is_last = T::save(value, &mut cursor, &mut chunk);
        edit::end_changes(changes_at, out);
        is_last
    };
    let Some(value) = entry.share_big() else {
        assert!(write(View::Packed(entry.body()), key, usize::MAX, out), "it fits one chunk");
        return None;
    };
    // A long key must not outweigh the chunks that each repeat it.
    let (key, bytes) = (Box::<[u8]>::from(key), CHUNK_BYTES.max(key.len()));
    let next_chunk =
        move |value: &Big, out: &mut _| write(View::Big(value.get()), &key, bytes, out);
    Some(Saving { value, next_chunk: Box::new(next_chunk) })
}
