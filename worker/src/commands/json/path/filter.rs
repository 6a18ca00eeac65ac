//! Decides whether a value passes a path's filter.

use std::cmp::Ordering;

use regex_lite::{Regex, RegexBuilder};

use super::search::{Search, Trail};
use super::{Budget, Segment};
use crate::commands::CommandError;
use crate::keyspace::types::json::{Number, Value};

/// The sizes that a compiled pattern is tried in. Matching takes time in proportion.
const PATTERN_SIZES: [usize; 5] = [1 << 9, 1 << 11, 1 << 13, 1 << 15, 1 << 17];
/// A byte of text costs one step for each so many bytes of compiled pattern.
const PATTERN_BYTES_PER_STEP: usize = 256;
const MAX_PATTERN_BYTES: usize = 4096;
/// A match needs memory for every group in every state of the pattern.
const MAX_PATTERN_GROUPS: usize = 32;
const KEPT_PATTERNS: usize = 8;

const BAD_PATTERN: CommandError =
    CommandError::new("ERR JSON path has a regular expression that is invalid or too large");

type Verdict = Result<bool, CommandError>;

pub(super) enum Filter<'a> {
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    Exists(Term<'a>),
    Compare(Term<'a>, Comparison, Term<'a>),
}

pub(super) enum Term<'a> {
    /// A packed value.
    Literal(Vec<u8>),
    /// A path from `@` or else from `$`.
    Query { is_relative: bool, segments: Vec<Segment<'a>> },
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    Ordered(fn(Ordering) -> bool),
    Matches,
}

impl Comparison {
    /// A sign comes before any that it starts with.
    pub(super) const SIGNS: [(&str, Self); 7] = [
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("=~", Self::Matches),
        ("<=", Self::Ordered(Ordering::is_le)),
        (">=", Self::Ordered(Ordering::is_ge)),
        ("<", Self::Ordered(Ordering::is_lt)),
        (">", Self::Ordered(Ordering::is_gt)),
    ];
}

/// A regular expression, kept for the rest of a search.
pub(super) struct Pattern {
    regex: Regex,
    steps_per_byte: usize,
}

impl<'v> Search<'_, 'v> {
    pub(super) fn passes(&mut self, filter: &Filter, value: Value<'v>) -> Verdict {
        self.budget.spend_steps(1)?;
        match filter {
            Filter::Any(filters) => any(filters, |filter| self.passes(filter, value)),
            Filter::All(filters) => all(filters, |filter| self.passes(filter, value)),
            Filter::Not(filter) => Ok(!self.passes(filter, value)?),
            Filter::Exists(term) => Ok(self.evaluate(term, value)?.1 > 0),
            Filter::Compare(left, comparison, right) => {
                match (self.evaluate(left, value)?, self.evaluate(right, value)?) {
                    ((left, 1), (right, 1)) => self.compare(left, *comparison, right),
                    _ => Ok(matches!(comparison, Comparison::Unequal)),
                }
            }
        }
    }

    /// The last value that `term` stands for, and how many there are.
    fn evaluate<'t>(
        &mut self,
        term: &'t Term,
        current: Value<'v>,
    ) -> Result<(Value<'t>, usize), CommandError>
    where
        'v: 't,
    {
        let (start, segments) = match term {
            Term::Literal(packed) => return Ok((Value::unpack(packed), 1)),
            Term::Query { is_relative: true, segments } => (current, segments),
            Term::Query { is_relative: false, segments } => (self.root, segments),
        };
        let (mut last, mut count) = (Value::Null, 0);
        self.follow(segments, start, Trail::ROOT, &mut |value, _, _| {
            (last, count) = (value, count + 1);
            Ok(())
        })?;
        Ok((last, count))
    }

    fn compare(&mut self, left: Value, comparison: Comparison, right: Value) -> Verdict {
        let order = match (left, right) {
            (Value::String(text), Value::String(other)) => {
                self.budget.spend_scan(text.len().min(other.len()))?;
                if let Comparison::Matches = comparison {
                    return self.matches(text, other);
                }
                Some(text.cmp(other))
            }
            (Value::Number(left), Value::Number(right)) => compare_numbers(left, right),
            (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(&right)),
            _ => are_equal(left, right, self.budget)?.then_some(Ordering::Equal),
        };
        Ok(match comparison {
            Comparison::Equal => order == Some(Ordering::Equal),
            Comparison::Unequal => order != Some(Ordering::Equal),
            Comparison::Ordered(holds) => order.is_some_and(holds),
            Comparison::Matches => false,
        })
    }

    fn matches(&mut self, text: &[u8], source: &[u8]) -> Verdict {
        self.budget.spend_scan(source.len())?;
        let is_it = |pattern: &Pattern| pattern.regex.as_str().as_bytes() == source;
        let index =
            self.patterns.iter().position(is_it).map_or_else(|| self.compile(source), Ok)?;
        let Pattern { regex, steps_per_byte } = &self.patterns[index];
        self.budget.spend_steps((text.len() + 1) * steps_per_byte)?;
        Ok(regex.is_match(&String::from_utf8_lossy(text)))
    }

    /// Adds a pattern to those that are kept, and says where.
    fn compile(&mut self, source: &[u8]) -> Result<usize, CommandError> {
        let source = String::from_utf8_lossy(source);
        if source.len() > MAX_PATTERN_BYTES || source.matches('(').count() > MAX_PATTERN_GROUPS {
            return Err(BAD_PATTERN);
        }
        for size in PATTERN_SIZES {
            self.budget.spend_steps(size + 8 * source.len())?;
            if let Ok(regex) = RegexBuilder::new(&source).size_limit(size).build() {
                let steps_per_byte = size / PATTERN_BYTES_PER_STEP;
                self.patterns.truncate(KEPT_PATTERNS - 1);
                self.patterns.push(Pattern { regex, steps_per_byte });
                return Ok(self.patterns.len() - 1);
            }
        }
        Err(BAD_PATTERN)
    }
}

fn compare_numbers(left: Number, right: Number) -> Option<Ordering> {
    match (left, right) {
        (Number::Integer(left), Number::Integer(right)) => Some(left.cmp(&right)),
        (Number::Unsigned(left), Number::Unsigned(right)) => Some(left.cmp(&right)),
        _ => left.to_f64().partial_cmp(&right.to_f64()),
    }
}

/// Whether two values are the same but for the order of members. No integer equals a float.
pub(in super::super) fn are_equal(left: Value, right: Value, budget: &mut Budget) -> Verdict {
    budget.spend_scan(left.scanned_bytes() + right.scanned_bytes())?;
    Ok(match (left, right) {
        (Value::Null, Value::Null) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Number(left), Value::Number(right)) => left == right,
        (Value::String(left), Value::String(right)) if left.len() == right.len() => {
            budget.spend_scan(left.len())?;
            left == right
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            all(left.iter().zip(right.iter()), |(left, right)| are_equal(left, right, budget))?
        }
        (Value::Object(members), Value::Object(others)) if members.len() == others.len() => {
            all(members.iter(), |(name, value)| {
                budget.spend_scan(name.len() + right.scanned_bytes())?;
                others.get(name).map_or(Ok(false), |other| are_equal(value, other, budget))
            })?
        }
        _ => false,
    })
}

fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Verdict) -> Verdict {
    items.into_iter().map(test).find(|verdict| *verdict != Ok(false)).unwrap_or(Ok(false))
}

fn all<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Verdict) -> Verdict {
    items.into_iter().map(test).find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))
}
