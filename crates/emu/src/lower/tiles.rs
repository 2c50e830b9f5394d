//! Loads and stores that move more than a lane's own registers: to and from LDS, transposed, or in blocks.

use wavesmith_isa::{Modifier, Op, Slot, Trait, WaveSize};

use super::memory::Size;
use super::{Lowered, Lowering, NO_SEMANTICS};
use crate::fault::Intent;
use crate::micro::{Lds, MicroOp, Space, Transfer};
use crate::state::{MAX_LANES, Sgpr};
use crate::vectors::lanes_of;

impl Lowering {
    /// From `m0` on, each lane has a dword, or four if it needs more.
    pub(super) fn own_places_in_lds(&mut self, dwords: u16) -> Space {
        let base_mask = self.inst.target().lds_size().next_power_of_two() - 1;
        let address = self.lane_addresses(if dwords == 1 { 4 } else { 16 }, base_mask);
        let offset = self.inst.modifier(Modifier::Offset) as u32;
        Space::Lds(Lds { address, offset, limit: Lds::UNLIMITED, whole: None })
    }

    /// Each lane's data pass through registers, to or from its own place in LDS. Bytes and halves fill a dword there.
    pub(super) fn through_lds(&mut self, space: Space, size: Option<Size>, dwords: u16) -> Lowered {
        let (data, lds) = (self.temporary_quad(), self.own_places_in_lds(dwords));
        if self.inst.op() == Op::BufferStoreLdsDword {
            self.load(lds, Size::Dwords, &[(data, 0)], 1);
            self.store(space, Size::Dwords, &[(data, 0)], 1);
        } else {
            self.load(space, size.ok_or(NO_SEMANTICS)?, &[(data, 0)], dwords);
            self.store(lds, Size::Dwords, &[(data, 0)], dwords);
        }
        Ok(())
    }

    /// A group of lanes loads rows that are as long as the group is, and each lane gets a column.
    pub(super) fn transposed(&mut self, space: Space, bits: usize) -> Lowered {
        let (rows, result) = (self.temporary_quad(), self.destination()?);
        let dwords = self.data_type(Slot::Dst(0)).ok_or(NO_SEMANTICS)?.bits / 32;
        let (loaded, group) = (32 * usize::from(dwords) / bits, if self.inst.is(Trait::Ds) { 16 } else { 8 });
        // From memory, a wave of 64 loads as one of 32 does, and its upper lanes take half of each column.
        let is_split = self.inst.is(Trait::Tile) && self.inst.target().wave_size == WaveSize::Wave64;
        let (loaders, kept) = if is_split { (32, loaded / 2) } else { (MAX_LANES, loaded) };
        let exec = self.temporary_scalars();
        self.effect(move |wave| {
            wave.set_mask(exec, wave.exec());
            wave.set_mask(Sgpr::EXEC, wave.exec() & u64::MAX >> (MAX_LANES - loaders));
        });
        self.load(space, Size::Dwords, &[(rows, 0)], dwords);
        self.effect(move |wave| {
            wave.set_mask(Sgpr::EXEC, wave.mask(exec));
            let all: [u128; MAX_LANES] = std::array::from_fn(|lane| {
                (0..dwords).map(|dword| u128::from(wave[rows.plus(dword)].lanes()[lane]) << (32 * dword)).sum()
            });
            for lane in lanes_of(wave.exec()) {
                let element = |row: usize| {
                    let at = (lane / loaders * kept + row) * group + lane % group;
                    all[lane % loaders / group * group + at / loaded] >> (at % loaded * bits) & ((1 << bits) - 1)
                };
                let column: u128 = (0..kept).map(|row| element(row) << (row * bits)).sum();
                for dword in 0..kept * bits / 32 {
                    wave[result.plus(dword as u16)].lanes_mut()[lane] = (column >> (32 * dword)) as u32;
                }
            }
        });
        Ok(())
    }

    /// Up to 32 registers, of which `m0` has a bit for each.
    pub(super) fn block(&mut self, space: Space) -> Lowered {
        let stores = self.inst.is(Trait::Store);
        let first = self.vector_register(if stores { Slot::Src(0) } else { Slot::Dst(0) }).ok_or(NO_SEMANTICS)?;
        let intent = if stores { Intent::Write } else { Intent::Read };
        for dword in 0..32 {
            let transfer = self.transfer(space, intent, Size::Dwords, &[(first.plus(dword), 4 * u32::from(dword))], 1);
            self.ops.push(MicroOp::Transfer(Transfer { enabling_bit: Some(dword), ..transfer }));
        }
        Ok(())
    }
}
