//! Operations whose operands can be longer than two registers: mostly conversions to and from the small floats.

use wavesmith_isa::{Element, Inst, Modifier, Op, Slot};

use super::sums::byte_differences;
use crate::Mode;
use crate::integer::next_random;
use crate::minifloat::{Minifloat, block_scale, value_of};

/// One lane's dwords of an operand.
pub type Dwords = [u32; 32];

/// From the sources, it fills in a result that starts as zeros.
pub type WideFn = Box<dyn Fn(&[Dwords; 3], &mut Dwords) + Send + Sync>;

/// The dword that starts at this bit.
fn bits_at(dwords: &Dwords, bit: usize) -> u32 {
    ((u64::from(dwords[(bit / 32 + 1) % 32]) << 32 | u64::from(dwords[bit / 32])) >> (bit % 32)) as u32
}

fn put_bits(dwords: &mut Dwords, bit: usize, value: u32) {
    let shifted = u64::from(value) << (bit % 32);
    dwords[bit / 32] |= shifted as u32;
    dwords[(bit / 32 + 1) % 32] |= (shifted >> 32) as u32;
}

pub fn wide(inst: &Inst, mode: Mode) -> Option<WideFn> {
    if inst.op() != Op::VMqsadU32U8 {
        return conversion(inst, mode);
    }
    let clamps = inst.flag(Modifier::Clamp);
    Some(Box::new(move |[bytes, reference, before], sums| {
        for at in 0..4 {
            let sum = byte_differences(bits_at(bytes, 8 * at), reference[0], true);
            sums[at] = if clamps { sum.saturating_add(before[at]) } else { sum.wrapping_add(before[at]) };
        }
    }))
}

fn conversion(inst: &Inst, mode: Mode) -> Option<WideFn> {
    let conversion = inst.conversion()?;
    let (to, from, count) = (conversion.to, conversion.from, conversion.count);
    let (format, is_widening) = (Minifloat::of(to), to.bits() > from.bits());
    let saturates = mode.has(Mode::F16_OVERFLOW) && to != Element::Bf16;
    let spread = if is_widening { 1 } else { conversion.sources };
    // `op_sel` picks among the bytes or halves of a source that fills no register.
    let is_picked = is_widening && conversion.scale.is_some();
    let first = if is_picked { (inst.modifier(Modifier::OpSel) as usize & 3) * count * from.bits() % 32 } else { 0 };
    let index = |slot| if let Slot::Src(index) = slot { usize::from(index) } else { 0 };
    let (scale, seed) = (conversion.scale.map(index), conversion.seed.map(index));
    Some(Box::new(move |sources, result| {
        let factor = scale.map_or(1.0, |scale| block_scale((sources[scale][0] >> 23) as u8));
        let mut random = seed.map(|seed| sources[seed][0]);
        for at in 0..count {
            let value = f64::from(value_of(from, bits_at(&sources[at % spread], first + at / spread * from.bits())));
            let value = if is_widening { value * factor } else { value / factor };
            // An infinite f16 does not come of overflow, and stays.
            let saturates = saturates && (to.bits() < 16 || value.is_finite());
            let plain = || <f32 as crate::float::Float>::from_f64(value).to_bits();
            put_bits(
                result,
                at * to.bits(),
                format.map_or_else(plain, |format| format.encode(value, random, saturates)),
            );
            random = random.map(next_random);
        }
    }))
}
