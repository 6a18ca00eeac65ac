//! Writes replies straight into an output buffer.
//!
//! Callers say what they mean (a map, a null) and the writer picks the form for the protocol.

use std::io;

use super::{DoubleText, Protocol};

/// Room for a type byte, any 64-bit number and two line ends.
const FRAMING_BYTES: usize = 32;

pub struct Reply<'a> {
    out: &'a mut Vec<u8>,
    protocol: Protocol,
    /// The length that `out` may not pass.
    max_len: usize,
    overflowed: bool,
}

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, protocol: Protocol) -> Self {
        Self { out, protocol, max_len: usize::MAX, overflowed: false }
    }

    /// A writer that stops at about `max_bytes` and then reports [`Self::overflowed`].
    #[inline]
    pub fn bounded(out: &'a mut Vec<u8>, protocol: Protocol, max_bytes: usize) -> Self {
        Self { max_len: out.len().saturating_add(max_bytes), out, protocol, overflowed: false }
    }

    /// Whether something was left out. A loop whose count the client chose must stop on this.
    #[inline]
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// How long the output is, with what came before this reply.
    #[inline]
    pub fn position(&self) -> usize {
        self.out.len()
    }

    /// Overflows at once if `bytes` more would not fit, which saves producing those that do.
    pub fn foresee(&mut self, bytes: usize) {
        self.overflowed |= bytes > self.max_len.saturating_sub(self.out.len());
    }

    #[inline]
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    /// A status line. The text must be our own, with no line break.
    pub fn status(&mut self, text: &str) {
        [b"+", text.as_bytes(), b"\r\n"].into_iter().for_each(|part| self.raw(part));
    }

    /// An error line, code first. Line breaks become spaces, since it may quote the client.
    pub fn error(&mut self, text: &[u8]) {
        self.out.push(b'-');
        self.out.extend(
            text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }),
        );
        self.out.extend_from_slice(b"\r\n");
    }

    #[inline]
    pub fn integer(&mut self, number: impl Into<i64>) {
        if self.has_room(0) {
            self.number_line(b':', number.into());
        }
    }

    pub fn integer_or_null(&mut self, number: Option<impl Into<i64>>) {
        match number {
            Some(number) => self.integer(number),
            None => self.null(),
        }
    }

    #[inline]
    pub fn double(&mut self, number: f64) {
        self.double_text(DoubleText::new(number).as_ref());
    }

    pub fn double_or_null(&mut self, number: Option<f64>) {
        match number {
            Some(number) => self.double(number),
            None => self.null(),
        }
    }

    /// A floating-point number that is already printed.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        [b",", text, b"\r\n"].into_iter().for_each(|part| self.raw(part));
    }

    /// An integer reply that is a length or a count.
    #[inline]
    pub fn count(&mut self, count: usize) {
        self.integer(count as i64);
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        if self.has_room(bytes.len()) {
            self.number_line(b'$', bytes.len() as i64);
            self.out.extend_from_slice(bytes);
            self.out.extend_from_slice(b"\r\n");
        }
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// An array of bulk strings.
    #[inline]
    pub fn bulks(&mut self, items: impl ExactSizeIterator<Item: AsRef<[u8]>>) {
        self.array(items.len());
        items.for_each(|item| self.bulk(item));
    }

    /// Text for people to read, such as INFO's.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt", text.as_ref());
    }

    pub fn verbatim_as(&mut self, format: [u8; 3], text: &[u8]) {
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        self.header(b'=', text.len() + 4);
        [&format[..], b":", text, b"\r\n"].into_iter().for_each(|part| self.raw(part));
    }

    #[inline]
    pub fn null(&mut self) {
        self.raw(self.by_protocol(b"$-1\r\n", b"_\r\n"));
    }

    /// The null of a command that otherwise answers with an array.
    pub fn null_array(&mut self) {
        self.raw(self.by_protocol(b"*-1\r\n", b"_\r\n"));
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    pub fn set(&mut self, len: usize) {
        self.header(self.by_protocol(b'*', b'~'), len);
    }

    /// What the server sends unasked.
    pub fn push(&mut self, len: usize) {
        self.header(self.by_protocol(b'*', b'>'), len);
    }

    pub fn map(&mut self, pairs: usize) {
        let (kind, len) = self.by_protocol((b'*', 2 * pairs), (b'%', pairs));
        self.header(kind, len);
    }

    /// The name of a map's entry, to be followed by its value: `reply.field("id").integer(7)`.
    pub fn field(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.bulk(name);
        self
    }

    /// An aggregate whose length is known only afterwards: `items` writes them and returns what
    /// `header` (such as `Reply::array`) is to be given.
    pub fn counted(
        &mut self,
        header: fn(&mut Self, usize),
        items: impl FnOnce(&mut Self) -> usize,
    ) {
        let start = self.out.len();
        let len = items(self);
        let end = self.out.len();
        header(self, len);
        let header_len = self.out.len() - end;
        self.out[start..].rotate_right(header_len);
    }

    /// A bulk string of whatever `write` writes, as to a file.
    #[inline]
    pub fn bulk_from(&mut self, write: impl FnOnce(&mut Self)) {
        let header = |reply: &mut Self, len| reply.header(b'$', len);
        self.counted(header, |reply| {
            let start = reply.out.len();
            write(reply);
            reply.out.len() - start
        });
        self.raw(b"\r\n");
    }

    /// The output itself, for replies that other writers make.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.out
    }

    /// Bytes that are already encoded.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        if self.has_room(bytes.len()) {
            self.out.extend_from_slice(bytes);
        }
    }

    #[inline]
    fn by_protocol<T>(&self, resp2: T, resp3: T) -> T {
        if self.protocol == Protocol::Resp2 { resp2 } else { resp3 }
    }

    #[inline]
    fn header(&mut self, kind: u8, len: usize) {
        if self.has_room(0) {
            self.number_line(kind, len as i64);
        }
    }

    #[inline(always)]
    fn number_line(&mut self, kind: u8, number: i64) {
        let digit = |value: i64| b'0' + value as u8;
        match number {
            0..10 => self.out.extend_from_slice(&[kind, digit(number), b'\r', b'\n']),
            10..100 => self.out.extend_from_slice(&[
                kind,
                digit(number / 10),
                digit(number % 10),
                b'\r',
                b'\n',
            ]),
            _ => self.long_number_line(kind, number),
        }
    }

    fn long_number_line(&mut self, kind: u8, number: i64) {
        self.out.push(kind);
        self.out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        self.out.extend_from_slice(b"\r\n");
    }

    #[inline(always)]
    fn has_room(&mut self, bytes: usize) -> bool {
        if self.out.len() + bytes > self.max_len {
            self.overflowed = true;
            return false;
        }
        self.out.reserve(bytes + FRAMING_BYTES);
        true
    }
}

