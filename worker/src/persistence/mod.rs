//! Keeps a shard's data on disk.

pub(crate) mod background;
pub(crate) mod checkpoint_file;
pub(crate) mod recovery;
pub(crate) mod wal;
