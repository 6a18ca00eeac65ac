//! Gets the slab's pages from the system, and gives them back.
//!
//! Random lookups in a large table are slowed more by misses in the processor's address cache than
//! by misses in its data cache, so pages are taken a huge page at a time. Only that one fault may
//! use a huge page: otherwise the kernel would refill, in the background, what we had given back.

use std::alloc::{self, GlobalAlloc, Layout, System};
use std::collections::BTreeSet;
use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};

pub(super) const PAGE_BYTES: usize = 128 << 10;
/// Address space is reserved in chunks of this size and alignment, and never given back.
const CHUNK_BYTES: usize = 32 << 20;
const CHUNK_PAGES: usize = CHUNK_BYTES / PAGE_BYTES;
const HUGE_PAGES: usize = (2 << 20) / PAGE_BYTES;
/// A shard with less data than this stays small by not using huge pages.
const SMALL_PAGES: usize = 2 * HUGE_PAGES;

/// Pages are numbered from 0, in the order in which their chunks were reserved.
pub(super) struct Pages {
    chunks: Vec<NonNull<u8>>,
    /// Each chunk's address and first page, by address.
    by_address: Vec<(usize, usize)>,
    /// Unused pages that are resident.
    spare: Vec<usize>,
    /// Unused pages that take no memory.
    absent: BTreeSet<usize>,
}

impl Pages {
    pub(super) const fn new() -> Self {
        Self {
            chunks: Vec::new(),
            by_address: Vec::new(),
            spare: Vec::new(),
            absent: BTreeSet::new(),
        }
    }

    pub(super) fn start(&self, page: usize) -> NonNull<u8> {
        // SAFETY: the offset is inside the chunk.
        unsafe { self.chunks[page / CHUNK_PAGES].add(page % CHUNK_PAGES * PAGE_BYTES) }
    }

    /// The page that holds `address`, which must lie in one.
    #[inline]
    pub(super) fn containing(&self, address: usize) -> usize {
        let (start, first_page) =
            self.by_address[self.by_address.partition_point(|chunk| chunk.0 <= address) - 1];
        first_page + (address - start) / PAGE_BYTES
    }

    /// An unused page. `in_use_bytes` says how much the slab holds already.
    pub(super) fn take(&mut self, in_use_bytes: usize) -> usize {
        if let Some(page) = self.spare.pop() {
            return page;
        }
        let page = self.absent.pop_first().unwrap_or_else(|| self.add_chunk());
        let rest = page + 1..page + HUGE_PAGES;
        let starts_huge_page = page.is_multiple_of(HUGE_PAGES)
            && self.absent.range(rest.clone()).count() == rest.len();
        if starts_huge_page && in_use_bytes >= SMALL_PAGES * PAGE_BYTES {
            self.advise(page, HUGE_PAGES, MmapAdvise::MADV_HUGEPAGE);
            // SAFETY: the page is ours and unused.
            unsafe { self.start(page).write_volatile(0) };
            self.advise(page, HUGE_PAGES, MmapAdvise::MADV_NOHUGEPAGE);
            self.spare.extend(rest.rev().inspect(|page| _ = self.absent.remove(page)));
        }
        page
    }

    pub(super) fn put_back(&mut self, page: usize) {
        self.spare.push(page);
    }

    /// Gives one spare page back to the system, and says whether there was one. While `is_busy`,
    /// the rest of the newest huge page is kept, since giving back part of it would break it up.
    pub(super) fn release(&mut self, is_busy: bool) -> bool {
        let kept = if is_busy { HUGE_PAGES } else { 0 };
        let Some(page) = (self.spare.len() > kept).then(|| self.spare.pop()).flatten() else {
            return false;
        };
        self.advise(page, 1, MmapAdvise::MADV_DONTNEED);
        self.absent.insert(page)
    }

    /// Reserves a chunk and returns its first page. The others count as absent.
    #[cold]
    fn add_chunk(&mut self) -> usize {
        let layout =
            Layout::from_size_align(CHUNK_BYTES, CHUNK_BYTES).expect("the size is a power of two");
        // SAFETY: the layout's size is not zero.
        let chunk = NonNull::new(unsafe { System.alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let first_page = self.chunks.len() * CHUNK_PAGES;
        self.chunks.push(chunk);
        self.by_address.push((chunk.addr().get(), first_page));
        self.by_address.sort_unstable();
        self.absent.extend(first_page + 1..first_page + CHUNK_PAGES);
        self.advise(first_page, CHUNK_PAGES, MmapAdvise::MADV_NOHUGEPAGE);
        first_page
    }

    /// Advises the kernel about `count` unused pages. Advice that it does not take costs only
    /// speed or memory.
    fn advise(&self, first_page: usize, count: usize, advice: MmapAdvise) {
        // SAFETY: the pages are ours and unused, so nothing misses any bytes that are lost.
        if let Err(error) =
            unsafe { madvise(self.start(first_page).cast(), count * PAGE_BYTES, advice) }
        {
            log::debug!("{advice:?} was not taken: {error}");
        }
    }
}
