; A transcendental result is not forwarded. ; exact
; targets: gfx942 gfx950
; silent on: gfx90a
    v_rcp_f32 v1, v0
+   s_nop 0
    v_add_f32 v2, v1, v0                            ; finding: trans-then-valu

; Its own unit may use it.
; targets: gfx942
    v_rcp_f32 v1, v0
    v_sqrt_f32 v2, v1

; A result is moved to the high half. ; exact
; targets: gfx942
; silent on: gfx90a
    v_cvt_f16_f32_sdwa v1, v0 dst_sel:WORD_1
+   s_nop 0
    v_mov_b32 v2, v1                                ; finding: shifted-result-then-valu

; The VALU reads its own scalar as a number. ; exact
; targets: gfx942 gfx950
; silent on: gfx90a
    v_readfirstlane_b32 s0, v0
+   s_nop 1
    v_add_u32 v1, s0, v0                            ; finding: valu-sgpr-then-valu

; As a carry or a mask it may.
; targets: gfx942
    v_add_co_u32 v1, vcc, 1, v0
    v_addc_co_u32 v2, vcc, 0, v0, vcc
    v_cndmask_b32 v3, v1, v2, vcc

; The first lane depends on `exec`. ; exact
; targets: gfx942
; silent on: gfx90a
    v_cmpx_eq_u32 vcc, 0, v0
+   s_nop 3
    v_readfirstlane_b32 s0, v1                      ; finding: valu-exec-then-lane

; Not on one that has been replaced.
; targets: gfx942
    v_cmpx_eq_u32 vcc, 0, v0
    s_mov_b64 exec, -1
    v_readfirstlane_b32 s0, v1

; A lane is read. ; exact
; targets: gfx942
; silent on: gfx90a
    v_mov_b32 v1, 1
+   s_nop 0
    v_readlane_b32 s0, v1, 0                        ; finding: valu-then-readlane

; Lanes are swapped. ; exact
; targets: gfx950
    v_mov_b32 v1, 1
+   s_nop 1
    v_permlane32_swap_b32 v1, v2                    ; finding: valu-then-permlane

; Under a new `exec`. ; exact
; targets: gfx950
    v_cmpx_eq_u32 vcc, 0, v0
+   s_nop 3
    v_permlane16_swap_b32 v1, v2                    ; finding: valu-exec-then-permlane

; The VALU makes a factor. ; exact
; targets: gfx908 gfx90a gfx942
    v_mov_b32 v1, 1
+   s_nop 1
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]    ; finding: valu-then-mfma

; The VALU sets `exec`. ; exact
; targets: gfx908 gfx90a gfx942
    v_cmpx_eq_u32 vcc, 0, v0
+   s_nop 3
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]    ; finding: valu-exec-then-mfma

; An accumulator is forwarded to the very same registers.
; targets: gfx908 gfx90a gfx942 gfx950
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]

; Not from a product of two passes on CDNA3. ; exact
; targets: gfx942
; silent on: gfx908 gfx90a
    v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]
+   s_nop 1
    v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]      ; finding: mfma-then-accumulate

; Nor to registers that only overlap. ; exact
; targets: gfx908
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 1
    v_mfma_f32_16x16x4f32 a[8:11], v0, v1, a[2:5]   ; finding: mfma-then-accumulate

; Nor to registers that only overlap. ; exact
; targets: gfx90a gfx942
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 7
    v_mfma_f32_16x16x4f32 a[8:11], v0, v1, a[2:5]   ; finding: mfma-then-accumulate

; An accumulator may move from product to product. Each register is that of the last product to write it.
; targets: gfx942 gfx950
    v_mfma_f32_16x16x16_f16 v[6:9], v[0:1], v[2:3], v[6:9]
    v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[6:9]
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[4:7]
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[8:11]

; The registers that the second product leaves alone are still the first one's.
; targets: gfx942
    v_mfma_f32_16x16x16_f16 v[6:9], v[0:1], v[2:3], v[6:9]
    v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[6:9]
