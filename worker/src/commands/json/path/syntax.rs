//! Reads the text of a path.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::filter::{Comparison, Filter, Term};
use super::{Path, Segment, Selector, Slice};
use crate::commands::CommandError;
use crate::keyspace::types::json::{Parsed, Value};

/// A path is held in several times the memory of its text.
const MAX_PATH_BYTES: usize = 64 << 10;
/// How deep filters, parentheses and negations may be nested, which bounds the stack.
const MAX_NESTING: usize = 16;

const TOO_LONG: CommandError = CommandError::new("ERR JSON path is longer than 64 KiB");
const NOT_UTF8: CommandError = CommandError::new("ERR JSON path is not valid UTF-8");
const TOO_NESTED: CommandError =
    CommandError::new("ERR JSON path nests its filters more than 16 deep");

type Read<T> = Result<T, CommandError>;

impl<'a> Path<'a> {
    #[inline]
    pub(in super::super) fn is_legacy(text: &[u8]) -> bool {
        !matches!(text, [b'$'] | [b'$', b'.' | b'[', ..])
    }

    pub(in super::super) fn parse(text: &'a [u8]) -> Read<Self> {
        if text.len() > MAX_PATH_BYTES {
            return Err(TOO_LONG);
        }
        let text = str::from_utf8(text).map_err(|_| NOT_UTF8)?;
        let is_legacy = Self::is_legacy(text.as_bytes());
        let mut path = Self { text, is_legacy, segments: SmallVec::new() };
        let mut reader = Reader { unread: text, len: text.len(), nesting: 0 };
        if !is_legacy || text == "." {
            reader.unread = &text[1..];
        } else if !text.starts_with('.') {
            path.segments.push(Segment { descends: false, selector: reader.after_dot()? });
        }
        while let Some(segment) = reader.segment()? {
            path.segments.push(segment);
        }
        if reader.unread.trim_ascii().is_empty() { Ok(path) } else { reader.expected("'.' or '['") }
    }
}

