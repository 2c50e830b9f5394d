//! How many registers an image instruction's data and address take.

use crate::{Inst, Modifier, Slot, Trait};

/// The shape of an image.
pub struct Dimension {
    /// What follows `SQ_RSRC_IMG_` in assembly.
    pub name: &'static str,
    coordinates: u8,
    /// How many of the coordinates have derivatives.
    axes: u8,
}

impl Dimension {
    /// By the value of `dim`.
    pub const ALL: [Self; 8] = [
        Self { name: "1D", coordinates: 1, axes: 1 },
        Self { name: "2D", coordinates: 2, axes: 2 },
        Self { name: "3D", coordinates: 3, axes: 3 },
        Self { name: "CUBE", coordinates: 3, axes: 2 },
        Self { name: "1D_ARRAY", coordinates: 2, axes: 1 },
        Self { name: "2D_ARRAY", coordinates: 3, axes: 2 },
        Self { name: "2D_MSAA", coordinates: 3, axes: 2 },
        Self { name: "2D_MSAA_ARRAY", coordinates: 4, axes: 2 },
    ];
}

pub(crate) fn data_dwords(inst: &Inst) -> u8 {
    let channels = if inst.is(Trait::Gather) { 4 } else { inst.modifier(Modifier::Dmask).count_ones().max(1) as u8 };
    let per_dword = if inst.flag(Modifier::D16) { 2 } else { 1 };
    channels.div_ceil(per_dword) + u8::from(inst.flag(Modifier::Tfe))
}

/// Each address operand is one dword, but for the last, which holds whatever is left.
pub(crate) fn address_dwords(inst: &Inst, slot: Slot) -> Option<u8> {
    let Slot::Addr(position) = slot else { return None };
    let count = |wanted| u8::from(inst.is(wanted));
    let packed = |values: u8, narrow: bool| if narrow { values.div_ceil(2) } else { values };
    let dimension = &Dimension::ALL[inst.modifier(Modifier::Dim) as usize];
    let coordinates = dimension.coordinates * (1 - count(Trait::NoCoordinates)) + count(Trait::Level);
    let total = count(Trait::TexelOffset)
        + count(Trait::Bias)
        + count(Trait::Compare)
        + count(Trait::Gradients) * 2 * packed(dimension.axes, inst.is(Trait::G16))
        + packed(coordinates, inst.flag(Modifier::A16));
    let left = total.checked_sub(position).filter(|&left| left > 0)?;
    Some(if inst.form.operand(Slot::Addr(position + 1)).is_some() { 1 } else { left })
}
