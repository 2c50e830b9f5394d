; test: encode
; Other lanes' values. Bytes and spelling are those of llvm-mc 22.

; targets: gfx803 gfx900
    v_mov_b32_dpp v1, v2 quad_perm:[3,2,1,0] row_mask:0xf bank_mask:0xf             ; bytes: 7e0202fa ff001b02
    v_add_f32_dpp v1, -v2, |v3| row_shr:4 row_mask:0xa bank_mask:0x1 bound_ctrl:1   ; bytes: 020206fa a1991402
    v_mov_b32_dpp v1, v2 row_bcast:31 row_mask:0xf bank_mask:0xf                    ; bytes: 7e0202fa ff014302
    v_mov_b32_dpp v1, v2 wave_ror:1 row_mask:0xf bank_mask:0xf                      ; bytes: 7e0202fa ff013c02

; targets: gfx90a
    v_ceil_f64_dpp v[2:3], v[4:5] row_newbcast:3 row_mask:0xf bank_mask:0xf         ; bytes: 7e0430fa ff015304

; targets: gfx1030 gfx1100
    v_mov_b32_dpp v1, v2 row_xmask:5 row_mask:0xf bank_mask:0xf fi:1                ; bytes: 7e0202fa ff056502
    v_mov_b32_dpp v1, v2 dpp8:[7,6,5,4,3,2,1,0]                                     ; bytes: 7e0202e9 05397702
    v_mov_b32_dpp v1, v2 dpp8:[0,0,1,1,2,2,3,3] fi:1                                ; bytes: 7e0202ea 6d224002

; targets: gfx1100
    v_fma_f32_e64_dpp v1, -v2, v3, s4 clamp row_mirror row_mask:0xf bank_mask:0xf   ; bytes: d6138001 201206fa ff014002
    v_cmp_lt_f32_e64_dpp s2, v1, v2 dpp8:[7,6,5,4,3,2,1,0]                          ; bytes: d4110002 000204e9 05397701
