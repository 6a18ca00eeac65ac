//! Checks replies in place, at about the cost of a `memcmp`.

use anyhow::{Result, anyhow};

use super::request::bulk_string;

/// How much of a reply an error message shows, and how much of an unfinished one is compared.
const HEAD_BYTES: usize = 120;

/// What a command must answer.
#[derive(Clone, Copy)]
pub(crate) enum Expect {
    /// Exactly these RESP bytes.
    Exactly(&'static str),
    /// The data set's value.
    Value,
    /// So many bytes from the start of the data set's value.
    ValuePrefix(usize),
    /// An array of so many of the data set's value.
    Values(usize),
    /// Any integer.
    Integer,
}

impl Expect {
    pub(crate) const OK: Self = Self::Exactly("+OK\r\n");
    pub(crate) const ONE: Self = Self::Exactly(":1\r\n");
}

/// An [`Expect`] made ready for one data set.
pub(super) enum Check {
    Bytes(Vec<u8>),
    Integer,
}

impl Check {
    pub(super) fn new(expect: Expect, value: &[u8]) -> Self {
        match expect {
            Expect::Exactly(bytes) => Self::Bytes(bytes.into()),
            Expect::Value => Self::Bytes(bulk_string(value)),
            Expect::ValuePrefix(length) => Self::Bytes(bulk_string(&value[..length])),
            Expect::Values(count) => Self::Bytes(
                [format!("*{count}\r\n").into_bytes(), bulk_string(value).repeat(count)].concat(),
            ),
            Expect::Integer => Self::Integer,
        }
    }

    /// The length of the reply at the start of `input`, or `None` while it is unfinished.
    #[inline]
    pub(super) fn accept(&self, input: &[u8]) -> Result<Option<usize>> {
        match self {
            Self::Bytes(expected) if input.starts_with(expected) => Ok(Some(expected.len())),
            // An error is shorter than most replies, so waiting for the full length could hang.
            Self::Bytes(expected)
                if input.len() < expected.len() && expected.starts_with(head(input)) =>
            {
                Ok(None)
            }
            Self::Bytes(expected) => Err(mismatch(expected, input)),
            Self::Integer => accept_integer(input),
        }
    }
}

fn accept_integer(input: &[u8]) -> Result<Option<usize>> {
    let number = match input {
        [] => return Ok(None),
        [b':', b'-', number @ ..] | [b':', number @ ..] => number,
        _ => return Err(mismatch(b"an integer", input)),
    };
    let digits = number.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match &number[digits..] {
        [] | [b'\r'] => Ok(None),
        [b'\r', b'\n', rest @ ..] if digits > 0 => Ok(Some(input.len() - rest.len())),
        _ => Err(mismatch(b"an integer", input)),
    }
}

fn head(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(HEAD_BYTES)]
}

#[cold]
pub(super) fn mismatch(expected: &[u8], input: &[u8]) -> anyhow::Error {
    anyhow!("expected {}, got {}", head(expected).escape_ascii(), head(input).escape_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_right_reply_is_accepted_once_it_is_whole() {
        for (expect, reply) in [
            (Expect::OK, "+OK\r\n"),
            (Expect::ValuePrefix(2), "$2\r\nab\r\n"),
            (Expect::Values(2), "*2\r\n$3\r\nabc\r\n$3\r\nabc\r\n"),
            (Expect::Integer, ":-12\r\n"),
        ] {
            let check = Check::new(expect, b"abc");
            for cut in 0..reply.len() {
                assert_eq!(check.accept(&reply.as_bytes()[..cut]).unwrap(), None);
            }
            assert_eq!(check.accept(reply.repeat(2).as_bytes()).unwrap(), Some(reply.len()));
        }
    }

    #[test]
    fn a_wrong_reply_is_refused_even_when_it_is_short() {
        for expect in [Expect::Value, Expect::Integer] {
            for reply in ["-ERR\r\n", "$-1\r\n", "$3\r\nabd\r\n", ":\r\n", ":1x\r\n"] {
                assert!(Check::new(expect, b"abc").accept(reply.as_bytes()).is_err(), "{reply}");
            }
        }
    }
}
