//! The values that a term can take. Knowing them settles most carries and checks before the code runs.

use super::terms::{EQUAL, GREATER, LESS, Operator, Width};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub least: u64,
    pub most: u64,
}

impl Interval {
    pub fn up_to(most: u64) -> Self {
        Self { least: 0, most }
    }

    pub fn only(value: u64) -> Self {
        Self { least: value, most: value }
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// The low bits of these integers, which keep their order only if the high bits are the same for all.
    fn wrapped([least, most]: [i128; 2], mask: u64) -> Self {
        match (least ^ most) & !i128::from(mask) {
            0 => Self { least: least as u64 & mask, most: most as u64 & mask },
            _ => Self::up_to(mask),
        }
    }

    fn ends(self) -> [i128; 2] {
        [self.least, self.most].map(i128::from)
    }

    pub fn of(operator: Operator, width: Width, a: Self, b: Self) -> Self {
        use Operator::*;
        let ones = width.ones();
        let [a, b] = [a, b].map(|side| Self::wrapped(side.ends(), ones));
        let ([a_least, a_most], [b_least, b_most]) = (a.ends(), b.ends());
        let count = |number: u64| number as u32 % ones.count_ones();
        let any_bits = u64::MAX.unbounded_shr((a.most | b.most).leading_zeros());
        let is_positive = |side: Self| side.most <= ones >> 1;
        match (operator, b.as_constant()) {
            (Add, _) => Self::wrapped([a_least + b_least, a_most + b_most], ones),
            (Sub, _) => Self::wrapped([a_least - b_most, a_most - b_least], ones),
            (Mul, _) if let Some(most) = a_most.checked_mul(b_most) => Self::wrapped([a_least * b_least, most], ones),
            (And, Some(mask)) if mask & mask.wrapping_add(1) == 0 => Self::wrapped(a.ends(), mask),
            (And, _) => Self::up_to(a.most.min(b.most)),
            (Or | Xor, Some(0)) => a,
            (Xor, Some(mask)) if mask == ones => Self { least: ones - a.most, most: ones - a.least },
            (Or, _) => Self { least: a.least.max(b.least), most: any_bits },
            (Xor, _) => Self::up_to(any_bits),
            (ShiftLeft, Some(number)) => Self::wrapped(a.ends().map(|end| end << count(number)), ones),
            (ShiftRight, Some(number)) => Self::wrapped(a.ends().map(|end| end >> count(number)), ones),
            (ShiftRight, None) => Self::up_to(a.most),
            (ShiftRightSigned, _) if is_positive(a) => Self::of(ShiftRight, width, a, b),
            (Mul | ShiftLeft | ShiftRightSigned, _) => Self::up_to(ones),
            (CompareSigned(_), _) if !is_positive(a) || !is_positive(b) => Self::up_to(1),
            (Compare(outcomes) | CompareSigned(outcomes), _) => {
                let possible = LESS * u8::from(a.least < b.most)
                    + EQUAL * u8::from(a.least <= b.most && b.least <= a.most)
                    + GREATER * u8::from(a.most > b.least);
                Self { least: (possible & !outcomes == 0).into(), most: (possible & outcomes != 0).into() }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::Operator::*;
    use super::*;

    #[test]
    fn results_lie_in_their_intervals() {
        let mut random = Rng::with_seed(1);
        let mut operand = || {
            let mut small = || random.u64(..).unbounded_shr(random.u32(..=96));
            let (step, length) = (small(), small());
            let least = [step, 1u64.unbounded_shl(random.u32(..=64)).wrapping_sub(step)][random.usize(..2)];
            let most = least.saturating_add(length);
            (Interval { least, most }, [least, most, random.u64(least..=most)])
        };
        let plain = [Add, Sub, Mul, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightSigned];
        let operators: Vec<_> =
            plain.into_iter().chain((0..8).flat_map(|it| [Compare(it), CompareSigned(it)])).collect();
        for width in [Width::Narrow, Width::Wide].repeat(10_000) {
            let ((a, a_values), (b, b_values)) = (operand(), operand());
            for &operator in &operators {
                let Interval { least, most } = Interval::of(operator, width, a, b);
                let results = a_values.map(|a| b_values.map(|b| operator.apply(width, a, b)));
                let is_inside = results.as_flattened().iter().all(|result| (least..=most).contains(result));
                assert!(is_inside, "{operator:?} {width:?} of {a:x?} and {b:x?}");
            }
        }
    }
}
