//! What Ruvio's processes must agree on. Nothing here knows a command or the keyspace.

pub mod settings;
pub mod slot;
