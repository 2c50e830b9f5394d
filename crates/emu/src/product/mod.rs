//! The handlers of matrix products.
//!
//! Both factors are first unpacked to f32. Sums are then fused multiply-adds in the order of their terms. Integer products
//! stay below 2^22, so they are exact too.

mod doubles;
mod factor;

use wavesmith_isa::{Element, Product, Spot};
use wavesmith_semantics::minifloat::{block_scale, nearest_bf16};

pub(crate) use self::doubles::MultiplyDoubles;
use self::factor::Factor;
use crate::state::Work;
use crate::state::{Context, Flow};
use crate::state::{MAX_LANES, Source, Vector, Vgpr, Wave};
use crate::vectors::{CHUNK, Chunk, Vectors};

/// How many elements along a row or column share a scale.
const SCALE_BLOCK: usize = 32;
/// The result is worked out this many items at a time, which share their columns of B.
const ROWS: usize = 4;
const CHUNKS: usize = MAX_LANES / CHUNK;

type Sums = [Chunk; ROWS];

/// A chunk of each of [`ROWS`] items of the result.
#[derive(Clone, Copy)]
struct Tile {
    first: usize,
    chunk: usize,
    /// For each item, the row of the chunk's first lane.
    rows: [usize; ROWS],
    /// Which chunk of the columns it has.
    columns: usize,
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

/// Adds the terms of a dense product, where each chunk is part of one row, to a tile and any that lie to its right.
#[inline(always)]
fn add_terms<const N: usize>(
    unit: impl Vectors,
    [a, b]: [&[Vector]; 2],
    tile: &Tile,
    mut sums: [Sums; N],
) -> [Sums; N] {
    // The remainders change nothing, but spare the checks of bounds.
    let first = tile.columns / N % (CHUNKS / N) * N;
    for (a, b) in std::iter::zip(a, b) {
        for (row, lane) in tile.rows.into_iter().enumerate() {
            let a = unit.splat(a.lanes()[lane % MAX_LANES]);
            for (next, sums) in sums.iter_mut().enumerate() {
                sums[row] = unit.fma(a, b.0[first + next], sums[row]);
            }
        }
    }
    sums
}

/// Makes every NaN the positive quiet one.
#[inline(always)]
fn canonical(unit: impl Vectors, values: Chunk) -> Chunk {
    unit.blend(values, unit.splat(0x7fc0_0000), unit.unordered(values, values))
}

/// A product of anything but f64.
pub(crate) struct Multiply {
    product: Product,
    matrices: Matrices,
    factors: [Factor; 2],
    tiles: Vec<Tile>,
    /// What is kept of the bits of C, and what is then flipped.
    addend_masks: [u32; 2],
    /// The bit at which each item of the result starts.
    offsets: Vec<usize>,
    first_index: usize,
    saturates: bool,
    /// It is the usual kind, of which each tile can go straight from C to D.
    is_direct: bool,
}

impl Multiply {
    pub fn new(product: Product, matrices: Matrices, flushes: bool, saturates: bool) -> Self {
        let tile = |first: usize, chunk: usize| {
            let across = |row| product.across(Spot { item: first + row, lane: chunk * CHUNK });
            Tile { first, chunk, rows: std::array::from_fn(|row| across(row)[0]), columns: across(0)[1] / CHUNK }
        };
        let (items, chunks) = (product.results(), 0..product.lanes() / CHUNK);
        let [abs, neg] = product.abs_neg_of_addend().map(|is_set| u32::from(is_set) << 31);
        let overlap = matrices.addend.register().map_or(0, |addend| addend.0.abs_diff(matrices.result.0));
        Self {
            factors: [0, 1].map(|which| Factor::new(&product, which, matrices.factors[which], flushes)),
            tiles: (0..items).step_by(ROWS).flat_map(|first| chunks.clone().map(move |it| tile(first, it))).collect(),
            addend_masks: [!abs, neg],
            offsets: (0..items).map(|item| product.result_offset(item)).collect(),
            first_index: product.first_index(),
            is_direct: product.result == Element::F32
                && !(Self::is_odd(&product) || matrices.scales.is_some() || abs | neg != 0)
                && !(1..items).contains(&overlap.into()),
            product,
            matrices,
            saturates,
        }
    }

    /// Whether A is sparse, or each four lanes are a block of their own.
    fn is_odd(product: &Product) -> bool {
        product.is_sparse || product.size < CHUNK
    }

