//! The loops over whole bitmaps.
//!
//! They are plain code in shapes that the compiler turns into vector instructions. Each is compiled
//! once for every kind of processor listed above it, and the best is chosen when it first runs.

use std::array;

use multiversion::multiversion;

/// As wide as the widest vector register.
type Lanes = [u64; 8];
const LANES_BYTES: usize = size_of::<Lanes>();
/// A search asks whether it has found something only this often.
const SEARCH_BYTES: usize = 256;

/// How many bits are 1.
#[multiversion(targets(
    "x86_64+avx512f+avx512vpopcntdq+popcnt",
    "x86_64+avx2+popcnt",
    "x86_64+popcnt"
))]
pub(super) fn count_ones(bytes: &[u8]) -> usize {
    let (blocks, rest) = bytes.as_chunks();
    let (words, rest) = rest.as_chunks();
    let in_words = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones() as usize);
    let in_rest = rest.iter().map(|byte| byte.count_ones() as usize);
    let in_blocks = if blocks.is_empty() { 0 } else { count_in_blocks(blocks) };
    in_blocks + in_words.chain(in_rest).sum::<usize>()
}

/// Harley and Seal's method: bits are added column by column, as in a circuit, and only the carry
/// out of eight rows needs the costly count.
#[inline(always)]
fn count_in_blocks(blocks: &[[u8; 8 * LANES_BYTES]]) -> usize {
    let [mut ones, mut twos, mut fours, mut eights] = [Lanes::default(); 4];
    for block in blocks {
        let (words, _) = block.as_chunks();
        for lane in 0..ones.len() {
            let row: [u64; 8] = array::from_fn(|row| u64::from_ne_bytes(words[row * 8 + lane]));
            let two: [u64; 4] =
                array::from_fn(|pair| add(&mut ones[lane], row[2 * pair], row[2 * pair + 1]));
            let four = [add(&mut twos[lane], two[0], two[1]), add(&mut twos[lane], two[2], two[3])];
            eights[lane] += u64::from(add(&mut fours[lane], four[0], four[1]).count_ones());
        }
    }
    let count = |lanes: Lanes| lanes.iter().map(|lane| lane.count_ones() as usize).sum::<usize>();
    8 * eights.iter().sum::<u64>() as usize + 4 * count(fours) + 2 * count(twos) + count(ones)
}

/// Adds the bits of `first` and `second` to those of `sum`, each in its column. Gives the carries.
#[inline(always)]
fn add(sum: &mut u64, first: u64, second: u64) -> u64 {
    let odd = first ^ second;
    let carries = first & second | *sum & odd;
    *sum ^= odd;
    carries
}

/// Where the first byte stands that is not `filler`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn find_other_than(filler: u8, bytes: &[u8]) -> Option<usize> {
    let is_plain = |block: &&[u8; SEARCH_BYTES]| {
        block.iter().fold(0, |others, byte| others | (byte ^ filler)) == 0
    };
    let mut skipped = bytes.as_chunks().0.iter().take_while(is_plain).count() * SEARCH_BYTES;
    let words = bytes[skipped..].as_chunks::<8>().0.iter();
    skipped += words.take_while(|&&word| word == [filler; 8]).count() * 8;
    bytes[skipped..].iter().position(|&byte| byte != filler).map(|at| skipped + at)
}

/// Makes each byte of `target` the `result` of it and the byte of `source`, which goes on in zeros.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn combine<F: Fn(u8, u8) -> u8>(target: &mut [u8], source: &[u8], result: F) {
    let (beside, beyond) = target.split_at_mut(source.len().min(target.len()));
    beside.iter_mut().zip(source).for_each(|(byte, &other)| *byte = result(*byte, other));
    beyond.iter_mut().for_each(|byte| *byte = result(*byte, 0));
}

/// Leaves set in `once` the bits that exactly one source has had, and in `ever` those that any has.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn tally(once: &mut [u8], ever: &mut [u8], source: &[u8]) {
    for ((once, ever), byte) in once.iter_mut().zip(ever).zip(source) {
        *once = *once & !byte | byte & !*ever;
        *ever |= byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_searches_match_a_byte_at_a_time() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in (0..40).chain([255, 256, 257, 511, 512, 513, 1024, 5000]) {
            let mut bytes = vec![0xff; len];
            assert_eq!((count_ones(&bytes), find_other_than(0xff, &bytes)), (8 * len, None));
            for at in (0..len).rev().step_by(1 + len / 100) {
                bytes[at] = 0x7f;
                assert_eq!(find_other_than(0xff, &bytes), Some(at));
            }
            rng.fill(&mut bytes);
            let ones: usize = bytes.iter().map(|byte| byte.count_ones() as usize).sum();
            assert_eq!(count_ones(&bytes), ones);
        }
    }
}
