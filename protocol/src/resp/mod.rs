//! The Redis serialization protocol, versions 2 and 3. Bytes in, bytes out: no socket is touched.

mod double;
mod inline;
mod reply;
mod request;

pub use double::DoubleText;
pub use inline::split_words;
pub use reply::Reply;
pub use request::{Frame, Limits, Progress, ProtocolError, encode_request, parse_request};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

impl Protocol {
    /// The number that HELLO knows it by.
    pub fn version(self) -> u8 {
        match self {
            Self::Resp2 => 2,
            Self::Resp3 => 3,
        }
    }
}

/// Reads a decimal integer as Redis does: no `+`, spaces, leading zeros or `-0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() > 19 {
        return None;
    }
    let magnitude = digits.iter().try_fold(0u64, |total, digit| {
        digit.is_ascii_digit().then(|| total * 10 + u64::from(digit - b'0'))
    })?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_canonical_integers_parse() {
        for number in [0, 1, -1, 1234, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        for text in [
            "",
            "-",
            "-0",
            "01",
            "+1",
            " 1",
            "1 ",
            "1.0",
            "9223372036854775808",
            "99999999999999999999",
        ] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
