//! The only place where a worker asks for the time of day.

use std::time::{Duration, SystemTime};

/// Milliseconds since 1970.
pub(crate) type UnixMs = u64;

#[inline]
pub(crate) fn now() -> UnixMs {
    let since_epoch = since_epoch();
    since_epoch.as_secs() * 1000 + u64::from(since_epoch.subsec_millis())
}

#[inline]
pub(crate) fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
