//! Each rule of hardware's arithmetic, on a case that is worked out by hand from the rule.

mod common;

use common::{call, instruction};
use wavesmith_isa::Element::{self, Bf16, F16, F32, Fp8, Fp8Fnuz};
use wavesmith_isa::Op::{self, *};
use wavesmith_isa::{Builder, Form, Processor, Target};
use wavesmith_semantics::float::{Format, power_of_two as two};
use wavesmith_semantics::ops::{self, flag};
use wavesmith_semantics::word::Word;
use wavesmith_semantics::{Arithmetic, Mode, approximate};

const KEEP: u32 = Mode::DENORMAL_BITS;
const IEEE: u32 = KEEP | Mode::IEEE;
const FLUSH: u32 = 0;
const TOWARD_ZERO: u32 = KEEP | 0b1111;

const NAN: u64 = 0xffc0_0000;
const INFINITY: u64 = 0x7f80_0000;
const SIGNALLING: u64 = 0x7f80_0123;
const MIN_NORMAL: u64 = 0x0080_0000;

fn single(value: f64) -> u64 {
    (value as f32).to_bits().into()
}

#[track_caller]
fn gives(target: &str, mode: u32, op: Op, sources: &[u64], wanted: u64) {
    let got = call(&instruction(target, op), Mode(mode), sources).0;
    assert_eq!(got, wanted, "{op:?} gives {got:#x} for {wanted:#x}");
}

fn arithmetic(target: &str, mode: u32) -> Arithmetic {
    Arithmetic::new(Target::new(Processor::named(target).unwrap()), Mode(mode))
}

#[test]
fn an_invalid_operation_gives_the_negative_quiet_nan() {
    gives("gfx900", IEEE, VSubF32, &[INFINITY, INFINITY], NAN);
    gives("gfx900", IEEE, VMulF16, &[0, 0x7c00], 0xfe00);
    gives("gfx900", IEEE, VSqrtF64, &[(-1f64).to_bits()], 0xfff8 << 48);
    gives("gfx900", IEEE, VLogF32, &[single(-2.0)], NAN);
}

#[test]
fn the_first_nan_is_passed_on_but_an_invalid_product_comes_before_the_addend() {
    gives("gfx1100", IEEE, VAddF32, &[0xffc0_0005, SIGNALLING], 0xffc0_0005);
    gives("gfx1100", IEEE, VFmaF32, &[single(1.0), 0x7fc0_0006, 0x7fc0_0007], 0x7fc0_0006);
    gives("gfx1100", IEEE, VFmaF32, &[0, INFINITY, 0x7fc0_0007], NAN);
    gives("gfx1100", IEEE, VDivFixupF32, &[0, 0x7fc0_0001, 0x7fc0_0002], 0x7fc0_0002);
}

#[test]
fn a_signalling_nan_is_quieted_in_ieee_mode_and_always_on_rdna4() {
    gives("gfx1100", KEEP, VMulF32, &[SIGNALLING, single(2.0)], SIGNALLING);
    gives("gfx1100", IEEE, VMulF32, &[SIGNALLING, single(2.0)], SIGNALLING | 1 << 22);
    gives("gfx1201", KEEP, VMulF32, &[SIGNALLING, single(2.0)], SIGNALLING | 1 << 22);
    gives("gfx1201", KEEP, VPackB32F16, &[0x7c05, 0x7c00], 0x7c00_7e05);
}

#[test]
fn conversions_keep_the_sign_and_the_top_of_a_payload() {
    gives("gfx1100", KEEP, VCvtF32F16, &[0xfc01], 0xff80_2000);
    gives("gfx1100", KEEP, VCvtF16F32, &[0xff80_2001], 0xfe01);
    gives("gfx1100", IEEE, VCvtF32F64, &[0x7ff0_0000_2000_0001], 0x7fc0_0001);
    gives("gfx1201", KEEP, VCvtF32Fp8, &[0x7f], NAN);
    gives("gfx1201", KEEP, VCvtPkBf8F32, &[SIGNALLING, single(1.0)], 0x3cfe);
}