+   s_nop 0
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[8:11] ; finding: mfma-then-accumulate

; A result becomes a factor. ; exact
; targets: gfx908
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 3
    v_mfma_f32_16x16x4f32 a[4:7], a0, v1, a[4:7]    ; finding: mfma-then-multiply

; A result becomes a factor. ; exact
; targets: gfx90a
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 10
    v_mfma_f32_16x16x4f32 a[4:7], a0, v1, a[4:7]    ; finding: mfma-then-multiply

; A result becomes a factor. ; exact
; targets: gfx942
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 9
    v_mfma_f32_16x16x4f32 a[4:7], a0, v1, a[4:7]    ; finding: mfma-then-multiply

; A result of eight passes in f32 is read. ; exact
; targets: gfx908 gfx942 gfx950
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 9
    v_accvgpr_read_b32 v2, a3                       ; finding: mfma-then-valu

; A result of eight passes in f32 is read. ; exact
; targets: gfx90a
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]
+   s_nop 10
    v_accvgpr_read_b32 v2, a3                       ; finding: mfma-then-valu

; A product of halves is quicker from CDNA3 on. ; exact
; targets: gfx90a
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]
+   s_nop 10
    global_store_dword v0, v4, s[0:1]               ; finding: mfma-then-memory

; A product of halves is quicker from CDNA3 on. ; exact
; targets: gfx942
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]
+   s_nop 6
    global_store_dword v0, v4, s[0:1]               ; finding: mfma-then-memory

; A product of halves is quicker from CDNA3 on. ; exact
; targets: gfx950
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]
+   s_nop 7
    global_store_dword v0, v4, s[0:1]               ; finding: mfma-then-memory

; Eight-bit factors take twice as long as smaller ones. ; exact
; targets: gfx950
    v_mfma_f32_32x32x64_f8f6f4 a[0:15], v[0:7], v[8:15], a[0:15]
+   s_nop 15
+   s_nop 3
    v_accvgpr_read_b32 v2, a3                       ; finding: mfma-then-valu

; Eight-bit factors take twice as long as smaller ones. ; exact
; targets: gfx950
    v_mfma_f32_32x32x64_f8f6f4 a[0:15], v[0:3], v[8:11], a[0:15] cbsz:4 blgp:4
+   s_nop 11
    v_accvgpr_read_b32 v2, a3                       ; finding: mfma-then-valu

; A sparse product reads its indices as it reads a factor. ; exact
; targets: gfx942
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]
+   s_nop 6
    v_smfmac_f32_16x16x32_f16 v[8:11], v[0:1], v[12:15], v4 ; finding: mfma-then-multiply

; An f64 result reaches the VALU. ; exact
; targets: gfx90a gfx942
    v_mfma_f64_16x16x4f64 v[8:15], v[0:1], v[2:3], v[8:15]
+   s_nop 10
    v_mov_b32 v0, v8                                ; finding: mfma-then-valu

; It reaches memory later. ; exact
; targets: gfx90a gfx942
    v_mfma_f64_16x16x4f64 v[8:15], v[0:1], v[2:3], v[8:15]
+   s_nop 15
+   s_nop 1
    ds_write_b32 v0, v8                             ; finding: mfma-then-memory

; A result is overwritten before it has arrived. ; exact
; targets: gfx908
    v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[4:7]
+   s_nop 6
    v_accvgpr_write_b32 a0, v0                      ; finding: mfma-then-overwrite

; The same, by any instruction. ; exact
; targets: gfx942
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], 0
+   s_nop 6
    v_mov_b32 v4, 0                                 ; finding: mfma-then-overwrite

; What a product adds to is overwritten before it has been read. ; exact
; targets: gfx908
    v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[4:7]
+   s_nop 4
    v_accvgpr_write_b32 a4, v0                      ; finding: mfma-addend-then-overwrite

; What a product adds to is overwritten before it has been read. ; exact
; targets: gfx90a
    v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[4:7]
