//! How each kind of memory instruction finds its bytes.

use std::cell::Cell;

use wavesmith_isa::{BufferAccess, BufferDescriptor, Target};

use super::Spot;
use crate::data_share::GDS_SIZE;
use crate::fault::{Cause, Intent};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, WAVE_SCRATCH, Window};
use crate::step::Context;
use crate::vectors::{Chunk, Vectors};
use crate::wave::{Register, Scalar, Sgpr, Source, Wave};

/// Some bytes, or `None` where hardware reads zeros and drops writes.
type Found<'a> = Result<Option<Window<'a>>, Cause>;

impl Spot {
    /// The `size` bytes that start here.
    #[inline(always)]
    pub fn open<'a>(
        self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        size: usize,
        intent: Intent,
        hint: &Cell<usize>,
    ) -> Found<'a> {
        match self {
            Self::Global(address) => context.memory.exactly(address, size, intent, hint).map(Some),
            Self::Lds(offset) => Ok(Some(Window::private(&mut context.lds[offset as usize..][..size]))),
            Self::Scratch { lane, offset } => wave.private(lane.into(), offset, size).map(Some),
            Self::PastLds { .. } | Self::Clipped | Self::WaveSync => Ok(None),
        }
    }

    #[inline(always)]
    fn in_lds(offset: u32, size: usize, limit: usize) -> Self {
        if offset as usize + size <= limit { Self::Lds(offset) } else { Self::PastLds { offset, limit: limit as u32 } }
    }
}

/// The spaces in which a lane's address can be a plain sum.
pub(crate) enum Linear {
    Global(Global),
    Buffer(Buffer),
    Lds(Lds),
}

pub(crate) trait Space: Clone + 'static {
    /// A lane's address, in whatever terms the space has.
    fn address(&self, wave: &Wave, lane: usize) -> u64;

    /// Where the `size` bytes are that lie `within` past a lane's address.
    fn spot(&self, wave: &Wave, context: &Context, lane: usize, within: u32, size: usize) -> Spot;

    /// The registers that `spot` depends on.
    fn inputs(&self) -> Vec<Register>;

    /// Which allocation it last found.
    fn hint(&self) -> Option<&Cell<usize>> {
        None
    }

    /// The bytes at `spot`.
    #[inline]
    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        intent: Intent,
    ) -> Found<'a> {
        let spot = self.spot(wave, context, lane, within, size);
        spot.open(wave, context, size, intent, self.hint().unwrap_or(&Cell::new(0)))
    }

    /// Whether lanes are as far apart in memory as what they hold in `lanes`.
    fn is_linear(&self, _wave: &Wave) -> bool {
        false
    }

    fn linear(&self) -> Option<Linear> {
        None
    }

    /// Whether a lane's address has a second dword.
    const IS_WIDE: bool = false;

    const IS_LDS: bool = false;

    /// The quick way starts here, with the memory that lane `first` is in, and the origin: what a lane holds if it
    /// points at the start of that.
    #[inline(always)]
    fn window<'a>(
        &self,
        _wave: &Wave,
        _context: &'a mut Context,
        _first: usize,
        _intent: Intent,
    ) -> Option<(Window<'a>, u64)> {
        None
    }

    /// The dwords of each lane's address.
    #[inline(always)]
    fn lanes(&self) -> [&Source; 2] {
        [&Source::ZERO; 2]
    }

    /// Where a chunk of lanes is in the window. A lane that is elsewhere gets an offset past its end.
    #[inline(always)]
    fn offsets(unit: impl Vectors, low: Chunk, _high: Chunk, origin: u64) -> Chunk {
        unit.sub(low, unit.splat(origin as u32))
    }
}

/// The registers of some sources, each with how many dwords it has.
fn inputs<const N: usize>(sources: [(Source, u16); N]) -> Vec<Register> {
    sources.into_iter().flat_map(|(source, dwords)| source.registers(dwords)).collect()
}

/// Global and flat instructions: a scalar base plus 64 bits in each lane, or plus 32.
#[derive(Clone)]
pub(crate) struct Global {
    pub base: Scalar,
    pub offset: i64,
    pub low: Source,
    pub high: Source,
    /// Whether the apertures lead to LDS and scratch.
    pub is_flat: bool,
    pub hint: Cell<usize>,
}

