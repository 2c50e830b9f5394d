//! The device's address space. A kernel is untrusted, and reaches host memory only through the allocations here.
#![expect(unsafe_code, reason = "threads share emulated memory through raw pointers")]

mod window;

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::{PoisonError, RwLock};

pub(crate) use self::window::{Element, Window};
use crate::data_share::{DataShare, GDS_SIZE};
use crate::fault::{Cause, Intent};

/// Flat addresses in the 4 GiB from here mean the workgroup's LDS.
pub(crate) const SHARED_APERTURE: u64 = 0x1_0000_0000_0000;
/// Flat addresses in the 4 GiB from here mean the lane's scratch memory.
pub(crate) const PRIVATE_APERTURE: u64 = 0x2_0000_0000_0000;
/// Where a wave's scratch descriptor points. Each wave finds its own memory in the 4 GiB from here.
pub(crate) const WAVE_SCRATCH: u64 = 0x0f00_0000_0000;

const FIRST_ADDRESS: u64 = 0x1000_0000_0000;
/// Allocations are this far apart, so that no 32-bit index leads from one into another.
const GAP: u64 = 1 << 36;

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub address: u64,
    pub size: usize,
    host: NonNull<u8>,
    pub writable: bool,
}

struct Allocation {
    region: Region,
    name: String,
    /// The storage to free, unless it is borrowed.
    owned: Option<NonNull<[u64]>>,
}

/// Allocations can be added while a kernel runs. None is removed, so a pointer into one lasts as long as this does.
#[derive(Default)]
pub struct Memory<'host> {
    /// By address.
    allocations: RwLock<Vec<Allocation>>,
    pub(crate) data_share: DataShare,
    borrowed: PhantomData<&'host mut [u8]>,
}

// SAFETY: the pointers are to storage that this owns or has borrowed exclusively. Threads race on it only where the
// kernel itself races, and what they read is only ever used as the kernel's data, never as a host address or length.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

/// An address as seen from the allocation that is closest to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbour {
    pub name: String,
    pub size: usize,
    pub offset: i64,
}

impl<'host> Memory<'host> {
    /// An address with this much free room after it, far from everything else.
    pub fn free_address(&self) -> u64 {
        let allocations = self.allocations.read().unwrap_or_else(PoisonError::into_inner);
        let end = allocations.last().map_or(0, |last| last.region.address + last.region.size as u64);
        (end.next_multiple_of(GAP) + GAP).max(FIRST_ADDRESS)
    }

    /// Lends a buffer to the device, and gives its address there.
    pub fn lend(&self, name: impl Into<String>, bytes: &'host mut [u8]) -> u64 {
        self.add_borrowed(name.into(), NonNull::from(bytes), true)
    }

    /// The same, where a write is a fault.
    pub fn lend_read_only(&self, name: impl Into<String>, bytes: &'host [u8]) -> u64 {
        self.add_borrowed(name.into(), NonNull::from(bytes), false)
    }

    fn add_borrowed(&self, name: String, bytes: NonNull<[u8]>, writable: bool) -> u64 {
        // An address that is aligned for an atomic on the device must be so on the host.
        let skew = if bytes.is_empty() { 0 } else { bytes.addr().get() as u64 % 8 };
        let region = Region { address: self.free_address() + skew, size: bytes.len(), host: bytes.cast(), writable };
        self.insert(Allocation { region, name, owned: None })
    }

    /// Puts a copy of `contents` at `address`, which must be a multiple of 8 with enough free room after it.
    pub fn place(&self, name: impl Into<String>, address: u64, contents: &[u8], writable: bool) -> u64 {
        self.place_padded(name, address, contents, contents.len(), writable)
    }

    /// The same, followed by zeros up to `size`. The host commits those only when they are touched.
    pub(crate) fn place_padded(
        &self,
        name: impl Into<String>,
        address: u64,
        contents: &[u8],
        size: usize,
        writable: bool,
    ) -> u64 {
        assert!(address.is_multiple_of(8), "an allocation must be aligned for atomics");
        let mut words = vec![0u64; size.div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..contents.len()].copy_from_slice(contents);
        let owned = NonNull::from(Box::leak(words.into_boxed_slice()));
        let region = Region { address, size, host: owned.cast(), writable };
        self.insert(Allocation { region, name: name.into(), owned: Some(owned) })
    }

    /// Makes an HSA signal, and gives its handle.
    pub fn add_signal(&self, name: impl Into<String>, value: i64) -> u64 {
        // `amd_signal_t` starts with its kind, where 1 is a user's signal, and then its value.
        let signal = [1, value, 0, 0, 0, 0, 0, 0].map(i64::to_le_bytes);
        self.place(name, self.free_address(), signal.as_flattened(), true)
    }

