; test: encode
; Instructions that borrow the bits of other modifiers. Bytes and spelling are those of llvm-mc 22.

; targets: gfx950
    v_bitop3_b32 v1, v2, v3, v4 bitop3:0x96                                         ; bytes: d2340201 d4120702
    v_permlane32_swap_b32_e64 v1, v2 bound_ctrl:1                                   ; bytes: d19a1001 00000102
    v_cvt_f32_fp8_sdwa v1, v2 src0_sel:BYTE_2                                       ; bytes: 7e02a8f9 00020602
    v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, v4 op_sel:[0,0,1,0]                       ; bytes: d23d2001 04120702
    s_set_gpr_idx_on s4, gpr_idx(SRC0,DST)                                          ; bytes: bf110904

; targets: gfx1201
    v_cvt_f32_bf8_e64 v1, v2 byte_sel:1                                             ; bytes: d5ed1001 00000102
    v_cvt_sr_fp8_f32 v1, v2, v3 byte_sel:1                                          ; bytes: d76b2001 00020702
    v_permlanex16_b32 v1, v2, s4, s5 op_sel:[1,0]                                   ; bytes: d65c0801 00140902
