//! How each kind of memory instruction finds its bytes.

use std::cell::Cell;

use wavesmith_isa::{BufferDescriptor, Target};

use crate::fault::{Cause, Intent};
use crate::memory::{PRIVATE_APERTURE, Reach, SHARED_APERTURE, WAVE_SCRATCH, Window};
use crate::step::Context;
use crate::vectors::{CHUNK, Vectors, chunk_of};
use crate::wave::{Scalar, Sgpr, Source, Wave};

/// Some bytes, or `None` where hardware reads zeros and drops writes.
type Found<'a> = Result<Option<Window<'a>>, Cause>;

pub(crate) trait Space: 'static {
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

    /// The quick way, for a whole chunk of lanes at once, where there is one.
    #[inline(always)]
    #[expect(unused_variables, clippy::too_many_arguments)]
    fn chunk<'a, V: Vectors>(
        &self,
        unit: V,
        wave: &Wave,
        context: &'a mut Context,
        chunk: usize,
        active: u16,
        span: u32,
        intent: Intent,
    ) -> Option<Reach<'a, V>> {
        None
    }
}

fn part_of(bytes: &mut [u8], offset: u64, size: usize) -> Option<Window<'_>> {
    bytes.get_mut(usize::try_from(offset).ok()?..)?.get_mut(..size).map(Window::private)
}

fn private(wave: &mut Wave, lane: usize, offset: u64, size: usize) -> Found<'_> {
    let available = wave.scratch.len() / wave.size.lanes() as usize;
    let own = &mut wave.scratch[lane * available..][..available];
    part_of(own, offset, size).map(Some).ok_or(Cause::ScratchOverflow { offset, available })
}

/// Global and flat instructions: a scalar base plus 64 bits in each lane, or plus 32.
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
            PRIVATE_APERTURE if self.is_flat => private(wave, lane, address - PRIVATE_APERTURE, size),
            _ => context.memory.exactly(address, size, intent, &self.hint).map(Some),
        }
    }

    #[inline(always)]
    fn chunk<'a, V: Vectors>(
        &self,
        unit: V,
        wave: &Wave,
        context: &'a mut Context,
        chunk: usize,
        active: u16,
        span: u32,
        intent: Intent,
    ) -> Option<Reach<'a, V>> {
        let first = self.address(wave, CHUNK * chunk + active.trailing_zeros() as usize % CHUNK);
        let (window, start) = context.memory.around(first, intent, &self.hint)?;
        // What a lane holds if it points at the start of the window.
        let origin = start.wrapping_sub(wave.double(self.base)).wrapping_sub_signed(self.offset);
        let (origin_low, origin_high) = (origin as u32, (origin >> 32) as u32);
        let (low, high) = (wave.chunk(&self.low, 0, chunk), wave.chunk(&self.high, 0, chunk));
        let offsets = chunk_of(|lane| {
            let is_far = high[lane].wrapping_sub((low[lane] < origin_low).into()) != origin_high;
            low[lane].wrapping_sub(origin_low) | u32::from(is_far).wrapping_neg()
        });
        window.reach(unit, offsets, active, span)
    }
}

pub(crate) struct Lds {
    pub address: Source,
    pub offset: u32,
    /// How much of LDS can be reached, which on some targets is up to `m0`.
    pub limit: Scalar,
}

impl Lds {
    #[inline(always)]
    fn bytes<'a>(&self, wave: &Wave, context: &'a mut Context) -> &'a mut [u8] {
        let size = context.lds.len().min(wave.word(self.limit) as usize);
        &mut context.lds[..size]
    }
}

impl Space for Lds {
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
    fn chunk<'a, V: Vectors>(
        &self,
        unit: V,
        wave: &Wave,
        context: &'a mut Context,
        chunk: usize,
        active: u16,
        span: u32,
        _: Intent,
    ) -> Option<Reach<'a, V>> {
        let addresses = wave.chunk(&self.address, 0, chunk);
        let offsets = chunk_of(|lane| addresses[lane].wrapping_add(self.offset));
        Window::private(self.bytes(wave, context)).reach(unit, offsets, active, span)
    }
}

/// Scratch instructions: an offset in the lane's own memory.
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
        private(wave, lane, self.address(wave, lane) + u64::from(within), size)
    }
}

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
    fn locate(&self, wave: &Wave, lane: usize, within: u32, size: usize) -> Option<u64> {
        let descriptor = BufferDescriptor::new([0, 1, 2, 3].map(|word| wave[self.descriptor.plus(word)]), self.target);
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
        // In the wave's view of scratch the lanes' dwords alternate.
        let (dword, lanes) = ((address - WAVE_SCRATCH) / 4, u64::from(wave.size.lanes()));
        private(wave, (dword % lanes) as usize, dword / lanes * 4 + address % 4, size)
    }
}
