; test: encode
; Parts of registers. Bytes and spelling are those of llvm-mc 22.

; targets: gfx803
    v_add_f32_sdwa v1, -v2, |v3| clamp dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2 src1_sel:DWORD ; bytes: 020206f9 26122502
    v_add_u32_sdwa v1, vcc, sext(v2), v3 dst_sel:DWORD dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 src1_sel:DWORD ; bytes: 320206f9 06081602
    v_cmp_lt_i32 vcc, v1, v2 src0_sel:WORD_1 src1_sel:DWORD                         ; bytes: 7d8204f9 06050001

; targets: gfx900
    v_mul_f16_sdwa v1, s2, 0.5 mul:2 dst_sel:DWORD dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:DWORD ; bytes: 4403e0f9 86855602
    v_cmp_lt_f32_sdwa s[2:3], -v1, v2 src0_sel:DWORD src1_sel:WORD_0                ; bytes: 7c8204f9 04168201
    v_cmp_lt_f32_sdwa vcc, v1, v2 src0_sel:DWORD src1_sel:WORD_0                    ; bytes: 7c8204f9 04060001
    v_mov_b32_sdwa v1, sext(v2) dst_sel:DWORD dst_unused:UNUSED_SEXT src0_sel:DWORD ; bytes: 7e0202f9 000e0e02

; targets: gfx1030
    v_cmpx_eq_u32_sdwa v1, s2 src0_sel:BYTE_3 src1_sel:DWORD                        ; bytes: 7da404f9 86030001
