; The result of a 64-bit multiply-add needs registers of its own, though clang lets it share the addend's high half.
; targets: gfx1100 gfx1103
; silent on: gfx1030 gfx1151 gfx1201
-   v_mad_u64_u32 v[0:1], null, v0, v2, v[4:5]      ; finding: mad-overlaps-source
+   v_mad_u64_u32 v[5:6], null, v0, v2, v[4:5]

; targets: gfx1010
; silent on: gfx900 gfx1030
-   flat_load_dword v2, v[0:1] offset:4             ; finding: flat-offset
+   global_load_dword v2, v[0:1], off offset:4

; targets: gfx900 gfx942
; silent on: gfx1030
-   scratch_load_dword v2, off, s0 offset:-4        ; finding: negative-scratch-offset
+   scratch_load_dword v2, v0, off offset:-4

; targets: gfx1010
; silent on: gfx900 gfx1030
-   scratch_load_ubyte v2, v0, off offset:-3        ; finding: negative-scratch-offset
+   scratch_load_ubyte v2, v0, off offset:-4

; targets: gfx1100 gfx1201
; exact
    global_store_b32 v0, v1, s[0:1]
+   s_nop 0
    s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)            ; finding: bare-deallocation

; targets: gfx90a
; silent on: gfx942
kernel:
    v_lshlrev_b64 v[0:1], v7, v[0:1]                ; finding: shift-by-last-vgpr
    .rodata
    .p2align 6
    .amdhsa_kernel kernel
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 8
-   .amdhsa_next_free_vgpr 8
+   .amdhsa_next_free_vgpr 9
    .end_amdhsa_kernel
