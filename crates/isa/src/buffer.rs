//! Buffer descriptors: the four dwords through which buffer instructions reach memory.
//!
//! `docs/memory.md` gives the rules in words, and says where they depart from a manual.

use crate::target::Family;
use crate::{Feature, Target};

#[derive(Clone, Copy, Debug)]
pub struct BufferDescriptor {
    words: [u32; 4],
    target: Target,
}

/// The bytes of a buffer that one lane asks for. They are in range or out of it as a whole.
#[derive(Clone, Copy, Debug)]
pub struct BufferAccess {
    pub lane: u32,
    pub index: Option<u32>,
    /// The lane's offset plus the instruction's, wrapped at 32 bits. The offset of a later dword is added without
    /// wrapping.
    pub offset: u64,
    pub scalar_offset: u32,
    pub size: u32,
    pub is_formatted: bool,
}

/// What the bounds check compares with `NUM_RECORDS`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RangeCheck {
    Unchecked,
    /// Every access is in range unless `NUM_RECORDS` is zero.
    NotEmpty,
    Bytes,
    Index,
    /// The index is checked, and the offset must lie within a record.
    IndexAndOffset,
}

const ADDS_LANE: u32 = 1 << 23;

impl BufferDescriptor {
    pub fn new(words: [u32; 4], target: Target) -> Self {
        Self { words, target }
    }

    /// A descriptor of a wave's scratch memory at `base`, in which the lanes' dwords are interleaved.
    pub fn scratch_words(base: u64, target: Target) -> [u32; 4] {
        const DWORD_ELEMENTS: u32 = 1 << 19;
        const FORMAT_32_UINT: u32 = 20 << 12;
        const UNCHECKED: u32 = 2 << 28;
        let (swizzle, flags) = match target.generation() {
            ..=9 => (1 << 31, DWORD_ELEMENTS),
            10 => (1 << 31, FORMAT_32_UINT | UNCHECKED),
            _ => (1 << 30, FORMAT_32_UINT | UNCHECKED),
        };
        let lanes_code = target.wave_size.lanes().ilog2() - 3;
        [base as u32, (base >> 32) as u32 | swizzle, u32::MAX, ADDS_LANE | lanes_code << 21 | flags]
    }

    fn field(&self, word: usize, low: u32, width: u32) -> u64 {
        (self.words[word] >> low & ((1 << width) - 1)).into()
    }

    pub fn base(&self) -> u64 {
        u64::from(self.words[0]) | self.field(1, 0, if self.is_wide() { 25 } else { 16 }) << 32
    }

    /// Whether it has CDNA5's layout, in which all but the base's low bits have moved.
    #[inline]
    fn is_wide(&self) -> bool {
        self.target.has(Feature::WideBuffers)
    }

    /// `NUM_RECORDS`, which for a raw buffer is its size in bytes.
    #[inline]
    pub fn records(&self) -> u64 {
        if self.is_wide() {
            self.field(1, 25, 7) | u64::from(self.words[2]) << 7 | self.field(3, 0, 6) << 39
        } else {
            self.words[2].into()
        }
    }

    /// The stride as stored, before it is extended or scaled.
    #[inline]
    fn stride_field(&self) -> u64 {
        if self.is_wide() { self.field(3, 12, 14) } else { self.field(1, 16, 14) }
    }

    /// The format of its elements, for instructions that name none.
    pub fn format_code(&self) -> usize {
        let code = match self.target.generation() {
            ..=9 => self.field(3, 15, 4) | self.field(3, 12, 3) << 4,
            10 => self.field(3, 12, 7),
            _ => self.field(3, 12, 6),
        };
        code as usize
    }

    /// What each register of a formatted load gets: 0 or 1 for that number, or 4 and up for a channel.
    pub fn selectors(&self) -> [u8; 4] {
        [0, 3, 6, 9].map(|low| self.field(3, low, 3) as u8)
    }

    /// Whether an access with no index goes to the base plus its offsets, and is in range if it ends within the buffer's
    /// size. The scalar offset is one of those offsets, on every target. Only words 1 and 3 decide this.
    #[inline]
    pub fn is_raw(&self) -> bool {
        if self.is_wide() {
            // It is not swizzled, its records have no bounds of their own, and it is no image.
            return self.field(3, 28, 4) == 0;
        }
        !self.has_lane_flag()
            && self.is_bound(false)
            && self.swizzle_unit(false).is_none()
            && self.range_check(false) == RangeCheck::Bytes
    }

    /// How many bytes a raw buffer has from its base plus the scalar offset on, as far as a lane's offset reaches.
    #[inline]
    pub fn raw_size(&self, scalar_offset: u32) -> u64 {
        self.records().saturating_sub(scalar_offset.into()).min(u32::MAX.into())
    }

    /// How many bytes a scalar load can reach.
    pub fn scalar_size(&self) -> u64 {
        self.records() * self.stride_field().max(1)
    }

    /// Whether the descriptor is bound to a buffer. If it is not, loads give zeros and stores are dropped.
    #[inline]
    pub fn is_bound(&self, is_formatted: bool) -> bool {
        match self.target.generation() {
            ..=9 => self.field(3, 15, 4) != 0 || self.has_lane_flag() && !is_formatted,
            10 => self.format_code() != 0,
            // Any other type is an image.
            _ => self.format_code() != 0 && self.field(3, 30, 2) == 0,
        }
    }

