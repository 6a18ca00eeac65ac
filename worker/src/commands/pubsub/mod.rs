//! Pub/Sub. A subscription is kept where its client is connected, and messages travel to it.

mod audience;
mod delivery;
mod inspect;
mod subscribe;

pub(super) use audience::Audience;
pub(crate) use audience::Topic;
pub(super) use delivery::Reach;
pub(crate) use subscribe::Subscriptions;

use super::Flag;
use super::key_spec::KeySpec;
use super::prelude::*;

const JOINS: &[Flag] = &[DENYOOM, Flag::PUBSUB, NOSCRIPT, LOADING, STALE];
const LEAVES: &[Flag] = &[Flag::PUBSUB, NOSCRIPT, LOADING, STALE];
const SENDS: &[Flag] = &[Flag::PUBSUB, LOADING, STALE, FAST];
const ASKS: &[Flag] = &[Flag::PUBSUB, LOADING, STALE];
const CHANNELS: &[KeySpec] = &[keys(1, -1, 1, NAMES_CHANNEL)];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "pubsub", acl: Acl::empty(), commands: &[
    server_row("subscribe",    -2, JOINS,  subscribe::subscribe).doc("channel [channel ...]", "Listens to channels."),
    server_row("psubscribe",   -2, JOINS,  subscribe::psubscribe).doc("pattern [pattern ...]", "Listens to the channels that match."),
    server_row("ssubscribe",   -2, JOINS,  subscribe::ssubscribe).keys(CHANNELS).scope(Scope::Connection)
        .doc("shardchannel [shardchannel ...]", "Listens to shard channels."),
    server_row("unsubscribe",  -1, LEAVES, subscribe::unsubscribe).doc("[channel [channel ...]]", "Stops listening to some or all channels."),
    server_row("punsubscribe", -1, LEAVES, subscribe::punsubscribe).doc("[pattern [pattern ...]]", "Stops listening to some or all patterns."),
    server_row("sunsubscribe", -1, LEAVES, subscribe::sunsubscribe).keys(CHANNELS).scope(Scope::Connection)
        .doc("[shardchannel [shardchannel ...]]", "Stops listening to some or all shard channels."),
    server_row("publish",       3, SENDS,  delivery::publish).doc("channel message", "Sends a message to a channel's subscribers on every shard."),
    server_row("spublish",      3, SENDS,  delivery::spublish).keys(&[key(1, NAMES_CHANNEL)])
        .doc("shardchannel message", "Sends a message to a shard channel's subscribers."),
    container("pubsub", &[
        server_row("pubsub|channels",      -2, ASKS, inspect::channels).doc("[pattern]", "Lists the channels that have subscribers."),
        server_row("pubsub|numpat",         2, ASKS, inspect::numpat).doc("", "Counts the patterns that have subscribers."),
        server_row("pubsub|numsub",        -2, ASKS, inspect::numsub).doc("[channel [channel ...]]", "Counts each channel's subscribers."),
        server_row("pubsub|shardchannels", -2, ASKS, inspect::shardchannels).doc("[pattern]", "Lists the shard channels that have subscribers."),
        server_row("pubsub|shardnumsub",   -2, ASKS, inspect::shardnumsub).doc("[shardchannel [shardchannel ...]]", "Counts each shard channel's subscribers."),
        server_row("pubsub|help",           2, &[LOADING, STALE], inspect::help).doc("", "Lists the subcommands."),
    ]).doc("", "Groups the commands that look at subscriptions."),
]};
