; test: encode
; Images before gfx12, and rays. Bytes and spelling are those of llvm-mc 22.

; targets: gfx700 gfx900
    image_load v[4:6], v1, s[16:23] dmask:0xd unorm da                              ; bytes: f0005d00 00040401
    image_atomic_xor v[4:5], v1, s[16:23] dmask:0x3 unorm glc                       ; bytes: f0683300 00040401
    image_sample_c_d v[4:5], v[8:10], s[16:23], s[4:7] dmask:0x1 tfe                ; bytes: f0a90100 00240408

; targets: gfx1030
    image_sample v[4:7], v[8:9], s[16:23], s[4:7] dmask:0xf dim:SQ_RSRC_IMG_2D      ; bytes: f0800f08 00240408
    image_sample_l v4, [v9, v3, v7], s[16:23], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D  ; bytes: f090020a 00240409 00000703
    image_sample_d v4, [v9, v3, v7, v1, v2, v30], s[16:23], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D ; bytes: f088020c 00240409 02010703 0000001e
    image_bvh_intersect_ray v[0:3], v[10:20], s[8:11]                               ; bytes: f1989f01 0002000a

; targets: gfx1100
    image_sample_d v4, [v9, v3, v7, v1, v[20:21]], s[16:23], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D ; bytes: f0700205 04040409 14010703
    image_bvh64_intersect_ray v[0:3], [v[8:9], v4, v[10:12], v[20:22]], s[8:11] a16 ; bytes: f0698f81 00020008 00140a04
