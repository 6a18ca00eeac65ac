//! Counts the hardships that a server has met. A soak in which one never came proves too little.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Kill,
    Stop,
    Eviction,
    Checkpoint,
    FirstLogTrimmed,
    ReaderCutOff,
    SubscriberCutOff,
    MonitorCutOff,
    VanishedClient,
}

const ALL: [Event; 9] = {
    use Event::*;
    [
        Kill,
        Stop,
        Eviction,
        Checkpoint,
        FirstLogTrimmed,
        ReaderCutOff,
        SubscriberCutOff,
        MonitorCutOff,
        VanishedClient,
    ]
};

#[derive(Default)]
pub(crate) struct Events(Mutex<BTreeMap<Event, u64>>);

impl Events {
    fn counts(&self) -> MutexGuard<'_, BTreeMap<Event, u64>> {
        self.0.lock().expect("counting does not panic")
    }

    pub(crate) fn note(&self, event: Event) {
        *self.counts().entry(event).or_default() += 1;
    }

    pub(crate) fn set(&self, event: Event, count: u64) {
        self.counts().insert(event, count);
    }

    pub(crate) fn count(&self, event: Event) -> u64 {
        self.counts().get(&event).copied().unwrap_or(0)
    }

    pub(crate) fn missing(&self) -> impl Iterator<Item = Event> {
        ALL.into_iter().filter(|&event| self.count(event) == 0)
    }
}

impl fmt::Display for Events {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.counts())
    }
}
