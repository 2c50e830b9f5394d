; test: run
; targets: gfx1030 gfx1100
; Each wave adds the square of its number of lanes, so 100 work-items give 3 * 32^2 + 4^2 or 64^2 + 36^2.
; run: --grid 1 --block 100 --arg zeros:u32:1 --expect 0=list:u32:3088
; run: --grid 1 --block 100 --arg zeros:u32:1 --expect 0=list:u32:5392 --wave64
    s_bcnt1_i32_b64 s4, exec
    v_mov_b32 v0, 0
    v_mov_b32 v1, s4
    global_atomic_add v0, v1, s[0:1]
    s_endpgm
