; test: lanes
; targets: gfx1100 gfx1201

; An inline constant fills both halves of a factor of bf16, but not of f16. The other factor is (1, 2).
    v_mov_b32 v1, 0x40003f80
    v_mov_b32 v2, 0x40003c00
    v_dot2_f32_bf16 v3, 4.0, v1, 0
    v_dot2_f32_f16 v4, 4.0, v2, 0
; v3: 12.0
; v4: 4.0

; Where only results are flushed, a maximum keeps a denormal and a product does not.
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 1
    v_max_f32 v1, 5, 0
    v_mul_f32 v2, 1.0, v1
; v1: 5
; v2: 0

; targets: gfx1100
; With `IEEE` clear and denormals kept, only an approximation has its output multiplied.
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 0
    v_rcp_f32 v1, 4.0 mul:2
    v_add_f32 v2, 4.0, 0 mul:2
; v1: 0.5
; v2: 4.0
