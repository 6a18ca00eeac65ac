//! Counts what the running script has used, and stops it at a limit.
//!
//! Invariant: once a script is stopped, every later check fails too. The clock is first read when
//! the script has done some work or is about to do much, so a short script never reads it.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::{Duration, Instant};

use mlua::ffi;
use ruvio_shared::settings::Settings;

use super::stack::Stack;

pub(super) const MAX_HEAP_BYTES: usize = 128 << 20;

/// The work, in instructions, between two looks at the clock.
pub(super) const CLOCK_INTERVAL: usize = 1000;
/// The instructions between two calls of the hook, with a small heap and with a full one.
const LONGEST_HOOK_INTERVAL: usize = 100;
const SHORTEST_HOOK_INTERVAL: usize = 10;
/// The least growth of the heap that is worth a full collection.
const MIN_GARBAGE_KIB: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) calls: u64,
    pub(crate) instructions: u64,
    pub(crate) time_ms: u64,
    pub(crate) reply_bytes: usize,
}

impl From<&Settings> for Limits {
    #[inline]
    fn from(Settings { scripts, requests, .. }: &Settings) -> Self {
        Self {
            calls: scripts.max_calls,
            instructions: scripts.max_instructions,
            time_ms: scripts.max_time_ms,
            reply_bytes: requests.max_output_buffer_bytes,
        }
    }
}

/// What has stopped a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stop {
    #[error("made more calls than scripts.max_calls")]
    Calls,
    #[error("ran more instructions than scripts.max_instructions")]
    Instructions,
    #[error("ran longer than scripts.max_time_ms")]
    Time,
    #[error("needed more than the 128 MiB of memory that Lua has")]
    Memory,
    #[error("returned more than max_output_buffer_bytes")]
    Reply,
    #[error("wrote more than the log can take")]
    Log,
    #[error("took more than 512 MiB for its writes, its messages and their undo")]
    Growth,
}

struct Budget {
    calls: Cell<u64>,
    instructions: Cell<u64>,
    time_ms: Cell<u64>,
    started_at: Cell<Option<Instant>>,
    /// The work that is left before the next look at the clock.
    until_clock: Cell<usize>,
    collect_at_kib: Cell<usize>,
    stop: Cell<Option<Stop>>,
}

thread_local! {
    /// Lua gives its hook no context, and a thread runs one script at a time.
    static BUDGET: Budget = const {
        Budget {
            calls: Cell::new(0),
            instructions: Cell::new(0),
            time_ms: Cell::new(0),
            started_at: Cell::new(None),
            until_clock: Cell::new(0),
            collect_at_kib: Cell::new(0),
            stop: Cell::new(None),
        }
    };
}

/// Starts the count for a script that is about to run on `stack`.
#[inline]
pub(super) fn begin(stack: Stack, limits: &Limits) {
    BUDGET.with(|budget| {
        budget.calls.set(limits.calls);
        budget.instructions.set(limits.instructions);
        budget.time_ms.set(limits.time_ms);
        budget.started_at.set(None);
        budget.until_clock.set(CLOCK_INTERVAL);
        budget.collect_at_kib.set(MAX_HEAP_BYTES >> 11);
        budget.stop.set(None);
    });
    stack.set_hook(hook, limits.instructions.min(LONGEST_HOOK_INTERVAL as u64) as c_int);
}

/// Stops the script, unless something else already has.
#[cold]
pub(super) fn stop(cause: Stop) -> Stop {
    BUDGET.with(|budget| {
        let first = budget.stop.get().unwrap_or(cause);
        budget.stop.set(Some(first));
        first
    })
}

#[inline]
pub(super) fn check() -> Result<(), Stop> {
    BUDGET.with(|budget| budget.stop.get()).map_or(Ok(()), Err)
}

#[inline]
pub(super) fn count_call() -> Result<(), Stop> {
    BUDGET.with(|budget| take(&budget.calls, 1, Stop::Calls))?;
    check()
}

/// Counts instructions, or native work that is worth so many.
#[inline]
pub(super) fn count_instructions(count: usize) -> Result<(), Stop> {
    BUDGET.with(|budget| take(&budget.instructions, count as u64, Stop::Instructions))?;
    pass_time(count)
}

/// Notes work that takes about as long as `instructions`, and counts only as time.
#[inline]
pub(super) fn pass_time(instructions: usize) -> Result<(), Stop> {
    BUDGET.with(|budget| match budget.until_clock.get().saturating_sub(instructions) {
        0 => budget.look_at_clock(),
        left => budget.until_clock.set(left),
    });
    check()
}

/// Must come before work that can take long, so that the time is counted from its start.
pub(crate) fn expect_slow_work() -> Result<(), Stop> {
    pass_time(CLOCK_INTERVAL)
}

#[inline]
fn take(left: &Cell<u64>, count: u64, cause: Stop) -> Result<(), Stop> {
    left.set(left.get().checked_sub(count).ok_or_else(|| stop(cause))?);
    Ok(())
}

impl Budget {
    fn look_at_clock(&self) {
        let now = Instant::now();
        let started_at = self.started_at.get().unwrap_or(now);
        self.started_at.set(Some(started_at));
        self.until_clock.set(CLOCK_INTERVAL);
        if now - started_at > Duration::from_millis(self.time_ms.get()) {
            stop(Stop::Time);
        }
    }
}

/// Raises if the script has been stopped. What is raised does not matter, and must need no memory.
#[inline]
pub(super) fn enforce<T>(stack: Stack, checked: Result<T, Stop>) -> T {
    checked.unwrap_or_else(|_| {
        stack.push_nil();
        stack.raise()
    })
}

unsafe extern "C-unwind" fn hook(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls a hook with the running thread.
    let stack = unsafe { Stack::new(state) };
    let (count, heap_kib) = (stack.hook_interval() as usize, stack.heap_kib());
    // One instruction can copy a whole string, so with a large heap the clock is read more often.
    let heap_mib = heap_kib >> 10;
    let usual =
        (CLOCK_INTERVAL / heap_mib.max(1)).clamp(SHORTEST_HOOK_INTERVAL, LONGEST_HOOK_INTERVAL);
    // A long string cuts the interval to one. It doubles from there, with a look at the clock each
    // time, so slow instructions overrun by about as long as they have already run.
    let work = if count < usual { CLOCK_INTERVAL } else { count * heap_mib };
    enforce(stack, count_instructions(count).and_then(|()| pass_time(work)));
    stack.set_hook(hook, usual.min(2 * count) as c_int);

    // Lua 5.1 does not collect when an allocation fails, so garbage must not get near the cap.
    if heap_kib > BUDGET.with(|budget| budget.collect_at_kib.get()) {
        stack.collect_garbage();
        let live_kib = stack.heap_kib();
        let room_kib = ((MAX_HEAP_BYTES >> 10).saturating_sub(live_kib) / 2).max(MIN_GARBAGE_KIB);
        BUDGET.with(|budget| budget.collect_at_kib.set(live_kib + room_kib));
    }
}

impl From<Stop> for mlua::Error {
    fn from(stop: Stop) -> Self {
        Self::runtime(stop)
    }
}
