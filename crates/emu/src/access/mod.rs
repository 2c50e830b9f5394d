//! The handlers of vector memory instructions. `spaces` says where each lane's bytes are, and these move them.

mod described;
mod spaces;

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, fence};

use wavesmith_isa::Op;
use wavesmith_semantics::atomic::{self, Update};

pub use self::described::Action;
pub(crate) use self::described::{Access, Detail, Layout, Locate, Spot, Touch};
pub(crate) use self::spaces::{Buffer, Gds, Global, Lds, Linear, Scratch, Space};
use crate::fault::{Cause, Intent};
use crate::memory::{Element, Window};
use crate::step::{Context, Flow};
use crate::vectors::{CHUNK, Chunk, Vectors, Work, for_active_chunks, lanes_of};
use crate::wave::{MAX_LANES, Register, Source, Vgpr, Wave};

/// Up to four registers, each with how far past the lane's address its element lies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Parts {
    parts: [(u16, u32); 4],
    count: usize,
    /// From the address to the end of the furthest element.
    span: u32,
}

impl Parts {
    pub fn push(&mut self, register: Vgpr, offset: u32, size: usize) {
        self.parts[self.count] = (register.0, offset);
        (self.count, self.span) = (self.count + 1, self.span.max(offset + size as u32));
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = (Vgpr, u32)> {
        self.parts.iter().take(self.count).map(|&(register, offset)| (Vgpr(register), offset))
    }

    #[inline(always)]
    fn set(&self, wave: &mut Wave, lane: usize, values: [u32; 4]) {
        self.iter().zip(values).for_each(|((register, _), value)| wave[register].lanes_mut()[lane] = value);
    }
}

/// A load, or with `STORES` a store. The whole wave is checked and moved at once if it can be, or else each chunk of
/// lanes that stays within one allocation. What is left goes lane by lane, which also finds the lane to blame.
pub(crate) struct Transfer<S, E, const STORES: bool> {
    pub space: S,
    pub parts: Parts,
    /// The parts are two or four dwords in a row that may be one atomic value, so other threads must not see them torn.
    pub may_be_atomic: bool,
    pub element: PhantomData<E>,
}

impl<S: Space, E: Element, const STORES: bool> Transfer<S, E, STORES> {
    const INTENT: Intent = if STORES { Intent::Write } else { Intent::Read };

    #[inline(always)]
    fn is_whole(&self) -> bool {
        !S::IS_LDS && size_of::<E>() == 4 && self.may_be_atomic
    }

    /// `places` has lanes, each with its offset in the window.
    #[inline(always)]
    fn move_whole(&self, wave: &mut Wave, window: Window, places: impl Iterator<Item = (usize, u32)>) {
        let dwords = self.parts.count;
        if STORES {
            let row = |part: usize| wave[Vgpr(self.parts.parts[part].0)].lanes();
            let [a, b, c, d] = [row(0), row(1), row(2), row(3)];
            for (lane, offset) in places {
                window.write_whole(offset as usize, dwords, [a[lane], b[lane], c[lane], d[lane]]);
            }
        } else {
            for (lane, offset) in places {
                self.parts.set(wave, lane, window.read_whole(offset as usize, dwords));
            }
        }
    }