+   s_nop 6
    v_accvgpr_write_b32 a4, v0                      ; finding: mfma-addend-then-overwrite

; What a product adds to is overwritten before it has been read. ; exact
; targets: gfx942
    v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[4:7]
+   s_nop 2
    v_accvgpr_write_b32 a4, v0                      ; finding: mfma-addend-then-overwrite

; An AGPR is written and read back. ; exact
; targets: gfx908
; silent on: gfx90a
    v_accvgpr_write_b32 a0, v0
+   s_nop 2
    v_accvgpr_read_b32 v1, a0                       ; finding: acc-write-then-read

; It is read and stored. ; exact
; targets: gfx908
; silent on: gfx90a
    v_accvgpr_read_b32 v1, a0
+   s_nop 1
    ds_write_b32 v0, v1                             ; finding: acc-read-then-memory

; A move of an AGPR hides another dependency. ; exact
; targets: gfx908
; silent on: gfx90a
    v_mov_b32 v1, 1
    v_accvgpr_read_b32 v2, a0
+   s_nop 0
    ds_write_b32 v0, v1                             ; finding: valu-acc-then-memory

; Other instructions do not.
; targets: gfx908 gfx90a
    v_mov_b32 v1, 1
    v_mov_b32 v2, 1
    ds_write_b32 v0, v1

; An f64 product does. ; exact
; targets: gfx90a
; silent on: gfx942
    v_mov_b32 v4, 1
    v_mfma_f64_16x16x4f64 v[8:15], v[0:1], v[2:3], v[8:15]
+   s_nop 0
    ds_write_b32 v0, v4                             ; finding: valu-dgemm-then-memory

; It also shares its unit. ; exact
; targets: gfx90a gfx942
    v_mfma_f64_16x16x4f64 v[8:15], v[0:1], v[2:3], v[8:15]
+   s_nop 1
    v_fma_f64 v[4:5], v[0:1], v[0:1], v[0:1]        ; finding: dgemm-then-fma

; A dot product is forwarded only to its own accumulator. ; exact
; targets: gfx90a gfx942
; silent on: gfx906
    v_dot2_f32_f16 v1, v0, v0, v1
    v_dot2_f32_f16 v1, v0, v0, v1
+   s_nop 2
    v_add_f32 v2, v1, v0                            ; finding: dot-then-use

; An SGPR that the scalar ALU has written since is no longer the VALU's.
; targets: gfx942 gfx950
    v_readlane_b32 s0, v0, 0
-   s_and_b32 s1, s1, 255
+   s_and_b32 s0, s0, 255
    v_add_u32 v1, s0, v0                            ; finding: valu-sgpr-then-valu

; A product cannot start until the one before it has had its four passes, which count towards that one's seven states.
; targets: gfx942
    v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], 0
-   s_nop 1
+   s_nop 2
    v_mov_b32 v12, v4                               ; finding: mfma-then-valu

; Passes that have gone by do not count twice. ; exact
; targets: gfx942
    v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0
    s_nop 3
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], 0
+   s_nop 1
    v_mov_b32 v12, v4                               ; finding: mfma-then-valu

; An accumulator is forwarded only between products of as many passes.
; targets: gfx950
    v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], a[0:3]
    v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], a[0:3]
+   s_nop 9
    v_mfma_f32_16x16x32_bf16 a[0:3], v[16:19], v[20:23], a[0:3] ; finding: mfma-then-accumulate

; A conversion to fp4 is late if it goes to a higher byte, or rounds stochastically.
; targets: gfx950
    v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, v4
    v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, v4 op_sel:[0,0,1,0]
+   s_nop 0
    v_add_u32 v1, 1, v1                             ; finding: shifted-result-then-valu
    v_cvt_scalef32_sr_pk_fp4_f32 v1, v[2:3], v4, v5
+   s_nop 0
    v_add_u32 v1, 1, v1                             ; finding: shifted-result-then-valu
