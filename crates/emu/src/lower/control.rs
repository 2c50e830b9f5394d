//! Branches, barriers, waits, traps and the mode register.

use wavesmith_isa::controls::HardwareBits;
use wavesmith_isa::{Op, Slot};
use wavesmith_semantics::Mode;

use super::{Lowered, Lowering, Unimplemented};
use crate::fault::Cause;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::step::Flow;
use crate::wave::{Scalar, Sgpr, Wave};

/// The trap that `llvm.debugtrap` becomes, which does nothing without a debugger.
const DEBUG_TRAP: u16 = 3;
/// The message that wakes a host which is waiting on a signal.
const INTERRUPT: u16 = 1;
const DEALLOCATE_VGPRS: u16 = 3;

impl Lowering {
    pub(super) fn control(&mut self) -> Lowered {
        use Op::*;
        let (next, immediate) = (self.next_address(), self.immediate(Slot::Src(0)));
        match self.inst.op() {
            // Memory operations finish at once and in order, and there is no pipeline to steer.
            SNop | SWaitcnt | SWaitcntVmcnt | SWaitcntVscnt | SWaitcntExpcnt | SWaitcntLgkmcnt | SWaitAlu
            | SWaitIdle => {}
            SWaitLoadcnt | SWaitStorecnt | SWaitSamplecnt | SWaitBvhcnt | SWaitExpcnt | SWaitDscnt | SWaitKmcnt => {}
            SWaitLoadcntDscnt | SWaitStorecntDscnt | SDelayAlu | SClause | SInstPrefetch | SIcacheInv => {}
            SSetprio | SWakeup | SIncperflevel | SDecperflevel => {}
            SSendmsg if matches!(immediate, INTERRUPT | DEALLOCATE_VGPRS) => {}
            STrap if immediate == DEBUG_TRAP => {}
            // No debugger is attached.
            SCbranchCdbgsys | SCbranchCdbguser | SCbranchCdbgsysOrUser | SCbranchCdbgsysAndUser => {}

            SBranch => self.branch(|_| true),
            SCbranchScc0 => self.branch(|wave| wave[Sgpr::SCC] == 0),
            SCbranchScc1 => self.branch(|wave| wave[Sgpr::SCC] != 0),
            SCbranchVccz => self.branch(|wave| wave.mask(Sgpr::VCC) == 0),
            SCbranchVccnz => self.branch(|wave| wave.mask(Sgpr::VCC) != 0),
            SCbranchExecz => self.branch(|wave| wave.exec() == 0),
            SCbranchExecnz => self.branch(|wave| wave.exec() != 0),
            SGetpcB64 => {
                let result = self.scalar_result(Slot::Dst(0));
                self.effect(move |wave| wave.set_pair(result, next));
            }
            SSetpcB64 | SSwappcB64 | SCallB64 => {
                let destination = self.inst.branch_target(self.address).map(Scalar::constant);
                let destination = destination.map_or_else(|| self.scalar(Slot::Src(0)), Ok)?;
                let link = self.scalar_result(Slot::Dst(0));
                self.step(move |wave, _| {
                    wave.pc = wave.double(destination);
                    wave.set_pair(link, next);
                    Flow::Jump
                });
            }

            SEndpgm => self.pause(Flow::End),
            SBarrier => self.pause(Flow::Barrier),
            SSleep | SSleepVar => self.pause(Flow::Yield),
            STrap => self.step(move |_, context| context.fail(Cause::Trap(immediate), None)),
            SSethalt if immediate & 1 == 0 => {}
            SSethalt => self.step(|_, context| context.fail(Cause::Halted, None)),

            SRoundMode => self.set_mode(Scalar::constant(immediate.into()), Mode::ROUNDING_BITS),
            SDenormMode => self.set_mode(Scalar::constant(immediate.into()), Mode::DENORMAL_BITS),
            SSetregB32 | SSetregImm32B32 => {
                let (bits, value) = (HardwareBits::decode(immediate), self.scalar(Slot::Src(1))?);
                match bits.register {
                    HardwareBits::MODE => self.set_mode(value, bits.mask()),
                    // Scratch instructions find the lane's memory without it.
                    _ if bits.is_scratch_base(self.inst.target()) => {}
                    _ => return Err(Unimplemented(Some("this hardware register"))),
                }
            }
            SGetregB32 => {
                let (bits, result) = (HardwareBits::decode(immediate), self.scalar_result(Slot::Dst(0)));
                let whole = match bits.register {
                    HardwareBits::MODE => Scalar::register(Sgpr::MODE),
                    _ if bits.is_apertures(self.inst.target()) => {
                        Scalar::constant(SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48)
                    }
                    _ => return Err(Unimplemented(Some("this hardware register"))),
                };
                self.effect(move |wave| wave[result] = (wave.word(whole) & bits.mask()) >> bits.offset);
            }
            _ => return self.scalar_arithmetic(),
        }
        Ok(())
    }

    /// A branch that is not taken stays in its block.
    fn branch(&mut self, is_taken: impl Fn(&Wave) -> bool + 'static) {
        let destination = self.inst.branch_target(self.address).expect("a branch has a label");
        self.step(move |wave, _| {
            wave.pc = destination;
            if is_taken(wave) { Flow::Jump } else { Flow::Next }
        });
    }

    fn pause(&mut self, flow: Flow) {
        let next = self.next_address();
        self.step(move |wave, _| {
            wave.pc = next;
            flow
        });
    }

    /// The rest of the block was lowered for the old mode, so a real change leaves it.
    fn set_mode(&mut self, value: Scalar, mask: u32) {
        let (next, old) = (self.next_address(), self.mode.0);
        self.step(move |wave, _| {
            let new = old & !mask | wave.word(value) << mask.trailing_zeros() & mask;
            (wave[Sgpr::MODE], wave.pc) = (new, next);
            if new == old { Flow::Next } else { Flow::Jump }
        });
    }
}
