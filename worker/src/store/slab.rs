//! Allocates cells with almost no rounding.
//!
//! A general allocator has four size classes a doubling and so wastes a tenth of every entry, which
//! is more than the whole index costs. This one has 32, and no alignment.
//!
//! ```text
//! page (128 KiB, one class) | cell | free | cell | cell | never touched ...  |
//! ```
//!
//! A class keeps its pages with room in a stack, and fills the top one. If its free cells add up to
//! so many pages, that many at the bottom are *surplus*: their cells would fit in the others.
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

/// A sanitizer cannot see the cells of a page, so for the fuzzer each is an allocation of its own.
const IS_BYPASSED: bool = cfg!(fuzzing);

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

#[inline]
fn is_paged(capacity: usize) -> bool {
    capacity <= MAX_CELL_BYTES && !IS_BYPASSED
}

/// Allocates `capacity` uninitialised bytes, a number that came from [`capacity_for`].
#[inline]
pub(super) fn allocate(capacity: usize) -> NonNull<u8> {
    if is_paged(capacity) {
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
    if !is_paged(capacity.min(new_capacity)) {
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
        if is_paged(capacity) {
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

/// Bytes that no cell takes, in the pages that are in use.
#[inline]
pub(crate) fn vacant_bytes() -> usize {
    SLAB.with(|slab| {
        let slab = slab.borrow();
        slab.used_pages * PAGE_BYTES - slab.used_bytes
    })
}

/// The part of [`vacant_bytes`] that moving cells could give back.
pub(crate) fn surplus_bytes() -> usize {
    SLAB.with(|slab| slab.borrow().classes.iter().map(Class::surplus_pages).sum::<usize>())
        * PAGE_BYTES
}

/// The capacity of the live allocation at `address`, if it is a cell on a surplus page. A new cell
/// of that capacity would not be. The cell itself is not read.
#[inline]
pub(super) fn stranded_bytes(address: usize) -> Option<usize> {
    if IS_BYPASSED {
        // So that defragmenting moves everything.
        return Some(MIN_CELL_BYTES);
    }
    SLAB.with(|slab| slab.borrow().stranded_bytes(address))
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
    capacity: u32,
    /// Where the page stands in its class's list of open pages, unless it is full.
    rank: u32,
}

impl Page {
    fn is_full(&self, capacity: usize) -> bool {
        self.used_bytes as usize + capacity > PAGE_BYTES
    }
}

struct Class {
    /// The pages with room. Cells come from the last.
    open: Vec<usize>,
    free_cells: usize,
    cells_per_page: usize,
}

impl Class {
    fn surplus_pages(&self) -> usize {
        self.free_cells / self.cells_per_page
    }

    #[inline]
    fn is_surplus(&self, page: &Page) -> bool {
        (page.rank as usize + 1) * self.cells_per_page <= self.free_cells
    }
}

struct Slab {
    pages: Vec<Page>,
    classes: [Class; CLASSES],
    source: Pages,
    used_bytes: usize,
    used_pages: usize,
}

impl Slab {
    const fn new() -> Self {
        Self {
            pages: Vec::new(),
            classes: [const { Class { open: Vec::new(), free_cells: 0, cells_per_page: 1 } };
                CLASSES],
            source: Pages::new(),
            used_bytes: 0,
            used_pages: 0,
        }
    }

    #[inline]
    fn allocate(&mut self, capacity: usize) -> NonNull<u8> {
        let class = class_of(capacity);
        let top = self.classes[class].open.last().copied();
        let number = top.unwrap_or_else(|| self.open_page(capacity));
        let (page, class) = (&mut self.pages[number], &mut self.classes[class]);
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
            class.open.pop();
        }
        class.free_cells -= 1;
        self.used_bytes += capacity;
        cell
    }

    /// # Safety
    /// `cell` is a live cell of this slab, with this capacity.
    #[inline]
    unsafe fn free(&mut self, cell: NonNull<u8>, capacity: usize) {
        let number = self.source.find(cell.addr().get()).expect("a small cell lies in a page");
        let (page, class) = (&mut self.pages[number], &mut self.classes[class_of(capacity)]);
        if page.is_full(capacity) {
            page.rank = class.open.len() as u32;
            class.open.push(number);
        }
        class.free_cells += 1;
        // SAFETY: the cell is ours again, and no cell is shorter than a link.
        unsafe { cell.cast::<u32>().write_unaligned(page.free) };
        page.free = (cell.addr().get() % PAGE_BYTES) as u32;
        page.used_bytes -= capacity as u32;
        self.used_bytes -= capacity;
        if page.used_bytes == 0 {
            self.close_page(number);
        }
    }

    fn open_page(&mut self, capacity: usize) -> usize {
        let number = self.source.take();
        let start = self.source.start(number);
        let page = Page {
            start,
            free: NO_CELL,
            untouched: 0,
            used_bytes: 0,
            capacity: capacity as u32,
            rank: 0,
        };
        if self.pages.len() <= number {
            self.pages.resize(number + 1, page);
        }
        self.pages[number] = page;
        let class = &mut self.classes[class_of(capacity)];
        class.open.push(number);
        class.cells_per_page = PAGE_BYTES / capacity;
        class.free_cells += class.cells_per_page;
        self.used_pages += 1;
        number
    }

    fn close_page(&mut self, number: usize) {
        let Page { rank, capacity, .. } = self.pages[number];
        let (rank, class) = (rank as usize, &mut self.classes[class_of(capacity as usize)]);
        // It leaves by way of the last surplus place, so that the other surplus pages stay so.
        let exit = rank.max(class.surplus_pages() - 1);
        class.open.swap(rank, exit);
        class.open.swap_remove(exit);
        for rank in [rank, exit] {
            if let Some(&moved) = class.open.get(rank) {
                self.pages[moved].rank = rank as u32;
            }
        }
        class.free_cells -= class.cells_per_page;
        self.used_pages -= 1;
        self.source.put_back(number);
    }

    #[inline]
    fn stranded_bytes(&self, address: usize) -> Option<usize> {
        let page = &self.pages[self.source.find(address)?];
        let capacity = page.capacity as usize;
        // Which of the two holds is hard to predict, and both seldom do.
        (!page.is_full(capacity) & self.classes[class_of(capacity)].is_surplus(page))
            .then_some(capacity)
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
    fn one_round_of_moves_empties_every_surplus_page_and_moves_little_else() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut cells: Vec<_> = (0..50 * (PAGE_BYTES / 100)).map(|_| allocate(100)).collect();
        rng.shuffle(&mut cells);
        // SAFETY: each cell was allocated above with this capacity.
        cells.drain(..cells.len() / 10).for_each(|cell| unsafe { free(cell, 100) });
        assert_eq!(surplus_bytes(), 5 * PAGE_BYTES);

        let stranded = cells.iter().filter(|cell| stranded_bytes(cell.addr().get()).is_some());
        // SAFETY: likewise, and the old address is not used again.
        let moved = Vec::from_iter(stranded.map(|&cell| unsafe { reallocate(cell, 100, 100) }));
        assert_eq!(surplus_bytes(), 0);
        assert!(moved.len() < cells.len() / 8, "{}", moved.len());
    }

    #[test]
    fn an_empty_box_takes_and_frees_no_cell() {
        use allocator_api2::boxed::Box;
        drop((Box::<[u8], InSlab>::from(&[][..]), Box::new_in((), InSlab::default())));
        assert_eq!(used_bytes(), 0);
    }
}
