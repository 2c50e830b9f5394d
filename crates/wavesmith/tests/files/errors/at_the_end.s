; test: errors
; targets: gfx900
; What can be known only after the last line is still reported where it was written.
    s_branch nowhere                        ; error: `nowhere` is not defined
    s_branch far                            ; error: more than 128 KiB away
    .long circle                            ; error: in terms of itself
    .set circle, circle + 1
    .fill 40000, 4, 0
far:
.amdhsa_kernel far
    .amdhsa_next_free_vgpr many             ; error: must be from 0 to 256
    .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
.set many, 300
