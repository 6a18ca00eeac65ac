//! Turns Rust values into the words of a command, written straight into an output buffer.

use std::collections::{BTreeMap, HashMap};

use ruvio_protocol::resp::{DoubleText, Protocol, Reply, parse_integer};

/// One or more words of a command.
///
/// Text, bytes and numbers are one word each. Tuples, slices and maps are their items in order, and
/// `None` is nothing, so `("SET", key, 5, keep.then_some("KEEPTTL"))` is a whole command.
pub trait Args {
    fn each_word(&self, word: &mut impl FnMut(&[u8]));
}

/// Appends a command to `out`.
pub(crate) fn encode(command: &impl Args, out: &mut Vec<u8>) {
    // The count is known only afterwards. Nearly always it has one digit.
    let digit = out.len() + 1;
    out.extend_from_slice(b"*0\r\n");
    let mut count = 0usize;
    let mut writer = Reply::new(out, Protocol::Resp2);
    command.each_word(&mut |word| {
        writer.bulk(word);
        count += 1;
    });
    if count < 10 {
        out[digit] += count as u8;
    } else {
        out.splice(digit..=digit, itoa::Buffer::new().format(count).bytes());
    }
}

/// The words of one command that [`encode`] wrote.
pub(crate) fn words_of(command: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    fn header(bytes: &[u8]) -> Option<(usize, &[u8])> {
        let end = bytes.iter().position(|&byte| byte == b'\r')?;
        Some((parse_integer(&bytes[1..end])? as usize, &bytes[end + 2..]))
    }
    let mut rest = header(command).map_or(&[][..], |(_, rest)| rest);
    std::iter::from_fn(move || {
        let (len, body) = header(rest)?;
        rest = &body[len + 2..];
        Some(&body[..len])
    })
}

pub(crate) fn owned_words(args: &impl Args) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    args.each_word(&mut |word| words.push(word.to_vec()));
    words
}

macro_rules! implement {
    ($([$($generics:tt)*] $type:ty),+ => |$this:ident, $word:ident| $body:expr) => {$(
        impl<$($generics)*> Args for $type {
            #[inline]
            fn each_word(&self, $word: &mut impl FnMut(&[u8])) {
                let $this = self;
                $body
            }
        }
    )+};
}

implement!([] str, [] String => |text, word| word(text.as_bytes()));
implement!([] [u8], [] Vec<u8>, [const N: usize] [u8; N] => |bytes, word| word(bytes));
implement!([] i16, [] u16, [] i32, [] u32, [] i64, [] u64, [] isize, [] usize
    => |number, word| word(itoa::Buffer::new().format(*number).as_bytes()));
implement!([] f64 => |number, word| word(DoubleText::new(*number).as_ref()));
implement!([T: Args + ?Sized] &T => |inner, word| T::each_word(inner, word));
implement!([T: Args] [T], [T: Args] Vec<T>, [T: Args, const N: usize] [T; N], [T: Args] Option<T>
    => |items, word| items.iter().for_each(|item| item.each_word(word)));
implement!([K: Args, V: Args] BTreeMap<K, V>, [K: Args, V: Args, S] HashMap<K, V, S>
    => |map, word| map.iter().for_each(|pair| pair.each_word(word)));

impl Args for () {
    fn each_word(&self, _: &mut impl FnMut(&[u8])) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident: $First:ident $(, $item:ident: $Type:ident)*) => {
        impl<$First: Args, $($Type: Args),*> Args for ($First, $($Type,)*) {
            #[inline]
            fn each_word(&self, word: &mut impl FnMut(&[u8])) {
                let ($first, $($item,)*) = self;
                $first.each_word(word);
                $($item.each_word(word);)*
            }
        }
        tuples!($($item: $Type),*);
    };
}
tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_of_any_length_read_back() {
        for count in [0, 1, 9, 10, 120] {
            let words = vec![b"a\r\nb"; count];
            let (mut ours, mut expected) = (b"x".to_vec(), b"x".to_vec());
            encode(&words, &mut ours);
            ruvio_protocol::resp::encode_request(&words, &mut expected);
            assert_eq!(ours, expected);
            assert!(words_of(&ours[1..]).eq(words));
        }
    }
}
