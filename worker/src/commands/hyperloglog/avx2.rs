//! Works on 32 dense registers at a time, with byte shuffles that the compiler does not find.
//!
//! Each function gives the same bytes as its namesake in [`super::dense`].

use std::arch::x86_64::*;
use std::mem::transmute;

use super::layout::{DENSE_BYTES, REGISTERS};

/// The bytes of 32 dense registers.
type Packed = [u8; 24];

#[target_feature(enable = "avx2")]
pub(super) fn merge_dense(registers: &mut [u8; REGISTERS], dense: &[u8; DENSE_BYTES]) {
    for (row, packed) in registers.as_chunks_mut().0.iter_mut().zip(dense.as_chunks().0) {
        *row = bytes(_mm256_max_epu8(vector(*row), unpack(packed)));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn pack(registers: &[u8; REGISTERS], dense: &mut [u8; DENSE_BYTES]) {
    for (packed, &row) in dense.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
        // Multiplying and adding neighbours joins two registers in 12 bits, and then four in 24.
        let pairs = _mm256_maddubs_epi16(vector(row), _mm256_set1_epi16(0x4001));
        store_fours(packed, _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x1000_0001)));
    }
}

/// Masked registers compare as they lie, so this needs no shifts.
#[target_feature(enable = "avx2")]
pub(super) fn unite(union: &mut [u8; DENSE_BYTES], sources: &[&[u8; DENSE_BYTES]]) {
    const ROWS: usize = 4;
    let masks = [0x03f0_003f, 0xfc00_0fc0_u32].map(|mask| _mm256_set1_epi32(mask.cast_signed()));
    let (tiles, _) = union.as_chunks_mut().0.as_chunks_mut::<ROWS>();
    for (at, tile) in tiles.iter_mut().enumerate() {
        let mut highest = [[_mm256_setzero_si256(); 2]; ROWS];
        let tiles = sources.iter().map(|source| &source.as_chunks().0.as_chunks().0[at]);
        for tile in [&*tile].into_iter().chain(tiles) {
            for ([first, second], packed) in highest.iter_mut().zip(tile) {
                let pairs = load_pairs(packed);
                *first = _mm256_max_epu16(*first, _mm256_and_si256(pairs, masks[0]));
                *second = _mm256_max_epu16(*second, _mm256_and_si256(pairs, masks[1]));
            }
        }
        for (packed, [first, second]) in tile.iter_mut().zip(highest) {
            // The two pairs of 32 bits share a byte, and each has its own half of it.
            let pairs = _mm256_or_si256(first, second);
            let second = _mm256_slli_epi32::<8>(_mm256_srli_epi32::<16>(pairs));
            let first = _mm256_and_si256(pairs, _mm256_set1_epi32(0xffff));
            store_fours(packed, _mm256_or_si256(first, second));
        }
    }
}

/// Gives each two registers 16 bits, in which they start by turns at bit 0 and at bit 4.
#[target_feature(enable = "avx2")]
fn load_pairs(packed: &Packed) -> __m256i {
    // A shuffle stays within its half of the vector, so the halves are loaded with an overlap.
    let (low, high) = (packed.as_ptr().cast(), packed[8..].as_ptr().cast());
    // SAFETY: each load reads 16 of the 24 bytes, and needs no alignment.
    let halves = unsafe { _mm256_loadu2_m128i(high, low) };
    #[rustfmt::skip]
    let order = _mm256_setr_epi8(
        0, 1, 1, 2,  3, 4, 4, 5,   6,  7,  7,  8,   9, 10, 10, 11,
        4, 5, 5, 6,  7, 8, 8, 9,  10, 11, 11, 12,  13, 14, 14, 15,
    );
    _mm256_shuffle_epi8(halves, order)
}

/// Stores the four registers that are the low three bytes of each 32 bits.
#[target_feature(enable = "avx2")]
fn store_fours(packed: &mut Packed, fours: __m256i) {
    #[rustfmt::skip]
    let halves = bytes(_mm256_shuffle_epi8(fours, _mm256_setr_epi8(
        0, 1, 2,  4, 5, 6,  8, 9, 10,  12, 13, 14,  -1, -1, -1, -1,
        0, 1, 2,  4, 5, 6,  8, 9, 10,  12, 13, 14,  -1, -1, -1, -1,
    )));
    packed[..16].copy_from_slice(&halves[..16]);
    packed[12..].copy_from_slice(&halves[16..28]);
}

#[target_feature(enable = "avx2")]
fn unpack(packed: &Packed) -> __m256i {
    let pairs = load_pairs(packed);
    let pairs = _mm256_blend_epi16::<0b1010_1010>(pairs, _mm256_srli_epi16::<4>(pairs));
    let first = _mm256_and_si256(pairs, _mm256_set1_epi16(0x003f));
    let second = _mm256_and_si256(_mm256_slli_epi16::<2>(pairs), _mm256_set1_epi16(0x3f00));
    _mm256_or_si256(first, second)
}

#[inline]
fn vector(bytes: [u8; 32]) -> __m256i {
    // SAFETY: any 32 bytes are a vector.
    unsafe { transmute(bytes) }
}

#[inline]
fn bytes(vector: __m256i) -> [u8; 32] {
    // SAFETY: a vector is 32 bytes with no padding.
    unsafe { transmute(vector) }
}
