//! Faces of a cube map, and the reduction of angles.

use crate::Rounding;
use crate::soft::Rounder;

/// The face that a direction points at, the two coordinates on that face, and the direction's largest component.
#[inline(always)]
pub(crate) fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => {
            if z < 0.0 {
                [5.0, -x, -y, z]
            } else {
                [4.0, x, -y, z]
            }
        }
        () if y.abs() >= x.abs() => {
            if y < 0.0 {
                [3.0, x, -z, y]
            } else {
                [2.0, x, z, y]
            }
        }
        () => {
            if x < 0.0 {
                [1.0, z, -y, x]
            } else {
                [0.0, -z, -y, x]
            }
        }
    }
}

/// The first 1201 bits of 2/pi after the point, which is as many as hardware has.
static TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// A piece of 2/pi, counting from the first bit that matters to the sine of `angle`.
pub(crate) fn piece_of_two_over_pi(angle: f64, piece: u32) -> f64 {
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as u32;
    let skipped = 53 * (piece & 31) + exponent.saturating_sub(1077);
    let word = |index: u32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    // Pieces for the largest angles are scaled up, or they would be denormal.
    let scale = if exponent >= 1968 { 128 } else { 0 } - 53 - skipped as i32;
    Rounder::new(64, Rounding::TowardZero).scale(bits as f64, scale)
}
