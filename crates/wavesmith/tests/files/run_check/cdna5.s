; test: run-check
; targets: gfx1250
; launch: --grid 1 --block 32
; Asynchronous copies have a counter of their own.
    global_load_async_to_lds_b32 v1, v1, s[2:3]
    global_load_async_to_lds_b32 v1, v1, s[2:3] offset:128
    s_wait_loadcnt 0
    s_wait_asynccnt 1
    ds_load_b32 v2, v1
    ds_load_b32 v3, v1 offset:128               ; finding: lds-before-wait

; launch: --grid 1 --block 32
; What a copy is still reading may be read, but not written.
    ds_store_b32 v1, v0
    s_wait_dscnt 0
    global_store_async_from_lds_b32 v1, v1, s[0:1]
    ds_load_b32 v2, v1
    ds_store_b32 v1, v1                         ; finding: lds-before-wait

; launch: --grid 1 --block 32
; The tensor mover has another. This tile is a row of 32 dwords.
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]
    s_wait_asynccnt 0
    ds_load_b32 v2, v1                          ; finding: lds-before-wait

; launch: --grid 1 --block 32
; The same with zeros in the instruction's unused fields.
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    .long 0xd0310000, 0, 0x7c7c0c08
    ds_load_b32 v2, v1                          ; finding: lds-before-wait

; launch: --grid 1 --block 64
; Each wave waits for its own copy, but nothing orders one's read after the other's copy.
    s_bfe_u32 s5, ttmp8, 5 << 16 | 25
    s_mov_b32 s8, 1
    s_lshl_b32 s9, s5, 7
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]
    s_wait_tensorcnt 0
    ds_load_b32 v2, v1
    s_cmp_eq_u32 s5, 0
    s_cbranch_scc1 1f
    v_xor_b32 v3, 128, v1
    ds_load_b32 v4, v3                          ; finding: lds-race
1:

; launch: --grid 1 --block 32
; `v2` has been written, and `v258` has not.
    v_mov_b32 v2, 0
    s_set_vgpr_msb 4
    global_store_b32 v1, v2, s[0:1]             ; finding: uninitialized-store

; launch: --grid 1 --block 32
; A copy out of LDS is not in order with the wave's stores to it.
    ds_store_b32 v1, v0
    global_store_async_from_lds_b32 v1, v1, s[0:1] ; finding: lds-before-wait

; launch: --grid 1 --block 32
; Nor is the tensor mover with an asynchronous copy.
    ds_store_b32 v1, v0
    s_wait_dscnt 0
    global_store_async_from_lds_b32 v1, v1, s[0:1]
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]        ; finding: lds-before-wait

; launch: --grid 1 --block 32
; Its own copies are in order. The tile that it is storing may be read, but not written.
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]
    s_or_b64 s[10:11], s[0:1], 0x8000000000000000
    tensor_store_from_lds s[8:11], s[12:19]
    s_wait_tensorcnt 1
    ds_load_b32 v2, v1
    ds_store_b32 v1, v1                         ; finding: lds-before-wait

; launch: --grid 1 --block 32
; A lane whose place in LDS is 0x7fffffff is masked, and does not even read memory. Any other place is a mistake.
    v_mov_b32 v2, 0x7fffffff
    global_load_async_to_lds_b128 v2, v2, s[2:3]
    ds_store_b128 v2, v[4:7]
    v_mov_b32 v3, -4
    ds_store_b32 v3, v0                         ; finding: lds-bounds

; launch: --grid 1 --block 32
; A descriptor with a buffer's type moves nothing, so its address does not matter.
    s_mov_b64 s[8:9], 1
    s_mov_b64 s[10:11], 0
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]
    ds_store_b32 v1, v0

; launch: --grid 1 --block 32
; A store of two rows drops what lies outside the tensor, and so may end past the workgroup's 1,024 bytes of LDS.
    s_mov_b64 s[8:9], 768 << 32 | 1
    s_mov_b32 s10, s0
    s_or_b32 s11, s1, 2 << 30
    s_mov_b64 s[12:13], 24 << 48 | 2 << 16
    s_mov_b64 s[14:15], 40 << 48 | 2 << 16
    s_mov_b64 s[16:17], 24 << 32 | 2
    s_mov_b64 s[18:19], 0
    tensor_store_from_lds s[8:11], s[12:19]
    s_wait_tensorcnt 0
    s_mov_b32 s9, 772
    tensor_store_from_lds s[8:11], s[12:19]     ; finding: lds-bounds

; launch: --grid 1 --block 32
; Triton's descriptor has the same size as on other targets, in other bits.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 0xfc000000
    s_mov_b64 s[10:11], 0xffffff
    v_mov_b32 v2, 0x80000000
    v_mov_b32 v3, -4
    buffer_load_b32 v4, v2, s[8:11], null offen
    buffer_load_b32 v5, v3, s[8:11], null offen ; finding: clipped-access

; launch: --grid 3 --block 32 --jobs 1
; Every workgroup's wait counts, however many stores it is for.
    .rept 40
    ds_store_b32 v1, v0
    .endr
    s_wait_dscnt 0
    global_store_async_from_lds_b32 v1, v1, s[0:1]

; launch: --grid 2 --block 32 --jobs 1
; Two workgroups may store equal tiles to one place, but not different ones.
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[0:1], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    v_mov_b32 v2, s4
    ds_store_b32 v1, v0
    ds_store_b32 v1, v2 offset:128
    s_wait_dscnt 0
    tensor_store_from_lds s[8:11], s[12:19]
    s_mov_b32 s9, 128
    s_add_nc_u64 s[10:11], s[10:11], 128
    tensor_store_from_lds s[8:11], s[12:19]     ; finding: global-race

; launch: --grid 1 --block 64
; Two waves may load the same tile.
    s_mov_b64 s[8:9], 1
    s_or_b64 s[10:11], s[2:3], 0x8000000000000000
    s_mov_b64 s[12:13], 32 << 48 | 2 << 16
    s_mov_b64 s[14:15], 32 << 48 | 1 << 16
    s_mov_b64 s[16:17], 32 << 32 | 1
    s_mov_b64 s[18:19], 0
    tensor_load_to_lds s[8:11], s[12:19]
