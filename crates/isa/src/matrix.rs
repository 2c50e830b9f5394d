//! The shape of a matrix product, and where a wave keeps each element of it.
//!
//! A lane's part of a matrix is a list of *items*, packed into registers from the low bits up. An element's [`Spot`] is
//! the sum of one for its row or column and one for its depth, which is what makes products quick to run.

use crate::{Element, Feature, Inst, Modifier, Slot, Trait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub item: usize,
    pub lane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Cdna,
    /// Every 16 lanes hold all of both factors.
    Rdna3,
    Rdna4,
}

/// `D = A * B + C`, for each of some square blocks.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// Rows, and columns, in a block of the result.
    pub size: usize,
    pub blocks: usize,
    /// How many terms a sum would have if A were dense.
    pub depth: usize,
    /// A holds two of every four elements of a row, and the third source says which.
    pub is_sparse: bool,
    pub result: Element,
    pub factors: [Element; 2],
    layout: Layout,
    lanes: usize,
    inst: Inst,
}

impl Inst {
    pub fn product(&self) -> Option<Product> {
        let [result, a, b] = self.elements().filter(|_| self.is(Trait::Matrix))?;
        let mut shape =
            self.form().stem().split('_').find(|word| word.contains('x'))?.split(|c: char| !c.is_ascii_digit());
        let (size, depth): (usize, usize) = (shape.next()?.parse().ok()?, shape.nth(1)?.parse().ok()?);
        let target = self.target();
        let layout = match () {
            () if target.has(Feature::Agprs) => Layout::Cdna,
            () if target.has(Feature::RepeatedFactors) => Layout::Rdna3,
            () => Layout::Rdna4,
        };
        let results = usize::from(self.form().operand(Slot::Dst(0))?.ty.data()?.count);
        let blocks = if layout == Layout::Cdna { results * 64 / (size * size) } else { 1 };
        let (is_sparse, lanes) = (self.is(Trait::Sparse), target.wave_size.lanes() as usize);
        Some(Product { size, blocks, depth, is_sparse, result, factors: [a, b], layout, lanes, inst: *self })
    }
}

impl Product {
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Whether the instruction chooses the formats of its factors, as those that can have block scales do.
    pub fn is_scalable(&self) -> bool {
        self.inst.form().stem().ends_with("f8f6f4")
    }

    /// How many items of the result each lane has.
    pub fn results(&self) -> usize {
        self.blocks * self.size * self.size / self.lanes
    }

    /// The bits of its registers at which an item of the result starts.
    pub fn result_offset(&self, item: usize) -> usize {
        match (self.layout, self.result.bits()) {
            (Layout::Rdna3, 16) => 32 * item + 16 * (self.inst.modifier(Modifier::OpSel) as usize >> 2 & 1),
            (_, bits) => bits * item,
        }
    }

    /// How many elements of a row of A (factor 0), or of a column of B, are in registers.
    pub fn stored(&self, factor: usize) -> usize {
        if self.is_sparse && factor == 0 { self.depth / 2 } else { self.depth }
    }

    /// Where the stored element `k` of a factor is, from the first lane of its row or column.
    pub fn along(&self, factor: usize, k: usize) -> Spot {
        let (stored, bits, side) = (self.stored(factor), self.factors[factor].bits(), self.size * self.blocks);
        // Elements are dealt to groups of lanes, a run at a time.
        let groups = match self.layout {
            Layout::Cdna => 64 / side,
            Layout::Rdna3 => 1,
            Layout::Rdna4 => (self.lanes / side).min(stored * bits / 32),
        };
        let run = match (self.layout, bits) {
            (Layout::Cdna, 8 | 16) => (stored / groups).min(128 / bits),
            (Layout::Rdna4, 16) => stored / 4,
            _ => stored / groups,
        };
        let group = k / run % groups;
        let group = if self.layout == Layout::Rdna4 && groups == 4 && bits < 16 { [0, 2, 1, 3][group] } else { group };
        Spot { item: k / (run * groups) * run + k % run, lane: side * group }
    }

    /// The first lane of the row of A, and of the column of B, whose product goes to a spot of the result.
    pub fn across(&self, Spot { item, lane }: Spot) -> [usize; 2] {
        let (group, groups) = (lane / self.size, self.lanes / self.size);
        // This counts the rows of all blocks, end to end.
        let row = match self.layout {
            Layout::Cdna if self.result == Element::F64 => {
                group % self.blocks * self.size + group / self.blocks + groups * item
            }
            Layout::Cdna => item / 4 * 4 * groups + 4 * group + item % 4,
            Layout::Rdna3 => groups * item + group,
            Layout::Rdna4 => [0, 8, 4, 12][group] + item,
        };
        let block = row / self.size;
        [self.broadcast(block) * self.size + row % self.size, block * self.size + lane % self.size]
    }

    /// Whether `cbsz`, `abid` and `blgp` move data, and do not stand for something else.
    fn can_broadcast(&self) -> bool {
        !self.is_sparse && self.result != Element::F64 && self.inst.form().modifier(Modifier::Abid).is_some()
    }

    /// The block of A that is used for a block of the result.
    fn broadcast(&self, block: usize) -> usize {
        let sharers = if self.can_broadcast() { self.blocks.min(1 << self.inst.modifier(Modifier::Cbsz)) } else { 1 };
        block - block % sharers + self.inst.modifier(Modifier::Abid) as usize % sharers
    }

    /// For each 16 lanes of B, the 16 that are read in their place.
    pub fn regrouping(&self) -> [usize; 4] {
        match if self.can_broadcast() { self.inst.modifier(Modifier::Blgp) } else { 0 } {
            0 => [0, 1, 2, 3],
            1 => [0, 1, 0, 1],
            2 => [2, 3, 2, 3],
            3 => [1, 2, 3, 0],
            one => [one as usize - 4; 4],
        }
    }

    /// The bit at which a lane's indices start, of which there are two bits for each item of a sparse A.
    pub fn first_index(&self) -> usize {
        let items = self.along(0, self.stored(0) - 1).item + 1;
        let set = match self.inst.modifier(Modifier::Cbsz) & 3 {
            0 => self.inst.modifier(Modifier::Abid) | self.inst.modifier(Modifier::IndexKey),
            _ => 0,
        };
        set as usize * 2 * items % 32
    }

    /// Whether the even items of a float factor are negated, and whether the odd ones are.
    pub fn negates(&self, factor: usize) -> [bool; 2] {
        let bit = |modifier| self.inst.modifier(modifier) >> factor & 1 == 1;
        match self.factors[factor] {
            Element::F64 => [bit(Modifier::Neg); 2],
            Element::F16 | Element::Bf16 => [bit(Modifier::NegLo), bit(Modifier::NegHi)],
            _ => [false; 2],
        }
    }

    /// Whether the sign of a float C is cleared, and whether it is then flipped.
    pub fn abs_neg_of_addend(&self) -> [bool; 2] {
        let bit = |modifier| self.inst.modifier(modifier) >> 2 & 1 == 1 && !self.result.is_integer();
        [bit(Modifier::NegHi), bit(Modifier::NegLo) || bit(Modifier::Neg)]
    }
}
