//! The storage of a wave's vector registers.

use std::ops::{Deref, DerefMut};

use crate::wave::{Vector, Vgpr};

type All = [Vector; Vgpr::COUNT];

/// Most kernels use few of their registers. Asked for zeros with no special alignment, the allocator can leave the pages
/// of the rest untouched, so this aligns them itself.
pub(crate) struct VectorFile {
    first: *mut All,
    _storage: Vec<u8>,
}

// SAFETY: the pointer is into storage that it owns.
unsafe impl Send for VectorFile {}
// SAFETY: a shared reference to it gives only shared references.
unsafe impl Sync for VectorFile {}

impl Default for VectorFile {
    fn default() -> Self {
        let mut storage = vec![0u8; size_of::<All>() + align_of::<All>()];
        let first = storage.as_mut_ptr().map_addr(|address| address.next_multiple_of(align_of::<All>())).cast();
        Self { first, _storage: storage }
    }
}

impl Deref for VectorFile {
    type Target = All;

    #[inline(always)]
    fn deref(&self) -> &All {
        // SAFETY: it is aligned and within the storage, which never moves, and any bytes are valid.
        unsafe { &*self.first }
    }
}

impl DerefMut for VectorFile {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut All {
        // SAFETY: as above, and `self` is the only way to it.
        unsafe { &mut *self.first }
    }
}
