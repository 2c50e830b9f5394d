//! The names of the rules. Those for hazards are in the table of `isa`.

use wavesmith_isa::hazards::Rulebook;

use crate::Kind;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub name: &'static str,
    pub kind: Kind,
    /// Where it is laid down.
    pub source: &'static str,
}

const fn wait(name: &'static str) -> Rule {
    Rule { name, kind: Kind::MissingWait, source: "\"Data Dependency Resolution\" in each ISA manual" }
}

const fn resource(name: &'static str) -> Rule {
    Rule { name, kind: Kind::Resource, source: "\"Kernel Descriptor\" in LLVM's AMDGPU user guide" }
}

pub(crate) const READ_RESULT: Rule = wait("read-before-wait");
pub(crate) const OVERWRITE_RESULT: Rule = wait("write-before-wait");
pub(crate) const OVERWRITE_SOURCE: Rule = wait("source-overwritten");
pub(crate) const VGPRS: Rule = resource("too-few-vgprs");
pub(crate) const ACCUM_OFFSET: Rule = resource("vgpr-among-agprs");
pub(crate) const SGPRS: Rule = resource("too-few-sgprs");
pub(crate) const LDS: Rule = resource("too-little-lds");
pub(crate) const SCRATCH: Rule = resource("too-little-scratch");
pub(crate) const UNREADABLE: Rule =
    Rule { name: "unreadable-code", kind: Kind::Unchecked, source: "\"Microcode Formats\" in each ISA manual" };

const fn run_time(name: &'static str, kind: Kind) -> Rule {
    Rule { name, kind, source: "observed in a run" }
}

/// What only the emulator finds.
const RUN_TIME: &[Rule] = &[
    run_time("lds-before-wait", Kind::MissingWait),
    run_time("global-bounds", Kind::OutOfBounds),
    run_time("lds-bounds", Kind::OutOfBounds),
    run_time("scratch-bounds", Kind::OutOfBounds),
    run_time("uninitialized-store", Kind::Uninitialized),
    run_time("uninitialized-address", Kind::Uninitialized),
    run_time("uninitialized-branch", Kind::Uninitialized),
    run_time("lds-race", Kind::Race),
    run_time("global-race", Kind::Race),
    run_time("barrier-deadlock", Kind::Deadlock),
    run_time("spin-deadlock", Kind::Deadlock),
    run_time("halted", Kind::Deadlock),
];

/// Every rule. A name comes once for each source that it has.
pub fn all() -> impl Iterator<Item = Rule> {
    let hazards = Rulebook::all_rules().iter().map(|it| Rule { name: it.name, kind: Kind::Hazard, source: it.source });
    let waits = [READ_RESULT, OVERWRITE_RESULT, OVERWRITE_SOURCE].into_iter();
    waits.chain(hazards).chain([VGPRS, ACCUM_OFFSET, SGPRS, LDS, SCRATCH, UNREADABLE]).chain(RUN_TIME.iter().copied())
}
