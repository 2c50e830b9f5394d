//! Translated code must leave a wave and memory exactly as the interpreter does.
//!
//! Each random program runs on several waves. The first is the sample for its bets, and the rest are more or less like it.

use std::collections::BTreeMap;

use fastrand::Rng;
use wavesmith_isa::{Form, Inst, Op, Processor, Target, Trait, WaveSize};
use wavesmith_semantics::Mode;

use super::Library;
use super::bets::Record;
use super::trace::Trace;
use crate::code::{Code, Pause};
use crate::liveness::Liveness;
use crate::lower::lower;
use crate::lower::tests::{REGISTERS, crowded_instruction, random_wave};
use crate::step::{Context, Flow, take};
use crate::wave::{Register, Sgpr, Vgpr, Wave};
use crate::{Cause, Memory, Program, Translation, VectorUnit};

/// Of LDS, and of the memory at address 0.
const SIZE: usize = 1 << 15;
const CODE: u64 = 1 << 40;

#[derive(Clone, Copy)]
struct Setting {
    unit: VectorUnit,
    target: Target,
    mode: Mode,
    /// Registers hold small numbers in patterns, which make good addresses.
    is_orderly: bool,
    seed: u64,
}

impl Setting {
    /// Waves with different numbers have different values, but seldom different patterns.
    fn wave(self, number: u64) -> Wave {
        let (mut common, mut own) = (Rng::with_seed(self.seed), Rng::with_seed(self.seed ^ (number + 1) << 32));
        let mut wave = random_wave(self.target, &mut own);
        (wave.pc, wave[Sgpr::MODE], wave[Sgpr::M0]) = (CODE, self.mode.0, u32::MAX);
        let exec = [u64::MAX, u64::MAX, u64::MAX, common.u64(..), u64::MAX >> common.u32(..64), 1 << common.u32(..32)];
        let exec = exec[common.usize(..exec.len())];
        if own.u8(..4) > 0 {
            wave.set_mask(Sgpr::EXEC, exec);
        }
        if !self.is_orderly {
            return wave;
        }
        let mut base = |is_high: bool| match (is_high, common.u8(..12), own.u8(..30)) {
            (_, 0, _) | (_, _, 0) => [0, 1 << 31][own.usize(..2)] - own.i64(0..300),
            (true, ..8, _) => 0,
            (_, 1 | 2, _) => common.i64(0..40),
            (_, 3, _) => own.i64(0..4096),
            _ => own.i64(0..16) << 8,
        } as u32;
        let bases: [_; REGISTERS] = std::array::from_fn(|register| base(register % 2 == 1));
        for descriptor in wave.scalars[..16].chunks_mut(4) {
            descriptor.copy_from_slice(&[base(false), base(true), base(false) | 1 << 13, 3 << 28]);
        }
        for (vector, base) in wave.vectors.iter_mut().zip(bases) {
            let [step, pitch] =
                [(); 2].map(|()| *common.choice(&[0, 1, 2, 4, 4, 8, 12, 16, 68, -4i32]).unwrap() as u32);
            let (width, is_flat) = (1 << common.u32(..8), base == 0 && common.u8(..4) > 0);
            let part = |lane: u32| (lane % width).wrapping_mul(step).wrapping_add((lane / width).wrapping_mul(pitch));
            *vector.lanes_mut() =
                std::array::from_fn(|lane| if is_flat { 0 } else { base.wrapping_add(part(lane as u32)) });
            vector.lanes_mut()[own.usize(..64)] ^= u32::from(own.u8(..100) == 0) << 2;
        }
        wave
    }

    /// The first few waves keep within them, and the rest may not.
    fn ceilings(self) -> Vec<(Register, u32)> {
        let waves: Vec<_> = (0..self.seed % 3 * 4).map(|number| self.wave(number)).collect();
        let most = |register| {
            let of = |wave: &Wave| match register {
                Register::Scalar(register) => Some(wave[register]),
                Register::Vector(register) => wave[register].lanes().iter().copied().max(),
            };
            Some((register, waves.iter().filter_map(of).max()?))
        };
        let registers = [Register::Scalar(Sgpr(0)), Register::Vector(Vgpr(0))].map(|first| first.run(REGISTERS as u16));
        registers.into_iter().flatten().filter_map(most).collect()
    }

    fn bytes(self) -> Vec<u8> {
        let mut bytes = vec![0; SIZE];
        Rng::with_seed(self.seed).fill(&mut bytes);
        bytes
    }

    /// Calls `act` with fresh memory and LDS, and gives what they hold afterwards.
    fn in_context<T>(self, act: impl FnOnce(&mut Context) -> T) -> (T, Vec<u8>) {
        let memory = Memory::default();
        memory.place("data", 0, &self.bytes(), true);
        let mut context = Context { lds: self.bytes(), ..Context::new(memory.view()) };
        (act(&mut context), [memory.read(0, SIZE).unwrap(), context.lds].concat())
    }

