//! Integer and bit operations that take more than an operator to say.

/// A carry worked out with comparisons, which vectorises where `overflowing_add` does not.
#[inline(always)]
pub fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, carries(a, b, sum))
}

#[inline(always)]
fn carries(a: u32, b: u32, sum: u32) -> bool {
    ((a & b | (a | b) & !sum) as i32) < 0
}

#[inline(always)]
pub fn sub_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add_with_carry(a, !b, !borrow);
    (difference, !carry)
}

/// 64-bit operations work on the two registers as they lie, since hosts are slow to join and split lanes.
#[inline(always)]
pub fn add_pairs([a_low, a_high]: [u32; 2], [b_low, b_high]: [u32; 2]) -> ([u32; 2], bool) {
    let (low, carry) = add_with_carry(a_low, b_low, false);
    let (high, carry) = add_with_carry(a_high, b_high, carry);
    ([low, high], carry)
}

#[inline(always)]
pub fn shift_pair_left([low, high]: [u32; 2], count: u32) -> [u32; 2] {
    // Of the two terms that come from the low half, all but one are shifted to nothing.
    let count = count & 63;
    let carried = low.unbounded_shr(32u32.wrapping_sub(count)) | low.unbounded_shl(count.wrapping_sub(32));
    [low.unbounded_shl(count), high.unbounded_shl(count) | carried]
}

#[inline(always)]
pub fn mul_hi_u32(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

#[inline(always)]
pub fn mul_hi_i32(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b)) >> 32) as i32
}

#[inline(always)]
pub fn u24(value: u32) -> u32 {
    value & 0xff_ffff
}

#[inline(always)]
pub fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

/// The `width` bits of `value` that start at `offset`. Both counts wrap at 32, so a width of 32 gives 0.
#[inline(always)]
pub fn bfe_u32(value: u32, offset: u32, width: u32) -> u32 {
    (value >> (offset & 31)) & ((1 << (width & 31)) - 1)
}

#[inline(always)]
pub fn bfe_i32(value: i32, offset: u32, width: u32) -> i32 {
    let spare = width.wrapping_neg() & 31;
    if width & 31 == 0 { 0 } else { value >> (offset & 31) << spare >> spare }
}

/// The scalar unit's bit field: `field` has the offset in its low bits and a 7-bit width from bit 16. `value` has
/// been extended to 128 bits, with its sign if the result is to have one.
pub fn scalar_field(value: i128, field: u32, bits: u32, signed: bool) -> u64 {
    let (shifted, width) = (value >> (field & (bits - 1)), (field >> 16 & 0x7f).min(bits));
    match width {
        0 => 0,
        _ if signed => (shifted << (128 - width) >> (128 - width)) as u64,
        _ => (shifted & ((1 << width) - 1)) as u64,
    }
}

/// A count of zeros, or -1 if there was nothing but zeros.
#[inline(always)]
pub fn found(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}

/// Each byte of `selectors` picks a byte of the two values, the sign of one of their halves, or a constant.
#[inline(always)]
pub fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |shift: u32| {
        let selector = selectors >> shift & 0xff;
        let index = if selector < 8 { selector } else { 2 * (selector & 3) + 1 };
        let picked = if index < 4 { low } else { high } >> (8 * (index & 3)) & 0xff;
        let constant = if selector == 12 || selector < 12 && picked < 0x80 { 0 } else { 0xff };
        (if selector < 8 { picked } else { constant }) << shift
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

#[inline(always)]
pub fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// Every group of four bits with any bit set becomes all ones.
pub fn whole_quads(mask: u64) -> u64 {
    let any = mask | mask >> 1 | mask >> 2 | mask >> 3;
    (any & 0x1111_1111_1111_1111) * 15
}

/// A comparison that is true for the outcomes in `condition`: 1 for less, 2 equal, 4 greater and 8 unordered.
#[inline(always)]
pub fn comparison<T: PartialOrd>(condition: u8) -> impl Fn(T, T) -> bool + Copy {
    let [if_less, if_equal, if_greater, if_unordered] = [1, 2, 4, 8].map(|outcome| condition & outcome != 0);
    move |a, b| {
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & if_less | equal & if_equal | greater & if_greater | !(less | equal | greater) & if_unordered
    }
}

/// One bit for each group of four, which says whether any of them is set.
pub fn quad_mask(mask: u64) -> u64 {
    (0..16).map(|quad| u64::from(mask >> (4 * quad) & 15 != 0) << quad).sum()
}

/// The function of three bits with this truth table, on each bit of the words.
#[inline(always)]
pub fn by_truth_table(table: u8) -> impl Fn(u32, u32, u32) -> u32 + Copy {
    let rows: [u32; 8] = std::array::from_fn(|row| u32::from(table >> row & 1).wrapping_neg());
    move |a, b, c| {
        let pick = |bits: u32, if_clear: u32, if_set: u32| !bits & if_clear | bits & if_set;
        let by_last_two =
            |row: usize| pick(b, pick(c, rows[row], rows[row + 1]), pick(c, rows[row + 2], rows[row + 3]));
        pick(a, by_last_two(0), by_last_two(4))
    }
}

/// A step of the shift register that stochastic rounding draws on.
#[inline(always)]
pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 == 1 { 197 } else { 0 }
}
