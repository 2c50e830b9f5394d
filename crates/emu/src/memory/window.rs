//! Checked access to a stretch of host memory, for one lane or for a chunk of them at once.

use std::hint::black_box;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use bytemuck::{Pod, cast};

use crate::fault::Intent;
use crate::vectors::{CHUNK, Chunk, Vectors, lanes_of};

/// Waves that stream through memory follow each other, but too slowly for the host's prefetcher to run ahead of them.
pub(crate) const PREFETCH_DISTANCE: usize = 1024;

/// Sixteen bytes that the host moves with one instruction.
#[cfg(target_arch = "x86_64")]
type Quad = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Quad = u128;

/// What one lane moves between memory and one register.
pub(crate) trait Element: Pod {
    fn extend(self) -> u32;

    fn truncate(word: u32) -> Self;

    #[inline(always)]
    fn extend_all(elements: [Self; CHUNK]) -> Chunk {
        bytemuck::try_cast(elements).unwrap_or_else(|_| Chunk::of(|lane| elements[lane].extend()))
    }
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn extend(self) -> u32 {
                self as u32
            }

            #[inline(always)]
            fn truncate(word: u32) -> Self {
                word as Self
            }
        }
    )*};
}

elements!(u8, i8, u16, i16, u32);

/// Bytes that can be read, and perhaps written, for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    start: NonNull<u8>,
    size: usize,
    writable: bool,
    /// Other threads can reach it too.
    is_shared: bool,
    lifetime: PhantomData<&'a mut [u8]>,
}

