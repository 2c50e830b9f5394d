//! Buffer descriptors: the four dwords through which buffer instructions reach memory.

use crate::Target;

#[derive(Clone, Copy, Debug)]
pub struct BufferDescriptor {
    words: [u32; 4],
    target: Target,
}

const SWIZZLES: u32 = 1 << 31;
const ADDS_LANE: u32 = 1 << 23;

impl BufferDescriptor {
    pub fn new(words: [u32; 4], target: Target) -> Self {
        Self { words, target }
    }

    /// A descriptor of a wave's scratch memory at `base`, in which the lanes' dwords alternate.
    pub fn scratch_words(base: u64, target: Target) -> [u32; 4] {
        let lanes_code = target.wave_size.lanes().ilog2() - 3;
        [base as u32, (base >> 32) as u32 | SWIZZLES, u32::MAX, ADDS_LANE | lanes_code << 21 | 1 << 19 | 2 << 28]
    }

    fn field(&self, word: usize, low: u32, width: u32) -> u64 {
        (self.words[word] >> low & ((1 << width) - 1)).into()
    }

    pub fn base(&self) -> u64 {
        u64::from(self.words[0]) | self.field(1, 0, 16) << 32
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

    /// How many bytes from the base an access with no index can reach, if they lie there in order.
    pub fn linear_size(&self) -> Option<u64> {
        let is_plain = self.words[1] >> 30 == 0 && self.words[3] & ADDS_LANE == 0;
        let counts_bytes = self.target.generation() < 10 || self.field(3, 28, 2) == 3;
        (is_plain && counts_bytes).then_some(self.words[2].into())
    }

    /// How many bytes a scalar load can reach.
    pub fn scalar_size(&self) -> u64 {
        u64::from(self.words[2]) * self.field(1, 16, 14).max(1)
    }

    /// Where `size` bytes at an index and offset lie, from the base, or `None` if the descriptor clips them.
    pub fn locate(&self, index: Option<u32>, offset: u32, lane: u32, size: u32) -> Option<u64> {
        let generation = self.target.generation();
        let (stride, records) = (self.field(1, 16, 14), u64::from(self.words[2]));
        let adds_lane = self.words[3] & ADDS_LANE != 0;
        let element = u64::from(index.unwrap_or(0)) + if adds_lane { lane.into() } else { 0 };
        let (offset, end) = (u64::from(offset), u64::from(offset) + u64::from(size));
        let is_within = match (generation, self.field(3, 28, 2)) {
            (10.., 0) => element < records && end <= stride,
            (10.., 1) => element < records,
            (10.., 2) => records != 0,
            (10.., _) => end <= records,
            _ if adds_lane && index.is_none() => true,
            (8, _) => element * stride + end <= records,
            _ if stride == 0 || index.is_none() => end <= records,
            _ => element < records,
        };
        let unit = match generation {
            11.. => [0, 4, 0, 16][self.field(1, 30, 2) as usize],
            _ if self.words[1] & SWIZZLES == 0 => 0,
            9.. => 4,
            _ => 2 << self.field(3, 19, 2),
        };
        let group = 8 << self.field(3, 21, 2);
        is_within.then(|| match unit {
            0 => element * stride + offset,
            _ => (element / group * stride + offset / unit * unit) * group + element % group * unit + offset % unit,
        })
    }
}
