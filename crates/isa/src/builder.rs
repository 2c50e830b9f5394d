//! From operands and modifiers to an instruction.

use crate::bits::{Bits, Draft, Misfit, ones, split};
use crate::constant::{LITERAL_CODE, WIDE_LITERAL_CODE};
use crate::field::{HalfBit, Place, Width};
use crate::{
    Culprit, Feature, File, Form, Half, Immediate, Inst, Modifier, ModifierField, Operand, OperandField, Problem, Reg,
    SourceModifiers, Special, Target, Trait, Type, Violation, image,
};

/// Encodes one form. Give the modifiers first, as they decide how wide some operands are.
#[derive(Clone, Copy)]
pub struct Builder {
    form: &'static Form,
    target: Target,
    draft: Draft,
    literal_words: u8,
    written_address: Option<u8>,
}

impl Builder {
    pub fn new(form: &'static Form, target: Target) -> Self {
        let mut draft = form.pattern();
        draft.words.iter_mut().zip(split(form.shape().preset)).for_each(|(word, preset)| *word |= preset);
        Self { form, target, draft, literal_words: 0, written_address: None }
    }

    /// The instruction as it stands, unchecked.
    pub fn draft(&self) -> Inst {
        let length = self.form.shape().words + self.literal_words;
        Inst {
            form: self.form,
            target: self.target,
            words: self.draft.words,
            length,
            written_address: self.written_address,
        }
    }

    pub fn modifier(&mut self, field: &ModifierField, value: i64) -> Result<(), Problem> {
        let stored = fit(value, field.width(), field.signed)?;
        // All zeros is the same as no `op_sel`, and leaves the halves to the operands.
        if field.modifier == Modifier::OpSel && stored == 0 {
            return Ok(());
        }
        self.draft.set(&field.bits, stored).map_err(|_| Problem::ModifierValue)
    }

    pub fn operand(&mut self, field: &OperandField, operand: Operand) -> Result<(), Problem> {
        if let (Width::ImageAddress, Operand::Reg(reg)) = (field.width, operand)
            && image::may_address_with(&self.draft(), reg.count)
        {
            self.written_address = Some(reg.count);
        }
        let count = self.draft().width(field).ok_or(Problem::OperandKind)?;
        match (&field.place, operand) {
            (Place::Off, Operand::Off) => Ok(()),
            (_, Operand::Off) if count == 0 || field.else_off.is_some() => Ok(()),
            (Place::Literal, Operand::Literal(_) | Operand::WideLiteral(_)) => self.literal(operand),
            (Place::Fixed(first), Operand::Reg(reg)) if reg == Reg::special(*first, count) => Ok(()),
            (Place::Fixed(first), _) => Err(Problem::MustBe(Reg::special(*first, count))),
            (Place::Field(bits), _) => match (field.ty, operand) {
                (Type::Immediate(kind), Operand::Immediate(value)) => self.immediate(bits, kind, value),
                (Type::Immediate(_), _) => Err(Problem::OperandKind),
                (_, Operand::Reg(reg)) => self.register(field, bits, reg, None, count),
                (_, Operand::Half(reg, half)) => self.register(field, bits, reg, Some(half), count),
                (_, Operand::Inline(inline)) if field.class.inline => self.code(bits, inline.code()),
                (_, Operand::Literal(_)) if field.class.inline || field.class.literal => {
                    self.code(bits, LITERAL_CODE)?;
                    if field.class.literal { self.literal(operand) } else { Err(Problem::NoLiterals) }
                }
                (_, Operand::WideLiteral(_)) if field.class.literal && self.draft().takes_wide_literal() => {
                    self.code(bits, WIDE_LITERAL_CODE).and_then(|()| self.literal(operand))
                }
                _ => Err(Problem::OperandKind),
            },
            _ => Err(Problem::OperandKind),
        }
    }

    pub fn source_modifiers(&mut self, field: &OperandField, modifiers: SourceModifiers) -> Result<(), Problem> {
        let wanted = [(modifiers.abs, field.abs), (modifiers.neg, field.neg), (modifiers.sext, field.sext)];
        for (_, bit) in wanted.into_iter().filter(|&(wanted, _)| wanted) {
            let bit = bit.ok_or(Problem::SourceModifier)?;
            self.draft.set(&Bits::range(bit, 1), 1).map_err(|_| Problem::SourceModifier)?;
        }
        Ok(())
    }

