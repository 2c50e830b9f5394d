//! Vector memory instructions.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{Ordering, fence};

use wavesmith_isa::lanes::{Select, Unused};
use wavesmith_isa::{Feature, Modifier, Op, Operand, Slot, Trait};
use wavesmith_semantics::atomic;

use super::{Lowered, Lowering, NO_SEMANTICS, Unimplemented};
use crate::access::{Atomic, Buffer, Global, Lds, Parts, Scratch, Space, Transfer};
use crate::memory::Element;
use crate::wave::{Scalar, Sgpr, Source, Vgpr};

#[derive(Clone, Copy)]
enum Size {
    U8,
    I8,
    U16,
    I16,
    Dwords,
}

/// What a load or store moves, and which part of its register that is.
#[rustfmt::skip]
fn shape(op: Op) -> Option<(Size, Select)> {
    use {Op::*, Select::*, Size::*};
    Some(match op {
        LoadU8 | StoreB8 => (U8, Dword),
        LoadI8 => (I8, Dword),
        LoadU16 | StoreB16 => (U16, Dword),
        LoadI16 => (I16, Dword),
        LoadD16U8 => (U8, Word(0)),
        LoadD16I8 => (I8, Word(0)),
        LoadD16B16 => (U16, Word(0)),
        LoadD16HiU8 | StoreD16HiB8 => (U8, Word(1)),
        LoadD16HiI8 => (I8, Word(1)),
        LoadD16HiB16 | StoreD16HiB16 => (U16, Word(1)),
        LoadB32 | LoadB64 | LoadB96 | LoadB128 | StoreB32 | StoreB64 | StoreB96 | StoreB128 => (Dwords, Dword),
        Load2addrB32 | Load2addrB64 | Load2addrStride64B32 | Load2addrStride64B64 => (Dwords, Dword),
        Store2addrB32 | Store2addrB64 | Store2addrStride64B32 | Store2addrStride64B64 => (Dwords, Dword),
        _ => return None,
    })
}

impl Lowering {
    pub(super) fn vector_memory(&mut self) -> Lowered {
        use Op::*;
        let inst = self.inst;
        let lacking = [(Modifier::Gds, "`gds`"), (Modifier::Lds, "`lds`"), (Modifier::Tfe, "`tfe`")];
        if let Some((_, what)) = lacking.into_iter().find(|&(modifier, _)| inst.flag(modifier)) {
            return Err(Unimplemented(Some(what)));
        }
        let (address, offset, hint) = (self.source(Slot::Addr(0))?, inst.modifier(Modifier::Offset), Cell::new(0));
        match inst.op() {
            // There are no caches, so keeping the host in order is all that is left of these.
            BufferWbinvl1 | BufferWbinvl1Sc | BufferWbinvl1Vol | BufferInvl2 | BufferGl0Inv | BufferGl1Inv
            | BufferInv | BufferWbl2 | GlobalInv | GlobalWb | GlobalWbinv => {
                self.effect(|_| fence(Ordering::SeqCst));
                Ok(())
            }
            DsNop => Ok(()),
            DsPermuteB32 => self.permute(false),
            DsBpermuteB32 => self.permute(true),
            _ if inst.is(Trait::Image) => Err(NO_SEMANTICS),
            _ if inst.is(Trait::Ds) => {
                let bounded = inst.target().has(Feature::M0BoundsLds);
                let limit = if bounded { Scalar::register(Sgpr::M0) } else { Scalar::constant(u32::MAX.into()) };
                self.access(Lds { address, offset: offset as u32, limit })
            }
            _ if inst.is(Trait::Scratch) => {
                let base = self.scalar(Slot::Base)?;
                self.access(Scratch { base, address, offset })
            }
            _ if inst.is(Trait::Buffer) => {
                let has_index = inst.flag(Modifier::Idxen);
                let own_offset = if has_index { address.high() } else { address };
                let buffer = Buffer {
                    target: inst.target(),
                    descriptor: self.scalar(Slot::Base)?.register,
                    scalar_offset: self.scalar(Slot::Soffset)?,
                    index: has_index.then_some(address),
                    lane_offset: if inst.flag(Modifier::Offen) { own_offset } else { Source::ZERO },
                    offset: offset as u32,
                    pointer: inst.flag(Modifier::Addr64).then_some(address),
                    hint,
                };
                self.access(buffer)
            }
            _ => {
                let has_base = inst.operand(Slot::Base).and_then(Operand::reg).is_some();
                let (base, high) = (self.scalar(Slot::Base)?, if has_base { Source::ZERO } else { address.high() });
                self.access(Global { base, offset, low: address, high, is_flat: inst.is(Trait::Flat), hint })
            }
        }
    }

