; test: run
; targets: gfx1201
; The workgroup's ids take no SGPRs, so its size in waves comes straight after the user's. `ttmp8` has the wave's
; number and says that `ttmp7` is set, in which z is 0 since the kernel asks only for y.
; The last wave of each workgroup at (1, 2) adds those three to the buffer, and there are two such workgroups.
; run: --grid 2,3,2 --block 96 --arg zeros:u32:3 --expect 0=list:u32:6,4,0x88000000
kernel:
    s_and_b32 s4, ttmp7, 0xffff
    s_bfe_u32 s5, ttmp8, 5 << 16 | 25
    s_add_co_u32 s4, s4, s5
    s_add_co_u32 s4, s4, ttmp9
    s_cmp_eq_u32 s4, 5
    s_cbranch_scc0 end
    s_load_b64 s[0:1], s[0:1], 0
    s_wait_kmcnt 0
    s_mov_b32 exec_lo, 1
    v_mov_b32 v0, 0
    at = 0
.irp register, s2, ttmp7, ttmp8
    v_mov_b32 v1, \register
    global_atomic_add_u32 v0, v1, s[0:1] offset:at
    at = at + 4
.endr
end:
    s_endpgm
.rodata
.amdhsa_kernel kernel
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_y 1
    .amdhsa_system_sgpr_workgroup_info 1
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
