//! A pattern, a line end and a text. The matcher must agree with a model that tries every way.

use super::{Target, halves, insert_word, owned};
use crate::glob::matches;

/// Far fewer than the runs of stars at which the matcher gives up.
const MAX_BYTES: usize = 200;

pub static GLOB: Target = Target {
    body,
    seeds: || owned(&["h?l*o\nhello", "*a*b**\nxaxb", "[^e][z-a][\\]]\nam]", "\\*[ab\n*b", "*\n"]),
    mutation: |input, rng| insert_word(r"* ** ? [ [^ ] - \ a ab é", input, rng),
};

fn body(input: &[u8]) {
    let (pattern, text) = halves(&input[..input.len().min(MAX_BYTES)]);
    assert_eq!(matches(pattern, text), model(pattern, text));
    let quoted = Vec::from_iter(text.iter().flat_map(|&byte| [b'\\', byte]));
    assert!(matches(&quoted, text));
}

fn model(mut pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() {
        return pattern.is_empty() || pattern == b"*";
    }
    // For each length, whether the pattern so far can match that much of the text.
    let mut reached = Vec::from_iter((0..=text.len()).map(|len| len == 0));
    while let Some(&first) = pattern.split_off_first() {
        if first == b'*' {
            (1..reached.len()).for_each(|len| reached[len] |= reached[len - 1]);
            continue;
        }
        let (ranges, is_negated) = match first {
            b'?' => (Vec::new(), true),
            b'[' if pattern.starts_with(b"^") => {
                pattern = &pattern[1..];
                (class(&mut pattern), true)
            }
            b'[' => (class(&mut pattern), false),
            b'\\' => (vec![[*pattern.split_off_first().unwrap_or(&first); 2]], false),
            _ => (vec![[first; 2]], false),
        };
        let admits = |byte: u8| {
            let sides = |ends: &[u8; 2]| ends.map(|end| end.cast_signed().cmp(&byte.cast_signed()));
            ranges.iter().map(sides).any(|[one, other]| one != other || one.is_eq()) != is_negated
        };
        let later = text.iter().zip(&reached).map(|(&byte, &before)| before && admits(byte));
        reached = [false].into_iter().chain(later).collect();
    }
    reached[text.len()]
}

/// Takes a class off `pattern`, and gives the two ends of each of its ranges.
fn class(pattern: &mut &[u8]) -> Vec<[u8; 2]> {
    let mut ranges = Vec::new();
    while let Some(&first) = pattern.split_off_first().filter(|&&first| first != b']') {
        let (ends, len) = match (first, *pattern) {
            (b'\\', &[only, ..]) => ([only; 2], 1),
            (_, &[b'-', last, ..]) => ([first, last], 2),
            _ => ([first; 2], 0),
        };
        ranges.push(ends);
        *pattern = &pattern[len..];
    }
    ranges
}
