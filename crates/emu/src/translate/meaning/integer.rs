//! Moves, integer arithmetic and comparisons.

use wavesmith_isa::{Data, Number, Op, Slot};

use super::{Meaning, Outcome, Sources};
use crate::translate::graph::Binary::{self, *};
use crate::translate::graph::Id;

impl Meaning<'_> {
    fn shift(&mut self, direction: Binary, value: Id, count: Id) -> Id {
        let count = self.graph.with(And, count, 31);
        self.graph.binary(direction, value, count)
    }

    fn twice(&mut self, first: Binary, then: Binary, [a, b, c]: [Id; 3]) -> Id {
        let partial = if first == ShiftLeft { self.shift(first, a, b) } else { self.graph.binary(first, a, b) };
        if then == ShiftLeft { self.shift(then, partial, c) } else { self.graph.binary(then, partial, c) }
    }

    pub(super) fn word(&mut self, a: Id, b: Id, c: Id) -> Option<Id> {
        use Op::*;
        Some(match self.inst.op() {
            VMovB32 | VAccvgprMovB32 | VAccvgprReadB32 | VAccvgprWriteB32 => a,
            VCndmaskB32 => self.graph.select(a, b, c),
            VNotB32 => self.graph.not(a),
            VAddU32 | VAddI32 => self.graph.binary(Add, a, b),
            VSubU32 | VSubI32 => self.graph.binary(Sub, a, b),
            VSubrevU32 => self.graph.binary(Sub, b, a),
            VMulLoU32 => self.graph.binary(Mul, a, b),
            VMulHiU32 => self.graph.high_product(a, b),
            VAndB32 => self.graph.binary(And, a, b),
            VOrB32 => self.graph.binary(Or, a, b),
            VXorB32 => self.graph.binary(Xor, a, b),
            VMinU32 => self.graph.binary(MinU, a, b),
            VMaxU32 => self.graph.binary(MaxU, a, b),
            VMinI32 => self.graph.binary(MinI, a, b),
            VMaxI32 => self.graph.binary(MaxI, a, b),
            VLshlrevB32 => self.shift(ShiftLeft, b, a),
            VLshrrevB32 => self.shift(ShiftRight, b, a),
            VAshrrevI32 => self.shift(ShiftRightSigned, b, a),
            VAdd3U32 => self.twice(Add, Add, [a, b, c]),
            VXadU32 => self.twice(Xor, Add, [a, b, c]),
            VOr3B32 => self.twice(Or, Or, [a, b, c]),
            VXor3B32 => self.twice(Xor, Xor, [a, b, c]),
            VAndOrB32 => self.twice(And, Or, [a, b, c]),
            VLshlOrB32 => self.twice(ShiftLeft, Or, [a, b, c]),
            VLshlAddU32 => self.twice(ShiftLeft, Add, [a, b, c]),
            VAddLshlU32 => self.twice(Add, ShiftLeft, [a, b, c]),
            op @ (VMulU32U24 | VMadU32U24 | VMulI32I24 | VMadI32I24) => {
                let [a, b] =
                    [a, b].map(|factor| self.graph.field(factor, 0, 24, matches!(op, VMulI32I24 | VMadI32I24)));
                self.twice(Mul, Add, [a, b, c])
            }
            op @ (VBfeU32 | VBfeI32) => {
                let (low, width) = (self.graph.as_constant(b)? & 31, self.graph.as_constant(c)? & 31);
                (width > 0 && low + width <= 32).then(|| self.graph.field(a, low, width, op == VBfeI32))?
            }
            VBfiB32 => {
                let others = self.graph.binary(AndNot, a, c);
                self.twice(And, Or, [a, b, others])
            }
            VPermB32 => self.bytes(a, b, c)?,
            VAlignbitB32 => {
                let (count, all) = (self.graph.with(And, c, 31), self.graph.constant(32));
                let rest = self.graph.binary(Sub, all, count);
                let high = self.graph.binary(ShiftLeft, a, rest);
                self.twice(ShiftRight, Or, [b, count, high])
            }
            _ => return None,
        })
    }

    /// With a selector that picks only bytes and zeros, and is the same every time.
    fn bytes(&mut self, high: Id, low: Id, selector: Id) -> Option<Id> {
        let selector = self.graph.as_uniform(selector)?;
        let picks = (self.graph.shapes.terms.pin(selector)? as u32).to_le_bytes().map(usize::from);
        if picks.iter().any(|&pick| pick >= 8 && pick != 12) {
            return None;
        }
        let [low, high] = [(low, 0), (high, 1)].map(|(source, dword)| {
            let own = |lane: usize, byte: usize| (picks[byte] / 4 == dword).then(|| lane % 4 * 4 + picks[byte] % 4);
            self.graph.pick_bytes(source, own)
        });
        Some(self.graph.binary(Or, low, high))
    }

    fn is_greater(&mut self, a: [Id; 2], b: [Id; 2], ty: Data) -> Id {
        let high = if ty.number == Number::Signed {
            self.graph.binary(GreaterI, a[1], b[1])
        } else {
            self.graph.is_above(a[1], b[1])
        };
        if ty.bits == 32 {
            return high;
        }
        let (is_tied, low) = (self.graph.binary(Equal, a[1], b[1]), self.graph.is_above(a[0], b[0]));
        self.twice(And, Or, [is_tied, low, high])
    }

    pub(super) fn comparison(&mut self, a: [Id; 2], b: [Id; 2]) -> Option<Id> {
        use Op::*;
        let (condition, ty) = (self.inst.form().condition(), self.inst.form().operand(Slot::Src(0))?.ty.data()?);
        let [a, b] = match self.inst.op() {
            VCmpF32 | VCmpxF32 | VCmpExecF32 => return Some(self.graph.binary(FloatCompare(condition), a[0], b[0])),
            VCmpI32 | VCmpxI32 | VCmpExecI32 | VCmpU32 | VCmpxU32 | VCmpExecU32 => [[a[0]; 2], [b[0]; 2]],
            VCmpI64 | VCmpxI64 | VCmpExecI64 | VCmpU64 | VCmpxU64 | VCmpExecU64 => [a, b],
            _ => return None,
        };
        // Each is one outcome, or all but one.
        let is_inverted = (condition & 7).count_ones() > 1;
        let flag = match if is_inverted { !condition & 7 } else { condition & 7 } {
            1 => self.is_greater(b, a, ty),
            2 => {
                let [low, high] = [0, 1].map(|dword| self.graph.binary(Equal, a[dword], b[dword]));
                if low == high { low } else { self.graph.binary(And, low, high) }
            }
            4 => self.is_greater(a, b, ty),
            _ => self.graph.constant(0),
        };
        Some(if is_inverted { self.graph.not(flag) } else { flag })
    }

    /// `a - b` is `!(!a + b)`, and borrows when that carries.
    fn borrowing(&mut self, a: Id, b: Id, borrow: Id) -> (Id, Id) {
        let inverted = self.graph.not(a);
        let (sum, carry) = self.graph.sum(inverted, b, borrow);
        (self.graph.not(sum), carry)
    }

    fn wide_sum(&mut self, a: [Id; 2], b: [Id; 2]) -> Outcome {
        let zero = self.graph.constant(0);
        let (low, carry) = self.graph.sum(a[0], b[0], zero);
        let (high, carry) = self.graph.sum(a[1], b[1], carry);
        ([Some(low), Some(high)], Some(carry))
    }

    fn wide_shift(&mut self, [low, high]: [Id; 2], count: u32) -> [Id; 2] {
        let carried = match count.checked_sub(32) {
            Some(more) => self.graph.with(ShiftLeft, low, more),
            None => self.graph.with(ShiftRight, low, 32 - count),
        };
        let [low, high] = [low, high].map(|dword| self.graph.with(ShiftLeft, dword, count));
        [low, self.graph.binary(Add, high, carried)]
    }

    pub(super) fn with_carries(&mut self, [a, b, c]: Sources) -> Option<Outcome> {
        use Op::*;
        let (value, carry) = match self.inst.op() {
            VAddCoU32 | VAddCoCiU32 => self.graph.sum(a[0], b[0], c[0]),
            VSubCoU32 | VSubCoCiU32 => self.borrowing(a[0], b[0], c[0]),
            VSubrevCoU32 | VSubrevCoCiU32 => self.borrowing(b[0], a[0], c[0]),
            VMovB64 => return Some((a.map(Some), None)),
            VLshlrevB64 => return Some((self.wide_shift(b, self.graph.as_constant(a[0])? & 63).map(Some), None)),
            op @ (VAshrrevI64 | VLshrrevB64) => {
                let count = self.graph.as_constant(a[0])? & 63;
                let down = if op == VAshrrevI64 { ShiftRightSigned } else { ShiftRight };
                let low = match count.checked_sub(32) {
                    Some(more) => self.graph.with(down, b[1], more),
                    None => {
                        let (own, carried) =
                            (self.graph.with(ShiftRight, b[0], count), self.graph.with(ShiftLeft, b[1], 32 - count));
                        self.graph.binary(Add, own, carried)
                    }
                };
                let high = self.graph.with(down, b[1], if op == VAshrrevI64 { count.min(31) } else { count });
                return Some(([Some(low), Some(high)], None));
            }
            VLshlAddU64 => {
                let shifted = self.wide_shift(a, self.graph.as_constant(b[0]).filter(|&count| count < 5)?);
                return Some(self.wide_sum(shifted, c));
            }
            VMadU64U32 => {
                let product = [self.graph.binary(Mul, a[0], b[0]), self.graph.high_product(a[0], b[0])];
                return Some(self.wide_sum(product, c));
            }
            _ => return None,
        };
        Some(([Some(value), None], Some(carry)))
    }
}
