; test: run
; targets: gfx803 gfx900 gfx1030-w64
; Each work-item of a partial grid stores 100 * workgroup y + 10 * item y + item x at its place in a 3 by 3 array.
; run: --global 3,3 --block 3,2 --arg zeros:u32:3x3 --expect 0=list:u32:0,1,2,10,11,12,100,101,102
kernel:
    s_load_dwordx2 s[8:9], s[2:3], 0
    s_load_dword s10, s[0:1], 4             ; the packet has the workgroup's width and height
    s_waitcnt lgkmcnt(0)
    s_lshr_b32 s10, s10, 16
    s_mul_i32 s10, s10, s5
    s_mul_i32 s11, s5, 100
    v_mad_u32_u24 v2, v1, 10, v0
    v_mad_u32_u24 v2, v2, 1, s11
    v_mad_u32_u24 v1, v1, 1, s10
    v_mad_u32_u24 v0, v1, 3, v0
    v_mad_u64_u32 v[0:1], vcc, v0, 4, s[8:9]
    flat_store_dword v[0:1], v2
    s_endpgm
.rodata
.amdhsa_kernel kernel
    .amdhsa_user_sgpr_dispatch_ptr 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_y 1
    .amdhsa_system_vgpr_workitem_id 1
    .amdhsa_next_free_vgpr 3
    .amdhsa_next_free_sgpr 12
.end_amdhsa_kernel
