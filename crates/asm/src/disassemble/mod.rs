//! Writes an object as source that assembles to an equivalent one.

mod byte_list;
mod code;
mod labels;

use wavesmith_isa::{Feature, Target, WaveSize};
use wavesmith_object::{
    Binding, Definition, Descriptor, Error, Object, Relocation, RelocationKind, Section, SectionFlags, SectionKind,
    Symbol, SymbolKind, Visibility, metadata,
};

pub use self::byte_list::disassemble_byte_list;
use self::code::CodeWriter;
use self::labels::{Labels, quoted};
use crate::syntax::put;

/// Bare instructions, as the text section of a source.
pub fn disassemble_raw(code: &[u8], target: Target) -> Result<String, Error> {
    let text = Section::new(".text", SectionKind::Bytes, SectionFlags::LOADED | SectionFlags::CODE);
    let sections = vec![Section { data: code.to_vec(), ..text }];
    disassemble(&Object {
        target,
        os: Default::default(),
        version: Object::LATEST_VERSION,
        linked: false,
        sections,
        symbols: Vec::new(),
    })
}

pub fn disassemble(object: &Object) -> Result<String, Error> {
    let mut writer =
        Writer { object, labels: Labels::find(object), code: CodeWriter::new(object.target), out: String::new() };
    put!(writer.out, ".amdgcn_target \"amdgcn-amd-amdhsa--{}\"\n", object.target);
    put!(writer.out, ".amdhsa_code_object_version {}\n", object.version);
    if object.target.has(Feature::Wave32)
        && object.target.wave_size == WaveSize::Wave64
        && object.descriptors().next().is_none()
    {
        writer.out += "; Assemble with --wave64.\n";
    }
    for symbol in object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local && !symbol.name.is_empty()) {
        writer.unplaced_symbol(symbol);
    }
    // Code comes first, since a descriptor takes its binding from its kernel's symbol as that stands.
    let mut sections: Vec<_> = object.sections.iter().enumerate().filter(|(_, section)| is_listed(section)).collect();
    sections.sort_by_key(|(_, section)| !section.flags.has(SectionFlags::CODE));
    for (index, section) in sections {
        writer.section(index, section);
    }
    if let Some(document) = object.metadata()? {
        put!(
            writer.out,
            "\n.amdgpu_metadata\n{}.end_amdgpu_metadata\n",
            metadata::to_yaml(&document, metadata::Layout::Compact)
        );
    }
    Ok(writer.out)
}

/// Whether a section is part of the program, and not the linker's or the debugger's.
fn is_listed(section: &Section) -> bool {
    section.flags.has(SectionFlags::LOADED) && section.kind != SectionKind::Notes && section.name != ".relro_padding"
}

struct Writer<'a> {
    object: &'a Object,
    labels: Labels<'a>,
    code: CodeWriter,
    out: String,
}

