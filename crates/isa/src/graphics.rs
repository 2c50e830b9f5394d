//! Where a shader can export to.

use std::ops::Range;

use crate::Target;

/// A name such as `mrt`, which is followed by a number if it stands for several targets.
pub struct ExportTargets {
    pub name: &'static str,
    pub codes: Range<u16>,
}

pub fn export_targets(target: Target) -> impl Iterator<Item = ExportTargets> {
    let generation = target.generation();
    let groups = [
        ("mrtz", 8..9, true),
        ("mrt", 0..8, true),
        ("null", 9..10, generation < 11),
        ("pos", 12..16 + u16::from(generation >= 10), true),
        ("prim", 20..21, generation >= 10),
        ("dual_src_blend", 21..23, generation >= 11),
        ("param", 32..64, generation < 11),
    ];
    groups.into_iter().filter(|&(.., exists)| exists).map(|(name, codes, _)| ExportTargets { name, codes })
}
