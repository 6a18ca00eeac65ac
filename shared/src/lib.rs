//! What Ruvio's processes must agree on. Nothing here knows a command or the keyspace.

pub mod board;
pub mod control;
pub mod data_dir;
pub mod disk;
pub mod link;
pub mod logging;
pub mod pasted;
pub mod settings;
pub mod sys;
pub mod tls;

pub use ruvio_protocol::{resp, slot};