impl Writer<'_> {
    fn unplaced_symbol(&mut self, symbol: &Symbol) {
        let name = quoted(&symbol.name);
        match symbol.definition {
            Definition::At { .. } => return,
            Definition::Undefined | Definition::Lds { .. } => {}
            Definition::Absolute(value) => put!(self.out, ".set {name}, {value:#x}\n"),
            Definition::Common { alignment } => {
                put!(self.out, ".comm {name}, {}, {}\n", symbol.size, alignment.max(1).ilog2())
            }
        }
        self.attributes(symbol);
    }

    fn attributes(&mut self, symbol: &Symbol) {
        let name = quoted(&symbol.name);
        match symbol.binding {
            Binding::Local => {}
            Binding::Global => put!(self.out, ".globl {name}\n"),
            Binding::Weak => put!(self.out, ".weak {name}\n"),
        }
        match symbol.visibility {
            Visibility::Default => {}
            // The descriptor would inherit this, and its block makes the kernel protected anyway.
            Visibility::Protected
                if self.labels.descriptor_of(symbol).is_some_and(|it| it.visibility == Visibility::Default) => {}
            Visibility::Internal => put!(self.out, ".internal {name}\n"),
            Visibility::Hidden => put!(self.out, ".hidden {name}\n"),
            Visibility::Protected => put!(self.out, ".protected {name}\n"),
        }
        match symbol.kind {
            SymbolKind::Function => put!(self.out, ".type {name},@function\n"),
            SymbolKind::Object => put!(self.out, ".type {name},@object\n"),
            _ => {}
        }
    }

    fn section(&mut self, index: usize, section: &Section) {
        let flags = SectionFlags::LETTERS.iter().filter(|(_, flag)| section.flags.has(*flag)).map(|(letter, _)| letter);
        let kind = match section.kind {
            SectionKind::Zeros(_) => "nobits",
            SectionKind::Other(14) => "init_array",
            SectionKind::Other(15) => "fini_array",
            _ => "progbits",
        };
        put!(self.out, "\n.section {},\"{}\",@{kind}", quoted(&section.name), flags.collect::<String>());
        if section.flags.has(SectionFlags::MERGED) {
            put!(self.out, ",{}", section.entry_size.max(1));
        }
        put!(self.out, "\n.p2align {}\n", section.alignment.ilog2());

        let mut offset = 0;
        loop {
            let descriptor = self.labels_at(index, offset);
            if offset == section.size() {
                return;
            }
            let end = self.labels.next_after(index, offset).unwrap_or(u64::MAX).min(section.size());
            offset += match descriptor {
                Some(size) => size,
                None if section.data.is_empty() => {
                    put!(self.out, "\t.zero {}\n", end - offset);
                    end - offset
                }
                None => self.contents(index, offset, &section.data[offset as usize..end as usize]),
            };
        }
    }

    /// Writes what starts at an offset, and says how much of the section that covers if it is a descriptor.
    fn labels_at(&mut self, section: usize, offset: u64) -> Option<u64> {
        let place = self.labels.at(section, offset)?.clone();
        let mut descriptor = None;
        for symbol in &place.ends {
            put!(self.out, ".size {0}, . - {0}\n", quoted(&symbol.name));
        }
        for symbol in &place.symbols {
            if descriptor.is_none() && self.labels.is_descriptor(symbol) {
                descriptor = Some(symbol);
                continue;
            }
            if self.labels.descriptor_of(symbol).is_some() && offset > 0 && offset.is_multiple_of(256) {
                self.out += "\n.p2align 8\n";
            }
            self.attributes(symbol);
            put!(self.out, "{}:\n", quoted(&symbol.name));
        }
        if let Some(name) = &place.local {
            put!(self.out, "{name}:\n");
        }
        let (name, lines) = self.labels.directives(descriptor?)?;
        put!(self.out, ".amdhsa_kernel {}\n", quoted(name));
        for (directive, value) in lines {
            put!(self.out, "\t.amdhsa_{} {value}\n", directive.name);
        }
        self.out += ".end_amdhsa_kernel\n";
        Some(Descriptor::SIZE as u64)
    }

    /// Writes an instruction or a line of data from the start of `bytes`, and says how many that took.
    fn contents(&mut self, section: usize, offset: u64, bytes: &[u8]) -> u64 {
        let is_code = self.object.sections[section].flags.has(SectionFlags::CODE);
        if is_code && let Some(size) = self.code.write(bytes, section, offset, &self.labels, &mut self.out) {
            return size as u64;
        }
        let next = self.labels.next_reference(section, offset);
        if let Some(reference) =
            next.filter(|reference| reference.offset == offset && reference.kind.size() <= bytes.len())
        {
            let directive = [".short", ".long", ".quad"][reference.kind.size() / 4];
            let relative = if reference.kind == RelocationKind::Rel32 { "-." } else { "" };
            put!(self.out, "\t{directive} {}{relative}\n", self.labels.expression(reference));
            return reference.kind.size() as u64;
        }
        let room = next.map_or(u64::MAX, |&Relocation { offset: at, .. }| at - offset).max(1);
        let bytes = &bytes[..bytes.len().min(room as usize)];
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count() / 4 * 4;
        let (words, _) = bytes[..bytes.len().min(if is_code { 4 } else { 16 })].as_chunks();
        let (line, size) = match words {
            _ if zeros >= 32 => (format!(".zero {zeros}"), zeros),
            [_, ..] if offset.is_multiple_of(4) => {
                let words: Vec<_> = words.iter().map(|word| format!("{:#010x}", u32::from_le_bytes(*word))).collect();
                (format!(".long {}", words.join(", ")), 4 * words.len())
            }
            _ => (format!(".byte {:#04x}", bytes[0]), 1),
        };
        put!(self.out, "\t{line}\n");
        size as u64
    }
}
