//! Access rights, virtual memory, managed memory, and memory that processes share.

use std::process::Command;

use crate::hsa::*;
use crate::{NUMBER, assert_says, exec, exec_with};

const PAGE: u64 = 4096;
const READ: u64 = 1;
const READ_WRITE: u64 = 3;
const INVALID_ALLOCATION: u32 = 0x1003;
const READ_MOSTLY: u64 = 6;
const AGENT_ACCESSIBLE: u64 = 0x200;

fn reserve(pages: u64) -> u64 {
    let mut address = 0u64;
    ok("hsa_amd_vmem_address_reserve", &[&raw mut address as u64, pages * PAGE, 0, 0]);
    address
}

fn backing(gpu: &Gpu) -> u64 {
    get("hsa_amd_vmem_handle_create", &[gpu.pool, PAGE, 1, 0])
}

fn map(gpu: &Gpu, address: u64, backing: u64, rights: u64) {
    ok("hsa_amd_vmem_map", &[address, PAGE, 0, backing, 0]);
    ok("hsa_amd_vmem_set_access", &[address, PAGE, [rights, gpu.agent].as_ptr() as u64, 1]);
}

/// Host memory as HIP 6 takes it for `hipMallocManaged`.
fn managed(gpu: &Gpu, size: u64) -> u64 {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: it replaces nothing.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), size as usize, protection, flags, -1, 0) } as u64;
    ok("hsa_amd_svm_attributes_set", &[address, size, [AGENT_ACCESSIBLE, gpu.agent].as_ptr() as u64, 1]);
    address
}

fn svm_attribute(address: u64, size: u64, attribute: u64) -> u64 {
    let mut pair = [attribute, 0];
    ok("hsa_amd_svm_attributes_get", &[address, size, pair.as_mut_ptr() as u64, 1]);
    pair[1]
}

#[test]
fn a_host_pool_is_out_of_reach_until_access_is_allowed() {
    let (outcome, _) = exec("", 0, || {
        let gpu = Gpu::open();
        let pool = list("hsa_amd_agent_iterate_memory_pools", &[list("hsa_iterate_agents", &[])[0]])[0];
        let [open, closed] = [8; 2].map(|size| get("hsa_amd_memory_pool_allocate", &[pool, size, 0]));
        gpu.allow(open);
        gpu.run(NUMBER, 2, [open, 0]);
        assert_eq!(read(open), [0, 1]);
        gpu.faults(NUMBER, 2, [closed, 0]);
    });
    assert_says(
        &outcome.stderr,
        &["without access, at offset 0 of the host allocation", "hsa_amd_agents_allow_access"],
    );
}

#[test]
fn a_backing_shows_at_each_of_its_mappings_and_an_access_can_cross_them() {
    let (outcome, _) = exec("--check", 1, || {
        let (gpu, range) = (Gpu::open(), reserve(4));
        let [first, second] = [backing(&gpu), backing(&gpu)];
        for (page, backing) in (0..).zip([first, second, first]) {
            map(&gpu, range + page * PAGE, backing, READ_WRITE);
        }
        ok("hsa_amd_vmem_handle_release", &[first]);
        // The third lane's dword has two bytes on each side of the seam.
        gpu.run(NUMBER, 4, [range + 2 * PAGE - 10, 0]);
        assert_eq!(read(range + 2 * PAGE - 10), [0, 1, 2, 3]);
        assert_eq!(read(range + 2), [3]);

        assert_eq!(status("hsa_amd_vmem_map", &[range, PAGE, 0, second, 0]), INVALID_ARGUMENT);
        assert_eq!(status("hsa_amd_vmem_address_free", &[range, 4 * PAGE]), 0x100a);
        assert_eq!(status("hsa_amd_vmem_unmap", &[range, 4 * PAGE]), INVALID_ALLOCATION);
        ok("hsa_amd_vmem_unmap", &[range, 2 * PAGE]);
        assert_eq!(read(range + 2 * PAGE + 2), [3]);
        assert_eq!(status("hsa_memory_copy", &[gpu.allocate(8), range + 3 * PAGE - 4, 8]), INVALID_ARGUMENT);
        gpu.faults(NUMBER, 1, [range + PAGE, 0]);
    });
    assert_says(&outcome.stderr, &["at offset 4096 of the reserved range", "where nothing is mapped"]);
}

