//! Counts bits on processors that have wide vectors but no instruction that counts within them.
//!
//! It gives the same count as its namesake in [`super::bulk`].

use std::arch::x86_64::*;
use std::mem::transmute;

use super::bulk::Block;

/// Vector and integer units work side by side, so each takes half of every stretch: the former by
/// Harley and Seal's method over 16 rows, the latter a word at a time.
///
/// # Safety
/// The processor must have AVX2 and POPCNT.
#[target_feature(enable = "avx2,popcnt")]
pub(super) unsafe fn count_in_blocks(blocks: &[Block]) -> usize {
    let [mut ones, mut twos, mut fours, mut eights, mut sixteens] = [_mm256_setzero_si256(); 5];
    let mut in_words = 0;
    for block in blocks {
        let mut four = [_mm256_setzero_si256(); 4];
        for (four, quarter) in four.iter_mut().zip(block.0.as_chunks::<32>().0) {
            let (rows, words) = quarter.split_at(16);
            in_words += words.iter().map(count_in_word).sum::<u64>();
            let row = |row: usize| vector(rows.as_chunks().0[row]);
            let two = [add(&mut ones, row(0), row(1)), add(&mut ones, row(2), row(3))];
            *four = add(&mut twos, two[0], two[1]);
        }
        let eight = [add(&mut fours, four[0], four[1]), add(&mut fours, four[2], four[3])];
        sixteens = _mm256_add_epi64(sixteens, count(add(&mut eights, eight[0], eight[1])));
    }
    let counts = [sixteens, count(eights), count(fours), count(twos), count(ones)];
    let in_rows = counts.iter().fold(0, |sum, &counts| 2 * sum + lanes(counts).iter().sum::<u64>());
    (in_rows + in_words) as usize
}

#[inline(always)]
fn count_in_word(word: &u64) -> u64 {
    // SAFETY: the pointer is a reference. Being volatile keeps the count out of the vector units.
    unsafe { std::ptr::read_volatile(word) }.count_ones().into()
}

/// Adds the bits of `first` and `second` to those of `sum`, each in its column. Gives the carries.
#[target_feature(enable = "avx2")]
fn add(sum: &mut __m256i, first: __m256i, second: __m256i) -> __m256i {
    let odd = _mm256_xor_si256(first, second);
    let carries = _mm256_or_si256(_mm256_and_si256(first, second), _mm256_and_si256(*sum, odd));
    *sum = _mm256_xor_si256(*sum, odd);
    carries
}

/// How many bits are 1 in each lane. The compiler makes this a shuffle for each half of a byte.
#[target_feature(enable = "avx2")]
fn count(bits: __m256i) -> __m256i {
    vector(lanes(bits).map(|lane| lane.count_ones().into()))
}

#[inline]
fn vector(lanes: [u64; 4]) -> __m256i {
    // SAFETY: any four words are a vector.
    unsafe { transmute(lanes) }
}

#[inline]
fn lanes(vector: __m256i) -> [u64; 4] {
    // SAFETY: a vector is four words with no padding.
    unsafe { transmute(vector) }
}
