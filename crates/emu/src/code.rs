//! The loop that runs a wave: in translated code where there is some, and else in the interpreter.

use std::sync::Arc;

use foldhash::HashMap;
use wavesmith_isa::{Inst, Target, Trait};
use wavesmith_semantics::Mode;

use crate::block::Block;
use crate::clearing::{Clearing, Sgprs};
use crate::dispatch::Translation;
use crate::liveness::Liveness;
use crate::program::Program;
use crate::step::{Context, Exit, Flow};
use crate::translate::{Answer, Bet, Library, Record, Routine, Run, might_translate};
use crate::vectors::VectorUnit;
use crate::wave::{Register, Wave};

/// When a thread's code takes this much it forgets it all, so that memory stays bounded whatever the kernel does.
const MAX_BYTES: usize = 32 << 20;
const RECENT_ENTRIES: usize = 1024;
/// How often code is entered before it is translated, which costs about as much as interpreting it that often.
const HOT: u32 = 64;
/// When so many waves are to come, what the first few do will be done again.
const CROWD: u64 = 1024;
const HOT_IN_A_CROWD: u32 = 12;

/// Why a wave's turn is over.
pub(crate) enum Pause {
    /// It can go on.
    Turn,
    Barrier,
    End,
    /// The wave's `pc` is at the instruction.
    Fault,
    /// It has run as many instructions as it may.
    Limit,
}

impl Pause {
    #[inline(always)]
    fn after(exit: Exit, wave: &Wave, turn_end: u64) -> Option<Self> {
        match exit.flow {
            Flow::Jump if exit.is_backward && wave.executed >= turn_end => Some(Self::Turn),
            Flow::Next | Flow::Jump => None,
            Flow::Yield => Some(Self::Turn),
            Flow::Barrier => Some(Self::Barrier),
            Flow::End => Some(Self::End),
            Flow::Fault => Some(Self::Fault),
        }
    }
}

/// An address that waves come to, in one mode.
struct Entry {
    start: (u64, Mode),
    /// How many more times it is entered before it is translated. Zero is never.
    countdown: u32,
    run: Option<Run>,
    record: Record,
    /// The last that it has had from the library.
    edition: u32,
    /// It is made when it is first needed.
    block: Option<Block>,
}

/// One thread's code. Its steps and runs keep data of their own, so they need no locks.
pub(crate) struct Code<'p> {
    program: &'p Program,
    library: &'p Library,
    target: Target,
    unit: VectorUnit,
    /// The countdown of a new entry.
    patience: u32,
    entries: Vec<Entry>,
    by_start: HashMap<(u64, Mode), usize>,
    /// By the low bits of an address, the entry that was last found there.
    recent: Box<[u32; RECENT_ENTRIES]>,
    last_begun: usize,
    bytes: usize,
    liveness: Liveness<'p>,
    clearing: Clearing,
}

impl<'p> Code<'p> {
    /// It is to run about so many `waves`.
    pub fn new(
        program: &'p Program,
        library: &'p Library,
        target: Target,
        unit: VectorUnit,
        translation: Translation,
        waves: u64,
    ) -> Self {
        let patience = match translation {
            Translation::Hot if unit.can_translate() => {
                if waves < CROWD {
                    HOT
                } else {
                    HOT_IN_A_CROWD
                }
            }
            Translation::Always if unit.can_translate() => 1,
            _ => 0,
        };
        let (entries, by_start, last_begun, bytes, clearing) = Default::default();
        let (recent, liveness) = (Box::new([0; _]), Liveness::new(program, target));
        Self {
            program,
            library,
            target,
            unit,
            patience,
            entries,
            by_start,
            recent,
            last_begun,
            bytes,
            liveness,
            clearing,
        }
    }

    /// Zeroes what earlier waves may have left in the registers of one that is to start at `entry`, apart from the
    /// first VGPRs, which it is `given`. Says which SGPRs it must be given too.
    #[inline]
    pub fn clear(&mut self, wave: &mut Wave, entry: u64, given: u16) -> Sgprs {
        self.clearing.clear(wave, entry, given, &mut self.liveness)
    }

    /// Every wave will start here, with no more than these values in some of its registers.
    pub fn expect(&mut self, start: (u64, Mode), ceilings: Vec<(Register, u32)>) {
        let index = self.entry(start);
        self.entries[index].record.ceilings = ceilings;
        if self.patience == HOT_IN_A_CROWD {
            self.warm(start);
        }
    }

    /// It must be called when the context's view of memory is renewed, since runs point into that.
    pub fn forget(&mut self) {
        (self.entries, self.by_start, self.bytes) = Default::default();
    }

    /// Runs a wave for at least `turn` instructions, and never past `limit` in its life. A turn ends only where the wave
    /// jumps back, so waves take the same turns however their code is cut up.
    #[inline]
    pub fn run(&mut self, wave: &mut Wave, context: &mut Context, turn: u64, limit: u64) -> Pause {
        let turn_end = wave.executed.saturating_add(turn);
        // Most turns begin where the last did. Guessing so spares the host a chain of loads.
        if self.entries.get(self.last_begun).is_none_or(|entry| entry.start != (wave.pc, wave.mode())) {
            self.last_begun = self.find(wave);
        }
        let mut index = self.last_begun;
        loop {
            if let Some(pause) = self.advance(index, wave, context, turn_end, limit - wave.executed) {
                return pause;
            }
            index = self.find(wave);
        }
    }