impl Space for Global {
    #[inline(always)]
    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        let own = u64::from(wave.lane(&self.low, lane)) | u64::from(wave.lane(&self.high, lane)) << 32;
        own.wrapping_add(wave.double(self.base)).wrapping_add_signed(self.offset)
    }

    #[inline(always)]
    fn spot(&self, wave: &Wave, context: &Context, lane: usize, within: u32, size: usize) -> Spot {
        let address = self.address(wave, lane).wrapping_add(within.into());
        match address & !0xffff_ffff {
            SHARED_APERTURE if self.is_flat => Spot::in_lds(address as u32, size, context.lds.len()),
            PRIVATE_APERTURE if self.is_flat => Spot::Scratch { lane: lane as u8, offset: address - PRIVATE_APERTURE },
            _ => Spot::Global(address),
        }
    }

    fn inputs(&self) -> Vec<Register> {
        inputs([(Source::uniform(self.base), 2), (self.low, 1), (self.high, 1)])
    }

    fn hint(&self) -> Option<&Cell<usize>> {
        Some(&self.hint)
    }

    fn is_linear(&self, _: &Wave) -> bool {
        true
    }

    fn linear(&self) -> Option<Linear> {
        Some(Linear::Global(self.clone()))
    }

    const IS_WIDE: bool = true;

    #[inline(always)]
    fn window<'a>(
        &self,
        wave: &Wave,
        context: &'a mut Context,
        first: usize,
        intent: Intent,
    ) -> Option<(Window<'a>, u64)> {
        let (window, start) = context.memory.around(self.address(wave, first), intent, &self.hint)?;
        Some((window, start.wrapping_sub(wave.double(self.base)).wrapping_sub_signed(self.offset)))
    }

    #[inline(always)]
    fn lanes(&self) -> [&Source; 2] {
        [&self.low, &self.high]
    }

    #[inline(always)]
    fn offsets(unit: impl Vectors, low: Chunk, high: Chunk, origin: u64) -> Chunk {
        let origin_low = unit.splat(origin as u32);
        // A 64-bit subtraction, of which the high half must come to zero. Not borrowing is -1.
        let no_borrow = unit.equal(unit.max(low, origin_low), low);
        let is_near = unit.equal(unit.sub(high, no_borrow), unit.splat(((origin >> 32) as u32).wrapping_add(1)));
        unit.or(unit.sub(low, origin_low), unit.xor(is_near, unit.splat(u32::MAX)))
    }
}

#[derive(Clone)]
pub(crate) struct Lds {
    pub address: Source,
    pub offset: u32,
    /// How much of LDS can be reached, which on some targets is up to `m0`.
    pub limit: Scalar,
    /// The size of an element of several dwords, if it is out of range as a whole once any of them is.
    pub whole: Option<u32>,
}

impl Lds {
    pub const UNLIMITED: Scalar = Scalar::constant(u32::MAX as u64);

    #[inline(always)]
    fn size(&self, wave: &Wave, context: &Context) -> usize {
        context.lds.len().min(wave.word(self.limit) as usize)
    }
}

impl Space for Lds {
    const IS_LDS: bool = true;

    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        wave.lane(&self.address, lane).wrapping_add(self.offset).into()
    }

    #[inline(always)]
    fn spot(&self, wave: &Wave, context: &Context, lane: usize, within: u32, size: usize) -> Spot {
        let (address, limit) = (self.address(wave, lane) as u32, self.size(wave, context));
        let element = self.whole.map(|whole| (address.wrapping_add(within - within % whole), whole));
        match element {
            Some((start, whole)) if start as usize + whole as usize > limit => {
                Spot::PastLds { offset: address.wrapping_add(within), limit: limit as u32 }
            }
            _ => Spot::in_lds(address.wrapping_add(within), size, limit),
        }
    }

    fn inputs(&self) -> Vec<Register> {
        inputs([(self.address, 1), (Source::uniform(self.limit), 1)])
    }

    fn is_linear(&self, _: &Wave) -> bool {
        true
    }

    fn linear(&self) -> Option<Linear> {
        Some(Linear::Lds(self.clone()))
    }

    #[inline(always)]
    fn window<'a>(&self, wave: &Wave, context: &'a mut Context, _: usize, _: Intent) -> Option<(Window<'a>, u64)> {
        let size = self.size(wave, context);
        Some((Window::private(&mut context.lds[..size]), self.offset.wrapping_neg().into()))
    }

    #[inline(always)]
    fn lanes(&self) -> [&Source; 2] {
        [&self.address; 2]
    }
}

/// The part of GDS that starts where the high half of `m0` says.
#[derive(Clone)]
pub(crate) struct Gds {
    pub address: Source,
    pub offset: u32,
    /// Whether the low half of `m0` is the size of the part.
    pub is_bounded: bool,
    pub hint: Cell<usize>,
}

impl Space for Gds {
    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        wave.lane(&self.address, lane).wrapping_add(self.offset).into()
    }

    fn spot(&self, wave: &Wave, context: &Context, lane: usize, within: u32, size: usize) -> Spot {
        let (base, offset) =
            (u64::from(wave[Sgpr::M0] >> 16), u64::from((self.address(wave, lane) as u32).wrapping_add(within)));
        let limit =
            (GDS_SIZE as u64 - base).min(if self.is_bounded { u64::from(wave[Sgpr::M0] & 0xffff) } else { u64::MAX });
        if offset + size as u64 <= limit { Spot::Global(context.memory.gds() + base + offset) } else { Spot::Clipped }
    }

    fn inputs(&self) -> Vec<Register> {
        inputs([(self.address, 1), (Source::uniform(Scalar::register(Sgpr::M0)), 1)])
    }

    fn hint(&self) -> Option<&Cell<usize>> {
        Some(&self.hint)
    }
}

