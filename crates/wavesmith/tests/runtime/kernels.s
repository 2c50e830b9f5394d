; Each kernel takes two pointers, and finds them in s[4:5] and s[6:7].
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"

.macro kernel name
    .rodata
    .p2align 6
    .amdhsa_kernel \name
        .amdhsa_kernarg_size 16
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 8
        .amdhsa_next_free_sgpr 16
    .end_amdhsa_kernel
    .text
    .globl \name
    .p2align 8
    .type \name,@function
\name:
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_mov_b32 v1, 0
    s_waitcnt lgkmcnt(0)
.endm

; Adds 1 to the first signal again and again, until the second is no longer 0. A signal's value is 8 bytes in.
kernel count
    v_mov_b32 v2, 1
    v_mov_b32 v3, 0
.Lagain:
    global_atomic_add_x2 v1, v[2:3], s[4:5] offset:8
    global_load_dword v4, v1, s[6:7] offset:8 glc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v4
    s_cbranch_vccnz .Lagain
    s_endpgm

; The same, and then stores how often it has added in the first word of the first.
kernel tally
    v_mov_b32 v2, 1
    v_mov_b32 v5, 0
.Lmore:
    global_atomic_add v1, v2, s[4:5] offset:8
    v_add_u32 v5, 1, v5
    global_load_dword v4, v1, s[6:7] offset:8 glc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v4
    s_cbranch_vccnz .Lmore
    global_store_dword v1, v5, s[4:5]
    s_endpgm

; first[id] = id
kernel _Z6numberPjS_
    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5]
    s_endpgm

; second[id] = (*first)[id] + step
kernel follow
    s_getpc_b64 s[10:11]
    s_add_u32 s10, s10, step@rel32@lo + 4
    s_addc_u32 s11, s11, step@rel32@hi + 12
    s_load_dwordx2 s[8:9], s[4:5], 0
    s_load_dword s12, s[10:11], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v2, v1, s[8:9]
    s_waitcnt vmcnt(0)
    v_add_u32 v2, s12, v2
    global_store_dword v1, v2, s[6:7]
    s_endpgm

; second[id] = first[id]
kernel copy
    v_lshlrev_b32 v1, 2, v0
    global_load_dword v2, v1, s[4:5]
    s_waitcnt vmcnt(0)
    v_mov_b32 v3, v2
    global_store_dword v1, v3, s[6:7]
    s_endpgm

; second[id] += first[id]
kernel accumulate
    v_lshlrev_b32 v1, 2, v0
    global_load_dword v2, v1, s[4:5]
    global_load_dword v3, v1, s[6:7]
    s_waitcnt vmcnt(0)
    v_add_u32 v3, v2, v3
    global_store_dword v1, v3, s[6:7]
    s_endpgm

; second[first[id]] = 0
kernel scatter
    v_lshlrev_b32 v2, 2, v0
    global_load_dword v2, v2, s[4:5]
    s_waitcnt vmcnt(0)
    v_lshlrev_b32 v2, 2, v2
    global_store_dword v2, v1, s[6:7]
    s_endpgm

.data
.globl step
.protected step
.type step,@object
.p2align 2
step:
    .long 1
.size step, 4

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: follow
    .symbol: follow.kd
    .args:
      - {.name: table, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.name: out, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global, .type_name: uint*}
    .max_flat_workgroup_size: 64
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 16
    .vgpr_count: 8
...
.end_amdgpu_metadata
