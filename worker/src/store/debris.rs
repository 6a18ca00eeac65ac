//! Frees what is too large to free in one go, a slice at a time.
//!
//! Each thread has its own heap of debris, as it has its own slab. Invariant: debris is cleared at
//! least as fast as new memory is taken, so it cannot pile up behind a busy client.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::memory;

/// How many pieces go at once, which is all of a small value.
const PIECES_AT_ONCE: usize = 64;
/// No piece is much smaller than this.
const PIECE_BYTES: usize = 8;

/// Something large. Each step of the iterator frees a small piece of it.
pub(crate) type Debris = Box<dyn Iterator<Item = ()>>;

thread_local! {
    static HEAP: RefCell<VecDeque<Debris>> = const { RefCell::new(VecDeque::new()) };
    /// The memory in use when the last slice left some debris. `None` during a slice.
    static USED_BYTES: Cell<Option<usize>> = const { Cell::new(Some(usize::MAX)) };
}

pub(crate) fn dispose(debris: Debris) {
    // At the thread's end the heap is gone, and the debris is dropped whole.
    if HEAP.try_with(|heap| heap.borrow_mut().push_back(debris)).is_ok()
        && let Some(before) = USED_BYTES.get()
    {
        clear(PIECES_AT_ONCE + memory::used_bytes().saturating_sub(before) / PIECE_BYTES);
    }
}

/// Frees up to `pieces`, and says whether more is left.
pub(crate) fn clear(mut pieces: usize) -> bool {
    USED_BYTES.set(None);
    // A piece may dispose of more, so the heap is not borrowed meanwhile.
    while pieces > 0
        && let Some(mut debris) = HEAP.with_borrow_mut(VecDeque::pop_back)
    {
        pieces -= debris.by_ref().take(pieces).count();
        if pieces == 0 {
            HEAP.with_borrow_mut(|heap| heap.push_front(debris));
        }
    }
    let is_left = HEAP.with_borrow(|heap| !heap.is_empty());
    USED_BYTES.set(Some(if is_left { memory::used_bytes() } else { usize::MAX }));
    is_left
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn nested_debris_goes_in_slices() {
        let alive = Rc::new(());
        let pieces =
            |count| -> Debris { Box::new(vec![alive.clone(); count].into_iter().map(drop)) };
        dispose(Box::new([pieces(1000), pieces(1000)].into_iter().map(dispose)));
        assert_eq!(Rc::strong_count(&alive), 1 + 2000 - (PIECES_AT_ONCE - 2));
        assert!(clear(1000));
        assert!(!clear(1000));
        assert_eq!(Rc::strong_count(&alive), 1);
    }
}
