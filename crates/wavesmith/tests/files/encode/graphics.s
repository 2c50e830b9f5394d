; test: encode
; Exports and interpolation. Bytes and spelling are those of llvm-mc 22.

; targets: gfx900
    exp pos1 v4, off, v6, v7 done                                                   ; bytes: c40008dd 07060004
    exp mrt2 v4, v4, v9, v9 done compr vm                                           ; bytes: c4001c2f 00000904
    exp null off, off, off, off                                                     ; bytes: c4000090 00000000
    v_interp_p1_f32_e32 v3, v0, attr7.z                                             ; bytes: d40c1e00
    v_interp_mov_f32_e32 v3, p20, attr1.w                                           ; bytes: d40e0701
    v_interp_p2_f32_e64 v3, -v0, attr7.y clamp                                      ; bytes: d2718003 40020047
    v_interp_p1lv_f16 v3, v0, attr2.x, |v8| high                                    ; bytes: d2750403 04220102

; targets: gfx1030
    exp pos1 v4, off, v6, v7 done                                                   ; bytes: f80008dd 07060004
    exp mrt2 v4, v4, v9, v9 done compr vm                                           ; bytes: f8001c2f 00000904
    exp null off, off, off, off                                                     ; bytes: f8000090 00000000
    v_interp_p1_f32_e32 v3, v0, attr7.z                                             ; bytes: c80c1e00
    v_interp_mov_f32_e32 v3, p20, attr1.w                                           ; bytes: c80e0701
    v_interp_p2_f32_e64 v3, -v0, attr7.y clamp                                      ; bytes: d6018003 40020047
    v_interp_p1lv_f16 v3, v0, attr2.x, |v8| high                                    ; bytes: d7430403 04220102

; targets: gfx1100
    exp dual_src_blend1 v4, v5, v6, v7 row_en                                       ; bytes: f800216f 07060504
    lds_param_load v9, attr3.y wait_vdst:2                                          ; bytes: ce020d09
    v_interp_p10_f32 v3, v9, -v0, v9 wait_exp:1                                     ; bytes: cd000103 44260109
