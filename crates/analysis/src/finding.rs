//! A defect, whether it was found by reading the code or by running it.

use wavesmith_isa::Inst;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    MissingWait,
    Hazard,
    Resource,
    OutOfBounds,
    Uninitialized,
    Race,
    Deadlock,
    Unchecked,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// The name by which users silence it.
    pub rule: &'static str,
    pub message: String,
    /// Where the instruction that goes wrong is, in the code object.
    pub address: u64,
    pub other: Option<Party>,
    /// What would mend it if it stood just before that instruction.
    pub fix: Vec<Inst>,
    pub help: Option<String>,
    /// `None` if nothing was run.
    pub witness: Option<Witness>,
    /// How often it was seen.
    pub count: u64,
}

impl Finding {
    /// One that was seen once, with no other instruction and no advice.
    pub fn new(kind: Kind, rule: &'static str, address: u64, message: String) -> Self {
        Self { kind, rule, message, address, other: None, fix: Vec::new(), help: None, witness: None, count: 1 }
    }
}

/// The other instruction that is involved.
#[derive(Clone, Debug)]
pub struct Party {
    pub address: u64,
    pub role: String,
    pub witness: Option<Witness>,
}

/// Who first ran into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Witness {
    pub workgroup: [u32; 3],
    pub wave: u32,
    pub lane: Option<u32>,
}
