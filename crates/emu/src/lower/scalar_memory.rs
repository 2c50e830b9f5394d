//! Loads through the scalar cache, and the clocks.

use std::cell::Cell;
use std::sync::atomic::{Ordering, fence};

use wavesmith_isa::{BufferDescriptor, Feature, Modifier, Op, Operand, Slot, Trait};

use super::{Lowered, Lowering, NO_SEMANTICS};
use crate::fault::Intent;
use crate::step::Flow;
use crate::wave::{Scalar, Wave};

impl Lowering {
    pub(super) fn scalar_memory(&mut self) -> Lowered {
        use Op::*;
        let result = self.scalar_result(Slot::Dst(0));
        match self.inst.op() {
            SDcacheInv | SDcacheInvVol | SDcacheWb | SDcacheWbVol | SGl1Inv => self.effect(|_| fence(Ordering::SeqCst)),
            // A wave's clocks count its own instructions, so that a run is the same every time.
            SMemtime | SMemrealtime => self.effect(move |wave| wave.set_pair(result, wave.executed + 1)),
            SLoadB32 | SLoadB64 | SLoadB96 | SLoadB128 | SLoadB256 | SLoadB512 => self.scalar_load()?,
            _ => return Err(NO_SEMANTICS),
        }
        Ok(())
    }

    /// The offset from the base, as a register and a number.
    fn scalar_offset(&mut self) -> Lowered<(Scalar, i64)> {
        let unit = if self.inst.target().has(Feature::DwordSmemOffsets) { 4 } else { 1 };
        match self.inst.operand(Slot::Soffset) {
            Some(Operand::Immediate(offset)) => Ok((Scalar::constant(0), offset * unit)),
            _ => Ok((self.scalar(Slot::Soffset)?, self.inst.modifier(Modifier::Offset))),
        }
    }

    fn scalar_load(&mut self) -> Lowered {
        let (target, first, base) = (self.inst.target(), self.scalar_result(Slot::Dst(0)), self.scalar(Slot::Base)?);
        let dwords = self.data_type(Slot::Dst(0)).map_or(0, |ty| ty.total_bits() as usize / 32);
        let ((register, number), is_buffer, hint) = (self.scalar_offset()?, self.inst.is(Trait::Buffer), Cell::new(0));
        // The address, and how many dwords lie within a buffer's bounds. The rest read as zero.
        let locate = move |wave: &Wave| {
            let offset = u64::from(wave.word(register)).wrapping_add_signed(number);
            if !is_buffer {
                return (wave.double(base).wrapping_add(offset) & !3, dwords);
            }
            let descriptor = BufferDescriptor::new([0, 1, 2, 3].map(|word| wave[base.register.plus(word)]), target);
            let within = descriptor.scalar_size().saturating_sub(offset & !3) / 4;
            (descriptor.base().wrapping_add(offset) & !3, dwords.min(within as usize))
        };
        self.step(move |wave, context| {
            let (address, present) = locate(wave);
            let registers = &mut wave.scalars[first.0.into()..][..dwords];
            if present < dwords {
                registers.fill(0);
            }
            match context.memory.exactly(address, 4 * present, Intent::Read, &hint) {
                Ok(window) => {
                    registers[..present].iter_mut().enumerate().for_each(|(at, word)| *word = window.read(4 * at))
                }
                Err(cause) if present > 0 => return context.fail(cause, None),
                Err(_) => {}
            }
            Flow::Next
        });
        Ok(())
    }
}
