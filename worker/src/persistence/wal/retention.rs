//! Decides which of the segments that a checkpoint covers are kept for those who read the log.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use ruvio_shared::settings::Persistence;

use super::lock;

/// What a hold says once it has been taken away.
const DROPPED: u64 = u64::MAX;

#[derive(Default)]
pub(crate) struct Retention {
    /// At least so much is kept, whether or not anyone reads it.
    window_bytes: u64,
    /// The most that one hold may keep, or 0 for no limit.
    max_held_bytes: u64,
    holds: Mutex<Vec<(Weak<AtomicU64>, Holder)>>,
    /// How many replicas' holds were taken away since the count was last taken.
    dropped: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Replica,
    Subscriber,
}

/// Keeps the log after some record, for as long as it lives and stays within its limit.
pub(crate) struct Hold(Arc<AtomicU64>);

impl Hold {
    pub(crate) fn move_to(&self, position: u64) {
        self.0.fetch_max(position, Relaxed);
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.0.load(Relaxed) == DROPPED
    }
}

impl Retention {
    pub(crate) fn new(settings: &Persistence) -> Self {
        Self {
            window_bytes: settings.cdc_retain_bytes as u64,
            max_held_bytes: settings.replica_retain_max_bytes as u64,
            ..Self::default()
        }
    }

    pub(crate) fn hold(&self, position: u64) -> Hold {
        self.add_hold(position, Holder::Replica)
    }

    pub(crate) fn hold_for_subscriber(&self, position: u64) -> Hold {
        self.add_hold(position, Holder::Subscriber)
    }

    fn add_hold(&self, position: u64, holder: Holder) -> Hold {
        let (hold, mut holds) = (Arc::new(AtomicU64::new(position)), lock(&self.holds));
        holds.retain(|(hold, _)| hold.strong_count() > 0);
        holds.push((Arc::downgrade(&hold), holder));
        Hold(hold)
    }

    pub(crate) fn take_dropped(&self) -> u64 {
        self.dropped.swap(0, Relaxed)
    }

    /// How many of the `covered` segments may go. Each is its last sequence and its size, oldest first.
    pub(super) fn count_needless(&self, covered: &[(u64, u64)]) -> usize {
        let bytes_from =
            |first: usize| covered[first..].iter().map(|(_, bytes)| bytes).sum::<u64>();
        let (mut needless, mut window_bytes) = (covered.len(), 0);
        while needless > 0 && window_bytes < self.window_bytes {
            needless -= 1;
            window_bytes += covered[needless].1;
        }
        let beyond_window = needless;
        for (hold, holder) in lock(&self.holds).iter() {
            let Some(hold) = hold.upgrade() else { continue };
            let passed = covered.partition_point(|&(last, _)| last <= hold.load(Relaxed));
            // Even a subscriber that keeps up is in some segment, so that one does not count.
            let counted = passed + usize::from(*holder == Holder::Subscriber);
            if passed < beyond_window && (1..bytes_from(counted)).contains(&self.max_held_bytes) {
                hold.store(DROPPED, Relaxed);
                self.dropped.fetch_add(u64::from(*holder == Holder::Replica), Relaxed);
                let who = if *holder == Holder::Replica { "replica" } else { "change stream" };
                log::warn!("a {who} lags by more than replica_retain_max_bytes; its log goes");
            } else {
                needless = needless.min(passed);
            }
        }
        needless
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COVERED: [(u64, u64); 4] = [(10, 100), (20, 100), (30, 100), (40, 100)];

    #[test]
    fn the_window_is_rounded_up_to_whole_segments() {
        for (window_bytes, needless) in [(0, 4), (1, 3), (100, 3), (101, 2), (900, 0)] {
            let retention = Retention { window_bytes, ..Retention::default() };
            assert_eq!(retention.count_needless(&COVERED), needless);
        }
    }

    #[test]
    fn a_hold_keeps_what_follows_it_until_that_is_too_much() {
        let retention = Retention { max_held_bytes: 200, ..Retention::default() };
        let (near, far) = (retention.hold(25), retention.hold(19));
        assert_eq!(retention.count_needless(&COVERED), 2);
        far.move_to(21);
        assert!(far.is_dropped() && !near.is_dropped());
        near.move_to(30);
        assert_eq!(retention.count_needless(&COVERED), 3);
        drop(near);
        assert_eq!((retention.count_needless(&COVERED), retention.take_dropped()), (4, 1));
    }

    #[test]
    fn a_subscriber_always_keeps_the_segment_it_is_in_and_is_no_dropped_replica() {
        let retention = Retention { max_held_bytes: 1, ..Retention::default() };
        let _holds = [39, 29].map(|position| retention.hold_for_subscriber(position));
        assert_eq!((retention.count_needless(&COVERED), retention.dropped.load(Relaxed)), (3, 0));
    }
}
