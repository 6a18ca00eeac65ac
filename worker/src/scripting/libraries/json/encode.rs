//! `cjson.encode`. Invariant: no script code runs meanwhile, so no table changes under the walk.

use super::super::MAX_DEPTH;
use super::super::frame::{BOOLEAN, Frame, NIL, NUMBER, POINTER, Results, STRING, TABLE};
use super::super::output::Output;
use super::{ARRAY_MARK, OFF, ON, Settings, expect_one_argument};

/// What follows the backslash for each byte, or zero for a byte that stands for itself.
const ESCAPES: [u8; 256] = {
    let mut escapes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        escapes[byte as usize] = match byte {
            b'"' | b'\\' | b'/' => byte,
            0x08 => b'b',
            0x0c => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            0..0x20 | 0x7f => b'u',
            _ => 0,
        };
        byte += 1;
    }
    escapes
};

pub(super) fn encode(frame: &Frame) -> Results {
    expect_one_argument(frame);
    let mut output = Output::new(frame);
    frame.push_copy(1);
    Encoder { frame, settings: Settings::of(frame), output: &mut output }.value(0);
    output.finish()
}

struct Encoder<'a, 'b> {
    frame: &'a Frame,
    settings: &'a Settings,
    output: &'b mut Output<'a>,
}

impl Encoder<'_, '_> {
    /// Writes the value on top, and pops it.
    fn value(&mut self, depth: usize) {
        let frame = self.frame;
        frame.charge(2);
        match frame.kind(-1) {
            STRING => self.string(frame.to_bytes(-1)),
            NUMBER => self.number(frame.number(-1)),
            TABLE => self.table(depth + 1),
            BOOLEAN => self.output.extend(if frame.is_true(-1) { b"true" } else { b"false" }),
            NIL => self.output.extend(b"null"),
            POINTER if frame.pointer(-1).is_null() => self.output.extend(b"null"),
            _ => self.refuse(frame.kind_name(-1), "type not supported"),
        }
        frame.pop(1);
    }

    fn string(&mut self, mut bytes: &[u8]) {
        self.output.reserve(bytes.len() + 2);
        self.output.push(b'"');
        while let Some(at) = bytes.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
            let byte = usize::from(bytes[at]);
            self.output.extend(&bytes[..at]);
            self.output.extend(&[b'\\', ESCAPES[byte]]);
            if ESCAPES[byte] == b'u' {
                let digits = b"0123456789abcdef";
                self.output.extend(&[b'0', b'0', digits[byte / 16], digits[byte % 16]]);
            }
            self.frame.charge(1);
            bytes = &bytes[at + 1..];
        }
        self.output.extend(bytes);
        self.output.push(b'"');
    }

    fn number(&mut self, number: f64) {
        match self.settings.encode_invalid.get() {
            _ if number.is_finite() => self.output.number(number, self.settings.digits.get() as u8),
            OFF => self.refuse("number", "must not be NaN or Inf"),
            ON if number.is_nan() => self.output.extend(b"nan"),
            ON => self.output.extend(if number < 0.0 { b"-inf" } else { b"inf" }),
            _ => self.output.extend(b"null"),
        }
    }

    fn table(&mut self, depth: usize) {
        let max_depth = MAX_DEPTH.min(self.settings.encode_max_depth.get() as usize);
        if depth > max_depth || !self.frame.reserve(4) {
            self.frame.fail(format_args!("Cannot serialise, excessive nesting ({depth})"));
        }
        match self.array_length() {
            Some(length) => self.array(length, depth),
            None => self.object(depth),
        }
    }

    /// The highest index of the table on top, if it is to be an array.
    fn array_length(&self) -> Option<i32> {
        let Self { frame, settings, .. } = self;
        if frame.is_marked(-1, ARRAY_MARK) {
            return Some(frame.length(-1) as i32);
        }
        let (mut highest, mut count) = (0, 0);
        frame.push_nil();
        while frame.next(-2) {
            frame.pop(1);
            let Some(index) = frame.array_index(-1) else {
                frame.pop(1);
                return None;
            };
            (highest, count) = (highest.max(index), count + 1);
        }
        let ratio = i64::from(settings.sparse_ratio.get());
        let is_sparse =
            ratio > 0 && i64::from(highest) > count * ratio && highest > settings.sparse_safe.get();
        if is_sparse && settings.sparse_as_object.get() == OFF {
            self.refuse("table", "excessively sparse array");
        }
        (count > 0 && !is_sparse).then_some(highest)
    }

    fn array(&mut self, length: i32, depth: usize) {
        self.output.push(b'[');
        for index in 1..=length {
            if index > 1 {
                self.output.push(b',');
            }
            self.frame.get_item(-1, index);
            self.value(depth);
        }
        self.output.push(b']');
    }

    fn object(&mut self, depth: usize) {
        self.output.push(b'{');
        let start = self.output.len();
        self.frame.push_nil();
        while self.frame.next(-2) {
            if self.output.len() > start {
                self.output.push(b',');
            }
            self.key();
            self.output.push(b':');
            self.value(depth);
        }
        self.output.push(b'}');
    }

    fn key(&mut self) {
        let frame = self.frame;
        match frame.kind(-2) {
            STRING => self.string(frame.to_bytes(-2)),
            NUMBER => {
                self.output.push(b'"');
                self.number(frame.number(-2));
                self.output.push(b'"');
            }
            _ => self.refuse(frame.kind_name(-2), "table key must be a number or string"),
        }
    }

    fn refuse(&self, kind: &str, why: &str) -> ! {
        self.frame.fail(format_args!("Cannot serialise {kind}: {why}"))
    }
}
