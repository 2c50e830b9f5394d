//! Chooses the first form of a mnemonic that can hold what was written.

use std::borrow::Cow;
use std::ops::Range;

use wavesmith_isa::{
    Builder, Culprit, Feature, File, Form, Immediate, Inst, Meanings, Modifier, Operand, OperandField, Problem,
    Processor, Slot, SourceModifiers, Suffix, Target, Trait, Type, Violation, WaveSize,
};

use super::arguments::{Argument, Arguments, Value};
use super::constants::{Constant, Forced, constant_type};
use super::modifiers::{is_cache_policy, trimmed};
use super::print::Spelling;
use super::{Parser, wording};
use crate::Dialect;
use crate::error::{Error, Result};
use crate::source::Expr;

/// A part of an instruction that waits for a symbol's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hole {
    Literal,
    WideLiteral,
    Branch,
}

pub(crate) struct Parsed {
    pub inst: Inst,
    pub hole: Option<(Hole, Expr, Range<usize>)>,
    pub spelling: Spelling,
}

/// Why one form does not fit. Most lines try a form or two in vain, so this allocates nothing.
pub(super) enum Mismatch {
    Problem(Problem),
    TooFewOperands,
    TooManyOperands,
    UnknownModifier(Modifier),
    RepeatedModifier(Modifier),
    MisplacedModifier(Modifier),
    MissingModifier(Modifier),
    Unrepresentable,
    NotKnownYet,
    /// It would fit with this wave size, or on another processor.
    OtherMode(WaveSize),
}

struct Failure {
    mismatch: Mismatch,
    range: Range<usize>,
    /// How far it got. The form that got furthest is most likely the one that was meant.
    progress: usize,
}

impl Failure {
    fn or_further(self, earlier: Option<Self>) -> Option<Self> {
        earlier.filter(|earlier| earlier.progress >= self.progress).or(Some(self))
    }
}

/// One mnemonic with its arguments, as read.
pub(super) struct Written<'w> {
    pub mnemonic: &'w str,
    pub range: Range<usize>,
    suffix: Suffix,
    forms: Meanings,
    /// The first form that it may be.
    pub guide: &'static Form,
    arguments: &'w Arguments,
}

impl Written<'_> {
    fn may_be(&self, form: &Form) -> bool {
        may_be(form, self.suffix, self.guide.is(Trait::Second))
    }
}

fn may_be(form: &Form, suffix: Suffix, is_second: bool) -> bool {
    form.is(Trait::Second) == is_second && (suffix == Suffix::None || form.suffix() == suffix)
}

/// One mnemonic with its arguments, fitted to a form.
struct Half {
    builder: Builder,
    mnemonic: Range<usize>,
    /// Which of the form's operands were written, as a bit for each.
    written: u32,
    hole: Option<(Hole, Expr, Range<usize>)>,
    spelling: Spelling,
}

impl Parser<'_, '_> {
    /// Reads an instruction whose mnemonic has just been read.
    pub fn instruction(&mut self, mnemonic: &str) -> Result<Parsed> {
        let mut arguments = Arguments::default();
        let first = self.read_half(mnemonic, false, &mut arguments)?;
        if first.guide.is(Trait::Dual) {
            return self.dual_issue(&first);
        }
        let half = self.select(&first, |_| true)?;
        match self.finish(&half.builder) {
            Ok(inst) => Ok(Parsed { inst, hole: half.hole, spelling: half.spelling }),
            Err(violation) => Err(self.explain(&first, &half, violation)),
        }
    }