#[test]
fn a_result_is_flushed_if_it_is_tiny_after_rounding() {
    // 2^-126 - 2^-150 has 24 bits, so it is tiny. As a denormal it is a tie, and rounds up.
    let below_one = single(1.0 - two(-24));
    gives("gfx1100", FLUSH, VMulF32, &[MIN_NORMAL, below_one], 0);
    gives("gfx1100", KEEP, VMulF32, &[MIN_NORMAL, below_one], MIN_NORMAL);
    gives("gfx1201", FLUSH, VCvtF16F32, &[single(two(-14) - two(-25))], 0);
    gives("gfx1201", FLUSH, VCvtF16F32, &[single(two(-14) - two(-26))], 0x400);
    gives("gfx1201", KEEP, VFmaLegacyF32, &[MIN_NORMAL, single(0.5), 1], 0);
}

#[test]
fn the_output_multiplier_gives_no_denormal_and_overflows_by_the_mode() {
    let multiply = |mode, bits, power| arithmetic("gfx1201", mode).unit(Format::F32).multiply_output(bits, power);
    assert_eq!(multiply(KEEP, 0x807f_ffff, 2), 0);
    assert_eq!(multiply(KEEP, 0x80ff_ffff, -1), 1 << 31);
    assert_eq!(multiply(KEEP, 0x7f00_0000, 1), INFINITY);
    assert_eq!(multiply(TOWARD_ZERO, 0x7f00_0000, 1), INFINITY - 1);
    assert!(arithmetic("gfx1201", IEEE).applies_multiplier(false));
    assert!(arithmetic("gfx1100", FLUSH).applies_multiplier(true));
    assert!(!arithmetic("gfx1100", KEEP).applies_multiplier(false));
    assert!(!arithmetic("gfx1100", Mode::IEEE).applies_multiplier(true));
}

#[test]
fn a_mixed_multiply_add_rounds_once() {
    // 1 + 2^-11 is a tie in f16, and the product breaks it.
    gives("gfx1100", KEEP, VFmaMixloF16, &[single(two(-30)), single(two(-30)), single(1.0 + two(-11))], 0x3c01);
    gives("gfx1100", KEEP, VFmaMixloF16, &[0, 0, single(1.0 + two(-11))], 0x3c00);
}

#[test]
fn conversions_to_integers_and_bytes_have_their_own_limits() {
    gives("gfx1201", KEEP, VCvtI32F32, &[NAN], 0);
    gives("gfx1201", KEEP, VCvtFloorI32F32, &[NAN], 1 << 31);
    gives("gfx1201", KEEP, VCvtNearestI32F32, &[single(-1.5)], u32::MAX.into());
    gives("gfx1201", TOWARD_ZERO, VCvtPkU8F32, &[single(7.9), 1, 0xffff], 0x07ff);
    // Only the manuals of CDNA have an infinity saturate.
    gives("gfx1201", Mode::F16_OVERFLOW, VCvtPkFp8F32, &[single(1e9), INFINITY], 0x7f7e);
    gives("gfx950", Mode::F16_OVERFLOW, VCvtPkFp8F32, &[single(1e9), INFINITY], 0x7e7e);
}

#[test]
fn division_scales_by_exponent_fields() {
    let scale =
        |value, d, n| call(&instruction("gfx1100", VDivScaleF32), Mode(KEEP), &[single(value), single(d), single(n)]);
    assert_eq!(scale(3.0, 3.0, two(97)), (single(3.0 * two(64)), true));
    assert_eq!(scale(3.0, 3.0, two(96)), (single(3.0), false));
    assert_eq!(scale(two(-103), 1.0, two(-103)), (single(two(-39)), true));
    assert_eq!(scale(two(126), two(126), two(100)), (single(two(62)), false));
    assert_eq!(scale(two(-50), two(-50), two(-103)), (single(two(14)), false));
    assert_eq!(scale(1.0, 1.0, 0.0), (NAN, true));
    let is_uneven = u64::MAX;
    gives("gfx1100", KEEP, VDivFmasF32, &[0, 0, single(2.0), is_uneven], single(two(65)));
    gives("gfx1100", KEEP, VDivFmasF32, &[0, 0, single(1.5), is_uneven], single(1.5 * two(-64)));
    gives("gfx1100", TOWARD_ZERO, VDivFixupF32, &[NAN, single(two(-100)), single(two(100))], INFINITY - 1);
}

