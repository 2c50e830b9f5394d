//! The launch ABI: what all the waves of a dispatch find in memory and in their registers.

use std::sync::atomic::Ordering;

use wavesmith_isa::{BufferDescriptor, Feature, Footprint, Target};
use wavesmith_object::descriptor::{self, UserInput};
use wavesmith_object::{ArgumentKind, Kernel};
use wavesmith_semantics::Mode;

use super::clusters::Clusters;
use super::{Dispatch, Entry, Grid, LaunchError, Packet, Printer};
use crate::memory::{Memory, PRIVATE_APERTURE, SHARED_APERTURE, WAVE_SCRATCH};
use crate::state::Sgpr;

const MAX_GROUPS: u64 = 1 << 62;
const MAX_SCRATCH: u64 = 256 << 10;
/// What each work-item gets on top of its fixed scratch if the compiler could not bound its stack.
const DYNAMIC_STACK: u64 = 16 << 10;
const MAX_THREADS: u64 = 256;
const MAX_BARE_SGPRS: usize = 32;
/// Compilers widen scalar loads past the last argument.
const KERNARG_PADDING: usize = 64;

/// Everything about a dispatch that is the same for all its waves.
pub(crate) struct Launch {
    pub target: Target,
    pub grid: Grid,
    pub groups: u64,
    pub clusters: Clusters,
    /// How many named barriers each workgroup has.
    pub named_barriers: usize,
    /// The bytes of LDS that the kernel and the launch asked for.
    pub lds_size: usize,
    /// The LDS size rounded up to whole allocation granules, all of which a wave can reach.
    pub allocated_lds: usize,
    pub threads: u64,
    /// How many workgroups the GPU holds at once.
    pub resident_groups: u64,
    /// Whether the waves of a workgroup keep [pace](crate::code::Pace).
    pub(super) is_paced: bool,
    pub printer: Printer,
    pub entry: u64,
    /// The address of the kernel's arguments, or 0 for bare code.
    pub kernarg: u64,
    /// Whether the checks treat registers as defined at the start. Libraries such as rocPRIM compute with whatever
    /// inactive lanes hold, and their users cannot fix that.
    pub trusts_registers: bool,
    /// The bytes of scratch memory for each lane.
    pub scratch_size: usize,
    /// For each scalar register, the bits that the ABI leaves undefined.
    pub unset_scalars: [u32; Sgpr::VISIBLE],
    pub(super) scalars: [u32; Sgpr::VISIBLE],
    /// Where the workgroup's ids go: an SGPR for each axis, a `ttmp` for each, and one for y and z together. Those not
    /// asked for are the sink.
    pub(super) group_ids: [Sgpr; 7],
    /// Whether the last of `group_ids` has z in its high half, beside y.
    pub(super) packs_z: bool,
    pub(super) group_info: Option<Sgpr>,
    /// How many of the work-item's three ids the kernel gets.
    pub(super) item_axes: usize,
}

