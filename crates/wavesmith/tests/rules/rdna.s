; `v_nop` is too little between a new `exec` and a permutation. ; exact
; targets: gfx1010 gfx1100 gfx1201
; silent on: gfx1030
    v_cmpx_eq_u32 0, v0
    v_nop
+   v_mov_b32_e32 v1, v1
    v_permlane16_b32 v2, v1, 0, 0                   ; finding: valu-exec-then-permlane

; Memory reads its SGPRs late.
; targets: gfx1010
; silent on: gfx1030
    global_load_dword v1, v0, s[0:1]
    s_nop 7
+   s_waitcnt_depctr depctr_vm_vsrc(0)
    s_mov_b32 s0, 0                                 ; finding: vmem-then-scalar-write

; Any VALU instruction waits for that.
; targets: gfx1010
    global_load_dword v1, v0, s[0:1]
    v_nop
    s_mov_b32 s0, 0

; So does scalar memory. ; exact
; targets: gfx1010
; silent on: gfx1030
    s_load_dword s2, s[0:1], 0
    s_nop 7
+   s_mov_b32 null, 0
    v_readfirstlane_b32 s0, v0                      ; finding: smem-then-valu-write

; The scalar ALU reads `exec` late.
; targets: gfx1010
; silent on: gfx1030
    s_mov_b32 s0, exec_lo
+   s_waitcnt_depctr depctr_sa_sdst(0)
    v_cmpx_eq_u32 0, v0                             ; finding: exec-read-then-valu-write

; A branch comes between LDS and memory. ; exact
; targets: gfx1010
; silent on: gfx1030
    ds_write_b32 v0, v0
    s_branch next
next:
+   s_waitcnt_vscnt null, 0x0
    global_load_dword v1, v0, s[0:1]                ; finding: lds-branch-vmem

; Or between memory and LDS. ; exact
; targets: gfx1010
; silent on: gfx1030
    global_store_dword v0, v0, s[0:1]
    s_cbranch_scc1 next
next:
+   s_waitcnt_vscnt null, 0x0
    ds_read_b32 v1, v0                              ; finding: lds-branch-vmem

; With no branch all is well.
; targets: gfx1010
    ds_write_b32 v0, v0
    global_load_dword v1, v0, s[0:1]

; A long image instruction comes before a buffer access. ; exact
; targets: gfx1010
; silent on: gfx1030
    image_sample_d v20, [v0, v2, v4, v6, v8, v10], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D
+   s_nop 0
    buffer_load_dword v1, off, s[12:15], 0 offset:4 ; finding: image-then-buffer

; The mode changes under an atomic. ; exact
; targets: gfx1010 gfx1030
    global_atomic_fmax v0, v1, s[0:1]
+   s_nop 2
    s_denorm_mode 0                                 ; finding: float-atomic-then-denorm-mode

; A transcendental result is used after five VALU instructions.
; targets: gfx1100
; silent on: gfx1030 gfx1150 gfx1201
    v_exp_f32 v1, v0
    .rept 5
    v_mov_b32 v3, 0
    .endr
    s_nop 7
+   s_waitcnt_depctr 0xfff
    v_add_f32 v2, v1, v0                            ; finding: trans-then-valu

; Six are enough.
; targets: gfx1100
    v_exp_f32 v1, v0
    .rept 6
    v_mov_b32 v3, 0
    .endr
    v_add_f32 v2, v1, v0

; So are two transcendental ones, or any access to memory.
; targets: gfx1100
    v_exp_f32 v1, v0
    v_exp_f32 v3, v0
    v_exp_f32 v4, v0
    v_add_f32 v2, v1, v0
    ds_store_b32 v0, v0
    v_add_f32 v2, v4, v0

; Two sources were written on either side of a change to `exec`.
; targets: gfx1100-w64
; silent on: gfx1100 gfx1201-w64
    v_mov_b32 v1, 1
    s_mov_b32 exec_lo, -1
    v_mov_b32 v2, 2
+   s_waitcnt_depctr 0xfff
    v_add_f32 v3, v1, v2                            ; finding: partial-forwarding

; One of them alone is safe.
; targets: gfx1100-w64
    v_mov_b32 v1, 1
    s_mov_b64 exec, -1
    v_mov_b32 v2, 2
    v_add_f32 v3, v1, v0

; A mask is replaced and read.
; targets: gfx1100-w64
; silent on: gfx1030-w64
    v_cndmask_b32 v1, 0, 1, s[0:1]
    s_mov_b64 s[0:1], 0
+   s_waitcnt_depctr 0xfffe
    s_mov_b32 s2, s0                                ; finding: mask-rewritten-then-read

; The same by the VALU.
; targets: gfx1100-w64
    v_cndmask_b32 v1, 0, v0, vcc
    v_cmp_eq_u32 vcc, 0, v0
+   s_waitcnt_depctr 0xfffd
    v_cndmask_b32 v2, 0, v0, vcc                    ; finding: mask-rewritten-then-read

; One product's result is the next one's factor. ; exact
; targets: gfx1201
    v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]
    s_nop 7
+   v_nop
    v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[8:11], v[16:23] ; finding: wmma-then-multiply

; It may be its accumulator.
; targets: gfx1100
    v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]
    v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]

; The manual's own example: the VALU has read the other half of the pair.
; targets: gfx1201
; silent on: gfx1100
    v_mov_b32 v0, s1
    s_mov_b32 s0, 0x42
+   s_waitcnt_depctr 0xfffe
    s_mov_b32 s2, s0                                ; finding: salu-sgpr-then-read

; Another pair is safe.
; targets: gfx1201
    v_mov_b32 v0, s2
    s_mov_b32 s0, 0x42
    s_mov_b32 s4, s0

; The VALU writes such an SGPR. ; exact
; targets: gfx1201
    v_mov_b32 v1, s0
    v_readfirstlane_b32 s0, v0
+   s_wait_alu 0xf1ff
    v_mov_b32 v2, s0                                ; finding: valu-sgpr-then-valu

; Or `vcc`. ; exact
; targets: gfx1201
    v_cndmask_b32 v1, 0, v0, vcc_lo
    v_cmp_eq_u32 vcc_lo, 0, v0
+   s_wait_alu 0xfffd
    v_cndmask_b32 v2, 0, v0, vcc_lo                 ; finding: valu-sgpr-then-valu

; Two sources straddle a change to `exec` only if one path writes both.
; targets: gfx1100-w64
    v_mov_b32 v2, 2
loop:
    v_add_f32 v3, v1, v2
    ds_store_b32 v0, v3
    v_mov_b32 v1, 1
    s_mov_b64 exec, -1
    s_cbranch_scc1 loop

; In the expert scheduling mode, memory instructions do not wait for the VALU. Later results may be unfinished.
; targets: gfx1201
    v_lshlrev_b32 v3, 2, v0
    global_load_b32 v4, v3, s[0:1]
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v5, 0
-   s_wait_alu depctr_va_vdst(2)
+   s_wait_alu depctr_va_vdst(1)
    global_load_b32 v2, v1, s[0:1]                  ; finding: valu-then-memory

; Nor does the VALU wait until they have read their sources, as long as the mode is on. ; exact
; targets: gfx1201
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
    global_store_b32 v0, v1, s[0:1]
+   s_wait_alu 0xffe3
    v_mov_b32 v1, 0                                 ; finding: memory-then-overwrite
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 0
    global_store_b32 v0, v1, s[0:1]
    v_mov_b32 v1, 0
