; test: encode
; Accumulation registers and matrix products. Bytes and spelling are those of llvm-mc 22.

; targets: gfx908 gfx90a
    v_accvgpr_write_b32 a3, 1.0                                                     ; bytes: d3d94003 180000f2
    v_accvgpr_read_b32 v1, a255                                                     ; bytes: d3d84001 180001ff

; targets: gfx908
    v_accvgpr_write_b32 a239, src_lds_direct                                        ; bytes: d3d940ef 180000fe
    v_mfma_f32_4x4x1f32 a[0:3], v1, a2, a[4:7] cbsz:1 abid:2 blgp:3                 ; bytes: d3c21100 74120501

; targets: gfx90a
    v_accvgpr_mov_b32 a1, a2                                                        ; bytes: 7e02a502
    v_mfma_f32_32x32x8f16 v[0:15], a[2:3], v[20:21], v[0:15]                        ; bytes: d3cc0000 0c022902
    v_mfma_f32_16x16x4f32 a[0:3], v1, v2, 1.0                                       ; bytes: d3c58000 03ca0501
    v_mfma_f64_4x4x4f64 a[0:1], v[2:3], v[4:5], a[0:1]                              ; bytes: d3ef8000 04020902
    global_load_dwordx2 a[2:3], v1, s[2:3] offset:-8 glc                            ; bytes: dc559ff8 02820001
    ds_write2_b32 v1, a2, a3 offset1:4                                              ; bytes: da1c0400 00030201
    buffer_store_dword a1, v2, s[4:7], 0 offen                                      ; bytes: e0701000 80810102
    ds_gws_init a254 offset:65535 gds                                               ; bytes: db33ffff 000000fe

; targets: gfx942
    v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[10:11], v[0:7] neg:[1,0,1]             ; bytes: d3ee0000 a4021508
    global_store_dword v[0:1], a2, off sc0 nt sc1                                   ; bytes: de738000 00ff0200
