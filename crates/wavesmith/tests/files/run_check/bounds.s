; test: run-check
; targets: gfx900 gfx1030-w64
; The last byte, and the one after it.
    ds_write_b8 v1, v0 offset:771
    ds_write_b16 v1, v0 offset:771              ; finding: lds-bounds

; An address may be negative if its offset makes up for that.
    v_sub_co_u32 v2, vcc, v1, 8
    ds_write_b32 v2, v0 offset:8
    ds_write_b32 v2, v0 offset:4                ; finding: lds-bounds

; Tensile reads zeros from this address. Writing there has no such use.
    v_mov_b32 v2, 0xf00000
    ds_read_b32 v3, v2
    ds_write_b32 v2, v0                         ; finding: lds-bounds

; Lanes that are off go nowhere.
    s_mov_b64 exec, 1
    ds_write_b32 v1, v0 offset:1020

    v_or_b32 v2, 3840, v1
    global_load_ubyte v3, v2, s[2:3] offset:3
    global_load_ushort v4, v2, s[2:3] offset:3  ; finding: global-bounds

    global_store_dword v1, v0, s[0:1] offset:-1 ; finding: global-bounds

; targets: gfx942 gfx950
; Triton masks a whole wave's load to LDS with this value of `m0`. It excuses nothing else.
    s_mov_b32 m0, 0x7fffffff
    s_nop 0
    global_load_lds_dword v1, s[2:3]
    ds_write_b32 v1, v0 offset:0x8000           ; finding: lds-bounds
    s_mov_b32 m0, 0x8000
    s_nop 0
    global_load_lds_dword v1, s[2:3]            ; finding: lds-bounds

; targets: gfx803
; Here `m0` bounds LDS too.
    s_mov_b32 m0, 256
    ds_write_b32 v1, v0
    ds_write_b32 v1, v0 offset:4                ; finding: lds-bounds

; targets: gfx1100-w64
; Code with no descriptor has no scratch memory.
    scratch_store_b32 off, v0, off              ; finding: scratch-bounds