    /// The address of an access, or `None` if it is out of range or the descriptor is not bound.
    pub fn locate(&self, access: BufferAccess) -> Option<u64> {
        if self.is_wide() {
            return self.locate_wide(access);
        }
        let BufferAccess { lane, index, offset, scalar_offset, size, is_formatted } = access;
        let has_index = index.is_some();
        let stride = self.stride(is_formatted, has_index);
        let index = u64::from(index.unwrap_or(0).wrapping_add(if self.adds_lane(has_index) { lane } else { 0 }));
        let generation = self.target.generation();
        let records = u64::from(self.words[2]);
        let end = offset + u64::from(size);
        let is_within = match self.range_check(has_index) {
            RangeCheck::Unchecked => true,
            RangeCheck::NotEmpty => records != 0,
            RangeCheck::Bytes if generation == 8 => index * stride + end <= self.raw_size(scalar_offset),
            RangeCheck::Bytes => end <= self.raw_size(scalar_offset),
            RangeCheck::Index => index < records,
            RangeCheck::IndexAndOffset if generation == 10 => index < records && offset < stride,
            RangeCheck::IndexAndOffset => index < records && end <= stride,
        };
        let from_base = match self.swizzle_unit(has_index) {
            None => index * stride + offset,
            Some(unit) => {
                let group = 8 << self.field(3, 21, 2);
                (index / group * stride + offset / unit * unit) * group + index % group * unit + offset % unit
            }
        };
        (is_within && self.is_bound(is_formatted)).then(|| self.base() + u64::from(scalar_offset) + from_base)
    }

    fn locate_wide(&self, access: BufferAccess) -> Option<u64> {
        /// Swizzling interleaves this many records, in units of this many bytes.
        const GROUP: u64 = 32;
        const UNIT: u64 = 16;
        let stride = self.stride_field() * [1, 4, 8, 32][self.field(3, 26, 2) as usize];
        let index = u64::from(access.index.unwrap_or(0));
        let offset = access.offset + u64::from(access.scalar_offset);
        let end = offset + u64::from(access.size);
        let is_swizzled = self.field(3, 28, 1) == 1;
        let bounds_records = self.field(3, 29, 1) == 1;
        let from_base = if is_swizzled {
            (index / GROUP * stride + offset / UNIT * UNIT) * GROUP + index % GROUP * UNIT + offset % UNIT
        } else {
            index * stride + offset
        };
        let is_within = is_swizzled || index * stride + end <= self.records() && (!bounds_records || end <= stride);
        (is_within && self.field(3, 30, 2) == 0).then(|| self.base() + from_base)
    }

    fn has_lane_flag(&self) -> bool {
        self.words[3] & ADDS_LANE != 0
    }

    /// Whether the lane's number is added to the index. From gfx11, and on CDNA4 without swizzling, an index in the
    /// instruction replaces it.
    fn adds_lane(&self, has_index: bool) -> bool {
        let gives_way = match self.target.processor.family() {
            Family::Cdna4 => self.swizzle_unit(has_index).is_none(),
            _ => self.target.generation() >= 11,
        };
        self.has_lane_flag() && !(has_index && gives_way)
    }

    fn stride(&self, is_formatted: bool, has_index: bool) -> u64 {
        let stride = self.field(1, 16, 14);
        match self.target.generation() {
            // The data format's bits extend the stride.
            8 | 9 if !is_formatted && self.adds_lane(has_index) => stride | self.field(3, 15, 4) << 14,
            12.. => stride * [1, 4, 8, 32][self.field(3, 18, 2) as usize],
            _ => stride,
        }
    }

    /// How many bytes of a record lie together, if the buffer is swizzled.
    #[inline]
    fn swizzle_unit(&self, has_index: bool) -> Option<u64> {
        match (self.target.generation(), self.field(1, 30, 2)) {
            (11.., _) if !has_index && !self.has_lane_flag() => None,
            // Before gfx11 the lower of the two bits only concerns the cache.
            (_, 0) | (..=10, 1) => None,
            (..=8, _) => Some(2 << self.field(3, 19, 2)),
            (11.., 3) => Some(16),
            _ => Some(4),
        }
    }

    #[inline]
    fn range_check(&self, has_index: bool) -> RangeCheck {
        let has_stride = self.field(1, 16, 14) != 0;
        let has_swizzled_records = has_stride && self.swizzle_unit(has_index).is_some();
        match self.target.generation() {
            10.. => match self.field(3, 28, 2) {
                0 => RangeCheck::IndexAndOffset,
                1 => RangeCheck::Index,
                2 => RangeCheck::NotEmpty,
                _ if has_swizzled_records => RangeCheck::IndexAndOffset,
                _ => RangeCheck::Bytes,
            },
            _ if self.has_lane_flag() && !has_index => RangeCheck::Unchecked,
            8 if !has_swizzled_records => RangeCheck::Bytes,
            _ if has_stride && has_index => RangeCheck::Index,
            _ => RangeCheck::Bytes,
        }
    }
}