#[test]
fn approximations_have_no_denormals_and_are_exact_at_powers_of_two() {
    gives("gfx1100", KEEP, VRcpF32, &[MIN_NORMAL - 1], INFINITY);
    gives("gfx1100", KEEP, VRcpF32, &[single(-two(127))], 1 << 31);
    gives("gfx1100", KEEP, VRsqF32, &[single(two(-6))], single(8.0));
    gives("gfx1100", KEEP, VSqrtF32, &[single(two(-6))], single(0.125));
    gives("gfx1100", KEEP, VExpF32, &[single(-126.0)], MIN_NORMAL);
    gives("gfx1100", KEEP, VExpF32, &[single(-126.5)], 0);
    gives("gfx1100", KEEP, VLogF32, &[single(1.0)], 0);
    gives("gfx1100", KEEP, VSinF32, &[single(-1000.25)], single(-1.0));
    gives("gfx1100", KEEP, VCosF32, &[single(0.75)], 0);
    gives("gfx1100", KEEP | Mode::F16_OVERFLOW, VRcpF16, &[0x8000], 0xfbff);
}

/// The manuals promise one unit in the last place, and for the sine and cosine only a small absolute error.
#[test]
fn approximations_are_as_accurate_as_the_manuals_say() {
    let mut random = fastrand::Rng::with_seed(1);
    let near = |name: &str, function: fn(u32) -> u32, x: f32, wanted: f64, least_error: f64| {
        let error = (f64::from(f32::from_bits(function(x.to_bits()))) - wanted).abs();
        let nearest = wanted.abs() as f32;
        assert!(
            error <= f64::from(nearest.next_up() - nearest).max(least_error),
            "{name} of {x:e} is off by {error:e}"
        );
    };
    for _ in 0..100_000 {
        let positive = f32::from_bits(random.u32(2 << 23..252 << 23));
        let near_one = f32::from_bits(1f32.to_bits().wrapping_add_signed(random.i32(..) >> random.u32(11..31)));
        let moderate = (random.f32() - 0.5) * 250.0 / (1 << random.u32(..20)) as f32;
        near("rcp", approximate::reciprocal, positive, f64::from(positive).recip(), 0.0);
        near("rsq", approximate::reciprocal_root, positive, f64::from(positive).sqrt().recip(), 0.0);
        near("sqrt", approximate::root, positive, f64::from(positive).sqrt(), 0.0);
        near("log", approximate::logarithm, positive, f64::from(positive).log2(), 0.0);
        near("log", approximate::logarithm, near_one, f64::from(near_one).log2(), two(-27));
        near("exp", approximate::exponential, moderate, f64::from(moderate).exp2(), 0.0);
        let angle = f64::from(moderate) * std::f64::consts::TAU;
        near("sin", approximate::sine, moderate, angle.sin(), two(-21));
        near("cos", approximate::cosine, moderate, angle.cos(), two(-21));
    }
}

#[test]
fn quick_approximations_agree_with_their_definitions() {
    let mut random = fastrand::Rng::with_seed(2);
    for op in [VRcpF32, VRsqF32, VSqrtF32, VExpF32] {
        let (quick, definition) = ops::quick_approximation(&instruction("gfx1100", op), Mode(IEEE)).unwrap();
        let moderate = (0..200_000).map(|_| random.u32(120 << 23..134 << 23) | random.u32(..2) << 31);
        let mut accepted = 0;
        for x in moderate.chain((0..=u32::MAX).step_by(1 << 17)) {
            let estimate = quick.of(Word(x));
            if estimate.is_rare.0 == 0 {
                assert_eq!(estimate.results.0, definition(x), "{op:?} of {x:#x}");
                accepted += 1;
            }
        }
        assert!(accepted > 100_000);
    }
}

