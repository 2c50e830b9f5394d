; test: lanes
; The flags are invalid 1, denormal source 2, division by zero 4, overflow 8, underflow 16 and inexact 32.
; targets: gfx900 gfx1100

; They accumulate, from any active lane, until they are written.
    v_cvt_f32_u32 v1, v0
    v_add_f32 v2, 1.0, v1
    s_getreg_b32 s8, hwreg(HW_REG_TRAPSTS, 0, 7)
    v_rcp_f32 v2, v1
    v_mul_f32 v2, v2, v1
    s_getreg_b32 s9, hwreg(HW_REG_TRAPSTS, 0, 7)
    s_setreg_imm32_b32 hwreg(HW_REG_TRAPSTS, 2, 4), 2
    s_getreg_b32 s10, hwreg(HW_REG_TRAPSTS, 0, 7)
    v_mov_b32 v3, s8
    v_mov_b32 v4, s9
    v_mov_b32 v5, s10
; v3: 0
; v4: 37
; v5: 9

; targets: gfx1201
; Only the high half overflows.
    v_mov_b32 v1, 0x7b003c00
    v_pk_add_f16 v1, v1, v1
    s_getreg_b32 s8, hwreg(HW_REG_EXCP_FLAG_USER)
    s_getreg_b32 s9, hwreg(HW_REG_MODE, 22, 4)
    v_mov_b32 v2, s8
    v_mov_b32 v3, s9
; v1: 0x7c004000
; v2: 40
; v3: 0
