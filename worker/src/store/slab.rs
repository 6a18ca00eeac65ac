//! Allocates cells with almost no rounding.
//!
//! A general allocator has four size classes a doubling and so wastes a tenth of every entry, which
//! is more than the whole index costs. This one has 32, and no alignment.
//!
//! ```text
//! chunk (32 MiB, aligned)   | first page's number | page | page | ... | page |
//! page (128 KiB, one class) | cell | free | cell | cell | never touched ...  |
//! ```
//!
//! Each thread has its own slab, so a cell must be freed by the thread that allocated it.

use std::alloc::{self, GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};

const CHUNK_BYTES: usize = 32 << 20;
const PAGE_BYTES: usize = 128 << 10;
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

/// Returns one empty page to the system. False when none is left to return.
pub(crate) fn release_page() -> bool {
    SLAB.with(|slab| slab.borrow_mut().release_page())
}

fn large(capacity: usize) -> Layout {
    Layout::array::<u8>(capacity).expect("a cell is far smaller than the address space")
}

fn or_abort(memory: *mut u8, layout: Layout) -> NonNull<u8> {
    NonNull::new(memory).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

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
    /// Pages without cells that are still resident.
    empty: Vec<usize>,
    /// Pages that take no memory.
    released: Vec<usize>,
    used_bytes: usize,
}

impl Slab {
    const fn new() -> Self {
        Self {
            pages: Vec::new(),
            open: [const { Vec::new() }; CLASSES],
            empty: Vec::new(),
            released: Vec::new(),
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
        let in_chunk = cell.addr().get() % CHUNK_BYTES;
        // SAFETY: chunks are aligned to their size, never freed, and start with this number.
        let first_page = unsafe { cell.sub(in_chunk).cast::<usize>().read() };
        let number = first_page + in_chunk / PAGE_BYTES - 1;
        let (page, open) = (&mut self.pages[number], &mut self.open[class_of(capacity)]);
        if page.is_full(capacity) {
            page.rank = open.len() as u32;
            open.push(number);
        }
        // SAFETY: the cell is ours again, and no cell is shorter than a link.
        unsafe { cell.cast::<u32>().write_unaligned(page.free) };
        page.free = (in_chunk % PAGE_BYTES) as u32;
        page.used_bytes -= capacity as u32;
        self.used_bytes -= capacity;
        if page.used_bytes == 0 {
            let rank = page.rank;
            open.swap_remove(rank as usize);
            if let Some(&moved) = open.get(rank as usize) {
                self.pages[moved].rank = rank;
            }
            self.empty.push(number);
        }
    }

    fn open_page(&mut self, class: usize) -> usize {
        let spare = self.empty.pop().or_else(|| self.released.pop());
        let number = spare.unwrap_or_else(|| self.add_chunk());
        let page = &mut self.pages[number];
        (page.free, page.untouched, page.rank) = (NO_CELL, 0, 0);
        self.open[class].push(number);
        number
    }

    /// Reserves a chunk and returns its first page. The others count as released.
    #[cold]
    fn add_chunk(&mut self) -> usize {
        let layout = const { Layout::from_size_align(CHUNK_BYTES, CHUNK_BYTES) }
            .expect("the chunk size is a power of two");
        // SAFETY: the layout's size is not zero.
        let chunk = or_abort(unsafe { System.alloc(layout) }, layout);
        let first_page = self.pages.len();
        // SAFETY: the chunk is fresh and aligned, and its first page's worth holds no cells.
        unsafe { chunk.cast::<usize>().write(first_page) };
        self.pages.extend((PAGE_BYTES..CHUNK_BYTES).step_by(PAGE_BYTES).map(|offset| {
            // SAFETY: the offset is inside the chunk.
            let start = unsafe { chunk.add(offset) };
            Page { start, free: NO_CELL, untouched: 0, used_bytes: 0, rank: 0 }
        }));
        self.released.extend((first_page + 1..self.pages.len()).rev());
        first_page
    }

    fn release_page(&mut self) -> bool {
        let Some(number) = self.empty.pop() else { return false };
        // SAFETY: the page is ours and holds no cell, so nothing reads the bytes that are lost.
        let advised = unsafe {
            madvise(self.pages[number].start.cast(), PAGE_BYTES, MmapAdvise::MADV_DONTNEED)
        };
        if let Err(error) = advised {
            log::debug!("an empty page stays resident: {error}");
        }
        self.released.push(number);
        true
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
}