struct Reader<'a> {
    unread: &'a str,
    len: usize,
    nesting: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    fn segment(&mut self) -> Read<Option<Segment<'a>>> {
        let descends = self.take("..");
        let is_segment = descends || self.take(".") || self.unread.starts_with('[');
        is_segment.then(|| Ok(Segment { descends, selector: self.after_dot()? })).transpose()
    }

    #[inline]
    fn after_dot(&mut self) -> Read<Selector<'a>> {
        if self.take("*") {
            return Ok(Selector::All);
        } else if self.take("[") {
            return self.union();
        }
        match self.take_while(is_in_bare_name) {
            "" => self.expected("a name, '*' or '['"),
            name => Ok(Selector::Name(name.into())),
        }
    }

    fn union(&mut self) -> Read<Selector<'a>> {
        let selector = self.list(",", Self::selector, Selector::Union)?;
        if self.token("]") { Ok(selector) } else { self.expected("',' or ']'") }
    }

    fn selector(&mut self) -> Read<Selector<'a>> {
        if self.token("*") {
            return Ok(Selector::All);
        } else if self.token("?") {
            return Ok(Selector::Filter(Box::new(self.nested(Self::any)?)));
        } else if let Some(name) = self.quoted()? {
            return Ok(Selector::Name(name));
        }
        let start = self.integer()?;
        if !self.token(":") {
            return start.map_or_else(|| self.expected("a selector"), |at| Ok(Selector::Index(at)));
        }
        let end = self.integer()?;
        let step = if self.token(":") { self.integer()? } else { None };
        Ok(Selector::Slice(Box::new(Slice { start, end, step: step.unwrap_or(1) })))
    }

    fn integer(&mut self) -> Read<Option<i64>> {
        self.skip_spaces();
        match self.take_while(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
            "" => Ok(None),
            digits => digits.parse().map(Some).or_else(|_| self.expected("a 64-bit integer")),
        }
    }

    fn quoted(&mut self) -> Read<Option<Cow<'a, str>>> {
        let text = self.unread;
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) else {
            return Ok(None);
        };
        let mut is_escaped = false;
        let inside = self.take_while(|byte| {
            let goes_on = is_escaped || byte != quote.as_bytes()[0];
            is_escaped = !is_escaped && byte == b'\\';
            goes_on
        });
        if !self.take(quote) {
            return self.expected("a closing quote");
        } else if !inside.contains('\\') {
            return Ok(Some(inside.into()));
        }
        let as_json = serde_json::from_str(&text[..inside.len() + 2]);
        Ok(Some(as_json.unwrap_or_else(|_| unescape(inside)).into()))
    }

    fn any(&mut self) -> Read<Filter<'a>> {
        self.list("||", |reader| reader.list("&&", Self::test, Filter::All), Filter::Any)
    }

    fn test(&mut self) -> Read<Filter<'a>> {
        if self.token("!") {
            return Ok(Filter::Not(Box::new(self.nested(Self::test)?)));
        } else if self.token("(") {
            let filter = self.nested(Self::any)?;
            return if self.token(")") { Ok(filter) } else { self.expected("')'") };
        }
        let left = self.term()?;
        match Comparison::SIGNS.into_iter().find(|(sign, _)| self.token(sign)) {
            Some((_, comparison)) => Ok(Filter::Compare(left, comparison, self.term()?)),
            None => Ok(Filter::Exists(left)),
        }
    }

    fn term(&mut self) -> Read<Term<'a>> {
        let is_relative = self.token("@");
        if is_relative || self.token("$") {
            let segments =
                std::iter::from_fn(|| self.segment().transpose()).collect::<Read<_>>()?;
            return Ok(Term::Query { is_relative, segments });
        } else if let Some(text) = self.quoted()? {
            return Ok(Term::Literal(Value::String(text.as_bytes()).packed()));
        }
        let word = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
        let mut literal = Parsed::default();
        literal.push(word.as_bytes()).or_else(|_| self.expected("'@', '$' or a value"))?;
        Ok(Term::Literal(literal.bytes))
    }

    /// One `item`, or several with a `separator` between, which are then joined.
    fn list<T>(
        &mut self,
        separator: &str,
        item: fn(&mut Self) -> Read<T>,
        join: fn(Vec<T>) -> T,
    ) -> Read<T> {
        let first = item(self)?;
        if !self.token(separator) {
            return Ok(first);
        }
        let mut items = vec![first, item(self)?];
        while self.token(separator) {
            items.push(item(self)?);
        }
        Ok(join(items))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Read<Filter<'a>>) -> Read<Filter<'a>> {
        self.nesting += 1;
        let filter = if self.nesting > MAX_NESTING { Err(TOO_NESTED) } else { read(self) };
        self.nesting -= 1;
        filter
    }

    /// Takes `text` if it is next, after any spaces.
    #[inline]
    fn token(&mut self, text: &str) -> bool {
        self.skip_spaces();
        self.take(text)
    }

    #[inline]
    fn take(&mut self, text: &str) -> bool {
        self.unread.strip_prefix(text).map(|rest| self.unread = rest).is_some()
    }

    /// `belongs` must not turn false in the middle of a character.
    #[inline]
    fn take_while(&mut self, mut belongs: impl FnMut(u8) -> bool) -> &'a str {
        let len = self.unread.bytes().take_while(|&byte| belongs(byte)).count();
        let taken;
        (taken, self.unread) = self.unread.split_at(len);
        taken
    }

    #[inline]
    fn skip_spaces(&mut self) {
        self.unread = self.unread.trim_ascii_start();
    }

    #[cold]
    fn expected<T>(&self, what: &str) -> Read<T> {
        let position = self.len - self.unread.len() + 1;
        Err(format!("ERR JSON Path error: expected {what} at position {position}").into())
    }
}

#[inline]
#[rustfmt::skip]
fn is_in_bare_name(byte: u8) -> bool {
    !matches!(byte, 0..=b' ' | b'.' | b',' | b'[' | b']' | b'(' | b')' | b'\'' | b'"'
        | b'*' | b'?' | b'!' | b'=' | b'<' | b'>' | b'&' | b'|')
}

/// Drops the backslash before a quote or a backslash. Others stay, for regular expressions.
fn unescape(text: &str) -> String {
    let pieces = text.split(r"\\").map(|piece| piece.replace(r"\'", "'").replace("\\\"", "\""));
    Vec::from_iter(pieces).join(r"\")
}
