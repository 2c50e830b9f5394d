//! Instructions and modifiers by which lanes read each other.

use wavesmith_isa::lanes::DppControl;
use wavesmith_isa::{Modifier, Op, Slot, Trait};

use super::{Lowered, Lowering, NO_SEMANTICS, Unimplemented};
use crate::vectors::lanes_of;
use crate::wave::{MAX_LANES, Sgpr, Source, Wave};

impl Lowering {
    /// These three reach a lane whether or not it is active.
    pub(super) fn single_lane(&mut self) -> Lowered {
        let (source, lane) = (self.source(Slot::Src(0))?, self.scalar(Slot::Src(1))?);
        let chosen = move |wave: &Wave| (wave.word(lane) % wave.size.lanes()) as usize;
        let result = self.scalar_result(Slot::Dst(0));
        match (self.inst.op(), self.vector_register(Slot::Dst(0))) {
            (_, Some(register)) => self.effect(move |wave| {
                let (lane, value) = (chosen(wave), wave.lane(&source, 0));
                wave[register].lanes_mut()[lane] = value;
            }),
            (Op::VReadlaneB32, _) => self.effect(move |wave| wave[result] = wave.lane(&source, chosen(wave))),
            _ => self.effect(move |wave| wave[result] = wave.lane(&source, lanes_of(wave.exec()).next().unwrap_or(0))),
        }
        Ok(())
    }

    /// DPP. Gives the moved source, and where it saved `exec`: it switches off the lanes that must not write.
    pub(super) fn move_between_lanes(&mut self, source: Source) -> Lowered<(Source, Sgpr)> {
        let inst = self.inst;
        let (origins, enabled): ([Option<u16>; MAX_LANES], u64) = if inst.is(Trait::Dpp8) {
            let picks = inst.modifier(Modifier::Dpp8);
            (std::array::from_fn(|lane| Some(lane as u16 & !7 | (picks >> (3 * (lane % 8))) as u16 & 7)), u64::MAX)
        } else {
            let control = DppControl::decode(inst.modifier(Modifier::DppCtrl) as u16, inst.target());
            let control = control.ok_or(Unimplemented(Some("this `dpp_ctrl`")))?;
            let (rows, banks) = (inst.modifier(Modifier::RowMask), inst.modifier(Modifier::BankMask));
            let enabled =
                (0..MAX_LANES).map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane);
            (std::array::from_fn(|lane| control.source(lane as u16)), enabled.sum())
        };
        let reads_zero = inst.flag(Modifier::BoundCtrl) || inst.is(Trait::Dpp8);
        let always_valid = if inst.flag(Modifier::Fi) { u64::MAX } else { 0 };
        let (moved, saved) = (self.temporary_vectors(), self.temporary_scalars());
        self.effect(move |wave| {
            let (exec, mut writers) = (wave.exec(), 0);
            for lane in lanes_of(exec & enabled) {
                let origin = origins[lane].filter(|origin| (exec | always_valid) >> origin & 1 == 1);
                let value = origin.map_or(0, |origin| wave.lane_pair(&source, origin.into()));
                (wave[moved].lanes_mut()[lane], wave[moved.plus(1)].lanes_mut()[lane]) =
                    (value as u32, (value >> 32) as u32);
                writers |= u64::from(origin.is_some() || reads_zero) << lane;
            }
            wave.set_mask(saved, exec);
            wave.set_mask(Sgpr::EXEC, writers);
        });
        Ok((Source::vector(moved), saved))
    }

    /// `ds_bpermute_b32` pulls from the lane that each address names, and `ds_permute_b32` pushes to it.
    pub(super) fn permute(&mut self, pulls: bool) -> Lowered {
        let (address, data) = (self.source(Slot::Addr(0))?, self.source(Slot::Src(0))?);
        let (result, offset) =
            (self.vector_register(Slot::Dst(0)).ok_or(NO_SEMANTICS)?, self.inst.modifier(Modifier::Offset));
        let reach = self.inst.target().permute_lanes() as usize;
        self.effect(move |wave| {
            let (exec, mut moved) = (wave.exec(), [0; MAX_LANES]);
            for lane in lanes_of(exec) {
                let other = lane / reach * reach + (wave.lane(&address, lane) as usize + offset as usize) / 4 % reach;
                let (from, to) = if pulls { (other, lane) } else { (lane, other) };
                moved[to] = if exec >> from & 1 == 1 { wave.lane(&data, from) } else { 0 };
            }
            lanes_of(exec).for_each(|lane| wave[result].lanes_mut()[lane] = moved[lane]);
        });
        Ok(())
    }
}