/// A matrix product's sum of `c` and some pairs of factors, which are padded with zeros to sixteen.
fn sum(target: &str, [result, factors]: [Element; 2], pairs: &[(f64, f64)], c: f64) -> f64 {
    let processor = Processor::named(target).unwrap();
    let mut products =
        Form::all(processor).filter_map(|form| Builder::new(form, Target::new(processor)).draft().product());
    let product = products.find(|it| it.result == result && it.factors == [factors; 2]).unwrap();
    let rule = arithmetic(target, KEEP).matrix_rule(&product);
    let admit =
        |value: f64| Format::F32.value(rule.admit_factor(Word(single(value) as u32), rule.least_factor(0)).0.into());
    let padded = pairs.iter().chain(std::iter::repeat(&(0.0, 0.0))).take(16);
    let (a, b): (Vec<_>, Vec<_>) = padded.map(|&(a, b)| (admit(a), admit(b))).unzip();
    Format::F32.value(rule.sum(&a, &b, rule.admit_sum(Word(single(c) as u32)).0).into())
}

#[test]
fn gfx908_adds_a_step_exactly() {
    let terms = [(4096.0, 4096.0), (1.0, 1.0), (two(-20), two(-20))];
    assert_eq!(sum("gfx908", [F32, F16], &terms, 0.0), two(24) + 2.0);
    // With bf16 the first two are a step, whose tie rounds down.
    assert_eq!(sum("gfx908", [F32, Bf16], &terms, 0.0), two(24));
}

#[test]
fn gfx90a_adds_in_pairs_and_has_no_denormals() {
    assert_eq!(sum("gfx90a", [F32, F16], &[(4096.0, 4096.0), (1.0, 1.0), (1.0, 1.0), (1.0, 1.0)], 0.0), two(24) + 2.0);
    assert_eq!(sum("gfx90a", [F32, F16], &[(two(-15), 1024.0)], 0.0), 0.0);
    assert_eq!(sum("gfx90a", [F32, Bf16], &[(two(-100), two(-30))], two(-127)), 0.0);
}

#[test]
fn gfx942_truncates_products_and_floors_the_sum() {
    // The grid is 2^-24, and the large products cancel.
    let cancelling = |third| [(1.0, 1.0), (1.0, -1.0), third];
    assert_eq!(sum("gfx942", [F32, F16], &cancelling((-1.5 * two(-12), two(-12))), 0.0), -two(-24));
    assert_eq!(sum("gfx942", [F32, F16], &cancelling((0.0, 0.0)), -two(-40)), -two(-24));
    assert_eq!(sum("gfx942", [F32, Fp8Fnuz], &cancelling((0.0, 0.0)), -two(-40)), 0.0);
    // Only 32 bits of the total are kept, so 2^-32 cannot break a tie, and 2^-31 can.
    assert_eq!(sum("gfx942", [F32, F16], &[(two(-12), two(-12)), (two(-16), two(-16))], 1.0), 1.0);
    assert_eq!(sum("gfx942", [F32, F16], &[(two(-12), two(-12)), (two(-16), two(-15))], 1.0), 1.0 + two(-23));
    assert!(sum("gfx942", [F32, Bf16], &[(two(64), two(64)), (two(64), -two(64))], 0.0).is_nan());
}

