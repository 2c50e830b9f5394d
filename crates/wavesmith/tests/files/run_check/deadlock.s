; test: run-check
; targets: gfx900 gfx1030-w64
forever:
    s_branch forever                            ; finding: spin-deadlock

    s_sethalt 1                                 ; finding: halted

; launch: --grid 3 --block 128 --jobs 2
; No workgroup raises the flag. The loop has a count that comes round, and writes what is already there.
    v_mov_b32 v2, 0
poll:
    s_mov_b32 s8, 50
pause:
    s_sleep 1
    s_sub_u32 s8, s8, 1
    s_cbranch_scc0 pause
    global_atomic_or v3, v2, v2, s[0:1] glc     ; finding: spin-deadlock
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v3
    s_cbranch_vccnz poll

; launch: --grid 3 --block 64 --jobs 2
; The last workgroup raises it, after a long time.
    v_mov_b32 v2, 0
    s_cmp_eq_u32 s4, 2
    s_cbranch_scc0 poll
    s_mov_b32 s8, 500000
work:
    s_sub_u32 s8, s8, 1
    s_cbranch_scc0 work
    global_atomic_or v2, v0, s[0:1]
poll:
    global_atomic_or v3, v2, v2, s[0:1] glc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v3
    s_cbranch_vccnz poll

; launch: --grid 1 --block 1
; Its registers are the same each time round, but it counts in memory.
    v_mov_b32 v2, 1
count:
    global_atomic_add v3, v1, v2, s[0:1] glc
    s_waitcnt vmcnt(0)
    v_cmp_gt_u32 vcc, 20000, v3
    v_mov_b32 v3, 0
    s_cbranch_vccnz count

; launch: --grid 1 --block 128
; Waves that go round together through a barrier.
    v_mov_b32 v2, 0
    ds_wrxchg_rtn_b32 v3, v2, v2
    s_waitcnt lgkmcnt(0)
poll:
    s_barrier
    ds_or_rtn_b32 v3, v2, v2                    ; finding: spin-deadlock
    s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 0, v3
    s_cbranch_vccnz poll

; launch: --grid 1 --block 128
; One wave only keeps the other company at the barrier, and that one counts.
    v_mov_b32 v2, 0
    v_readfirstlane_b32 s8, v0
    s_cmp_eq_u32 s8, 0
    s_cbranch_scc1 follow
    s_mov_b32 s8, 5000
lead:
    s_barrier
    s_sub_u32 s8, s8, 1
    s_cbranch_scc0 lead
    global_atomic_or v2, v0, s[0:1]
    s_endpgm
follow:
    s_barrier
    global_load_dword v3, v2, s[0:1] glc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v3
    s_cbranch_vccnz follow

; targets: gfx1201
; launch: --grid 1 --block 64
; A second wait has no signal of its own.
    s_barrier_signal -1
    s_barrier_wait -1
    s_barrier_wait -1                           ; finding: barrier-deadlock
