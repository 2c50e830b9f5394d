//! Fields that a linker or a loader fills in.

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
