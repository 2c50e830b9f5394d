; test: run-check
; targets: gfx942 gfx1100-w64
; A descriptor as Triton makes them clips a masked lane, which is no defect, and a negative index, which is.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 0x7ffffffe
    s_mov_b32 s11, 0x31027000
    v_mov_b32 v2, 0x80000000
    v_mov_b32 v3, -4
    buffer_load_dword v4, v2, s[8:11], 0 offen offset:16
    buffer_load_dword v5, v3, s[8:11], 0 offen              ; finding: clipped-access
    s_mov_b32 s10, 4096
    buffer_load_dword v6, v3, s[8:11], 0 offen

; targets: gfx1010-w64
; RDNA1 needs the natural alignment in LDS, but two dwords with an address each need only their own.
    v_lshlrev_b32 v2, 1, v1
    ds_write2_b32 v2, v0, v0 offset0:1 offset1:2
    ds_read_b64 v[4:5], v2 offset:8
    ds_read_b64 v[6:7], v2 offset:4                         ; finding: misaligned-lds

; The errata of single instructions are found in a run too.
    v_mov_b32 v2, s0
    v_mov_b32 v3, s1
    flat_load_dword v4, v[2:3] offset:4                     ; finding: flat-offset
