//! The two agents.

use wavesmith_isa::{Feature, Target};

use super::{
    Answer, COMPUTE_UNITS, Extension, Isa, MAX_QUEUE_SIZE, MAX_QUEUES, MIN_QUEUE_SIZE, NO_SUCH_ATTRIBUTE,
    WAVES_PER_UNIT, answer, dword, padded,
};
use crate::clock;
use crate::runtime::Runtime;
use crate::status::{Result, Status};

const NAME_SIZE: usize = 64;
const UUID_SIZE: usize = 21;

/// Each number is its handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// It runs no kernels, but HIP needs one.
    Cpu = 0x100,
    Gpu,
}

impl Agent {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Gpu];

    pub fn new(handle: u64) -> Result<Self> {
        Self::ALL.into_iter().find(|&agent| agent as u64 == handle).ok_or(Status::INVALID_AGENT)
    }

    pub fn isa(self, runtime: &Runtime) -> Option<Isa> {
        (self == Self::Gpu).then_some(Isa(runtime.target))
    }

    pub fn info(self, runtime: &Runtime, attribute: u32) -> Answer {
        let (is_gpu, target) = (self == Self::Gpu, runtime.target);
        let on_gpu = |value: u32| if is_gpu { value } else { 0 };
        let either = |cpu, gpu| if is_gpu { gpu } else { cpu };
        let product = format!("wavesmith {}", target.processor);
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        match attribute {
            0 => padded(either("CPU", target.processor.name()), NAME_SIZE), // NAME
            1 => padded(either("CPU", "AMD"), NAME_SIZE),                   // VENDOR_NAME
            2 => dword(on_gpu(1)),                                          // FEATURE: kernel dispatch
            3 => dword(1),                                                  // MACHINE_MODEL: large
            4 => dword((!is_gpu).into()), // PROFILE: HIP 6 rejects a GPU with the full one
            5 => dword(2),                // DEFAULT_FLOAT_ROUNDING_MODE: to nearest
            6 => dword(on_gpu(target.wave_size.lanes())), // WAVEFRONT_SIZE
            7 => answer([on_gpu(Target::MAX_GROUP_SIZE) as u16; 3]), // WORKGROUP_MAX_DIM
            8 => dword(on_gpu(Target::MAX_GROUP_SIZE)), // WORKGROUP_MAX_SIZE
            9 => answer([on_gpu(u32::MAX); 3]), // GRID_MAX_DIM
            10 => dword(on_gpu(u32::MAX)), // GRID_MAX_SIZE
            11 => dword(on_gpu(32)),      // FBARRIER_MAX_SIZE
            12 => dword(on_gpu(MAX_QUEUES)), // QUEUES_MAX
            13 => dword(on_gpu(MIN_QUEUE_SIZE)), // QUEUE_MIN_SIZE
            14 => dword(on_gpu(MAX_QUEUE_SIZE)), // QUEUE_MAX_SIZE
            15 => dword(0),               // QUEUE_TYPE: many producers
            16 | 0xa004 => dword(is_gpu.into()), // NODE, DRIVER_NODE_ID
            17 => dword(is_gpu.into()),   // DEVICE
            18 => answer([self.cache_size(), 0, 0, 0]), // CACHE_SIZE
            19 => answer(self.isa(runtime).map_or(0, Isa::handle)), // ISA
            20 if is_gpu => Extension::mask(), // EXTENSIONS
            20 => answer([0u8; 128]),
            21 | 22 => answer(1u16),                            // VERSION_MAJOR, VERSION_MINOR
            23 => dword(1 << 2),                                // BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: to nearest
            24 => answer(is_gpu && Isa(target).has_fast_f16()), // FAST_F16_OPERATION
            0x3000..=0x300c => image_limit(attribute),
            0xa000 | 0xa006 | 0xa00f | 0xa012 => dword(0), // CHIP_ID, BDFID, DOMAIN, ASIC_REVISION
            0xa001 => dword(64),                           // CACHELINE_SIZE
            0xa002 | 0xa014 => dword(if is_gpu { COMPUTE_UNITS } else { cores() }), // (COOPERATIVE_)COMPUTE_UNIT_COUNT
            0xa003 | 0xa008 => dword(1000),                // MAX_CLOCK_FREQUENCY, MEMORY_MAX_FREQUENCY, in MHz
            0xa005 => dword(0),                            // MAX_ADDRESS_WATCH_POINTS
            0xa007 => dword(64),                           // MEMORY_WIDTH
            0xa009 => padded(either("CPU", &product), NAME_SIZE), // PRODUCT_NAME
            0xa00a => dword(on_gpu(WAVES_PER_UNIT)),       // MAX_WAVES_PER_CU
            0xa00b => dword(on_gpu(if target.has(Feature::WorkgroupProcessors) { 2 } else { 4 })), // NUM_SIMDS_PER_CU
            0xa00c | 0xa00d | 0xa111 => dword(on_gpu(1)),  // NUM_SHADER_ENGINES, NUM_SHADER_ARRAYS_PER_SE, NUM_XCC
            0xa00e => answer([0u64; 2]),                   // HDP_FLUSH
            0xa010 => answer(is_gpu),                      // COOPERATIVE_QUEUES
            0xa011 => padded(either("CPU-XX", "GPU-XX"), UUID_SIZE), // UUID: there is none
            0xa013 => answer(!is_gpu),                     // SVM_DIRECT_HOST_ACCESS
            0xa015 => answer(runtime.allocations.available()), // MEMORY_AVAIL
            0xa016 => answer(clock::FREQUENCY),            // TIMESTAMP_FREQUENCY
            0xa107..=0xa109 | 0xa112 => dword(0), // ASIC_FAMILY_ID, UCODE_VERSION, SDMA_UCODE_VERSION, DRIVER_UID
            0xa10a => dword(on_gpu(2)),           // NUM_SDMA_ENG
            0xa10b | 0xa110 => dword(0),          // NUM_SDMA_XGMI_ENG, IOMMU_SUPPORT
            0xa113 => answer(if is_gpu { Self::Cpu as u64 } else { 0 }), // NEAREST_CPU
            0xa114 | 0xa115 => answer([0u8; 8]),  // MEMORY_PROPERTIES, AQL_EXTENSIONS
            _ => NO_SUCH_ATTRIBUTE,
        }
    }

    /// Programs tune themselves by it, so it is a usual size and not zero.
    fn cache_size(self) -> u32 {
        if self == Self::Gpu { 16 << 10 } else { 32 << 10 }
    }

    /// Each agent has one cache, whose handle is its own.
    pub fn cache_info(self, attribute: u32) -> Answer {
        const NAME: &str = "L1";
        match attribute {
            0 => dword(NAME.len() as u32), // NAME_LENGTH
            1 => Ok(NAME.into()),          // NAME
            2 => answer(1u8),              // LEVEL
            3 => dword(self.cache_size()), // SIZE
            _ => NO_SUCH_ATTRIBUTE,
        }
    }
}

/// HIP takes its limits on pitched memory from these. The header says `size_t`, but HIP has room for only 32 bits.
pub fn image_limit(attribute: u32) -> Answer {
    const SIDE: u32 = 16384;
    const DEPTH: u32 = 8192;
    match attribute {
        0x3000 | 0x3001 => dword(SIDE),        // 1D_MAX_ELEMENTS, 1DA_MAX_ELEMENTS
        0x3002 => dword(1 << 27),              // 1DB_MAX_ELEMENTS
        0x3003..=0x3006 => answer([SIDE; 2]),  // 2D_MAX_ELEMENTS to 2DADEPTH_MAX_ELEMENTS
        0x3007 => answer([SIDE, SIDE, DEPTH]), // 3D_MAX_ELEMENTS
        0x3008 => dword(DEPTH),                // ARRAY_MAX_LAYERS
        0x3009 => dword(128),                  // MAX_IMAGE_RD_HANDLES
        0x300a => dword(64),                   // MAX_IMAGE_RORW_HANDLES
        0x300b => dword(16),                   // MAX_SAMPLER_HANDLERS
        0x300c => dword(256),                  // LINEAR_ROW_PITCH_ALIGNMENT
        _ => NO_SUCH_ATTRIBUTE,
    }
}
