; test: run
; targets: gfx908 gfx90a gfx950
; The moves to and from AGPRs are indexed as others are, and the checks know which registers they reach.
; run: --grid 1 --block 1 --arg zeros:u32:1 --expect 0=list:u32:11 --translate never
; run: --grid 1 --block 1 --arg zeros:u32:1 --expect 0=list:u32:11 --translate always
; run: --grid 1 --block 1 --arg zeros:u32:1 --expect 0=list:u32:11 --check
    v_accvgpr_write_b32 a0, 10
    s_mov_b32 s4, 5
    s_set_gpr_idx_on s4, gpr_idx(DST)
    v_accvgpr_write_b32 a0, 11
    s_set_gpr_idx_off
    s_mov_b32 s4, 3
    s_nop 4
    s_set_gpr_idx_on s4, gpr_idx(SRC0)
    v_accvgpr_read_b32 v2, a2
    s_set_gpr_idx_off
    s_nop 4
    global_store_dword v0, v2, s[0:1]
    s_endpgm