    /// By one run or block.
    #[inline(always)]
    fn advance(
        &mut self,
        index: usize,
        wave: &mut Wave,
        context: &mut Context,
        turn_end: u64,
        allowed: u64,
    ) -> Option<Pause> {
        let entry = &mut self.entries[index];
        match entry.run.as_mut().filter(|run| run.length <= allowed).map(|run| run.execute(wave, context)) {
            Some(Ok(exit)) => {
                entry.record.win();
                Pause::after(exit, wave, turn_end)
            }
            outcome => self.fall_back(index, outcome.and_then(Result::err), wave, context, turn_end, allowed),
        }
    }

    /// The same where there is no run, or where it has `lost` a bet.
    #[inline(never)]
    fn fall_back(
        &mut self,
        index: usize,
        lost: Option<Bet>,
        wave: &mut Wave,
        context: &mut Context,
        turn_end: u64,
        allowed: u64,
    ) -> Option<Pause> {
        let entry = &mut self.entries[index];
        if lost.is_some_and(|bet| entry.record.lose(bet)) {
            (entry.run, entry.countdown) = (None, 2);
        }
        let is_due = entry.countdown == 1;
        let exit = match is_due {
            _ if allowed == 0 => return Some(Pause::Limit),
            true if self.translate(index, wave, context) => return None,
            true => self.pass_by(index, wave, context, allowed),
            false => self.interpret(index, wave, context, allowed),
        };
        Pause::after(exit, wave, turn_end)
    }

    #[inline(always)]
    fn find(&mut self, wave: &Wave) -> usize {
        let (start, slot) = ((wave.pc, wave.mode()), (wave.pc / 4) as usize % RECENT_ENTRIES);
        if self.entries.get(self.recent[slot] as usize).is_none_or(|entry| entry.start != start) {
            if self.bytes > MAX_BYTES {
                self.forget();
            }
            self.recent[slot] = self.entry(start) as u32;
        }
        self.recent[slot] as usize
    }

    #[inline(never)]
    fn entry(&mut self, start: (u64, Mode)) -> usize {
        *self.by_start.entry(start).or_insert_with(|| {
            self.entries.push(Entry {
                start,
                countdown: self.patience,
                run: None,
                record: Record::default(),
                edition: 0,
                block: None,
            });
            self.entries.len() - 1
        })
    }

    #[inline]
    fn interpret(&mut self, index: usize, wave: &mut Wave, context: &mut Context, allowed: u64) -> Exit {
        if self.entries[index].block.is_none() {
            // Code that may yet be translated is not worth lowering past a branch.
            let (is_young, mut has_branched) = (self.entries[index].countdown > 0, false);
            self.build(index, |inst| std::mem::replace(&mut has_branched, inst.is(Trait::Branch)) && is_young);
        }
        let entry = &mut self.entries[index];
        entry.countdown = entry.countdown.saturating_sub(1);
        entry.block.as_ref().expect("it was built").execute(wave, context, allowed)
    }

    /// The block ends before an instruction, other than its first, at which it `stops`.
    #[cold]
    fn build(&mut self, index: usize, mut stops: impl FnMut(&Inst) -> bool) {
        let start @ (first, mode) = self.entries[index].start;
        let block = Block::build(start, self.unit, |address| match self.program.instruction(address, self.target) {
            Ok(inst) if stops(&inst) && address != first => None,
            inst => Some(inst.inspect(|inst| self.clearing.written.note(inst, mode))),
        });
        self.bytes += block.size();
        self.entries[index].block = Some(block);
    }

    /// While another thread translates some code, this one interprets it and goes on to translate what follows.
    #[cold]
    fn pass_by(&mut self, index: usize, wave: &mut Wave, context: &mut Context, allowed: u64) -> Exit {
        let exit = self.interpret(index, wave, context, allowed);
        self.entries[index].countdown = 1;
        if exit.flow == Flow::Next {
            self.warm((wave.pc, wave.mode()));
        }
        exit
    }

    /// It will be translated when it is next entered.
    fn warm(&mut self, start: (u64, Mode)) {
        let index = self.entry(start);
        self.entries[index].countdown = self.entries[index].countdown.min(1);
    }

    /// Says whether the entry is settled. If no run can start there, the interpreter goes only as far as the next place
    /// where one might.
    #[cold]
    fn translate(&mut self, index: usize, wave: &Wave, context: &mut Context) -> bool {
        let Entry { start, record, edition, .. } = &mut self.entries[index];
        let run = match self.library.ask(*start, edition) {
            Answer::Later => return false,
            Answer::Take(routine) => match Run::borrowed(routine, context, record) {
                None => return false,
                run => run,
            },
            Answer::Translate => {
                let routine = Routine::translate(self.unit, wave, context, &mut self.liveness, record).map(Arc::new);
                self.library.give(*start, routine.clone(), edition);
                routine.and_then(|routine| Run::of(routine, context))
            }
        };
        match &run {
            None => self.build(index, |inst| might_translate(inst, wave, context)),
            Some(Run { routine, .. }) => {
                routine.written.iter().for_each(|&register| self.clearing.written.include(register));
                self.bytes += routine.size();
                // Whatever always follows hot code is as hot.
                routine.sequel().into_iter().for_each(|address| self.warm((address, wave.mode())));
            }
        }
        (self.entries[index].run, self.entries[index].countdown) = (run, 0);
        true
    }
}