    /// All of a lane's bytes, if they lie side by side in global memory. A descriptor may clip them or spread them out.
    fn global_window<'m>(&self, wave: &Wave, context: &mut Context<'m>, lane: usize) -> Option<Window<'m>> {
        let (spot, last) = (|within| self.space.spot(wave, context, lane, within, 4), self.parts.span - 4);
        let Spot::Global(address) = spot(0) else { return None };
        (spot(last) == Spot::Global(address.wrapping_add(last.into()))).then_some(())?;
        context.memory.exactly(address, self.parts.span as usize, Self::INTENT, self.space.hint()?).ok()
    }

    #[inline(never)]
    fn lane_by_lane(&self, wave: &mut Wave, context: &mut Context, lanes: u64) -> Flow {
        for lane in lanes_of(lanes) {
            if self.is_whole()
                && let Some(window) = self.global_window(wave, context, lane)
            {
                self.move_whole(wave, window, [(lane, 0)].into_iter());
                continue;
            }
            // A load may overwrite its own address, so nothing is written until all is read.
            let mut values = [0; 4];
            for ((register, offset), value) in self.parts.iter().zip(&mut values) {
                let stored = E::truncate(wave[register].lanes()[lane]);
                match self.space.lane(wave, context, lane, offset, size_of::<E>(), Self::INTENT) {
                    Ok(Some(window)) if STORES => window.write(0, stored),
                    Ok(Some(window)) => *value = window.read::<E>(0).extend(),
                    Ok(None) => {}
                    Err(cause) => return context.fail(cause, Some(lane)),
                }
            }
            if !STORES {
                self.parts.set(wave, lane, values);
            }
        }
        Flow::Next
    }

    /// Moves all lanes at once if all are active and their elements are consecutive, and says whether it did.
    #[inline(always)]
    fn as_one_run(
        &self,
        unit: impl Vectors,
        wave: &mut Wave,
        window: Window,
        origin: u64,
        [low, high]: [Vgpr; 2],
    ) -> bool {
        let (chunks, size) = (wave.size.lanes() as usize / CHUNK, size_of::<E>());
        let first = wave[low].lanes()[0];
        let (mut expected, stride) =
            (unit.add(unit.splat(first), Chunk::of(|lane| (lane * size) as u32)), unit.splat((CHUNK * size) as u32));
        let (mut differences, first_high) = (Chunk::ZERO, unit.splat(wave[high].lanes()[0]));
        for chunk in 0..chunks {
            differences = unit.or(differences, unit.xor(wave[low].0[chunk], expected));
            if S::IS_WIDE {
                differences = unit.or(differences, unit.xor(wave[high].0[chunk], first_high));
            }
            expected = unit.add(expected, stride);
        }
        let (start, length) = (first.wrapping_sub(origin as u32) as usize, chunks * CHUNK * size);
        let end = start + length - size + self.parts.span as usize;
        if !unit.is_zero(differences) || first.checked_add(length as u32).is_none() || end > window.size() {
            return false;
        }
        for (register, within) in self.parts.iter() {
            for (chunk, lanes) in wave[register].0.iter_mut().take(chunks).enumerate() {
                let offset = start + within as usize + chunk * CHUNK * size;
                window.prefetch_ahead(unit, offset);
                if STORES {
                    window.write(offset, lanes.lanes().map(E::truncate));
                } else {
                    *lanes = E::extend_all(window.read(offset));
                }
            }
        }
        true
    }
}

impl<S: Space, E: Element, const STORES: bool> Work for Transfer<S, E, STORES> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, context: &mut Context) -> Flow {
        // A kernel orders its accesses with waits, which here are over at once, so the host must keep them in order.
        fence(if STORES { Ordering::Release } else { Ordering::Acquire });
        let exec = wave.exec();
        let Some(first) = lanes_of(exec).next() else { return Flow::Next };
        let Some((window, origin)) = self.space.window(wave, context, first, Self::INTENT) else {
            return self.lane_by_lane(wave, context, exec);
        };
        let [low, high] = self.space.lanes();
        let low = wave.stage(unit, low, 0, 0, exec);
        let high = if S::IS_WIDE { wave.stage(unit, high, 0, 1, exec) } else { low };
        // The parts of neighbouring lanes may overlap, and then the order of stores matters.
        if (self.parts.count == 1 || !STORES && !self.is_whole())
            && exec == wave.size.mask()
            && self.as_one_run(unit, wave, window, origin, [low, high])
        {
            return Flow::Next;
        }
        let mut left = exec;
        for_active_chunks!(exec, |chunk, active| {
            let offsets = S::offsets(unit, wave[low].0[chunk], wave[high].0[chunk], origin);
            let Some(reach) = window.reach::<E, V>(unit, offsets, active, self.parts.span) else { continue };
            if self.is_whole() {
                let place = |lane: usize| (CHUNK * chunk + lane % CHUNK, offsets.lanes()[lane % CHUNK]);
                self.move_whole(wave, window, lanes_of(active.into()).map(place));
            } else {
                for (register, within) in self.parts.iter() {
                    let lanes = &mut wave[register].0[chunk];
                    if STORES { reach.store(within, lanes) } else { reach.load(unit, within, lanes) }
                }
            }
            left ^= u64::from(active) << (CHUNK * chunk);
        });
        if left == 0 { Flow::Next } else { self.lane_by_lane(wave, context, left) }
    }
}