#[test]
fn a_mapping_has_only_the_rights_that_it_was_given() {
    let (outcome, _) = exec("", 0, || {
        let (gpu, range) = (Gpu::open(), reserve(2));
        map(&gpu, range, backing(&gpu), READ);
        ok("hsa_amd_vmem_map", &[range + PAGE, PAGE, 0, backing(&gpu), 0]);
        gpu.run("follow.kd", 1, [gpu.table_of(range), gpu.allocate(4)]);
        gpu.faults(NUMBER, 1, [range, 0]);
        Gpu::open().faults(NUMBER, 1, [range + PAGE, 0]);
    });
    assert_says(&outcome.stderr, &["writes to read-only memory", "see `hipMemSetAccess`"]);
}

#[test]
fn backings_take_none_of_the_programs_descriptors() {
    exec("", 0, || {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the calls only use `limit`.
        unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 64, ..limit });
        }
        let gpu = Gpu::open();
        for _ in 0..200 {
            backing(&gpu);
        }
        std::fs::File::open("/dev/null").unwrap();
    });
}

#[test]
fn a_capture_has_every_piece_of_a_reserved_range() {
    let (_, folder) = exec("--capture saved", 0, || {
        let (gpu, range) = (Gpu::open(), reserve(2));
        map(&gpu, range, backing(&gpu), READ_WRITE);
        map(&gpu, range + PAGE, backing(&gpu), READ_WRITE);
        write(range + PAGE - 4, &[10u32, 20]);
        gpu.run("follow.kd", 2, [gpu.table_of(range + PAGE - 4), gpu.allocate(8)]);
    });
    let replay = crate::common::wavesmith("run saved/follow.1 --print out").in_folder(folder.path());
    assert_eq!(replay.succeeds().stdout, "out = [11, 21]\n");
}

#[test]
fn managed_memory_keeps_its_advice_and_its_size_until_it_is_unmapped() {
    let (outcome, _) = exec("--check", 1, || {
        let gpu = Gpu::open();
        let (size, done) = (PAGE + 8, signal(1));
        let address = managed(&gpu, size);
        ok("hsa_amd_svm_attributes_set", &[address, PAGE, [READ_MOSTLY, 1].as_ptr() as u64, 1]);
        assert_eq!([PAGE, size].map(|size| svm_attribute(address, size, READ_MOSTLY)), [1, 0]);
        ok("hsa_amd_svm_prefetch_async", &[address, size, gpu.agent, 0, 0, done]);
        assert_eq!((wait(done, EQUAL, 0), svm_attribute(address, size, 5)), (0, gpu.agent));
        gpu.run(NUMBER, 4, [address + PAGE - 4, 0]);
        assert_eq!(read(address + PAGE - 4), [0, 1, 2]);

        let table = gpu.table_of(address);
        // SAFETY: it was mapped above, and only the kernel uses it from here on.
        unsafe { libc::munmap(address as *mut _, size as usize) };
        assert_eq!(svm_attribute(address, PAGE, READ_MOSTLY), 0);
        gpu.faults("follow.kd", 1, [table, table]);
    });
    assert_says(
        &outcome.stderr,
        &["at offset 4104 of the managed memory", "which has 4104 bytes", "reads 4 bytes out of"],
    );
}

#[test]
fn with_xnack_a_kernel_reaches_what_the_program_can() {
    static CONSTANT: [u32; 2] = [10, 20];
    let (outcome, _) = exec_with("--mcpu gfx900 --gpus 2", &[("HSA_XNACK", "1")], 0, || {
        let (gpu, mut on_heap, on_stack) = (Gpu::open(), vec![0u32; 2], [CONSTANT.as_ptr() as u64]);
        let heap = on_heap.as_mut_ptr() as u64;
        gpu.run("follow.kd", 2, [on_stack.as_ptr() as u64, heap]);
        assert_eq!(read(heap), [11, 21]);
        gpu.faults(NUMBER, 1, [on_stack[0], 0]);
        Gpu::at(1).faults(NUMBER, 1, [gpu.allocate(4), 0]);
    });
    assert_says(&outcome.stderr, &["writes to read-only memory", "GPU 1 was never allowed"]);
}

