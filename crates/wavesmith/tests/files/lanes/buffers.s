; test: lanes
; The rules of buffer descriptors. `s[8:11]` is one, whose base is the dwords that count from 0.

; targets: gfx700 gfx803 gfx900 gfx908 gfx942 gfx1010 gfx1030 gfx1100 gfx1201
; The scalar offset counts towards the range, each dword is checked alone, and a dword must fit whole.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 30
    s_mov_b32 s11, 0x31020000
    s_mov_b32 s12, 8
    v_lshlrev_b32 v1, 3, v0
    buffer_load_dwordx2 v[2:3], v1, s[8:11], s12 offen
; v2: 2 4 6 0
; v3: 3 5 0 0

; All lanes would be in range but for the scalar offset, which here is past the end.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 512
    s_mov_b32 s11, 0x31020000
    s_mov_b32 s12, 1024
    v_lshlrev_b32 v1, 2, v0
    buffer_load_dword v2, v1, s[8:11], s12 offen
; v2: 0 0

; A lane that is masked by an offset of -4 does not come back into range with its later dwords. The instruction's own
; offset does wrap round.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0x31020000
    s_mov_b32 s12, 4
    v_mov_b32 v1, -4
    v_mov_b32 v2, 77
    v_mov_b32 v3, 77
    buffer_store_dwordx2 v[2:3], v1, s[8:11], s12 offen
    buffer_load_dwordx2 v[2:3], v1, s[8:11], s12 offen
    buffer_load_dword v4, v1, s[8:11], s12 offen offset:4
; v3: 0
; v4: 1

; Without a format a descriptor is unbound.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 4096
    s_mov_b32 s11, 0x31000000
    s_mov_b32 s12, 4
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, 77
    buffer_store_dword v2, v1, s[8:11], s12 offen
    buffer_load_dword v2, v1, s[8:11], s12 offen
    tbuffer_load_format_x v3, v1, s[8:11], s12 offen
    s_mov_b32 s11, 0x31020000
    buffer_load_dword v4, v1, s[8:11], s12 offen
; v2: 0 0
; v3: 0 0
; v4: 1 2

; targets: gfx900 gfx942 gfx1030
; The bit that swizzles the cache moves nothing.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 1 << 30 | 64 << 16
    s_mov_b32 s10, 12
    s_mov_b32 s11, 0x31020000
    v_lshlrev_b32 v1, 2, v0
    buffer_load_dword v2, v1, s[8:11], 0 offen
; v2: 0 1 2 0

; targets: gfx900 gfx942 gfx1030 gfx1100 gfx1201
; With an index and a stride, records are counted, and the scalar offset plays no part.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 8 << 16
    s_mov_b32 s10, 3
    s_mov_b32 s11, 0x11020000
    s_mov_b32 s12, 40
    buffer_load_dword v2, v0, s[8:11], s12 idxen
; v2: 10 12 14 0

; targets: gfx900 gfx1030 gfx1100
; An atomic is in range as a whole or not at all.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 20
    s_mov_b32 s11, 0x31020000
    v_lshlrev_b32 v1, 3, v0
    v_mov_b32 v2, 100
    v_mov_b32 v3, 0
    buffer_atomic_add_x2 v[2:3], v1, s[8:11], 0 offen
    buffer_load_dword v2, v1, s[8:11], 0 offen
; v2: 100 102 4

; targets: gfx803
; This generation counts bytes even with an index.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 8 << 16
    s_mov_b32 s10, 20
    s_mov_b32 s11, 0x20000
    buffer_load_dword v2, v0, s[8:11], 0 idxen
; v2: 0 2 4 0

; targets: gfx803 gfx900 gfx950
; With the lane's number for an index there is no range, and the data format is the top of the stride. The scalar
; offset here is 4, and lane 1 would be 16 KiB further on if the base had not been moved back by as much.
    s_sub_u32 s8, s2, 16384
    s_subb_u32 s9, s3, 0
    s_or_b32 s9, s9, 8 << 16
    s_mov_b32 s10, 0
    s_mov_b32 s11, 1 << 23 | 1 << 15
    s_mov_b64 exec, 2
    buffer_load_dword v2, off, s[8:11], 4
; v2 from 1: 3

; targets: gfx900 gfx1030
; The lane's number is added to the index.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 4 << 16
    s_mov_b32 s10, 1000
