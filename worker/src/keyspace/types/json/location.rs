//! The way from a document's root to one value in it.
//!
//! A location is a packed value for each step: a string for a member, an integer for an element,
//! and null for whichever child is last. Sorted by their bytes, locations put a value before what
//! is inside it, and elements in the order of their indexes.

use super::packed::{self, Item, Items, Kind};

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Name(&'a [u8]),
    Index(usize),
    Last,
}

impl<'a> Step<'a> {
    /// Extends a location by this step.
    #[inline]
    pub(crate) fn pack(self, location: &mut Vec<u8>) {
        match self {
            Self::Name(name) => packed::push(Kind::String, name, location),
            Self::Index(index) => packed::push_integer(index as i128, location),
            Self::Last => packed::push(Kind::Null, &[], location),
        }
    }

    #[inline]
    fn of(item: Item<'a>) -> Self {
        match item.kind {
            Kind::String => Self::Name(item.payload),
            Kind::Integer => Self::Index(item.integer() as usize),
            _ => Self::Last,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Location<'a>(pub(crate) &'a [u8]);

impl<'a> Location<'a> {
    #[inline]
    pub(super) fn steps(self) -> impl Iterator<Item = Step<'a>> {
        Items::new(self.0).map(Step::of)
    }

    /// How many containers the value is inside.
    #[inline]
    pub(crate) fn depth(self) -> usize {
        Items::new(self.0).count()
    }

    #[inline]
    pub(super) fn split_first(self) -> Option<(Step<'a>, Self)> {
        let first = Items::new(self.0).next()?;
        Some((Step::of(first), Self(&self.0[first.bytes.len()..])))
    }

    #[inline]
    pub(super) fn split_last(self) -> Option<(Self, Step<'a>)> {
        let last = Items::new(self.0).last()?;
        Some((Self(&self.0[..self.0.len() - last.bytes.len()]), Step::of(last)))
    }

    /// Whether bytes that cannot be trusted are a location.
    pub(super) fn is_sound(self) -> bool {
        let is_step = |item: Item| matches!(item.kind, Kind::String | Kind::Integer | Kind::Null);
        packed::count_sound(self.0, 0).is_some() && Items::new(self.0).all(is_step)
    }
}
