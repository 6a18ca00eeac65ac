//! The loops over whole bitmaps.
//!
//! They are plain code in shapes that the compiler turns into vector instructions. Each is compiled
//! once for every kind of processor listed above it, and the best is chosen when it first runs.

use std::array;
use std::ops::Range;

use multiversion::multiversion;
use multiversion::target::match_target;

/// As wide as the widest vector register.
type Lanes = [u64; 8];
/// The width of the vectors that results are stored in.
const STORE_BYTES: usize = 32;
/// A search asks whether it has found something only this often.
const SEARCH_BYTES: usize = 256;

/// What is counted in one step. It is aligned, so no load straddles two cache lines.
#[repr(C, align(64))]
pub(super) struct Block(pub(super) [u64; 128]);

/// How many bits are 1.
#[multiversion(targets(
    "x86_64+avx512f+avx512vpopcntdq+popcnt",
    "x86_64+avx2+popcnt",
    "x86_64+popcnt"
))]
pub(super) fn count_ones(bytes: &[u8]) -> usize {
    if bytes.len() < size_of::<Block>() {
        return count_in_words(bytes);
    }
    // SAFETY: any bytes are a block.
    let (head, blocks, tail) = unsafe { bytes.align_to() };
    let in_blocks = match_target! {
        "x86_64+avx512vpopcntdq" => count_in_blocks(blocks),
        "x86_64+avx2+popcnt" => {
            // SAFETY: this version runs only on a processor that has these features.
            unsafe { super::avx2::count_in_blocks(blocks) }
        },
        _ => count_in_blocks(blocks),
    };
    count_in_words(head) + in_blocks + count_in_words(tail)
}

#[inline(always)]
fn count_in_words(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    let in_words = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones() as usize);
    in_words.chain(rest.iter().map(|byte| byte.count_ones() as usize)).sum()
}

/// Harley and Seal's method: bits are added column by column, as in a circuit, and only the carry
/// out of eight rows needs the costly count.
#[inline(always)]
fn count_in_blocks(blocks: &[Block]) -> usize {
    let [mut ones, mut twos, mut fours, mut eights] = [Lanes::default(); 4];
    for words in blocks.iter().flat_map(|block| block.0.as_chunks::<64>().0) {
        for lane in 0..ones.len() {
            let row: [u64; 8] = array::from_fn(|row| words[row * 8 + lane]);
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
    let beside = source.len().min(target.len());
    for part in split_at_alignment(&target[..beside]) {
        let pairs = target[part.clone()].iter_mut().zip(&source[part]);
        pairs.for_each(|(byte, &other)| *byte = result(*byte, other));
    }
    target[beside..].iter_mut().for_each(|byte| *byte = result(*byte, 0));
}

/// The same for the bytes of two sources, in one pass that does not read `target`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn combine_two<F: Fn(u8, u8) -> u8>(target: &mut [u8], sources: [&[u8]; 2], result: F) {
    let [first, second] = sources;
    let beside = first.len().min(second.len()).min(target.len());
    for part in split_at_alignment(&target[..beside]) {
        let pairs = first[part.clone()].iter().zip(&second[part.clone()]);
        for (byte, (&first, &second)) in target[part].iter_mut().zip(pairs) {
            *byte = result(first, second);
        }
    }
    if beside < target.len() {
        combine(&mut target[beside..], &first[beside..], |_, first| first);
        combine(&mut target[beside..], &second[beside..], result);
    }
}

/// What comes before the first aligned vector, and the rest. Unaligned stores are much slower.
#[inline(always)]
fn split_at_alignment(bytes: &[u8]) -> [Range<usize>; 2] {
    let head = bytes.as_ptr().align_offset(STORE_BYTES).min(bytes.len());
    [0..head, head..bytes.len()]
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

    #[test]
    fn this_processor_counts_as_the_portable_code_does_at_any_alignment() {
        let mut rng = fastrand::Rng::with_seed(1);
        let blocks: [Block; 5] = array::from_fn(|_| Block(array::from_fn(|_| rng.u64(..))));
        let words = blocks.iter().flat_map(|block| block.0);
        let bytes = Vec::from_iter(words.flat_map(u64::to_ne_bytes));
        for at in (0..64).chain(4000..4200) {
            let (front, back) = bytes.split_at(at);
            assert_eq!(count_ones(front) + count_ones(back), count_in_blocks(&blocks));
        }
    }

    #[test]
    fn sources_of_any_length_combine_at_any_alignment() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [mut buffer, first, second, third] =
                array::from_fn(|_| Vec::from_iter((0..rng.u16(..300)).map(|_| rng.u8(..))));
            let start = rng.usize(..=buffer.len());
            let target = &mut buffer[start..];
            combine_two(target, [&first, &second], |first, second| first & !second);
            combine(target, &third, |byte, third| byte ^ third);
            for (at, &result) in target.iter().enumerate() {
                let byte = |source: &[u8]| source.get(at).copied().unwrap_or(0);
                assert_eq!(result, byte(&first) & !byte(&second) ^ byte(&third));
            }
        }
    }
}