#[test]
fn rdna3_loses_a_unit_for_each_term_that_opposes_the_sum() {
    // The grid is 2^-22, which is the last place of 3.
    assert_eq!(sum("gfx1100", [F32, F16], &[(2.0, 2.0), (1.0, -1.0)], 0.0), 3.0 - two(-22));
    assert_eq!(sum("gfx1100", [F32, Bf16], &[(two(-130), two(100))], 0.0), 0.0);
    gives("gfx1100", KEEP, VDot2F32F16, &[0x3c00_4000, 0xbc00_4000, 0], single(3.0 - two(-22)));
    gives("gfx1100", KEEP | Mode::FAST_PRODUCTS, VDot2F32F16, &[0x3c00_4000, 0xbc00_4000, 0], single(3.0));
    gives("gfx1030", KEEP, VDot2F32F16, &[0x3c00_4000, 0xbc00_4000, 0], single(3.0));
}

#[test]
fn rdna4_floors_products_and_drops_a_sum_that_is_below_the_grid() {
    let terms = [(1.0, 1.0), (-two(-14), two(-14)), (1.0, -1.0)];
    assert_eq!(sum("gfx1201", [F32, F16], &terms, 0.0), -two(-24));
    assert_eq!(sum("gfx1201", [F32, Fp8], &[(1.0, 1.0), (1.0, -1.0)], -two(-25)), 0.0);
    assert_eq!(sum("gfx1201", [F32, Fp8], &[(1.0, 1.0), (1.0, -1.0)], -1.5 * two(-24)), -two(-23));
}

#[test]
fn rdna_narrows_after_each_step_and_has_its_own_nans() {
    assert_eq!(sum("gfx1201", [Bf16, Bf16], &[(1.0, 1.0); 16], 1024.0), 1024.0);
    assert_eq!(sum("gfx1100", [F16, F16], &[(0.5, 1.0); 16], 2048.0), 2048.0);
    gives("gfx1201", KEEP, VDot2F32F16, &[0x7e00, 0, 0x7fc0_0001], 0xffc0_0a3d);
    gives("gfx1201", KEEP, VDot2F32F16, &[0x7c00, 0, 0x7fc0_0001], NAN);
    gives("gfx1201", KEEP, VDot2F32F16, &[0x7c00, 0x3c00, SIGNALLING], SIGNALLING | 1 << 22);
    gives("gfx1100", KEEP, VDot2F16F16, &[0x7e00, 0, 0], 0xfe3d);
}

#[test]
fn exceptions_are_those_of_ieee_754() {
    use flag::*;
    let flags = |op, sources: &[u64]| {
        let operands = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(0));
        ops::exceptions(&instruction("gfx1100", op), Mode(IEEE)).unwrap()(operands)
    };
    assert_eq!(flags(VAddF32, &[single(1.0), single(2.0)]), 0);
    assert_eq!(flags(VAddF32, &[single(1.0), single(two(-30))]), INEXACT);
    assert_eq!(flags(VAddF32, &[NAN, single(1.0)]), 0);
    assert_eq!(flags(VMaxF32, &[SIGNALLING, single(1.0)]), INVALID);
    assert_eq!(flags(VMulF32, &[0, INFINITY]), INVALID);
    assert_eq!(flags(VMulF32, &[single(two(100)), single(two(28))]), OVERFLOW | INEXACT);
    assert_eq!(flags(VMulF32, &[MIN_NORMAL, single(0.5)]), 0);
    assert_eq!(flags(VMulF32, &[3, single(0.5)]), DENORMAL_SOURCE | UNDERFLOW | INEXACT);
    assert_eq!(flags(VCvtF16F32, &[single(65520.0)]), OVERFLOW | INEXACT);
    assert_eq!(flags(VCvtU32F32, &[single(-1.0)]), INVALID);
    assert_eq!(flags(VRcpF32, &[0]), DIVISION_BY_ZERO);
    assert_eq!(flags(VRcpIflagF32, &[0]), INTEGER_DIVISION_BY_ZERO);
    assert_eq!(flags(VDivFixupF32, &[NAN, 0, single(1.0)]), DIVISION_BY_ZERO);
    assert_eq!(flags(VDivFixupF32, &[NAN, single(1.0), 0]), 0);
}
