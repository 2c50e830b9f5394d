//! The tensor mover, which copies a tile between memory and LDS. It takes no notice of `exec`.

use std::convert::Infallible;
use std::sync::Arc;

use wavesmith_isa::tensor::{ContiguousRun, TensorDescriptor};
use wavesmith_isa::{Op, Slot};
use wavesmith_semantics::atomic;

use super::{Lowered, Lowering};
use crate::fault::{Cause, Intent};
use crate::memory::Window;
use crate::micro::{Access, Action, ByteRange, Detail, Layout, Locate, Location};
use crate::state::{Context, Flow, Register, Scalar, Site, Source, Wave};

/// The largest tile that is emulated, in bytes. A larger one would overwrite all of LDS many times.
const MAX_TILE: u64 = 16 << 20;
const BARRIER_SIZE: usize = 8;

/// The four groups of SGPRs that hold an instruction's tensor descriptor.
#[derive(Clone, Copy)]
struct Groups([Scalar; 4]);

impl Groups {
    fn read(self, wave: &Wave) -> TensorDescriptor {
        let mut words = [0; TensorDescriptor::DWORDS];
        for (group, range) in self.0.into_iter().zip(TensorDescriptor::GROUPS) {
            if !group.is_constant() {
                words[range.clone()].copy_from_slice(&wave.scalars[group.register.0.into()..][..range.len()]);
            }
        }
        TensorDescriptor(words)
    }

    /// The SGPRs of the two groups that every descriptor needs. Compilers leave unused fields of the others undefined.
    fn registers(self) -> Vec<Register> {
        let groups = self.0.into_iter().zip(TensorDescriptor::GROUPS).take(2);
        groups.flat_map(|(group, range)| Source::uniform(group).registers(range.len() as u16)).collect()
    }

    /// What the copy does to one of its two sides.
    fn access(self, action: Action, is_load: bool, location: fn(ContiguousRun, &Context) -> Location) -> Access {
        let locate: Locate = Arc::new(move |wave, context, detail, ranges| {
            let descriptor = self.read(wave);
            if descriptor.size() > MAX_TILE {
                return 1;
            }
            let Ok(()) = descriptor.for_each_run::<Infallible>(is_load, |run| {
                let step = if detail == Detail::Dwords { 4 } else { run.size };
                for within in (0..run.size).step_by(step as usize) {
                    let address = run.address.map(|address| address.wrapping_add(within.into()));
                    let size = step.min(run.size - within);
                    let part = ContiguousRun { address, lds_offset: run.lds_offset + u64::from(within), size };
                    ranges.push(ByteRange { location: location(part, context), size, lane: 0, dword: 0 });
                }
                Ok(())
            });
            1
        });
        Access { layout: Layout::Converted, ..Access::new(action, self.registers(), locate) }
    }

    /// The arrival at a barrier in LDS that may follow the copy.
    fn arrival(self) -> Access {
        let locate: Locate = Arc::new(move |wave, context, _, ranges| {
            let Some(offset) = self.read(wave).barrier() else { return 0 };
            let location = Location::in_lds(offset, BARRIER_SIZE, context.lds.len());
            ranges.push(ByteRange { location, size: BARRIER_SIZE as u32, lane: 0, dword: 0 });
            1
        });
        Access::new(Action::Atomic, Vec::new(), locate)
    }
}

fn in_memory(run: ContiguousRun, _: &Context) -> Location {
    run.address.map_or(Location::Clipped, Location::Global)
}

/// A store does not read what it drops. Triton counts on that to skip padding, of which the last row has none.
fn stored_from_lds(run: ContiguousRun, context: &Context) -> Location {
    if run.address.is_some() { in_lds(run, context) } else { Location::Clipped }
}

fn in_lds(run: ContiguousRun, context: &Context) -> Location {
    Location::in_lds(run.lds_offset.min(u32::MAX.into()) as u32, run.size as usize, context.lds.len())
}

/// Copies one contiguous piece of a tile. Past the end of LDS, a load's bytes are dropped and a store's are zeros.
fn copy(run: ContiguousRun, is_load: bool, context: &mut Context, site: Site) -> Result<(), Cause> {
    let size = run.size as usize;
    let start = context.lds.len().min(run.lds_offset as usize);
    let present = size.min(context.lds.len() - start);
    let intent = if is_load { Intent::Read } else { Intent::Write };
    let memory = run.address.map(|address| context.exactly(address, size, intent, site)).transpose()?;
    let lds = &mut context.lds[start..][..present];
    match memory {
        Some(memory) if is_load => memory.part(0, present).read_all(lds),
        Some(memory) => {
            memory.part(0, present).write_all(lds);
            for offset in present..size {
                memory.write(offset, 0u8);
            }
        }
        None if is_load => lds.fill(0),
        None => {}
    }
    Ok(())
}

impl Lowering {
    pub(super) fn tensor(&mut self) -> Lowered {
        let mut groups = Groups([Scalar::constant(0); 4]);
        for (number, group) in (0..).zip(&mut groups.0) {
            *group = self.scalar(Slot::Addr(number))?;
        }
        let is_load = self.inst.op() == Op::TensorLoadToLds;
        let site = self.site();
        let [from, to] = if is_load { [in_memory, in_lds] } else { [stored_from_lds, in_memory] };
        let accesses = vec![groups.access(Action::Load, is_load, from), groups.access(Action::Store, is_load, to)];
        self.memory_step(accesses, move |wave, context| {
            let descriptor = groups.read(wave);
            if descriptor.size() > MAX_TILE {
                return context.fail(Cause::Unimplemented(Some("a tile of more than 16 MiB")), None);
            }
            let copied = descriptor.for_each_run(is_load, |run| copy(run, is_load, context, site));
            copied.map_or_else(|cause| context.fail(cause, None), |()| Flow::Next)
        });
        self.memory_step(vec![groups.arrival()], move |wave, context| {
            let barrier = groups.read(wave).barrier().map(|offset| offset as usize);
            if let Some(bytes) = barrier.and_then(|offset| context.lds.get_mut(offset..offset + BARRIER_SIZE)) {
                Window::private(bytes).update(|old| atomic::arrive(old, 1, 0));
            }
            Flow::Next
        });
        Ok(())
    }
}
