//! Chooses the first form of a mnemonic that can hold what was written.

use std::borrow::Cow;
use std::ops::Range;

use wavesmith_isa::{
    Builder, Culprit, Data, Feature, Form, Immediate, Inst, Modifier, Number, Operand, OperandField, Problem,
    Processor, Slot, SourceModifiers, Suffix, Target, Trait, Type, Violation, WaveSize,
};

use super::arguments::{Argument, Arguments, Value};
use super::constants::Constant;
use super::modifiers::is_cache_policy;
use super::{Parser, wording};
use crate::Dialect;
use crate::error::{Error, Result};
use crate::source::Expr;

/// A part of an instruction that waits for a symbol's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hole {
    Literal,
    Branch,
}

pub(crate) struct Parsed {
    pub inst: Inst,
    pub hole: Option<(Hole, Expr, Range<usize>)>,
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

/// One mnemonic with its arguments, fitted to a form.
struct Half {
    builder: Builder,
    mnemonic: Range<usize>,
    /// Which of the form's operands were written, as a bit for each.
    written: u32,
    hole: Option<(Hole, Expr, Range<usize>)>,
}

impl Parser<'_, '_> {
    /// Reads an instruction whose mnemonic has just been read.
    pub fn instruction(&mut self, mnemonic: &str) -> Result<Parsed> {
        let (mut arguments, mut second_arguments) = (Arguments::default(), None);
        let mut first = self.half(mnemonic, false, &mut arguments)?;
        let mut paired = Ok(());
        if first.builder.draft().is(Trait::Dual) {
            self.cursor.expect(b':').and_then(|()| self.cursor.expect(b':'))?;
            let (mnemonic, mut arguments) = (self.cursor.expect_name("the second instruction")?, Arguments::default());
            let second = self.half(mnemonic, true, &mut arguments)?;
            paired = first.builder.pair_with(&second.builder);
            first.hole = first.hole.or(second.hole.clone());
            second_arguments = Some((second, arguments));
        }
        match paired.and_then(|()| first.builder.finish()) {
            Ok(inst) => Ok(Parsed { inst, hole: first.hole }),
            Err(Violation { culprit, problem }) => {
                let range = match (&second_arguments, culprit) {
                    (Some((second, arguments)), Culprit::Partner(_)) => second.blame(culprit, arguments),
                    _ => first.blame(culprit, &arguments),
                };
                let form = first.builder.draft().form();
                Err(wording::explain(form, &Mismatch::Problem(problem), range, first.mnemonic, mnemonic, self.dialect))
            }
        }
    }

    fn half(&mut self, mnemonic: &str, second: bool, arguments: &mut Arguments) -> Result<Half> {
        let range = self.cursor.at - mnemonic.len()..self.cursor.at;
        let has_capitals = mnemonic.bytes().any(|byte| byte.is_ascii_uppercase());
        let lower = if has_capitals { Cow::Owned(mnemonic.to_ascii_lowercase()) } else { Cow::Borrowed(mnemonic) };
        let (stem, suffix) = Suffix::split(&lower);
        let forms = Form::spelled(stem, self.target.processor)
            .filter(|form| form.is(Trait::Second) == second && (suffix == Suffix::None || form.suffix() == suffix));
        let Some(guide) = forms.clone().next() else { return Err(self.unknown_mnemonic(stem, suffix, range)) };
        self.arguments(guide, arguments)?;

        let mut best: Option<Failure> = None;
        for form in forms {
            match self.fit(form, self.in_style_of(arguments, form), arguments, range.clone()) {
                Ok(half) => return Ok(half),
                Err(failure) => best = failure.or_further(best),
            }
        }
        let failure = self.look_elsewhere(stem, suffix, arguments, &range, best.expect("there is at least the guide"));
        Err(wording::explain(guide, &failure.mismatch, failure.range, range, mnemonic, self.dialect))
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
        Target { true16: allowed && arguments.names_halves(), ..self.target }
    }

    /// What fits no form here may be meant for the other wave size or for another processor, which is then the thing
    /// to say.
    #[cold]
    fn look_elsewhere(
        &self,
        stem: &str,
        suffix: Suffix,
        arguments: &Arguments,
        mnemonic: &Range<usize>,
        mut best: Failure,
    ) -> Failure {
        if matches!(best.mismatch, Mismatch::Problem(Problem::AgprMemory)) {
            return best;
        }
        let own = Form::spelled(stem, self.target.processor).map(|form| (form, self.target.processor));
        let others = Form::spelled_anywhere(stem).filter(|_| self.dialect == Dialect::Llvm);
        for (form, processor) in own.chain(others).filter(|(form, _)| suffix == Suffix::None || form.suffix() == suffix)
        {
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
        let mut half = Half { builder: Builder::new(form, target), mnemonic, written: 0, hole: None };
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
            half.builder.modifier(field, named.value).map_err(|problem| fail(Mismatch::Problem(problem), 1))?;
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
            (Value::Integer(value), Type::Immediate(_)) => Operand::Immediate(value),
            (Value::Symbolic(expr), Type::Immediate(Immediate::Label)) => {
                leave(Hole::Branch, expr).map(|()| Operand::Immediate(0))?
            }
            (Value::Symbolic(_), Type::Immediate(_)) => return Err(Mismatch::NotKnownYet),
            (Value::Symbolic(expr), Type::Data(_)) => leave(Hole::Literal, expr).map(|()| Operand::Literal(0))?,
            (number, Type::Data(ty)) => {
                let folds =
                    ty.is_float() && !modifiers.sext && { half.builder }.source_modifiers(field, modifiers).is_err();
                let folded = if folds { std::mem::take(&mut modifiers) } else { SourceModifiers::default() };
                self.constant(number, ty, folded, argument.forced_literal || field.is_always_literal())?
            }
            _ => return Err(Mismatch::Problem(Problem::OperandKind)),
        };
        half.builder
            .operand(field, operand)
            .and_then(|()| half.builder.source_modifiers(field, modifiers))
            .map_err(Mismatch::Problem)
    }

    fn constant(
        &self,
        number: Value,
        ty: Data,
        modifiers: SourceModifiers,
        literal: bool,
    ) -> std::result::Result<Operand, Mismatch> {
        // A constant is repeated to fill an operand of many registers.
        let ty = if ty.bits > 64 { Data { number: Number::Bits, bits: 32, count: 1 } } else { ty };
        let constant = match number {
            Value::Float(value) => Constant::float(value, ty),
            Value::Integer(value) => Constant::integer(value, ty),
            Value::Operand(_) | Value::Symbolic(_) => None,
        };
        let constant = constant.ok_or(Mismatch::Unrepresentable)?.with_modifiers(modifiers);
        constant.inline(self.target).filter(|_| !literal).or(constant.literal()).ok_or(Mismatch::Unrepresentable)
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
