//! One shard of a Ruvio server.

mod commands;
mod keyspace;
mod store;
