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
    /// This number: so many subscribers are opened, and must get the value on the command's channel.
    HeardBy(usize),
    /// Any integer.
    Integer,
    /// A reply of any shape that is no error and holds none. A null is one too.
    Any,
    /// The same, but not a null or an empty array, which would show that the data was missed.
    Something,
}

impl Expect {
    pub(crate) const OK: Self = Self::Exactly("+OK\r\n");
    pub(crate) const ONE: Self = Self::Exactly(":1\r\n");
}

/// An [`Expect`] made ready for one data set.
pub(super) enum Check {
    Bytes(Vec<u8>),
    Integer,
    Any,
    Something,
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
            Expect::HeardBy(count) => Self::Bytes(format!(":{count}\r\n").into()),
            Expect::Integer => Self::Integer,
            Expect::Any => Self::Any,
            Expect::Something => Self::Something,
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
            Self::Something if matches!(input, [b'$' | b'*', b'-', ..] | [b'*', b'0', ..]) => {
                Err(mismatch(b"a reply with something in it", input))
            }
            Self::Any | Self::Something => accept_any(input),
        }
    }
}

fn accept_integer(input: &[u8]) -> Result<Option<usize>> {
    match input {
        [] => Ok(None),
        [b':', line @ ..] => Ok(number_line(line)?.map(|(_, rest)| input.len() - rest.len())),
        _ => Err(mismatch(b"an integer", input)),
    }
}

/// Steps over a RESP2 reply by its lengths, without a look at its strings.
fn accept_any(input: &[u8]) -> Result<Option<usize>> {
    let (mut rest, mut values_due) = (input, 1);
    while values_due > 0 {
        let after_value = match rest {
            [] => None,
            [b'+', line @ ..] => {
                line.iter().position(|&byte| byte == b'\n').map(|end| &line[end + 1..])
            }
            [b':', line @ ..] | [b'$' | b'*', b'-', line @ ..] => {
                number_line(line)?.map(|(_, rest)| rest)
            }
            [b'$', line @ ..] => {
                number_line(line)?.and_then(|(length, rest)| rest.get(length + "\r\n".len()..))
            }
            [b'*', line @ ..] => number_line(line)?.map(|(length, rest)| {
                values_due += length;
                rest
            }),
            _ => return Err(mismatch(b"a reply that is no error", rest)),
        };
        let Some(after_value) = after_value else { return Ok(None) };
        (rest, values_due) = (after_value, values_due - 1);
    }
    Ok(Some(input.len() - rest.len()))
}

/// The number that `line` starts with, less its sign, and what follows the line's end.
#[inline]
fn number_line(line: &[u8]) -> Result<Option<(usize, &[u8])>> {
    let unsigned = line.strip_prefix(b"-").unwrap_or(line);
    let (mut number, mut rest) = (0_usize, unsigned);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add((digit - b'0').into()), after);
    }
    match rest {
        [] | [b'\r'] => Ok(None),
        [b'\r', b'\n', after @ ..] if rest.len() < unsigned.len() => Ok(Some((number, after))),
        _ => Err(mismatch(b"a number", line)),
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
            (Expect::Any, "$-1\r\n"),
            (Expect::Something, "*3\r\n*2\r\n$2\r\n-\n\r\n:-1\r\n*-1\r\n+OK\r\n"),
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

    #[test]
    fn a_reply_of_any_shape_may_hold_no_error() {
        for reply in ["-ERR\r\n", "*2\r\n:1\r\n-ERR\r\n", "$x\r\n"] {
            assert!(Check::Any.accept(reply.as_bytes()).is_err(), "{reply}");
        }
        for reply in ["$-1\r\n", "*-1\r\n", "*0\r\n"] {
            assert!(Check::Something.accept(reply.as_bytes()).is_err(), "{reply}");
        }
    }
}
