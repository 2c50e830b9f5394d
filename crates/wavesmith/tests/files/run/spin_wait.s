; test: run
; targets: gfx900
; Four workgroups each count themselves in, and spin until all have. One thread must keep all four going.
; run: --grid 4 --block 1 --jobs 1 --arg zeros:u32:1 --expect 0=list:u32:4
; run: --grid 4 --block 1 --jobs 3 --arg zeros:u32:1 --expect 0=list:u32:4
; With three, the fourth never comes.
; run: --grid 3 --block 1 --max-steps 10000 --arg zeros:u32:1
; status: 3
; says: reached the limit of 10000 steps
    v_mov_b32 v1, 1
    global_atomic_add v0, v1, s[0:1]
again:
    global_load_dword v1, v0, s[0:1] glc
    s_waitcnt vmcnt(0)
    v_cmp_gt_u32 vcc, 4, v1
    s_cbranch_vccnz again
    s_endpgm