    /// `llvm-mc` lets a few illegal instructions through, and so must what stands in for it.
    #[inline]
    fn finish(&self, builder: &Builder) -> std::result::Result<Inst, Violation> {
        builder.finish().or_else(|violation| {
            let inst = builder.draft();
            let culprit = if let Culprit::Operand(slot) = violation.culprit { inst.operand(slot) } else { None };
            let is_overlooked = match violation.problem {
                Problem::LdsDirect => inst.is(Trait::Dual),
                Problem::Overlap => {
                    inst.form().modifier(Modifier::Abid).is_none() && inst.form().modifier(Modifier::Cbsz).is_some()
                }
                Problem::HighScalar => culprit.and_then(Operand::reg).is_some_and(|reg| reg.file == File::Ttmp),
                _ => false,
            };
            if is_overlooked && self.dialect == Dialect::Llvm { Ok(inst) } else { Err(violation) }
        })
    }

    /// Both halves must be in the same encoding.
    fn dual_issue(&mut self, first: &Written) -> Result<Parsed> {
        self.cursor.expect(b':').and_then(|()| self.cursor.expect(b':'))?;
        let (mnemonic, mut arguments) = (self.cursor.expect_name("the second instruction")?, Arguments::default());
        let second = self.read_half(mnemonic, true, &mut arguments)?;
        let (mut misfit, mut illegal) = (None, None);
        let is_long_first = first.guide.is(Trait::LongDual);
        for is_long in [is_long_first, !is_long_first] {
            let wanted = |form: &Form| form.is(Trait::LongDual) == is_long;
            if ![first, &second].iter().all(|half| half.forms.clone().any(|form| half.may_be(form) && wanted(form))) {
                continue;
            }
            let (mut x, y) = match self.select(first, wanted).and_then(|x| Ok((x, self.select(&second, wanted)?))) {
                Ok(halves) => halves,
                Err(error) => {
                    misfit = Some(error);
                    continue;
                }
            };
            match x.builder.pair_with(&y.builder).and_then(|()| self.finish(&x.builder)) {
                Ok(inst) => return Ok(Parsed { inst, hole: x.hole.or(y.hole), spelling: Spelling::default() }),
                Err(violation @ Violation { culprit: Culprit::Partner(_), .. }) => {
                    illegal = Some(self.explain(&second, &y, violation))
                }
                Err(violation) => illegal = Some(self.explain(first, &x, violation)),
            }
        }
        Err(illegal.or(misfit).unwrap_or_else(|| Error::new(second.range, "these two cannot be issued together")))
    }

