//! The machine that a program finds: the driver's files, each GPU's properties, and several GPUs.

use std::fs;
use std::os::fd::AsRawFd;

use crate::common::wavesmith;
use crate::hsa::*;
use crate::{NUMBER, assert_says, exec, exec_with};

const COMPUTE_UNIT_COUNT: u64 = 0xa002;
const BDFID: u64 = 0xa006;
const MAX_WAVES_PER_CU: u64 = 0xa00a;

fn property(node: u32, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/sys/class/kfd/kfd/topology/nodes/{node}/properties")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap().parse().unwrap()
}

fn isa_names(agent: u64) -> Vec<String> {
    let name = |isa| {
        let mut name = [0u8; 128];
        ok("hsa_isa_get_info_alt", &[isa, 1, name.as_mut_ptr() as u64]);
        std::ffi::CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap().replace("amdgcn-amd-amdhsa--", "")
    };
    list("hsa_agent_iterate_isas", &[agent]).into_iter().map(name).collect()
}

#[test]
fn the_drivers_files_agree_with_the_runtime() {
    exec_with("--mcpu gfx90a --gpus 2", &[], 0, || {
        assert_eq!(fs::read_to_string("/sys/module/amdgpu/initstate").unwrap(), "live\n");
        assert_eq!(fs::read_dir("/sys/class/kfd/kfd/topology/nodes/").unwrap().count(), 3);
        fs::File::options().read(true).write(true).open("/dev/kfd").unwrap();
        for (node, agent) in (1..).zip(gpu_agents()) {
            assert_eq!(property(node, "gfx_target_version"), 90010);
            // An MI210 has 104 compute units of four SIMDs.
            assert_eq!((property(node, "simd_count"), agent_info(agent, COMPUTE_UNIT_COUNT)), (416, 104));
            assert_eq!(property(node, "location_id"), agent_info(agent, BDFID));
            let bus = agent_info(agent, BDFID) >> 8;
            let device =
                fs::canonicalize(format!("/sys/class/drm/renderD{}/device", property(node, "drm_render_minor")));
            assert_eq!(
                device.unwrap().to_str().unwrap(),
                format!("/sys/devices/pci0000:{bus:02x}/0000:{bus:02x}:00.0")
            );
            assert_eq!(
                fs::read_to_string(format!("/sys/bus/pci/devices/0000:{bus:02x}:00.0/vendor")).unwrap(),
                "0x1002\n"
            );
        }
    });
}

#[test]
fn a_shell_finds_the_gpu_and_other_files_are_as_before() {
    let script = "cat /sys/class/kfd/kfd/topology/nodes/*/properties | grep gfx_target; \
                  test -e /sys/class/kfdx || test -e /dev/kfd0 || cat /sys/devices/system/cpu/possible";
    let stdout = wavesmith("exec --mcpu gfx1201 -- sh -c").arg(script).succeeds().stdout;
    let cpus = fs::read_to_string("/sys/devices/system/cpu/possible").unwrap();
    assert_eq!(stdout, format!("gfx_target_version 0\ngfx_target_version 120001\n{cpus}"));
}

#[test]
fn a_gpu_is_a_real_chip_of_the_size_that_was_asked_for() {
    exec_with("--mcpu gfx942 --compute-units 40", &[], 0, || {
        let agent = gpu_agents()[0];
        assert_eq!([COMPUTE_UNIT_COUNT, MAX_WAVES_PER_CU].map(|it| agent_info(agent, it)), [40, 32]);
        assert_eq!(property(1, "simd_count"), 160);
        let mut caches = [0u32; 4];
        ok("hsa_agent_get_info", &[agent, 18, caches.as_mut_ptr() as u64]);
        assert_eq!(caches, [32 << 10, 4 << 20, 256 << 20, 0]);
        assert_eq!(isa_names(agent), ["gfx942:sramecc+:xnack-", "gfx9-4-generic:sramecc+:xnack-"]);

        let (queue, mut mask) = (get("hsa_queue_create", &[agent, 64, 0, 0, 0, 0, 0]), [0u32; 3]);
        ok("hsa_amd_queue_cu_get_mask", &[queue, 96, mask.as_mut_ptr() as u64]);
        assert_eq!(mask, [u32::MAX, 0xff, 0]);
    });
    wavesmith("exec --mcpu gfx1100 --compute-units 3 -- true").exits(2);
    wavesmith("exec --gpus 0 -- true").exits(2);
}

