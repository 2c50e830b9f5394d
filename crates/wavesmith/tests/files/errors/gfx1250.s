; test: errors
; targets: gfx1250
    v_add_f64 v[1:2], v[4:5], v[6:7]                                ; error: must be even
    v_add_nc_u64_e64 v[0:1], 0x123456789, v[2:3]                    ; error: does not fit
    v_pk_add_f32 v[0:1], s[2:3], v[4:5]                             ; error: only the low half of a scalar pair
    v_pk_add_f32 v[0:1], s[2:3], v[4:5] op_sel_hi:[0,1]
    v_dual_add_f64 v[0:1], v[2:3], v[4:5] :: v_dual_mov_b32 v1, v8  ; error: must write different registers
    v_dual_add_f32 v0, v1, v2 :: v_dual_add_f32 v3, v5, v7          ; error: different register banks
    v_dual_add_f32 v0, v1, v2 :: v_dual_add_f32 v3, v1, v7
    global_load_b32 v0, v[2:3], off th:TH_LOAD_BYPASS               ; error: `BYPASS` with `scope:SCOPE_SYS`
    global_load_b32 v0, v[2:3], off th:TH_LOAD_BYPASS scope:SCOPE_SYS
    s_barrier_join s2                                               ; error: must be `m0`
    image_load v0, v1, s[0:7] dmask:1 dim:1D                        ; error: gfx1250 has no instruction
