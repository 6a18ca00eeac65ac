//! Gets the slab's pages from the system, and gives them back.
//!
//! Huge pages are declined: the first touch of one can hold the loop for milliseconds, and the
//! kernel would refill in the background what we had given back.

use std::alloc::{self, GlobalAlloc, Layout, System};
use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};

pub(super) const PAGE_BYTES: usize = 128 << 10;
/// Address space is reserved in chunks of this size, aligned like a page, and never given back.
const CHUNK_BYTES: usize = 32 << 20;
const CHUNK_PAGES: usize = CHUNK_BYTES / PAGE_BYTES;

/// Pages are numbered from 0, in the order in which their chunks were reserved.
pub(super) struct Pages {
    chunks: Vec<NonNull<u8>>,
    /// Each chunk's address and first page, by address.
    by_address: Vec<(usize, usize)>,
    /// Unused pages that are resident.
    spare: Vec<usize>,
    /// Unused pages that take no memory.
    absent: Vec<usize>,
}

impl Pages {
    pub(super) const fn new() -> Self {
        Self { chunks: Vec::new(), by_address: Vec::new(), spare: Vec::new(), absent: Vec::new() }
    }

    pub(super) fn start(&self, page: usize) -> NonNull<u8> {
        // SAFETY: the offset is inside the chunk.
        unsafe { self.chunks[page / CHUNK_PAGES].add(page % CHUNK_PAGES * PAGE_BYTES) }
    }

    /// The page that holds `address`, if any does.
    #[inline]
    pub(super) fn find(&self, address: usize) -> Option<usize> {
        let after = self.by_address.partition_point(|chunk| chunk.0 <= address);
        let (start, first_page) = self.by_address[after.checked_sub(1)?];
        (address - start < CHUNK_BYTES).then(|| first_page + (address - start) / PAGE_BYTES)
    }

    pub(super) fn take(&mut self) -> usize {
        self.spare.pop().or_else(|| self.absent.pop()).unwrap_or_else(|| self.add_chunk())
    }

    pub(super) fn put_back(&mut self, page: usize) {
        self.spare.push(page);
    }

    /// Gives one spare page back to the system, and says whether there was one.
    pub(super) fn release(&mut self) -> bool {
        let Some(page) = self.spare.pop() else { return false };
        self.advise(page, 1, MmapAdvise::MADV_DONTNEED);
        self.absent.push(page);
        true
    }

    /// Reserves a chunk and returns its first page. The others count as absent.
    #[cold]
    fn add_chunk(&mut self) -> usize {
        let layout = Layout::from_size_align(CHUNK_BYTES, PAGE_BYTES)
            .expect("a page's size is a power of two");
        // SAFETY: the layout's size is not zero.
        let chunk = NonNull::new(unsafe { System.alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let first_page = self.chunks.len() * CHUNK_PAGES;
        self.chunks.push(chunk);
        self.by_address.push((chunk.addr().get(), first_page));
        self.by_address.sort_unstable();
        self.absent.extend((first_page + 1..first_page + CHUNK_PAGES).rev());
        self.advise(first_page, CHUNK_PAGES, MmapAdvise::MADV_NOHUGEPAGE);
        first_page
    }

    /// Advises the kernel about `count` unused pages. Advice that it does not take costs only
    /// speed or memory.
    fn advise(&self, first_page: usize, count: usize, advice: MmapAdvise) {
        let (start, len) = (self.start(first_page).cast(), count * PAGE_BYTES);
        // SAFETY: the pages are ours and unused, so nothing misses any bytes that are lost.
        if let Err(error) = unsafe { madvise(start, len, advice) } {
            log::debug!("{advice:?} was not taken: {error}");
        }
    }
}
