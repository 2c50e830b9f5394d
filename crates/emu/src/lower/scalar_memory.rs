//! What goes through the scalar cache, and the clocks.

use std::cell::Cell;
use std::sync::atomic::{Ordering, fence};

use wavesmith_isa::{BufferDescriptor, Feature, Modifier, Op, Operand, Slot, Target, Trait};
use wavesmith_semantics::atomic;

use super::{Lowered, Lowering, NO_SEMANTICS, Outline, PlainScalarLoad};
use crate::access::{Access, Action, Locate, Spot, Touch};
use crate::fault::{Cause, Intent};
use crate::memory::{Element, WAVE_SCRATCH, Window};
use crate::step::{Context, Flow};
use crate::wave::{Register, Scalar, Sgpr, Source, Wave};

/// How a scalar instruction finds its bytes.
#[derive(Clone)]
struct Address {
    base: Scalar,
    /// Added to the base, after a shift to the left.
    register: (Scalar, u32),
    number: i64,
    /// Present if the base is a buffer descriptor.
    buffer: Option<Target>,
    hint: Cell<usize>,
}

impl Address {
    /// The address of `size` bytes, and how many of them lie within a buffer's bounds.
    #[inline(always)]
    fn locate(&self, wave: &Wave, size: usize) -> (u64, usize) {
        // Each part of the address loses its own low bits, so they never carry.
        let aligned = !(size.min(4) as u64 - 1);
        let register = u64::from(wave.word(self.register.0)) << self.register.1;
        let offset = (register & aligned).wrapping_add(self.number as u64 & aligned);
        let Some(target) = self.buffer else { return ((wave.double(self.base) & aligned).wrapping_add(offset), size) };
        let descriptor = BufferDescriptor::new([0, 1, 2, 3].map(|word| wave[self.base.register.plus(word)]), target);
        let within = descriptor.scalar_size().saturating_sub(offset) & aligned;
        ((descriptor.base() & aligned).wrapping_add(offset), size.min(within as usize))
    }

    /// For the instructions that can reach the wave's scratch, where one of the dwords is.
    fn scratch_spot(&self, wave: &Wave, dword: u8) -> Spot {
        let at = self.locate(wave, 4).0.wrapping_add(4 * u64::from(dword));
        let offset = at.checked_sub(WAVE_SCRATCH).filter(|&offset| offset < 1 << 40);
        offset.map_or(Spot::Global(at), |offset| wave.interleaved_scratch(offset))
    }

    fn inputs(&self) -> Vec<Register> {
        let base = Source::uniform(self.base).registers(if self.buffer.is_some() { 4 } else { 2 });
        base.chain(Source::uniform(self.register.0).registers(1)).collect()
    }

    /// An access of `size` bytes, to or from the registers that start at `first`.
    fn described(&self, action: Action, first: Sgpr, size: usize) -> Access {
        let own = self.clone();
        let locate: Locate = Box::new(move |wave, _, _, touches| {
            let (address, present) = own.locate(wave, size);
            let spot = if present > 0 { Spot::Global(address) } else { Spot::Clipped };
            touches.push(Touch { spot, size: present as u32, lane: 0, dword: 0 });
            1
        });
        Access::new(action, self.inputs(), locate).moving(Register::Scalar(first), size as u32)
    }

    /// Those of the `size` bytes that are within bounds, if any are.
    #[inline(always)]
    fn window<'m>(
        &self,
        wave: &Wave,
        context: &mut Context<'m>,
        size: usize,
        intent: Intent,
    ) -> Result<Option<Window<'m>>, Cause> {
        let (address, present) = self.locate(wave, size);
        (present > 0).then(|| context.memory.exactly(address, present, intent, &self.hint)).transpose()
    }
}

