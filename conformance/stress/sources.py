"""The well-formed sources that the cases start from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
STORE = "  global_store_dword v1, v2, s[4:5]\n"
ATOMIC = "  global_atomic_add v1, v2, s[4:5]\n"
# The .text of kernel(STORE), from llvm-mc 22.
STORE_TEXT = bytes.fromhex("000106c000000000800102c008000000820002247fc08cbf06000468008070dc01020400000081bf")
ARGS = ("--arg", "out:out.npy:u32:64", "--arg", "u32:7")
LAUNCH = ("--grid", "1", "--block", "64")


def kernels(names: Sequence[str], body: Iterable[str], lds: int = 0, scratch: int = 0) -> Iterator[str]:
    """Kernels of (u32 *out, u32 n). The body starts with s[4:5] = out, s6 = n, v1 = 4 * id, v2 = id + n."""
    yield '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\n.amdhsa_code_object_version 5\n'
    for name in names:
        yield f"""\
.text
.globl {name}
.p2align 8
.type {name},@function
{name}:
  s_load_dwordx2 s[4:5], s[0:1], 0x0
  s_load_dword s6, s[0:1], 0x8
  v_lshlrev_b32 v1, 2, v0
  s_waitcnt lgkmcnt(0)
  v_add_u32 v2, s6, v0
"""
        yield from body
        yield f"""\
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 12
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 16
  .amdhsa_group_segment_fixed_size {lds}
  .amdhsa_private_segment_fixed_size {scratch}
  .amdhsa_system_sgpr_private_segment_wavefront_offset {int(scratch > 0)}
.end_amdhsa_kernel
"""
    yield ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n"
    for name in names:
        yield f"""\
  - .name: {name}
    .symbol: {name}.kd
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: {scratch}
    .wavefront_size: 64
    .max_flat_workgroup_size: 256
    .sgpr_count: 16
    .vgpr_count: 8
    .args:
      - {{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}}
      - {{.offset: 8, .size: 4, .value_kind: by_value}}
"""
    yield "...\n.end_amdgpu_metadata\n"


def kernel(body: str, lds: int = 0, scratch: int = 0) -> str:
    return "".join(kernels(["fill"], [body], lds, scratch))


def hsail(body: Iterable[str] = ()) -> Iterator[str]:
    head, tail = (HERE / "fill.hsail").read_text().split("    // BODY\n")
    yield head
    yield from body
    yield tail


def translate(command: str, source: str) -> list[str]:
    return [command, source, "--mcpu", "gfx900", "-o", "out.hsaco"]
