; test: errors
; targets: gfx1100 gfx1201
    v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v2, v4, v7      ; error: even and the other odd
    v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v3, v5, v7      ; error: different register banks
;                                                   ^
    v_dual_add_f32 v0, 100, v2 :: v_dual_mul_f32 v3, 200, v7    ; error: only one literal
    v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v3, v4, v7
