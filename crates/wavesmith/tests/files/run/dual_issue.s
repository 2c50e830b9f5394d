; test: run
; targets: gfx1100
; Both halves read before either writes, and a 16-bit result leaves the other half of its register.
; run: --grid 1 --block 1 --arg zeros:u32:3 --expect 0=list:u32:2,1,0x00070009
    v_dual_mov_b32 v2, 1 :: v_dual_mov_b32 v3, 2
    v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2
    v_mov_b32 v4, 0x00050009
    v_add_nc_u16 v4.h, v4.h, v2.l
    global_store_b96 v0, v[2:4], s[0:1]
    s_endpgm
