; test: run
; targets: gfx900 gfx1030-w64
; Work-item i stores a dword at 4 * i + the second argument.
; run: --grid 1 --block 128 --arg zeros:u32:128 --arg i32:0 --expect 0=range:u32:128
; run: --grid 1 --block 128 --arg zeros:u8:511 --arg i32:0
; status: 1
; says: faults.s:20:5: error: `global_store_dword` writes 4 bytes out of bounds, at offset 508 of argument 0
; says: workgroup (0, 0, 0), wave 1, lane 63 (work-item (127, 0, 0))
; run: --grid 1 --block 128 --arg zeros:u32:128 --arg i32:-1
; status: 1
; says: 1 bytes before the start of argument 0
; run: --grid 1 --block 1 --arg u64:0 --arg i32:0
; status: 1
; says: is the pointer null
    s_ashr_i32 s3, s2, 31
    s_add_u32 s0, s0, s2
    s_addc_u32 s1, s1, s3
    v_lshlrev_b32 v1, 2, v0
    s_nop 0
    global_store_dword v1, v0, s[0:1]
    s_endpgm
