//! What Pub/Sub answers while nobody is subscribed.

use super::Family;
use crate::judge::same_type;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "pubsub",
    commands: &[
        (4, "PUBLISH <text> <value>"),
        (4, "SPUBLISH <key> <value>"),
        // A stray argument may be added, and two would get two replies.
        (2, "UNSUBSCRIBE"),
        (2, "PUNSUBSCRIBE"),
        (2, "SUNSUBSCRIBE"),
        (2, "PUBSUB (CHANNELS | SHARDCHANNELS) [<pattern> [<pattern>]]"),
        (2, "PUBSUB (NUMSUB | SHARDNUMSUB) [<text> [<text>]]"),
        (1, "PUBSUB (NUMPAT | HELP)"),
    ],
    judges: &[("PUBSUB HELP", same_type)],
    ..Family::EMPTY
};
