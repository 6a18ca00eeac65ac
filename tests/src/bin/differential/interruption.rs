//! Restarts Ruvio, or has it save, in the middle of a sequence. Redis runs on, so whatever
//! recovery loses or invents shows as a difference.

use fastrand::Rng;
use ruvio_tests::Ruvio;

use crate::generator::Step;
use crate::layout::Layout;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Interruption {
    KillWorker(usize),
    KillAll,
    Stop,
    Save,
    /// The sequence goes on while the checkpoint is written.
    BackgroundSave,
}

/// Interrupts after one step in `every`, on average. The commands stay as they are.
pub(crate) fn scatter(steps: &mut [Step], seed: u64, every: u32, layout: Layout) {
    if every == 0 {
        return;
    }
    let mut rng = Rng::with_seed(!seed);
    for step in steps {
        if rng.u32(..every) == 0 {
            step.ends_batch = true;
            step.interruption = Some(match rng.u8(..5) {
                0 => Interruption::KillWorker(rng.usize(..layout.shards())),
                1 => Interruption::KillAll,
                2 => Interruption::Stop,
                3 => Interruption::Save,
                _ => Interruption::BackgroundSave,
            });
        }
    }
}

impl Interruption {
    /// Returns once Ruvio serves again.
    pub(crate) fn inflict(self, ruvio: &mut Ruvio) {
        match self {
            Self::KillWorker(shard) => drop(ruvio.replace_worker(shard)),
            Self::KillAll => {
                ruvio.crash();
                ruvio.restart();
            }
            Self::Stop => ruvio.restart(),
            Self::Save => save(ruvio, "SAVE"),
            Self::BackgroundSave => save(ruvio, "BGSAVE"),
        }
    }

    pub(crate) fn ends_connections(self) -> bool {
        !matches!(self, Self::Save | Self::BackgroundSave)
    }
}

fn save(ruvio: &Ruvio, command: &str) {
    let reply = ruvio.client().run(command);
    let is_accepted = !reply.is_error() || reply.error().contains("already in progress");
    assert!(is_accepted, "{command} answered {reply}");
}
