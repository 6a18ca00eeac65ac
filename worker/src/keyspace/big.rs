//! The pointer from an entry to a value that has a structure of its own.
//!
//! A snapshot or an undo step may share it for a while. Invariant: at most one entry in the tables
//! has it, the value is changed only through that entry, and the others are used only by a
//! keyspace that lends out no value at the time. The last to let go hands the value to the debris.

use std::any::Any;
use std::cell::UnsafeCell;
use std::rc::Rc;

use super::types::Collection;
use crate::store::debris;

#[derive(Clone)]
pub(super) struct Big(Rc<dyn Any>);

/// The value, which is there until it is dropped.
struct Held<T: Collection>(UnsafeCell<Option<T>>);

impl Big {
    pub(super) fn new<T: Collection>(value: T) -> Self {
        Self(Rc::new(Held(UnsafeCell::new(Some(value)))))
    }

    #[inline]
    pub(super) fn address<T: Collection>(&self) -> *mut Option<T> {
        self.0.downcast_ref::<Held<T>>().expect("an entry's kind names its type").0.get()
    }

    pub(super) fn get<T: Collection>(&self) -> &T {
        // SAFETY: by the invariant, nothing changes the value while a sharer uses it.
        unsafe { &*self.address() }.as_ref().expect("a value is held until it is dropped")
    }

    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Collection> Drop for Held<T> {
    fn drop(&mut self) {
        if let Some(value) = self.0.get_mut().take() {
            debris::dispose(value.into_debris());
        }
    }
}
