//! Waits for a condition, so that no test needs a fixed sleep.

use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take before we call it hung. Generous, for loaded machines.
pub const PATIENCE: Duration = Duration::from_secs(30);

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Polls until `condition` holds. `what` completes "timed out waiting until …".
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `probe` finds something, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(found) => found,
        None => panic!("timed out waiting until {what}"),
    }
}

pub(crate) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        let is_last_try = Instant::now() >= deadline;
        let found = probe();
        if found.is_some() || is_last_try {
            return found;
        }
        thread::sleep(POLL_INTERVAL);
    }
}
