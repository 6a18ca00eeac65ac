//! Parses requests. Arguments are borrowed from the input, and no length is trusted to allocate.

use super::{Protocol, Reply, inline, parse_integer};

/// The longest inline command or length line, as in Redis.
const MAX_LINE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_arguments: usize,
    pub max_value_bytes: usize,
    pub max_command_bytes: usize,
}

impl Limits {
    /// The tighter of each limit.
    pub fn min(self, other: Self) -> Self {
        Self {
            max_arguments: self.max_arguments.min(other.max_arguments),
            max_value_bytes: self.max_value_bytes.min(other.max_value_bytes),
            max_command_bytes: self.max_command_bytes.min(other.max_command_bytes),
        }
    }
}

/// The stream cannot be read any further. The text follows "Protocol error: " in the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    BadCount,
    #[error("invalid multibulk length: more arguments than max_arguments")]
    TooManyArguments,
    #[error("too big mbulk count string")]
    CountLineTooLong,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("invalid bulk length")]
    BadLength,
    #[error("invalid bulk length: longer than max_value_bytes")]
    ValueTooLong,
    #[error("too big bulk count string")]
    LengthLineTooLong,
    #[error("invalid CRLF in request")]
    Unterminated,
    #[error("command longer than max_command_bytes")]
    CommandTooLong,
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("unauthenticated multibulk length")]
    AnonymousCount,
    #[error("unauthenticated bulk length")]
    AnonymousLength,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    /// An array of `len` bytes, whose arguments were handed over. It may have none.
    Array { len: usize },
    /// An inline command of `len` bytes, and the same command as an array.
    Inline { len: usize, array: Vec<u8> },
    /// More input is needed. Arguments handed over so far do not count.
    Partial(Progress),
}

/// How far a partial request was read, so that a huge one is not read again with every packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    offset: usize,
    arguments_left: usize,
}

impl Progress {
    /// Reads on in `input`, which starts with the partial request. True once parsing it anew
    /// is worthwhile.
    #[inline]
    pub fn advance(&mut self, input: &[u8], limits: &Limits) -> bool {
        self.read_arguments(input, limits, |_| {}).is_err() || self.arguments_left == 0
    }

    #[inline(always)]
    fn read_arguments<'a>(
        &mut self,
        input: &'a [u8],
        limits: &Limits,
        mut argument: impl FnMut(&'a [u8]),
    ) -> Result<(), ProtocolError> {
        while self.arguments_left > 0 {
            let Some((len, header_len)) = bulk_header(&input[self.offset..])? else { break };
            if len > limits.max_value_bytes {
                return Err(ProtocolError::ValueTooLong);
            }
            let start = self.offset + header_len;
            let end = start + len + 2;
            if end > limits.max_command_bytes {
                return Err(ProtocolError::CommandTooLong);
            }
            let Some(bulk) = input.get(start..end) else { break };
            argument(bulk.strip_suffix(b"\r\n").ok_or(ProtocolError::Unterminated)?);
            (self.offset, self.arguments_left) = (end, self.arguments_left - 1);
        }
        Ok(())
    }
}

/// Parses the request at the start of `input`, handing each of an array's arguments over.
#[inline(always)]
pub fn parse_request<'a>(
    input: &'a [u8],
    limits: &Limits,
    argument: impl FnMut(&'a [u8]),
) -> Result<Frame, ProtocolError> {
    if input.first() != Some(&b'*') {
        return parse_inline(input);
    }
    let header = number_line(input, ProtocolError::BadCount, ProtocolError::CountLineTooLong)?;
    let Some((count, offset)) = header else { return Ok(Frame::Partial(Progress::default())) };
    let mut progress = Progress { offset, arguments_left: count.try_into().unwrap_or(0) };
    if progress.arguments_left > limits.max_arguments {
        let fits_redis = i32::try_from(count).is_ok();
        return Err(if fits_redis {
            ProtocolError::TooManyArguments
        } else {
            ProtocolError::BadCount
        });
    }
    progress.read_arguments(input, limits, argument)?;
    Ok(match progress.arguments_left {
        0 => Frame::Array { len: progress.offset },
        _ => Frame::Partial(progress),
    })
}

/// Appends a request to `out`.
pub fn encode_request(arguments: &[impl AsRef<[u8]>], out: &mut Vec<u8>) {
    Reply::new(out, Protocol::Resp2).bulks(arguments.iter());
}