impl Lowering {
    pub(super) fn scalar_memory(&mut self) -> Lowered {
        use Op::*;
        let result = self.scalar_result(Slot::Dst(0));
        match self.inst.op() {
            SDcacheInv | SDcacheInvVol | SDcacheWb | SDcacheWbVol | SGl1Inv => self.effect(|_| fence(Ordering::SeqCst)),
            // There are no caches to warm or to empty.
            SAtcProbe | SAtcProbeBuffer | SDcacheDiscard | SDcacheDiscardX2 | SBufferPrefetchData => {}
            SPrefetchData | SPrefetchDataPcRel | SPrefetchInst | SPrefetchInstPcRel => {}
            SMemtime | SMemrealtime => self.effect(move |wave| wave.set_pair(result, wave.clock())),
            SGetWaveidInWorkgroup => self.effect(move |wave| wave[result] = wave.number_in_group()),
            SLoadU8 => self.narrow_scalar_load::<u8>()?,
            SLoadI8 => self.narrow_scalar_load::<i8>()?,
            SLoadU16 => self.narrow_scalar_load::<u16>()?,
            SLoadI16 => self.narrow_scalar_load::<i16>()?,
            SScratchLoadB32 | SScratchLoadB64 | SScratchLoadB128 => self.scalar_scratch(Slot::Dst(0))?,
            SScratchStoreB32 | SScratchStoreB64 | SScratchStoreB128 => self.scalar_scratch(Slot::Src(0))?,
            _ if self.inst.is(Trait::Atomic) => self.scalar_atomic()?,
            _ if self.inst.is(Trait::Store) => self.scalar_store()?,
            _ if self.inst.is(Trait::Load) => self.scalar_load()?,
            _ => return Err(NO_SEMANTICS),
        }
        Ok(())
    }

    fn scalar_address(&mut self) -> Lowered<Address> {
        let unit = if self.inst.target().has(Feature::DwordSmemOffsets) { 4 } else { 1 };
        let (register, number) = match self.inst.operand(Slot::Soffset) {
            Some(Operand::Immediate(offset)) => (Scalar::constant(0), offset * unit),
            _ => (self.scalar(Slot::Soffset)?, self.inst.modifier(Modifier::Offset)),
        };
        let buffer = self.inst.is(Trait::Buffer).then_some(self.inst.target());
        Ok(Address { base: self.scalar(Slot::Base)?, register: (register, 0), number, buffer, hint: Cell::new(0) })
    }

    fn scalar_dwords(&self, slot: Slot) -> Lowered<usize> {
        Ok(self.data_type(slot).ok_or(NO_SEMANTICS)?.total_bits() as usize / 32)
    }

    fn scalar_load(&mut self) -> Lowered {
        match self.scalar_dwords(Slot::Dst(0))? {
            1 => self.load_dwords::<1>(),
            2 => self.load_dwords::<2>(),
            3 => self.load_dwords::<3>(),
            4 => self.load_dwords::<4>(),
            8 => self.load_dwords::<8>(),
            _ => self.load_dwords::<16>(),
        }
    }

    fn load_dwords<const DWORDS: usize>(&mut self) -> Lowered {
        let (address, first) = (self.scalar_address()?, self.scalar_result(Slot::Dst(0)));
        self.describe(|| address.described(Action::Load, first, 4 * DWORDS));
        if let Address { base, register: (register, _), number: offset, buffer: None, .. } = address {
            self.outline = Outline::ScalarLoad(PlainScalarLoad { base, register, offset, first, dwords: DWORDS as u8 });
        }
        self.step(move |wave, context| {
            let found = address.window(wave, context, 4 * DWORDS, Intent::Read);
            let registers = &mut wave.scalars[first.0.into()..][..DWORDS];
            match found {
                Ok(Some(window)) if window.size() == 4 * DWORDS => {
                    registers.copy_from_slice(&window.read::<[u32; DWORDS]>(0))
                }
                Ok(part) => {
                    let read = |at: usize| part.filter(|part| 4 * at < part.size()).map_or(0, |part| part.read(4 * at));
                    registers.copy_from_slice(&std::array::from_fn::<_, DWORDS, _>(read));
                }
                Err(cause) => return context.fail(cause, None),
            }
            Flow::Next
        });
        Ok(())
    }

