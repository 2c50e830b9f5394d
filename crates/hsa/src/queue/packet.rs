//! The layouts of AQL packets.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytemuck::{Pod, Zeroable};
use wavesmith_emu::Grid;

use crate::signal::{Condition, Signal};
use crate::status::{Result, Status};

pub const SIZE: usize = 64;
pub type Slot = [AtomicU64; SIZE / 8];

/// The low byte of a header.
const VENDOR_SPECIFIC: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// The third byte of a packet of AMD's own.
const BARRIER_VALUE: u8 = 2;

pub fn is_filled(slot: &Slot) -> bool {
    slot[0].load(SeqCst) as u8 != INVALID
}

pub fn release(slot: &Slot) {
    slot[0].store(INVALID.into(), SeqCst);
}

/// The address of the descriptor, if the packet is a dispatch.
pub fn kernel_object(slot: &Slot) -> Option<u64> {
    let words = slot.each_ref().map(|word| word.load(SeqCst));
    (words[0] as u8 == KERNEL_DISPATCH).then(|| bytemuck::cast::<_, KernelDispatch>(words).kernel_object)
}

/// `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KernelDispatch {
    header: u16,
    setup: u16,
    workgroup_size: [u16; 3],
    reserved: u16,
    grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    rest: [u64; 2],
}

impl KernelDispatch {
    pub fn grid(&self) -> Result<Grid> {
        let dimensions = self.setup & 3;
        if dimensions == 0 {
            return Err(
                Status::INCOMPATIBLE_ARGUMENTS.because("a dispatch packet must have from 1 to 3 dimensions, not 0")
            );
        }
        // The sizes of unused axes are to be 1, and are often left 0.
        let used = |sizes: [u32; 3]| [0, 1, 2].map(|axis| sizes[axis].max((axis >= dimensions.into()).into()));
        Ok(Grid { items: used(self.grid_size), group: used(self.workgroup_size.map(u32::from)), dimensions })
    }
}

pub enum Work {
    Dispatch(KernelDispatch),
    AwaitAll(Vec<Condition>),
    AwaitAny(Vec<Condition>),
}

/// What a packet asks for, and the signal that it counts down when that is done.
pub fn read(slot: &Slot) -> Result<(Work, Option<Signal>)> {
    let words = slot.each_ref().map(|word| word.load(SeqCst));
    let signal = |handle| {
        Signal::optional(handle)
            .map_err(|status| status.because(format_args!("a packet names {handle:#x} as a signal")))
    };
    let dependencies = || -> Result<Vec<_>> {
        words[1..6].iter().filter_map(|&handle| signal(handle).transpose()).map(|it| it.map(Condition::zero)).collect()
    };
    let [kind, _, format, ..] = words[0].to_le_bytes();
    let work = match (kind, format) {
        (KERNEL_DISPATCH, _) => Work::Dispatch(bytemuck::cast(words)),
        (BARRIER_AND, _) => Work::AwaitAll(dependencies()?),
        (BARRIER_OR, _) => Work::AwaitAny(dependencies()?),
        (VENDOR_SPECIFIC, BARRIER_VALUE) => {
            let [_, handle, value, mask, comparison, ..] = words;
            let condition = signal(handle)?.map(|signal| Condition::new(signal, comparison as u32, value as i64));
            Work::AwaitAll(condition.transpose()?.map(|it| it.masked(mask as i64)).into_iter().collect())
        }
        _ => {
            let header = words[0] as u32;
            return Err(Status::INVALID_PACKET_FORMAT
                .because(format_args!("a GPU queue takes no packet that starts {header:#010x}")));
        }
    };
    Ok((work, signal(words[7])?))
}
