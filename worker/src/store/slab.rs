//! Allocates cells with almost no rounding.
//!
//! A general allocator has four size classes a doubling and so wastes a tenth of every entry, which
//! is more than the whole index costs. This one has 32, and no alignment.
//!
//! ```text
//! page (128 KiB, one class) | cell | free | cell | cell | never touched ...  |
//! ```
//!
//! Each thread has its own slab, so a cell must be freed by the thread that allocated it.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};

use super::pages::{PAGE_BYTES, Pages};

/// Larger cells come from the general allocator.
const MAX_CELL_BYTES: usize = 8 << 10;
/// A free cell holds the offset of the next free one.
const MIN_CELL_BYTES: usize = size_of::<u32>();
const CLASSES: usize = class_of(MAX_CELL_BYTES) + 1;
const NO_CELL: u32 = u32::MAX;

thread_local! {
    // Never dropped: access then needs no check, and cells may outlive other thread-locals.
    static SLAB: ManuallyDrop<RefCell<Slab>> = const { ManuallyDrop::new(RefCell::new(Slab::new())) };
}

/// The distance between size classes around `bytes`, as a power of two.
const fn step_bits(bytes: usize) -> u32 {
    ((bytes - 1) | 64).ilog2() - 5
}

const fn class_of(capacity: usize) -> usize {
    let step_bits = step_bits(capacity);
    (capacity >> step_bits) + 32 * (step_bits as usize - 1)
}

/// The bytes that a cell of `bytes` really occupies.
#[inline]
pub(super) fn capacity_for(bytes: usize) -> usize {
    let bytes = bytes.max(MIN_CELL_BYTES);
    let mask = (1 << step_bits(bytes)) - 1;
    (bytes + mask) & !mask
}

/// Allocates `capacity` uninitialised bytes, a number that came from [`capacity_for`].
#[inline]
pub(super) fn allocate(capacity: usize) -> NonNull<u8> {
    if capacity <= MAX_CELL_BYTES {
        return SLAB.with(|slab| slab.borrow_mut().allocate(capacity));
    }
    // SAFETY: the layout's size is not zero.
    or_abort(unsafe { alloc::alloc(large(capacity)) }, large(capacity))
}

/// Moves a cell to an allocation of `new_capacity`, keeping as many of its bytes as fit.
///
/// # Safety
/// As for [`free`].
pub(super) unsafe fn reallocate(
    cell: NonNull<u8>,
    capacity: usize,
    new_capacity: usize,
) -> NonNull<u8> {
    if capacity.min(new_capacity) > MAX_CELL_BYTES {
        // SAFETY: a cell this large came from the global allocator with this layout.
        let moved = unsafe { alloc::realloc(cell.as_ptr(), large(capacity), new_capacity) };
        return or_abort(moved, large(new_capacity));
    }
    let moved = allocate(new_capacity);
    // SAFETY: both cells are live, distinct, and at least as long as the bytes copied.
    unsafe {
        cell.copy_to_nonoverlapping(moved, capacity.min(new_capacity));
        free(cell, capacity);
    }
    moved
}

/// # Safety
/// This thread allocated `cell` with `capacity`, and nothing uses it afterwards.
#[inline]
pub(super) unsafe fn free(cell: NonNull<u8>, capacity: usize) {
    // SAFETY: the capacity tells which allocator the cell came from.
    unsafe {
        if capacity <= MAX_CELL_BYTES {
            SLAB.with(|slab| slab.borrow_mut().free(cell, capacity));
        } else {
            alloc::dealloc(cell.as_ptr(), large(capacity));
        }
    }
}

/// Bytes in this thread's live cells, but for those that the general allocator holds.
pub(crate) fn used_bytes() -> usize {
    SLAB.with(|slab| slab.borrow().used_bytes)
}

/// Bytes that have been handed out of the pages that are still in use, holes included.
#[cfg(test)]
pub(super) fn touched_bytes() -> usize {
    let touched = |page: &Page| if page.used_bytes > 0 { page.untouched as usize } else { 0 };
    SLAB.with(|slab| slab.borrow().pages.iter().map(touched).sum())
}

/// Returns one empty page to the system. False when none is left to return.
pub(crate) fn release_page() -> bool {
    SLAB.with(|slab| slab.borrow_mut().source.release())
}

/// Whether moving a live cell to a new one of its `capacity` would help to empty a page.
pub(super) fn is_worth_moving(cell: NonNull<u8>, capacity: usize) -> bool {
    capacity <= MAX_CELL_BYTES && SLAB.with(|slab| slab.borrow().is_worth_moving(cell, capacity))
}

fn large(capacity: usize) -> Layout {
    Layout::from_size_align(capacity, size_of::<usize>())
        .expect("a cell is far smaller than the address space")
}

