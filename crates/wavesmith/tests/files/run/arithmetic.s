; test: run
; targets: gfx1100
; RDNA3's dot product makes 2 * 2 - 1 * 1 a unit less than 3. Nobody has published its square roots of f64.
; run: --grid 1 --block 1 --arg zeros:u32:1 --expect 0=list:u32:1077936127
; run: --grid 1 --block 1 --arg zeros:u32:1 --expect 0=list:u32:1077936128 --arithmetic fast
; run: --grid 1 --block 1 --arg zeros:u32:1 --stats -
; says: "assumed":["f64-approximations"]
    v_mov_b32 v1, 0x3c004000
    v_mov_b32 v2, 0xbc004000
    v_dot2_f32_f16 v1, v1, v2, 0
    v_sqrt_f64 v[2:3], 2.0
    global_store_b32 v0, v1, s[0:1]
    s_endpgm
