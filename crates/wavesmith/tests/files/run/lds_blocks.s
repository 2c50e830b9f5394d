; test: run
; targets: gfx803 gfx942 gfx1010 gfx1030 gfx1201
; LDS comes in blocks, of 512 bytes before RDNA2 and then of 1,024. The checks hold a kernel to what it asked for.
; run: --grid 1 --block 4 --lds 100 --arg zeros:u32:4 --expect 0=list:u32:7,7,0,0
; run: --grid 1 --block 1 --lds 100 --arg zeros:u32:4 --check
; status: 1
; says: of LDS, of which the workgroup has 100
.if .amdgcn.gfx_generation_number * 10 + .amdgcn.gfx_generation_minor < 103
    block = 512
.else
    block = 1024
.endif
    s_mov_b32 m0, -1
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, 7
    ds_write_b32 v1, v2 offset:block - 8
    ds_read_b32 v4, v1 offset:block - 8
    v_or_b32 v2, s0, v1
    v_mov_b32 v3, s1
    s_waitcnt lgkmcnt(0)
    flat_store_dword v[2:3], v4
    s_endpgm
