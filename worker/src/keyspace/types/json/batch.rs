//! Changes that are worked out while a document is read, and made together afterwards.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Change, Json};
use crate::codec::{Coded, Decoder};
use crate::keyspace::types::Editor;

#[derive(Default)]
pub(crate) struct Batch {
    bytes: Vec<u8>,
    starts: SmallVec<[usize; 2]>,
}

impl Batch {
    /// Adds a change, and says how many bytes it will take in the log.
    #[inline]
    pub(crate) fn add(&mut self, change: Change) -> usize {
        let start = self.bytes.len();
        self.bytes.reserve(64);
        self.starts.push(start);
        change.encode(&mut self.bytes);
        self.bytes.len() - start
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    /// Orders the changes so that none moves or replaces what a later one refers to: inner values
    /// and later elements go first. Of several in one place, only the first is kept.
    #[inline]
    pub(crate) fn order_backwards(&mut self) {
        let place = |start: usize| match decode(&self.bytes[start..]) {
            Change::Splice { at, index, .. } => (at, index),
            change => (change.at().0, 0),
        };
        self.starts.sort_by_cached_key(|&start| Reverse(place(start)));
        self.starts.dedup_by_key(|&mut start| place(start));
    }
}

impl Editor<'_, Json> {
    /// Makes changes that each fit what those before it leave.
    pub(crate) fn make_all(&mut self, batch: Batch) {
        self.foresee(batch.bytes.len());
        batch.starts.iter().for_each(|&start| self.make(decode(&batch.bytes[start..])));
    }
}

#[inline]
fn decode(bytes: &[u8]) -> Change<'_> {
    Change::decode(&mut Decoder(bytes)).expect("the batch encoded it")
}
