; test: run
; targets: gfx900 gfx1030
; The second argument goes to the mode register. The results are 1 + 2^-24, its negative, half the least normal f32, and
; the least f32 denormal times 2^24.
; Nearest, with denormals:
; run: --grid 1 --block 1 --arg zeros:u32:4 --arg u32:0xf0 --expect 0=list:u32:0x3f800000,0xbf800000,0x400000,0x1000000
; Up, flushing results:
; run: --grid 1 --block 1 --arg zeros:u32:4 --arg u32:0x11 --expect 0=list:u32:0x3f800001,0xbf800000,0,0x1000000
; Down, flushing sources:
; run: --grid 1 --block 1 --arg zeros:u32:4 --arg u32:0x22 --expect 0=list:u32:0x3f800000,0xbf800001,0x400000,0
    v_mov_b32 v1, 0x33800000
    v_mov_b32 v2, 0x00800000
    v_mov_b32 v3, 1
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 8), s2
    v_add_f32 v4, 1.0, v1
    v_sub_f32 v5, -1.0, v1
    v_mul_f32 v6, 0.5, v2
    v_mul_f32 v7, 0x4b800000, v3
    global_store_dwordx4 v0, v[4:7], s[0:1]
    s_endpgm
