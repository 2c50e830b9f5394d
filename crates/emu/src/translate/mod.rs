//! The translator, from hot code to AVX2 and AVX-512.
//!
//! Its unit is the run: instructions that follow each other up to a branch, a barrier or one that it does not know. A
//! run is translated when a wave is about to execute it, and that wave is the sample for its bets.
//!
//! - `trace` chooses the instructions, and `scalar` and `meaning` say what they do.
//! - What is the same for all lanes becomes `terms`, and the rest a `graph`. `shape` moves arithmetic on addresses from
//!   the second to the first, where an `interval` for each term lets most of it go.
//! - `access` checks each load and store once for the wave, and `loads` and `stores` plan it from its pattern.
//! - `library` lets the threads of a dispatch use each other's work.
//! - `fusion` joins nodes for AVX-512.
//! - `x86` writes code that checks the `bets`, loops over the lanes, and stores what is still needed.
#![expect(unsafe_code, reason = "calls generated code")]

mod access;
mod bets;
mod fusion;
mod graph;
mod interval;
mod library;
mod loads;
mod meaning;
mod registers;
mod scalar;
mod shape;
mod stores;
mod terms;
#[cfg(test)]
mod tests;
mod trace;
mod x86;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use memmap2::{Mmap, MmapMut};
use wavesmith_isa::Inst;
use wavesmith_semantics::Mode;

pub(crate) use self::bets::{Bet, Record};
pub(crate) use self::library::{Answer, Library};
use self::trace::Trace;
use self::x86::{Assembly, FIRST_LOSS, Line};
use crate::liveness::Liveness;
use crate::step::{Context, Exit, Flow};
use crate::vectors::VectorUnit;
use crate::wave::{Vector, Vgpr, Wave};

/// What the last instruction of a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    /// Nothing special.
    Cut,
    Branch {
        destination: u64,
        is_backward: bool,
    },
    Barrier,
    End,
}

/// It takes the wave's vector and scalar registers, its own data, and the start and size of LDS.
#[cfg(target_arch = "x86_64")]
type Function = unsafe extern "sysv64" fn(*mut Vector, *mut u32, *mut Line, *mut u8, usize) -> u32;
/// No other host has a vector unit that can translate.
#[cfg(not(target_arch = "x86_64"))]
type Function = unsafe fn(*mut Vector, *mut u32, *mut Line, *mut u8, usize) -> u32;

/// What the threads share of a run.
pub(crate) struct Routine {
    function: Function,
    /// As it is before the first call.
    data: Box<[Line]>,
    length: u64,
    next: u64,
    ending: Ending,
    bets: Vec<Bet>,
    /// Those that it did not make.
    doubts: Vec<Bet>,
    regions: Vec<[u64; 4]>,
    pub written: Vec<Vgpr>,
    /// It can be run but not written.
    code: Mmap,
}

/// A routine with data of its own. It holds pointers into the allocations of a view, so it must go when that is renewed.
pub(crate) struct Run {
    function: Function,
    data: Box<[Line]>,
    /// How many instructions it stands for.
    pub length: u64,
    next: u64,
    ending: Ending,
    pub routine: Arc<Routine>,
}

fn is_redirected(mode: Mode) -> bool {
    mode.has(Mode::INDEXES_VGPRS | Mode::SKIPS_VECTORS)
}

/// Whether it is worth trying to start a run with an instruction.
pub(crate) fn might_translate(inst: &Inst, sample: &Wave, context: &mut Context) -> bool {
    !is_redirected(sample.mode()) && Trace::might_take(inst, sample, context)
}

