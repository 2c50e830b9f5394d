//! What each atomic leaves in memory.

use wavesmith_isa::Op;

use crate::float::{self, Float};

/// From the old value and up to two operands, the new value. A 32-bit atomic uses the low halves.
pub type Update = fn(u64, u64, u64) -> u64;

fn as_f32(old: u64, data: u64, operation: fn(f32, f32) -> f32) -> u64 {
    operation(f32::from_bits(old as u32), f32::from_bits(data as u32)).to_bits().into()
}

fn as_f64(old: u64, data: u64, operation: fn(f64, f64) -> f64) -> u64 {
    operation(f64::from_bits(old), f64::from_bits(data)).to_bits()
}

pub fn update(op: Op) -> Option<Update> {
    use Op::*;
    Some(match op {
        AtomicSwapB32 | AtomicSwapB64 => |_, data, _| data,
        AtomicAddU32 | AtomicAddU64 => |old, data, _| old.wrapping_add(data),
        AtomicSubU32 | AtomicSubU64 => |old, data, _| old.wrapping_sub(data),
        AtomicRsubU32 | AtomicRsubU64 => |old, data, _| data.wrapping_sub(old),
        AtomicAndB32 | AtomicAndB64 => |old, data, _| old & data,
        AtomicOrB32 | AtomicOrB64 => |old, data, _| old | data,
        AtomicXorB32 | AtomicXorB64 => |old, data, _| old ^ data,
        AtomicMskorB32 | AtomicMskorB64 => |old, mask, data| old & !mask | data,
        AtomicMinU32 | AtomicMinU64 => |old, data, _| old.min(data),
        AtomicMaxU32 | AtomicMaxU64 => |old, data, _| old.max(data),
        AtomicMinI32 => |old, data, _| (old as i32).min(data as i32) as u64,
        AtomicMaxI32 => |old, data, _| (old as i32).max(data as i32) as u64,
        AtomicMinI64 => |old, data, _| (old as i64).min(data as i64) as u64,
        AtomicMaxI64 => |old, data, _| (old as i64).max(data as i64) as u64,
        // These two count within 0 to `limit`, and wrap around.
        AtomicIncU32 | AtomicIncU64 => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        AtomicDecU32 | AtomicDecU64 => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        AtomicSubClampU32 => |old, data, _| old.saturating_sub(data),
        AtomicCondSubU32 => |old, data, _| old.checked_sub(data).unwrap_or(old),
        AtomicCmpswapB32 | AtomicCmpswapB64 | AtomicCmpstoreB32 | AtomicCmpstoreB64 => {
            |old, data, expected| if old == expected { data } else { old }
        }
        AtomicCmpstB32 | AtomicCmpstB64 => |old, expected, data| if old == expected { data } else { old },
        AtomicAddF32 => |old, data, _| as_f32(old, data, Float::add),
        AtomicMinF32 | AtomicMinNumF32 => |old, data, _| as_f32(old, data, float::min),
        AtomicMaxF32 | AtomicMaxNumF32 => |old, data, _| as_f32(old, data, float::max),
        AtomicAddF64 => |old, data, _| as_f64(old, data, Float::add),
        AtomicMinF64 | AtomicMinNumF64 => |old, data, _| as_f64(old, data, float::min),
        AtomicMaxF64 | AtomicMaxNumF64 => |old, data, _| as_f64(old, data, float::max),
        _ => return None,
    })
}