    /// Makes this the first half of a dual issue.
    pub fn pair_with(&mut self, second: &Self) -> Result<(), Violation> {
        let literal_word = usize::from(self.form.shape().words);
        for (at, (word, decided)) in std::iter::zip(second.draft.words, second.draft.decided).enumerate() {
            if (self.draft.words[at] ^ word) & decided & self.draft.decided[at] != 0 {
                return Err(match at == literal_word {
                    true => Violation::new(Culprit::Partner(crate::Slot::Src(0)), Problem::SecondLiteral),
                    false => Violation::new(Culprit::Partner(crate::Slot::Dst(0)), Problem::DualDestinations),
                });
            }
            self.draft.words[at] |= word;
        }
        self.literal_words = self.literal_words.max(second.literal_words);
        Ok(())
    }

    pub fn finish(&self) -> Result<Inst, Violation> {
        let inst = self.draft();
        inst.check().map(|()| inst)
    }

    fn immediate(&mut self, bits: &Bits, kind: Immediate, value: i64) -> Result<(), Problem> {
        // Sixteen bits may be written signed or unsigned, whichever the instruction makes of them.
        let either_sign = bits.width() == 16
            && !matches!(
                kind,
                Immediate::Uimm | Immediate::Hwreg | Immediate::Sendmsg | Immediate::Optional | Immediate::GprIdx
            );
        let signed = if either_sign { value < 0 } else { kind.is_signed() };
        if value < 0 && kind == Immediate::Ioffset && self.form.is(Trait::Buffer) {
            return Err(Problem::Range(0, ones(bits.width() - 1) as i64));
        }
        let width = if kind == Immediate::GprIdx { 4 } else { bits.width() };
        self.draft.set(bits, fit(value, width, signed)?).map_err(|_| Problem::OperandKind)
    }

    fn register(
        &mut self,
        field: &OperandField,
        bits: &Bits,
        mut reg: Reg,
        half: Option<Half>,
        count: u8,
    ) -> Result<(), Problem> {
        if !reg.exists_on(self.target) {
            return Err(Problem::NoSuchRegister(reg));
        }
        if !field.accepts(reg) {
            return Err(Problem::OperandKind);
        }
        if reg.count != count && (count == 0 || !reg.as_special().is_some_and(Special::has_any_width)) {
            return Err(Problem::Width(count));
        }
        let names_halves = field.half != HalfBit::None && self.target.true16 && reg.is_vector();
        if names_halves != half.is_some() {
            return Err(if names_halves { Problem::NeedsHalf } else { Problem::OperandKind });
        }
        let high = half == Some(Half::High);
        match field.half {
            HalfBit::InIndex if reg.is_vector() && reg.index >= 128 => return Err(Problem::OperandKind),
            HalfBit::InIndex if high => reg.index += 128,
            HalfBit::At(bit) if names_halves => {
                self.draft.set(&Bits::range(bit, 1), high.into()).map_err(|_| Problem::HalfConflict)?
            }
            _ => {}
        }
        if field.else_vcc.is_some() && reg.as_special() == Some(Special::VccLo) {
            return Ok(());
        }
        if let Some(bit) = field.else_vcc.or(field.else_off) {
            self.draft.set(&Bits::range(bit, 1), 1).map_err(|_| Problem::OperandKind)?;
        }
        match self.code(bits, reg.code(self.target).ok_or(Problem::NoSuchRegister(reg))?) {
            _ if reg.file == File::Agpr && self.form.is(Trait::Vmem) && !self.target.has(Feature::UnifiedVgprs) => {
                Err(Problem::AgprMemory)
            }
            other => other,
        }
    }

    fn code(&mut self, bits: &Bits, code: u16) -> Result<(), Problem> {
        // Only a vector register has a say in the bit that picks AGPRs.
        let wanted = if code < 0x100 { 0x1ff } else { u32::MAX };
        self.draft.set_some(bits, code.into(), wanted).map_err(|misfit| match misfit {
            Misfit::Conflict if code >= 0x100 => Problem::MixedFiles,
            _ => Problem::OperandKind,
        })
    }

    fn literal(&mut self, literal: Operand) -> Result<(), Problem> {
        let words: &[u32] = match literal {
            Operand::WideLiteral(value) => &[value as u32, (value >> 32) as u32],
            Operand::Literal(value) => &[value],
            _ => return Err(Problem::OperandKind),
        };
        let earlier = std::mem::replace(&mut self.literal_words, words.len() as u8);
        let mut places = (self.form.shape().words..).map(|word| Bits::range(32 * word, 32)).zip(words);
        let agrees = places.all(|(bits, &word)| self.draft.set(&bits, word).is_ok());
        if agrees && (earlier == 0 || earlier == self.literal_words) { Ok(()) } else { Err(Problem::SecondLiteral) }
    }
}

fn fit(value: i64, width: u32, signed: bool) -> Result<u32, Problem> {
    let least = if signed { -1 << (width - 1) } else { 0 };
    let most = least + ones(width) as i64;
    if (least..=most).contains(&value) {
        Ok((value as u64 & ones(width)) as u32)
    } else {
        Err(Problem::Range(least, most))
    }
}