    fn insert(&self, allocation: Allocation) -> u64 {
        let Region { address, size, .. } = allocation.region;
        let mut allocations = self.allocations.write().unwrap_or_else(PoisonError::into_inner);
        let at = allocations.partition_point(|other| other.region.address + other.region.size as u64 <= address);
        assert!(
            allocations.get(at).is_none_or(|next| next.region.address >= address + size as u64),
            "allocations overlap"
        );
        allocations.insert(at, allocation);
        address
    }

    /// Nothing if the address is nowhere near an allocation.
    pub fn nearest(&self, address: u64) -> Option<Neighbour> {
        let allocations = self.allocations.read().unwrap_or_else(PoisonError::into_inner);
        let distance = |region: Region| {
            address.abs_diff(address.clamp(region.address, region.address + region.size.max(1) as u64 - 1))
        };
        let nearest = allocations.iter().min_by_key(|allocation| distance(allocation.region))?;
        let (name, Region { address: start, size, .. }) = (nearest.name.clone(), nearest.region);
        (distance(nearest.region) < GAP).then(|| Neighbour { name, size, offset: address.wrapping_sub(start) as i64 })
    }

    pub(crate) fn view(&self) -> View<'_> {
        View { memory: self, regions: Vec::new() }
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        let allocations = self.allocations.get_mut().unwrap_or_else(PoisonError::into_inner);
        for owned in allocations.iter().filter_map(|allocation| allocation.owned) {
            // SAFETY: `place` leaked this box, and every view of it borrowed `self`.
            drop(unsafe { Box::from_raw(owned.as_ptr()) });
        }
    }
}

/// One thread's copy of the list of allocations, which it reads without a lock and renews on a miss.
pub(crate) struct View<'m> {
    memory: &'m Memory<'m>,
    regions: Vec<Region>,
}

impl<'m> View<'m> {
    pub fn data_share(&self) -> &'m DataShare {
        &self.memory.data_share
    }

    /// The address of GDS.
    pub fn gds(&self) -> u64 {
        let place = || self.memory.place_padded("GDS", self.memory.free_address(), &[], GDS_SIZE, true);
        *self.memory.data_share.gds.get_or_init(place)
    }

    /// The region that holds an address. `hint` remembers which it was for next time.
    #[inline(always)]
    pub fn region(&mut self, address: u64, hint: &std::cell::Cell<usize>) -> Option<Region> {
        match self.regions.get(hint.get()) {
            Some(region) if address.wrapping_sub(region.address) < region.size as u64 => Some(*region),
            _ => self.search(address).inspect(|&index| hint.set(index)).map(|index| self.regions[index]),
        }
    }

    #[inline(never)]
    fn search(&mut self, address: u64) -> Option<usize> {
        let find = |regions: &[Region]| {
            let index = regions.partition_point(|region| region.address <= address).checked_sub(1)?;
            (address - regions[index].address < regions[index].size as u64).then_some(index)
        };
        find(&self.regions).or_else(|| {
            let allocations = self.memory.allocations.read().unwrap_or_else(PoisonError::into_inner);
            self.regions = allocations.iter().map(|allocation| allocation.region).collect();
            find(&self.regions)
        })
    }

    /// The allocation that holds `address`, with the address of the window's start. Of a huge one it gives the part
    /// around `address` that 31-bit offsets can reach.
    #[inline(always)]
    pub fn around(&mut self, address: u64, intent: Intent, hint: &std::cell::Cell<usize>) -> Option<(Window<'m>, u64)> {
        let region = self.region(address, hint).filter(|region| region.writable || intent == Intent::Read)?;
        let skipped = ((address - region.address) as usize).saturating_sub(1 << 30);
        let size = (region.size - skipped).min(i32::MAX as usize);
        // SAFETY: the range is within the region, which lasts for `'m` and is writable if that is the intent.
        Some((unsafe { Window::shared(region.host.add(skipped), size, intent) }, region.address + skipped as u64))
    }

    /// Exactly these bytes.
    #[inline(always)]
    pub fn exactly(
        &mut self,
        address: u64,
        size: usize,
        intent: Intent,
        hint: &std::cell::Cell<usize>,
    ) -> Result<Window<'m>, Cause> {
        let region =
            self.region(address, hint).filter(|region| region.size - (address - region.address) as usize >= size);
        match region {
            None => Err(Cause::OutOfBounds { address, size, intent }),
            Some(region) if !region.writable && intent == Intent::Write => Err(Cause::ReadOnly { address }),
            Some(region) => {
                // SAFETY: the range is within the region, which lasts for `'m` and is writable if that is the intent.
                Ok(unsafe { Window::shared(region.host.add((address - region.address) as usize), size, intent) })
            }
        }
    }
}
