//! What Pub/Sub answers while nobody is subscribed.

use super::Family;
use crate::judge::same_type;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "pubsub",
    commands: &[
        (4, "PUBLISH <text> <value>"),
        (4, "SPUBLISH <key> <value>"),
        (2, "UNSUBSCRIBE [<text>]"),
        (2, "PUNSUBSCRIBE [<pattern>]"),
        (2, "SUNSUBSCRIBE [<key>]"),
        (2, "PUBSUB (CHANNELS | SHARDCHANNELS) [<pattern>]"),
        (2, "PUBSUB (NUMSUB | SHARDNUMSUB) [<text> [<text>]]"),
        (1, "PUBSUB (NUMPAT | HELP)"),
    ],
    judges: &[("PUBSUB HELP", same_type)],
    ..Family::EMPTY
};
