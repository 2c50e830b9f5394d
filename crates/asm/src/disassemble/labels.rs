//! Finds the places that need a name, and the fields that refer to one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use wavesmith_isa::{File, Inst, Op, Operand, Reg, Slot};
use wavesmith_object::descriptor::Line;
use wavesmith_object::{Definition, Descriptor, Object, Relocation, RelocationKind, SectionFlags, Symbol, SymbolKind};

use super::is_listed;
use crate::source::is_plain_name;

/// A section's index and an offset in it.
type Spot = (usize, u64);

#[derive(Clone, Default)]
pub(super) struct Place<'a> {
    pub symbols: Vec<&'a Symbol>,
    /// Symbols whose extent stops here.
    pub ends: Vec<&'a Symbol>,
    /// A name made up for it.
    pub local: Option<String>,
}

/// What a field refers to.
enum Referent<'a> {
    Symbol(&'a str),
    Spot(Spot),
}

pub(super) struct Labels<'a> {
    object: &'a Object,
    places: BTreeMap<Spot, Place<'a>>,
    /// The `symbol` of each relocation indexes `referents`.
    references: BTreeMap<Spot, Relocation>,
    referents: Vec<Referent<'a>>,
    /// By the name of their symbol, the descriptors that directives can express.
    descriptors: HashMap<&'a str, (&'a Symbol, Vec<Line>)>,
}

pub(super) fn quoted(name: &str) -> Cow<'_, str> {
    if is_plain_name(name) && !looks_like_operand(name) {
        name.into()
    } else {
        format!("\"{}\"", name.escape_default()).into()
    }
}

fn looks_like_operand(name: &str) -> bool {
    let numbered = |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.parse::<u32>().is_ok());
    name == "off"
        || name == "."
        || Reg::named(name).is_some()
        || ["v", "s", "a", "acc", "ttmp"].into_iter().any(numbered)
}

impl<'a> Labels<'a> {
    pub fn find(object: &'a Object) -> Self {
        let (places, references, referents, descriptors) = Default::default();
        let mut labels = Self { object, places, references, referents, descriptors };
        labels.place_symbols();
        for (index, section) in object.sections.iter().enumerate().filter(|(_, section)| is_listed(section)) {
            section.relocations.iter().for_each(|relocation| labels.follow_relocation(index, *relocation));
            if section.flags.has(SectionFlags::CODE) {
                labels.follow_code(index);
            }
        }
        labels.find_descriptors();
        labels
    }

    fn is_valid(&self, (section, offset): Spot) -> bool {
        is_listed(&self.object.sections[section]) && offset <= self.object.sections[section].size()
    }

    fn place_symbols(&mut self) {
        let mut seen = HashSet::default();
        for symbol in
            self.object.symbols.iter().filter(|symbol| !symbol.name.is_empty() && symbol.kind != SymbolKind::Section)
        {
            let Definition::At { section, offset } = symbol.definition else { continue };
            if self.is_valid((section, offset)) && seen.insert(&symbol.name) {
                self.places.entry((section, offset)).or_default().symbols.push(symbol);
                let end = (section, offset.saturating_add(symbol.size));
                if symbol.size > 0 && self.is_valid(end) {
                    self.places.entry(end).or_default().ends.push(symbol);
                }
            }
        }
    }

    fn mark(&mut self, spot @ (section, offset): Spot) {
        let place = self.places.entry(spot).or_default();
        let address = self.object.sections[section].address + offset;
        let name = || {
            if self.object.linked || section == 0 {
                format!(".L{address:x}")
            } else {
                format!(".L{section}_{offset:x}")
            }
        };
        place.local.get_or_insert_with(name);
    }

    fn refer(&mut self, (section, offset): Spot, kind: RelocationKind, referent: Referent<'a>, addend: i64) {
        if let Referent::Spot(spot) = referent {
            self.mark(spot);
        }
        self.references.insert((section, offset), Relocation { offset, kind, symbol: self.referents.len(), addend });
        self.referents.push(referent);
    }

    fn follow_relocation(&mut self, section: usize, Relocation { offset, kind, symbol, addend }: Relocation) {
        let symbol = &self.object.symbols[symbol];
        match symbol.definition {
            Definition::At { section: home, offset: base } if symbol.name.is_empty() && self.is_valid((home, base)) => {
                self.refer((section, offset), kind, Referent::Spot((home, base)), addend);
            }
            _ => self.refer((section, offset), kind, Referent::Symbol(&symbol.name), addend),
        }
    }

    /// Marks the targets of branches, and of the sums that make an address from the program counter.
    fn follow_code(&mut self, index: usize) {
        let section = &self.object.sections[index];
        let decode = |offset: u64| Inst::decode(section.data.get(offset as usize..)?, self.object.target).ok();
        let (mut starts, mut targets, mut offset) = (HashSet::default(), Vec::new(), 0);
        while offset < section.size() {
            starts.insert(offset);
            let boundary = self.next_after(index, offset).unwrap_or(u64::MAX);
            let Some(inst) = decode(offset).filter(|inst| offset + inst.size() as u64 <= boundary) else {
                offset += 4;
                continue;
            };
            targets.extend(inst.branch_target(offset));
            if inst.op() == Op::SGetpcB64 && self.object.linked {
                self.follow_address(index, offset, &inst, decode);
            }
            offset += inst.size() as u64;
        }
        starts.insert(section.size());
        targets.into_iter().filter(|target| starts.contains(target)).for_each(|target| self.mark((index, target)));
    }