fn or_abort(memory: *mut u8, layout: Layout) -> NonNull<u8> {
    NonNull::new(memory).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[derive(Clone, Copy)]
struct Page {
    start: NonNull<u8>,
    /// The offset of the first free cell.
    free: u32,
    /// The offset from which no cell has been handed out yet.
    untouched: u32,
    used_bytes: u32,
    /// Where the page stands in its class's list of open pages, unless it is full.
    rank: u32,
}

impl Page {
    fn is_full(&self, capacity: usize) -> bool {
        self.used_bytes as usize + capacity > PAGE_BYTES
    }
}

struct Slab {
    pages: Vec<Page>,
    /// For each class, the pages with room. Cells come from the last.
    open: [Vec<usize>; CLASSES],
    source: Pages,
    used_bytes: usize,
}

impl Slab {
    const fn new() -> Self {
        Self {
            pages: Vec::new(),
            open: [const { Vec::new() }; CLASSES],
            source: Pages::new(),
            used_bytes: 0,
        }
    }

    #[inline]
    fn allocate(&mut self, capacity: usize) -> NonNull<u8> {
        let class = class_of(capacity);
        let number = self.open[class].last().copied().unwrap_or_else(|| self.open_page(class));
        let page = &mut self.pages[number];
        let reused = page.free != NO_CELL;
        let offset = if reused { page.free } else { page.untouched };
        // SAFETY: an open page has room, in its free list or else past `untouched`.
        let cell = unsafe { page.start.add(offset as usize) };
        if reused {
            // SAFETY: `free` wrote the link when the cell joined the list.
            page.free = unsafe { cell.cast::<u32>().read_unaligned() };
        } else {
            page.untouched += capacity as u32;
        }
        page.used_bytes += capacity as u32;
        if page.is_full(capacity) {
            self.open[class].pop();
        }
        self.used_bytes += capacity;
        cell
    }

    /// # Safety
    /// `cell` is a live cell of this slab, with this capacity.
    #[inline]
    unsafe fn free(&mut self, cell: NonNull<u8>, capacity: usize) {
        let number = self.source.containing(cell.addr().get());
        let (page, open) = (&mut self.pages[number], &mut self.open[class_of(capacity)]);
        if page.is_full(capacity) {
            page.rank = open.len() as u32;
            open.push(number);
        }
        // SAFETY: the cell is ours again, and no cell is shorter than a link.
        unsafe { cell.cast::<u32>().write_unaligned(page.free) };
        page.free = (cell.addr().get() % PAGE_BYTES) as u32;
        page.used_bytes -= capacity as u32;
        self.used_bytes -= capacity;
        if page.used_bytes == 0 {
            let rank = page.rank;
            open.swap_remove(rank as usize);
            if let Some(&moved) = open.get(rank as usize) {
                self.pages[moved].rank = rank;
            }
            self.source.put_back(number);
        }
    }

    fn open_page(&mut self, class: usize) -> usize {
        let number = self.source.take();
        let start = self.source.start(number);
        let page = Page { start, free: NO_CELL, untouched: 0, used_bytes: 0, rank: 0 };
        if self.pages.len() <= number {
            self.pages.resize(number + 1, page);
        }
        self.pages[number] = page;
        self.open[class].push(number);
        number
    }

    fn is_worth_moving(&self, cell: NonNull<u8>, capacity: usize) -> bool {
        let number = self.source.containing(cell.addr().get());
        let is_sparse = (self.pages[number].used_bytes as usize) < PAGE_BYTES * 7 / 8;
        is_sparse && self.open[class_of(capacity)].last() != Some(&number)
    }
}

/// Lets a collection keep its array in the slab. The marker keeps it on its thread.
#[derive(Clone, Copy, Default)]
pub(crate) struct InSlab(PhantomData<*const ()>);

impl InSlab {
    /// Pages are aligned, so cells are too when their capacity is a multiple of the alignment.
    fn capacity_for(layout: Layout) -> usize {
        assert!(layout.align() <= size_of::<usize>(), "slab arrays hold words");
        capacity_for(layout.pad_to_align().size())
    }
}

// SAFETY: a cell stays valid until it is freed, and every `InSlab` of a thread is the same slab.
unsafe impl Allocator for InSlab {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let cell = match layout.size() {
            0 => NonNull::<usize>::dangling().cast(),
            _ => allocate(Self::capacity_for(layout)),
        };
        Ok(NonNull::slice_from_raw_parts(cell, layout.size()))
    }

    unsafe fn deallocate(&self, cell: NonNull<u8>, layout: Layout) {
        // An empty box comes here too, though it may never have been allocated.
        if layout.size() > 0 {
            // SAFETY: the caller got the cell from `allocate` with this layout.
            unsafe { free(cell, Self::capacity_for(layout)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_capacity_has_a_class_of_its_own_and_wastes_little() {
        let mut capacities = [None; CLASSES];
        for bytes in MIN_CELL_BYTES..=MAX_CELL_BYTES {
            let capacity = capacity_for(bytes);
            assert!((bytes..=bytes + 1.max(bytes / 32)).contains(&capacity));
            assert_eq!(*capacities[class_of(capacity)].get_or_insert(capacity), capacity);
        }
    }

    #[test]
    fn pages_are_released_once_their_last_cell_is_freed() {
        let per_page = PAGE_BYTES / 100;
        let mut cells: Vec<_> = (0..10 * per_page).map(|_| allocate(100)).collect();
        assert_eq!(used_bytes(), 100 * cells.len());
        assert!(!release_page());

        fastrand::Rng::with_seed(1).shuffle(&mut cells);
        // SAFETY: each cell was allocated above with this capacity.
        cells.into_iter().for_each(|cell| unsafe { free(cell, 100) });
        assert_eq!(used_bytes(), 0);
        assert_eq!(std::iter::repeat_with(release_page).take_while(|more| *more).count(), 10);
    }

    #[test]
    fn an_empty_box_takes_and_frees_no_cell() {
        use allocator_api2::boxed::Box;
        drop((Box::<[u8], InSlab>::from(&[][..]), Box::new_in((), InSlab::default())));
        assert_eq!(used_bytes(), 0);
    }
}
