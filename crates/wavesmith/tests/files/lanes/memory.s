; test: lanes
; targets: gfx900 gfx1030

; Dwords 0 to 63 of a buffer, as four bytes of which the descriptor reorders two and replaces one.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 1200
.if .amdgcn.gfx_generation_number == 9
    s_mov_b32 s11, 10 << 15 | 2 << 12 | 01045
.else
    s_mov_b32 s11, 3 << 28 | 58 << 12 | 01045
.endif
    v_mad_u32_u24 v1, v0, 4, 0
    buffer_load_format_xyzw v[4:7], v1, s[8:11], 0 offen offset:1192
    tbuffer_store_format_xy v[4:5], v1, s[8:11], 0 format:[BUF_DATA_FORMAT_16_16,BUF_NUM_FORMAT_FLOAT] offen
    buffer_load_dword v8, v1, s[8:11], 0 offen
; v4: 1.0 1.0 0.0
; v5: 42.0 43.0 0.0
; v7: 1.0 1.0 1.0
; v8: 0x51403c00

    s_mov_b32 m0, 16
    v_lshlrev_b32 v1, 2, v0
    global_load_dword v1, s[2:3] offset:8 lds
    ds_read_addtid_b32 v2 offset:12
    s_mov_b32 m0, 28
    ds_append v3
; v2: 3 4 5
; v3: 3 3

; GDS is reached through a window that `m0` gives.
    s_mov_b32 m0, 64 << 16 | 8
    v_lshlrev_b32 v1, 2, v0
    v_or_b32 v2, 8, v0
    ds_write_b32 v1, v2 gds
    s_mov_b32 m0, 256
    ds_read_b32 v3, v1 offset:64 gds
; v3: 8 9 0

; targets: gfx900 gfx942
    s_mov_b32 s8, 5
    s_store_dword s8, s[2:3], 16
    s_atomic_add s8, s[2:3], 16 glc
    s_load_dword s9, s[2:3], 16
    s_pack_ll_b32_b16 s8, s8, s9
    v_mov_b32 v1, s8
; v1: 0x000a0005

    v_lshlrev_b32 v1, 3, v0
    ds_write2_b32 v1, v0, v1 offset1:1
    ds_wrxchg2_rtn_b32 v[2:3], v1, v1, v0 offset0:1
    ds_read_b32 v4, v1
; v2: 0 8 16
; v3: 0 1 2
; v4: 0 1 2

; targets: gfx950
; Four rows of 16 halves, where half number n holds n. A lane gets a column.
    v_lshlrev_b32 v1, 1, v0
    ds_write_b16 v1, v0
    v_lshlrev_b32 v1, 3, v0
    ds_read_b64_tr_b16 v[2:3], v1
; v2: 0x00100000 0x00110001
; v3 from 15: 0x003f002f

    v_lshlrev_b32 v1, 5, v0
    s_mov_b32 m0, 0
    global_load_lds_dwordx4 v1, s[2:3]
    v_lshlrev_b32 v1, 2, v0
    ds_read_b32 v2, v1
; v2: 0 1 2 3 8 9

; targets: gfx1201
    v_lshlrev_b32 v8, 7, v0
    s_mov_b32 m0, 0b101
    global_load_block v[8:39], v8, s[2:3] offset:4
    s_load_i8 s8, s[2:3], 1020
    v_mov_b32 v1, s8
; v9: 0 0
; v10: 3 35
; v1: -1

    v_mov_b32 v1, 0x3c004000
    v_mov_b32 v2, 0
    global_atomic_pk_add_f16 v3, v2, v1, s[2:3] th:TH_ATOMIC_RETURN
; v3: 0 0x3c004000 0x40004400

; targets: gfx900 gfx1201
    v_mov_b32 v1, 7
    global_load_short_d16_hi v1, v1, s[2:3] offset:1
; v1: 0x20007

; targets: gfx906 gfx90a
; With ECC the other half is cleared, which rocBLAS counts on for both.
    v_mov_b32 v1, 7
    global_load_short_d16_hi v1, v1, s[2:3] offset:1
; v1: 0x20000
