; test: run
; targets: gfx700 gfx803
; What clang emits to find an aperture faults, as any read through a null pointer does, but it gets a way out.
; run: --grid 1 --block 1 --arg u64:0xc0
; status: 1
; says: -mcode-object-version=4
; run: --grid 1 --block 1 --arg u64:0xc4 --check
; status: 1
; says: -mcode-object-version=4
; run: --grid 1 --block 1 --arg u64:0xc8
; status: 1
; says: is the pointer null
    s_load_dword s2, s[0:1], 0
    s_endpgm
