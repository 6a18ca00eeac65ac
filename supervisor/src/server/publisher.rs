//! Publishes checkpoints on a thread, so that the supervisor's loop never waits for the disk.
//!
//! Invariant: every report comes back with its outcome, in the order of submission. The thread owns
//! LOCK, so that nobody else can take it while CURRENT may still change.

use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, iter, thread};

use mio::Waker;
use ruvio_shared::data_dir::Published;
use ruvio_shared::slot::ShardId;

use super::now_ms;
use super::storage::Storage;

/// A checkpoint whose file is durable.
pub(super) struct Report {
    pub(super) shard: ShardId,
    pub(super) round: u64,
    pub(super) checkpoint: Published,
}

pub(super) struct Outcome {
    pub(super) report: Report,
    pub(super) is_published: bool,
}

/// Its queues hold about one report a shard, since a worker waits for each outcome.
pub(super) struct Publisher {
    reports: Sender<Report>,
    outcomes: Receiver<Outcome>,
}

impl Publisher {
    /// `waker` is woken whenever there are outcomes.
    pub(super) fn start(storage: Storage, waker: Waker) -> io::Result<Self> {
        let ((reports, inbox), (outbox, outcomes)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().name("ruvio-publish".to_owned()).spawn(move || {
            while let Ok(first) = inbox.recv() {
                let batch: Vec<_> = iter::once(first).chain(inbox.try_iter()).collect();
                let is_published = publish(&storage, &batch);
                for report in batch {
                    // The loop stops listening only when the server exits.
                    let _ = outbox.send(Outcome { report, is_published });
                }
                waker.wake().expect("an eventfd that we hold open can be written");
            }
        })?;
        Ok(Self { reports, outcomes })
    }

    pub(super) fn submit(&self, report: Report) {
        self.reports.send(report).expect("the thread runs for as long as it can be sent reports");
    }

    pub(super) fn next_outcome(&self) -> Option<Outcome> {
        self.outcomes.try_recv().ok()
    }
}

fn publish(storage: &Storage, batch: &[Report]) -> bool {
    let checkpoints: Vec<_> =
        batch.iter().map(|report| (report.shard, report.checkpoint)).collect();
    let published = storage.publish(&checkpoints, now_ms());
    published.inspect_err(|error| log::error!("cannot publish a checkpoint: {error:#}")).is_ok()
}
