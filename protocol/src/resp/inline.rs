//! Splits an inline command, as typed into telnet, into its arguments.

/// The words of `line`, or `None` when a quote is left open or is not followed by a space.
pub fn split_words(mut line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(words);
        }
        let ends_plain_text = |byte: &u8| byte.is_ascii_whitespace() || b"\"'".contains(byte);
        let (plain, rest) =
            line.split_at(line.iter().position(ends_plain_text).unwrap_or(line.len()));
        let mut word = plain.to_vec();
        line = match rest {
            [quote @ (b'"' | b'\''), quoted @ ..] => unquote(*quote, quoted, &mut word)?,
            _ => rest,
        };
        words.push(word);
    }
}

/// Appends the text up to the closing `quote` to `word`, and returns what follows it.
fn unquote<'a>(quote: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, rest) = match text {
            [b'\\', b'\'', rest @ ..] => (b'\'', rest),
            [b'\\', escape @ ..] if quote == b'"' => unescape(escape)?,
            [byte, rest @ ..] if *byte == quote => {
                return rest.first().is_none_or(u8::is_ascii_whitespace).then_some(rest);
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return None,
        };
        word.push(byte);
        text = rest;
    }
}

/// Reads what follows a backslash between double quotes.
fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    if let [b'x', high, low, rest @ ..] = text
        && let Some((high, low)) = hex(high).zip(hex(low))
    {
        return Some(((high << 4 | low) as u8, rest));
    }
    let (letter, rest) = text.split_first()?;
    let byte = match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => *other,
    };
    Some((byte, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_words_and_escapes_are_read() {
        let words = split_words(br#" set  a"b c" "\x41\n\"\xZ" 'it\'s \n' "" "#).unwrap();
        assert_eq!(words, [&b"set"[..], b"ab c", b"A\n\"xZ", b"it's \\n", b""]);
    }

    #[test]
    fn unbalanced_quotes_are_refused() {
        for line in [r#"get "a"#, "get 'a", r#"get "a"b"#, r#"get "a\"#] {
            assert_eq!(split_words(line.as_bytes()), None, "{line}");
        }
    }
}