    fn narrow_scalar_load<E: Element>(&mut self) -> Lowered {
        let (address, result) = (self.scalar_address()?, self.scalar_result(Slot::Dst(0)));
        self.describe(|| address.described(Action::Load, result, size_of::<E>()));
        self.attempt(move |wave, context| {
            let window = address.window(wave, context, size_of::<E>(), Intent::Read)?;
            wave[result] = window.map_or(0, |window| window.read::<E>(0).extend());
            Ok(())
        });
        Ok(())
    }

    fn scalar_store(&mut self) -> Lowered {
        let (address, first, dwords) =
            (self.scalar_address()?, self.scalar(Slot::Src(0))?.register, self.scalar_dwords(Slot::Src(0))?);
        self.describe(|| address.described(Action::Store, first, 4 * dwords));
        self.attempt(move |wave, context| {
            if let Some(window) = address.window(wave, context, 4 * dwords, Intent::Write)? {
                (0..window.size() / 4).for_each(|at| window.write(4 * at, wave[first.plus(at as u8)]));
            }
            Ok(())
        });
        Ok(())
    }

    fn scalar_atomic(&mut self) -> Lowered {
        let update = atomic::update(self.inst.op(), &self.inst, self.mode).ok_or(NO_SEMANTICS)?;
        let (address, data) = (self.scalar_address()?, self.scalar(Slot::Src(0))?.register);
        let size = usize::from(self.data_type(Slot::Src(0)).ok_or(NO_SEMANTICS)?.bits / 8);
        let result = if self.inst.returns() { self.scalar_result(Slot::Src(0)) } else { Sgpr::SINK };
        let operands = Register::Scalar(data).run(self.scalar_dwords(Slot::Src(0))? as u16);
        self.describe(|| {
            let given = operands.map(|register| (register, u32::MAX)).collect();
            Access { given, ..address.described(Action::Atomic, result, size) }
        });
        self.attempt(move |wave, context| {
            let [first, second] =
                [data, data.plus(size as u8 / 4)].map(|register| wave.pair(register) & u64::MAX >> (64 - 8 * size));
            let old = match address.window(wave, context, size, Intent::Write)?.filter(|window| window.size() == size) {
                Some(window) => window.update(|old| update(old, first, second)),
                None => Some(0),
            };
            let old = old.ok_or(Cause::MisalignedAtomic { address: address.locate(wave, size).0, size })?;
            if size == 8 {
                wave.set_pair(result, old)
            } else {
                wave[result] = old as u32
            }
            Ok(())
        });
        Ok(())
    }

    /// The offset in a register counts a byte for every lane. The base may be the wave's scratch, or any memory.
    fn scalar_scratch(&mut self, data: Slot) -> Lowered {
        let (mut address, dwords, stores) = (self.scalar_address()?, self.scalar_dwords(data)?, data == Slot::Src(0));
        let first = if stores { self.scalar(data)?.register } else { self.scalar_result(data) };
        address.register.1 = 6;
        let (action, intent) = if stores { (Action::Store, Intent::Write) } else { (Action::Load, Intent::Read) };
        self.describe(|| {
            let own = address.clone();
            let locate: Locate = Box::new(move |wave, _, _, touches| {
                let touch = |dword| Touch { spot: own.scratch_spot(wave, dword), size: 4, lane: 0, dword };
                touches.extend((0..dwords as u8).map(touch));
                1
            });
            Access { locate, ..address.described(action, first, 4 * dwords) }
        });
        self.attempt(move |wave, context| {
            // A load may overwrite its own address.
            let spots = [0, 1, 2, 3].map(|dword| address.scratch_spot(wave, dword));
            for (register, spot) in (0..dwords as u8).map(|dword| first.plus(dword)).zip(spots) {
                let stored = wave[register];
                let Some(window) = spot.open(wave, context, 4, intent, &address.hint)? else { continue };
                if stores { window.write(0, stored) } else { wave[register] = window.read(0) }
            }
            Ok(())
        });
        Ok(())
    }
}
