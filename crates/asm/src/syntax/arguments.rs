//! What follows a mnemonic, read before an encoding is chosen.

use std::ops::Range;

use arrayvec::ArrayVec;
use wavesmith_isa::{Feature, Form, Immediate, Modifier, Operand, OperandField, Slot, SourceModifiers, Trait, Type};

use super::Parser;
use super::constants::Forced;
use crate::error::{Error, Result};
use crate::source::{Expr, Number};

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    /// A register, `off`, or an immediate in one of the small languages.
    Operand(Operand),
    Integer(i64),
    Float(f64),
    /// Not known until later.
    Symbolic(Expr),
}

impl Value {
    pub fn as_integer(self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub range: Range<usize>,
    pub value: Value,
    pub modifiers: SourceModifiers,
    pub forced: Option<Forced>,
}

#[derive(Clone, Debug)]
pub(super) struct NamedArgument {
    pub range: Range<usize>,
    pub modifier: Modifier,
    pub value: i64,
}

#[derive(Default)]
pub(super) struct Arguments {
    pub operands: ArrayVec<Argument, 16>,
    pub modifiers: ArrayVec<NamedArgument, 16>,
}

impl Arguments {
    pub fn names_halves(&self) -> bool {
        self.operands.iter().any(|argument| matches!(argument.value, Value::Operand(Operand::Half(..))))
    }
}

impl Parser<'_, '_> {
    /// Reads up to the end of the line or a `::`. Any form of the mnemonic serves as a guide to its immediates.
    pub(super) fn arguments(&mut self, guide: &Form, arguments: &mut Arguments) -> Result<()> {
        let fields = guide.shown_operands();
        while !self.cursor.at_end() && !self.cursor.rest().starts_with("::") {
            let start = self.cursor.at;
            if arguments.operands.is_full() || arguments.modifiers.is_full() {
                return Err(Error::new(start..start + 1, "too many operands"));
            }
            let field = fields.get(arguments.operands.len());
            if guide.is(Trait::Image) && field.is_some_and(|field| field.slot == Slot::Addr(0)) && self.cursor.eat(b'[')
            {
                self.address_list(arguments)?;
            } else if !self.may_be_keyword(guide, field)
                && let Some(register) = self.register()?
            {
                // The commonest case comes first.
                arguments.operands.push(self.plain(start, Value::Operand(register)));
            } else if let Some((modifier, value)) = self.modifier(guide, arguments.operands.len())? {
                arguments.modifiers.push(NamedArgument { range: self.cursor.since(start), modifier, value });
            } else if let Some(value) = self.control(field.map_or(Type::Bit, |field| field.ty))? {
                arguments.operands.push(self.plain(start, Value::Operand(Operand::Immediate(value.into()))));
            } else {
                let argument = self.source(guide.is(Trait::AbsNeg) || guide.is(Trait::BitsAbsNeg))?;
                arguments.operands.push(argument);
            }
            // In the older syntax a typed buffer's format comes before its last operand.
            let first_modifier = arguments.modifiers.iter().find(|named| named.modifier != Modifier::Format);
            if let (Some(operand), Some(modifier)) = (arguments.operands.last(), first_modifier)
                && operand.range.start > modifier.range.start
            {
                return Err(Error::new(operand.range.clone(), "operands must come before modifiers"));
            }
            self.cursor.eat(b',');
        }
        self.check_bypass(guide, &arguments.modifiers)
    }

    /// `a16`, `scc` and `null` are registers, but not everywhere.
    #[inline]
    fn may_be_keyword(&mut self, guide: &Form, field: Option<&OperandField>) -> bool {
        match self.cursor.peek() {
            b'a' => true,
            b'n' => field.is_some_and(|field| field.ty == Type::Immediate(Immediate::ExportTarget)),
            _ => self.cursor.rest().starts_with("scc") && guide.modifier(Modifier::Scc).is_some(),
        }
    }

