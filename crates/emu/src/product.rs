//! The handler of matrix products.
//!
//! Both factors are first unpacked to f32, item by item, which holds every format but f64 exactly. Sums are then fused
//! multiply-adds in the order of their terms. Integer products stay below 2^22, so they are exact too.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use wavesmith_isa::{Element, Product, Spot};
use wavesmith_semantics::float::{Float, flush_bits};
use wavesmith_semantics::minifloat::{block_scale, nearest_bf16, value_of};

use crate::step::{Context, Flow};
use crate::vectors::{CHUNK, Chunk, Vectors, Work};
use crate::wave::{MAX_LANES, Source, Vector, Vgpr, Wave};

/// The most items that a lane has of any matrix.
const MAX_ITEMS: usize = 32;
/// How many elements along a row or column share a scale.
const SCALE_BLOCK: usize = 32;
/// The result is worked out this many items at a time, which share their columns of B.
const ROWS: usize = 4;
const CHUNKS: usize = MAX_LANES / CHUNK;

/// The first of [`ROWS`] items of the result, and a chunk of them.
type Tile = (usize, usize);
type Sums = [Chunk; ROWS];

/// Room for the unpacked factors, and for the result while C may still be needed.
pub(crate) struct Workspace([[Vector; MAX_ITEMS]; 3]);

impl Default for Workspace {
    fn default() -> Self {
        Self(bytemuck::zeroed())
    }
}

/// The registers of a matrix product.
pub(crate) struct Matrices {
    pub factors: [Source; 2],
    pub addend: Source,
    pub indices: Source,
    /// For each factor, a register and the shift that brings down the byte that scales it.
    pub scales: Option<[(Source, u32); 2]>,
    pub result: Vgpr,
}

/// How to unpack one factor.
struct Factor {
    source: Source,
    element: Element,
    items: usize,
    /// Every value of a format of eight bits or fewer.
    values: Vec<u32>,
    /// For even items and odd ones, the sign bit if they are negated.
    flips: [u32; 2],
    flushes: bool,
    chunks: [usize; CHUNKS],
    /// For each stored element, how far it is in the unpacked lanes from the start of its row or column.
    along: Vec<u16>,
}

impl Factor {
    fn new(product: &Product, which: usize, source: Source, flushes: bool) -> Self {
        let (element, spots) = (product.factors[which], (0..product.stored(which)).map(|k| product.along(which, k)));
        let codes = if element.bits() <= 8 { 1 << element.bits() } else { 0 };
        Self {
            source,
            element,
            items: spots.clone().map(|spot| spot.item + 1).max().unwrap_or(0),
            values: (0..codes).map(|code| value_of(element, code).to_bits()).collect(),
            flips: product.negates(which).map(|negates| u32::from(negates) << 31),
            flushes: flushes && element == Element::F32,
            chunks: if which == 1 { product.regrouping() } else { [0, 1, 2, 3] },
            along: spots.map(|spot| (spot.item * MAX_LANES + spot.lane) as u16).collect(),
        }
    }

    #[inline(always)]
    fn unpack(&self, unit: impl Vectors, wave: &Wave, unpacked: &mut [Vector; MAX_ITEMS]) {
        let (bits, chunks) = (self.element.bits(), wave.size.lanes() as usize / CHUNK);
        for (item, vector) in unpacked.iter_mut().enumerate().take(self.items) {
            let (dword, shift) = (item * bits / 32, (item * bits % 32) as u32);
            for (chunk, from) in vector.0.iter_mut().zip(self.chunks).take(chunks) {
                let low = unit.shift_right(wave.chunk(unit, &self.source.dword(dword), from), unit.splat(shift));
                let values = match self.element {
                    Element::F16 => unit.widen(low),
                    Element::Bf16 => Chunk::of(|lane| low.lanes()[lane] << 16),
                    Element::F32 if self.flushes => {
                        Chunk::of(|lane| flush_bits(low.lanes()[lane], 1 << 31, 0xff << 23))
                    }
                    Element::F32 => low,
                    Element::Xf32 => unit.and(low, unit.splat(!0x1fff)),
                    _ => {
                        let straddles = shift as usize + bits > 32;
                        let high =
                            if straddles { wave.chunk(unit, &self.source.dword(dword + 1), from) } else { Chunk::ZERO };
                        let code =
                            |lane: usize| (low.lanes()[lane] | high.lanes()[lane].unbounded_shl(32 - shift)) as usize;
                        Chunk::of(|lane| self.values[code(lane) & (self.values.len() - 1)])
                    }
                };
                *chunk = unit.xor(values, unit.splat(self.flips[item % 2]));
            }
        }
    }
}

