; test: run
; targets: gfx900
; A kernel whose kind is `init` runs the global constructors, once and before any other.
; run: --kernel read --grid 2 --block 1 --arg zeros:u32:1 --expect 0=list:u32:42
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"

.macro kernel name
    .rodata
    .p2align 6
    .amdhsa_kernel \name
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 4
        .amdhsa_next_free_sgpr 8
    .end_amdhsa_kernel
    .text
    .p2align 8
\name:
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, seed@rel32@lo + 4
    s_addc_u32 s5, s5, seed@rel32@hi + 12
    global_load_dword v1, v0, s[4:5]
    s_waitcnt vmcnt(0)
.endm

kernel construct
    v_add_u32 v1, 40, v1
    global_store_dword v0, v1, s[4:5]
    s_endpgm

kernel read
    s_load_dwordx2 s[2:3], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    global_store_dword v0, v1, s[2:3]
    s_endpgm

.data
seed:
    .long 2

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: construct
    .symbol: construct.kd
    .kind: init
    .max_flat_workgroup_size: 64
    .kernarg_segment_size: 0
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 8
    .vgpr_count: 4
  - .name: read
    .symbol: read.kd
    .args: [{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]
    .max_flat_workgroup_size: 64
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 8
    .vgpr_count: 4
...
.end_amdgpu_metadata
