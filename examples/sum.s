; Adds up an array. Each workgroup of 256 folds its part in LDS, then adds the result to the total with an atomic.
;
;   wavesmith run examples/sum.s --grid 40 --block 256 --arg range:u32:10240 --arg zeros:u32:1 --print total --expect total=list:u32:52423680

.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"

; The lower `half` work-items each add in the value that is `half` places above theirs.
.macro fold half
    ds_write_b32 v1, v2
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_cmpx_gt_u32 \half, v0
    ds_read_b32 v3, v1 offset:4 * \half
    s_waitcnt lgkmcnt(0)
    v_add_nc_u32 v2, v2, v3
.endm

.text
.globl sum
.p2align 8
.type sum,@function
sum:
    s_load_dwordx4 s[4:7], s[0:1], 0        ; values and total
    v_lshlrev_b32 v1, 2, v0
    v_lshl_add_u32 v2, s2, 10, v1
    s_waitcnt lgkmcnt(0)
    global_load_dword v2, v2, s[4:5]
    s_waitcnt vmcnt(0)
    .irp half, 128, 64, 32, 16, 8, 4, 2, 1
        fold \half
    .endr
    global_atomic_add v1, v2, s[6:7]        ; only work-item 0 is left, and its v1 is 0
    s_endpgm
.size sum, . - sum

.rodata
.p2align 6
.amdhsa_kernel sum
    .amdhsa_kernarg_size 16
    .amdhsa_group_segment_fixed_size 4 * 256
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
    .amdhsa_wavefront_size32 1
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: sum
    .symbol: sum.kd
    .args:
      - {.name: values, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.name: total, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
    .reqd_workgroup_size: [256, 1, 1]
    .max_flat_workgroup_size: 256
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 8
    .vgpr_count: 4
...
.end_amdgpu_metadata
