//! Frees what is too large to free in one go, a slice at a time.
//!
//! Each thread has its own heap of debris, as it has its own slab. Invariant: debris is cleared as
//! fast as memory of its kind is taken, so it cannot pile up behind a busy client. The slab's cells
//! are a kind apart: one long string costs little to store, and must not be paid for with millions.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::{memory, slab};

/// How many pieces go at once, which is all of a small value.
const PIECES_AT_ONCE: usize = 64;
/// No piece is much smaller than this.
const PIECE_BYTES: usize = 8;

/// Something large. Each step of the iterator frees a small piece of it.
pub(crate) type Debris = Box<dyn Iterator<Item = ()>>;

/// Bytes in use.
#[derive(Clone, Copy)]
struct Level {
    total: usize,
    slab: usize,
}

impl Level {
    /// Nothing has to be made up for while there is no debris.
    const UNLIMITED: Self = Self { total: usize::MAX, slab: usize::MAX };

    fn now() -> Self {
        Self { total: memory::used_bytes(), slab: slab::used_bytes() }
    }
}

thread_local! {
    static HEAP: RefCell<VecDeque<Debris>> = const { RefCell::new(VecDeque::new()) };
    /// The memory in use when the last slice left some debris. `None` during a slice.
    static LEVEL: Cell<Option<Level>> = const { Cell::new(Some(Level::UNLIMITED)) };
}

pub(crate) fn dispose(debris: Debris) {
    // At the thread's end the heap is gone, and the debris is dropped whole.
    if HEAP.try_with(|heap| heap.borrow_mut().push_back(debris)).is_ok()
        && let Some(before) = LEVEL.get()
    {
        catch_up(before);
    }
}

/// Frees a few pieces, and then as much as has been taken since `before`.
fn catch_up(before: Level) {
    let start = Level::now();
    let taken =
        start.total.saturating_sub(before.total).max(start.slab.saturating_sub(before.slab));
    let floor = start.slab.min(before.slab);
    clear_while(|freed| {
        let now = Level::now();
        let is_behind = now.slab > floor || (now.slab == floor && now.total > before.total);
        freed < PIECES_AT_ONCE || (is_behind && freed < PIECES_AT_ONCE + taken / PIECE_BYTES)
    });
}

/// Frees up to `pieces`, and says whether more is left.
pub(crate) fn clear(pieces: usize) -> bool {
    clear_while(|freed| freed < pieces)
}

/// The same for as long as `goes_on`, which is told how many pieces have been freed.
fn clear_while(goes_on: impl Fn(usize) -> bool) -> bool {
    LEVEL.set(None);
    let mut freed = 0;
    // A piece may dispose of more, so the heap is not borrowed meanwhile.
    'slice: while let Some(mut debris) = HEAP.with_borrow_mut(VecDeque::pop_back) {
        while goes_on(freed) {
            if debris.next().is_none() {
                continue 'slice;
            }
            freed += 1;
        }
        HEAP.with_borrow_mut(|heap| heap.push_front(debris));
        break;
    }
    let is_left = HEAP.with_borrow(|heap| !heap.is_empty());
    LEVEL.set(Some(if is_left { Level::now() } else { Level::UNLIMITED }));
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

    const CELL_BYTES: usize = 16;

    fn cells(count: usize) -> Debris {
        let cells = (0..count).map(|_| crate::store::Cell::new([], &[0; CELL_BYTES - 2], &[]));
        Box::new(Vec::from_iter(cells).into_iter().map(drop))
    }

    #[test]
    fn a_long_string_is_not_paid_for_with_many_cells() {
        let [first, second] = [cells(10_000), cells(10_000)];
        dispose(first);
        let _string = crate::store::Cell::new([], b"key", &[&vec![0; 16 << 20]]);
        dispose(second);
        assert_eq!(slab::used_bytes(), (20_000 - 2 * PIECES_AT_ONCE) * CELL_BYTES);
    }

    #[test]
    fn debris_does_not_pile_up_while_more_is_made() {
        (0..20).for_each(|_| dispose(cells(10_000)));
        assert!(slab::used_bytes() <= 10_000 * CELL_BYTES);
    }
}