/// Runs this test again in another process, which finds the handles in its environment.
fn in_another_process(handles: &[[u64; 4]]) -> std::process::Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(std::env::args().skip(1)).env("HANDLES", serde_json::to_string(handles).unwrap()).spawn().unwrap()
}

fn inherited_handles() -> Option<Vec<[u64; 4]>> {
    serde_json::from_str(&std::env::var("HANDLES").ok()?).ok()
}

#[test]
fn processes_share_memory_and_signals() {
    let (outcome, _) = exec("", 0, || {
        let gpu = Gpu::open();
        if let Some(handles) = inherited_handles() {
            let attach = |handle: &[u64; 4]| [handle.as_ptr() as u64, 16, 0, 0];
            let memory = get("hsa_amd_ipc_memory_attach", &attach(&handles[0]));
            gpu.run("follow.kd", 2, [gpu.table_of(memory), memory + 8]);
            ok("hsa_amd_ipc_memory_detach", &[memory]);
            let stale = [&attach(&handles[2])[..], &[gpu.allocate(8)]].concat();
            assert_eq!(status("hsa_amd_ipc_memory_attach", &stale), INVALID_ARGUMENT);
            return store(get("hsa_amd_ipc_signal_attach", &[handles[1].as_ptr() as u64]), 0);
        }
        let ([memory, freed], done) =
            ([16; 2].map(|size| gpu.allocate(size)), get("hsa_amd_signal_create", &[1, 0, 0, 2]));
        write(memory, &[10u32, 20]);
        let mut handles = [[0u64; 4]; 3];
        ok("hsa_amd_ipc_memory_create", &[freed, 16, &raw mut handles[2] as u64]);
        ok("hsa_amd_memory_pool_free", &[freed]);
        ok("hsa_amd_ipc_memory_create", &[memory, 16, &raw mut handles[0] as u64]);
        ok("hsa_amd_ipc_signal_create", &[done, &raw mut handles[1] as u64]);
        let mut other = in_another_process(&handles);
        assert_eq!((wait(done, EQUAL, 0), read(memory)), (0, [10, 20, 11, 21]));
        assert!(other.wait().unwrap().success());
    });
    assert_says(&outcome.stderr, &["it has freed the memory"]);
}

#[test]
fn sharing_memory_loses_nothing_that_a_running_kernel_writes() {
    exec("", 0, || {
        let (gpu, stop) = (Gpu::open(), signal(0));
        // The kernel takes this for a signal, and counts in its second word.
        let counter = gpu.allocate(4 << 20);
        write(counter + PAGE, &vec![1u8; (4 << 20) - PAGE as usize]);
        let done = gpu.dispatch("tally.kd", 1, [counter, stop]);
        while read(counter + 8) == [0] {}
        let mut handle = [0u64; 4];
        ok("hsa_amd_ipc_memory_create", &[counter, 4 << 20, handle.as_mut_ptr() as u64]);
        store(stop, 1);
        assert_eq!(wait(done, EQUAL, 0), 0);
        let [in_register, _, in_memory] = read(counter);
        assert_eq!(in_memory, in_register);
    });
}

#[test]
fn a_backing_is_shared_by_its_descriptor() {
    exec("", 0, || {
        let (gpu, range) = (Gpu::open(), reserve(2));
        let (first, mut descriptor) = (backing(&gpu), 0i32);
        map(&gpu, range, first, READ_WRITE);
        write(range, &[7u32]);
        ok("hsa_amd_vmem_export_shareable_handle", &[&raw mut descriptor as u64, first, 0]);
        ok("hsa_amd_vmem_handle_release", &[first]);
        ok("hsa_amd_vmem_unmap", &[range, PAGE]);
        map(&gpu, range + PAGE, get("hsa_amd_vmem_import_shareable_handle", &[descriptor as u64]), READ);
        assert_eq!(read(range + PAGE), [7]);
        assert_eq!(status("hsa_amd_vmem_import_shareable_handle", &[2, range]), 0x100d);
    });
}
