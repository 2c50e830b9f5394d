//! How each kind of memory instruction finds its bytes.

use std::cell::Cell;

use wavesmith_isa::{BufferDescriptor, Target};

use crate::data_share::GDS_SIZE;
use crate::fault::{Cause, Intent};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, WAVE_SCRATCH, Window};
use crate::step::Context;
use crate::vectors::{Chunk, Vectors};
use crate::wave::{Scalar, Sgpr, Source, Wave};

/// Some bytes, or `None` where hardware reads zeros and drops writes.
type Found<'a> = Result<Option<Window<'a>>, Cause>;

pub(crate) trait Space: Clone + 'static {
    /// A lane's address, in whatever terms the space has.
    fn address(&self, wave: &Wave, lane: usize) -> u64;

    /// The `size` bytes that lie `within` past a lane's address.
    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        intent: Intent,
    ) -> Found<'a>;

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

fn part_of(bytes: &mut [u8], offset: u64, size: usize) -> Option<Window<'_>> {
    bytes.get_mut(usize::try_from(offset).ok()?..)?.get_mut(..size).map(Window::private)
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

    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        intent: Intent,
    ) -> Found<'a> {
        let address = self.address(wave, lane).wrapping_add(within.into());
        match address & !0xffff_ffff {
            SHARED_APERTURE if self.is_flat => Ok(part_of(&mut context.lds, address - SHARED_APERTURE, size)),
            PRIVATE_APERTURE if self.is_flat => wave.private(lane, address - PRIVATE_APERTURE, size).map(Some),
            _ => context.memory.exactly(address, size, intent, &self.hint).map(Some),
        }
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
}

impl Lds {
    pub const UNLIMITED: Scalar = Scalar::constant(u32::MAX as u64);

    #[inline(always)]
    fn bytes<'a>(&self, wave: &Wave, context: &'a mut Context) -> &'a mut [u8] {
        let size = context.lds.len().min(wave.word(self.limit) as usize);
        &mut context.lds[..size]
    }
}

impl Space for Lds {
    const IS_LDS: bool = true;

    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        wave.lane(&self.address, lane).wrapping_add(self.offset).into()
    }

    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        _: Intent,
    ) -> Found<'a> {
        Ok(part_of(self.bytes(wave, context), (self.address(wave, lane) as u32).wrapping_add(within).into(), size))
    }

    #[inline(always)]
    fn window<'a>(&self, wave: &Wave, context: &'a mut Context, _: usize, _: Intent) -> Option<(Window<'a>, u64)> {
        Some((Window::private(self.bytes(wave, context)), self.offset.wrapping_neg().into()))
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

    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        intent: Intent,
    ) -> Found<'a> {
        let (base, offset) =
            (u64::from(wave[Sgpr::M0] >> 16), u64::from((self.address(wave, lane) as u32).wrapping_add(within)));
        let limit =
            (GDS_SIZE as u64 - base).min(if self.is_bounded { u64::from(wave[Sgpr::M0] & 0xffff) } else { u64::MAX });
        let address = context.memory.gds() + base + offset;
        (offset + size as u64 <= limit).then(|| context.memory.exactly(address, size, intent, &self.hint)).transpose()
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

    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        _: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        _: Intent,
    ) -> Found<'a> {
        wave.private(lane, self.address(wave, lane) + u64::from(within), size).map(Some)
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
    pub hint: Cell<usize>,
}

impl Buffer {
    #[inline(always)]
    pub fn descriptor(&self, wave: &Wave) -> BufferDescriptor {
        BufferDescriptor::new([0, 1, 2, 3].map(|word| wave[self.descriptor.plus(word)]), self.target)
    }

    fn locate(&self, wave: &Wave, lane: usize, within: u32, size: usize) -> Option<u64> {
        let descriptor = self.descriptor(wave);
        let offset = wave.lane(&self.lane_offset, lane).wrapping_add(self.offset + within);
        let from_base = match &self.pointer {
            Some(pointer) => wave.lane_pair(pointer, lane).wrapping_add(offset.into()),
            None => {
                descriptor.locate(self.index.map(|index| wave.lane(&index, lane)), offset, lane as u32, size as u32)?
            }
        };
        Some(from_base.wrapping_add(descriptor.base() + u64::from(wave.word(self.scalar_offset))))
    }
}

impl Space for Buffer {
    fn address(&self, wave: &Wave, lane: usize) -> u64 {
        self.locate(wave, lane, 0, 0).unwrap_or_default()
    }

    fn lane<'a>(
        &self,
        wave: &'a mut Wave,
        context: &'a mut Context,
        lane: usize,
        within: u32,
        size: usize,
        intent: Intent,
    ) -> Found<'a> {
        let Some(address) = self.locate(wave, lane, within, size) else { return Ok(None) };
        if address & !0xff_ffff_ffff != WAVE_SCRATCH {
            return context.memory.exactly(address, size, intent, &self.hint).map(Some);
        }
        wave.interleaved_scratch(address - WAVE_SCRATCH, size).map(Some)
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
        let descriptor = self.descriptor(wave);
        let size = descriptor.linear_size().filter(|_| self.index.is_none() && self.pointer.is_none())?;
        let base = descriptor.base() + u64::from(wave.word(self.scalar_offset));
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