/// A product of anything but f64.
pub(crate) struct Multiply {
    product: Product,
    matrices: Matrices,
    factors: [Factor; 2],
    /// For each item and chunk of the result, the first lanes of the row and column of the chunk's first lane.
    across: Vec<[[u8; 2]; CHUNKS]>,
    /// What is kept of the bits of C, and what is then flipped.
    addend_masks: [u32; 2],
    /// The bit at which each item of the result starts.
    offsets: Vec<usize>,
    first_index: usize,
    saturates: bool,
}

impl Multiply {
    pub fn new(product: Product, matrices: Matrices, flushes: bool, saturates: bool) -> Self {
        let across = |item| {
            [0, 1, 2, 3].map(|chunk| {
                product.across(Spot { item, lane: chunk * CHUNK % product.lanes() }).map(|lane| lane as u8)
            })
        };
        let [abs, neg] = product.abs_neg_of_addend().map(|is_set| u32::from(is_set) << 31);
        Self {
            factors: [0, 1].map(|which| Factor::new(&product, which, matrices.factors[which], flushes)),
            across: (0..product.results()).map(across).collect(),
            addend_masks: [!abs, neg],
            offsets: (0..product.results()).map(|item| product.result_offset(item)).collect(),
            first_index: product.first_index(),
            product,
            matrices,
            saturates,
        }
    }

    /// An item of C, as f32 or i32.
    #[inline(always)]
    fn addend(&self, unit: impl Vectors, wave: &Wave, item: usize, chunk: usize) -> Chunk {
        let offset = self.offsets[item];
        let dwords = wave.chunk(unit, &self.matrices.addend.dword(offset / 32), chunk);
        // A constant stands for every element.
        let shift = if self.matrices.addend.is_uniform() { 0 } else { offset as u32 % 32 };
        let values = match self.product.result {
            Element::F16 => unit.widen(unit.shift_right(dwords, unit.splat(shift))),
            Element::Bf16 => Chunk::of(|lane| dwords.lanes()[lane] >> shift << 16),
            _ => dwords,
        };
        unit.xor(unit.and(values, unit.splat(self.addend_masks[0])), unit.splat(self.addend_masks[1]))
    }

    /// The elements of B that the terms for a chunk of the result share.
    #[inline(always)]
    fn columns(&self, b: &[Chunk], (first, chunk): Tile, k: usize) -> Chunk {
        b[usize::from(u16::from(self.across[first][chunk][1]) + self.factors[1].along[k]) / CHUNK
            % (MAX_ITEMS * CHUNKS)]
    }

    /// Adds these terms to the sums of a tile, where each chunk is part of one row of a dense product.
    #[inline(always)]
    fn add_terms(
        &self,
        unit: impl Vectors,
        (a, b): (&[u32], &[Chunk]),
        tile: Tile,
        terms: Range<usize>,
        sums: Sums,
    ) -> Sums {
        let row = |row: usize| usize::from(self.across[tile.0 + row][tile.1][0]);
        let (rows, column) = ([row(0), row(1), row(2), row(3)], self.across[tile.0][tile.1][1]);
        let (a, b) = (&a[..MAX_ITEMS * MAX_LANES], &b[..MAX_ITEMS * CHUNKS]);
        let [mut first, mut second, mut third, mut fourth] = sums;
        for (&of_a, &of_b) in self.factors[0].along[terms.clone()].iter().zip(&self.factors[1].along[terms]) {
            // The remainders change nothing, but spare the checks of bounds.
            let b = b[usize::from(u16::from(column) + of_b) / CHUNK % b.len()];
            let a = |row: usize| a[(rows[row] + usize::from(of_a)) % a.len()];
            (first, second) = (unit.fma(unit.splat(a(0)), b, first), unit.fma(unit.splat(a(1)), b, second));
            (third, fourth) = (unit.fma(unit.splat(a(2)), b, third), unit.fma(unit.splat(a(3)), b, fourth));
        }
        [first, second, third, fourth]
    }

