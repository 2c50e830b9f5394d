//! Sections, symbols and relocations.

use wavesmith_isa::Target;

#[derive(Clone, Debug)]
pub struct Object {
    pub target: Target,
    pub os: Os,
    /// The version of the code object format, from 2 to 6. Only HSA's objects record it.
    pub version: u8,
    /// Whether sections have addresses. The only relocations left are then the loader's.
    pub linked: bool,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

/// The runtime that an object is for, by its number in an ELF header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Os {
    Unknown = 0,
    #[default]
    Hsa = 64,
    Pal = 65,
    Mesa = 66,
}

impl Os {
    /// Each with its vendor and its name in a target triple.
    pub(crate) const NAMED: [(Self, &str, &str); 3] =
        [(Self::Hsa, "amd", "amdhsa"), (Self::Pal, "amd", "amdpal"), (Self::Mesa, "mesa", "mesa3d")];

    pub fn of_triple(triple: &str) -> Self {
        let found = Self::NAMED.into_iter().find(|(.., name)| triple.split('-').any(|part| part == *name));
        found.map_or(Self::Unknown, |(os, ..)| os)
    }

    /// The usual triple, such as `amdgcn-amd-amdhsa`.
    pub fn triple(self) -> String {
        let found = Self::NAMED.into_iter().find(|&(os, ..)| os == self);
        let (_, vendor, name) = found.unwrap_or((self, "unknown", "unknown"));
        format!("amdgcn-{vendor}-{name}")
    }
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
            Definition::Undefined | Definition::Common { .. } | Definition::Lds { .. } => None,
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

impl SectionKind {
    /// The indexes of the symbols whose addresses matter, so that a linker may merge the others.
    pub const SIGNIFICANT_ADDRESSES: Self = Self::Other(0x6fff_4c03);

    /// The kind for each type that a `.section` directive can name.
    pub const NAMES: [(&str, Self); 6] = [
        ("progbits", Self::Bytes),
        ("nobits", Self::Zeros(0)),
        ("note", Self::Notes),
        ("init_array", Self::Other(14)),
        ("fini_array", Self::Other(15)),
        ("preinit_array", Self::Other(16)),
    ];

    /// The kind for an ELF section type, with no zeros yet.
    pub fn from_number(number: u32) -> Self {
        Self::NAMES
            .into_iter()
            .map(|(_, kind)| kind)
            .find(|kind| kind.number() == number)
            .unwrap_or(Self::Other(number))
    }

    pub fn number(self) -> u32 {
        match self {
            Self::Bytes => 1,
            Self::Notes => 7,
            Self::Zeros(_) => 8,
            Self::Other(number) => number,
        }
    }

    pub fn name(self) -> Option<&'static str> {
        Self::NAMES.into_iter().find(|(_, kind)| kind.number() == self.number()).map(|(name, _)| name)
    }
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
    pub const ORDERED: Self = Self(0x80);
    pub const GROUPED: Self = Self(0x200);
    pub const THREAD_LOCAL: Self = Self(0x400);
    pub const EXCLUDED: Self = Self(1 << 31);

    /// The flag for each letter of a `.section` directive.
    pub const LETTERS: [(char, Self); 10] = [
        ('a', Self::LOADED),
        ('e', Self::EXCLUDED),
        ('x', Self::CODE),
        ('w', Self::WRITABLE),
        ('M', Self::MERGED),
        ('S', Self::STRINGS),
        ('T', Self::THREAD_LOCAL),
        ('o', Self::ORDERED),
        ('G', Self::GROUPED),
        ('R', Self(1 << 21)),
    ];

    pub fn letters(self) -> String {
        Self::LETTERS.iter().filter(|(_, flag)| self.has(*flag)).map(|(letter, _)| letter).collect()
    }

    pub fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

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

/// Sections that a linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The symbol that names it.
    pub signature: usize,
    /// A linker keeps only the first group of this name.
    pub comdat: bool,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub alignment: u64,
    pub entry_size: u64,
    pub group: Option<Group>,
    /// The section that a linker orders this one by.
    pub follows: Option<usize>,
    pub address: u64,
    pub data: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Section {
    pub fn new(name: impl Into<String>, kind: SectionKind, flags: SectionFlags) -> Self {
        let (group, follows, data, relocations) = Default::default();
        Self {
            name: name.into(),
            kind,
            flags,
            alignment: 1,
            entry_size: 0,
            group,
            follows,
            address: 0,
            data,
            relocations,
        }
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
    /// LDS that a linker or a driver finds room for.
    Lds {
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
    ThreadLocal = 6,
    /// A [`KernelCode`](crate::KernelCode) and the code after it. Elsewhere this number means an indirect function.
    Kernel = 10,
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

    /// Whether it stands for no symbol at all, as the first in an ELF table does.
    pub fn is_null(&self) -> bool {
        self.name.is_empty() && self.definition == Definition::Undefined
    }

    /// Whether a loader can see it.
    pub(crate) fn is_exported(&self) -> bool {
        self.binding != Binding::Local && matches!(self.visibility, Visibility::Default | Visibility::Protected)
    }
}

/// The `R_AMDGPU_*` types. `Got*` are relative to where they stand, and point at a slot that holds the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// Fills nothing, and only keeps its symbol's section from being dropped.
    None = 0,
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

    /// Each kind with what follows its `R_AMDGPU_`.
    pub const NAMES: [(&str, Self); 13] = [
        ("NONE", Self::None),
        ("ABS32_LO", Self::Abs32Lo),
        ("ABS32_HI", Self::Abs32Hi),
        ("ABS64", Self::Abs64),
        ("REL32", Self::Rel32),
        ("REL64", Self::Rel64),
        ("ABS32", Self::Abs32),
        ("GOTPCREL", Self::Got),
        ("GOTPCREL32_LO", Self::Got32Lo),
        ("GOTPCREL32_HI", Self::Got32Hi),
        ("REL32_LO", Self::Rel32Lo),
        ("REL32_HI", Self::Rel32Hi),
        ("REL16", Self::Rel16),
    ];

    pub(crate) fn from_number(number: u32) -> Option<Self> {
        Self::NAMES.into_iter().map(|(_, kind)| kind).find(|&kind| kind as u32 == number)
    }

    pub fn specifier(self) -> Option<&'static str> {
        Self::SPECIFIERS.into_iter().find(|&(_, kind)| kind == self).map(|(name, _)| name)
    }

    /// How many bytes it fills.
    pub fn size(self) -> usize {
        match self {
            Self::Abs64 | Self::Rel64 => 8,
            Self::Rel16 => 2,
            Self::None => 0,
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
