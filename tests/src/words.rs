//! Converts between a command line, as typed into redis-cli, and binary words.

use std::iter::Peekable;
use std::str::Bytes;

/// Splits at white space. `"double quotes"` know `\n`, `\r`, `\t`, `\xHH`, `\"` and `\\`;
/// `'single quotes'` keep their text as it is.
pub fn split_words(line: &str) -> Vec<Vec<u8>> {
    let mut bytes = line.bytes().peekable();
    let mut words = Vec::new();
    while let Some(first) = bytes.next() {
        match first {
            b'"' | b'\'' => {
                let word = quoted_word(first, &mut bytes);
                words.push(word.unwrap_or_else(|| panic!("bad quoting in: {line}")));
            }
            _ if first.is_ascii_whitespace() => {}
            _ => {
                let mut word = vec![first];
                while let Some(byte) = bytes.next_if(|byte| !byte.is_ascii_whitespace()) {
                    word.push(byte);
                }
                words.push(word);
            }
        }
    }
    words
}

fn quoted_word(mark: u8, bytes: &mut Peekable<Bytes<'_>>) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    loop {
        match bytes.next()? {
            byte if byte == mark => return Some(word),
            b'\\' if mark == b'"' => word.push(match bytes.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'x' => {
                    let digits = [bytes.next()?, bytes.next()?];
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok()?
                }
                other => other,
            }),
            byte => word.push(byte),
        }
    }
}

/// `bytes` in double quotes, escaped so that [`split_words`] and redis-cli read them back.
pub fn quote(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii()).replace("\\'", "'")
}
