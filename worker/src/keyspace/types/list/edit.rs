//! A list's primitive edits. Indices and counts must lie in the list, which `apply` checks for
//! stored ones.

use super::run::{Laces, Run};
use super::{End, List, packed};
use crate::codec::{Malformed, coded};
use crate::keyspace::types::{Body, Editor, Recorder, View};

coded! {
    enum Change<'a> {
        1 => PushFront { item: &'a [u8] },
        2 => PushBack { item: &'a [u8] },
        3 => PopFront { count: usize },
        4 => PopBack { count: usize },
        5 => Set { index: usize, item: &'a [u8] },
        6 => Insert { index: usize, item: &'a [u8] },
        /// Removes the item at `index` and the next ones that equal it, `count` in all.
        7 => Remove { index: usize, count: usize },
        8 => Trim { front: usize, back: usize },
    }
}

impl<'a> Change<'a> {
    #[inline]
    fn push(end: End, item: &'a [u8]) -> Self {
        if end == End::Front { Self::PushFront { item } } else { Self::PushBack { item } }
    }

    #[inline]
    fn pop(end: End, count: usize) -> Self {
        if end == End::Front { Self::PopFront { count } } else { Self::PopBack { count } }
    }
}

impl Editor<'_, List> {
    #[inline]
    pub(crate) fn push(&mut self, end: End, item: &[u8]) {
        let laces = Laces::of(item);
        let (body, mut record) = self.parts_with_room(0, laces.with(item));
        record.change(Change::push(end, item));
        match body {
            Body::Packed(mut packed) => {
                let index = end.span(0, packed::run(&packed).count).start;
                packed::insert(&mut packed, index, laces.with(item));
            }
            Body::Big(chain) => {
                record.inverse(Change::pop(end, 1));
                chain.push(end, laces.with(item));
            }
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self, end: End, count: usize) {
        if count > 0 {
            let (mut body, mut record) = self.parts();
            record.change(Change::pop(end, count));
            cut(&mut body, &mut record, end, count);
        }
    }

    /// Removes so many items at each end.
    pub(crate) fn trim(&mut self, front: usize, back: usize) {
        if front + back > 0 {
            let (mut body, mut record) = self.parts();
            record.change(Change::Trim { front, back });
            for (end, count) in [(End::Front, front), (End::Back, back)] {
                cut(&mut body, &mut record, end, count);
            }
        } else if self.exists() {
            self.restate(Change::Trim { front, back });
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, index: usize, item: &[u8]) {
        let laces = Laces::of(item);
        let (body, mut record) = self.parts_with_room(1, laces.with(item));
        record.change(Change::Set { index, item });
        match body {
            Body::Packed(mut packed) => packed::replace(&mut packed, index, laces.with(item)),
            Body::Big(chain) => {
                if record.wants_inverses() {
                    record.inverse(Change::Set { index, item: View::Big(&*chain).item(index) });
                }
                chain.replace(index, laces.with(item));
            }
        }
    }

    pub(crate) fn insert(&mut self, index: usize, item: &[u8]) {
        let laces = Laces::of(item);
        let (body, mut record) = self.parts_with_room(0, laces.with(item));
        record.change(Change::Insert { index, item });
        match body {
            Body::Packed(mut packed) => packed::insert(&mut packed, index, laces.with(item)),
            Body::Big(chain) => {
                record.inverse(Change::Remove { index, count: 1 });
                chain.insert(index, laces.with(item));
            }
        }
    }

    /// Removes the `most` items nearest to `end` that equal `item`, and says how many there were.
    pub(crate) fn remove(&mut self, item: &[u8], end: End, most: usize) -> usize {
        let list = self.view();
        let mut indices = Vec::from_iter(list.find(item, 0..list.len(), end).take(most));
        if end == End::Back {
            indices.reverse();
        }
        self.remove_equals(&indices);
        indices.len()
    }

    /// `indices` ascend, and between them stands no other item that equals theirs.
    fn remove_equals(&mut self, indices: &[usize]) {
        let Some(&index) = indices.first() else { return };
        let (body, mut record) = self.parts();
        record.change(Change::Remove { index, count: indices.len() });
        let last_first = indices.iter().copied().rev();
        match body {
            Body::Packed(mut packed) => {
                last_first.for_each(|index| packed::remove(&mut packed, index..index + 1));
            }
            Body::Big(chain) => {
                let item = View::Big(&*chain).item(index);
                last_first.for_each(|index| record.inverse(Change::Insert { index, item }));
                chain.remove(indices);
            }
        }
    }

    /// The list and its recorder, made big if `item` in place of `replaced` items would not fit.
    #[inline]
    fn parts_with_room(
        &mut self,
        replaced: usize,
        item: Run,
    ) -> (Body<'_, List>, Recorder<'_, List>) {
        let limits = self.limits();
        match self.parts() {
            (Body::Packed(packed), record)
                if !packed::fits(packed::run(&packed), replaced, item, limits) =>
            {
                let chain = List::of(packed::run(&packed));
                (Body::Big(packed.grow_into(chain)), record)
            }
            parts => parts,
        }
    }

    pub(super) fn apply(&mut self, change: Change) -> Result<(), Malformed> {
        let len = || self.view().len();
        match change {
            Change::PushFront { item } => self.push(End::Front, item),
            Change::PushBack { item } => self.push(End::Back, item),
            Change::PopFront { count } if count <= len() => self.pop(End::Front, count),
            Change::PopBack { count } if count <= len() => self.pop(End::Back, count),
            Change::Set { index, item } if index < len() => self.set(index, item),
            Change::Insert { index, item } if index <= len() => self.insert(index, item),
            Change::Trim { front, back } if front.saturating_add(back) <= len() => {
                self.trim(front, back)
            }
            Change::Remove { index, count } if index < len() => {
                let list = self.view();
                let equals = list.find(list.item(index), index..list.len(), End::Front);
                let indices = Vec::from_iter(equals.take(count));
                if indices.len() < count {
                    return Err(Malformed::MISFIT);
                }
                self.remove_equals(&indices);
            }
            _ => return Err(Malformed::MISFIT),
        }
        Ok(())
    }
}

#[inline]
fn cut(body: &mut Body<List>, record: &mut Recorder<List>, end: End, count: usize) {
    match body {
        _ if count == 0 => {}
        Body::Packed(packed) => packed::remove(packed, end.span(count, packed::run(packed).count)),
        Body::Big(chain) => {
            if record.wants_inverses() {
                let mut items = View::Big(&**chain).items(end.span(count, chain.len()));
                while let Some(item) = end.next(&mut items) {
                    record.inverse(Change::push(end, item));
                }
            }
            chain.pop(end, count);
        }
    }
}
