; test: run
; targets: gfx900
; One kernel appends a record as OpenCL does. The other calls the host as HIP does, and waits for its answer.
; run: --kernel buffered --grid 1 --block 1
; says: answer: 42
; run: --kernel calling --grid 1 --block 1
; says: is 42
.macro kernel name
    .rodata
    .p2align 6
    .amdhsa_kernel \name
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 16
        .amdhsa_next_free_sgpr 16
    .end_amdhsa_kernel
    .text
    .p2align 8
\name:
    s_load_dwordx2 s[0:1], s[0:1], 0
.endm

.macro put base, offset, value
    v_mov_b32 v1, \value
    global_store_dword v0, v1, \base offset:\offset
.endm

kernel buffered
    put s[0:1], 0, 8
    put s[0:1], 8, 1
    put s[0:1], 12, 42
    s_endpgm

; It takes packet 0, whose pointer has a tag.
kernel calling
    s_load_dwordx4 s[4:7], s[0:1], 0
    put s[4:5], 8, 1
    put s[4:5], 16, 2
    put s[4:5], 20, 1
    put s[6:7], 0, (3 << 5 | 3)
    put s[6:7], 16, 0x25207369
    put s[6:7], 20, 0x0a64
    put s[6:7], 24, 42
    put s[0:1], 32, 0x100000
1:  s_sleep 1
    s_load_dword s2, s[4:5], 20 glc
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc0 1b
    s_endpgm

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.printf: ['1:1:4:answer\72 %d\n']
amdhsa.kernels:
  - {.name: buffered, .symbol: buffered.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .wavefront_size: 64,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 16, .vgpr_count: 16,
     .max_flat_workgroup_size: 64, .args: [{.offset: 0, .size: 8, .value_kind: hidden_printf_buffer}]}
  - {.name: calling, .symbol: calling.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .wavefront_size: 64,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 16, .vgpr_count: 16,
     .max_flat_workgroup_size: 64, .args: [{.offset: 0, .size: 8, .value_kind: hidden_hostcall_buffer}]}
.end_amdgpu_metadata
