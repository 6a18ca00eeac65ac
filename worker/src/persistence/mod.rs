//! Keeps a shard's data on disk: a checkpoint, and the log of what has changed since.
//!
//! Nothing here knows a command or a socket. Files go through `ruvio_shared::disk` and slow work
//! through [`Helpers`], so a test can cut the power between any two steps.

mod background;
pub(crate) mod checkpoint_file;
mod checkpoints;
mod log;
pub(crate) mod recovery;
mod storage;
#[cfg(test)]
mod tests;
pub(crate) mod wal;

pub(crate) use background::{Background, Helpers};
pub(crate) use log::Refusal;
pub(crate) use storage::{Loaded, Storage};
pub(crate) use wal::Fault;