pub(super) fn product(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

/// How many workgroups of a kernel a GPU holds at once. By default it has as many compute units as the target's chip.
fn resident_groups(target: Target, footprint: Footprint, compute_units: Option<u32>) -> u64 {
    /// So many SIMDs share one LDS, and a workgroup stays among them.
    const SIMDS: u32 = 4;
    let chip = target.processor.chip().expect("an emulated processor has a chip");
    let sets = (compute_units.unwrap_or(chip.compute_units) * chip.simds_per_unit).div_ceil(SIMDS);
    let group_waves = footprint.group_size.div_ceil(target.wave_size.lanes());
    u64::from(sets) * u64::from(target.occupancy(footprint).0 * SIMDS / group_waves).max(1)
}

/// The undefined bits of each scalar register, before any input is put in an SGPR.
fn unset_scalars() -> [u32; Sgpr::VISIBLE] {
    let mut bits = [0; Sgpr::VISIBLE];
    bits[..Sgpr::FIRST_TTMP.0.into()].fill(u32::MAX);
    for register in [Sgpr::VCC, Sgpr::VCC.plus(1), Sgpr::M0] {
        bits[usize::from(register.0)] = u32::MAX;
    }
    bits[usize::from(Sgpr::SCC.0)] = 1;
    bits
}

impl Launch {
    pub fn prepare(dispatch: &Dispatch, memory: &Memory) -> Result<Self, LaunchError> {
        let (target, address, kernel) = match dispatch.entry {
            Entry::Kernel { kernel, .. } | Entry::Queued { kernel, .. } => (kernel.target, kernel.entry, Some(kernel)),
            Entry::Bare { target, address, .. } => (target, address, None),
        };
        // A queued dispatch has been through a runtime, and hardware knows nothing of the metadata.
        let (described, queued) = match dispatch.entry {
            Entry::Queued { packet, .. } => (None, Some(packet)),
            _ => (kernel, None),
        };
        if !target.has(Feature::Emulated) {
            return Err(LaunchError::Target(target.processor));
        }
        // Hardware has halves of registers whether or not the source named them.
        let target = Target { true16: target.has(Feature::True16), ..target };
        let grid = dispatch.grid;
        let limit =
            described.and_then(|kernel| kernel.max_workgroup_size).unwrap_or(u32::MAX).min(Target::MAX_GROUP_SIZE);
        if !(1..=limit.into()).contains(&product(grid.group)) {
            return Err(LaunchError::GroupSize { asked: product(grid.group), limit });
        }
        if let Some(required) =
            described.and_then(|kernel| kernel.required_workgroup_size).filter(|&size| size != grid.group)
        {
            return Err(LaunchError::RequiredGroupSize(required));
        }
        if product(grid.groups()) > MAX_GROUPS.into() {
            return Err(LaunchError::GridSize { asked: product(grid.groups()), limit: MAX_GROUPS });
        }
        let field = |field| kernel.map_or(0, |kernel| u64::from(kernel.descriptor.get(field)));
        let own_lds = field(descriptor::LDS_SIZE) + u64::from(dispatch.dynamic_lds);
        let lds_size = queued.map_or(own_lds, |packet| packet.lds_size.into());
        if lds_size > target.lds_size().into() {
            return Err(LaunchError::Lds {
                asked: lds_size,
                fixed: field(descriptor::LDS_SIZE),
                limit: target.lds_size(),
            });
        }
        let own_scratch = field(descriptor::SCRATCH_SIZE) + field(descriptor::DYNAMIC_STACK) * DYNAMIC_STACK;
        let scratch_size = match queued.map(|packet| u64::from(packet.scratch_size)) {
            Some(asked) if dispatch.checks => asked,
            // A stack that outgrows its packet is no fault on a GPU, where it runs into other waves' memory.
            Some(asked) => asked.max(own_scratch),
            None => own_scratch,
        };
        let scratch_size = scratch_size.next_multiple_of(4);
        if scratch_size > MAX_SCRATCH {
            return Err(LaunchError::Scratch { asked: scratch_size, limit: MAX_SCRATCH });
        }

        let groups = product(grid.groups()) as u64;
        let lanes = u64::from(target.wave_size.lanes());
        let group_waves = (product(grid.group) as u64).div_ceil(lanes);
        let clusters = Clusters::new(kernel.and_then(|kernel| kernel.cluster_size), grid, target)?;
        let named_barriers = if target.has(Feature::NamedBarriers) { 4 * field(descriptor::NAMED_BARRIERS) } else { 0 };
        let threads = (groups / clusters.members).min(dispatch.threads.get() as u64).clamp(1, MAX_THREADS);
        let footprint = Footprint {
            vgprs: kernel.map_or(0, |kernel| kernel.descriptor.vgprs(target)),
            sgprs: 0,
            lds_size: lds_size as u32,
            group_size: product(grid.group) as u32,
        };
        let resident_groups = resident_groups(target, footprint, queued.map(|packet| packet.compute_units));
        // Each thread may start one cluster, however many workgroups the others hold.
        let waves = groups.min(resident_groups + (threads + 1) * clusters.members - 1) * group_waves;
        memory.data_share.turn.store(0, Ordering::SeqCst);

        let mut launch = Self {
            target,
            grid,
            groups,
            clusters,
            named_barriers: named_barriers as usize,
            threads,
            resident_groups,
            is_paced: dispatch.shuffle.is_none(),
            printer: described.map(|kernel| Printer::new(kernel, dispatch.program, waves, memory)).unwrap_or_default(),
            lds_size: lds_size as usize,
            allocated_lds: lds_size.next_multiple_of(target.lds_granule().into()) as usize,
            entry: dispatch.program.base.wrapping_add(address),
            kernarg: 0,
            scratch_size: scratch_size as usize,
            trusts_registers: matches!(dispatch.entry, Entry::Queued { .. }) && dispatch.program.is_compiled,
            unset_scalars: unset_scalars(),
            scalars: [0; _],
            group_ids: [Sgpr::SINK; _],
            group_info: None,
            packs_z: false,
            item_axes: 3,
        };
        match dispatch.entry {
            Entry::Kernel { kernel, arguments } => {
                let packet = launch.place_packet(dispatch, kernel, arguments, memory);
                launch.follow_descriptor(kernel, &packet, memory);
            }
            Entry::Queued { kernel, packet } => launch.follow_descriptor(kernel, packet, memory),
            Entry::Bare { arguments, .. } => launch.start_bare(arguments)?,
        }
        memory.fits().then_some(launch).ok_or(LaunchError::SmallModel)
    }

    /// Whether the workgroups have named barriers or a cluster barrier.
    #[inline(always)]
    pub fn has_other_barriers(&self) -> bool {
        self.clusters.exist() || self.named_barriers > 0
    }

    /// Sets one of the emulator's own bits in the mode that waves start with, if `is_set`.
    pub fn add_to_mode(&mut self, bit: u32, is_set: bool) {
        self.scalars[usize::from(Sgpr::MODE.0)] |= if is_set { bit } else { 0 };
    }

    /// Bare code keeps denormals, and finds its workgroup's ids after its arguments.
    fn start_bare(&mut self, arguments: &[u8]) -> Result<(), LaunchError> {
        let sgprs = arguments.len().div_ceil(4);
        if sgprs > MAX_BARE_SGPRS {
            return Err(LaunchError::TooManySgprs(MAX_BARE_SGPRS));
        }
        bytemuck::cast_slice_mut(&mut self.scalars)[..arguments.len()].copy_from_slice(arguments);
        self.scalars[usize::from(Sgpr::MODE.0)] = Mode::DENORMAL_BITS | Mode::DX10_CLAMP | Mode::IEEE;
        self.group_ids[..3].copy_from_slice(&[0, 1, 2].map(|axis| Sgpr(sgprs as u8 + axis)));
        self.unset_scalars[..sgprs + 3].fill(0);
        self.fill_ttmps([true; 3], 0, 0);
        Ok(())
    }

    /// What some targets put in the trap handler's registers. `axes` says which of the workgroup's ids are asked for,
    /// and `slot` is the packet's place in its queue.
    fn fill_ttmps(&mut self, axes: [bool; 3], packet: u64, slot: u32) {
        let ttmp = |number| Sgpr::FIRST_TTMP.plus(number);
        let at = |number| usize::from(ttmp(number).0);
        if self.target.has(Feature::PacketInTtmps) {
            self.scalars[at(6)] = packet as u32;
            self.scalars[at(7)] = (packet >> 32) as u32;
            self.group_ids[3..6].copy_from_slice(&[8, 9, 10].map(ttmp));
        } else if self.target.has(Feature::GroupIdsInTtmps) {
            let [_, has_y, has_z] = axes;
            self.group_ids[3] = ttmp(9);
            self.scalars[at(8)] = u32::from(has_y || has_z) << 30 | slot & 0x1ff_ffff;
            if has_y || has_z {
                self.group_ids[6] = ttmp(7);
                self.packs_z = has_z;
            } else {
                self.unset_scalars[at(7)] = u32::MAX;
            }
        }
    }

    /// Puts a queue, the kernel's arguments and a dispatch packet in memory, as a runtime would.
    fn place_packet(&self, dispatch: &Dispatch, kernel: &Kernel, arguments: &[u8], memory: &Memory) -> Packet<'static> {
        let place = |name, contents: &[u8]| memory.place(name, memory.free_address(), contents, false);
        let queue = place("the queue", &queue_bytes());
        let kernarg =
            place("the kernel's arguments", &self.kernarg_bytes(kernel, arguments, queue, dispatch.dynamic_lds));
        let descriptor = dispatch.program.base + kernel.descriptor_address;
        let address = place("the dispatch packet", &self.packet_bytes(descriptor, kernarg));
        let scratch_size = self.scratch_size as u32;
        let lds_size = self.lds_size as u32;
        Packet {
            address,
            queue,
            kernarg,
            id: 0,
            compute_units: 0,
            scratch_size,
            lds_size,
            between_turns: &|| true,
            on_finding: None,
            process_state: None,
        }
    }

    fn follow_descriptor(&mut self, kernel: &Kernel, packet: &Packet, memory: &Memory) {
        let is_set = |field| kernel.descriptor.get(field) != 0;
        self.kernarg = packet.kernarg;
        let mut user = Vec::new();
        for input in kernel.descriptor.user_inputs() {
            let pair = |value: u64| [value as u32, (value >> 32) as u32, 0, 0];
            let words = match input {
                UserInput::ScratchBuffer => BufferDescriptor::scratch_words(WAVE_SCRATCH, self.target),
                UserInput::DispatchPacket => pair(packet.address),
                UserInput::Queue => pair(packet.queue),
                UserInput::Kernarg => pair(packet.kernarg),
                UserInput::DispatchId => pair(packet.id),
                UserInput::FlatScratchInit => pair(WAVE_SCRATCH),
                UserInput::ScratchSize => pair(self.scratch_size as u64),
            };
            user.extend(&words[..input.sgprs() as usize]);
        }
        if self.target.has(Feature::KernargPreload) && is_set(descriptor::PRELOAD_LENGTH) {
            let [skipped, count] =
                [descriptor::PRELOAD_OFFSET, descriptor::PRELOAD_LENGTH].map(|field| kernel.descriptor.get(field));
            let bytes = memory.read(packet.kernarg.wrapping_add(4 * u64::from(skipped)), 4 * count as usize);
            user.extend(bytes.unwrap_or_default().as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
            self.entry = self.entry.wrapping_add(kernel.preload_prologue());
        }
        let count = kernel.descriptor.user_sgprs(self.target) as usize;
        self.unset_scalars[..user.len().min(count)].fill(0);
        user.resize(count, 0);
        self.scalars[..user.len()].copy_from_slice(&user);

        // The wave's offset in scratch would come last, and is 0 as each wave has its own.
        let mut free = (user.len() as u8..).map(Sgpr);
        let axes = descriptor::GROUP_ID.map(is_set);
        let are_in_sgprs = !self.target.has(Feature::GroupIdsInTtmps);
        self.fill_ttmps(axes, packet.address, queue_slot(packet, memory));
        let group_ids = axes.map(|is_asked| (is_asked && are_in_sgprs).then(|| free.next()).flatten());
        self.group_ids[..3].copy_from_slice(&group_ids.map(|register| register.unwrap_or(Sgpr::SINK)));
        self.group_info = is_set(descriptor::GROUP_INFO).then(|| free.next()).flatten();
        let has_offset = is_set(descriptor::USES_SCRATCH) && !self.target.has(Feature::ArchitectedScratch);
        let end = free.nth(has_offset.into()).map_or(count, |register| register.0.into());
        self.unset_scalars[count..end].fill(0);
        self.item_axes = (kernel.descriptor.get(descriptor::ITEM_ID_AXES) as usize + 1).min(3);

        let flags = [(descriptor::DX10_CLAMP, Mode::DX10_CLAMP), (descriptor::IEEE_MODE, Mode::IEEE)];
        let flags = flags.into_iter().filter(|&(field, _)| is_set(field) || !self.target.has(Feature::IeeeModeBit));
        let overflow = if is_set(descriptor::F16_OVERFLOW) { Mode::F16_OVERFLOW } else { 0 };
        let mode = flags.fold(kernel.descriptor.get(descriptor::FLOAT_MODE) | overflow, |mode, (_, bit)| mode | bit);
        self.scalars[usize::from(Sgpr::MODE.0)] = mode;
    }

    fn kernarg_bytes(&self, kernel: &Kernel, explicit: &[u8], queue: u64, dynamic_lds: u32) -> Vec<u8> {
        let mut bytes = explicit.to_vec();
        bytes.resize(bytes.len().max(kernel.kernarg_size as usize).max(1).next_multiple_of(KERNARG_PADDING), 0);
        for argument in kernel.arguments.iter().flatten() {
            let ArgumentKind::Hidden(kind) = &argument.kind else { continue };
            let axis = ["_x", "_y", "_z"].iter().position(|axis| kind.ends_with(axis));
            let (items, group) = axis.map_or((0, 1), |axis| (self.grid.items[axis], self.grid.group[axis]));
            let value = match &kind[..kind.len() - 2 * usize::from(axis.is_some())] {
                "block_count" => (items / group).into(),
                "group_size" => group.into(),
                "remainder" => (items % group).into(),
                "grid_dims" => self.grid.dimensions.into(),
                "dynamic_lds_size" => dynamic_lds.into(),
                "private_base" => PRIVATE_APERTURE >> 32,
                "shared_base" => SHARED_APERTURE >> 32,
                "queue_ptr" => queue,
                "printf_buffer" => self.printer.buffer(),
                "hostcall_buffer" => self.printer.hostcall_buffer(),
                // Unless they are given, offsets are zero and the services that a runtime would provide are null.
                _ => continue,
            };
            let size = argument.size.min(8) as usize;
            bytes[argument.offset as usize..][..size].copy_from_slice(&u64::to_le_bytes(value)[..size]);
        }
        bytes
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    fn packet_bytes(&self, descriptor: u64, kernarg: u64) -> Vec<u8> {
        const KERNEL_DISPATCH: u16 = 2;
        let Grid { items: [x, y, z], group, dimensions } = self.grid;
        let [width, height, depth] = group.map(|size| size as u16);
        let shorts = [KERNEL_DISPATCH, dimensions, width, height, depth, 0].map(u16::to_le_bytes);
        let words = [x, y, z, self.scratch_size as u32, self.lds_size as u32].map(u32::to_le_bytes);
        let pointers = [descriptor, kernarg, 0, 0].map(u64::to_le_bytes);
        [shorts.as_flattened(), words.as_flattened(), pointers.as_flattened()].concat()
    }
}

/// Which slot of its queue's ring a packet is in.
fn queue_slot(packet: &Packet, memory: &Memory) -> u32 {
    const SIZE_OFFSET: u64 = 0x18;
    let size = memory.read(packet.queue + SIZE_OFFSET, 4).map_or(0, |bytes| bytemuck::pod_read_unaligned(&bytes));
    (packet.id as u32).checked_rem(size).unwrap_or(0)
}

/// An `amd_queue_t`, of which kernels read only the high halves of the two apertures.
fn queue_bytes() -> [u8; 256] {
    let mut bytes = [0; 256];
    bytes[0x40..0x48].copy_from_slice(&(SHARED_APERTURE >> 32 | PRIVATE_APERTURE).to_le_bytes());
    bytes
}
