//! What a tree holds: a name and its weight in one cell.

use crate::store::{Cell, Effort, Item, Wrapper, prefetch};

/// A place in a tree's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<'a> {
    pub(crate) weight: u64,
    pub(crate) name: &'a [u8],
}

pub(crate) struct Weighted(Cell<8>);

impl Weighted {
    #[inline]
    pub(crate) fn new(Key { weight, name }: Key) -> Self {
        Self(Cell::new(weight.to_ne_bytes(), name, &[]))
    }

    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        u64::from_ne_bytes(self.0.meta().each_ref().map(|byte| byte.get()))
    }

    /// The cell stays where it is.
    #[inline]
    pub(crate) fn set_weight(&mut self, weight: u64) {
        self.0.meta().iter().zip(weight.to_ne_bytes()).for_each(|(byte, value)| byte.set(value));
    }

    #[inline]
    pub(crate) fn order(&self) -> Key<'_> {
        Key { weight: self.weight(), name: self.key() }
    }

    /// Whether both lead to one cell, whatever their tags.
    #[inline]
    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.0.meta(), other.0.meta())
    }

    /// See [`Cell::defragment`].
    #[inline]
    pub(super) fn defragment(&mut self, effort: &mut Effort) -> bool {
        self.0.defragment(effort)
    }

    /// The memory that the cell takes.
    pub(crate) fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl Wrapper for Weighted {
    fn inner(&self) -> &impl Item {
        &self.0
    }

    fn inner_mut(&mut self) -> &mut impl Item {
        &mut self.0
    }

    /// Names are mostly short, and are fetched by the dozen, so no line is asked for in vain.
    #[inline]
    fn fetch(&self) {
        let start = self.0.meta().as_ptr();
        prefetch(start);
        prefetch(start.wrapping_add(24));
    }
}