    /// The same where A is sparse, or where each four lanes are a block of their own.
    #[inline(always)]
    fn add_odd_terms(
        &self,
        unit: impl Vectors,
        wave: &Wave,
        (a, b): (&[u32], &[Chunk]),
        tile: Tile,
        mut sums: Sums,
    ) -> Sums {
        for (item, sums) in (tile.0..).zip(&mut sums) {
            let row = usize::from(self.across[item][tile.1][0]);
            let rows = [0, 4, 8, 12].map(|lane| {
                if self.product.is_sparse {
                    row
                } else {
                    self.product.across(Spot { item, lane: tile.1 * CHUNK + lane })[0]
                }
            });
            for (k, along) in self.factors[0].along.iter().map(|&along| usize::from(along)).enumerate() {
                let (a, k) = if self.product.is_sparse {
                    let (item, lane) = ((row + along) / MAX_LANES, (row + along) % MAX_LANES);
                    let index = wave.lane(&self.matrices.indices, lane) >> (self.first_index + 2 * item) & 3;
                    (unit.splat(a[row + along]), k / 2 * 4 + index as usize)
                } else {
                    (Chunk::of(|lane| a[rows[lane / 4] + along]), k)
                };
                *sums = unit.fma(a, self.columns(b, tile, k), *sums);
            }
        }
        sums
    }

    /// Adds the sums of one block of terms, times the scales of their rows and columns.
    fn add_scaled(
        &self,
        wave: &Wave,
        scales: &[(Source, u32); 2],
        (first, chunk): Tile,
        block: usize,
        sums: &Sums,
        totals: &mut Sums,
    ) {
        let scale = |which: usize, lane: usize| {
            block_scale((wave.lane(&scales[which].0, lane + block * self.product.size) >> scales[which].1) as u8)
        };
        let of_columns: [f64; CHUNK] =
            std::array::from_fn(|lane| scale(1, usize::from(self.across[first][chunk][1]) + lane));
        let value = |chunk: &Chunk, lane: usize| f64::from(f32::from_bits(chunk.lanes()[lane]));
        for (row, (totals, sums)) in totals.iter_mut().zip(sums).enumerate() {
            let of_row = scale(0, self.across[first + row][chunk][0].into());
            *totals = Chunk::of(|lane| {
                ((value(totals, lane) + value(sums, lane) * of_row * of_columns[lane]) as f32).to_bits()
            });
        }
    }

    #[inline(always)]
    fn finish(&self, unit: impl Vectors, addend: Chunk, sums: Chunk) -> Chunk {
        if !self.product.result.is_integer() {
            let (magnitude, infinity) = (unit.and(sums, unit.splat(!0 >> 1)), unit.splat(f32::INFINITY.to_bits()));
            return unit.blend(unit.splat(0x7fc0_0000), sums, unit.equal(unit.max(magnitude, infinity), infinity));
        }
        // The sum is whole and below 2^22, so adding this leaves it in the low bits.
        let (bias, one) = (unit.splat(12_582_912f32.to_bits()), unit.splat(1f32.to_bits()));
        let sums = unit.sub(unit.fma(sums, one, bias), bias);
        match self.saturates {
            true => Chunk::of(|lane| (addend.lanes()[lane] as i32).saturating_add(sums.lanes()[lane] as i32) as u32),
            false => unit.add(addend, sums),
        }
    }

    #[inline(always)]
    fn store(&self, unit: impl Vectors, wave: &mut Wave, item: usize, chunk: usize, values: Chunk) {
        let offset = self.offsets[item];
        let (old, shift) = (&mut wave[self.matrices.result.plus((offset / 32) as u16)].0[chunk], offset % 32);
        let halves = match self.product.result {
            Element::F16 => unit.narrow(values),
            Element::Bf16 => Chunk::of(|lane| nearest_bf16(f32::from_bits(values.lanes()[lane]))),
            _ => return *old = values,
        };
        *old = Chunk::of(|lane| old.lanes()[lane] & !(0xffff << shift) | halves.lanes()[lane] << shift);
    }
}

