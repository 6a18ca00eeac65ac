//! Prints values as JSON text.

use std::io::{Result, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::Value;

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, printer: S) -> std::result::Result<S::Ok, S::Error> {
        let text = |bytes| str::from_utf8(bytes).expect("a document holds only UTF-8");
        match *self {
            Self::Null => printer.serialize_unit(),
            Self::Bool(truth) => printer.serialize_bool(truth),
            Self::Number(number) => number.serialize(printer),
            Self::String(bytes) => printer.serialize_str(text(bytes)),
            Self::Array(elements) => printer.collect_seq(elements.iter()),
            Self::Object(members) => {
                printer.collect_map(members.iter().map(|(name, value)| (text(name), value)))
            }
        }
    }
}

/// What goes between the tokens of printed JSON. By default, nothing does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout<'a> {
    /// Starts a line, once for each level.
    pub(crate) indent: &'a [u8],
    pub(crate) newline: &'a [u8],
    /// Follows a name's colon.
    pub(crate) space: &'a [u8],
}

impl Layout<'_> {
    /// Fails only if `out` does.
    #[inline]
    pub(crate) fn print(self, value: &impl Serialize, out: impl Write) -> serde_json::Result<()> {
        if [self.indent, self.newline, self.space].iter().all(|gap| gap.is_empty()) {
            return serde_json::to_writer(out, value);
        }
        let spread = Spread { layout: self, depth: 0, is_empty: true };
        value.serialize(&mut serde_json::Serializer::with_formatter(out, spread))
    }
}

struct Spread<'a> {
    layout: Layout<'a>,
    depth: usize,
    /// Whether the last token opened a container.
    is_empty: bool,
}

impl Spread<'_> {
    fn open<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        (self.depth, self.is_empty) = (self.depth + 1, true);
        out.write_all(bracket)
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) {
            self.break_line(out)?;
        }
        out.write_all(bracket)
    }

    fn begin_child<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        self.is_empty = false;
        out.write_all(if is_first { b"" } else { b"," })?;
        self.break_line(out)
    }

    fn break_line<W: Write + ?Sized>(&self, out: &mut W) -> Result<()> {
        out.write_all(self.layout.newline)?;
        (0..self.depth).try_for_each(|_| out.write_all(self.layout.indent))
    }
}

impl Formatter for Spread<'_> {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        self.begin_child(out, is_first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        self.begin_child(out, is_first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b":")?;
        out.write_all(self.layout.space)
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"}")
    }
}