#[test]
fn the_environment_hides_gpus_and_turns_xnack_on() {
    exec_with("--mcpu gfx90a --gpus 3", &[("ROCR_VISIBLE_DEVICES", "2,0"), ("HSA_XNACK", "1")], 0, || {
        let agents = gpu_agents();
        let addresses: Vec<_> = agents.iter().map(|&agent| agent_info(agent, BDFID)).collect();
        assert_eq!(addresses, [3, 1].map(|node| property(node, "location_id")));
        assert_eq!(isa_names(agents[0]), ["gfx90a:sramecc+:xnack+"]);
    });
}

#[test]
fn a_peer_reaches_memory_only_once_it_is_allowed_to() {
    let (outcome, folder) = exec("--gpus 2 --stats counts.json", 0, || {
        let [first, second] = [0, 1].map(Gpu::at);
        let [open, closed] = [16; 2].map(|size| first.allocate(size));
        second.allow(open);
        second.run(NUMBER, 4, [open, 0]);
        first.run(NUMBER, 1, [open, 0]);
        assert_eq!(read(open), [0, 1, 2, 3]);

        let (copy, done) = (second.allocate(16), signal(1));
        let copy_to =
            |from| status("hsa_amd_memory_async_copy", &[copy, second.agent, from, first.agent, 16, 0, 0, done]);
        assert_eq!([closed, open].map(copy_to), [INVALID_ARGUMENT, 0]);
        assert_eq!((wait(done, EQUAL, 0), read(copy)), (0, [0, 1, 2, 3]));
        second.faults(NUMBER, 4, [closed, 0]);
    });
    assert_says(
        &outcome.stderr,
        &["without access", "on GPU 0, which GPU 1 was never allowed to reach", "a copy uses"],
    );
    let counts: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("counts.json")).unwrap()).unwrap();
    let mut rows: Vec<_> =
        counts["kernels"].as_array().unwrap().iter().map(|it| format!("{} {}", it["gpu"], it["dispatches"])).collect();
    rows.sort();
    assert_eq!(rows, ["0 1", "1 2"]);
}

#[test]
fn a_finding_names_its_gpu() {
    let (outcome, _) = exec("--gpus 2 --check --json", 1, || {
        let gpu = Gpu::at(1);
        gpu.run(NUMBER, 11, [gpu.allocate(40), 0]);
    });
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["findings"][0]["gpus"], serde_json::json!([1]));
}

#[test]
fn every_handler_hears_of_a_fault() {
    extern "C" fn count(_event: u64, signal: u64) -> u32 {
        call("hsa_signal_add_relaxed", &[signal, 1]);
        0
    }
    exec("", 0, || {
        let (gpu, heard) = (Gpu::open(), signal(0));
        for _ in 0..2 {
            ok("hsa_amd_register_system_event_handler", &[count as *const () as u64, heard]);
        }
        gpu.faults(NUMBER, 1, [0, 0]);
        assert_eq!(load(heard), 2);
    });
}

#[test]
fn a_render_node_names_its_driver_and_its_chip() {
    exec_with("--mcpu gfx1100", &[], 0, || {
        let path = format!("/dev/dri/renderD{}", property(1, "drm_render_minor"));
        let node = fs::File::options().read(true).write(true).open(path).unwrap();
        // SAFETY: each argument is laid out as `drm.h` and `amdgpu_drm.h` have it.
        let ask =
            |request, argument: &mut [u64]| unsafe { libc::ioctl(node.as_raw_fd(), request, argument.as_mut_ptr()) };
        let (mut name, mut device) = ([0u8; 6], [0u32; 13]);
        assert_eq!(ask(0xc040_6400, &mut [0, 0, 6, name.as_mut_ptr() as u64, 0, 0, 0, 0]), 0);
        assert_eq!(ask(0x4020_6445, &mut [device.as_mut_ptr() as u64, 52 | 0x16 << 32, 0, 0]), 0);
        assert_eq!((&name, device[0], device[12]), (b"amdgpu", 0x744c, 96));
        assert_eq!(ask(0x4020_6445, &mut [device.as_mut_ptr() as u64, 52 | 0x1d << 32, 0, 0]), -1);
    });
}
