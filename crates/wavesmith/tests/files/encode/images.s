; test: encode
; gfx12 images, whose operands are as wide as their modifiers say. Bytes and spelling are those of llvm-mc 22.

; targets: gfx1201
    image_load v[0:3], [v4, v5], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D               ; bytes: d3c00001 00001000 00000504
    image_load v[0:2], v4, s[8:15] dmask:0x7 dim:SQ_RSRC_IMG_2D a16 tfe d16         ; bytes: d1c00061 00801000 00000004
    image_store_mip v0, [v1, v2, v3, v4], s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_3D th:TH_STORE_NT scope:SCOPE_SYS ; bytes: d041c002 001c1000 04030201
    image_atomic_add_uint v0, v1, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D th:TH_ATOMIC_RETURN ; bytes: d0430000 00101000 00000001
    image_sample_l v[0:1], [v4, v5, v6], s[8:15], s[16:19] dmask:0x3 dim:SQ_RSRC_IMG_2D unorm ; bytes: e4c76001 08001000 00060504
    image_sample_d v0, [v4, v5, v6, v[7:9]], s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_2D ; bytes: e4470001 08001000 07060504
    image_gather4_c v[0:3], [v4, v5, v6], s[8:15], s[16:19] dmask:0x2 dim:SQ_RSRC_IMG_2D ; bytes: e48cc001 08001000 00060504

; targets: gfx1030
    image_sample_c_d_cl_o v[0:3], [v4, v6, v8, v10, v12, v14, v16, v18, v20, v22, v24, v26], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_3D ; bytes: f0ec0f16 00400004 0c0a0806 1412100e 001a1816
