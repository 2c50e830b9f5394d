; c = a b for 4 x 4 matrices, on CDNA3's matrix cores. Each four lanes take one product, so a wave can take sixteen.
; With no descriptor, the arguments arrive in the first SGPRs.
;
;   wavesmith run examples/matmul.s --mcpu gfx942 --grid 1 --block 4 --arg range:f32:4x4 --arg range:f32:4x4 --arg zeros:f32:4x4 --print 2 --expect 2=list:f32:56,62,68,74,152,174,196,218,248,286,324,362,344,398,452,506

    v_lshlrev_b32 v1, 4, v0                 ; where the lane's row of a is
    v_and_b32 v2, ~63, v1
    v_and_b32 v3, 3, v0
    v_lshl_add_u32 v2, v3, 2, v2            ; where its columns of b and c are
    global_load_dwordx4 v[4:7], v1, s[0:1]
    .irp k, 0, 1, 2, 3
        global_load_dword v[8 + \k], v2, s[2:3] offset:16 * \k
    .endr
    s_waitcnt vmcnt(0)

    v_mfma_f32_4x4x1_16b_f32 v[12:15], v4, v8, 0
    .irp k, 1, 2, 3                         ; add column k of a times row k of b
        s_nop 1
        v_mfma_f32_4x4x1_16b_f32 v[12:15], v[4 + \k], v[8 + \k], v[12:15]
    .endr
    s_nop 3                                 ; take this out, and `wavesmith check` says why it was there

    .irp row, 0, 1, 2, 3
        global_store_dword v2, v[12 + \row], s[4:5] offset:16 * \row
    .endr
    s_endpgm
