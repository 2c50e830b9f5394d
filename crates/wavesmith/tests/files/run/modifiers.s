; test: run
; targets: gfx900
; run: --grid 1 --block 1 --arg zeros:u32:8 --expect 0=list:u32:0xffffff88,0x1122cc44,0xc0800000,0x3f800000,0x3c004000,0xc0004600,0xffffffff,0x46005555
    v_mov_b32 v1, 0x11228844
    v_mov_b32_sdwa v4, sext(v1) src0_sel:BYTE_1
    v_mov_b32 v5, v1
    v_or_b32_sdwa v5, v1, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 src1_sel:BYTE_1
    v_mov_b32 v2, -2.0
    v_mul_f32 v6, -|v2|, |v2|
    v_mul_f32 v7, v2, v2 clamp
    global_store_dwordx4 v0, v[4:7], s[0:1]
    v_mov_b32 v1, 0x40003c00                ; 2 and 1
    v_mov_b32 v2, 0x42003c00                ; 3 and 1
    v_pk_max_f16 v4, v1, v1 op_sel:[1,1] op_sel_hi:[0,0]
    v_pk_mul_f16 v5, v1, v2 op_sel:[1,1] op_sel_hi:[1,0] neg_hi:[1,0]
    v_add_u32 v6, -1, v1 clamp
    v_mov_b32 v7, 0x5555
    v_fma_f16 v7, v1, v2, 0 op_sel:[1,1,0,1]
    global_store_dwordx4 v0, v[4:7], s[0:1] offset:16
    s_endpgm
