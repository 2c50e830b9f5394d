; test: encode
; Matrix products whose operands are as wide as the wave size or a format says. Bytes and spelling are those of llvm-mc 22.

; targets: gfx1100
    v_wmma_f16_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7] op_sel:[0,0,1]        ; bytes: cc426000 1c022108

; targets: gfx1201
    v_wmma_f16_16x16x16_f16 v[0:3], v[8:11], v[16:19], v[0:3]                       ; bytes: cc424000 1c022108
    v_wmma_i32_16x16x16_iu8 v[0:7], v[8:9], v[16:17], 0 neg_lo:[1,1,0] clamp        ; bytes: cc44c000 7a022108
    v_swmmac_f32_16x16x32_f16 v[0:7], v[8:11], v[16:23], v30 index_key:1            ; bytes: cc504800 1c7a2108

; targets: gfx950
    v_smfmac_f32_16x16x32_f16 a[0:3], v[8:9], v[16:19], v30 abid:1                  ; bytes: d3e28800 047a2108
    v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[8:13], v[16:19], a[0:3] cbsz:2 blgp:4     ; bytes: d3ad8200 84022108
    v_mfma_scale_f32_32x32x64_f8f6f4 a[0:15], v[8:15], v[16:23], a[0:15], v1, v2 op_sel:[0,1,0] op_sel_hi:[1,0,0] ; bytes: d3ac1000 08020501 d3ae8800 04022108
