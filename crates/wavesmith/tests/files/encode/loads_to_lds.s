; test: encode
; Loads into LDS, which alone among plain loads take `exec` as a base. Bytes and spelling are those of llvm-mc 22.

; targets: gfx900 gfx90a
    global_load_dword v88, exec lds                                                 ; bytes: dc50a000 007e0058
    global_load_ubyte v88, s[2:3] offset:8 glc lds                                  ; bytes: dc41a008 00020058
    global_load_dword v[88:89], off lds                                             ; bytes: dc50a000 007f0058

; targets: gfx1010 gfx1030
    global_load_dword v88, exec lds                                                 ; bytes: dc30a000 007e0058
    global_load_ubyte v88, s[2:3] offset:8 glc lds                                  ; bytes: dc21a008 00020058
    global_load_dword v[88:89], off lds                                             ; bytes: dc30a000 007d0058

; targets: gfx942 gfx950
    global_load_lds_ubyte v88, exec offset:-940                                     ; bytes: dc989c54 007e0058
    global_load_lds_dword v88, s[2:3]                                               ; bytes: dca88000 00020058
    global_load_lds_dword v[88:89], off                                             ; bytes: dca88000 007f0058
