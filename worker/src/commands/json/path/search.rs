//! Follows a path through a document, depth first.
//!
//! Invariant: each call goes one level down the document or one filter into the path, so the stack
//! is bounded, and none does more than the budget was charged for.

use super::filter::Pattern;
use super::{Budget, Segment, Selector, Slice};
use crate::commands::Outcome;
use crate::keyspace::types::json::{Elements, Step, Value};

/// The steps that led to a value, last first. They live on the stack, and cost nothing unless packed.
#[derive(Clone, Copy)]
pub(super) struct Trail<'t>(Option<&'t (Trail<'t>, Step<'t>)>);

impl Trail<'_> {
    pub(super) const ROOT: Self = Self(None);

    pub(super) fn pack(self, location: &mut Vec<u8>) {
        if let Some((before, step)) = self.0 {
            before.pack(location);
            step.pack(location);
        }
    }
}

/// Is told of each match.
pub(super) type Found<'f, 'v> = dyn FnMut(Value<'v>, Trail, &mut Budget) -> Outcome + 'f;

pub(super) struct Search<'b, 'v> {
    pub(super) root: Value<'v>,
    pub(super) budget: &'b mut Budget,
    pub(super) patterns: Vec<Pattern>,
}

impl<'b, 'v> Search<'b, 'v> {
    pub(super) fn new(root: Value<'v>, budget: &'b mut Budget) -> Self {
        Self { root, budget, patterns: Vec::new() }
    }

    pub(super) fn follow(
        &mut self,
        segments: &[Segment],
        value: Value<'v>,
        trail: Trail,
        found: &mut Found<'_, 'v>,
    ) -> Outcome {
        let Some((segment, rest)) = segments.split_first() else {
            return found(value, trail, self.budget);
        };
        if !matches!(value, Value::Array(_) | Value::Object(_)) {
            return Ok(());
        }
        self.select(&segment.selector, value, &mut |search, step, child| {
            search.follow(rest, child, Trail(Some(&(trail, step))), found)
        })?;
        if segment.descends {
            self.each_child(value, |search, step, child| {
                search.follow(segments, child, Trail(Some(&(trail, step))), found)
            })?;
        }
        Ok(())
    }

    /// Visits the children of `value` that `selector` picks.
    #[inline]
    fn select(
        &mut self,
        selector: &Selector,
        value: Value<'v>,
        visit: &mut impl FnMut(&mut Self, Step, Value<'v>) -> Outcome,
    ) -> Outcome {
        self.budget.spend_scan(value.scanned_bytes())?;
        let step = match (selector, value) {
            (Selector::Name(name), _) => {
                self.budget.spend_scan(name.len())?;
                Step::Name(name.as_bytes())
            }
            (&Selector::Index(index), Value::Array(elements)) => {
                let base = if index < 0 { elements.len() } else { 0 };
                let Some(index) = base.checked_add_signed(index as isize) else { return Ok(()) };
                Step::Index(index)
            }
            (Selector::Slice(slice), Value::Array(elements)) => {
                return self.slice(slice, elements, visit);
            }
            (Selector::Index(_) | Selector::Slice(_), _) => return Ok(()),
            (Selector::All, _) => return self.each_child(value, visit),
            (Selector::Filter(filter), _) => {
                return self.each_child(value, |search, step, child| {
                    if search.passes(filter, child)? { visit(search, step, child) } else { Ok(()) }
                });
            }
            (Selector::Union(selectors), _) => {
                return selectors.iter().try_for_each(|one| self.select(one, value, visit));
            }
        };
        value.child(step).map_or(Ok(()), |child| visit(self, step, child))
    }

    fn each_child(
        &mut self,
        value: Value<'v>,
        mut visit: impl FnMut(&mut Self, Step, Value<'v>) -> Outcome,
    ) -> Outcome {
        let mut visit = |step, child| {
            self.budget.spend_steps(1)?;
            visit(self, step, child)
        };
        match value {
            Value::Array(all) => {
                all.iter().enumerate().try_for_each(|(at, child)| visit(Step::Index(at), child))
            }
            Value::Object(all) => {
                all.iter().try_for_each(|(name, child)| visit(Step::Name(name), child))
            }
            _ => Ok(()),
        }
    }

    fn slice(
        &mut self,
        &Slice { start, end, step }: &Slice,
        elements: Elements<'v>,
        visit: &mut impl FnMut(&mut Self, Step, Value<'v>) -> Outcome,
    ) -> Outcome {
        let len = elements.len() as i64;
        // Going backwards, a slice starts and ends just after the elements that it names.
        let bound = |index: i64| {
            let index = if index < 0 { index + len } else { index };
            index.saturating_add((step < 0).into()).clamp(0, len) as usize
        };
        let (low, high) = if step < 0 { (end, start) } else { (start, end) };
        let indexes = low.map_or(0, bound)..high.map_or(len as usize, bound);
        self.budget.spend_steps(indexes.len())?;
        let (low, stride) = (indexes.start, step.unsigned_abs() as usize);
        match step {
            0 => Ok(()),
            1.. => (indexes.zip(elements.iter_from(low)).step_by(stride))
                .try_for_each(|(index, child)| visit(self, Step::Index(index), child)),
            ..0 => indexes.rev().step_by(stride).try_for_each(|index| {
                self.budget.spend_scan(Value::Array(elements).scanned_bytes())?;
                visit(self, Step::Index(index), elements.get(index).expect("it is in range"))
            }),
        }
    }
}
