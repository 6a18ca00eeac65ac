//! One shard of a Ruvio server.

mod commands;
mod glob;
mod keyspace;
mod long_double;
mod store;
