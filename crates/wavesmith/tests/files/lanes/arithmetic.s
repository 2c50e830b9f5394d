; test: lanes
; The values are worked out by hand from the manuals.
; targets: gfx700 gfx900 gfx1100

    v_mov_b32 v2, 0x01ff0410
    v_mov_b32 v3, 0x03000020
    v_sad_u8 v1, v2, v3, v0
    v_msad_u8 v4, v2, v3, 0
    v_lerp_u8 v5, v2, v3, -1
    v_mov_b32 v6, 0
    v_mov_b32 v7, 1
    v_qsad_pk_u16_u8 v[8:9], v[2:3], 0, v[6:7]
; v1: 277 278
; v4: 18
; v5: 0x02800218
; v8: 0x01240114
; v9: 0x00210121

; The first and second 53 bits of 2/pi, which starts a2f9836e4e441529fc2757d1f534 in hexadecimal.
    v_trig_preop_f64 v[2:3], 1.0, v0
; v2: 0x6dc9c882 0x9d5f47d4
; v3: 0x3fe45f30 0x3c94a7f0

    v_mov_b32 v2, -4.0
    v_cubeid_f32 v1, 1.0, v2, 2.0
    v_cubetc_f32 v3, 1.0, v2, 2.0
    v_cubema_f32 v4, 1.0, v2, 2.0
; v1: 3.0
; v3: -2.0
; v4: -8.0

; In IEEE mode a signalling NaN wins, and a quiet one loses.
    v_lshlrev_b32 v2, 22, v0
    v_or_b32 v2, 0x7f800001, v2
    v_min_f32 v1, 1.0, v2
; v1: 0x7fc00001 1.0

; targets: gfx1201
    v_lshlrev_b32 v2, 22, v0
    v_or_b32 v2, 0x7f800001, v2
    v_min_num_f32 v1, 1.0, v2
    v_minimum_f32 v3, 1.0, v2
    v_add_f32 v4, 1.0, 2.0 mul:4
; v1: 1.0 1.0
; v3: 0x7fc00001 0x7fc00001
; v4: 12.0

    s_cvt_f32_u32 s8, 9
    v_s_sqrt_f32 s9, s8
    s_fmac_f32 s9, s8, 2.0
    s_cmp_gt_f32 s9, s8
    s_cselect_b32 s9, s9, 0
    v_mov_b32 v1, s9
; v1: 21.0 21.0

; targets: gfx906 gfx950 gfx1030 gfx1201
; (1, 2) times (3, -0.5), and the same as operands of mixed precision.
    v_mov_b32 v2, 0x40003c00
    v_mov_b32 v3, 0xb8004200
    v_dot2_f32_f16 v1, v2, v3, 4.0
    v_fma_mix_f32 v4, v2, -|v3|, 4.0 op_sel:[1,1,0] op_sel_hi:[1,1,0]
    v_fma_mixhi_f16 v2, v2, v3, 1.0 op_sel_hi:[1,1,0]
; v1: 6.0
; v4: 3.0
; v2: 0x44003c00

    v_mov_b32 v2, 0x7fff7fff
    v_pk_mad_i16 v1, v2, v0, v0 op_sel_hi:[1,0,0] clamp
    v_mad_u32_u24 v3, v2, v0, -2 clamp
; v1: 0 0x7fff7fff
; v3: -2 -1

; targets: gfx90a gfx950
    v_mov_b32 v2, 1.0
    v_mov_b32 v3, 4.0
    v_pk_add_f32 v[2:3], v[2:3], v[2:3] op_sel:[1,1] op_sel_hi:[0,1] neg_hi:[0,1]
    v_pk_mov_b32 v[4:5], v[2:3], v[2:3] op_sel:[1,0]
; v4: -3.0
; v5: 8.0