impl Work for Multiply {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, context: &mut Context) -> Flow {
        let [a, b, results] = &mut context.workspace.0;
        self.factors[0].unpack(unit, wave, a);
        self.factors[1].unpack(unit, wave, b);
        let (factors, chunks) = ((cast_slice(a), cast_slice(b)), wave.size.lanes() as usize / CHUNK);
        let (terms, items) = (self.factors[0].along.len(), self.across.len());
        let (is_odd, zeros) = (self.product.is_sparse || self.product.size < CHUNK, [Chunk::ZERO; ROWS]);
        for first in (0..items).step_by(ROWS) {
            for chunk in 0..chunks {
                let (tile, mut addends) = ((first, chunk), zeros);
                for (row, addend) in addends.iter_mut().enumerate() {
                    *addend = self.addend(unit, wave, first + row, chunk);
                }
                let mut totals = if self.product.result.is_integer() { zeros } else { addends };
                match &self.matrices.scales {
                    None if is_odd => totals = self.add_odd_terms(unit, wave, factors, tile, totals),
                    None => totals = self.add_terms(unit, factors, tile, 0..terms, totals),
                    Some(scales) => {
                        for block in 0..terms / SCALE_BLOCK {
                            let sums = self.add_terms(
                                unit,
                                factors,
                                tile,
                                block * SCALE_BLOCK..(block + 1) * SCALE_BLOCK,
                                zeros,
                            );
                            self.add_scaled(wave, scales, tile, block, &sums, &mut totals);
                        }
                    }
                }
                for row in 0..ROWS {
                    results[first + row].0[chunk] = self.finish(unit, addends[row], totals[row]);
                }
            }
        }
        for (item, result) in results.iter().enumerate().take(items) {
            for chunk in 0..chunks {
                self.store(unit, wave, item, chunk, result.0[chunk]);
            }
        }
        Flow::Next
    }
}

/// A product of f64, which is never more than four terms deep.
pub(crate) struct MultiplyDoubles {
    matrices: Matrices,
    /// The lanes of each term of A and B, from the start of the row and column.
    along: Vec<[usize; 2]>,
    /// For each item and lane of the result, the starts of its row and column.
    across: Vec<[[u8; 2]; MAX_LANES]>,
    /// 1 or -1, for the product and for C.
    signs: [f64; 2],
}

impl MultiplyDoubles {
    pub fn new(product: Product, matrices: Matrices) -> Self {
        let across = |item| std::array::from_fn(|lane| product.across(Spot { item, lane }).map(|lane| lane as u8));
        let negations = [product.negates(0)[0] != product.negates(1)[0], product.abs_neg_of_addend()[1]];
        Self {
            matrices,
            along: (0..product.depth).map(|k| [0, 1].map(|which| product.along(which, k).lane)).collect(),
            across: (0..product.results()).map(across).collect(),
            signs: negations.map(|is_negated| if is_negated { -1.0 } else { 1.0 }),
        }
    }
}

impl Work for MultiplyDoubles {
    #[inline(always)]
    fn run<V: Vectors>(&self, _: V, wave: &mut Wave, context: &mut Context) -> Flow {
        let Matrices { factors, addend, result, .. } = &self.matrices;
        let doubles = |source: &Source| -> [f64; MAX_LANES] {
            std::array::from_fn(|lane| f64::from_bits(wave.lane_pair(source, lane)))
        };
        let (a, b) = (doubles(&factors[0]).map(|a| a * self.signs[0]), doubles(&factors[1]));
        let results: &mut [[f64; MAX_LANES]] = cast_slice_mut(&mut context.workspace.0[2]);
        for (item, (across, sums)) in self.across.iter().zip(&mut *results).enumerate() {
            *sums = doubles(&if addend.is_uniform() { *addend } else { addend.dword(2 * item) });
            for (sum, [row, column]) in sums.iter_mut().zip(across) {
                *sum *= self.signs[1];
                for [of_a, of_b] in &self.along {
                    *sum = a[usize::from(*row) + of_a].fma(b[usize::from(*column) + of_b], *sum);
                }
            }
        }
        for (item, sums) in (0..).zip(&results[..self.across.len()]) {
            *wave[result.plus(2 * item)].lanes_mut() = sums.map(|sum| sum.to_bits() as u32);
            *wave[result.plus(2 * item + 1)].lanes_mut() = sums.map(|sum| (sum.to_bits() >> 32) as u32);
        }
        Flow::Next
    }
}
