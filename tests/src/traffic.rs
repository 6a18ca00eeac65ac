//! Keeps clients at work, on threads of their own, while a server is killed and restarted.
//!
//! When one of them fails, all end, so a panic never leaves a thread to be waited for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::{Client, eventually, wait_for};

#[derive(Default)]
pub struct Traffic {
    is_over: AtomicBool,
    batches: AtomicUsize,
}

/// Ends the traffic when it is dropped, even by a panic.
pub struct Ending<'a>(&'a Traffic);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

impl Traffic {
    pub fn ending(&self) -> Ending<'_> {
        Ending(self)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Takes `step` again and again until the traffic is over.
    pub fn keep(&self, mut step: impl FnMut()) {
        let _ending = self.ending();
        while !self.is_over() {
            step();
        }
    }

    /// The same for a client of `port`, which connects anew whenever `step` fails.
    pub fn repeat(&self, port: u16, mut step: impl FnMut(&mut Client) -> Option<()>) {
        self.keep(|| {
            let client = wait_for("the port is open", || {
                if self.is_over() { Some(None) } else { Client::try_connect(port).ok().map(Some) }
            });
            let Some(mut client) = client else { return };
            while !self.is_over() && step(&mut client).is_some() {}
        });
    }

    pub fn count_batch(&self) {
        self.batches.fetch_add(1, Relaxed);
    }

    /// Waits until `count` more batches have been counted.
    #[track_caller]
    pub fn await_batches(&self, count: usize) {
        let wanted = self.batches.load(Relaxed) + count;
        eventually("the writers go on", || {
            assert!(!self.is_over(), "a client failed");
            self.batches.load(Relaxed) >= wanted
        });
    }
}
