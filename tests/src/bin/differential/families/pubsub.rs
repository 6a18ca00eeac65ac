//! What Pub/Sub answers while nobody is subscribed.

use super::Family;
use crate::generator::Step;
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
        (2, "PUBSUB (CHANNELS | SHARDCHANNELS) [<pattern> [<pattern>]]"),
        (2, "PUBSUB (NUMSUB | SHARDNUMSUB) [<text> [<text>]]"),
        (1, "PUBSUB (NUMPAT | HELP)"),
    ],
    judges: &[("PUBSUB HELP", same_type)],
    breaks_redis: leaves_several_channels,
    ..Family::EMPTY
};

/// Each channel gets a reply of its own, and the runner reads one a command.
fn leaves_several_channels(step: &Step) -> bool {
    step.name().ends_with("UNSUBSCRIBE") && step.words.len() > 2
}