    fn access(&mut self, space: impl Space) -> Lowered {
        if self.inst.is(Trait::Atomic) {
            return self.atomic(space);
        }
        let (size, part) = shape(self.inst.op()).ok_or(NO_SEMANTICS)?;
        if self.inst.is(Trait::Store) {
            let mut data = self.vector_register(Slot::Src(0)).ok_or(NO_SEMANTICS)?;
            if part != Select::Dword {
                let whole = Source::vector(std::mem::replace(&mut data, self.temporary_vectors()));
                self.map_into(data, &[whole], |word: u32| word >> 16);
            }
            match size {
                Size::U8 | Size::I8 => self.transfer::<u8, true>(space, data),
                Size::U16 | Size::I16 => self.transfer::<u16, true>(space, data),
                Size::Dwords => self.transfer::<u32, true>(space, data),
            }
            return Ok(());
        }
        let destination = self.vector_register(Slot::Dst(0)).ok_or(NO_SEMANTICS)?;
        let data = if part == Select::Dword { destination } else { self.temporary_vectors() };
        match size {
            Size::U8 => self.transfer::<u8, false>(space, data),
            Size::I8 => self.transfer::<i8, false>(space, data),
            Size::U16 => self.transfer::<u16, false>(space, data),
            Size::I16 => self.transfer::<i16, false>(space, data),
            Size::Dwords => self.transfer::<u32, false>(space, data),
        }
        if part != Select::Dword {
            self.insert(data, destination, part, Unused::Preserve);
        }
        Ok(())
    }

    fn transfer<E: Element, const STORES: bool>(&mut self, space: impl Space, data: Vgpr) {
        let ty = self.data_type(if STORES { Slot::Src(0) } else { Slot::Dst(0) }).expect("a transfer has data");
        let dwords = ty.bits / 32;
        let mut runs = vec![(data, 0)];
        if self.inst.is(Trait::Pair) {
            let unit = u32::from(ty.bits / 8) * if self.inst.is(Trait::Stride64) { 64 } else { 1 };
            let second = self.vector_register(Slot::Src(1)).unwrap_or(data.plus(dwords));
            let offset = |modifier| self.inst.modifier(modifier) as u32 * unit;
            runs = vec![(data, offset(Modifier::Offset0)), (second, offset(Modifier::Offset1))];
        }
        let mut parts = Parts::default();
        for (first, offset) in runs {
            (0..dwords).for_each(|dword| parts.push(first.plus(dword), offset + 4 * u32::from(dword), size_of::<E>()));
        }
        self.steps.push(self.unit.compile(Transfer::<_, E, STORES> { space, parts, element: PhantomData }));
    }

    fn atomic(&mut self, space: impl Space) -> Lowered {
        let update = atomic::update(self.inst.op()).ok_or(NO_SEMANTICS)?;
        let ty = self.data_type(Slot::Src(0)).ok_or(NO_SEMANTICS)?;
        let (is_wide, first) = (ty.bits == 64, self.source(Slot::Src(0))?);
        // Outside LDS, the second operand follows the first in one tuple.
        let second = match (ty.count, is_wide) {
            (1, _) => self.source(Slot::Src(1))?,
            (_, false) => first.high(),
            (_, true) => first.high().high(),
        };
        let atomic =
            Atomic { space, update, is_wide, operands: [first, second], result: self.vector_register(Slot::Dst(0)) };
        self.step(move |wave, context| atomic.run(wave, context));
        Ok(())
    }
}
