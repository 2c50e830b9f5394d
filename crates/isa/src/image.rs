//! How many registers an image instruction's data and address take.

use std::ops::RangeInclusive;

use crate::{Feature, Inst, Modifier, Slot, Trait};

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
    let per_dword = if inst.flag(Modifier::D16) && !inst.target.has(Feature::UnpackedD16) { 2 } else { 1 };
    channels.div_ceil(per_dword) + u8::from(inst.flag(Modifier::Tfe))
}

/// Each address operand is one dword, but for the last, which holds whatever is left.
pub(crate) fn address_dwords(inst: &Inst, slot: Slot) -> Option<u8> {
    let Slot::Addr(position) = slot else { return None };
    if inst.is(Trait::Ray) && inst.target.has(Feature::OpenAddressLists) && inst.form.operand(Slot::Addr(1)).is_some() {
        return ray_parts(inst).nth(position.into());
    }
    let total = inst.written_address.unwrap_or_else(|| *possible_addresses(inst).start());
    let left = total.checked_sub(position).filter(|&left| left > 0)?;
    Some(if inst.form.operand(Slot::Addr(position + 1)).is_some() { 1 } else { left })
}

/// Whether a run of this many registers can be the whole address. Older tools rounded a long run up to 8 or 16.
pub(crate) fn may_address_with(inst: &Inst, count: u8) -> bool {
    let possible = possible_addresses(inst);
    let rounded = |dwords: u8| if dwords > 4 { dwords.next_power_of_two() } else { dwords };
    inst.form.operand(Slot::Addr(1)).is_none()
        && possible.into_iter().any(|each| count == each || count == rounded(each))
}

/// Before gfx10 only the descriptor knows the image's shape, so the instruction does not say how long its address is.
fn possible_addresses(inst: &Inst) -> RangeInclusive<u8> {
    if inst.is(Trait::Ray) {
        let total = ray_parts(inst).sum();
        return total..=total;
    }
    let count = |wanted| u8::from(inst.is(wanted));
    let extras = count(Trait::TexelOffset) + count(Trait::Bias) + count(Trait::Compare);
    let Some(dim) = inst.form.modifier(Modifier::Dim) else {
        let most = extras + 3 + count(Trait::Level) + 6 * count(Trait::Gradients);
        return extras + 1 + count(Trait::Gradients)..=most.max(4);
    };
    let packed = |values: u8, narrow: bool| if narrow { values.div_ceil(2) } else { values };
    let dimension = &Dimension::ALL[inst.read_modifier(dim) as usize];
    let coordinates = dimension.coordinates * (1 - count(Trait::NoCoordinates)) + count(Trait::Level);
    let total = extras
        + count(Trait::Gradients) * 2 * packed(dimension.axes, inst.is(Trait::G16))
        + packed(coordinates, inst.flag(Modifier::A16));
    total..=total
}

/// The node, the extent, the origin, the direction and its inverse. With `a16` the last two share their registers.
fn ray_parts(inst: &Inst) -> impl Iterator<Item = u8> {
    [1 + u8::from(inst.is(Trait::WideNode)), 1, 3, 3, 3].into_iter().take(5 - usize::from(inst.flag(Modifier::A16)))
}
