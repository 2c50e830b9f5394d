; test: run-check
; targets: gfx900 gfx90a gfx1030-w64
; Copying and computing are harmless. Storing the result is not, and is reported once.
    v_mov_b32 v3, v9
    v_add_f32 v4, v3, v0
    global_store_dword v1, v0, s[0:1]
    global_store_dword v1, v4, s[0:1]           ; finding: uninitialized-store
    global_store_dword v1, v4, s[0:1]

; These results cannot depend on v9.
    v_and_b32 v2, 0, v9
    v_xor_b32 v3, v9, v9
    v_cmp_lt_u32 vcc, 100, v0
    v_cndmask_b32 v4, v0, v9, vcc
    v_lshlrev_b32 v5, 16, v9
    v_bfe_u32 v5, v5, 0, 16
    v_lshlrev_b32 v1, 4, v0
    global_store_dwordx4 v1, v[2:5], s[0:1]

; Two different ones do not cancel.
    v_xor_b32 v2, v8, v9
    global_store_dword v1, v2, s[0:1]           ; finding: uninitialized-store

; A maximum that starts from nothing is wrong, though zero would give the right answer.
    v_cvt_f32_u32 v2, v0
    v_max_f32 v3, v3, v2
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; So is a product with zero, since the other factor may be a NaN.
    v_fma_f32 v3, 0, v9, 1.0
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; Only the bytes that are stored matter.
    v_lshl_or_b32 v2, v9, 8, v0
    global_store_byte v1, v2, s[0:1]
    global_store_short v1, v2, s[0:1]           ; finding: uninitialized-store

; Compilers leave the high half of an addend unset when they want only the low half of the sum.
    v_mov_b32 v2, 5
    v_mad_u64_u32 v[4:5], vcc, v0, v0, v[2:3]
    global_store_dword v1, v4, s[0:1]
    global_store_dword v1, v5, s[0:1]           ; finding: uninitialized-store

; Each half of a packed sum goes its own way.
    v_lshl_or_b32 v2, v9, 16, v0
    v_pk_add_u16 v3, v2, v2
    global_store_short v1, v3, s[0:1]
    global_store_short_d16_hi v1, v3, s[0:1]    ; finding: uninitialized-store

; An equality is found though almost every value fails it.
    s_cmp_eq_u32 s20, 12345
    s_cbranch_scc1 0                            ; finding: uninitialized-branch

; With a bit that is known to differ, it is certain.
    s_or_b32 s20, s20, 2
    s_cmp_eq_u32 s20, 12345
    s_cbranch_scc1 0

; A carry that nothing has set.
    s_addc_u32 s8, s0, 0
    s_mov_b32 s9, s1
    s_load_dword s10, s[8:9], 0                 ; finding: uninitialized-address

    v_and_b32 v2, 4, v9
    ds_write_b32 v2, v2                         ; finding: uninitialized-address

; One lane is written, and only that one may be read.
    v_writelane_b32 v6, s4, 3
    s_nop 4
    v_readlane_b32 s8, v6, 3
    v_readlane_b32 s9, v6, 4
    s_cmp_eq_u32 s8, 0
    s_cbranch_scc1 0
    s_cmp_eq_u32 s9, 0
    s_cbranch_scc1 0                            ; finding: uninitialized-branch

; The first lane of each row has no neighbour, and keeps what it had unless it is told to read zero.
    s_nop 1
    v_mov_b32 v2, v0 row_shr:1 bound_ctrl:0
    v_mov_b32 v3, v0 row_shr:1
    global_store_dword v1, v2, s[0:1]
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; A value stays undefined in LDS, and an atomic that adds to one does not mend it. One that swaps does.
    ds_write_b32 v1, v9
    ds_add_u32 v1, v0
    ds_wrxchg_rtn_b32 v4, v1, v0 offset:256
    ds_read_b32 v2, v1 offset:256
    ds_read_b32 v3, v1
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v2, s[0:1]
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; Each of two addresses has its own fate.
    ds_write_b32 v1, v0 offset:256
    ds_read2_b32 v[2:3], v1 offset0:64 offset1:128
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v2, s[0:1]
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; The operand of an atomic reaches memory too.
    global_atomic_add v1, v9, s[0:1]            ; finding: uninitialized-store

; targets: gfx900 gfx1030-w64
; Lanes that an undefined comparison has chosen.
    v_cmp_gt_u32 vcc, 5, v9
    s_and_saveexec_b64 s[8:9], vcc
    global_store_dword v1, v0, s[0:1]           ; finding: uninitialized-branch

; A mask may have undefined bits where lanes are off, and one active lane settles a branch.
    s_mov_b64 exec, 15
    s_or_b64 s[8:9], s[8:9], exec
    s_and_b64 exec, exec, s[8:9]
    global_store_dword v1, v0, s[0:1]
    s_or_b64 vcc, s[10:11], 1
    s_cbranch_vccz 0

; A lane that reads from one which is undefined.
    s_mov_b32 exec_lo, 1
    s_mov_b32 exec_hi, 1
    v_mov_b32 v6, 7
    s_mov_b64 exec, -1
    v_mov_b32 v3, 0
    ds_bpermute_b32 v4, v3, v6
    ds_bpermute_b32 v5, v3, v6 offset:4
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v4, s[0:1]
    global_store_dword v1, v5, s[0:1]           ; finding: uninitialized-store

; targets: gfx900 gfx1030-w64
; A load of half a register leaves the other half as it was.
    global_load_short_d16 v6, v1, s[2:3]
    s_waitcnt vmcnt(0)
    global_store_short v1, v6, s[0:1]
    global_store_dword v1, v6, s[0:1]           ; finding: uninitialized-store
    global_load_short_d16 v3, v1, s[2:3]
    s_waitcnt vmcnt(0)
    global_load_short_d16_hi v3, v1, s[2:3]
    s_waitcnt vmcnt(0)
    global_store_dword v1, v3, s[0:1]

; targets: gfx1030-w64
; The register that `m0` leads to is the one that counts.
    v_mov_b32 v12, 1
    s_mov_b32 m0, 2
    v_movrels_b32 v2, v10
    v_movreld_b32 v20, v0
    v_movrels_b32 v3, v12
    global_store_dword v1, v2, s[0:1]
    global_store_dword v1, v22, s[0:1]
    global_store_dword v1, v3, s[0:1]           ; finding: uninitialized-store

; targets: gfx90a
; An accumulator that was not cleared.
    v_mfma_f32_4x4x1f32 a[0:3], v0, v0, 0
    v_mfma_f32_4x4x1f32 a[4:7], v0, v0, a[4:7]
    s_nop 7
    global_store_dword v1, a0, s[0:1]
    global_store_dword v1, a4, s[0:1]           ; finding: uninitialized-store
