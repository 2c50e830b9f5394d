//! A wave's registers, and the operands that name them.

use bytemuck::{Pod, Zeroable};
use wavesmith_isa::{Special, WaveSize};
use wavesmith_semantics::Mode;

use crate::access::Spot;
use crate::fault::Cause;
use crate::memory::{VectorFile, Window};
use crate::vectors::{CHUNK, Chunk, Vectors};

pub(crate) const MAX_LANES: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Vector(pub [Chunk; MAX_LANES / CHUNK]);

impl Vector {
    pub fn lanes(&self) -> &[u32; MAX_LANES] {
        bytemuck::cast_ref(self)
    }

    pub fn lanes_mut(&mut self) -> &mut [u32; MAX_LANES] {
        bytemuck::cast_mut(self)
    }
}

/// A vector register: the VGPRs, then the AGPRs, then the emulator's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Vgpr(pub u16);

impl Vgpr {
    pub const FIRST_AGPR: Self = Self(256);
    /// Holds each lane's number.
    pub const LANE_NUMBERS: Self = Self(512);
    /// This and the next hold, for each lane, the mask of the lanes below it.
    pub const LANES_BELOW: Self = Self(513);
    /// Two for each source of a step: see [`Wave::stage`].
    const FIRST_STAGE: Self = Self(515);
    /// These carry values between the steps of one instruction.
    pub const FIRST_TEMPORARY: Self = Self(523);
    pub const COUNT: usize = 570;

    #[inline(always)]
    pub fn plus(self, offset: u16) -> Self {
        Self(self.0 + offset)
    }
}

/// A scalar register: the SGPRs, then the trap handler's, the named ones, and the emulator's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sgpr(pub u8);

impl Sgpr {
    pub const FIRST_TTMP: Self = Self(108);
    pub const EXEC: Self = Self::special(Special::ExecLo);
    pub const VCC: Self = Self::special(Special::VccLo);
    pub const SCC: Self = Self::special(Special::Scc);
    pub const M0: Self = Self::special(Special::M0);
    pub const MODE: Self = Self::special(Special::Mode);
    /// These four are never written.
    pub const ZERO: Self = Self(152);
    /// These carry values between the steps of one instruction.
    pub const FIRST_TEMPORARY: Self = Self(156);
    /// These sixteen are never read.
    pub const SINK: Self = Self(168);
    /// Those that a kernel can observe, and so must start in a known state.
    pub const VISIBLE: usize = Self::ZERO.0 as usize;

    pub const fn special(special: Special) -> Self {
        Self(124 + special as u8)
    }

    pub fn plus(self, offset: u8) -> Self {
        Self(self.0 + offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    Scalar(Sgpr),
    Vector(Vgpr),
}

impl Register {
    pub fn vector(self) -> Option<Vgpr> {
        if let Self::Vector(register) = self { Some(register) } else { None }
    }

    /// It and those after it.
    pub fn run(self, count: u16) -> impl Iterator<Item = Self> {
        (0..count).map(move |offset| match self {
            Self::Scalar(first) => Self::Scalar(first.plus(offset as u8)),
            Self::Vector(first) => Self::Vector(first.plus(offset)),
        })
    }
}

/// A register or a constant, for scalar code. A constant is or-ed with [`Sgpr::ZERO`], so reading takes no branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    pub register: Sgpr,
    pub constant: u64,
}

impl Scalar {
    pub const fn constant(constant: u64) -> Self {
        Self { register: Sgpr::ZERO, constant }
    }

    pub const fn register(register: Sgpr) -> Self {
        Self { register, constant: 0 }
    }

    pub fn is_constant(self) -> bool {
        (Sgpr::ZERO.0..Sgpr::FIRST_TEMPORARY.0).contains(&self.register.0)
    }
}

/// A source of vector code, of one or two registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    /// Past the last register if the source is the same in every lane, so that one test serves as both the bounds
    /// check and the choice.
    vector: u16,
    pub scalar: Scalar,
}

impl Source {
    pub const ZERO: Self = Self::uniform(Scalar::constant(0));

    pub const fn uniform(scalar: Scalar) -> Self {
        Self { vector: 0x8000, scalar }
    }

    pub const fn vector(register: Vgpr) -> Self {
        Self { vector: register.0, scalar: Scalar::constant(0) }
    }

    pub fn is(self, register: Vgpr) -> bool {
        self.vector == register.0
    }

    pub fn register(self) -> Option<Vgpr> {
        (!self.is_uniform()).then_some(Vgpr(self.vector))
    }

    /// The registers of its first dwords, of which a constant has none.
    pub fn registers(self, dwords: u16) -> impl Iterator<Item = Register> {
        let first = self.register().map_or(Register::Scalar(self.scalar.register), Register::Vector);
        first.run(if self.is_uniform() && self.scalar.is_constant() { 0 } else { dwords })
    }

