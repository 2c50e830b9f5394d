//! Ways to notice an access outside an allocation. A sanitizer would not, since it cannot see into translated code.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const MARGIN: usize = 256;
static FILLER: AtomicU8 = AtomicU8::new(0);

/// An allocator that puts a margin on both sides of everything, and so around registers, LDS and scratch memory. A
/// write to a margin aborts when the block is freed. A read shows as a result that depends on the filler.
pub struct Margins;

impl Margins {
    /// Changes what later margins hold.
    pub fn fill_with(filler: u8) {
        FILLER.store(filler, Relaxed);
    }

    /// The size of each margin, and the block that has both.
    fn around(layout: Layout) -> Option<(usize, Layout)> {
        let margin = MARGIN.max(layout.align());
        Some((margin, Layout::from_size_align(layout.size().checked_add(2 * margin)?, layout.align()).ok()?))
    }

    fn take(layout: Layout, allocate: impl FnOnce(Layout) -> *mut u8) -> Option<NonNull<u8>> {
        let (margin, whole) = Self::around(layout)?;
        let (block, filler) = (NonNull::new(allocate(whole))?, FILLER.load(Relaxed));
        // SAFETY: the block has room for both margins.
        unsafe {
            block.write_bytes(filler, margin);
            block.add(margin + layout.size()).write_bytes(filler, margin);
            Some(block.add(margin))
        }
    }
}

// SAFETY: each block is the system's, and is given out from an offset that keeps its alignment.
unsafe impl GlobalAlloc for Margins {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: margins make the size more than zero.
        Self::take(layout, |whole| unsafe { System.alloc(whole) }).map_or(null_mut(), NonNull::as_ptr)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        Self::take(layout, |whole| unsafe { System.alloc_zeroed(whole) }).map_or(null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `take` made this block from the same layout.
        unsafe {
            let (margin, whole) = Self::around(layout).unwrap_unchecked();
            let [before, after] = [start.sub(MARGIN), start.add(layout.size())].map(|at| &*at.cast::<[u8; MARGIN]>());
            if before != after || before[1..] != before[..MARGIN - 1] {
                std::process::abort();
            }
            System.dealloc(start.sub(margin), whole);
        }
    }
}

/// Memory with nothing accessible on either side, so that a stray read faults too.
pub struct Fenced(NonNull<[u32]>);

impl Fenced {
    /// A multiple of the page size of every host.
    pub const SIZE: usize = 1 << 16;
    const FENCE: usize = 1 << 32;

    pub fn new(contents: impl Fn(u32) -> u32, is_writable: bool) -> Self {
        use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
        // SAFETY: the mapping is new, and its middle is made accessible before it is used.
        unsafe {
            let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
            let mapping = libc::mmap(null_mut(), Self::SIZE + 2 * Self::FENCE, PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, MAP_FAILED);
            let middle = mapping.add(Self::FENCE);
            assert_eq!(libc::mprotect(middle, Self::SIZE, PROT_READ | PROT_WRITE), 0);
            let words = std::slice::from_raw_parts_mut(middle.cast::<u32>(), Self::SIZE / 4);
            words.iter_mut().zip(0..).for_each(|(word, index)| *word = contents(index));
            assert!(is_writable || libc::mprotect(middle, Self::SIZE, PROT_READ) == 0);
            Self(words.into())
        }
    }

    pub fn words(&self) -> &[u32] {
        // SAFETY: the memory lasts as long as this does.
        unsafe { self.0.as_ref() }
    }

    /// Writing to it faults unless it was made writable.
    pub fn words_mut(&mut self) -> &mut [u32] {
        // SAFETY: as above.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it.
        unsafe { libc::munmap(self.0.as_ptr().cast::<libc::c_void>().sub(Self::FENCE), Self::SIZE + 2 * Self::FENCE) };
    }
}