    #[inline]
    fn read_half<'w>(
        &mut self,
        mnemonic: &'w str,
        is_second: bool,
        arguments: &'w mut Arguments,
    ) -> Result<Written<'w>> {
        let range = self.cursor.at - mnemonic.len()..self.cursor.at;
        let has_capitals = mnemonic.bytes().any(|byte| byte.is_ascii_uppercase());
        let lower = if has_capitals { Cow::Owned(mnemonic.to_ascii_lowercase()) } else { Cow::Borrowed(mnemonic) };
        let (stem, suffix) = Suffix::split(&lower);
        let forms = Form::spelled(stem, self.target.processor);
        let Some(guide) = forms.clone().find(|form| may_be(form, suffix, is_second)) else {
            return Err(self.unknown_mnemonic(stem, suffix, range));
        };
        self.arguments(guide, arguments)?;
        Ok(Written { mnemonic, range, suffix, forms, guide, arguments })
    }

    #[inline]
    fn select(&self, written: &Written, wanted: impl Fn(&Form) -> bool) -> Result<Half> {
        let (mut best, arguments): (Option<Failure>, _) = (None, written.arguments);
        for form in written.forms.clone().filter(|form| written.may_be(form) && wanted(form)) {
            match self.fit(form, self.in_style_of(arguments, form), arguments, written.range.clone()) {
                Ok(half) => return Ok(half),
                Err(failure) => best = failure.or_further(best),
            }
        }
        let failure = self.look_elsewhere(written, best.expect("the caller has seen that there is a form"));
        Err(wording::explain(written, &failure.mismatch, failure.range, self.dialect))
    }

    #[cold]
    fn explain(&self, written: &Written, half: &Half, violation: Violation) -> Error {
        let range = half.blame(violation.culprit, written.arguments);
        wording::explain(written, &Mismatch::Problem(violation.problem), range, self.dialect)
    }

    /// Where halves of registers have names, each instruction may use them or not. LLVM takes them outside its true16
    /// mode only in the 32-bit form of a comparison.
    #[inline]
    fn in_style_of(&self, arguments: &Arguments, form: &Form) -> Target {
        if !self.target.has(Feature::True16) {
            return self.target;
        }
        let gives_data = form.operands().iter().any(|field| field.is_result() && matches!(field.ty, Type::Data(_)));
        let is_comparison = form.suffix() == Suffix::E32 && !gives_data;
        let allowed = self.target.true16 || is_comparison || self.dialect == Dialect::Tolerant;
        // With no 16-bit operand in a VGPR either style would do, and only this one has `op_sel`.
        let needs_halves = || {
            let is_whole = |(field, argument): (&OperandField, &Argument)| {
                field.ty.data().is_some_and(|ty| ty.total_bits() == 16)
                    && matches!(argument.value, Value::Operand(Operand::Reg(reg)) if reg.is_vector())
            };
            !arguments.modifiers.is_empty() && !form.shown_operands().iter().zip(&arguments.operands).any(is_whole)
        };
        Target { true16: allowed && (arguments.names_halves() || needs_halves()), ..self.target }
    }

    /// What fits no form here may be meant for the other wave size or for another processor, which is then the thing
    /// to say.
    #[cold]
    fn look_elsewhere(&self, written: &Written, mut best: Failure) -> Failure {
        let (lower, arguments, mnemonic) = (written.mnemonic.to_ascii_lowercase(), written.arguments, &written.range);
        let (stem, _) = Suffix::split(&lower);
        if matches!(best.mismatch, Mismatch::Problem(Problem::AgprMemory)) {
            return best;
        }
        let own = Form::spelled(stem, self.target.processor).map(|form| (form, self.target.processor));
        let others = Form::spelled_anywhere(stem).filter(|_| self.dialect == Dialect::Llvm);
        for (form, processor) in own.chain(others).filter(|(form, _)| written.may_be(form)) {
            // LLVM thinks of the wave size only where `vcc` is part of the syntax.
            let may_resize =
                self.dialect == Dialect::Tolerant || form.shown_operands().iter().any(OperandField::is_fixed);
            let sizes = [WaveSize::Wave32, WaveSize::Wave64].into_iter();
            for wave_size in sizes.filter(|&size| may_resize || size == self.target.wave_size) {
                let target = Target { processor, wave_size, true16: arguments.names_halves(), ..self.target };
                match self.fit(form, target, arguments, mnemonic.clone()) {
                    Ok(_) if self.dialect == Dialect::Llvm || processor.has(Feature::Wave32) => {
                        return Failure {
                            mismatch: Mismatch::OtherMode(wave_size),
                            range: mnemonic.clone(),
                            progress: 0,
                        };
                    }
                    Err(failure) if self.dialect == Dialect::Llvm => {
                        best = failure.or_further(Some(best)).expect("there are two")
                    }
                    _ => {}
                }
            }
        }
        best
    }

    #[cold]
    fn unknown_mnemonic(&self, stem: &str, suffix: Suffix, range: Range<usize>) -> Error {
        let processor = self.target.processor;
        let has_it = |processor| Form::spelled(stem, processor).next().is_some();
        if has_it(processor) {
            let form = if suffix == Suffix::None { "such" } else { suffix.text() };
            return Error::new(range, format!("`{stem}` has no {form} form here on {processor}"));
        }
        let others: Vec<_> = Processor::all().filter(|&other| has_it(other)).collect();
        let Some(&other) = others.first() else {
            let nearest = wavesmith_diagnostics::nearest(stem, Form::all(processor).map(Form::stem));
            return Error::new(range, format!("unknown instruction `{stem}`")).suggest(nearest);
        };
        let meant = Form::spelled(stem, other).next().expect("it has the mnemonic");
        let same_kind = |form: &&Form| {
            [Trait::Ds, Trait::Flat, Trait::Global, Trait::Scratch, Trait::Buffer, Trait::Dual, Trait::Returns]
                .into_iter()
                .all(|kind| form.is(kind) == meant.is(kind))
        };
        let help = match Form::all(processor).filter(|form| form.op() == meant.op()).find(same_kind) {
            Some(form) => format!("{processor} spells it `{}`", form.stem()),
            None => format!("{other} is the first processor that has it"),
        };
        Error::new(range, format!("{processor} has no instruction `{stem}`")).help(help)
    }

    fn fit(
        &self,
        form: &'static Form,
        target: Target,
        arguments: &Arguments,
        mnemonic: Range<usize>,
    ) -> std::result::Result<Half, Failure> {
        let mut half = Half {
            builder: Builder::new(form, target),
            mnemonic,
            written: 0,
            hole: None,
            spelling: Spelling::default(),
        };
        // Modifiers decide the widths of operands and so go first, but a wrong operand is the likelier mistake.
        let modifiers = self.fit_modifiers(form, arguments, &mut half);

        let draft = half.builder.draft();
        let present = form
            .shown_operands()
            .iter()
            .enumerate()
            .filter(|(_, field)| !field.is_optional() || draft.width(field).is_some());
        let leaves_out_vcc = arguments.operands.len() < present.clone().count();
        let mut given = arguments.operands.iter();
        let may_go =
            |field: &OperandField| field.is_fixed() && (field.slot != Slot::Dst(1) || target.has(Feature::Wave32));
        for (position, field) in present.filter(|(_, field)| !(leaves_out_vcc && may_go(field))) {
            let Some(argument) = given.next() else {
                if field.may_be_unwritten() {
                    continue;
                }
                let progress = 2 * arguments.operands.len();
                return Err(Failure { mismatch: Mismatch::TooFewOperands, range: half.mnemonic, progress });
            };
            self.fit_operand(field, argument, &mut half).map_err(|mismatch| {
                let is_vague = matches!(mismatch, Mismatch::Problem(Problem::OperandKind | Problem::MustBe(_)));
                let progress = 2 * half.written.count_ones() as usize + usize::from(!is_vague);
                Failure { mismatch, range: argument.range.clone(), progress }
            })?;
            half.written |= 1 << position;
        }
        if let Some(extra) = given.next() {
            let progress = 2 * half.written.count_ones() as usize;
            return Err(Failure { mismatch: Mismatch::TooManyOperands, range: extra.range.clone(), progress });
        }
        modifiers.map(|()| half)
    }

    fn fit_modifiers(&self, form: &Form, arguments: &Arguments, half: &mut Half) -> std::result::Result<(), Failure> {
        let progress = |done: usize| 2 * (arguments.operands.len() + done) + 2;
        let (mut seen, mut last, has_halves) = (0u32, None, half.builder.draft().target().true16);
        for (done, named) in arguments.modifiers.iter().enumerate() {
            let fail =
                |mismatch, extra| Failure { mismatch, range: named.range.clone(), progress: progress(done) + extra };
            let found = form
                .modifiers()
                .iter()
                .enumerate()
                .find(|(_, field)| field.modifier == named.modifier && (has_halves || !field.needs_halves));
            let (position, field) = found.ok_or_else(|| fail(Mismatch::UnknownModifier(named.modifier), 0))?;
            if seen & 1 << position != 0 {
                return Err(fail(Mismatch::RepeatedModifier(named.modifier), 1));
            }
            let in_order = last.is_none_or(|(before, modifier)| {
                before < position || is_cache_policy(modifier) && is_cache_policy(named.modifier)
            });
            if !in_order && self.dialect == Dialect::Llvm {
                return Err(fail(Mismatch::MisplacedModifier(named.modifier), 1));
            }
            half.builder
                .modifier(field, trimmed(form, field, named.value))
                .map_err(|problem| fail(Mismatch::Problem(problem), 1))?;
            if field.as_written {
                half.spelling.modifier = Some(named.value as i32);
            }
            (seen, last) = (seen | 1 << position, Some((position, named.modifier)));
        }
        match form.modifiers().iter().enumerate().find(|(position, field)| field.required && seen & 1 << position == 0)
        {
            Some((_, field)) => {
                let (mismatch, progress) =
                    (Mismatch::MissingModifier(field.modifier), progress(arguments.modifiers.len()) - 1);
                Err(Failure { mismatch, range: half.mnemonic.clone(), progress })
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn fit_operand(
        &self,
        field: &OperandField,
        argument: &Argument,
        half: &mut Half,
    ) -> std::result::Result<(), Mismatch> {
        let mut modifiers = argument.modifiers;
        let mut leave = |hole, expr| match half.hole.replace((hole, expr, argument.range.clone())) {
            Some(_) => Err(Mismatch::Problem(Problem::SecondLiteral)),
            None => Ok(()),
        };
        let operand = match (argument.value, field.ty) {
            (Value::Operand(operand), _) => operand,
            (Value::Integer(value), Type::Immediate(_)) => {
                half.spelling.is_negative = value < 0;
                Operand::Immediate(value)
            }
            (Value::Symbolic(expr), _)
                if self.dialect == Dialect::Llvm && !self.llvm_can_wait(expr, field, &half.builder.draft()) =>
            {
                return Err(Mismatch::NotKnownYet);
            }
            (Value::Symbolic(expr), Type::Immediate(Immediate::Label)) => {
                leave(Hole::Branch, expr).map(|()| Operand::Immediate(0))?
            }
            (Value::Symbolic(_), Type::Immediate(_)) => return Err(Mismatch::NotKnownYet),
            (Value::Symbolic(_), _) if argument.forced.is_some() || modifiers != SourceModifiers::default() => {
                return Err(Mismatch::NotKnownYet);
            }
            (Value::Symbolic(expr), Type::Data(ty)) if ty.bits == 64 && half.builder.draft().takes_wide_literal() => {
                leave(Hole::WideLiteral, expr).map(|()| Operand::WideLiteral(0))?
            }
            (Value::Symbolic(expr), Type::Data(_)) => leave(Hole::Literal, expr).map(|()| Operand::Literal(0))?,
            (number, Type::Data(ty)) => {
                let form = half.builder.draft().form();
                let is_float = (ty.is_float() || form.is(Trait::BitsAbsNeg))
                    && form.suffix() == Suffix::E32
                    && form.is(Trait::Vector)
                    && !field.is_always_literal();
                let folds = is_float && !modifiers.sext && modifiers != SourceModifiers::default() && { half.builder }
                    .source_modifiers(field, modifiers)
                    .is_err();
                // LLVM cannot tell whether to negate an integer before or after it becomes the high half.
                if folds && ty.bits == 64 && number.as_integer().is_some() {
                    return Err(Mismatch::Problem(Problem::SourceModifier));
                }
                let folded = if folds { std::mem::take(&mut modifiers) } else { SourceModifiers::default() };
                let ty = constant_type(&half.builder.draft(), field).unwrap_or(ty);
                let constant = if let Value::Float(value) = number {
                    Constant::float(value, ty)
                } else {
                    number.as_integer().and_then(|value| Constant::integer(value, ty))
                };
                let constant = constant.ok_or(Mismatch::Unrepresentable)?.with_modifiers(folded);
                self.encode_constant(constant, field, argument, half).ok_or(Mismatch::Unrepresentable)?
            }
            _ => return Err(Mismatch::Problem(Problem::OperandKind)),
        };
        half.builder
            .operand(field, operand)
            .and_then(|()| half.builder.source_modifiers(field, modifiers))
            .map_err(Mismatch::Problem)
    }

    /// Whether LLVM takes an expression here whose value is not known yet.
    fn llvm_can_wait(&self, expr: Expr, field: &OperandField, draft: &Inst) -> bool {
        match field.ty {
            Type::Data(ty) if ty.bits == 64 => !ty.is_float() && draft.takes_wide_literal(),
            Type::Data(ty) => ty.total_bits() == 32 && ty.count == 1 && !field.is_always_literal(),
            _ => self.symbols.is_bare_symbol(expr),
        }
    }

    /// The shortest way to give an operand this constant, unless the source asks for another.
    fn encode_constant(
        &self,
        constant: Constant,
        field: &OperandField,
        argument: &Argument,
        half: &mut Half,
    ) -> Option<Operand> {
        let (forced, draft, ty) = (argument.forced, half.builder.draft(), field.ty.data()?);
        if forced.is_none()
            && field.takes_inline()
            && let Some(inline) = constant.inline(&draft)
        {
            return Some(Operand::Inline(inline));
        }
        let has_wide = ty.bits == 64 && self.target.has(Feature::WideLiterals);
        let must_be_wide = draft.form().operands().iter().any(OperandField::is_always_literal);
        let operand = match forced {
            _ if field.is_always_literal()
                && ty.bits == 16
                && argument.value.as_integer().is_some_and(i64::is_negative) =>
            {
                constant.literal().and(Some(Operand::Literal(constant.bits as u32)))?
            }
            _ if !has_wide || !ty.is_float() && argument.value.as_integer().is_none() => constant.literal()?,
            _ if !draft.takes_wide_literal() => constant.literal().or(constant.exact_literal())?,
            Some(Forced::WideLiteral) => Operand::WideLiteral(constant.bits as u64),
            // LLVM zero-extends this to a 64-bit literal, which changes the value of a float.
            Some(Forced::Literal) if self.dialect == Dialect::Llvm && !field.is_always_literal() => {
                match constant.literal() {
                    Some(Operand::Literal(short)) => Operand::WideLiteral(short.into()),
                    _ => Operand::WideLiteral(constant.bits as u64 & u64::from(u32::MAX)),
                }
            }
            Some(Forced::Literal) if !must_be_wide => constant.literal()?,
            _ => constant.exact_literal().filter(|_| !must_be_wide).unwrap_or(Operand::WideLiteral(constant.wide())),
        };
        let shown = match (argument.value, operand) {
            (Value::Integer(value), Operand::Literal(_)) if has_wide && !ty.is_float() => Some(value as u64),
            _ if forced.is_none() => None,
            (Value::Integer(value), _) if ty.bits != 64 => Some(value as u64),
            (_, Operand::Literal(value)) => Some(value.into()),
            _ => operand.constant(ty),
        };
        if let (Some(bits), Slot::Src(source @ ..3)) = (shown, field.slot) {
            half.spelling.literals[usize::from(source)] = Some((forced, bits));
        }
        Some(operand)
    }
}

impl Half {
    /// Where the culprit was written.
    fn blame(&self, culprit: Culprit, arguments: &Arguments) -> Range<usize> {
        let fields = self.builder.draft().form().shown_operands().iter().enumerate();
        let mut written = fields.filter(|(position, _)| self.written & 1 << position != 0).zip(&arguments.operands);
        let range = match culprit {
            Culprit::Instruction => None,
            Culprit::Operand(slot) | Culprit::Partner(slot) => {
                written.find(|((_, field), _)| field.slot == slot).map(|(_, argument)| &argument.range)
            }
            Culprit::Modifier(modifier) => {
                arguments.modifiers.iter().find(|named| named.modifier == modifier).map(|named| &named.range)
            }
        };
        range.unwrap_or(&self.mnemonic).clone()
    }
}