impl Routine {
    /// The run that a wave is at. It is `None` if there is none, or if the host refuses to make memory executable.
    pub fn translate(
        unit: VectorUnit,
        wave: &Wave,
        context: &mut Context,
        liveness: &mut Liveness,
        record: &Record,
    ) -> Option<Self> {
        let trace = (unit.can_translate() && !is_redirected(wave.mode()))
            .then(|| Trace::follow(wave, context, liveness, record));
        let trace = trace.filter(|trace| trace.length > 0)?;
        let (length, next, ending) = (trace.length, trace.next, trace.ending);
        let written = trace.registers.vectors.keys().copied().map(Vgpr).collect();
        let (regions, doubts) = (trace.registers.regions.clone(), record.doubts.clone());
        let Assembly { code: bytes, data, bets, .. } = Assembly::of(trace, unit.has_avx512());
        // If all runs started a page, they would compete for the same few lines of the host's caches.
        let start = (wave.pc / 4).wrapping_mul(37 * 64) as usize % 4096;
        let mut code = MmapMut::map_anon(start + bytes.len()).ok()?;
        code[start..].copy_from_slice(&bytes);
        let code = code.make_exec().ok()?;
        // SAFETY: `Assembly` is a function with this signature.
        let function = unsafe { std::mem::transmute::<*const u8, Function>(code[start..].as_ptr()) };
        Some(Self { function, data: data.into(), length, next, ending, bets, doubts, regions, written, code })
    }

    /// How much of the host's memory it takes.
    pub fn size(&self) -> usize {
        self.code.len().next_multiple_of(4096) + size_of_val(&*self.data)
    }

    /// Where every wave goes on after it.
    pub fn sequel(&self) -> Option<u64> {
        matches!(self.ending, Ending::Cut | Ending::Barrier).then_some(self.next)
    }
}

impl Run {
    /// Makes the context's view hold the allocations that the routine points into. It is `None` if they have gone.
    pub fn of(routine: Arc<Routine>, context: &mut Context) -> Option<Self> {
        let mut is_held = |identity @ [address, ..]: [u64; 4]| {
            context.memory.region(address, &Cell::new(0)).is_some_and(|region| region.identity() == identity)
        };
        let Routine { function, length, next, ending, ref data, ref regions, .. } = *routine;
        let data = regions.iter().all(|&identity| is_held(identity)).then(|| data.clone())?;
        Some(Self { function, data, length, next, ending, routine })
    }

    /// The same for another thread's routine, from whose doubts the record learns.
    pub fn borrowed(routine: Arc<Routine>, context: &mut Context, record: &mut Record) -> Option<Self> {
        Self::of(routine, context).inspect(|run| record.borrow(&run.routine.doubts))
    }

    /// If it loses a bet, nothing has changed.
    #[inline(always)]
    pub fn execute(&mut self, wave: &mut Wave, context: &mut Context) -> Result<Exit, Bet> {
        let (vectors, scalars, lds) = (wave.vectors.as_mut_ptr(), wave.scalars.as_mut_ptr(), &mut context.lds);
        fence(Ordering::AcqRel);
        // SAFETY: the host has the instructions. The code reaches the registers that instructions can name and its own
        // data. It reaches LDS and allocations only where it has checked the bounds, and the view still holds those.
        let exit = unsafe { (self.function)(vectors, scalars, self.data.as_mut_ptr(), lds.as_mut_ptr(), lds.len()) };
        if let Some(bet) = exit.checked_sub(FIRST_LOSS) {
            return Err(self.routine.bets[bet as usize]);
        }
        (wave.pc, wave.executed) = (self.next, wave.executed + self.length);
        // This must compile to a branch, so that the host need not wait for one run to finish before it finds the next.
        if exit == 1
            && let Ending::Branch { destination, is_backward } = self.ending
        {
            wave.pc = destination;
            return Ok(Exit { flow: Flow::Jump, is_backward });
        }
        if self.ending == Ending::Barrier {
            context.barrier.signal();
            return Ok(Exit { flow: Flow::Barrier, is_backward: false });
        }
        Ok(Exit { flow: if self.ending == Ending::End { Flow::End } else { Flow::Next }, is_backward: false })
    }
}
