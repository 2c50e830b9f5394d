//! Sections, symbols and relocations.

use wavesmith_isa::Target;

#[derive(Clone, Debug)]
pub struct Object {
    pub target: Target,
    /// The version of the code object format, from 3 to 6.
    pub version: u8,
    /// Whether sections have addresses. The only relocations left are then the loader's.
    pub linked: bool,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

impl Object {
    pub const LATEST_VERSION: u8 = 6;

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// A symbol's value, which in a linked object is its address.
    pub fn value_of(&self, symbol: &Symbol) -> Option<u64> {
        match symbol.definition {
            Definition::Absolute(value) => Some(value),
            Definition::At { section, offset } => Some(self.sections[section].address.wrapping_add(offset)),
            Definition::Undefined | Definition::Common { .. } => None,
        }
    }

    /// The index of the loaded section that holds an address, and the offset within it.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let mut loaded =
            self.sections.iter().enumerate().filter(|(_, section)| section.flags.has(SectionFlags::LOADED));
        loaded.find_map(|(index, section)| {
            address.checked_sub(section.address).filter(|&offset| offset < section.size()).map(|offset| (index, offset))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Bytes,
    /// This many zeros, which take no room in the file.
    Zeros(u64),
    Notes,
    /// Any other ELF section type.
    Other(u32),
}

/// ELF's section flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SectionFlags(pub u64);

impl SectionFlags {
    pub const WRITABLE: Self = Self(1);
    pub const LOADED: Self = Self(2);
    pub const CODE: Self = Self(4);
    pub const MERGED: Self = Self(0x10);
    pub const STRINGS: Self = Self(0x20);

    /// The flag for each letter of a `.section` directive.
    pub const LETTERS: [(char, Self); 7] = [
        ('a', Self::LOADED),
        ('e', Self(1 << 31)),
        ('w', Self::WRITABLE),
        ('x', Self::CODE),
        ('M', Self::MERGED),
        ('S', Self::STRINGS),
        ('R', Self(1 << 21)),
    ];

    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }
}

impl std::ops::BitOr for SectionFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub alignment: u64,
    pub entry_size: u64,
    pub address: u64,
    pub data: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Section {
    pub fn new(name: impl Into<String>, kind: SectionKind, flags: SectionFlags) -> Self {
        let (data, relocations) = Default::default();
        Self { name: name.into(), kind, flags, alignment: 1, entry_size: 0, address: 0, data, relocations }
    }

    pub fn size(&self) -> u64 {
        if let SectionKind::Zeros(size) = self.kind { size } else { self.data.len() as u64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Undefined,
    Absolute(u64),
    At {
        section: usize,
        offset: u64,
    },
    /// Zeros that the linker finds room for.
    Common {
        alignment: u64,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Local = 0,
    Global = 1,
    Weak = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Untyped = 0,
    Object = 1,
    Function = 2,
    /// Stands for the start of a section, and has no name.
    Section = 3,
    File = 4,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default = 0,
    Internal = 1,
    Hidden = 2,
    Protected = 3,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub definition: Definition,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
}

impl Symbol {
    pub fn new(name: impl Into<String>, definition: Definition) -> Self {
        let (kind, binding, visibility) = Default::default();
        Self { name: name.into(), definition, size: 0, kind, binding, visibility }
    }

    pub fn start_of(section: usize) -> Self {
        Self { kind: SymbolKind::Section, ..Self::new("", Definition::At { section, offset: 0 }) }
    }

    /// Whether a loader can see it.
    pub fn is_exported(&self) -> bool {
        self.binding != Binding::Local && matches!(self.visibility, Visibility::Default | Visibility::Protected)
    }
}

/// The `R_AMDGPU_*` types. `Got*` are relative to where they stand, and point at a slot that holds the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    Got = 7,
    Got32Lo = 8,
    Got32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    /// A branch's distance in dwords.
    Rel16 = 14,
}

impl RelocationKind {
    /// Each kind that assembly can ask for, with what follows the symbol's `@`.
    pub const SPECIFIERS: [(&str, Self); 9] = [
        ("abs32@lo", Self::Abs32Lo),
        ("abs32@hi", Self::Abs32Hi),
        ("abs64", Self::Abs64),
        ("rel64", Self::Rel64),
        ("gotpcrel", Self::Got),
        ("gotpcrel32@lo", Self::Got32Lo),
        ("gotpcrel32@hi", Self::Got32Hi),
        ("rel32@lo", Self::Rel32Lo),
        ("rel32@hi", Self::Rel32Hi),
    ];

    pub(crate) fn from_number(number: u32) -> Option<Self> {
        let named = Self::SPECIFIERS.into_iter().map(|(_, kind)| kind);
        named.chain([Self::Rel32, Self::Abs32, Self::Rel16]).find(|&kind| kind as u32 == number)
    }

    /// How many bytes it fills.
    pub fn size(self) -> usize {
        match self {
            Self::Abs64 | Self::Rel64 => 8,
            Self::Rel16 => 2,
            _ => 4,
        }
    }

    pub fn is_absolute(self) -> bool {
        matches!(self, Self::Abs32Lo | Self::Abs32Hi | Self::Abs32 | Self::Abs64)
    }

    pub fn is_through_got(self) -> bool {
        matches!(self, Self::Got | Self::Got32Lo | Self::Got32Hi)
    }

    /// Fills the start of `field`, which is at address `place`, so that it refers to `address`.
    pub fn apply(self, field: &mut [u8], place: u64, address: u64) {
        let value = if self.is_absolute() { address } else { address.wrapping_sub(place) };
        let value = match self {
            Self::Abs32Hi | Self::Rel32Hi | Self::Got32Hi => value >> 32,
            Self::Rel16 => value.wrapping_sub(4) >> 2,
            _ => value,
        };
        field[..self.size()].copy_from_slice(&value.to_le_bytes()[..self.size()]);
    }
}

/// A field that must refer to a symbol's address plus `addend`. It lies wholly within its section's data.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: usize,
    pub addend: i64,
}
