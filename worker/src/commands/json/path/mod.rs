//! JSONPath, in RedisJSON's dialect, and the legacy paths that it also takes.
//!
//! The JSONPath crates want a tree of `Vec`s to borrow from and put no bound on their work. This
//! one reads packed bytes in place, and spends a [`Budget`] on every step.

mod filter;
mod search;
mod syntax;

use std::borrow::Cow;

use filter::Filter;
pub(super) use filter::are_equal;
use search::{Search, Trail};
use smallvec::SmallVec;

use super::budget::Budget;
use crate::commands::CommandError;
use crate::keyspace::types::json::Value;

pub(super) struct Path<'a> {
    pub(super) text: &'a str,
    /// A legacy path does not start with `$`, and is answered with one value instead of a list.
    pub(super) is_legacy: bool,
    segments: SmallVec<[Segment<'a>; 4]>,
}

struct Segment<'a> {
    /// Whether it also selects from everything inside the value, as after `..`.
    descends: bool,
    selector: Selector<'a>,
}

enum Selector<'a> {
    Name(Cow<'a, str>),
    Index(i64),
    All,
    Slice(Box<Slice>),
    Filter(Box<Filter<'a>>),
    Union(Vec<Selector<'a>>),
}

struct Slice {
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
}

/// What a path found, in its order. Most find one thing.
pub(super) type Matches<T> = SmallVec<[T; 1]>;

/// A value with its location.
pub(super) struct Place<'a> {
    pub(super) value: Value<'a>,
    pub(super) at: Vec<u8>,
}

impl<'a> Path<'a> {
    /// The path of a command that may leave it out to mean the root.
    pub(super) fn parse_or_root(text: Option<&'a [u8]>) -> Result<Self, CommandError> {
        Self::parse(text.unwrap_or(b"."))
    }

    #[inline]
    pub(super) fn is_root(&self) -> bool {
        self.segments.is_empty()
    }

    /// The path as errors name it: always from `$`.
    pub(super) fn spelled_out(&self) -> String {
        match self.text {
            _ if !self.is_legacy => self.text.into(),
            "." => "$".into(),
            text => format!("$.{}", text.strip_prefix('.').unwrap_or(text)),
        }
    }

    #[inline]
    pub(super) fn values<'v>(
        &self,
        root: Value<'v>,
        budget: &mut Budget,
    ) -> Result<Matches<Value<'v>>, CommandError> {
        collect(&self.segments, root, budget, |value, _, _| Ok(value))
    }

    #[inline]
    pub(super) fn places<'v>(
        &self,
        root: Value<'v>,
        budget: &mut Budget,
    ) -> Result<Matches<Place<'v>>, CommandError> {
        collect(&self.segments, root, budget, place)
    }

    /// The places that are not inside another, each once.
    #[inline]
    pub(super) fn outermost_places<'v>(
        &self,
        root: Value<'v>,
        budget: &mut Budget,
    ) -> Result<Matches<Place<'v>>, CommandError> {
        let mut places = self.places(root, budget)?;
        places.sort_unstable_by(|left, right| left.at.cmp(&right.at));
        places.dedup_by(|inner, outer| inner.at.starts_with(&outer.at));
        Ok(places)
    }

    /// Whether it is made of single names and indexes, and so matches one value at most.
    pub(super) fn is_static(&self) -> bool {
        self.segments.iter().all(|Segment { descends, selector }| {
            !descends && matches!(selector, Selector::Name(_) | Selector::Index(_))
        })
    }

    /// The name that it ends with, if it does.
    pub(super) fn last_name(&self) -> Option<&[u8]> {
        match &self.segments.last()?.selector {
            Selector::Name(name) => Some(name.as_bytes()),
            _ => None,
        }
    }

    /// What a static path leads to without its last step.
    pub(super) fn parent<'v>(
        &self,
        root: Value<'v>,
        budget: &mut Budget,
    ) -> Result<Option<Place<'v>>, CommandError> {
        let Some((_, segments)) = self.segments.split_last() else { return Ok(None) };
        Ok(collect(segments, root, budget, place)?.pop())
    }
}

#[inline]
fn collect<'v, T>(
    segments: &[Segment],
    root: Value<'v>,
    budget: &mut Budget,
    keep: impl Fn(Value<'v>, Trail, &mut Budget) -> Result<T, CommandError>,
) -> Result<Matches<T>, CommandError> {
    let mut matches = Matches::new();
    Search::new(root, budget).follow(
        segments,
        root,
        Trail::ROOT,
        &mut |value, trail, budget| {
            budget.spend_match()?;
            matches.push(keep(value, trail, budget)?);
            Ok(())
        },
    )?;
    Ok(matches)
}

fn place<'v>(
    value: Value<'v>,
    trail: Trail,
    budget: &mut Budget,
) -> Result<Place<'v>, CommandError> {
    let mut at = Vec::with_capacity(32);
    trail.pack(&mut at);
    // A step for each byte, because these are kept: a long name is in the location of all below it.
    budget.spend_steps(at.len())?;
    Ok(Place { value, at })
}
