//! An instruction as LLVM prints it.

use wavesmith_isa::{Data, Half, Immediate, Inst, Number, Operand, OperandField, Reg, Slot, Target, Type};

use super::constants::Constant;
use super::controls::write_immediate;
use super::modifiers::write_modifier;
use super::{Hole, put};

pub fn instruction_text(inst: &Inst) -> String {
    let mut text = String::new();
    write_instruction(inst, &mut text);
    text
}

pub fn write_instruction(inst: &Inst, out: &mut String) {
    write_with_symbol(inst, None, out);
}

#[derive(Clone, Copy)]
pub(crate) struct Listing {
    pub show_encoding: bool,
    /// The instruction came from bytes, not from text.
    pub is_decoded: bool,
}

#[derive(Clone, Copy)]
struct Style<'a> {
    symbol: Option<&'a str>,
    /// LLVM's disassembler shows an inline float in a 16-bit integer operand as the bits of an f16, though its
    /// assembler would make a literal of that.
    as_llvm_decodes: bool,
}

/// A line of `llvm-mc`'s output. In its encoding, bytes that wait for a symbol are shown as `A`.
pub(crate) fn write_listed(inst: &Inst, hole: Option<(Hole, &str)>, listing: Listing, out: &mut String) {
    const COMMENT_COLUMN: usize = 32;
    out.push('\t');
    let start = out.len();
    let symbol = hole.map(|(_, text)| text.replace(' ', ""));
    write_styled(inst, Style { symbol: symbol.as_deref(), as_llvm_decodes: listing.is_decoded }, out);
    if listing.show_encoding {
        let unknown = match hole {
            Some((Hole::Branch, _)) => 0..2,
            Some((Hole::Literal, _)) => inst.size() - 4..inst.size(),
            None => 0..0,
        };
        let padding = COMMENT_COLUMN.saturating_sub(out.len() - start).max(1);
        put!(out, "{:padding$}; encoding: ", "");
        for (at, byte) in inst.words().iter().flat_map(|word| word.to_le_bytes()).enumerate() {
            out.push(if at == 0 { '[' } else { ',' });
            if unknown.contains(&at) { out.push('A') } else { put!(out, "{byte:#04x}") }
        }
        out.push(']');
    }
    out.push('\n');
}

/// `symbol` is written in place of a branch's distance or a literal's value.
pub(crate) fn write_with_symbol(inst: &Inst, symbol: Option<&str>, out: &mut String) {
    write_styled(inst, Style { symbol, as_llvm_decodes: false }, out);
}

fn write_styled(inst: &Inst, style: Style, out: &mut String) {
    let form = inst.form();
    out.extend([form.stem(), form.printed_suffix().text()]);
    let is_list = form.operand(Slot::Addr(1)).is_some_and(|second| inst.width(second).is_some());
    let (mut separator, mut in_list) = (" ", false);
    for field in form.shown_operands() {
        let Some(operand) = inst.read(field) else { continue };
        if operand == Operand::Immediate(0) && field.ty == Type::Immediate(Immediate::Optional) {
            continue;
        }
        let was_in_list = std::mem::replace(&mut in_list, is_list && matches!(field.slot, Slot::Addr(_)));
        out.extend([
            if was_in_list && !in_list { "]" } else { "" },
            separator,
            if in_list && !was_in_list { "[" } else { "" },
        ]);
        separator = if field.ty == Type::Immediate(Immediate::ExportTarget) { " " } else { ", " };
        write_source(inst, field, operand, style, out);
    }
    for field in form.modifiers() {
        write_modifier(inst, field, out);
    }
    if let Some(partner) = inst.partner() {
        *out += " :: ";
        write_styled(&partner, style, out);
    }
}

#[inline]
fn write_source(inst: &Inst, field: &OperandField, operand: Operand, style: Style, out: &mut String) {
    let modifiers = inst.source_modifiers(field);
    let (open, close) = match (modifiers.sext, modifiers.neg, modifiers.abs) {
        (true, ..) => ("sext(", ")"),
        (_, true, true) => ("-|", "|"),
        (_, false, true) => ("|", "|"),
        // `-1` would be read as another constant.
        (_, true, false) if operand.reg().is_none() => ("neg(", ")"),
        (_, true, false) => ("-", ""),
        (_, false, false) => ("", ""),
    };
    *out += open;
    match (operand, field.ty, style.symbol) {
        (Operand::Reg(reg), ..) => write_register(reg, out),
        (Operand::Half(reg, half), ..) => {
            write_register(reg, out);
            *out += if half == Half::Low { ".l" } else { ".h" };
        }
        (Operand::Literal(_), _, Some(symbol)) | (_, Type::Immediate(Immediate::Label), Some(symbol)) => *out += symbol,
        (Operand::Immediate(value), Type::Immediate(kind), _) => write_immediate(kind, value, inst.target(), out),
        (Operand::Literal(value), ..) if field.is_always_literal() && field.ty.data().is_some_and(Data::is_float) => {
            put!(out, "{value:#x}");
        }
        (Operand::Literal(value @ 0..=64), ..) if !field.is_always_literal() => put!(out, "lit({value:#x})"),
        (Operand::Inline(inline), Type::Data(ty), _)
            if style.as_llvm_decodes && inline.as_integer().is_none() && ty.total_bits() == 16 && !ty.is_float() =>
        {
            put!(out, "{:#x}", inline.bits(Data { number: Number::Float, ..ty }));
        }
        (_, Type::Data(ty), _) if operand != Operand::Off => write_constant(operand, ty, inst.target(), out),
        _ => *out += "off",
    }
    *out += close;
}

/// The same as `Display`, without its cost.
#[inline]
fn write_register(reg: Reg, out: &mut String) {
    let (mut first, mut last) = (itoa::Buffer::new(), itoa::Buffer::new());
    match (reg.name(), reg.count) {
        (Some(name), _) => *out += name,
        (None, 1) => out.extend([reg.file.prefix(), first.format(reg.index)]),
        (None, _) => {
            out.extend([reg.file.prefix(), "[", first.format(reg.index), ":", last.format(reg.end() - 1), "]"])
        }
    }
}

/// A literal that has the value of an inline constant is printed as one.
fn write_constant(operand: Operand, ty: Data, target: Target, out: &mut String) {
    let as_inline = match operand {
        Operand::Literal(value) => {
            let value = if ty.bits == 64 { operand.constant(ty).unwrap_or_default() as i64 } else { value.into() };
            Constant::integer(value, ty).and_then(|constant| constant.inline(target))
        }
        _ => None,
    };
    match as_inline.unwrap_or(operand) {
        Operand::Inline(inline) => match inline.as_integer() {
            Some(value) => *out += itoa::Buffer::new().format(value),
            None => *out += inline.float_text(ty).unwrap_or_default(),
        },
        Operand::Literal(value) => put!(out, "{value:#x}"),
        _ => {}
    }
}
