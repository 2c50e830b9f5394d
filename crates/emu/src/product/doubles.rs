//! Products of f64, which are never more than four terms deep.

use bytemuck::cast_slice_mut;
use wavesmith_isa::{Product, Spot};
use wavesmith_semantics::float::Float;

use super::Matrices;
use crate::state::Work;
use crate::state::{Context, Flow};
use crate::state::{MAX_LANES, Source, Wave};
use crate::vectors::Vectors;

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
        let results: &mut [[f64; MAX_LANES]] = cast_slice_mut(context.workspace.room(2 * self.across.len()));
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
