//! The loop that runs a wave: in translated code where there is some, and else in the interpreter.
#![expect(unsafe_code, reason = "enters generated code")]

use std::sync::Arc;
use std::sync::atomic::{Ordering, Ordering::Relaxed, fence};

use foldhash::HashMap;
use wavesmith_jit::{Code, Frame, State, WindowId};

use super::block::{Block, Departure, LoweredInst, Start};
use super::clearing::{Sgprs, Written};
use super::translate::{Exit, Profile, Reason};
use super::{KernelCode, Key, Pace, Program};
use crate::fault::Cause;
use crate::state::{Context, Flow, Vgpr, Wave};

const RECENT_BLOCKS: usize = 128;
/// How often a block is interpreted before it is translated, which costs about as much as that.
const HOT: u32 = 100;
/// How many of the last of those runs are profiled.
const PROFILED_RUNS: u32 = 8;
/// The count of runs of a block that cannot be translated.
const UNTRANSLATABLE: u32 = u32::MAX;
/// After so many waves it pays to find out which registers they read first.
const MANY_WAVES: u64 = 200;

/// When a kernel's code is translated to the host's own, on a host that has AVX2. Results are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Translation {
    Never,
    /// Once it has run often.
    #[default]
    Hot,
    Always,
}

/// What the translator did for a dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TranslationCounts {
    /// How many wave instructions ran in translated code.
    pub instructions: u64,
    /// How many blocks were translated, or translated again.
    pub translations: u64,
    /// How often translated code left the rest of a block to the interpreter.
    pub failed_guards: u64,
}

impl std::ops::AddAssign for TranslationCounts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.translations += other.translations;
        self.failed_guards += other.failed_guards;
    }
}

/// Why a wave has stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// Its time slice is over.
    Slice,
    /// It lets the other waves of its workgroup catch up.
    Pace,
    /// It has nothing to do until another wave acts.
    Sleep,
    Barrier,
    End,
    /// The wave's `pc` is at the instruction.
    Fault,
    /// It has run as many instructions as it may.
    Limit,
}

impl Pause {
    /// `is_backward` says whether a jump went back.
    #[inline(always)]
    pub fn after(flow: Flow, is_backward: bool, wave: &Wave) -> Option<Self> {
        match flow {
            Flow::Jump if is_backward && wave.executed >= wave.slice_end => Some(Self::Slice),
            Flow::Next | Flow::Jump => None,
            Flow::Yield => Some(Self::Sleep),
            Flow::Barrier => Some(Self::Barrier),
            Flow::End => Some(Self::End),
            Flow::Fault => Some(Self::Fault),
        }
    }
}

impl Departure {
    #[inline(always)]
    fn pause(self, wave: &Wave) -> Option<Pause> {
        Pause::after(self.flow, self.is_backward, wave)
    }
}

/// One thread's way into a kernel's code. It takes a lock only for a block that it has not met.
pub(crate) struct Runner<'p> {
    program: &'p Program,
    code: Arc<KernelCode>,
    /// After how many runs a block is translated, if at all.
    threshold: Option<u32>,
    blocks: Vec<Arc<Block>>,
    by_start: HashMap<Start, u32>,
    /// By the low bits of an address, the block that was last found there.
    recent: [Option<Recent>; RECENT_BLOCKS],
    clearing: Clearing,
    pub counts: TranslationCounts,
}

/// All that is needed to go on at a block, in one line of the host's cache.
#[derive(Clone, Copy)]
struct Recent {
    start: Start,
    index: u32,
    /// Its translation, when this thread last looked.
    code: Option<Code>,
}

/// What must be done to a wave's storage before the next wave has it.
struct Clearing {
    /// What the kernel's code said when the rest was worked out.
    seen: Option<Written>,
    /// It covers code that has been dropped, too.
    written: Written,
    is_selective: bool,
    vgprs: Vec<Vgpr>,
    sgprs: Sgprs,
}

impl<'p> Runner<'p> {
    pub fn new(program: &'p Program, key: Key, translation: Translation) -> Self {
        let threshold = match translation {
            Translation::Never => None,
            Translation::Hot => Some(HOT),
            Translation::Always => Some(1),
        };
        let written = Written::IDS;
        Self {
            program,
            code: program.cache.kernel(key),
            threshold: threshold.filter(|_| key.unit.host().is_some()),
            blocks: Vec::new(),
            by_start: HashMap::default(),
            recent: [None; _],
            clearing: Clearing { seen: None, written, is_selective: false, vgprs: Vec::new(), sgprs: Sgprs::All },
            counts: TranslationCounts::default(),
        }
    }