.if .amdgcn.gfx_generation_number == 9
    s_mov_b32 s11, 1 << 23
.else
    s_mov_b32 s11, 1 << 23 | 0x11020000
.endif
    buffer_load_dword v2, v0, s[8:11], 0 idxen
; v2: 0 2 4

; targets: gfx950 gfx1100
; The index takes its place.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 4 << 16
    s_mov_b32 s10, 1000
.if .amdgcn.gfx_generation_number == 9
    s_mov_b32 s11, 1 << 23
.else
    s_mov_b32 s11, 1 << 23 | 0x11020000
.endif
    buffer_load_dword v2, v0, s[8:11], 0 idxen
; v2: 0 1 2

; targets: gfx900 gfx1030
; Swizzled, the first dwords of eight records come first, and then their second dwords.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 1 << 31 | 8 << 16
    s_mov_b32 s10, 10
    s_mov_b32 s11, 0x31020000
    buffer_load_dword v2, v0, s[8:11], 0 idxen offset:4
; v2 from 6: 14 15 24 25 0

; targets: gfx1100 gfx1201
; The same with elements of 16 bytes. `OOB_SELECT` 3 counts records here, and the offset must lie within one.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 3 << 30 | 32 << 16
    s_mov_b32 s10, 9
    s_mov_b32 s11, 0x30020000
    s_mov_b32 s12, 0
    buffer_load_dword v2, v0, s[8:11], s12 idxen offset:20
    buffer_load_dword v3, v0, s[8:11], s12 idxen offset:32
    buffer_load_dword v4, off, s[8:11], s12 offset:4
; v2 from 6: 57 61 97 0
; v3: 0 0
; v4: 1

; `OOB_SELECT` 0 holds the end of each dword against the stride, and 2 checks nothing.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 8 << 16
    s_mov_b32 s10, 2
    s_mov_b32 s11, 0x00020000
    s_mov_b32 s12, 0
    buffer_load_dwordx2 v[2:3], v0, s[8:11], s12 idxen offset:4
    s_mov_b32 s11, 0x20020000
    buffer_load_dword v4, v0, s[8:11], s12 idxen offset:8
; v2: 1 3 0
; v3: 0 0 0
; v4: 2 4 6

; A descriptor of an image gives nothing.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0xb0020000
    s_mov_b32 s12, 4
    buffer_load_dword v2, off, s[8:11], s12
; v2: 0

; An f32 is cut toward zero on its way to 16 bits: just under 2, the greatest f32, and just under two of the least f16.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0x30020000
    s_mov_b32 s12, 0
    v_mov_b32 v4, 0x3fffffff
    v_mov_b32 v5, 0x7f7fffff
    v_mov_b32 v6, 0xb3ffffff
    v_mov_b32 v7, 1.0
    buffer_store_b128 v[4:7], off, s[8:11], s12
    tbuffer_load_d16_format_xyzw v[2:3], off, s[8:11], s12 format:[BUF_FMT_32_32_32_32_FLOAT]
; v2: 0x7bff3fff
; v3: 0x3c008001

; targets: gfx1201
; The stride is scaled by 8.
    s_mov_b32 s8, s2
    s_or_b32 s9, s3, 4 << 16
    s_mov_b32 s10, 3
    s_mov_b32 s11, 0x10020000 | 2 << 18
    buffer_load_b32 v2, v0, s[8:11], null idxen
; v2: 0 8 16 0

; The channels that a store lacks are copies of its first.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0x30020000
    v_mov_b32 v2, 5
    v_mov_b32 v3, 6
    tbuffer_store_format_xy v[2:3], off, s[8:11], null format:[BUF_FMT_8_8_8_8_UINT] offset:4
    buffer_load_b32 v2, off, s[8:11], null offset:4
; v2: 0x05050605

; targets: gfx1100
; Before RDNA4 they are zeros.
    s_mov_b64 s[8:9], s[2:3]
    s_mov_b32 s10, 64
    s_mov_b32 s11, 0x30020000
    v_mov_b32 v2, 5
    v_mov_b32 v3, 6
    tbuffer_store_format_xy v[2:3], off, s[8:11], 0 format:[BUF_FMT_8_8_8_8_UINT] offset:4
    buffer_load_b32 v2, off, s[8:11], 0 offset:4
; v2: 0x0605
