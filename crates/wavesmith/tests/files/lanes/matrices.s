; test: lanes
; The values are worked out by hand from the layouts in the manuals.

; targets: gfx90a gfx950
; A[i][k] is 16k + i, and B is all ones, so row i sums to 4i + 96.
    v_cvt_f32_u32 v1, v0
    v_mov_b32 v2, 1.0
    v_mfma_f32_16x16x4f32 v[4:7], v1, v2, 0.5
; v4 from 15: 96.5 112.5
; v7: 108.5

; Sixteen blocks share the A of block 1, whose row 2 is lane 6.
    v_cvt_f32_u32 v1, v0
    v_mfma_f32_4x4x1f32 v[4:7], v1, v1, 0 cbsz:4 abid:1
; v6 from 9: 54.0 60.0

; targets: gfx942
; Each lane's A has a 1 as its first element, which index 2 pairs with the third element of that lane's B.
    v_mov_b32 v2, 0x3c00
    v_cvt_f16_u16 v5, v0
    v_mov_b32 v1, 0x0e00
    v_smfmac_f32_16x16x32_f16 v[8:11], v[2:3], v[4:7], v1 abid:1
; v8: 96.0 100.0

; targets: gfx950
; Every element is 1 in fp4. The four blocks of 32 terms are scaled by 1, 2, 4 and 8, and B by a half.
    v_mov_b32 v4, 0x22222222
    v_mov_b32 v5, v4
    v_mov_b64 v[6:7], v[4:5]
    v_lshrrev_b32 v1, 4, v0
    v_add_u32 v1, 127, v1
    v_mov_b32 v2, 126 << 8
    v_mfma_scale_f32_16x16x128_f8f6f4 v[8:11], v[4:7], v[4:7], 1.0, v1, v2 op_sel:[0,1,0] op_sel_hi:[0,0,0] cbsz:4 blgp:4
; v8: 241.0

; targets: gfx1201
; Four terms in each half of the wave: -1 times the lane's number.
    v_mov_b32 v2, -1
    v_mul_lo_u32 v4, v0, 0x01010101
    v_wmma_i32_16x16x16_iu8 v[8:15], v[2:3], v[4:5], 1 neg_lo:[1,0,0]
; v8: -63 -71
