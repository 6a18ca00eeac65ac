//! `cjson.decode`, which builds Lua values as it reads.
//!
//! It takes what Redis's takes, which is more than JSON: any byte but zero in a string, and any
//! number that `strtod` reads. A zero byte ends the text.

use nix::libc;

use super::super::MAX_DEPTH;
use super::super::arrays::push_array;
use super::super::frame::{Frame, Results};
use super::super::output::Output;
use super::{ARRAY_MARK, ON, Settings, expect_one_argument};

/// An integer of so many digits is exact as a double.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq)]
enum Token {
    ObjectBegin,
    ObjectEnd,
    ArrayBegin,
    ArrayEnd,
    Colon,
    Comma,
    End,
    // Reading one of the next four pushes its value.
    String,
    Number,
    Boolean,
    Null,
    Invalid,
    InvalidNumber,
    InvalidEscape,
    InvalidUnicode,
    UnendedString,
}

impl Token {
    fn name(self) -> &'static str {
        match self {
            Self::ObjectBegin => "T_OBJ_BEGIN",
            Self::ObjectEnd => "T_OBJ_END",
            Self::ArrayBegin => "T_ARR_BEGIN",
            Self::ArrayEnd => "T_ARR_END",
            Self::Colon => "T_COLON",
            Self::Comma => "T_COMMA",
            Self::End => "T_END",
            Self::String => "T_STRING",
            Self::Number => "T_NUMBER",
            Self::Boolean => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::Invalid => "invalid token",
            Self::InvalidNumber => "invalid number",
            Self::InvalidEscape => "invalid escape code",
            Self::InvalidUnicode => "invalid unicode escape code",
            Self::UnendedString => "unexpected end of string",
        }
    }
}

pub(super) fn decode(frame: &Frame) -> Results {
    expect_one_argument(frame);
    let text = frame.to_bytes(1);
    if let [0, _, ..] | [_, 0, ..] = text {
        frame.fail("JSON parser does not support UTF-16 or UTF-32");
    }
    frame.charge_bytes(text.len());
    let mut decoder = Decoder { frame, settings: Settings::of(frame), text, at: 0, blamed: 0 };
    let first = decoder.token();
    decoder.value(first, 0);
    decoder.expect(Token::End, "the end");
    1
}

struct Decoder<'a> {
    frame: &'a Frame,
    settings: &'a Settings,
    /// A whole Lua string.
    text: &'a [u8],
    at: usize,
    /// Where the last token starts, or where a string went wrong.
    blamed: usize,
}

/// The grammar.
impl Decoder<'_> {
    #[inline]
    fn value(&mut self, first: Token, depth: usize) {
        match first {
            Token::String | Token::Number | Token::Boolean | Token::Null => {}
            Token::ObjectBegin => self.object(depth + 1),
            Token::ArrayBegin => self.array(depth + 1),
            _ => self.unexpected(first, "value"),
        }
    }

    fn object(&mut self, depth: usize) {
        self.descend(depth);
        // Room made ahead would be faster, but `pairs` would then go in another order than Redis's.
        self.frame.push_table(0, 0);
        let mut is_first = true;
        while let Some(key) = self.member(&mut is_first, Token::ObjectEnd, "comma or object end") {
            if key != Token::String {
                self.unexpected(key, "object key string");
            }
            self.expect(Token::Colon, "colon");
            let first = self.token();
            self.value(first, depth);
            self.frame.set(-3);
        }
    }

    fn array(&mut self, depth: usize) {
        self.descend(depth);
        let (frame, mut is_first) = (self.frame, true);
        push_array(frame, depth, || {
            let first = self.member(&mut is_first, Token::ArrayEnd, "comma or array end");
            first.map(|first| self.value(first, depth)).is_some()
        });
        if self.settings.mark_arrays.get() == ON {
            frame.push_table(0, 1);
            frame.push_bool(true);
            frame.set_field(-2, ARRAY_MARK);
            frame.set_metatable(-2);
        }
    }

    /// The first token of the next member, unless `end` comes.
    fn member(&mut self, is_first: &mut bool, end: Token, expected: &str) -> Option<Token> {
        match self.token() {
            token if token == end => None,
            token if std::mem::take(is_first) => Some(token),
            Token::Comma => Some(self.token()),
            token => self.unexpected(token, expected),
        }
    }

    fn descend(&self, depth: usize) {
        let max_depth = MAX_DEPTH.min(self.settings.decode_max_depth.get() as usize);
        if depth > max_depth || !self.frame.reserve(5) {
            let at = self.at;
            self.frame.fail(format_args!(
                "Found too many nested data structures ({depth}) at character {at}"
            ));
        }
    }

    fn expect(&mut self, wanted: Token, expected: &str) {
        let token = self.token();
        if token != wanted {
            self.unexpected(token, expected);
        }
    }

    fn unexpected(&self, token: Token, expected: &str) -> ! {
        let (found, at) = (token.name(), self.blamed + 1);
        self.frame.fail(format_args!("Expected {expected} but found {found} at character {at}"))
    }
}

