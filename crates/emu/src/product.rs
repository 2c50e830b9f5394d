//! The handler of matrix products.
//!
//! Both factors are first unpacked to f32, item by item, which holds every format but f64 exactly. Sums are then fused
//! multiply-adds in the order of their terms. Integer products stay below 2^24, so they are exact too.

use bytemuck::{cast, cast_slice, cast_slice_mut};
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

type Floats = [f32; CHUNK];

/// Room for the unpacked factors, and for the result while C may still be needed.
#[repr(transparent)]
pub(crate) struct Workspace([[Vector; MAX_ITEMS]; 3]);

impl Workspace {
    /// Generated code leaves its masks at the start.
    #[cfg(target_arch = "x86_64")]
    pub fn words(&self) -> &[u64] {
        cast_slice(&self.0[0])
    }
}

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
            product,
            matrices,
            saturates,
        }
    }

    /// An item of C, as f32 or i32.
    #[inline(always)]
    fn addend(&self, unit: impl Vectors, wave: &Wave, item: usize, chunk: usize) -> Chunk {
        let offset = self.product.result_offset(item);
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

    /// Adds these terms to the sums of a chunk of [`ROWS`] items.
    #[inline(always)]
    fn add_terms(
        &self,
        wave: &Wave,
        [a, b]: [&[f32]; 2],
        (first, chunk): (usize, usize),
        terms: std::ops::Range<usize>,
        sums: &mut [Floats; ROWS],
    ) {
        let ([of_a, of_b], column) = (&self.factors, usize::from(self.across[first][chunk][1]));
        let rows = [0, 1, 2, 3].map(|row| usize::from(self.across[first + row][chunk][0]));
        let columns = |k: usize| -> Floats {
            *b[column + usize::from(of_b.along[k])..].first_chunk().expect("it is a whole chunk")
        };
        #[inline(always)]
        fn fuse(sums: &mut Floats, a: Floats, b: Floats) {
            for lane in 0..CHUNK {
                sums[lane] = a[lane].mul_add(b[lane], sums[lane]);
            }
        }
        if self.product.size < CHUNK {
            // Each four lanes are a block of their own.
            for (row, sums) in sums.iter_mut().enumerate() {
                let rows = [0, 4, 8, 12]
                    .map(|lane| self.product.across(Spot { item: first + row, lane: chunk * CHUNK + lane })[0]);
                for k in terms.clone() {
                    fuse(sums, std::array::from_fn(|lane| a[rows[lane / 4] + usize::from(of_a.along[k])]), columns(k));
                }
            }
        } else if self.product.is_sparse {
            let first_index = self.product.first_index();
            for k in terms {
                for (sums, row) in sums.iter_mut().zip(rows) {
                    let at = row + usize::from(of_a.along[k]);
                    let index =
                        wave.lane(&self.matrices.indices, at % MAX_LANES) >> (first_index + 2 * (at / MAX_LANES)) & 3;
                    fuse(sums, [a[at]; CHUNK], columns(k / 2 * 4 + index as usize));
                }
            }
        } else {
            // Held apart from the array, the sums stay in the host's registers.
            let [mut first, mut second, mut third, mut fourth] = *sums;
            for k in terms {
                let (along, b) = (usize::from(of_a.along[k]), columns(k));
                fuse(&mut first, [a[rows[0] + along]; CHUNK], b);
                fuse(&mut second, [a[rows[1] + along]; CHUNK], b);
                fuse(&mut third, [a[rows[2] + along]; CHUNK], b);
                fuse(&mut fourth, [a[rows[3] + along]; CHUNK], b);
            }
            *sums = [first, second, third, fourth];
        }
    }

    /// Adds the sums of one block of terms, times the scales of their rows and columns.
    fn add_scaled(
        &self,
        wave: &Wave,
        (first, chunk): (usize, usize),
        block: usize,
        sums: &[Floats; ROWS],
        totals: &mut [Floats; ROWS],
    ) {
        let Some(scales) = &self.matrices.scales else { return };
        let scale = |which: usize, lane: usize| {
            block_scale((wave.lane(&scales[which].0, lane + block * self.product.size) >> scales[which].1) as u8)
        };
        let of_columns: [f64; CHUNK] =
            std::array::from_fn(|lane| scale(1, usize::from(self.across[first][chunk][1]) + lane));
        for (row, (totals, sums)) in totals.iter_mut().zip(sums).enumerate() {
            let of_row = scale(0, self.across[first + row][chunk][0].into());
            for lane in 0..CHUNK {
                totals[lane] = (f64::from(totals[lane]) + f64::from(sums[lane]) * of_row * of_columns[lane]) as f32;
            }
        }
    }

    #[inline(always)]
    fn finish(&self, addend: Chunk, sums: Floats) -> Chunk {
        let addend = |lane: usize| addend.lanes()[lane] as i32;
        match (self.product.result.is_integer(), self.saturates) {
            (true, true) => Chunk::of(|lane| addend(lane).saturating_add(sums[lane] as i32) as u32),
            (true, false) => Chunk::of(|lane| addend(lane).wrapping_add(sums[lane] as i32) as u32),
            (false, _) => Chunk::of(|lane| f32::from_f64(sums[lane].into()).to_bits()),
        }
    }

    #[inline(always)]
    fn store(&self, unit: impl Vectors, wave: &mut Wave, item: usize, chunk: usize, values: Chunk) {
        let offset = self.product.result_offset(item);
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
        let (factors, chunks) = ([cast_slice(a), cast_slice(b)], wave.size.lanes() as usize / CHUNK);
        let (terms, items) = (self.factors[0].along.len(), self.across.len());
        let starts_at_zero = self.product.result.is_integer() || self.matrices.scales.is_some();
        let block = if self.matrices.scales.is_some() { SCALE_BLOCK } else { terms };
        for first in (0..items).step_by(ROWS) {
            for chunk in 0..chunks {
                let mut addends = [Chunk::ZERO; ROWS];
                for (row, addend) in addends.iter_mut().enumerate() {
                    *addend = self.addend(unit, wave, first + row, chunk);
                }
                let mut totals: [Floats; ROWS] = cast(addends);
                for start in (0..terms).step_by(block) {
                    let mut sums = if starts_at_zero { [[0.0; CHUNK]; ROWS] } else { totals };
                    self.add_terms(wave, factors, (first, chunk), start..start + block, &mut sums);
                    match self.matrices.scales {
                        Some(_) => self.add_scaled(wave, (first, chunk), start / block, &sums, &mut totals),
                        None => totals = sums,
                    }
                }
                for row in 0..ROWS {
                    results[first + row].0[chunk] = self.finish(addends[row], totals[row]);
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
