//! Keeps a shard's data on disk.

mod background;