/// For [`Reply::bulk_from`]. Writing fails once the reply has overflowed.
impl io::Write for Reply<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.raw(bytes);
        if self.overflowed { Err(io::ErrorKind::WriteZero.into()) } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(protocol: Protocol, write: impl FnOnce(&mut Reply)) -> String {
        let mut out = Vec::new();
        write(&mut Reply::new(&mut out, protocol));
        String::from_utf8(out).unwrap().replace("\r\n", " ")
    }

    #[test]
    fn each_protocol_gets_its_own_forms() {
        let write = |reply: &mut Reply| {
            reply.counted(Reply::map, |reply| {
                reply.integer(-120);
                reply.null();
                1
            });
            reply.verbatim("hi");
            reply.error(b"ERR two\rlines\n");
        };
        assert_eq!(written(Protocol::Resp2, write), "*2 :-120 $-1 $2 hi -ERR two lines  ");
        assert_eq!(written(Protocol::Resp3, write), "%1 :-120 _ =6 txt:hi -ERR two lines  ");
    }

    #[test]
    fn a_bounded_reply_stops_growing() {
        let mut out = Vec::new();
        let mut reply = Reply::bounded(&mut out, Protocol::Resp2, 100);
        (0..1000).for_each(|_| reply.bulk("0123456789"));
        assert!(reply.overflowed());
        assert!(out.len() <= 100 + FRAMING_BYTES);
    }
}