    /// Linking has turned `s_getpc_b64`, `s_add_u32 lo`, `s_addc_u32 hi` into plain numbers, which would be wrong as
    /// soon as anything moved.
    fn follow_address(
        &mut self,
        section: usize,
        at: u64,
        getpc: &Inst,
        decode: impl Fn(u64) -> Option<Inst>,
    ) -> Option<()> {
        let pair = getpc.operand(Slot::Dst(0))?.reg()?;
        let after = at + getpc.size() as u64;
        let mut offset = after;
        // gfx12 sign-extends the counter first, and may wait in between.
        let mut literal_of = |op: Op, half: u16| {
            let source = Some(Operand::Reg(Reg::new(File::Sgpr, pair.index + half, 1)));
            for _ in 0..4 {
                let inst = decode(offset)?;
                offset += inst.size() as u64;
                if inst.op() == op && inst.operand(Slot::Src(0)) == source {
                    let Operand::Literal(value) = inst.operand(Slot::Src(1))? else { return None };
                    return Some((offset - 4, u64::from(value)));
                }
            }
            None
        };
        let ((low_at, low), (high_at, high)) = (literal_of(Op::SAddU32, 0)?, literal_of(Op::SAddcU32, 1)?);
        let address = (self.object.sections[section].address + after).wrapping_add(high << 32 | low);
        let spot = self.object.locate(address).filter(|&spot| self.is_valid(spot))?;
        for (field, kind) in [(low_at, RelocationKind::Rel32Lo), (high_at, RelocationKind::Rel32Hi)] {
            self.refer((section, field), kind, Referent::Spot(spot), (field - after) as i64);
        }
        Some(())
    }

    /// A descriptor that directives cannot express stays data, with its entry offset as a reference.
    fn find_descriptors(&mut self) {
        for (symbol, descriptor) in self.object.descriptors().flatten() {
            let Definition::At { section, offset } = symbol.definition else { continue };
            let field = (section, offset + Descriptor::ENTRY_AT as u64);
            if self.object.linked {
                let entry =
                    (self.object.sections[section].address + offset).wrapping_add_signed(descriptor.entry_offset());
                let Some(spot) = self.object.locate(entry).filter(|&spot| self.is_valid(spot)) else { continue };
                let name = symbol.name.trim_end_matches(".kd");
                let is_named =
                    self.at(spot.0, spot.1).is_some_and(|place| place.symbols.iter().any(|code| code.name == name));
                let referent = if is_named { Referent::Symbol(name) } else { Referent::Spot(spot) };
                self.refer(field, RelocationKind::Rel64, referent, Descriptor::ENTRY_AT as i64);
                if !is_named {
                    continue;
                }
            }
            let end = offset + Descriptor::SIZE as u64;
            let is_whole = self.next_after(section, offset).is_none_or(|next| next >= end);
            if let Some(lines) = descriptor.to_directives(self.object.target).filter(|_| is_whole) {
                self.descriptors.insert(&symbol.name, (symbol, lines));
                self.places.entry((section, end)).or_default().ends.retain(|other| other.name != symbol.name);
            }
        }
    }

    pub fn at(&self, section: usize, offset: u64) -> Option<&Place<'a>> {
        self.places.get(&(section, offset))
    }

    pub fn name_at(&self, section: usize, offset: u64) -> Option<String> {
        self.at(section, offset)?.local.clone()
    }

    pub fn next_after(&self, section: usize, offset: u64) -> Option<u64> {
        self.places.range((section, offset + 1)..(section + 1, 0)).next().map(|(&(_, offset), _)| offset)
    }

    /// The first reference at or after an offset.
    pub fn next_reference(&self, section: usize, offset: u64) -> Option<&Relocation> {
        self.references.range((section, offset)..(section + 1, 0)).next().map(|(_, reference)| reference)
    }

    pub fn expression(&self, reference: &Relocation) -> String {
        let mut text = match self.referents[reference.symbol] {
            Referent::Symbol(name) => quoted(name).into_owned(),
            Referent::Spot((section, offset)) => self.name_at(section, offset).expect("every referent is marked"),
        };
        let specifier = RelocationKind::SPECIFIERS
            .iter()
            .find(|(_, kind)| *kind == reference.kind && *kind != RelocationKind::Abs64);
        text.extend(specifier.into_iter().flat_map(|(name, _)| ["@", name]));
        if reference.addend != 0 { format!("{text}{:+}", reference.addend) } else { text }
    }

    pub fn is_descriptor(&self, symbol: &Symbol) -> bool {
        self.descriptors.contains_key(symbol.name.as_str())
    }

    pub fn descriptor_of(&self, kernel: &Symbol) -> Option<&'a Symbol> {
        self.descriptors.get(format!("{}.kd", kernel.name).as_str()).map(|&(symbol, _)| symbol)
    }

    /// The kernel's name, and the lines of its block.
    pub fn directives(&self, symbol: &'a Symbol) -> Option<(&'a str, &[Line])> {
        Some((symbol.name.strip_suffix(".kd")?, &self.descriptors.get(symbol.name.as_str())?.1))
    }
}
