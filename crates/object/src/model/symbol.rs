//! Symbols: where they are defined, and who can see them.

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
    pub fn is_exported(&self) -> bool {
        self.binding != Binding::Local && matches!(self.visibility, Visibility::Default | Visibility::Protected)
    }
}
