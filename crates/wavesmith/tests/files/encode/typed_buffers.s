; test: encode
; A format is two numbers until gfx9, and one from gfx10. Bytes and spelling are those of llvm-mc 22.

; targets: gfx803 gfx900
    tbuffer_load_format_xy v[2:3], v1, s[8:11], s2 format:[BUF_DATA_FORMAT_16_16,BUF_NUM_FORMAT_FLOAT] idxen offset:12 ; bytes: eba8a00c 02020201
    tbuffer_store_format_x v2, off, s[8:11], 0 format:[BUF_NUM_FORMAT_SINT]         ; bytes: ea8a0000 80020200

; targets: gfx700
    tbuffer_load_format_x v2, v[4:5], s[8:11], 0 format:[BUF_NUM_FORMAT_SNORM_OGL] addr64 ; bytes: eb088000 80020204

; targets: gfx803
    buffer_load_format_d16_xyz v[2:4], off, s[8:11], 0                              ; bytes: e0280000 80020200

; targets: gfx900
    buffer_load_format_d16_xyz v[2:3], off, s[8:11], 0                              ; bytes: e0280000 80020200

; targets: gfx1030
    tbuffer_load_format_xyzw v[4:7], v1, s[8:11], s2 format:[BUF_FMT_32_32_32_32_FLOAT] offen ; bytes: ea6b1000 02020401

; targets: gfx1100
    tbuffer_load_format_xyzw v[4:7], v1, s[8:11], s2 format:[BUF_FMT_32_32_32_32_FLOAT] offen ; bytes: e9f98000 02420401

; targets: gfx1201
    tbuffer_load_format_xyzw v[4:7], v1, s[8:11], s2 format:[BUF_FMT_32_32_32_32_FLOAT] offen ; bytes: c420c002 5f801004 00000001