    /// Tells the shared code how much has run since the last call, and lets go of it if it has grown too large.
    pub fn publish(&mut self, instructions: u64, waves: u64) {
        self.code.instructions.fetch_add(instructions, Relaxed);
        self.code.waves.fetch_add(waves, Relaxed);
        if self.code.is_full() {
            self.clearing.written = self.written();
            self.clearing.seen = None;
            self.code = self.program.cache.kernel(self.code.key);
            self.blocks.clear();
            self.by_start.clear();
            self.recent = [None; _];
        }
    }

    /// From now on it clears only what a wave may read before it writes it, if enough waves have run for that to pay.
    /// Whoever looks at a wave's registers must not ask for this.
    pub fn clear_selectively(&mut self) {
        if !self.clearing.is_selective && (self.code.waves.load(Relaxed) >= MANY_WAVES || self.threshold == Some(1)) {
            self.clearing.is_selective = true;
            self.clearing.seen = None;
        }
    }

    pub fn note_write(&mut self, register: Vgpr) {
        self.clearing.written = self.clearing.written.up_to(register);
        self.clearing.seen = None;
    }

    fn written(&self) -> Written {
        self.clearing.written.union(self.code.written())
    }

    /// All that its waves can have left other than zero.
    pub fn written_vgprs(&self) -> impl Iterator<Item = Vgpr> + use<> {
        self.written().registers()
    }

    /// The VGPRs that must be zeroed before a wave starts, and the SGPRs that it must be given.
    #[inline(always)]
    pub fn registers_to_reset(&mut self) -> (&[Vgpr], Sgprs) {
        if self.clearing.seen != Some(self.code.written()) {
            self.plan_clearing();
        }
        (&self.clearing.vgprs, self.clearing.sgprs)
    }

    #[cold]
    fn plan_clearing(&mut self) {
        self.clearing.seen = Some(self.code.written());
        let exposed = self.clearing.is_selective.then(|| self.code.exposed());
        let is_exposed = |&register: &Vgpr| exposed.is_none_or(|exposed| exposed.has(register));
        self.clearing.vgprs = self.written_vgprs().filter(is_exposed).collect();
        self.clearing.sgprs = exposed.map_or(Sgprs::All, |exposed| exposed.sgprs);
    }

    /// The instruction that a wave is at.
    pub fn instruction(&self, wave: &Wave) -> Result<Arc<LoweredInst>, Cause> {
        self.code.instruction((wave.pc, wave.mode()))
    }

    /// The block that starts where a wave is.
    #[inline]
    pub fn block(&mut self, wave: &Wave) -> &Block {
        let index = self.find(wave);
        &self.blocks[index]
    }

    #[inline(always)]
    fn find(&mut self, wave: &Wave) -> usize {
        self.recent(wave).index as usize
    }

    #[inline(always)]
    fn recent(&mut self, wave: &Wave) -> Recent {
        let start = (wave.pc, wave.mode());
        self.recent[slot(start)].filter(|recent| recent.start == start).unwrap_or_else(|| self.search(start))
    }

    /// Looks afresh at the block's link, too.
    #[inline(never)]
    fn search(&mut self, start: Start) -> Recent {
        let index = *self.by_start.entry(start).or_insert_with(|| {
            self.blocks.push(self.code.block(start));
            self.blocks.len() as u32 - 1
        });
        let code = self.threshold.and_then(|_| self.blocks[index as usize].link.get());
        *self.recent[slot(start)].insert(Recent { start, index, code })
    }

