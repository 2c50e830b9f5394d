; test: run
; targets: gfx1201
; Only the first wave signals. Alone it goes on, and with another both wait for ever.
; run: --grid 1 --block 32 --arg zeros:u32:32 --expect 0=range:u32:32:1:0
; run: --grid 1 --block 64 --arg zeros:u32:64
; status: 1
; says: not all have signalled
; says: s_barrier_wait
    s_bfe_u32 s2, ttmp8, 5 << 16 | 25
    s_cbranch_scc1 wait
    s_barrier_signal_isfirst -1
    s_cselect_b32 s2, 1, 0
wait:
    s_barrier_wait -1
    v_lshlrev_b32 v0, 2, v0
    v_mov_b32 v1, s2
    global_store_b32 v0, v1, s[0:1]
    s_endpgm
