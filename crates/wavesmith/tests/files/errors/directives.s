; test: errors
; targets: gfx900
twice:
twice:                                      ; error: already defined
    .long 1 / 0                             ; error: division by zero
    .byte 256                               ; error: does not fit
    .byte -128, 255
    .if later                               ; error: not defined yet
    .endif
    .else                                   ; error: no `.if`
    .balign 3                               ; error: power of two
    .globle twice                           ; error: unknown directive
.macro move register
    v_mov_b32 \register, 0                  ; error: not allowed here
;             ^
.endm
    move v0
    move s0
.amdhsa_kernel twice
    .amdhsa_next_free_vgrp 1                ; error: not part of a kernel descriptor
    .amdhsa_wavefront_size32 1              ; error: gfx900 has no
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, two]                    ; error: expected an integer
.end_amdgpu_metadata
