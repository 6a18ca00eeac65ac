//! What the supervisor and a worker say to each other over their control socket.
//!
//! Both ends are always the same build, so the messages carry no version.

mod change;
mod channel;

use serde::{Deserialize, Serialize};

pub use self::change::{Change, Namespace, Update};
pub use self::channel::Channel;
use crate::data_dir::Published;
use crate::settings::Settings;
use crate::slot::ShardId;
use crate::tls::Credentials;

/// A worker's exit code when a restart cannot mend what ended it (`EX_CONFIG` in sysexits).
pub const EXIT_FATAL: u8 = 78;

/// A worker's end of its control socket.
pub type WorkerChannel = Channel<ToSupervisor, ToWorker>;

/// The supervisor's end of one worker's control socket.
pub type SupervisorChannel = Channel<ToWorker, ToSupervisor>;

/// All that a worker needs to begin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub shard: ShardId,
    pub settings: Settings,
    /// What makes the users as they are now.
    pub users: Vec<Change>,
    /// The name of the board's segment.
    pub board: String,
    /// Where to pin the loop thread.
    pub core: Option<usize>,
    /// Forty hexadecimal digits that name this run of the server.
    pub run_id: String,
    /// Random, and the same for as long as the data lives.
    pub hash_seed: u64,
    pub supervisor_pid: u32,
    /// The paths of the program and of its config file, for people to read. Empty if there is none.
    pub executable: String,
    pub config_file: String,
    /// When the supervisor started, since the Unix epoch.
    pub started_at_ms: u64,
    /// The TLS files as they were when last found sound.
    pub tls: Option<Credentials>,
}

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// Always the first message. Carries a shard's listening socket, which is non-blocking.
    Start(Box<Start>),
    /// Always the second. The worker may change its files and serve, once it has recovered.
    Proceed,
    /// Carries a non-blocking socket to `peer`, which replaces any earlier link to it.
    Link { peer: ShardId },
    /// Carries the socket, which blocks, on which a primary's shard listens for replicas.
    Replicas,
    /// Take a checkpoint that begins after this message. Rounds count up from 1.
    Checkpoint { round: u64 },
    /// CURRENT durably names the checkpoint at `sequence`, so the files before it may go.
    Published { sequence: u64 },
    /// CURRENT may name either this checkpoint or the one before, so the files of both must stay.
    PublishFailed { sequence: u64 },
    /// Answers the `Save` with this ticket.
    Saved { ticket: u64, succeeded: bool },
    /// Brings the state of the whole server to `generation`. An update comes back to the worker
    /// that shared it, with its ticket.
    Relayed { generation: u64, ticket: Option<u64>, updates: Vec<Update> },
    /// No worker serves any more without the updates up to `ticket`. A lone worker is not told.
    Settled { ticket: u64 },
    /// The TLS files have changed, and new clients get these.
    Tls(Box<Credentials>),
    /// Finish up and exit, after a final checkpoint has been published if `save` is set.
    Shutdown { save: bool },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToSupervisor {
    /// The shard's files have been read and found sound, and none has been changed.
    Recovered,
    /// The worker serves clients from now on.
    Ready,
    /// Asks for a round: a checkpoint of every shard. SAVE has a ticket and BGSAVE has none.
    Save { ticket: Option<u64> },
    /// A checkpoint's file is durable. `round` is the latest that was asked before the checkpoint
    /// began, or 0. Each gets a `Published` or a `PublishFailed`, in order.
    Checkpointed { round: u64, checkpoint: Published },
    /// A checkpoint was given up. `round` is as in `Checkpointed`.
    CheckpointFailed { round: u64 },
    /// The worker has changed the state of the whole server. Tickets count up from 1, and 0 is for
    /// what it has recovered.
    Share { ticket: u64, update: Update },
    /// The worker has applied what was relayed up to `generation`.
    Applied { generation: u64 },
    /// A client sent SHUTDOWN.
    Shutdown { save: bool },
}
