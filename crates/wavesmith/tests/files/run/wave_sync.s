; test: run
; targets: gfx900 gfx90a
; Twenty workgroups on one thread meet at a global barrier. After it, each sees that all have counted themselves.
; run: --grid 20 --block 1 --jobs 1 --arg zeros:u32:1 --arg zeros:u32:20 --expect 1=range:u32:20:20:0
    v_mov_b32 v2, 19
    s_mov_b32 m0, 0
    s_cmp_eq_u32 s4, 0
    s_cbranch_scc0 count
    ds_gws_init v2 gds
count:
    v_mov_b32 v1, 1
    global_atomic_add v0, v1, s[0:1]
    ds_gws_barrier v2 gds
    global_load_dword v1, v0, s[0:1] glc
    v_lshlrev_b32 v0, 2, s4
    s_waitcnt vmcnt(0)
    global_store_dword v0, v1, s[2:3]
    s_endpgm
