; test: run
; targets: gfx1100
; On RDNA3 the two addresses of a scratch access must not carry out of their low two bits.
; run: --grid 1 --block 2 --check
; run: --grid 1 --block 3 --check
; status: 1
; says: [scratch-address-carry]
kernel:
    s_mov_b32 s4, 2
    scratch_store_b8 v0, v0, s4
    s_endpgm
.rodata
.amdhsa_kernel kernel
    .amdhsa_enable_private_segment 1
    .amdhsa_private_segment_fixed_size 16
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