/// The tokens.
impl Decoder<'_> {
    fn token(&mut self) -> Token {
        self.frame.charge(2);
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.text.get(self.at) {
            self.at += 1;
        }
        self.blamed = self.at;
        let (token, length) = match self.text[self.at..] {
            [] | [0, ..] => (Token::End, 0),
            [b'{', ..] => (Token::ObjectBegin, 1),
            [b'}', ..] => (Token::ObjectEnd, 1),
            [b'[', ..] => (Token::ArrayBegin, 1),
            [b']', ..] => (Token::ArrayEnd, 1),
            [b':', ..] => (Token::Colon, 1),
            [b',', ..] => (Token::Comma, 1),
            [b'"', ..] => return self.string(),
            [b't', b'r', b'u', b'e', ..] => {
                self.frame.push_bool(true);
                (Token::Boolean, 4)
            }
            [b'f', b'a', b'l', b's', b'e', ..] => {
                self.frame.push_bool(false);
                (Token::Boolean, 5)
            }
            [b'n', b'u', b'l', b'l', ..] => {
                self.frame.push_pointer(std::ptr::null_mut());
                (Token::Null, 4)
            }
            _ => return self.number(),
        };
        self.at += length;
        token
    }

    fn number(&mut self) -> Token {
        let rest = &self.text[self.at..];
        let starts_well = matches!(rest, [b'-' | b'0'..=b'9', ..]);
        match (is_beyond_json(rest), self.settings.decode_invalid.get() == ON) {
            (true, false) if starts_well => return Token::InvalidNumber,
            (true, false) | (false, _) if !starts_well => return Token::Invalid,
            _ => {}
        }
        let (number, length) = plain_number(rest).unwrap_or_else(|| self.any_number());
        if length == 0 {
            return Token::InvalidNumber;
        }
        self.frame.charge(length);
        self.frame.push_number(number);
        self.at += length;
        Token::Number
    }

    fn any_number(&self) -> (f64, usize) {
        let (start, mut end) = (self.text[self.at..].as_ptr().cast(), std::ptr::null_mut());
        // SAFETY: a zero byte follows a Lua string, and `strtod` reads no further than that.
        let number = unsafe { libc::strtod(start, &mut end) };
        (number, end.addr() - start.addr())
    }

    fn string(&mut self) -> Token {
        let start = self.at + 1;
        let end = self.end_of_run(start);
        if self.text.get(end) != Some(&b'"') {
            return self.escaped_string(start);
        }
        self.frame.push_bytes(&self.text[start..end]);
        self.at = end + 1;
        Token::String
    }

    /// Where the bytes that stand for themselves end.
    fn end_of_run(&self, start: usize) -> usize {
        let rest = &self.text[start..];
        start + memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len())
    }

    /// Kept apart, so that its buffer is not on the native stack once for each level of nesting.
    #[inline(never)]
    fn escaped_string(&mut self, mut start: usize) -> Token {
        let mut output = Output::new(self.frame);
        let (token, at) = loop {
            let end = self.end_of_run(start);
            self.frame.charge(2);
            output.extend(&self.text[start..end]);
            let (character, length) = match self.text[end..] {
                [b'"', ..] => {
                    self.at = end + 1;
                    output.finish();
                    return Token::String;
                }
                [b'\\', b'u', ..] => match unicode_escape(&self.text[end..]) {
                    Some(escape) => escape,
                    None => break (Token::InvalidUnicode, end),
                },
                [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (byte.into(), 2),
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', ..] => break (Token::InvalidEscape, end),
                _ => break (Token::UnendedString, end),
            };
            output.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            start = end + length;
        };
        self.blamed = at;
        token
    }
}

/// Whether it starts as a number that only `decode_invalid_numbers` allows.
fn is_beyond_json(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', b'x' | b'X' | b'0'..=b'9', ..] => true,
        [b'i' | b'I', b'n' | b'N', b'f' | b'F', ..] => true,
        [b'n' | b'N', b'a' | b'A', b'n' | b'N', ..] => true,
        _ => text.starts_with(b"+"),
    }
}

/// Reads an everyday number and gives its length, much faster than `strtod` does.
fn plain_number(text: &[u8]) -> Option<(f64, usize)> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
    let word = &text[..text.iter().take_while(is_part).count()];
    let number = if word.len() <= EXACT_DIGITS && word.iter().all(u8::is_ascii_digit) {
        word.iter().fold(0, |total, digit| total * 10 + i64::from(digit - b'0')) as f64
    } else {
        str::from_utf8(word).ok()?.parse().ok().filter(|number: &f64| number.is_finite())?
    };
    Some((number, word.len()))
}

/// Reads `\uXXXX`, or two of them for a surrogate pair, and gives the length.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let mut digits = escape.strip_prefix(b"\\u")?.iter();
        digits.try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}
