//! One shard of a Ruvio server.
