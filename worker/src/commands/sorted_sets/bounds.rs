//! Reads the two ends of a range of members, and finds the ranks between them.

use std::ops::{Bound, Range};

use crate::commands::args::IndexRange;
use crate::commands::prelude::*;
use crate::keyspace::types::View;
use crate::keyspace::types::sorted_set::{Cut, SortedSet};
use crate::long_double::parse_double;

const BAD_SCORE: CommandError = CommandError::new("ERR min or max is not a float");
const BAD_NAME: CommandError = CommandError::new("ERR min or max not valid string range item");

/// What the ends of a range are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum By {
    Rank,
    Score,
    Name,
}

pub(super) enum Bounds<'a> {
    Ranks { indexes: IndexRange, is_reversed: bool },
    Scores(Bound<f64>, Bound<f64>),
    Names(Cut<'a>, Cut<'a>),
}

impl<'a> Bounds<'a> {
    /// Reads the first two of `args`, which begin with the higher end if `is_reversed`.
    #[inline]
    pub(super) fn read(
        mut args: Args<'a>,
        by: By,
        is_reversed: bool,
    ) -> Result<Self, CommandError> {
        if by == By::Rank {
            return Ok(Self::Ranks { indexes: args.index_range()?, is_reversed });
        }
        let (first, second) = (args.bytes()?, args.bytes()?);
        let (min, max) = if is_reversed { (second, first) } else { (first, second) };
        Ok(match by {
            By::Score => Self::Scores(score(min)?, score(max)?),
            _ => {
                Self::Names(cut(min, Cut::Before, Cut::After)?, cut(max, Cut::After, Cut::Before)?)
            }
        })
    }

    #[inline]
    pub(super) fn ranks(self, set: View<SortedSet>) -> Range<usize> {
        match self {
            Self::Ranks { indexes, is_reversed } => {
                part(0..set.len(), indexes.within(set.len()), is_reversed)
            }
            Self::Scores(min, max) => set.ranks_by_score((min, max)),
            Self::Names(from, to) => set.ranks_by_name(from, to),
        }
    }
}

/// Those of `ranks` at these `indexes`, which count from its end if `is_reversed`.
#[inline]
pub(super) fn part(ranks: Range<usize>, indexes: Range<usize>, is_reversed: bool) -> Range<usize> {
    let (start, end) = (indexes.start.min(ranks.len()), indexes.end.min(ranks.len()));
    match is_reversed {
        false => ranks.start + start..ranks.start + end,
        true => ranks.end - end..ranks.end - start,
    }
}

/// Unlike a member's score, a bound may be empty, start with spaces, or lie beyond a double's range.
#[inline]
fn score(text: &[u8]) -> Result<Bound<f64>, CommandError> {
    let read = |text: &[u8]| {
        let number = text.trim_ascii_start();
        let decimal =
            || str::from_utf8(number).ok()?.parse().ok().filter(|read: &f64| !read.is_nan());
        if text.is_empty() { Some(0.0) } else { decimal().or_else(|| parse_double(number)) }
    };
    match text {
        [b'(', text @ ..] => read(text).map(Bound::Excluded),
        _ => read(text).map(Bound::Included),
    }
    .ok_or(BAD_SCORE)
}

fn cut<'a>(
    text: &'a [u8],
    including: fn(&'a [u8]) -> Cut<'a>,
    excluding: fn(&'a [u8]) -> Cut<'a>,
) -> Result<Cut<'a>, CommandError> {
    match text {
        b"-" => Ok(Cut::Start),
        b"+" => Ok(Cut::End),
        [b'[', name @ ..] => Ok(including(name)),
        [b'(', name @ ..] => Ok(excluding(name)),
        _ => Err(BAD_NAME),
    }
}
