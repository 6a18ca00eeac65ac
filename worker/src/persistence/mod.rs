//! Keeps a shard's data on disk.

mod background;
mod checkpoint_file;
mod wal;