    pub fn is_uniform(self) -> bool {
        usize::from(self.vector) >= Vgpr::COUNT
    }

    /// The source that is one of its dwords. A constant stands for every one.
    #[inline(always)]
    pub fn dword(self, number: usize) -> Self {
        let register = if self.scalar.is_constant() { Sgpr::ZERO } else { self.scalar.register.plus(number as u8) };
        Self { vector: self.vector + number as u16, scalar: Scalar { register, ..self.scalar } }
    }

    /// The source that is its second dword.
    pub fn high(self) -> Self {
        let Scalar { register, constant } = self.scalar;
        Self { vector: self.vector + 1, scalar: Scalar { register: register.plus(1), constant: constant >> 32 } }
    }
}

/// Every wave starts with a copy into its scalars, which is quickest where they start a line of the host's cache.
#[repr(C, align(64))]
pub(crate) struct Wave {
    /// One more than an index can reach, so that a pair needs no bounds check.
    pub scalars: [u32; 257],
    pub vectors: VectorFile,
    pub size: WaveSize,

    pub pc: u64,
    /// How many instructions it had run when it entered the current block.
    pub executed: u64,
    /// The lanes' private memory, one after the other.
    pub scratch: Vec<u8>,
    /// How far any lane has gone into its own.
    scratch_used: usize,
    /// How often its workgroup's barrier had completed when it last went past.
    pub passed_barriers: u64,
    /// While it waits in global wave sync, how often that resource had let waves go when it began to.
    pub queued_since: Option<u64>,
    /// Its place in the order of launch: the workgroup's number, above [`Wave::TURN_BITS`] of its own.
    pub turn: u64,
    pub next_turn: u64,
}

impl Wave {
    pub const TURN_BITS: u32 = 5;
    /// What its registers take of the host's memory.
    pub const BYTES: usize = size_of::<Self>() + Vgpr::COUNT * size_of::<Vector>();

    pub fn new(size: WaveSize) -> Self {
        let mut wave = Self {
            scalars: [0; _],
            vectors: VectorFile::default(),
            size,

            pc: 0,
            executed: 0,
            scratch: Vec::new(),
            scratch_used: 0,
            passed_barriers: 0,
            queued_since: None,
            turn: 0,
            next_turn: 0,
        };
        *wave[Vgpr::LANE_NUMBERS].lanes_mut() = std::array::from_fn(|lane| lane as u32);
        for dword in 0..2 {
            let below = |lane: usize| (((1u64 << lane) - 1) >> (32 * dword)) as u32;
            *wave[Vgpr::LANES_BELOW.plus(dword)].lanes_mut() = std::array::from_fn(below);
        }
        wave
    }

    /// The dwords are often written one by one, and a single load of both would wait for those stores to retire. The
    /// index wraps so that the compiler cannot join the two loads.
    #[inline(always)]
    pub fn pair(&self, first: Sgpr) -> u64 {
        u64::from(self[first]) | u64::from(self[Sgpr(first.0.wrapping_add(1))]) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, first: Sgpr, value: u64) {
        self.scalars[first.0.into()..][..2].copy_from_slice(&bytemuck::cast::<_, [u32; 2]>(value));
    }

    #[inline(always)]
    pub fn word(&self, scalar: Scalar) -> u32 {
        self[scalar.register] | scalar.constant as u32
    }

    #[inline(always)]
    pub fn double(&self, scalar: Scalar) -> u64 {
        self.pair(scalar.register) | scalar.constant
    }

    /// A bit for each lane, which takes one register or two.
    #[inline(always)]
    pub fn mask(&self, first: Sgpr) -> u64 {
        if self.size == WaveSize::Wave64 { self.pair(first) } else { self[first].into() }
    }

    #[inline(always)]
    pub fn set_mask(&mut self, first: Sgpr, bits: u64) {
        if self.size == WaveSize::Wave64 { self.set_pair(first, bits) } else { self[first] = bits as u32 }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(Sgpr::EXEC)
    }

    /// Its clocks count its own instructions, so that a run is the same every time.
    pub fn clock(&self) -> u64 {
        self.executed + 1
    }

    /// The workgroup's number, and the wave's within that.
    pub fn split_turn(turn: u64) -> (u64, usize) {
        (turn >> Self::TURN_BITS, turn as usize & ((1 << Self::TURN_BITS) - 1))
    }

    pub fn number_in_group(&self) -> u32 {
        Self::split_turn(self.turn).1 as u32
    }

