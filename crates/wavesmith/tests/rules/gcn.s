; A hardware register is read back. ; exact
; targets: gfx700 gfx900 gfx942
; silent on: gfx1030
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0
+   s_nop 1
    s_getreg_b32 s1, hwreg(HW_REG_MODE)             ; finding: setreg-then-getreg

; Another may be read at once.
; targets: gfx900
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0
    s_getreg_b32 s1, hwreg(HW_REG_STATUS)

; It is set twice. ; exact
; targets: gfx803 gfx900
; silent on: gfx700
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0
    s_mov_b32 s1, 0
+   s_nop 0
    s_setreg_b32 hwreg(HW_REG_MODE, 4, 4), s1       ; finding: setreg-then-setreg

; A trap handler returns. ; exact
; targets: gfx900
; silent on: gfx700
    s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0
+   s_nop 0
    s_rfe_b64 s[2:3]                                ; finding: setreg-then-rfe

; The bit that skips vector instructions is set. ; exact
; targets: gfx900
; silent on: gfx1030
    s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s0
+   s_nop 1
    v_mov_b32 v1, 0                                 ; finding: vskip-then-vector

; `vccz` is data. ; exact
; targets: gfx900
; silent on: gfx1030-w64
    v_cmp_eq_u32 vcc, 0, v0
+   s_nop 4
    v_mov_b32 v1, src_vccz                          ; finding: valu-then-zero-flag

; The VALU chooses a lane. ; exact
; targets: gfx700 gfx900 gfx942
; silent on: gfx1030
    v_readfirstlane_b32 s0, v0
+   s_nop 3
    v_writelane_b32 v1, 0, s0                       ; finding: valu-then-lane-select

; A division reads `vcc` unasked. ; exact
; targets: gfx700 gfx900
; silent on: gfx1030-w64
    v_div_scale_f32 v1, vcc, v0, v0, v0
+   s_nop 3
    v_div_fmas_f32 v2, v1, v1, v1                   ; finding: valu-then-div-fmas

; A wide store reads its data late. ; exact
; targets: gfx700 gfx900 gfx90a
; silent on: gfx1030
    flat_store_dwordx4 v[0:1], v[2:5]
+   s_nop 0
    v_mov_b32 v4, 0                                 ; finding: store-then-overwrite

; Later still on CDNA3. ; exact
; targets: gfx942 gfx950
    buffer_store_dwordx3 v[2:4], off, s[0:3], 0
+   s_nop 1
    v_mov_b32 v4, 0                                 ; finding: store-then-overwrite

; Not if it is narrow.
; targets: gfx900 gfx942
    flat_store_dwordx2 v[0:1], v[2:3]
    v_mov_b32 v2, 0

; Nor, before CDNA3, if it has a scalar offset.
; targets: gfx900
    buffer_store_dwordx4 v[2:5], off, s[0:3], s4
    v_mov_b32 v2, 0

; The VALU makes a scalar address. ; exact
; targets: gfx600
; silent on: gfx700 gfx900
    v_readfirstlane_b32 s0, v0
+   s_nop 3
    s_load_dword s2, s[0:1], 0                      ; finding: valu-sgpr-then-smem

; The VALU makes a descriptor. ; exact
; targets: gfx803 gfx900 gfx942
; silent on: gfx1030
    v_readfirstlane_b32 s2, v0
+   s_nop 4
    buffer_load_dword v1, off, s[0:3], 0            ; finding: valu-sgpr-then-vmem

; A message takes `m0`. ; exact
; targets: gfx803 gfx900
; silent on: gfx700 gfx1030
    s_mov_b32 m0, 0
+   s_nop 0
    s_sendmsg sendmsg(MSG_INTERRUPT)                ; finding: m0-then-message

; A relative move takes it. ; exact
; targets: gfx900
; silent on: gfx803
    s_mov_b32 m0, 1
+   s_nop 0
    s_movrels_b32 s0, s1                            ; finding: m0-then-index

; So does a load into LDS. ; exact
; targets: gfx942
    s_mov_b32 m0, 0
+   s_nop 0
    global_load_lds_dword v0, s[0:1]                ; finding: m0-then-index

; DPP gets no forwarded value. ; exact
; targets: gfx803 gfx900 gfx942
; silent on: gfx1030
    v_mov_b32 v1, 1
+   s_nop 1
    v_add_f32_dpp v2, v1, v0 row_shr:1 row_mask:0xf bank_mask:0xf ; finding: valu-then-dpp

; Its other source does.
; targets: gfx900
    v_mov_b32 v1, 1
    v_add_f32_dpp v2, v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf

; Nor does it get a forwarded `exec`. ; exact
; targets: gfx803 gfx900
    v_cmpx_eq_u32 vcc, 0, v0
+   s_nop 4
    v_mov_b32_dpp v2, v0 row_shr:1 row_mask:0xf bank_mask:0xf ; finding: valu-exec-then-dpp

; A run of scalar loads can be replayed. ; exact
; targets: gfx900:xnack+ gfx1010:xnack+
; silent on: gfx900 gfx900:xnack-
    s_load_dword s4, s[0:1], 0
    s_load_dword s5, s[2:3], 0
+   s_nop 0
    s_load_dwordx2 s[0:1], s[2:3], 0                ; finding: replayed-clause

; So can one of vector loads. ; exact
; targets: gfx90a:xnack+
; silent on: gfx90a
    global_load_dword v0, v0, s[0:1]
+   s_nop 0
    global_load_dword v2, v1, s[0:1]                ; finding: replayed-clause

; A buffer load into LDS takes its address from `m0` too, but CDNA3 waits for that itself. ; exact
; targets: gfx900 gfx90a
; silent on: gfx942 gfx950
    s_mov_b32 m0, 0
+   s_nop 0
    buffer_load_dword v0, s[0:3], 0 offen lds       ; finding: m0-then-index

; From CDNA3 on, a scalar offset holds a wide store up for only one of its two wait states. ; exact
; targets: gfx942 gfx950
; silent on: gfx90a
    buffer_store_dwordx4 v[4:7], v1, s[0:3], s4 offen
+   s_nop 0
    v_mov_b32 v4, 0                                 ; finding: store-then-overwrite

; Writing half of `vcc` leaves `vccz` as it was, for however long. ; exact
; targets: gfx700 gfx803 gfx942
; silent on: gfx1030-w64
    s_mov_b32 vcc_lo, s0
    v_readfirstlane_b32 vcc_hi, v0
    s_nop 7
+   s_mov_b64 vcc, vcc
    s_cbranch_vccz end                              ; finding: stale-vccz
end:

; On gfx7 a scalar load spoils it too, even after a later write. ; exact
; targets: gfx700
; silent on: gfx803
    s_load_dword s4, s[0:1], 0
    v_cmp_eq_u32 vcc, 0, v0
    s_waitcnt lgkmcnt(0)
+   s_mov_b64 vcc, vcc
    s_cbranch_vccnz end                             ; finding: stale-vccz
end:

; So it must have returned before `vcc` is written.
; targets: gfx700
    s_load_dword s4, s[0:1], 0
+   s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 0, v0
    s_cbranch_vccnz end                             ; finding: stale-vccz
end:
