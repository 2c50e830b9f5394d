//! The symbols that describe the target, and the registers used so far.

use wavesmith_isa::{Feature, Target};
use wavesmith_object::Os;

use super::Assembler;
use crate::source::{Expr, SymbolId, SymbolState, total_vgprs};

/// What `s_version` takes.
const MICROCODE: [(&str, i64); 7] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

const VERSION: [&str; 3] =
    [".amdgcn.gfx_generation_number", ".amdgcn.gfx_generation_minor", ".amdgcn.gfx_generation_stepping"];
const OLD_VERSION: [&str; 3] =
    [".option.machine_version_major", ".option.machine_version_minor", ".option.machine_version_stepping"];

/// One past the highest register that an instruction has named, in each file.
#[derive(Clone, Copy, Default)]
struct Ends {
    sgprs: u16,
    vgprs: u16,
    agprs: u16,
}

#[derive(Default)]
pub(super) struct RegisterCounts {
    /// `.amdgcn.next_free_sgpr` and `.amdgcn.next_free_vgpr`, which the source may lower.
    next_free: Option<[SymbolId; 2]>,
    /// What the `.kernel.*_count` symbols show, where those exist.
    in_kernel: Option<Ends>,
}

impl Assembler<'_> {
    /// HSA has had one set of symbols since code object v3, and all else has the other.
    pub(super) fn predefine(&mut self, target: Target) {
        let is_old = self.os != Os::Hsa || self.version == 2;
        let version =
            if is_old { OLD_VERSION } else { VERSION }.into_iter().zip(target.processor.version().map(i64::from));
        for (name, value) in version.chain(MICROCODE) {
            if !self.symbols.is_defined(name) {
                self.set_constant(name, value, true);
            }
        }
        if is_old && self.register_counts.in_kernel.is_none() {
            self.restart_register_counts(target);
        } else if !is_old && self.register_counts.next_free.is_none() {
            self.register_counts.next_free = Some([".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"].map(|name| {
                self.set_constant(name, 0, true);
                self.symbols.intern(name)
            }));
        }
    }

    pub(super) fn restart_register_counts(&mut self, target: Target) {
        self.show_kernel_counts(Ends::default(), target);
    }

    fn show_kernel_counts(&mut self, ends: Ends, target: Target) {
        self.register_counts.in_kernel = Some(ends);
        self.set_constant(".kernel.sgpr_count", ends.sgprs.into(), true);
        self.set_constant(".kernel.vgpr_count", total_vgprs(ends.agprs.into(), ends.vgprs.into(), target), true);
        if target.has(Feature::Agprs) {
            self.set_constant(".kernel.agpr_count", ends.agprs.into(), true);
        }
    }

    #[inline]
    pub(super) fn count_registers(&mut self, [sgprs, vgprs, agprs]: [u16; 3], target: Target) {
        let ends = Ends { sgprs, vgprs, agprs };
        for (id, end) in self.register_counts.next_free.into_iter().flatten().zip([ends.sgprs, ends.vgprs]) {
            if let SymbolState::Variable(Expr::Constant(count)) = &mut self.symbols[id].state {
                *count = i64::max(*count, end.into());
            }
        }
        if let Some(Ends { sgprs, vgprs, agprs }) = self.register_counts.in_kernel
            && (ends.sgprs > sgprs || ends.vgprs > vgprs || ends.agprs > agprs)
        {
            let ends =
                Ends { sgprs: sgprs.max(ends.sgprs), vgprs: vgprs.max(ends.vgprs), agprs: agprs.max(ends.agprs) };
            self.show_kernel_counts(ends, target);
        }
    }
}
