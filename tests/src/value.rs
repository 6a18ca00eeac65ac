//! A RESP2 or RESP3 reply: how it is read, taken apart and shown.

use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read};

use crate::quote;

/// One reply. Two values are equal only if their bytes on the wire were.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Status(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    Array(Vec<Value>),
    /// RESP2's `$-1`.
    NilBulk,
    /// RESP2's `*-1`.
    NilArray,
    /// RESP3's `_`.
    Null,
    Boolean(bool),
    Double(String),
    BigNumber(String),
    /// The text with its format in front, as in `txt:hello`.
    Verbatim(Vec<u8>),
    Map(Vec<(Value, Value)>),
    Set(Vec<Value>),
    Push(Vec<Value>),
}

impl Value {
    pub fn ok() -> Self {
        Self::Status("OK".to_owned())
    }

    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().to_vec())
    }

    /// Reads one reply. Anything that is not strict RESP is `InvalidData`.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let line = read_line(input)?;
        let Some((&kind, rest)) = line.split_first() else { return Err(malformed(&line)) };
        let text = || String::from_utf8_lossy(rest).into_owned();
        let length = || text().parse::<usize>().map_err(|_| malformed(&line));
        Ok(match (kind, rest) {
            (b'+', _) => Self::Status(text()),
            (b'-', _) => Self::Error(text()),
            (b':', _) => Self::Integer(text().parse().map_err(|_| malformed(&line))?),
            (b'$', b"-1") => Self::NilBulk,
            (b'*', b"-1") => Self::NilArray,
            (b'_', b"") => Self::Null,
            (b'#', b"t" | b"f") => Self::Boolean(rest == b"t"),
            (b',', _) => Self::Double(text()),
            (b'(', _) => Self::BigNumber(text()),
            (b'$', _) => Self::Bulk(read_blob(input, length()?)?),
            (b'=', _) => Self::Verbatim(read_blob(input, length()?)?),
            (b'*', _) => Self::Array(Self::read_many(input, length()?)?),
            (b'~', _) => Self::Set(Self::read_many(input, length()?)?),
            (b'>', _) => Self::Push(Self::read_many(input, length()?)?),
            (b'%', _) => {
                let pairs = (0..length()?).map(|_| Ok((Self::read(input)?, Self::read(input)?)));
                Self::Map(pairs.collect::<io::Result<_>>()?)
            }
            _ => return Err(malformed(&line)),
        })
    }

    pub(crate) fn read_many(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Self>> {
        (0..count).map(|_| Self::read(input)).collect()
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::NilBulk | Self::NilArray | Self::Null)
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        let Self::Error(message) = self else { panic!("expected an error, got {self}") };
        message
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        let Self::Integer(number) = self else { panic!("expected an integer, got {self}") };
        *number
    }

    /// The content of any kind of string.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bulk(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            Self::Status(text) | Self::Double(text) | Self::BigNumber(text) => text.as_bytes(),
            _ => panic!("expected a string, got {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("the reply is UTF-8")
    }

    /// The elements of an array, set or push.
    #[track_caller]
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            _ => panic!("expected an array, got {self}"),
        }
    }

    /// The value called `name` in a map, or in RESP2's flat array of names and values.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Self {
        let is_name = |key: &Self| key.bytes() == name.as_bytes();
        let found = match self {
            Self::Map(pairs) => pairs.iter().find(|pair| is_name(&pair.0)).map(|pair| &pair.1),
            _ => self.items().chunks_exact(2).find(|pair| is_name(&pair[0])).map(|pair| &pair[1]),
        };
        let Some(value) = found else { panic!("no field {name} in {self}") };
        value
    }
}

fn read_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    without_crlf(line)
}

fn read_blob(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let with_crlf = length.saturating_add(2);
    let mut blob = Vec::new();
    if input.take(with_crlf as u64).read_to_end(&mut blob)? < with_crlf {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    without_crlf(blob)
}

fn without_crlf(mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let length = bytes.strip_suffix(b"\r\n").ok_or_else(|| malformed(&bytes))?.len();
    bytes.truncate(length);
    Ok(bytes)
}

fn malformed(bytes: &[u8]) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("not RESP: {}", quote(bytes)))
}

/// Prints as redis-cli does on a terminal.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |items: &[Self]| items.iter().map(Self::to_string).collect();
        match self {
            Self::Status(text) => out.write_str(text),
            Self::Error(message) => write!(out, "(error) {message}"),
            Self::Integer(number) => write!(out, "(integer) {number}"),
            Self::Bulk(bytes) => out.write_str(&quote(bytes)),
            Self::NilBulk | Self::NilArray | Self::Null => out.write_str("(nil)"),
            Self::Boolean(truth) => write!(out, "({truth})"),
            Self::Double(digits) => write!(out, "(double) {digits}"),
            Self::BigNumber(digits) => write!(out, "(big number) {digits}"),
            Self::Verbatim(_) => out.write_str(&String::from_utf8_lossy(self.bytes())),
            Self::Array(items) => write_numbered(out, "array", ')', shown(items)),
            Self::Push(items) => write_numbered(out, "push", ')', shown(items)),
            Self::Set(items) => write_numbered(out, "set", '~', shown(items)),
            Self::Map(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| format!("{key} => {value}"));
                write_numbered(out, "hash", '#', pairs.collect())
            }
        }
    }
}

fn write_numbered(
    out: &mut fmt::Formatter<'_>,
    kind: &str,
    mark: char,
    items: Vec<String>,
) -> fmt::Result {
    if items.is_empty() {
        return write!(out, "(empty {kind})");
    }
    let width = items.len().to_string().len();
    let indented_break = format!("\n{}", " ".repeat(width + 2));
    let lines = items.iter().zip(1..).map(|(item, number)| {
        format!("{number:width$}{mark} {}", item.replace('\n', &indented_break))
    });
    out.write_str(&lines.collect::<Vec<_>>().join("\n"))
}
