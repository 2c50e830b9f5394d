//! The sections being filled, and the holes left in them.

use foldhash::HashMap;
use wavesmith_isa::Inst;
use wavesmith_object::{MAX_OBJECT_SIZE, Section, SectionFlags, SectionKind};

use crate::source::{Expr, Location, Origin};

/// What a hole is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// This many bytes.
    Data(usize),
    Literal,
    Branch,
}

pub(super) struct Fixup {
    pub location: Location,
    pub field: Field,
    pub expr: Expr,
    pub origin: Origin,
}

pub(super) struct Output {
    pub sections: Vec<Section>,
    pub fixups: Vec<Fixup>,
    by_name: HashMap<String, usize>,
    current: usize,
    previous: Option<usize>,
    saved: Vec<(usize, Option<usize>)>,
    total_size: u64,
}

/// A section with the type and flags that its name implies.
pub(super) fn conventional_section(name: &str) -> Section {
    let is = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let writable = SectionFlags::LOADED | SectionFlags::WRITABLE;
    let (kind, flags) = match () {
        () if is(".text") => (SectionKind::Bytes, SectionFlags::LOADED | SectionFlags::CODE),
        () if is(".rodata") => (SectionKind::Bytes, SectionFlags::LOADED),
        () if is(".data") => (SectionKind::Bytes, writable),
        () if is(".bss") => (SectionKind::Zeros(0), writable),
        () if is(".note") => (SectionKind::Notes, SectionFlags::default()),
        () => (SectionKind::Bytes, SectionFlags::default()),
    };
    Section::new(name, kind, flags)
}

type Result<T> = std::result::Result<T, String>;

impl Output {
    pub fn new() -> Self {
        let text = Section { alignment: 4, ..conventional_section(".text") };
        let by_name = [(text.name.clone(), 0)].into_iter().collect();
        Self {
            sections: vec![text],
            fixups: Vec::new(),
            by_name,
            current: 0,
            previous: None,
            saved: Vec::new(),
            total_size: 0,
        }
    }

    #[inline]
    pub fn here(&self) -> Location {
        Location { section: self.current, offset: self.sections[self.current].size() }
    }

    pub fn is_in_code(&self) -> bool {
        self.sections[self.current].flags.has(SectionFlags::CODE)
    }

    /// Continues the section of this name, or starts this one if there is none.
    pub fn switch(&mut self, section: Section) {
        let index = *self.by_name.entry(section.name.clone()).or_insert(self.sections.len());
        if index == self.sections.len() {
            self.sections.push(section);
        }
        self.previous = Some(std::mem::replace(&mut self.current, index));
    }

    pub fn go_back(&mut self) -> Option<()> {
        std::mem::swap(&mut self.current, self.previous.as_mut()?);
        Some(())
    }

    pub fn push(&mut self) {
        self.saved.push((self.current, self.previous));
    }

    pub fn pop(&mut self) -> Option<()> {
        (self.current, self.previous) = self.saved.pop()?;
        Some(())
    }

    pub fn elsewhere<T>(&mut self, section: Section, write: impl FnOnce(&mut Self) -> T) -> T {
        self.push();
        self.switch(section);
        let result = write(self);
        self.pop();
        result
    }

    /// Makes room, and gives the buffer to append to unless the section stores nothing.
    #[inline]
    fn grow(&mut self, size: u64, is_zero: impl FnOnce() -> bool) -> Result<Option<&mut Vec<u8>>> {
        let total = self.total_size.saturating_add(size);
        if total > MAX_OBJECT_SIZE {
            return Err(format!("the sections would hold more than {} MiB", MAX_OBJECT_SIZE >> 20));
        }
        self.total_size = total;
        let section = &mut self.sections[self.current];
        match &mut section.kind {
            SectionKind::Zeros(_) if !is_zero() => Err(format!("`{}` can hold only zeros", section.name)),
            SectionKind::Zeros(length) => {
                *length += size;
                Ok(None)
            }
            _ => Ok(Some(&mut section.data)),
        }
    }

    #[inline]
    pub fn instruction(&mut self, inst: &Inst) -> Result<()> {
        if let Some(data) = self.grow(inst.size() as u64, || false)? {
            inst.words().iter().for_each(|word| data.extend_from_slice(&word.to_le_bytes()));
        }
        Ok(())
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.repeat(bytes, 1)
    }

    pub fn repeat(&mut self, pattern: &[u8], times: u64) -> Result<()> {
        let size = times.saturating_mul(pattern.len() as u64);
        if let Some(data) = self.grow(size, || pattern.iter().all(|&byte| byte == 0))? {
            data.extend(pattern.iter().cycle().take(size as usize));
        }
        Ok(())
    }

    /// Appends zeros that `expr` will replace.
    pub fn append_hole(&mut self, size: usize, expr: Expr, origin: Origin) -> Result<()> {
        let offset = self.here().offset;
        if let Some(data) = self.grow(size as u64, || false)? {
            data.resize(data.len() + size, 0);
        }
        self.leave_hole(offset, Field::Data(size), expr, origin);
        Ok(())
    }

    pub fn leave_hole(&mut self, offset: u64, field: Field, expr: Expr, origin: Origin) {
        self.fixups.push(Fixup { location: Location { section: self.current, offset }, field, expr, origin });
    }

    /// Pads with whole copies of `pattern`, after any zeros that this takes, unless that is more than `most` bytes.
    pub fn align(&mut self, alignment: u64, pattern: &[u8], most: u64) -> Result<()> {
        let section = &mut self.sections[self.current];
        section.alignment = section.alignment.max(alignment);
        let gap = section.size().next_multiple_of(alignment) - section.size();
        if gap > most {
            return Ok(());
        }
        self.repeat(&[0], gap % pattern.len() as u64)?;
        self.repeat(pattern, gap / pattern.len() as u64)
    }
}
