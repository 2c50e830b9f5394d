"""Asks which GPU is there, as build systems and frameworks do, and then builds and runs a program for the answer."""

import os
import re
import sys
from glob import glob
from pathlib import Path

import kit

SOURCE = """#include <hip/hip_runtime.h>
__global__ void answer(int *x) { *x = 42; }
int main() {
    int *x;
    if (hipMallocManaged(&x, sizeof *x) != hipSuccess) return 1;
    answer<<<1, 1>>>(x);
    return hipDeviceSynchronize() != hipSuccess || *x != 42;
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.21)
project(answer HIP)
enable_testing()
add_executable(answer answer.hip)
add_test(answer answer)
"""


def topology() -> str:
    """The kernel driver's files, which AMD's installers and management libraries read."""
    text = "".join(Path(path).read_text() for path in glob("/sys/class/kfd/kfd/topology/nodes/*/properties"))
    versions = map(int, re.findall(r"^gfx_target_version ([1-9]\d*)", text, re.MULTILINE))
    return " ".join(f"gfx{it // 10000}{it // 100 % 100:x}{it % 100:x}" for it in versions)


del os.environ["ROCM_PATH"]  # Debian's own tools know where everything is
Path("answer.hip").write_text(SOURCE)
if kit.VARIANT == "cmake":  # nothing names the target
    Path("CMakeLists.txt").write_text(PROJECT)
    kit.run("sh", "-c", "cmake -B build && make -C build && ctest --test-dir build --no-tests=error")
    sys.exit()
commands = {"amdgpu-arch": "amdgpu-arch", "enumerator": "rocm_agent_enumerator", "amd-smi": "amd-smi static --asic"}
answer = topology() if kit.VARIANT == "sysfs" else kit.run(*commands[kit.VARIANT].split())
if kit.TARGET not in re.findall(r"gfx\w+", answer):
    sys.exit(f"{kit.VARIANT} does not find {kit.TARGET}, but says {answer!r}")
kit.run("hipcc", f"--offload-arch={kit.TARGET}", "answer.hip", "-o", "answer")
kit.run("./answer")
