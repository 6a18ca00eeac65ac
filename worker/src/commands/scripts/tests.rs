//! Scripts on one shard: their limits, their cache, and undo.
