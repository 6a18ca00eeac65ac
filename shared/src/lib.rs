//! What Ruvio's processes must agree on. Nothing here knows a command or the keyspace.

pub mod board;
pub mod control;
pub mod data_dir;
pub mod disk;
pub mod link;
pub mod logging;
pub mod resp;
pub mod settings;
pub mod slot;
pub mod sys;
pub mod tls;
