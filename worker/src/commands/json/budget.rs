//! Bounds what one command may do, since a short path can match more than any machine could list.

use crate::commands::CommandError;

const MAX_STEPS: usize = 10_000_000;
/// Passing or comparing this many bytes takes about as long as looking at one value.
const BYTES_PER_STEP: usize = 16;
const MAX_MATCHES: usize = 1_000_000;
const MAX_REPEATED_BYTES: usize = 16 << 20;
/// What an edit counts as besides its bytes, so that tiny ones are bounded too.
const BYTES_PER_EDIT: usize = 32;

const TOO_MANY_STEPS: CommandError =
    CommandError::new("ERR JSON path takes more than 10000000 steps");
const TOO_MANY_MATCHES: CommandError =
    CommandError::new("ERR JSON path matches more than 1000000 values");
const TOO_MANY_BYTES: CommandError =
    CommandError::new("ERR JSON edits of several values come to more than 16 MiB");

/// What a command has left, over all its keys and paths.
pub(super) struct Budget {
    steps: usize,
    matches: usize,
    repeated_bytes: usize,
}

impl Budget {
    pub(super) const FULL: Self =
        Self { steps: MAX_STEPS, matches: MAX_MATCHES, repeated_bytes: MAX_REPEATED_BYTES };

    #[inline]
    pub(super) fn spend_steps(&mut self, steps: usize) -> Result<(), CommandError> {
        spend(&mut self.steps, steps, || TOO_MANY_STEPS)
    }

    /// One step, which passes `bytes`.
    #[inline]
    pub(super) fn spend_scan(&mut self, bytes: usize) -> Result<(), CommandError> {
        self.spend_steps(1 + bytes / BYTES_PER_STEP)
    }

    #[inline]
    pub(super) fn spend_match(&mut self) -> Result<(), CommandError> {
        spend(&mut self.matches, 1, || TOO_MANY_MATCHES)
    }

    /// An edit beyond a path's first, which the size of the request does not bound.
    pub(super) fn spend_edit(&mut self, bytes: usize) -> Result<(), CommandError> {
        spend(&mut self.repeated_bytes, bytes + BYTES_PER_EDIT, || TOO_MANY_BYTES)
    }
}

#[inline]
fn spend(left: &mut usize, amount: usize, error: fn() -> CommandError) -> Result<(), CommandError> {
    *left = left.checked_sub(amount).ok_or_else(error)?;
    Ok(())
}
