; test: run
; targets: gfx900
; A 64-bit or 128-bit atomic load or store is compiled to a plain one. Workgroups on two threads keep writing values whose
; dwords are equal to the same places, and set a bit in the second argument for each way in which they read unequal ones.
; run: --grid 64 --block 64 --jobs 2 --translate never --arg zeros:u32:2048 --arg zeros:u32:1 --expect 1=list:u32:0
; run: --grid 64 --block 64 --jobs 2 --translate always --arg zeros:u32:2048 --arg zeros:u32:1 --expect 1=list:u32:0
.macro exchange bit, store, load, last
    \store
    \load glc
    s_waitcnt vmcnt(0)
    v_cmp_ne_u32 vcc, v8, \last
    v_cndmask_b32 v12, 0, \bit, vcc
    v_or_b32 v3, v3, v12
.endm
    s_mov_b64 s[8:9], s[0:1]
    s_or_b32 s9, s9, 8 << 16 ; a stride
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0x20000
    s_mov_b32 s12, 0
    v_lshlrev_b32 v1, 4, v0
    v_mov_b32 v2, 0
    v_mov_b32 v3, 0
again:
    .irp data, v4, v5, v6, v7
        v_mov_b32 \data, s12
    .endr
    exchange 1, "global_store_dwordx2 v1, v[4:5], s[0:1] offset:1024", "global_load_dwordx2 v[8:9], v1, s[0:1] offset:1024", v9
    exchange 2, "global_store_dwordx4 v1, v[4:7], s[0:1] offset:2048", "global_load_dwordx4 v[8:11], v1, s[0:1] offset:2048", v11
    exchange 4, "global_store_dwordx2 v2, v[4:5], s[0:1] offset:3072", "global_load_dwordx2 v[8:9], v2, s[0:1] offset:3072", v9
    exchange 8, "buffer_store_dwordx2 v[4:5], v0, s[8:11], 0 idxen", "buffer_load_dwordx2 v[8:9], v0, s[8:11], 0 idxen", v9
    s_add_u32 s12, s12, 1
    s_cmp_lt_u32 s12, 200
    s_cbranch_scc1 again
    global_atomic_or v2, v3, s[2:3]
    s_endpgm