/// Scratch instructions: an offset in the lane's own memory.
#[derive(Clone)]
pub(crate) struct Scratch {
    pub base: Scalar,
    pub address: Source,
    pub offset: i64,
}

impl Space for Scratch {
    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        wave.word(self.base).wrapping_add(wave.lane(&self.address, lane)).wrapping_add(self.offset as u32).into()
    }

    #[inline(always)]
    fn spot(&self, wave: &Wave, _: &Context, lane: usize, within: u32, _: usize) -> Spot {
        Spot::Scratch { lane: lane as u8, offset: self.address(wave, lane) + u64::from(within) }
    }

    fn inputs(&self) -> Vec<Register> {
        inputs([(Source::uniform(self.base), 1), (self.address, 1)])
    }
}

#[derive(Clone)]
pub(crate) struct Buffer {
    pub target: Target,
    pub descriptor: Sgpr,
    pub scalar_offset: Scalar,
    pub index: Option<Source>,
    pub lane_offset: Source,
    pub offset: u32,
    /// With `addr64`, a pointer in each lane takes the place of the index and the range check.
    pub pointer: Option<Source>,
    pub is_formatted: bool,
    pub hint: Cell<usize>,
}

impl Buffer {
    #[inline(always)]
    pub fn descriptor(&self, wave: &Wave) -> BufferDescriptor {
        BufferDescriptor::new([0, 1, 2, 3].map(|word| wave[self.descriptor.plus(word)]), self.target)
    }

    fn locate(&self, wave: &Wave, lane: usize, within: u32, size: usize) -> Option<u64> {
        let (descriptor, scalar_offset) = (self.descriptor(wave), wave.word(self.scalar_offset));
        let offset = u64::from(wave.lane(&self.lane_offset, lane).wrapping_add(self.offset)) + u64::from(within);
        let is_formatted = self.is_formatted;
        if let Some(pointer) = &self.pointer {
            let start = descriptor.base() + u64::from(scalar_offset) + offset;
            return descriptor.is_bound(is_formatted).then(|| wave.lane_pair(pointer, lane).wrapping_add(start));
        }
        let index = self.index.map(|index| wave.lane(&index, lane));
        descriptor.locate(BufferAccess {
            lane: lane as u32,
            index,
            offset,
            scalar_offset,
            size: size as u32,
            is_formatted,
        })
    }
}

impl Space for Buffer {
    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        self.locate(wave, lane, 0, 0).unwrap_or_default()
    }

    #[inline(always)]
    fn spot(&self, wave: &Wave, _: &Context, lane: usize, within: u32, size: usize) -> Spot {
        match self.locate(wave, lane, within, size) {
            None => Spot::Clipped,
            Some(address) if address & !0xff_ffff_ffff != WAVE_SCRATCH => Spot::Global(address),
            Some(address) => wave.interleaved_scratch(address - WAVE_SCRATCH),
        }
    }

    fn inputs(&self) -> Vec<Register> {
        inputs([
            (Source::uniform(Scalar::register(self.descriptor)), if self.pointer.is_some() { 2 } else { 4 }),
            (Source::uniform(self.scalar_offset), 1),
            (self.index.unwrap_or(Source::ZERO), 1),
            (self.lane_offset, 1),
            (self.pointer.unwrap_or(Source::ZERO), 2),
        ])
    }

    fn hint(&self) -> Option<&Cell<usize>> {
        Some(&self.hint)
    }

    fn is_linear(&self, wave: &Wave) -> bool {
        self.index.is_none() && self.pointer.is_none() && self.descriptor(wave).is_raw()
    }

    fn linear(&self) -> Option<Linear> {
        (self.index.is_none() && self.pointer.is_none()).then(|| Linear::Buffer(self.clone()))
    }

    /// What the descriptor covers of the allocation that lane `first` is in, if lanes simply hold offsets into it.
    #[inline(always)]
    fn window<'a>(
        &self,
        wave: &Wave,
        context: &'a mut Context,
        first: usize,
        intent: Intent,
    ) -> Option<(Window<'a>, u64)> {
        self.is_linear(wave).then_some(())?;
        let (descriptor, scalar_offset) = (self.descriptor(wave), wave.word(self.scalar_offset));
        let (base, size) = (descriptor.base() + u64::from(scalar_offset), descriptor.raw_size(scalar_offset));
        let own = u64::from(wave.lane(&self.lane_offset, first).wrapping_add(self.offset));
        let (window, start) = context.memory.around(base + if own < size { own } else { 0 }, intent, &self.hint)?;
        let from = start.max(base);
        let part = window.part((from - start) as usize, (base + size - from) as usize);
        Some((part, (from - base).wrapping_sub(self.offset.into())))
    }

    #[inline(always)]
    fn lanes(&self) -> [&Source; 2] {
        [&self.lane_offset; 2]
    }
}