    /// Runs a wave until it pauses, and never past `limit` instructions in its life.
    #[inline(always)]
    pub fn run(&mut self, wave: &mut Wave, context: &mut Context, limit: u64) -> Pause {
        loop {
            let Recent { start, index, code } = self.recent(wave);
            let pause = match code {
                Some(code) => self.enter(code, wave, context, limit),
                None if self.threshold.is_some() && self.blocks[index as usize].link.get().is_some() => {
                    self.search(start);
                    None
                }
                None => self.interpret(index as usize, wave, context, limit),
            };
            if let Some(pause) = pause {
                return pause;
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, code: Code, wave: &mut Wave, context: &mut Context, limit: u64) -> Option<Pause> {
        let fuel = limit - wave.executed;
        let reserve = fuel.saturating_sub(wave.slice_end.saturating_sub(wave.executed));
        context.lds.reserve(Frame::LOCAL_PADDING);
        let lds = std::ptr::slice_from_raw_parts(context.lds.as_ptr(), context.lds.len());
        context.caches.frame.open(WindowId::Local, 0, lds);
        let frame = context.caches.frame.pointer();
        let rows = wave.vectors.as_mut_ptr().cast();
        let arguments: [*mut (); 2] = [std::ptr::from_mut(wave).cast(), std::ptr::from_mut(context).cast()];
        fence(Ordering::Acquire);
        // SAFETY: the code, and the steps that it calls, belong to `self.code`. It names only a wave's own registers,
        // and calls steps with a wave and a context. The context's view holds the allocations behind the open windows.
        let outcome = unsafe {
            let scalars = (&raw mut (*arguments[0].cast::<Wave>()).scalars).cast();
            code.run::<Exit>(State { scalars, rows, arguments, fuel, reserve }, frame)
        };
        let exit = *outcome.exit;
        let executed = fuel - outcome.fuel.wrapping_add(exit.refund.into());
        wave.executed += executed;
        self.counts.instructions += executed;

        if let Reason::Pause { flow, signals } = exit.reason {
            wave.pc = exit.address;
            if signals {
                context.barrier.signal();
            }
            return Pause::after(flow, false, wave);
        }
        if exit.reason == Reason::Pace {
            wave.pc = exit.address;
            Pace::give_way(wave);
            return Some(Pause::Pace);
        }
        self.leave(exit, outcome.status, wave, context, limit)
    }

    /// For the exits that most waves never take. `status` is what a step gave, if the exit is a call's.
    #[inline(never)]
    fn leave(&mut self, exit: Exit, status: u32, wave: &mut Wave, context: &mut Context, limit: u64) -> Option<Pause> {
        if exit.reason == Reason::Call {
            return Departure::from_instruction(exit.address, Flow::ALL[status as usize], wave).pause(wave);
        }
        wave.pc = exit.address;
        match exit.reason {
            Reason::Call | Reason::Pace | Reason::Pause { .. } => unreachable!("these have been dealt with"),
            Reason::Unlinked => None,
            // With no fuel left, the reserve is reached however long the slice is.
            Reason::Slice => Pause::after(Flow::Jump, true, wave),
            Reason::OutOfFuel => {
                let index = self.find(wave);
                self.interpret(index, wave, context, limit)
            }
            Reason::Guard { resume, culprit } => self.recover(resume, culprit, wave, context).pause(wave),
        }
    }

    #[inline(never)]
    fn interpret(&mut self, index: usize, wave: &mut Wave, context: &mut Context, limit: u64) -> Option<Pause> {
        let block = &*self.blocks[index];
        let allowed = limit - wave.executed;
        if allowed == 0 {
            return Some(Pause::Limit);
        }
        if !block.pace.admits(wave) {
            return Some(Pause::Pace);
        }
        let runs = block.runs.load(Relaxed);
        if let Some(threshold) = self.threshold.filter(|_| runs != UNTRANSLATABLE && allowed >= block.length()) {
            block.runs.store(threshold.min(runs + 1), Relaxed);
            if runs + PROFILED_RUNS >= threshold
                && let Ok(mut profile) = block.profile.try_lock()
            {
                let departure = profile.record(block, 0, wave, context);
                if runs + 1 >= threshold && block.link.get().is_none() {
                    translate(&self.code, block, &mut profile, &mut self.counts);
                }
                return departure.pause(wave);
            }
        }
        block.interpret(0, allowed, wave, context).pause(wave)
    }

    /// Finishes a block whose guard has failed, and translates it again if that happens too often.
    #[cold]
    fn recover(&mut self, resume: u16, culprit: Option<u16>, wave: &mut Wave, context: &mut Context) -> Departure {
        // The block may have been translated again since this thread entered it.
        let index = self.search((wave.pc, wave.mode())).index as usize;
        let block = &*self.blocks[index];
        self.counts.failed_guards += 1;
        if resume == 0 {
            block.pace.note(wave);
        }
        let Ok(mut profile) = block.profile.try_lock() else {
            return block.interpret(resume.into(), u64::MAX, wave, context);
        };
        let windows = context.caches.frame.open_windows();
        let departure = profile.record(block, resume.into(), wave, context);
        // Every dispatch starts with its windows closed, and no translation could mend that.
        let was_cold = context.caches.frame.open_windows() > windows;
        let patience = self.threshold.unwrap_or(HOT).div_ceil(2);
        if !was_cold && profile.charge(block, culprit, self.code.instructions.load(Relaxed), patience) {
            translate(&self.code, block, &mut profile, &mut self.counts);
        }
        departure
    }
}

#[inline(always)]
fn slot((address, _): Start) -> usize {
    (address / 4) as usize % RECENT_BLOCKS
}

#[cold]
fn translate(code: &KernelCode, block: &Block, profile: &mut Profile, counts: &mut TranslationCounts) {
    match code.translate(block, profile) {
        Some(true) => {
            profile.settle();
            counts.translations += 1;
        }
        Some(false) => block.runs.store(UNTRANSLATABLE, Relaxed),
        None => {}
    }
}
