; test: errors
; targets: gfx900 gfx90a
; Each rule points at the operand at fault, and its near miss passes.
    v_fma_f32 v0, s1, s2, v3                ; error: too many scalar values
;                     ^
    v_fma_f32 v0, s1, s1, v3
    v_cndmask_b32 v0, s1, v2, vcc           ; error: too many scalar values
;                     ^
    v_fma_f32 v0, 1.5, v2, v3               ; error: cannot hold a literal
;                 ^
    v_fma_f32 v0, 2.0, v2, v3
    s_add_u32 s0, 100, 200                  ; error: only one literal
;                      ^
    s_add_u32 s0, 100, 100
    s_mov_b64 s[1:2], 0                     ; error: multiple of 2
;             ^
    s_load_dwordx4 s[2:5], s[0:1], 0        ; error: multiple of 4
    s_mov_b32 s102, 0                       ; error: has no `s102`
    flat_load_dword v0, v1                  ; error: must be 2 registers
;                       ^
    global_load_dword v0, v[2:3], off offset:4096   ; error: from -4096 to 4095
    global_load_dword v0, v[2:3], off offset:-4096
    flat_load_dword v0, v[2:3] glx          ; error: unknown modifier `glx`
    v_add_f16 v0, 70000.0, v1               ; error: does not fit
    v_mov_b32 v0                            ; error: too few operands
    v_mlu_f32 v0, v1, v2                    ; error: unknown instruction
    v_add_nc_u32 v0, v1, v2                 ; error: has no instruction
    v_writelane_b32 v1, src_lds_direct, 4   ; error: `lds_direct` is not allowed here
