//! Matches Lua 5.1's patterns, with the same results and errors as Lua's own matcher.
//!
//! Invariant: every step is charged and recursion is bounded, so any pattern can be stopped. As in
//! Lua, a malformed part of a pattern is an error only once matching gets there.

use std::ops::Range;

use super::MAX_DEPTH;
use super::frame::Frame;

const MAX_CAPTURES: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Capture {
    Open(usize),
    Position(usize),
    Text(usize, usize),
}

/// A part of a pattern that matches one byte.
#[derive(Clone, Copy)]
enum Item<'a> {
    Any,
    Byte(u8),
    Class(u8),
    /// What stands between the brackets.
    Set(&'a [u8]),
}

pub(super) struct Matcher<'a> {
    pub(super) frame: &'a Frame,
    pub(super) subject: &'a [u8],
    captures: [Capture; MAX_CAPTURES],
    count: usize,
    depth: usize,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(frame: &'a Frame, subject: &'a [u8]) -> Self {
        Self { frame, subject, captures: [Capture::Open(0); MAX_CAPTURES], count: 0, depth: 0 }
    }

    /// Those of the last match.
    pub(super) fn captures(&self) -> &[Capture] {
        &self.captures[..self.count]
    }

    /// The first match that starts at `from`, or later unless it `is_anchored`.
    pub(super) fn search(
        &mut self,
        pattern: &[u8],
        from: usize,
        is_anchored: bool,
    ) -> Option<Range<usize>> {
        let last = if is_anchored { from } else { usize::MAX };
        (from..=last.min(self.subject.len())).find_map(|start| {
            self.count = 0;
            Some(start..self.advance(start, pattern)?)
        })
    }

    /// [`Self::advance`], from a point to which matching may have to come back.
    fn attempt(&mut self, at: usize, pattern: &[u8]) -> Option<usize> {
        if self.depth == MAX_DEPTH {
            self.frame.fail("pattern too complex");
        }
        self.depth += 1;
        let end = self.advance(at, pattern);
        self.depth -= 1;
        end
    }

    /// Where a match of `pattern` that starts `at` ends.
    fn advance(&mut self, mut at: usize, mut pattern: &[u8]) -> Option<usize> {
        loop {
            self.frame.charge(1);
            (at, pattern) = match pattern {
                [] => return Some(at),
                [b'$'] => return (at == self.subject.len()).then_some(at),
                [b'(', b')', rest @ ..] => return self.open(Capture::Position(at), at, rest),
                [b'(', rest @ ..] => return self.open(Capture::Open(at), at, rest),
                [b')', rest @ ..] => return self.close(at, rest),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(at, *open, *close)?, rest),
                [b'%', b'b', ..] => self.frame.fail("unbalanced pattern"),
                [b'%', b'f', rest @ ..] => (at, self.frontier(at, rest)?),
                [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.repeated(at, *digit)?, rest),
                _ => match self.item(pattern) {
                    (item, [b'*', rest @ ..]) => return self.longest(at, item, 0, rest),
                    (item, [b'+', rest @ ..]) => return self.longest(at, item, 1, rest),
                    (item, [b'-', rest @ ..]) => return self.shortest(at, item, rest),
                    (item, [b'?', rest @ ..]) => {
                        if self.accepts(item, at)
                            && let Some(end) = self.attempt(at + 1, rest)
                        {
                            return Some(end);
                        }
                        (at, rest)
                    }
                    (item, rest) => (self.accepts(item, at).then_some(at + 1)?, rest),
                },
            };
        }
    }

    fn longest(&mut self, at: usize, item: Item<'_>, least: usize, rest: &[u8]) -> Option<usize> {
        let most = (at..).take_while(|&at| self.accepts(item, at)).count();
        (least..most + 1).rev().find_map(|count| self.attempt(at + count, rest))
    }

    fn shortest(&mut self, mut at: usize, item: Item<'_>, rest: &[u8]) -> Option<usize> {
        loop {
            if let Some(end) = self.attempt(at, rest) {
                return Some(end);
            }
            at = self.accepts(item, at).then_some(at + 1)?;
        }
    }

    fn open(&mut self, capture: Capture, at: usize, rest: &[u8]) -> Option<usize> {
        if self.count == MAX_CAPTURES {
            self.frame.fail("too many captures");
        }
        self.captures[self.count] = capture;
        self.count += 1;
        let end = self.attempt(at, rest);
        self.count -= usize::from(end.is_none());
        end
    }

    fn close(&mut self, at: usize, rest: &[u8]) -> Option<usize> {
        let innermost = (0..self.count).rev().find_map(|index| match self.captures[index] {
            Capture::Open(start) => Some((index, start)),
            _ => None,
        });
        let (index, start) =
            innermost.unwrap_or_else(|| self.frame.fail("invalid pattern capture"));
        self.captures[index] = Capture::Text(start, at);
        let end = self.attempt(at, rest);
        if end.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        end
    }

    /// `%bxy`
    fn balanced(&self, at: usize, open: u8, close: u8) -> Option<usize> {
        let inside = self.subject[at..].strip_prefix(&[open])?;
        let mut unclosed = 1;
        let length = inside.iter().position(|&byte| {
            self.frame.charge(1);
            unclosed += if byte == close { -1 } else { isize::from(byte == open) };
            unclosed == 0
        })?;
        Some(at + length + 2)
    }

    /// `%f[set]`. Gives the rest of the pattern.
    fn frontier<'p>(&self, at: usize, pattern: &'p [u8]) -> Option<&'p [u8]> {
        let Some(inside) = pattern.strip_prefix(b"[") else {
            self.frame.fail("missing '[' after '%f' in pattern");
        };
        let (set, rest) = self.set(inside);
        let has = |at: usize| set_has(set, self.subject.get(at).copied().unwrap_or(0));
        (!has(at.wrapping_sub(1)) && has(at)).then_some(rest)
    }

    /// `%1` to `%9`
    fn repeated(&self, at: usize, digit: u8) -> Option<usize> {
        match self.captures().get(usize::from(digit.wrapping_sub(b'1'))) {
            None | Some(Capture::Open(_)) => self.frame.fail("invalid capture index"),
            Some(Capture::Position(_)) => None,
            Some(&Capture::Text(start, end)) => {
                self.frame.charge_bytes(end - start);
                self.subject[at..].starts_with(&self.subject[start..end]).then(|| at + end - start)
            }
        }
    }

    #[inline]
    fn item<'p>(&self, pattern: &'p [u8]) -> (Item<'p>, &'p [u8]) {
        match pattern {
            [] | [b'%'] => self.frame.fail("malformed pattern (ends with '%')"),
            [b'%', class, rest @ ..] => (Item::Class(*class), rest),
            [b'.', rest @ ..] => (Item::Any, rest),
            [b'[', inside @ ..] => {
                let (set, rest) = self.set(inside);
                (Item::Set(set), rest)
            }
            [byte, rest @ ..] => (Item::Byte(*byte), rest),
        }
    }

    /// Splits at the bracket that closes a set. The first member may be such a bracket itself.
    fn set<'p>(&self, inside: &'p [u8]) -> (&'p [u8], &'p [u8]) {
        let mut length = usize::from(inside.starts_with(b"^"));
        loop {
            length += match inside.get(length) {
                None => self.frame.fail("malformed pattern (missing ']')"),
                Some(b'%') => 2,
                Some(_) => 1,
            };
            if inside.get(length) == Some(&b']') {
                self.frame.charge(length);
                return (&inside[..length], &inside[length + 1..]);
            }
        }
    }

    #[inline]
    fn accepts(&self, item: Item<'_>, at: usize) -> bool {
        self.frame.charge(if let Item::Set(set) = item { set.len() } else { 1 });
        self.subject.get(at).is_some_and(|&byte| match item {
            Item::Any => true,
            Item::Byte(wanted) => byte == wanted,
            Item::Class(class) => class_has(class, byte),
            Item::Set(set) => set_has(set, byte),
        })
    }
}

fn class_has(class: u8, byte: u8) -> bool {
    let has = match class.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return class == byte,
    };
    has == class.is_ascii_lowercase()
}

fn set_has(set: &[u8], byte: u8) -> bool {
    let is_negated = set.starts_with(b"^");
    let mut members = &set[usize::from(is_negated)..];
    loop {
        let has;
        (has, members) = match members {
            [] => return is_negated,
            // A range has taken the `%` before this one, so it escapes the closing bracket.
            [b'%'] => (byte == b']', &[][..]),
            [b'%', class, rest @ ..] => (class_has(*class, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [member, rest @ ..] => (*member == byte, rest),
        };
        if has {
            return !is_negated;
        }
    }
}