    /// Takes `N` tiles at a time, which must have the same rows.
    #[inline(always)]
    fn directly<const N: usize>(&self, unit: impl Vectors, wave: &mut Wave, factors: [&[Vector]; 2]) {
        let Matrices { addend, result, .. } = self.matrices;
        for tile in self.tiles.as_chunks::<N>().0.iter().map(|tiles| &tiles[0]) {
            let items = |first: Vgpr| usize::from(first.0) + tile.first..usize::from(first.0) + tile.first + ROWS;
            let (chunk, mut sums) = (tile.chunk / N % (CHUNKS / N) * N, [[Chunk::ZERO; ROWS]; N]);
            for (next, sums) in sums.iter_mut().enumerate() {
                *sums = match addend.register().map(|addend| &wave.vectors[items(addend)]) {
                    Some([a, b, c, d]) => [a.0[chunk + next], b.0[chunk + next], c.0[chunk + next], d.0[chunk + next]],
                    _ => [unit.splat(wave.word(addend.scalar)); ROWS],
                };
            }
            for (next, mut sums @ [a, b, c, d]) in add_terms(unit, factors, tile, sums).into_iter().enumerate() {
                if !unit.is_zero(unit.or(unit.unordered(a, b), unit.unordered(c, d))) {
                    sums = [canonical(unit, a), canonical(unit, b), canonical(unit, c), canonical(unit, d)];
                }
                for (row, item) in wave.vectors[items(result)].iter_mut().enumerate() {
                    item.0[chunk + next] = sums[row];
                }
            }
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

    #[inline(always)]
    fn add_odd_terms(
        &self,
        unit: impl Vectors,
        wave: &Wave,
        [a, b]: [&[Vector]; 2],
        tile: &Tile,
        mut sums: Sums,
    ) -> Sums {
        for ((item, row), sums) in (tile.first..).zip(tile.rows).zip(&mut sums) {
            let row_of = |lane| self.product.across(Spot { item, lane: tile.chunk * CHUNK + lane })[0];
            let rows = if self.product.is_sparse { [row; 4] } else { [0, 4, 8, 12].map(row_of) };
            for (term, (a, spot)) in a.iter().zip(&self.factors[0].along).enumerate() {
                let (a, term) = if self.product.is_sparse {
                    let indices = wave.lane(&self.matrices.indices, row + spot.lane);
                    let index = indices >> (self.first_index + 2 * spot.item) & 3;
                    (unit.splat(a.lanes()[row]), term / 2 * 4 + index as usize)
                } else {
                    (Chunk::of(|lane| a.lanes()[rows[lane / 4]]), term)
                };
                *sums = unit.fma(a, b[term].0[tile.columns], *sums);
            }
        }
        sums
    }

    /// Adds the sums of one block of terms, times the scales of their rows and columns.
    fn add_scaled(
        &self,
        wave: &Wave,
        scales: &[(Source, u32); 2],
        tile: &Tile,
        block: usize,
        sums: &Sums,
        totals: &mut Sums,
    ) {
        let scale = |which: usize, lane: usize| {
            block_scale((wave.lane(&scales[which].0, lane + block * self.product.size) >> scales[which].1) as u8)
        };
        let of_columns: [f64; CHUNK] = std::array::from_fn(|lane| scale(1, tile.columns * CHUNK + lane));
        let value = |chunk: &Chunk, lane: usize| f64::from(f32::from_bits(chunk.lanes()[lane]));
        for ((totals, sums), row) in totals.iter_mut().zip(sums).zip(tile.rows) {
            let of_row = scale(0, row);
            *totals = Chunk::of(|lane| {
                ((value(totals, lane) + value(sums, lane) * of_row * of_columns[lane]) as f32).to_bits()
            });
        }
    }

    #[inline(always)]
    fn finish(&self, unit: impl Vectors, addend: Chunk, sums: Chunk) -> Chunk {
        if !self.product.result.is_integer() {
            return canonical(unit, sums);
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

    #[inline(always)]
    fn through(&self, unit: impl Vectors, wave: &mut Wave, factors: [&[Vector]; 2], results: &mut [Vector]) {
        let zeros = [Chunk::ZERO; ROWS];
        for tile in &self.tiles {
            let mut addends = zeros;
            for (row, addend) in addends.iter_mut().enumerate() {
                *addend = self.addend(unit, wave, tile.first + row, tile.chunk);
            }
            let mut totals = if self.product.result.is_integer() { zeros } else { addends };
            match &self.matrices.scales {
                None if Self::is_odd(&self.product) => totals = self.add_odd_terms(unit, wave, factors, tile, totals),
                None => [totals] = add_terms(unit, factors, tile, [totals]),
                Some(scales) => {
                    let [a, b] = factors.map(|factor| factor.chunks(SCALE_BLOCK));
                    for (block, (a, b)) in a.zip(b).enumerate() {
                        let [sums] = add_terms(unit, [a, b], tile, [zeros]);
                        self.add_scaled(wave, scales, tile, block, &sums, &mut totals);
                    }
                }
            }
            for row in 0..ROWS {
                results[tile.first + row].0[tile.chunk] = self.finish(unit, addends[row], totals[row]);
            }
        }
        for (item, result) in results.iter().enumerate() {
            for chunk in 0..self.product.lanes() / CHUNK {
                self.store(unit, wave, item, chunk, result.0[chunk]);
            }
        }
    }
}

impl Work for Multiply {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, context: &mut Context) -> Flow {
        let (a_terms, b_terms) = (self.factors[0].along.len(), self.factors[1].along.len());
        let (a, rest) = context.workspace.room(a_terms + b_terms + self.offsets.len()).split_at_mut(a_terms);
        let (b, results) = rest.split_at_mut(b_terms);
        self.factors[0].unpack(unit, wave, a);
        self.factors[1].unpack(unit, wave, b);
        match self.is_direct {
            true if V::IS_ROOMY && self.product.size == 2 * CHUNK => self.directly::<2>(unit, wave, [a, b]),
            true => self.directly::<1>(unit, wave, [a, b]),
            false => self.through(unit, wave, [a, b], results),
        }
        Flow::Next
    }
}
