; Loads return in order, so the older of two needs only a count of 1. ; exact
; targets: gfx900 gfx942 gfx1030 gfx1100
    global_load_dword v1, v0, s[0:1]
    global_load_dword v2, v0, s[0:1] offset:4
+   s_waitcnt vmcnt(1)
    v_mov_b32 v3, v1                                ; finding: read-before-wait
+   s_waitcnt vmcnt(0)
    v_mov_b32 v2, 0                                 ; finding: write-before-wait

; One load may overwrite another, but for gfx12, which writes them out of order.
; targets: gfx1201
; silent on: gfx900 gfx1030 gfx1100
    global_load_dword v1, v0, s[0:1]
-   global_load_dword v1, v0, s[0:1] offset:4       ; finding: write-before-wait

; From gfx10 a store is not counted with the loads.
; targets: gfx1010 gfx1100
; silent on: gfx900 gfx90a
    global_load_dword v1, v0, s[0:1]
    global_store_dword v0, v0, s[0:1]
-   s_waitcnt vmcnt(1)
+   s_waitcnt vmcnt(0)
    v_mov_b32 v2, v1                                ; finding: read-before-wait

; Scalar loads return in any order, so one may not overwrite another. ; exact
; targets: gfx700 gfx900 gfx1030
    s_load_dword s2, s[0:1], 0
    s_load_dword s3, s[0:1], 4
    s_waitcnt lgkmcnt(1)
+   s_waitcnt lgkmcnt(0)
    s_load_dword s2, s[0:1], 8                      ; finding: write-before-wait

; LDS keeps its order whatever else shares its counter, but what shares it proves nothing. ; exact
    ds_read_b32 v1, v0
    ds_read_b32 v2, v0
    s_load_dword s2, s[0:1], 0
    s_waitcnt lgkmcnt(1)
    v_mov_b32 v3, v1
+   s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, v2                                ; finding: read-before-wait

; A load from LDS and one from memory can pass each other.
; targets: gfx900 gfx1100
    global_load_dword v1, v0, s[0:1]
+   s_waitcnt vmcnt(0)
    ds_read_b32 v1, v0                              ; finding: write-before-wait

; A counter of four bits cannot hold a load with fifteen behind it. One of six bits can.
; targets: gfx1030
; silent on: gfx803 gfx900
    ds_read_b32 v1, v0
    .rept 15
    ds_write_b32 v0, v0
    .endr
+   s_waitcnt lgkmcnt(15)
    v_mov_b32 v2, v1                                ; finding: read-before-wait

; With fourteen it can. ; exact
; targets: gfx803 gfx900
    ds_read_b32 v1, v0
    .rept 14
    ds_write_b32 v0, v0
    .endr
+   s_waitcnt lgkmcnt(14)
    v_mov_b32 v2, v1                                ; finding: read-before-wait

; Code that never asks where LDS lies has no flat address in it.
; targets: gfx803 gfx900 gfx1030
    flat_load_dword v2, v[0:1]
    s_waitcnt vmcnt(0)
    v_mov_b32 v3, v2

; Code that does ask must wait on both counters.
; targets: gfx900 gfx1030
    s_mov_b64 s[0:1], src_shared_base
    v_mov_b32 v1, s1
    flat_load_dword v2, v[0:1]
    s_waitcnt vmcnt(0)
+   s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, v2                                ; finding: read-before-wait

; gfx12 has a counter for each kind, and an instruction that waits on two. ; exact
; targets: gfx1201
    global_load_b32 v1, v0, s[0:1]
    global_load_b32 v4, v0, s[0:1]
    ds_load_b32 v2, v0
    s_load_b32 s2, s[0:1], 0
+   s_wait_loadcnt_dscnt 0x100
+   s_wait_kmcnt 0x0
    v_add3_u32 v3, v1, v2, s2                       ; finding: read-before-wait

; The halves of a register are loaded apart.
; targets: gfx1100 gfx1201
    ds_load_u16_d16 v1, v0
    ds_load_u16_d16_hi v1, v0 offset:2
+   s_wait_idle
    ds_store_b16_d16_hi v0, v1                      ; finding: read-before-wait

; So the half that has arrived may be used.
; targets: gfx900 gfx1100
    ds_read_u16_d16_hi v1, v0
    ds_write_b16 v0, v1

; An atomic has a result only if it is asked for one.
; targets: gfx900 gfx1030
    global_atomic_add v0, v1, s[0:1]
    v_mov_b32 v1, 0
    global_atomic_add v2, v0, v1, s[0:1] glc
+   s_waitcnt vmcnt(0)
    v_mov_b32 v3, v2                                ; finding: read-before-wait

; The second half of a dual issue counts.
; targets: gfx1100
    global_load_b32 v3, v0, s[0:1]
+   s_waitcnt vmcnt(0)
    v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v5, v3  ; finding: read-before-wait

; GDS reads its data late. ; exact
; targets: gfx803 gfx900
    ds_write_b32 v0, v1 gds
    v_mov_b32 v2, v1
+   s_waitcnt expcnt(0)
    v_mov_b32 v1, 0                                 ; finding: source-overwritten

; From gfx11 the other half may not be written meanwhile, though.
; targets: gfx1100
    global_load_d16_b16 v1, v0, s[0:1]
+   s_waitcnt vmcnt(0)
    v_mov_b16 v1.h, 0                               ; finding: write-before-wait

; Compilers have long done that beside a read of LDS, which is only a warning.
; targets: gfx1100
    ds_load_u8_d16 v1, v0
+   s_waitcnt lgkmcnt(0)
    v_mov_b16 v1.h, 0                               ; finding: beside-lds-read

; It may be written by a load that returns in order behind the first.
; targets: gfx1100 gfx1201
    global_load_d16_b16 v1, v0, s[0:1]
-   ds_load_u16_d16_hi v1, v0                       ; finding: write-before-wait
+   global_load_d16_hi_b16 v1, v0, s[0:1]

; An LDS read has returned in practice after 128 wait states, on every path.
; targets: gfx942
    ds_read_b32 v1, v0
    ds_read_b32 v2, v0
    s_nop 15
    s_nop 15
    s_nop 15
    s_nop 15
    s_nop 15
    s_nop 15
    s_nop 15
    s_cbranch_scc1 short
    s_nop 15
+   s_waitcnt lgkmcnt(1)
    v_mov_b32 v3, v1                                ; finding: unwaited-lds-read
short:
+   s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, v2                                ; finding: read-before-wait
