//! Client-side caching: tells clients when what they have read goes out of date.
//!
//! A key's owner knows only who has read it, and sends an [`Invalidation`] down the path of that
//! client's replies, so none overtakes the reply that it outdates. The client's own shard knows its
//! options and protocol, and decides at the end of that path what is sent and to whom.

mod delivery;
pub(super) mod options;
mod owner;
mod table;

pub(crate) use delivery::Invalidation;
pub(crate) use options::Tracker;
pub(crate) use owner::Tracking;