    /// Gives each lane this many bytes of zeros. Most kernels use little of what they ask for.
    #[inline]
    pub fn clear_scratch(&mut self, size: usize) {
        let (total, used) = (size * self.size.lanes() as usize, std::mem::take(&mut self.scratch_used));
        if self.scratch.len() != total {
            self.scratch = vec![0; total];
        } else if used > 0 {
            self.scratch.chunks_exact_mut(size).for_each(|own| own[..used].fill(0));
        }
    }

    /// Some bytes of a lane's scratch memory.
    pub fn private(&mut self, lane: usize, offset: u64, size: usize) -> Result<Window<'_>, Cause> {
        let available = self.scratch.len() / self.size.lanes() as usize;
        let bytes = self.scratch[lane * available..][..available]
            .get_mut(offset as usize..)
            .and_then(|rest| rest.get_mut(..size));
        let bytes = bytes.ok_or(Cause::ScratchOverflow { offset, available })?;
        self.scratch_used = self.scratch_used.max(offset as usize + size);
        Ok(Window::private(bytes))
    }

    /// Where an offset leads in scratch memory as the whole wave sees it, in which the lanes' dwords alternate.
    pub fn interleaved_scratch(&self, offset: u64) -> Spot {
        let (dword, lanes) = (offset / 4, u64::from(self.size.lanes()));
        Spot::Scratch { lane: (dword % lanes) as u8, offset: dword / lanes * 4 + offset % 4 }
    }

    /// A word for each lane, or just one.
    pub fn words_mut(&mut self, register: Register) -> &mut [u32] {
        let lanes = self.size.lanes() as usize;
        match register {
            Register::Scalar(register) => std::slice::from_mut(&mut self[register]),
            Register::Vector(register) => &mut self[register].lanes_mut()[..lanes],
        }
    }

    pub fn copy_vectors(&mut self, from: Vgpr, to: Vgpr, count: u16) {
        self.vectors.copy_within(usize::from(from.0)..usize::from(from.0 + count), to.0.into());
    }

    #[inline(always)]
    pub fn chunk(&self, unit: impl Vectors, source: &Source, chunk: usize) -> Chunk {
        match self.vectors.get(usize::from(source.vector)) {
            Some(vector) => vector.0[chunk],
            None => unit.splat(self.word(source.scalar)),
        }
    }

    pub fn mode(&self) -> Mode {
        Mode(self[Sgpr::MODE])
    }

    /// The register that holds the first or second dword of a source. A source that is the same in every lane is
    /// first copied to the lanes of staging register `stage`, so that loops over lanes see only one kind of source.
    #[inline(always)]
    pub fn stage(&mut self, unit: impl Vectors, source: &Source, dword: u8, stage: u16, exec: u64) -> Vgpr {
        let own = usize::from(source.vector) + usize::from(dword);
        if own < Vgpr::COUNT {
            return Vgpr(own as u16);
        }
        let Scalar { register, constant } = source.scalar;
        let word = self.scalars[usize::from(register.0) + usize::from(dword)] | (constant >> (32 * dword)) as u32;
        let (staged, copies) = (Vgpr::FIRST_STAGE.plus(2 * stage + u16::from(dword)), unit.splat(word));
        let [first, second, third, fourth] = &mut self[staged].0;
        (*first, *second) = (copies, copies);
        if exec >> 32 != 0 {
            (*third, *fourth) = (copies, copies);
        }
        staged
    }

    #[inline(always)]
    pub fn lane(&self, source: &Source, lane: usize) -> u32 {
        self.vectors
            .get(usize::from(source.vector))
            .map_or_else(|| self.word(source.scalar), |vector| vector.lanes()[lane])
    }

    pub fn lane_pair(&self, source: &Source, lane: usize) -> u64 {
        u64::from(self.lane(source, lane)) | u64::from(self.lane(&source.high(), lane)) << 32
    }
}

impl std::ops::Index<Sgpr> for Wave {
    type Output = u32;

    #[inline(always)]
    fn index(&self, register: Sgpr) -> &u32 {
        &self.scalars[usize::from(register.0)]
    }
}

impl std::ops::IndexMut<Sgpr> for Wave {
    #[inline(always)]
    fn index_mut(&mut self, register: Sgpr) -> &mut u32 {
        &mut self.scalars[usize::from(register.0)]
    }
}

impl std::ops::Index<Vgpr> for Wave {
    type Output = Vector;

    #[inline(always)]
    fn index(&self, register: Vgpr) -> &Vector {
        &self.vectors[usize::from(register.0)]
    }
}

impl std::ops::IndexMut<Vgpr> for Wave {
    #[inline(always)]
    fn index_mut(&mut self, register: Vgpr) -> &mut Vector {
        &mut self.vectors[usize::from(register.0)]
    }
}
