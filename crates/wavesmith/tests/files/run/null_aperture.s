; test: run
; targets: gfx700 gfx803
; What clang emits to find the scratch aperture gets a warning. Any other null pointer is a fault.
; run: --grid 1 --block 1 --arg u64:0xc0
; says: would fault on a GPU
; run: --grid 1 --block 1 --arg u64:0xc8
; status: 1
; says: is the pointer null
    s_load_dword s2, s[0:1], 0
    s_endpgm
