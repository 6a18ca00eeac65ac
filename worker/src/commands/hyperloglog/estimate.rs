//! What an element does to the registers, and how many elements the registers suggest.
//!
//! Both must agree with Redis to the last bit, or a value that has moved would count differently.

use super::layout::{INDEX_BITS, REGISTER_BITS, REGISTERS};

/// The bits of a hash that are left once it has chosen a register.
const RANK_BITS: usize = (u64::BITS - INDEX_BITS) as usize;
const HASH_SEED: u64 = 0xadc8_3b19;
/// 1 / (2 ln 2).
const ALPHA: f64 = 0.721_347_520_444_481_7;

/// How many registers have each value.
pub(super) type Histogram = [u32; 1 << REGISTER_BITS];

/// The register that `element` falls in, and the value that it raises it to.
#[inline]
pub(super) fn observe(element: &[u8]) -> (usize, u8) {
    let hash = murmur64a(element);
    let rank = (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros() + 1;
    (hash as usize % REGISTERS, rank as u8)
}

/// Austin Appleby's MurmurHash64A.
#[inline]
fn murmur64a(bytes: &[u8]) -> u64 {
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = HASH_SEED ^ multiply(bytes.len() as u64);
    for &word in words {
        hash = multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        hash = multiply(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(multiply(fold(hash)))
}

/// Otmar Ertl's improved estimator. Registers too full for any real set give `i64::MAX`.
pub(super) fn estimate(histogram: &Histogram) -> i64 {
    let registers = REGISTERS as f64;
    let unfilled = (registers - f64::from(histogram[RANK_BITS + 1])) / registers;
    let ranked = histogram[1..=RANK_BITS].iter();
    let sum = ranked.rfold(registers * tau(unfilled), |sum, &count| (sum + f64::from(count)) * 0.5);
    let sum = sum + registers * sigma(f64::from(histogram[0]) / registers);
    (ALPHA * registers * registers / sum).round() as i64
}

/// Corrects for the share of registers that are still zero.
fn sigma(mut share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut sum, mut weight) = (share, 1.0);
    loop {
        share *= share;
        let next = sum + share * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

/// Corrects for the registers that can rise no further, given the share of the others.
fn tau(mut share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut sum, mut weight) = (1.0 - share, 0.5);
    loop {
        share = share.sqrt();
        let next = sum - (1.0 - share) * (1.0 - share) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (sum, weight) = (next, weight * 0.5);
    }
}
