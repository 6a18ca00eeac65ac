//! The measurements, a module and a table each.

pub(crate) mod bullmq;
pub(crate) mod checkpoint;
pub(crate) mod csharp;
pub(crate) mod eviction;
pub(crate) mod idle;
pub(crate) mod import;
pub(crate) mod memory;
pub(crate) mod recovery;
pub(crate) mod release;
pub(crate) mod replication;
pub(crate) mod restart;
pub(crate) mod rust_client;
pub(crate) mod speed;
pub(crate) mod stall;
