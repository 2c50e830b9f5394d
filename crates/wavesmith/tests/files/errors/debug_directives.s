; test: errors
; targets: gfx900
.file 1 "a.c"
.file 1 "b.c"                               ; error: already a file 1
.loc 2 1                                    ; error: no `.file` has the number 2
.loc 1 1 1 sideways                         ; error: not part of `.loc`
.cfi_offset 1, 4                            ; error: needs a `.cfi_startproc`
.cfi_startproc                              ; error: has no `.cfi_endproc`
.cfi_personality 7, routine                 ; error: encoding is not supported
.section .data,"ax"
.section .data,"a"                          ; error: other flags
.amd_kernel_code_t
    wavefront_sgpr_cuont = 1                ; error: not part of `amd_kernel_code_t`
.end_amd_kernel_code_t
.symver a, a@v1                             ; error: not supported
