//! Works out all the edits of a write before the first is made, so that a refusal leaves no trace.

use super::budget::Budget;
use super::errors::{NO_KEY, no_path_or, not_json};
use super::path::{Matches, Path, Place};
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Batch, Change, Json, Value};

pub(super) struct Plan<'b> {
    pub(super) budget: &'b mut Budget,
    pub(super) batch: Batch,
}

impl<'b> Plan<'b> {
    #[inline]
    pub(super) fn new(budget: &'b mut Budget) -> Self {
        Self { budget, batch: Batch::default() }
    }

    #[inline]
    pub(super) fn add(&mut self, change: Change) -> Outcome {
        let bytes = self.batch.add(change);
        self.count_if_repeated(bytes)
    }

    /// Counts bytes that come with the edit last added.
    #[inline]
    pub(super) fn count_if_repeated(&mut self, bytes: usize) -> Outcome {
        if self.batch.len() > 1 { self.budget.spend_edit(bytes) } else { Ok(()) }
    }
}

/// Makes the edits that `work` plans from the document's root, which is `None` for a missing key.
/// Each edit's location is one in the document as `work` sees it.
#[inline]
pub(super) fn rewrite<R>(
    db: &mut Keyspace,
    key: &[u8],
    budget: &mut Budget,
    work: impl FnOnce(Option<Value>, &mut Plan) -> Result<R, CommandError>,
) -> Result<R, CommandError> {
    let mut document = db.edit::<Json>(key).map_err(not_json)?;
    let mut plan = Plan::new(budget);
    let result = work(document.view().root(), &mut plan)?;
    plan.batch.order_backwards();
    document.make_all(plan.batch);
    Ok(result)
}

/// What an edit came to at each match: `None` where the value was of another type.
pub(super) type Results<T> = Matches<Option<T>>;

/// Plans an `edit` for each match of `path`, and makes them all.
#[inline]
pub(super) fn edit_each<T>(
    db: &mut Keyspace,
    key: &[u8],
    path: &Path,
    mut edit: impl FnMut(Place, &mut Plan) -> Result<Option<T>, CommandError>,
) -> Result<Results<T>, CommandError> {
    rewrite(db, key, &mut { Budget::FULL }, |root, plan| {
        let places = path.places(root.ok_or(NO_KEY)?, plan.budget)?;
        let plan_one = |place: Place| {
            plan.budget.spend_scan(place.value.scanned_bytes())?;
            edit(place, plan)
        };
        places.into_iter().map(plan_one).collect()
    })
}

/// Answers with each result, or for a legacy path with the last. If that has none, the error says
/// that the value is missing or `otherwise`.
#[inline]
pub(super) fn answer<T>(
    results: Results<T>,
    path: &Path,
    otherwise: &str,
    reply: &mut Reply,
    write: impl Fn(&mut Reply, T),
) -> Outcome {
    if path.is_legacy {
        let last = results.into_iter().flatten().last();
        return last.map(|last| write(reply, last)).ok_or_else(|| no_path_or(path, otherwise));
    }
    answer_all(results, reply, write);
    Ok(())
}

#[inline]
pub(super) fn answer_all<T>(results: Results<T>, reply: &mut Reply, write: impl Fn(&mut Reply, T)) {
    reply.array(results.len());
    for result in results {
        match result {
            Some(result) => write(reply, result),
            None => reply.null(),
        }
    }
}
