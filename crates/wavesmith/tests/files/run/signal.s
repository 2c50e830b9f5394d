; test: run
; targets: gfx900
; A signal's value is 8 bytes into its handle. Running four instructions takes four steps.
; run: --grid 1 --block 1 --arg signal:-5 --arg zeros:i64:1 --max-steps 4 --expect 1=list:i64:-5
; run: --grid 1 --block 1 --arg signal:-5 --arg zeros:i64:1 --max-steps 3
; status: 3
    global_load_dwordx2 v[2:3], v0, s[0:1] offset:8
    s_waitcnt vmcnt(0)
    global_store_dwordx2 v0, v[2:3], s[2:3]
    s_endpgm
