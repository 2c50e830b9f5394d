; test: run
; targets: gfx942 gfx950 gfx1151-w64
; A wave starts with the packet's address, its workgroup's ids and its own number in the trap handler's registers.
; The last wave of the last workgroup stores the packet's width of a workgroup, and then those.
; run: --grid 2,3,4 --block 128 --arg zeros:u32:5 --expect 0=list:u32:128,1,2,3,1
kernel:
    s_add_u32 s4, ttmp8, ttmp9
    s_add_u32 s4, s4, ttmp10
    s_add_u32 s4, s4, ttmp11
    s_cmp_eq_u32 s4, 7
    s_cbranch_scc0 end
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_load_dword s4, ttmp[6:7], 4
    s_waitcnt lgkmcnt(0)
    s_and_b32 s4, s4, 0xffff
    v_mov_b32 v0, 0
    at = 0
.irp register, s4, ttmp8, ttmp9, ttmp10, ttmp11
    v_mov_b32 v1, \register
    global_store_dword v0, v1, s[0:1] offset:at
    at = at + 4
.endr
end:
    s_endpgm
.rodata
.macro descriptor setting:vararg
.amdhsa_kernel kernel
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
    \setting
.end_amdhsa_kernel
.endm
.if .amdgcn.gfx_generation_number == 9
    descriptor .amdhsa_accum_offset 4
.else
    descriptor .amdhsa_wavefront_size32 0
.endif
