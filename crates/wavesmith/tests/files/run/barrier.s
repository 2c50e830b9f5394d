; test: run
; targets: gfx900 gfx90a gfx1030
; Waves swap values through LDS. The last work-item reads past its end, which gives 0.
; run: --grid 3 --block 257 --lds 1024 --arg range:u32:257 --expect 0=range:i32:257:256:-1
    v_lshlrev_b32 v1, 2, v0
    v_mad_u32_u24 v2, v0, 1, 1
    ds_write_b32 v1, v2
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_xor_b32 v3, 1020, v1
    ds_read_b32 v2, v3
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v2, s[0:1]
    s_endpgm
