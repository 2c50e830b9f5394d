; test: encode
; Dual issue and 16-bit halves. Bytes and spelling are those of llvm-mc 22.

; targets: gfx1100 gfx1201
    v_dual_mul_f32 v0, s1, v2 :: v_dual_add_nc_u32 v3, v4, v5                       ; bytes: c8e00401 00020b04
    v_dual_fmaak_f32 v1, v2, v3, 0x40490fdb :: v_dual_mov_b32 v4, 0x40490fdb        ; bytes: c8500702 010400ff 40490fdb
    v_dual_cndmask_b32 v0, v1, v2 :: v_dual_fmamk_f32 v3, v4, 0x1234, v7            ; bytes: ca440501 00020f04 00001234

; targets: gfx1100 gfx1201-true16
    v_mov_b16_e32 v1.h, v2.l                                                        ; bytes: 7f023902
    v_add_f16_e32 v127.l, v1.h, v2.h                                                ; bytes: 64ff0581
    v_cvt_f32_f16_e32 v1, v2.h                                                      ; bytes: 7e021782
    v_fma_f16 v200.h, v1.l, -v2.h, s3 op_sel:[0,1,0,1]                              ; bytes: d64850c8 400e0501
    v_add_f16_e64 v200.h, v1.l, -v2.h op_sel:[0,1,1]                                ; bytes: d53250c8 40020501
    v_cmp_lt_u16_e32 vcc_lo, v1.h, v2.l                                             ; bytes: 7c720581

; targets: gfx1100-fake16 gfx1201
    v_add_f16_e32 v1, v2, v3                                                        ; bytes: 64020702
