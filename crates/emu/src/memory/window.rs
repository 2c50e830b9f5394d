//! Checked access to a stretch of host memory, for one lane or for a chunk of them at once.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use bytemuck::Pod;

use crate::fault::Intent;
use crate::vectors::{CHUNK, Chunk, Vectors, chunk_of, lanes_of, spread};

/// What one lane moves between memory and one register.
pub(crate) trait Element: Pod {
    fn extend(self) -> u32;

    fn truncate(word: u32) -> Self;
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

    /// Checks once that every active lane can reach `span` bytes from its offset.
    #[inline(always)]
    pub fn reach<V: Vectors>(self, unit: V, offsets: Chunk, active: u16, span: u32) -> Option<Reach<'a, V>> {
        let last = u32::try_from(self.size).ok()?.checked_sub(span)?;
        // Inactive lanes are pointed at the start, so that loads need not tell them apart.
        let mask = spread(active);
        let offsets = chunk_of(|lane| offsets[lane] & mask[lane]);
        let outside = chunk_of(|lane| u32::from(offsets[lane] > last).wrapping_neg());
        (unit.signs(outside) == 0).then_some(Reach { window: self, unit, offsets, active, span })
    }
}

/// A chunk of lanes, each of which can reach `span` bytes from its offset in the window.
pub(crate) struct Reach<'a, V> {
    window: Window<'a>,
    unit: V,
    offsets: Chunk,
    active: u16,
    span: u32,
}

impl<V: Vectors> Reach<'_, V> {
    /// Whether the lanes in `among` are `stride` bytes apart, starting with lane 0.
    #[inline(always)]
    fn has_stride(&self, stride: usize, among: u16) -> bool {
        let expected = |lane: usize| self.offsets[0].wrapping_add((lane * stride) as u32);
        self.unit.signs(chunk_of(|lane| u32::from(self.offsets[lane] != expected(lane)).wrapping_neg())) & among == 0
    }

    #[inline(always)]
    fn base<E>(&self, within: u32) -> *mut u8 {
        assert!(within as usize + size_of::<E>() <= self.span as usize);
        self.window.start.as_ptr().wrapping_add(within as usize)
    }

    /// The element that is `within` bytes into each lane's span. Inactive lanes get anything.
    #[inline(always)]
    pub fn load<E: Element>(&self, within: u32) -> Chunk {
        let (base, first) = (self.base::<E>(within), self.offsets[0] as usize);
        // SAFETY: `reach` checked every offset with its span, and `base` that the element is within the span. Where the
        // elements are consecutive, the first and the last are among those checked.
        unsafe {
            if self.has_stride(0, self.active) {
                [base.add(first).cast::<E>().read_unaligned().extend(); CHUNK]
            } else if self.has_stride(size_of::<E>(), u16::MAX) {
                let elements = base.add(first).cast::<[E; CHUNK]>().read_unaligned();
                chunk_of(|lane| elements[lane].extend())
            } else {
                chunk_of(|lane| base.add(self.offsets[lane] as usize).cast::<E>().read_unaligned().extend())
            }
        }
    }

    /// Where lanes collide, the last wins.
    #[inline(always)]
    pub fn store<E: Element>(&self, within: u32, values: &Chunk) {
        assert!(self.window.writable);
        let base = self.base::<E>(within);
        // SAFETY: as for `load`, and the window is writable.
        unsafe {
            let store = |lane: usize| {
                base.add(self.offsets[lane] as usize).cast::<E>().write_unaligned(E::truncate(values[lane]))
            };
            if self.active != u16::MAX {
                lanes_of(self.active.into()).for_each(|lane| store(lane % CHUNK));
            } else if self.has_stride(size_of::<E>(), u16::MAX) {
                base.add(self.offsets[0] as usize).cast::<[E; CHUNK]>().write_unaligned(values.map(E::truncate));
            } else {
                (0..CHUNK).for_each(store);
            }
        }
    }
}
