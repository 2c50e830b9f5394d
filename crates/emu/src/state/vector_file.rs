//! The storage of a wave's vector registers.
#![expect(unsafe_code, reason = "a cast that would otherwise be checked at every use of a register")]

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

use super::{Vector, Vgpr};

type All = [Vector; Vgpr::COUNT];

/// It is mapped for all the registers that can be named. The host commits only the pages that a kernel touches, so a
/// wave's memory goes by how many registers its kernel uses.
pub(crate) struct VectorFile(MmapMut);

impl Default for VectorFile {
    fn default() -> Self {
        Self(MmapMut::map_anon(size_of::<All>()).expect("the host is out of memory"))
    }
}

impl Deref for VectorFile {
    type Target = All;

    #[inline(always)]
    fn deref(&self) -> &All {
        // SAFETY: the mapping has this size and starts a page, and any bytes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl DerefMut for VectorFile {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut All {
        // SAFETY: as above, and `self` is the only way to it.
        unsafe { &mut *self.0.as_mut_ptr().cast() }
    }
}
