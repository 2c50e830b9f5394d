; test: encode
; Scalar loads, whose offset moves and changes its unit in nearly every generation. Bytes and spelling are those of llvm-mc 22.

; targets: gfx600 gfx700
    s_load_dword s1, s[2:3], 0x10                                                   ; bytes: c0008310
    s_load_dwordx4 s[4:7], s[2:3], s9                                               ; bytes: c0820209
    s_buffer_load_dwordx2 s[2:3], s[8:11], 0xff                                     ; bytes: c24109ff
    s_memtime s[4:5]                                                                ; bytes: c7820000

; targets: gfx700
    s_load_dword s1, s[2:3], 0x12345                                                ; bytes: c00082ff 00012345

; targets: gfx803 gfx900
    s_load_dwordx8 s[8:15], s[2:3], 0x1234 glc                                      ; bytes: c00f0201 00001234
    s_load_dword s1, s[2:3], m0                                                     ; bytes: c0000041 0000007c

; targets: gfx900
    s_load_dword s1, s[2:3], -0x8                                                   ; bytes: c0020041 001ffff8
    s_load_dword s1, s[2:3], s4 offset:0x10                                         ; bytes: c0024041 08000010

; targets: gfx1030
    s_load_dword s1, s[2:3], s4 offset:0x10 dlc                                     ; bytes: f4004041 08000010

; targets: gfx1201
    s_load_b96 s[4:6], s[2:3], 0x10 th:TH_LOAD_NT scope:SCOPE_DEV                   ; bytes: f4c0a101 f8000010
