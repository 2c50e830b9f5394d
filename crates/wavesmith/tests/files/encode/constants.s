; test: encode
; Inline constants, literals, and the small languages of immediates. Bytes and spelling are those of llvm-mc 22.

; targets: gfx803 gfx900
    v_add_f32_e32 v0, 0.15915494, v1                                                ; bytes: 020002f8
    v_add_f32_e32 v0, 0x4048f5c3, v1                                                ; bytes: 020002ff 4048f5c3
    v_add_f16_e32 v0, 0x3e00, v1                                                    ; bytes: 3e0002ff 00003e00
    v_add_u16_e32 v0, -16, v1                                                       ; bytes: 4c0002d0
    v_ceil_f64_e32 v[0:1], 0x40590000                                               ; bytes: 7e0030ff 40590000
    s_mov_b64 s[0:1], 0x12345678                                                    ; bytes: be8001ff 12345678
    v_fma_f32 v0, neg(1.0), -|v1|, s2 clamp div:2                                   ; bytes: d1cb8200 780a02f2
    v_madmk_f32 v0, v1, 0x41200000, v2                                              ; bytes: 2e000501 41200000
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3                                  ; bytes: ba000901 00000003
    s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 1)                                        ; bytes: bf900122
    ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")                      ; bytes: d87a0907 00000001

; targets: gfx700
    v_add_f32_e32 v0, 0x3e22f983, v1                                                ; bytes: 060002ff 3e22f983
    s_waitcnt vmcnt(3) lgkmcnt(0)                                                   ; bytes: bf8c0073

; targets: gfx900
    s_waitcnt vmcnt(40)                                                             ; bytes: bf8c8f78
    v_pk_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[0,1,1] neg_hi:[0,0,1]     ; bytes: d38e4c00 140e0501

; targets: gfx1100
    s_waitcnt vmcnt(40) expcnt(1)                                                   ; bytes: bf89a3f1
    s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(SALU_CYCLE_1)        ; bytes: bf870492
    s_waitcnt_depctr depctr_va_vdst(0)                                              ; bytes: bf880f9f