#[cold]
fn parse_inline(input: &[u8]) -> Result<Frame, ProtocolError> {
    let Some(end) = line_end(input, b'\n', ProtocolError::InlineTooLong)? else {
        return Ok(Frame::Partial(Progress::default()));
    };
    let words = inline::split_words(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
    let mut array = Vec::new();
    encode_request(&words, &mut array);
    Ok(Frame::Inline { len: end + 1, array })
}

/// Reads `$<length>\r\n`, giving the length and the size of the line.
#[inline(always)]
fn bulk_header(input: &[u8]) -> Result<Option<(usize, usize)>, ProtocolError> {
    match input.first() {
        Some(b'$') => {}
        Some(&other) => {
            // Redis waits for the whole line before it looks at the first byte.
            let end = line_end(input, b'\r', ProtocolError::LengthLineTooLong)?;
            return end.map_or(Ok(None), |_| Err(ProtocolError::NotBulk(other)));
        }
        None => return Ok(None),
    }
    let line = number_line(input, ProtocolError::BadLength, ProtocolError::LengthLineTooLong)?;
    let Some((len, line_len)) = line else { return Ok(None) };
    Ok(Some((len.try_into().map_err(|_| ProtocolError::BadLength)?, line_len)))
}

/// Reads a type byte, a number and a line end, giving the number and the size of the line.
#[inline(always)]
fn number_line(
    input: &[u8],
    malformed: ProtocolError,
    too_long: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let value = |digit: u8| i64::from(digit - b'0');
    match *input {
        [_, ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some((value(ones), 4))),
        [_, tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Ok(Some((value(tens) * 10 + value(ones), 5)))
        }
        _ => match line_end(input, b'\r', too_long)?.filter(|end| end + 1 < input.len()) {
            Some(end) if input[end + 1] == b'\n' => {
                Ok(Some((parse_integer(&input[1..end]).ok_or(malformed)?, end + 2)))
            }
            Some(_) => Err(malformed),
            None => Ok(None),
        },
    }
}

fn line_end(
    input: &[u8],
    terminator: u8,
    too_long: ProtocolError,
) -> Result<Option<usize>, ProtocolError> {
    match memchr::memchr(terminator, &input[..input.len().min(MAX_LINE_BYTES + 1)]) {
        None if input.len() > MAX_LINE_BYTES => Err(too_long),
        end => Ok(end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits =
        Limits { max_arguments: 4, max_value_bytes: 200, max_command_bytes: 300 };

    fn parse(input: &[u8]) -> Result<Frame, ProtocolError> {
        parse_request(input, &LIMITS, |_| {})
    }

    #[test]
    fn a_request_is_partial_until_its_last_byte() {
        let (sent, mut input) = ([&b"set"[..], b"", &[b'\n'; 12], &[b'v'; 150]], Vec::new());
        encode_request(&sent, &mut input);
        for cut in 4..input.len() {
            let Ok(Frame::Partial(mut progress)) = parse(&input[..cut]) else {
                panic!("cut at {cut}")
            };
            assert!(!progress.advance(&input[..input.len() - 1], &LIMITS));
            assert!(progress.advance(&input, &LIMITS));
        }
        let mut received = Vec::new();
        let frame = parse_request(&input, &LIMITS, |argument| received.push(argument));
        assert_eq!((frame, &received[..]), (Ok(Frame::Array { len: input.len() }), &sent[..]));
    }

    #[test]
    fn inline_commands_become_arrays() {
        let array = b"*2\r\n$3\r\nGET\r\n$3\r\na b\r\n".to_vec();
        assert_eq!(parse(b"GET 'a b'\r\nPING"), Ok(Frame::Inline { len: 11, array }));
    }

    #[test]
    fn malformed_and_oversized_requests_are_refused_before_their_data_arrives() {
        let long_line = |start: &str| format!("{start}{}", "1".repeat(MAX_LINE_BYTES + 1));
        let two_values = format!("*2\r\n$200\r\n{}\r\n$200\r\n", "v".repeat(200));
        for (input, error) in [
            ("*x\r\n", ProtocolError::BadCount),
            ("*3000000000\r\n", ProtocolError::BadCount),
            ("*5\r\n", ProtocolError::TooManyArguments),
            ("*1\r\nfoo\r\n", ProtocolError::NotBulk(b'f')),
            ("*1\r\n$-1\r\n", ProtocolError::BadLength),
            ("*1\r\n$201\r\n", ProtocolError::ValueTooLong),
            ("*1\r\n$1\r\nabc", ProtocolError::Unterminated),
            ("get \"a\n", ProtocolError::UnbalancedQuotes),
            (&two_values, ProtocolError::CommandTooLong),
            (&long_line("*"), ProtocolError::CountLineTooLong),
            (&long_line("*1\r\n$"), ProtocolError::LengthLineTooLong),
            (&long_line(""), ProtocolError::InlineTooLong),
        ] {
            assert_eq!(parse(input.as_bytes()), Err(error));
        }
    }
}
