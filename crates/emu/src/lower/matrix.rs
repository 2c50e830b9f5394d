//! Matrix products. They take no notice of `exec`.

use wavesmith_isa::{Data, Element, Modifier, Operand, Slot};
use wavesmith_semantics::Arithmetic;

use super::{Lowered, Lowering, NO_SEMANTICS};
use crate::product::{Matrices, Multiply, MultiplyDoubles};
use crate::state::{Scalar, Source};

impl Lowering {
    pub(super) fn matrix_product(&mut self) -> Lowered {
        let (product, result) = (self.inst.product().ok_or(NO_SEMANTICS)?, self.destination()?);
        let third = match (self.inst.operand(Slot::Src(2)), self.data_type(Slot::Src(2))) {
            (Some(Operand::Inline(inline)), Some(ty)) => {
                Source::uniform(Scalar::constant(inline.bits(Data { count: 1, ..ty })))
            }
            _ => self.source(Slot::Src(2))?,
        };
        let is_scaled = self.inst.form().operand(Slot::Src(4)).is_some();
        let matrices = Matrices {
            factors: [self.source(Slot::Src(0))?, self.source(Slot::Src(1))?],
            addend: if product.is_sparse { Source::vector(result) } else { third },
            indices: third,
            scales: if is_scaled { Some([self.scale(0)?, self.scale(1)?]) } else { None },
            result,
        };
        let arithmetic = Arithmetic::new(self.inst.target(), self.mode);
        let rule = arithmetic.matrix_rule(&product);
        let clamps = self.inst.flag(Modifier::Clamp);
        self.call(match product.result {
            Element::F64 => self.unit.compile(MultiplyDoubles::new(product, matrices)),
            _ => self.unit.compile_widest(Multiply::new(product, matrices, rule, clamps)),
        });
        Ok(())
    }

    fn scale(&mut self, factor: u8) -> Lowered<(Source, u32)> {
        let bit = |modifier| self.inst.modifier(modifier) as u32 >> factor & 1;
        let shift = 8 * bit(Modifier::OpSel) + 16 * bit(Modifier::OpSelHi);
        Ok((self.source(Slot::Src(3 + factor))?, shift))
    }
}