    #[inline]
    fn plain(&self, start: usize, value: Value) -> Argument {
        Argument { range: self.cursor.since(start), value, modifiers: SourceModifiers::default(), forced: None }
    }

    /// An image's addresses are separate operands.
    fn address_list(&mut self, arguments: &mut Arguments) -> Result<()> {
        loop {
            let start = self.cursor.start();
            let register = self.register()?.ok_or_else(|| self.cursor.expected("a register"))?;
            let argument = self.plain(start, Value::Operand(register));
            arguments
                .operands
                .try_push(argument)
                .map_err(|_| Error::new(self.cursor.since(start), "too many addresses"))?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(b']');
            }
        }
    }

    /// A register or constant inside any of `sext()`, `neg()` or `-`, `abs()` or `||`, and `lit()`, in that order.
    fn source(&mut self, may_be_negated: bool) -> Result<Argument> {
        let start = self.cursor.start();
        if let Some(register) = self.register()? {
            return Ok(self.plain(start, Value::Operand(register)));
        }
        if may_be_negated && self.cursor.rest().starts_with("--") {
            return Err(Error::new(start..start + 2, "a double minus is ambiguous; write `neg(-x)`"));
        }
        if let Some(word @ ("neg" | "abs" | "sext")) = { *self.cursor }.name()
            && !{ *self.cursor }.eat_call(word)
            && !self.symbols.is_defined(word)
        {
            self.cursor.name();
            return Err(self.cursor.expected("`(`"));
        }
        let sext = self.cursor.eat_call("sext");
        let minus = self.eat_minus_modifier();
        let neg = !minus && self.cursor.eat_call("neg");
        let abs = self.cursor.eat_call("abs");
        let forced = [Forced::Literal, Forced::WideLiteral].into_iter().find(|kind| self.cursor.eat_call(kind.name()));
        if forced == Some(Forced::WideLiteral) && !self.target.has(Feature::WideLiterals) {
            return Err(Error::new(
                self.cursor.since(start),
                format!("{} has no 64-bit literals", self.target.processor),
            ));
        }
        let bars = !abs && self.cursor.eat(b'|');
        if forced.is_some() && self.at_register() {
            return Err(self.cursor.expected("a number"));
        }
        let value = self.value(bars)?;
        if bars {
            self.cursor.expect(b'|')?;
        }
        for _ in [sext, neg, abs, forced.is_some()].into_iter().filter(|&open| open) {
            self.cursor.expect(b')')?;
        }
        let modifiers = SourceModifiers { abs: abs || bars, neg: neg || minus, sext };
        Ok(Argument { modifiers, forced, ..self.plain(start, value) })
    }

    /// Before a number or a symbol, a minus is arithmetic.
    fn eat_minus_modifier(&mut self) -> bool {
        let start = self.cursor.at;
        let found = self.cursor.eat(b'-')
            && (self.cursor.peek() == b'|' || { *self.cursor }.eat_call("abs") || self.at_register());
        if !found {
            self.cursor.at = start;
        }
        found
    }

    fn value(&mut self, within_bars: bool) -> Result<Value> {
        if let Some(register) = self.register()? {
            return Ok(Value::Operand(register));
        }
        let mut ahead = *self.cursor;
        if ahead.name() == Some("off") {
            *self.cursor = ahead;
            return Ok(Value::Operand(Operand::Off));
        }
        let mut ahead = *self.cursor;
        let sign = if ahead.eat(b'-') { -1.0 } else { 1.0 };
        if ahead.at_number()
            && let Ok(Number::Float(magnitude)) = ahead.number()
        {
            *self.cursor = ahead;
            return Ok(Value::Float(sign * magnitude));
        }
        let expr = if within_bars { self.symbols.term(self.cursor) } else { self.symbols.expression(self.cursor) }?;
        Ok(match expr {
            Expr::Constant(value) => Value::Integer(value),
            _ => Value::Symbolic(expr),
        })
    }
}
