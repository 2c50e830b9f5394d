; test: errors
; targets: gfx90a gfx942
    v_add_f64 v[0:1], v[3:4], v[6:7]        ; error: must be even
;                     ^
    v_add_f64 v[0:1], v[2:3], v[6:7]
    ds_gws_init v1 gds                      ; error: must be even
;               ^
    ds_gws_init a2 gds
    ds_write2_b32 v0, a1, v2                ; error: all VGPRs or all AGPRs
;                         ^
    v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[8:23]  ; error: must not overlap
    v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[16:31]
