//! An instruction as LLVM prints it.

use wavesmith_isa::{
    Data, Half, Immediate, Inline, Inst, Modifier, Number, Op, Operand, OperandField, Reg, Slot, Trait, Type,
};

use super::constants::{Constant, Forced, constant_type};
use super::controls::{write_immediate, write_version};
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

/// How the source wrote what LLVM does not echo from the bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spelling {
    /// By source.
    pub(super) literals: [Option<(Option<Forced>, u64)>; 3],
    /// Sixteen bits may be written signed or unsigned.
    pub(super) is_negative: bool,
    /// The value of the form's modifier that is `as_written`.
    pub(super) modifier: Option<i32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Listing {
    pub show_encoding: bool,
    /// `None` if the instruction came from bytes, not from text.
    pub spelling: Option<Spelling>,
}

#[derive(Clone, Copy)]
struct Style<'a> {
    symbol: Option<&'a str>,
    spelling: Option<Spelling>,
    /// LLVM's disassembler writes some constants in a way that its assembler would encode differently.
    as_llvm_decodes: bool,
}

/// A line of `llvm-mc`'s output. In its encoding, bytes that wait for a symbol are shown as `A`.
pub(crate) fn write_listed(inst: &Inst, hole: Option<(Hole, &str)>, listing: Listing, out: &mut String) {
    const COMMENT_COLUMN: usize = 32;
    out.push('\t');
    let start = out.len();
    write_styled(
        inst,
        Style {
            symbol: hole.map(|(_, text)| text),
            spelling: listing.spelling,
            as_llvm_decodes: listing.spelling.is_none(),
        },
        out,
    );
    if listing.show_encoding {
        let unknown = match hole {
            Some((Hole::Branch, _)) => 0..2,
            Some((Hole::Literal, _)) => inst.size() - 4..inst.size(),
            Some((Hole::WideLiteral, _)) => inst.size() - 8..inst.size(),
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
    write_styled(inst, Style { symbol, spelling: None, as_llvm_decodes: false }, out);
}

fn write_styled(inst: &Inst, style: Style, out: &mut String) {
    let form = inst.form();
    out.extend([form.stem(), form.printed_suffix().text()]);
    let is_list =
        form.is(Trait::Image) && form.operand(Slot::Addr(1)).is_some_and(|second| inst.width(second).is_some());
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
        let written = style.spelling.filter(|_| field.as_written).map(|spelling| spelling.modifier);
        let value = written.map_or_else(|| inst.read_modifier(field), |value| value.unwrap_or(0).into());
        let is_explicit = field.modifier == Modifier::Offset && written == Some(Some(0));
        write_modifier(inst, field, value, is_explicit, out);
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
        (Operand::Reg(reg), ..) if style.as_llvm_decodes => write_register(as_llvm_reads(reg, field, inst), out),
        (Operand::Reg(reg), ..) => write_register(reg, out),
        (Operand::Half(reg, half), ..) => {
            write_register(reg, out);
            *out += if half == Half::Low { ".l" } else { ".h" };
        }
        (Operand::Literal(_) | Operand::WideLiteral(_), _, Some(symbol))
        | (_, Type::Immediate(Immediate::Label), Some(symbol)) => *out += symbol,
        (Operand::Immediate(value), Type::Immediate(Immediate::Version), _) if style.as_llvm_decodes => {
            write_version(value as u16, out)
        }
        (Operand::Immediate(value), Type::Immediate(kind @ (Immediate::Label | Immediate::Count)), _)
            if style.spelling.is_some_and(|spelling| spelling.is_negative) =>
        {
            match value as i16 {
                value if kind == Immediate::Count && value < -16 => put!(out, "{:#x}", i32::from(value)),
                value => put!(out, "{value}"),
            }
        }
        (Operand::Immediate(value), Type::Immediate(kind), _) => write_immediate(kind, value, inst.target(), out),
        (Operand::Inline(inline), Type::Data(ty), _) => {
            // LLVM shows the f16 that it takes an inline float in a 16-bit integer to be.
            let as_bits = style.as_llvm_decodes
                && ty.total_bits() == 16
                && !ty.is_float()
                && inline.as_integer().is_none()
                && !inst.is(Trait::HalfConstants);
            if as_bits {
                put!(out, "{:#x}", inline.bits(Data { number: Number::Float, ..ty }))
            } else {
                write_inline(inline, ty, out)
            }
        }
        (Operand::Literal(_) | Operand::WideLiteral(_), Type::Data(ty), _) => {
            write_literal(inst, field, operand, constant_type(inst, field).unwrap_or(ty), style, out)
        }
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

/// LLVM's disassembler rounds a scalar tuple down to its alignment, and shows image data at their shortest if the
/// whole tuple would be illegal.
#[inline]
fn as_llvm_reads(reg: Reg, field: &OperandField, inst: &Inst) -> Reg {
    let (target, is_data) = (inst.target(), matches!(field.slot, Slot::Dst(0) | Slot::Src(0)));
    if inst.is(Trait::Image) && is_data && !inst.is(Trait::Ray) {
        let least = if inst.is(Trait::Gather) || matches!(inst.op(), Op::ImageAtomicCmpswap | Op::ImageAtomicFcmpswap) {
            2
        } else {
            1
        };
        let is_too_long = inst.is(Trait::Atomic) && reg.count > 2 * least + u8::from(inst.flag(Modifier::Tfe));
        let is_legal = reg.exists_on(target) && reg.index % reg.alignment(target) == 0 && !is_too_long;
        return Reg { count: if is_legal { reg.count.max(least) } else { least }, ..reg };
    }
    if reg.count == 1 || reg.is_vector() { reg } else { Reg { index: reg.index & !(reg.alignment(target) - 1), ..reg } }
}

fn write_inline(inline: Inline, ty: Data, out: &mut String) {
    match inline.as_integer() {
        Some(value) => *out += itoa::Buffer::new().format(value),
        None => *out += inline.float_text(ty).unwrap_or_default(),
    }
}

/// A literal that would otherwise assemble to something shorter is marked with `lit` or `lit64`.
fn write_literal(inst: &Inst, field: &OperandField, literal: Operand, ty: Data, style: Style, out: &mut String) {
    let (is_f64, is_k) = (ty.bits == 64 && ty.is_float(), field.is_always_literal());
    let inline = |bits: u64| Constant::integer(bits as i64, ty)?.inline(inst).filter(|_| !(is_k && ty.is_float()));
    let written = match (style.spelling, field.slot) {
        (Some(spelling), Slot::Src(source @ ..3)) => spelling.literals[usize::from(source)],
        _ => None,
    };
    let (forced, bits) = match (written, literal) {
        (Some(written), _) => written,
        (_, Operand::Literal(word @ 0x10000..))
            if ty.total_bits() == 16
                && if is_k { style.spelling.is_some() } else { style.as_llvm_decodes || style.spelling.is_some() } =>
        {
            let low = u64::from(word & 0xffff);
            if inline(low).is_some() && style.as_llvm_decodes {
                (Some(Forced::Literal), word.into())
            } else {
                (None, low)
            }
        }
        (_, Operand::WideLiteral(bits @ 0x1_0000_0000..)) if style.as_llvm_decodes && ty.bits != 64 => {
            (None, bits & 0xffff_ffff)
        }
        (_, Operand::WideLiteral(bits)) => {
            let shares_k = inst.form().operands().iter().any(OperandField::is_always_literal);
            let is_high_half = is_f64 && bits as u32 == 0;
            let is_small = bits >> if style.as_llvm_decodes || is_f64 { 32 } else { 31 } == 0;
            let could_shrink = !shares_k && (is_high_half || inline(bits).is_some());
            match inline(bits) {
                _ if is_small || could_shrink && !style.as_llvm_decodes => (Some(Forced::WideLiteral), bits),
                Some(inline) => return write_inline(inline, ty, out),
                None => (None, if is_high_half { bits >> 32 } else { bits }),
            }
        }
        (_, Operand::Literal(word)) => match (inline(word.into()), inline(u64::from(word) << 32)) {
            (_, Some(inline)) if is_f64 && style.as_llvm_decodes => return write_inline(inline, ty, out),
            (Some(inline), _) if is_k || inline.as_integer().is_some() && !field.takes_inline() => {
                return write_inline(inline, ty, out);
            }
            (Some(_), _) if field.takes_inline() && !(is_f64 && style.as_llvm_decodes) => {
                (Some(Forced::Literal), word.into())
            }
            _ => (None, word.into()),
        },
        _ => return,
    };
    match forced {
        Some(forced) => put!(out, "{}({bits:#x})", forced.name()),
        None => put!(out, "{bits:#x}"),
    }
}
