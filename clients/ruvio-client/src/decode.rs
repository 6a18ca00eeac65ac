//! Reads one RESP2 reply from a stream.
//!
//! Invariant: a reply is consumed whole, even when it is too large to keep, so the next one starts
//! where it should. No size in it is allocated on trust.

use std::io::{self, BufRead, Read};

use ruvio_protocol::resp::parse_integer;

use crate::{Error, Result, ServerError, Value};

const MAX_DEPTH: usize = 256;
const MAX_LINE_BYTES: u64 = 1 << 20;
/// What a header alone can make us allocate. Beyond it, memory follows the bytes that arrive.
const TRUSTED_BYTES: usize = 1 << 20;
const TRUSTED_ITEMS: usize = 1024;

/// A reply of more than `max_bytes` on the wire becomes an error reply.
pub(crate) fn decode(input: &mut impl BufRead, max_bytes: usize) -> Result<Value> {
    let mut decoder = Decoder { input, room: Some(max_bytes) };
    let value = decoder.value(0)?;
    if decoder.room.is_none() {
        let text = format!("TOOLARGE the reply exceeds the client's limit of {max_bytes} bytes");
        return Ok(Value::Error(ServerError(text)));
    }
    Ok(value)
}

struct Decoder<'a, R> {
    input: &'a mut R,
    /// `None` once the reply is too large, after which nothing is kept.
    room: Option<usize>,
}

enum Header {
    Whole(Value),
    Bulk(usize),
    Array(usize),
}

impl<R: BufRead> Decoder<'_, R> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        match self.header()? {
            Header::Whole(value) => Ok(value),
            Header::Bulk(len) => self.bulk(len),
            Header::Array(_) if depth == MAX_DEPTH => Err(Error::Protocol("it nests too deeply")),
            Header::Array(len) => {
                let mut items = Vec::with_capacity(len.min(TRUSTED_ITEMS));
                for _ in 0..len {
                    let item = self.value(depth + 1)?;
                    items.extend(self.room.and(Some(item)));
                }
                Ok(Value::Array(items))
            }
        }
    }

    fn header(&mut self) -> Result<Header> {
        let buffered = loop {
            match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => break other.map_err(Error::in_flight)?,
            }
        };
        if let Some(end) = memchr::memchr(b'\n', buffered) {
            let header = parse_header(&buffered[..=end]);
            self.input.consume(end + 1);
            self.spend(end + 1);
            return header;
        }
        let mut line = Vec::new();
        self.input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).map_err(Error::in_flight)?;
        if !line.ends_with(b"\n") && (line.len() as u64) < MAX_LINE_BYTES {
            return Err(closed());
        }
        self.spend(line.len());
        parse_header(&line)
    }

    fn bulk(&mut self, len: usize) -> Result<Value> {
        self.spend(len.saturating_add(2));
        let mut bytes = Vec::new();
        if self.room.is_none() {
            io::copy(&mut self.input.take(len as u64), &mut io::sink())
                .map_err(Error::in_flight)?;
        }
        while self.room.is_some() && bytes.len() < len {
            let start = bytes.len();
            bytes.resize(len.min(start + TRUSTED_BYTES), 0);
            self.input.read_exact(&mut bytes[start..]).map_err(Error::in_flight)?;
        }
        let mut end = [0; 2];
        self.input.read_exact(&mut end).map_err(Error::in_flight)?;
        if &end != b"\r\n" {
            return Err(Error::Protocol("a string is longer than announced"));
        }
        Ok(Value::Bulk(bytes))
    }

    fn spend(&mut self, bytes: usize) {
        self.room = self.room.and_then(|room| room.checked_sub(bytes));
    }
}

fn parse_header(line: &[u8]) -> Result<Header> {
    let [kind, text @ .., b'\r', b'\n'] = line else {
        return Err(Error::Protocol("a line has no proper end"));
    };
    let number = || parse_integer(text).ok_or(Error::Protocol("a number cannot be read"));
    let len = || usize::try_from(number()?).map_err(|_| Error::Protocol("a length is negative"));
    let lossy = || String::from_utf8_lossy(text).into_owned();
    Ok(match (kind, text) {
        (b'+', b"OK") => Header::Whole(Value::Status("OK".into())),
        (b'+', _) => Header::Whole(Value::Status(lossy().into())),
        (b'-', _) => Header::Whole(Value::Error(ServerError(lossy()))),
        (b':', _) => Header::Whole(Value::Integer(number()?)),
        (b'$' | b'*', b"-1") => Header::Whole(Value::Null),
        (b'$', _) => Header::Bulk(len()?),
        (b'*', _) => Header::Array(len()?),
        _ => return Err(Error::Protocol("its type is unknown")),
    })
}

fn closed() -> Error {
    Error::Lost(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the socket"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const REPLY: &[u8] = b"*5\r\n+OK\r\n:-7\r\n$4\r\na\r\nb\r\n$-1\r\n*1\r\n-ERR no\r\n";

    #[test]
    fn a_reply_may_arrive_in_pieces_of_any_size() {
        for size in 1..=REPLY.len() {
            let value = decode(&mut io::BufReader::with_capacity(size, REPLY), REPLY.len());
            let reply: (String, i64, String, Option<i64>, Vec<Value>) =
                value.unwrap().parse().unwrap();
            let errors = vec![Value::Error(ServerError("ERR no".into()))];
            assert_eq!(reply, ("OK".into(), -7, "a\r\nb".into(), None, errors));
        }
    }

    #[test]
    fn a_cut_reply_is_a_lost_connection() {
        for len in 0..REPLY.len() {
            assert!(matches!(decode(&mut &REPLY[..len], usize::MAX), Err(Error::Lost(_))));
        }
    }

    #[test]
    fn a_large_reply_is_skipped_whole() {
        for limit in 0..REPLY.len() {
            let mut input = REPLY;
            let error = decode(&mut input, limit).unwrap().parse::<Value>().unwrap_err();
            assert_eq!((error.kind(), input.len()), (Some(ErrorKind::TooLarge), 0));
        }
    }

    #[test]
    fn nonsense_is_an_error() {
        let (deep, long) = ("*1\r\n".repeat(100_000), "+".repeat(2 << 20));
        let huge = ["$9223372036854775807\r\n", "*9223372036854775807\r\n"];
        for text in ["\n", "?\r\n", "$-2\r\n", ":x\r\n", "$1\r\nab\r\n", &deep, &long] {
            assert!(matches!(decode(&mut text.as_bytes(), 100), Err(Error::Protocol(_))));
        }
        assert!(huge.iter().all(|text| decode(&mut text.as_bytes(), usize::MAX).is_err()));
    }
}
