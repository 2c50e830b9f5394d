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
        // For each lane in turn, the bit at which each element of its column starts, where a lane's row takes 128.
        let start = |lane: usize, row: usize| {
            let at = (lane / loaders * kept + row) * group + lane % group;
            (128 * (lane % loaders / group * group + at / loaded) + at % loaded * bits) as u16
        };
        let starts: Vec<_> = (0..MAX_LANES * kept).map(|index| start(index / kept, index % kept)).collect();
        self.effect(move |wave| {
            wave.set_mask(Sgpr::EXEC, wave.mask(exec));
            // The spare row lets the last element be read as part of a dword.
            let mut all = [[0u32; 4]; MAX_LANES + 1];
            for dword in 0..dwords {
                all.iter_mut()
                    .zip(wave[rows.plus(dword)].lanes())
                    .for_each(|(row, &word)| row[usize::from(dword)] = word);
            }
            let bytes: &[u8] = bytemuck::cast_slice(&all);
            let element = |start: u16| {
                let word: u32 = bytemuck::pod_read_unaligned(&bytes[usize::from(start / 8)..][..4]);
                word >> (start % 8) & ((1 << bits) - 1)
            };
            for lane in lanes_of(wave.exec()) {
                let own = starts[lane * kept..][..kept].iter();
                let column = own.rfold(0, |column: u128, &start| column << (bits % 32) | u128::from(element(start)));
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