impl<'a> Window<'a> {
    /// Memory that only this thread has, such as LDS.
    #[inline(always)]
    pub fn private(bytes: &'a mut [u8]) -> Self {
        Self {
            size: bytes.len(),
            start: NonNull::from(bytes).cast(),
            writable: true,
            is_shared: false,
            lifetime: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `size` bytes from `start` must stay valid for `'a`, for writing too if that is the intent.
    #[inline(always)]
    pub(super) unsafe fn shared(start: NonNull<u8>, size: usize, intent: Intent) -> Self {
        Self { start, size, writable: intent == Intent::Write, is_shared: true, lifetime: PhantomData }
    }

    /// At most `size` bytes from an offset on.
    #[inline(always)]
    pub fn part(self, offset: usize, size: usize) -> Self {
        let size = size.min(self.size.checked_sub(offset).expect("the offset is within the window"));
        // SAFETY: the offset is no further than the end.
        Self { start: unsafe { self.start.add(offset) }, size, ..self }
    }

    pub fn size(self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn prefetch_ahead(self, unit: impl Vectors, offset: usize) {
        if self.is_shared {
            unit.prefetch(self.start.as_ptr().wrapping_add(offset + PREFETCH_DISTANCE));
        }
    }

    #[inline(always)]
    fn pointer<T>(self, offset: usize, writing: bool) -> *mut T {
        assert!(offset + size_of::<T>() <= self.size && (self.writable || !writing));
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    #[inline(always)]
    pub fn read<T: Pod>(self, offset: usize) -> T {
        // SAFETY: `pointer` checks the range, and any bits are a `Pod` value.
        unsafe { self.pointer::<T>(offset, false).read_unaligned() }
    }

    #[inline(always)]
    pub fn write<T: Pod>(self, offset: usize, value: T) {
        // SAFETY: `pointer` checks the range and the permission.
        unsafe { self.pointer::<T>(offset, true).write_unaligned(value) }
    }

    /// Two dwords or four. If they are aligned, another thread's store comes before all of them or after all.
    #[inline(always)]
    pub fn read_whole(self, offset: usize, dwords: usize) -> [u32; 4] {
        match dwords {
            2 => cast([self.read_once::<u64>(offset), 0]),
            _ => cast(self.read_once::<Quad>(offset)),
        }
    }

    /// The first two of the values or all four. If they are aligned, no thread sees some of them without the rest.
    #[inline(always)]
    pub fn write_whole(self, offset: usize, dwords: usize, values: [u32; 4]) {
        match dwords {
            2 => self.write_once::<u64>(offset, cast([values[0], values[1]])),
            _ => self.write_once::<Quad>(offset, cast(values)),
        }
    }

    /// The compiler may split an access unless it is volatile, and Rust has no atomic of 16 bytes.
    #[inline(always)]
    fn read_once<T: Pod>(self, offset: usize) -> T {
        let pointer = self.pointer::<T>(offset, false);
        // SAFETY: as for `read`, and it is aligned.
        if pointer.is_aligned() { unsafe { pointer.read_volatile() } } else { self.read(offset) }
    }

    #[inline(always)]
    fn write_once<T: Pod>(self, offset: usize, value: T) {
        let pointer = self.pointer::<T>(offset, true);
        // SAFETY: as for `write`, and it is aligned.
        if pointer.is_aligned() { unsafe { pointer.write_volatile(value) } } else { self.write(offset, value) }
    }

    /// Replaces all of a window of 4 or 8 bytes in one step, and gives the old value. `None` if it is misaligned.
    #[inline]
    pub fn update(self, new: impl Fn(u64) -> u64) -> Option<u64> {
        const ORDER: Ordering = Ordering::SeqCst;
        match (self.size, self.is_shared) {
            (4, false) => Some(self.read::<u32>(0).into()).inspect(|&old| self.write(0, new(old) as u32)),
            (_, false) => Some(self.read(0)).inspect(|&old| self.write(0, new(old))),
            (size, true) if !self.start.addr().get().is_multiple_of(size) => None,
            (4, true) => {
                // SAFETY: the pointer is in range, writable and aligned.
                let atomic = unsafe { AtomicU32::from_ptr(self.pointer(0, true)) };
                atomic.fetch_update(ORDER, ORDER, |old| Some(new(old.into()) as u32)).ok().map(u64::from)
            }
            (_, true) => {
                // SAFETY: the pointer is in range, writable and aligned.
                let atomic = unsafe { AtomicU64::from_ptr(self.pointer(0, true)) };
                atomic.fetch_update(ORDER, ORDER, |old| Some(new(old))).ok()
            }
        }
    }

    /// Checks once that every active lane can reach `span` bytes from its offset. `span` covers one element at least.
    #[inline(always)]
    pub fn reach<E: Element, V: Vectors>(
        self,
        unit: V,
        offsets: Chunk,
        active: u16,
        span: u32,
    ) -> Option<Reach<'a, E>> {
        let last = u32::try_from(self.size).ok()?.checked_sub(span)?;
        let first = offsets.lanes()[0];
        let mut from_first = unit.sub(offsets, unit.splat(first));
        let steps = Chunk::of(|lane| (lane * size_of::<E>()) as u32);
        let (pattern, is_within) = if active == u16::MAX && unit.is_zero(unit.xor(from_first, steps)) {
            (
                Pattern::Consecutive(first as usize),
                u64::from(first) + u64::from(steps.lanes()[CHUNK - 1]) <= last.into(),
            )
        } else {
            let mask = unit.spread(active);
            from_first = unit.and(from_first, mask);
            if unit.is_zero(from_first) {
                (Pattern::Uniform(first as usize), first <= last)
            } else {
                // Inactive lanes are pointed at the start, so that loads need not tell them apart.
                let (offsets, last) = (unit.and(offsets, mask), unit.splat(last));
                (Pattern::Scattered(offsets), unit.is_zero(unit.xor(unit.max(offsets, last), last)))
            }
        };
        if let Pattern::Consecutive(first) = pattern {
            self.prefetch_ahead(unit, first);
        }
        is_within.then_some(Reach { window: self, pattern, active, span, element: PhantomData })
    }
}

/// Where a chunk's lanes are in a window.
enum Pattern {
    /// All are active, and one element apart from here.
    Consecutive(usize),
    Uniform(usize),
    Scattered(Chunk),
}

/// A chunk of lanes, each of which can reach `span` bytes from its place in the window.
pub(crate) struct Reach<'a, E> {
    window: Window<'a>,
    pattern: Pattern,
    active: u16,
    span: u32,
    element: PhantomData<E>,
}

impl<E: Element> Reach<'_, E> {
    /// What turns a lane's offset into a pointer to the element that is so many bytes into its span.
    #[inline(always)]
    fn pointers(&self, within: u32) -> impl Fn(usize) -> *mut E {
        assert!(within as usize + size_of::<E>() <= self.span as usize);
        let base = self.window.start.as_ptr().wrapping_add(within as usize);
        move |offset| base.wrapping_add(offset).cast()
    }

    #[inline(always)]
    pub fn load(&self, unit: impl Vectors, within: u32, lanes: &mut Chunk) {
        let at = self.pointers(within);
        // SAFETY: `reach` checked each offset with its span, and `pointers` that the element is within the span.
        unsafe {
            match &self.pattern {
                Pattern::Consecutive(first) => *lanes = E::extend_all(at(*first).cast::<[E; CHUNK]>().read_unaligned()),
                Pattern::Uniform(offset) => {
                    unit.merge(lanes, unit.splat(at(*offset).read_unaligned().extend()), self.active)
                }
                Pattern::Scattered(offsets) => {
                    // From memory, an offset takes one load. From a vector register it takes several shuffles.
                    let offsets = *offsets;
                    let offsets = black_box(offsets.lanes());
                    unit.merge(
                        lanes,
                        Chunk::of(|lane| at(offsets[lane] as usize).read_unaligned().extend()),
                        self.active,
                    );
                }
            }
        }
    }

    /// Where lanes collide, the last wins.
    #[inline(always)]
    pub fn store(&self, within: u32, lanes: &Chunk) {
        assert!(self.window.writable);
        let (at, values) = (self.pointers(within), lanes.lanes());
        // SAFETY: as for `load`, and the window is writable.
        unsafe {
            match &self.pattern {
                Pattern::Consecutive(first) => at(*first).cast::<[E; CHUNK]>().write_unaligned(values.map(E::truncate)),
                Pattern::Uniform(offset) => {
                    at(*offset).write_unaligned(E::truncate(values[self.active.ilog2() as usize]))
                }
                Pattern::Scattered(offsets) => {
                    let offsets = *offsets;
                    let offsets = black_box(offsets.lanes());
                    let store = |lane: usize| at(offsets[lane] as usize).write_unaligned(E::truncate(values[lane]));
                    match self.active {
                        u16::MAX => (0..CHUNK).for_each(store),
                        some => lanes_of(some.into()).for_each(|lane| store(lane % CHUNK)),
                    }
                }
            }
        }
    }
}