    /// Each operation is as likely as the next, but for those that addresses are made with.
    fn operations(self) -> Vec<Vec<&'static Form>> {
        let mut by_operation = BTreeMap::<_, Vec<_>>::new();
        for form in Form::all(self.target.processor).filter(|form| !form.is_any([Trait::EndsBlock, Trait::Pauses])) {
            let is_float = ["f16", "f32", "f64"].iter().any(|ty| form.stem().contains(ty));
            let copies = match () {
                () if form.is_any([Trait::Load, Trait::Store]) && !form.is(Trait::Atomic) => {
                    4 * u8::from(self.is_orderly)
                }
                () if form.stem().contains("cmpx") || form.stem().contains("exec") => {
                    self.seed.is_multiple_of(4).into()
                }
                () if form.is(Trait::Vector) => 1 + u8::from(is_float != self.is_orderly),
                () => 1,
            };
            (0..copies).for_each(|copy| by_operation.entry((form.op() as u16, copy)).or_default().push(form));
        }
        by_operation.into_values().collect()
    }

    /// Instructions that the first wave can run. Nearly all have a translation, if they are taken alone.
    fn program(self, random: &mut Rng) -> Vec<Inst> {
        let (operations, length, mut wave) = (self.operations(), random.usize(1..60), self.wave(0));
        let mut candidate = || {
            let forms = random.choice(&operations).unwrap();
            Some((crowded_instruction(random.choice(forms).unwrap(), self.target, random)?, random.u8(..)))
        };
        let mut is_wanted = |(inst, luck): &(Inst, u8), context: &mut Context| {
            let program = Program::of_code(CODE, &[*inst]);
            let mut liveness = Liveness::new(&program, self.target);
            let steps = lower(inst, CODE, self.mode, VectorUnit::default()).ok().filter(|steps| !steps.is_empty());
            let is_translated = Trace::follow(&wave, context, &mut liveness, &Record::default()).length > 0;
            let is_kept = steps.is_some_and(|steps| {
                (is_translated || *luck == 0 && !inst.is(Trait::Scalar))
                    && matches!(take(&steps, &mut wave, context), Flow::Next | Flow::Jump)
            });
            wave.pc = CODE;
            is_kept
        };
        let candidates = std::iter::repeat_with(&mut candidate).flatten();
        self.in_context(|context| candidates.filter(|it| is_wanted(it, context)).take(length).map(|it| it.0).collect())
            .0
    }

    /// Registers matter only for a wave that gets to the end, where the code ahead is unknown and so may read them all.
    fn outcome(self, program: &Program, translation: Translation) -> (Vec<impl PartialEq + use<>>, Vec<u8>) {
        let library = Library::default();
        // As two threads would, they take each other's translations.
        let mut codes = [(); 2].map(|()| Code::new(program, &library, self.target, self.unit, translation, 16));
        codes.iter_mut().for_each(|code| code.expect((CODE, self.mode), self.ceilings()));
        self.in_context(|context| {
            let run = |number| {
                let (mut wave, code) = (self.wave(number), &mut codes[usize::from(number % 3 == 2)]);
                let is_fault = matches!(code.run(&mut wave, context, u64::MAX, 500), Pause::Fault);
                let fault = context.fault.take();
                let registers = matches!(fault, Some((Cause::OutsideCode, _))).then(|| {
                    let vectors: Vec<_> = wave.vectors[..2 * REGISTERS].iter().map(|vector| *vector.lanes()).collect();
                    (vectors, wave.scalars[..Sgpr::VISIBLE].to_vec())
                });
                (is_fault, format!("{fault:?}"), wave.pc, wave.executed, registers)
            };
            (0..16).map(run).collect()
        })
    }

    fn agrees(self, instructions: &[Inst]) -> bool {
        let program = Program::of_code(CODE, instructions);
        self.outcome(&program, Translation::Never) == self.outcome(&program, Translation::Always)
    }

    /// Leaves out whatever it can of a program on which the two differ.
    fn shrunk(self, mut instructions: Vec<Inst>) -> Vec<Inst> {
        for position in (0..instructions.len()).rev() {
            let shorter = [&instructions[..position], &instructions[position + 1..]].concat();
            instructions = if self.agrees(&shorter) { instructions } else { shorter };
        }
        instructions
    }
}

/// `WAVESMITH_ROUNDS` asks for a longer search.
#[test]
fn translated_programs_agree_with_the_interpreter() {
    let rounds = std::env::var("WAVESMITH_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let mut accesses = 0;
    let units = VectorUnit::available().into_iter().filter(|unit| unit.can_translate());
    for (seed, unit) in (0..rounds).zip(units.cycle()) {
        let mut random = Rng::with_seed(seed);
        let name = random.choice(["gfx700", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201"]).unwrap();
        let mut target = Target::new(Processor::named(name).unwrap());
        if random.u8(..4) == 0 {
            target.wave_size = WaveSize::Wave64;
        }
        let mode = Mode([Mode::DENORMAL_BITS, random.u32(..16) << 4, random.u32(..1024)][random.usize(..3)]);
        let setting = Setting { unit, target, mode, is_orderly: random.bool(), seed: random.u64(..) };
        let program = setting.program(&mut random);
        assert!(setting.agrees(&program), "seed {seed}, {name}, {mode:x?}: {:#x?}", setting.shrunk(program));
        accesses += program.iter().filter(|inst| inst.is(Trait::Vmem) && inst.op() != Op::DsNop).count() as u64;
    }
    assert!(accesses > rounds || !VectorUnit::default().can_translate(), "only {accesses} accesses were tried");
}
