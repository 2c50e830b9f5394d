; test: encode
; What gfx1250 adds. Bytes and spelling are those of llvm-mc 22.

; targets: gfx1250 gfx1251
    s_mov_b64 s[0:1], 0x123456789                                                   ; bytes: be8001fe 23456789 00000001
    s_mov_b64 s[0:1], lit64(0x1234)                                                 ; bytes: be8001fe 00001234 00000000
    v_pk_add_f32 v[2:3], v[0:1], null                                               ; bytes: cc294002 1800f900
    s_add_pc_i64 s[2:3]                                                             ; bytes: be804b02
    s_set_vgpr_msb 0x41                                                             ; bytes: bf860041
    s_load_b32 s0, s[2:3], s4 offset:0x8 scale_offset nv                            ; bytes: f4100001 09000008
    v_ceil_f64_e32 v[0:1], 0x3ff199999999999a                                       ; bytes: 7e0030fe 9999999a 3ff19999
    v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0x3ff80000                                  ; bytes: 48000902 00000000 3ff80000
    v_add_nc_u64_e32 v[0:1], v[2:3], v[4:5]                                         ; bytes: 50000902
    v_tanh_bf16_e32 v1, v2                                                          ; bytes: 7e029502
    v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96                                         ; bytes: d6340200 d40e0501
    v_cvt_scale_pk8_f16_fp4 v[0:3], v4, v5 scale_sel:3                              ; bytes: d69f1800 00020b04
    v_pk_fma_bf16 v0, v1, v2, v3 neg_lo:[1,0,0]                                     ; bytes: cc114000 3c0e0501
    v_mov_b64_e32 v[0:1], src_flat_scratch_base_lo                                  ; bytes: 7e003ae6
    v_dual_fma_f32 v0, -v1, v2, v3 :: v_dual_bitop2_b32 v4, v6, v7 bitop3:0x14      ; bytes: cf4d2101 03020306 04140700
    v_dual_add_f64 v[0:1], v[2:3], v[4:5] :: v_dual_cndmask_b32 v6, v8, v10, s4     ; bytes: cf849102 00040108 06040a00
    v_dual_mov_b32 v0, v1 :: v_dual_max_i32 v1, v2, v3                              ; bytes: ca2e0101 00000702
    v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7] matrix_b_reuse        ; bytes: cc604000 1c022108
    v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:19], v[24:31], v[0:7] matrix_a_fmt:MATRIX_FMT_FP6 matrix_b_fmt:MATRIX_FMT_FP4 ; bytes: cc335000 04023108
    v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v40, s2 matrix_a_scale:MATRIX_SCALE_ROW1 ; bytes: cc350800 04000528 cc884000 1c024110
    flat_load_b32 v0, v1, s[2:3] offset:16 scale_offset                             ; bytes: ec050002 00010000 00001001
    global_load_async_to_lds_b128 v0, v[2:3], off                                   ; bytes: ee18807c 00000000 00000002
    ds_load_tr6_b96 v[1:3], v4                                                      ; bytes: dbec0000 01000004
    tensor_load_to_lds s[0:3], s[4:11]                                              ; bytes: d0710001 7c000000 7c7c0400
    tensor_store_from_lds s[0:3], s[4:11], s[12:15], s[16:19] scope:SCOPE_DEV       ; bytes: d0714001 7c080000 100c0400

; targets: gfx1251
    v_add_f64_dpp v[0:1], v[2:3], v[4:5] row_share:1 row_mask:0xf bank_mask:0xf     ; bytes: 040008fa ff015102