/// Lanes take their turns from the lowest up.
pub(crate) struct Atomic<S> {
    pub space: S,
    /// How far past each lane's address it acts.
    pub within: u32,
    pub update: Update,
    pub op: Op,
    pub is_wide: bool,
    pub operands: [Source; 2],
    pub result: Option<Vgpr>,
}

impl<S: Space> Atomic<S> {
    pub fn described(&self) -> Access {
        let size = if self.is_wide { 8 } else { 4 };
        let operands = self.operands.iter().flat_map(|operand| operand.registers(size as u16 / 4));
        let given = operands.map(|register| (register, u32::MAX)).collect();
        let access = Access { given, ..Access::of(Action::Atomic, &self.space, self.within, size) };
        self.result.into_iter().fold(access, |access, result| access.moving(Register::Vector(result), size))
    }

    /// The quick way for dwords that no other thread can reach. It gives the lanes that it has left.
    #[inline(always)]
    fn words_in_lds(&self, wave: &mut Wave, context: &mut Context, update: impl Fn(u64, u64, u64) -> u64) -> u64 {
        let Some((window, origin)) = self.space.window(wave, context, 0, Intent::Write) else { return wave.exec() };
        let registers = [self.space.lanes()[0], &self.operands[0], &self.operands[1]].map(|source| source.register());
        let ([Some(address), Some(first), second], mut left) = (registers, wave.exec()) else { return wave.exec() };
        let [addresses, first, second] =
            [address, first, second.unwrap_or(first)].map(|register| wave[register].lanes());
        let shift = self.within.wrapping_sub(origin as u32);
        if self.result.is_none() && left == wave.size.mask() {
            for lane in 0..wave.size.lanes() as usize {
                let offset = addresses[lane].wrapping_add(shift) as usize;
                if offset + 4 > window.size() {
                    return left >> lane << lane;
                }
                let old = window.read::<u32>(offset);
                window.write(offset, update(old.into(), first[lane].into(), second[lane].into()) as u32);
            }
            return 0;
        }
        let mut olds = [0; MAX_LANES];
        while left != 0 {
            let lane = left.trailing_zeros() as usize % MAX_LANES;
            let offset = addresses[lane].wrapping_add(shift) as usize;
            if offset + 4 > window.size() {
                break;
            }
            olds[lane] = window.read(offset);
            window.write(offset, update(olds[lane].into(), first[lane].into(), second[lane].into()) as u32);
            left &= left - 1;
        }
        if let Some(result) = self.result {
            lanes_of(wave.exec() ^ left).for_each(|lane| wave[result].lanes_mut()[lane] = olds[lane]);
        }
        left
    }

    pub fn run(&self, wave: &mut Wave, context: &mut Context) -> Flow {
        let (size, lanes) = (if self.is_wide { 8 } else { 4 }, wave.exec());
        let lanes = match S::IS_LDS && !self.is_wide {
            true if self.op == Op::AtomicAddU32 => self.words_in_lds(wave, context, atomic::add),
            true if self.op == Op::AtomicIncU32 => self.words_in_lds(wave, context, atomic::increment),
            true => self.words_in_lds(wave, context, self.update),
            false => lanes,
        };
        for lane in lanes_of(lanes) {
            let read =
                |source| if self.is_wide { wave.lane_pair(source, lane) } else { wave.lane(source, lane).into() };
            let (first, second) = (read(&self.operands[0]), read(&self.operands[1]));
            let old = match self.space.lane(wave, context, lane, self.within, size, Intent::Write) {
                Ok(Some(window)) => window.update(|old| (self.update)(old, first, second)),
                Ok(None) => Some(0),
                Err(cause) => return context.fail(cause, Some(lane)),
            };
            let Some(old) = old else {
                return context
                    .fail(Cause::MisalignedAtomic { address: self.space.address(wave, lane), size }, Some(lane));
            };
            if let Some(result) = self.result {
                wave[result].lanes_mut()[lane] = old as u32;
                if self.is_wide {
                    wave[result.plus(1)].lanes_mut()[lane] = (old >> 32) as u32;
                }
            }
        }
        Flow::Next
    }
}
