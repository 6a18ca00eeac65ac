//! Begins and ends a client's subscriptions.
//!
//! Invariant: the board counts a subscriber before its confirmation leaves. A publisher on another
//! shard that comes after the confirmation therefore knows to send its message here.

use std::collections::BTreeSet;

use ruvio_shared::board::Gauge;
use ruvio_shared::resp::Protocol;
use ruvio_shared::slot::{hash_slot, owner};

use super::Topic;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Modes, Shard};

/// By topic, the names that one client listens to.
#[derive(Default)]
pub(crate) struct Subscriptions([BTreeSet<Box<[u8]>>; 3]);

impl Client {
    pub(crate) fn subscription_count(&self, topic: Topic) -> usize {
        self.subscribed_names(topic).map_or(0, BTreeSet::len)
    }

    fn subscribed_names(&self, topic: Topic) -> Option<&BTreeSet<Box<[u8]>>> {
        self.subscriptions.as_ref().map(|all| &all.0[topic as usize])
    }

    /// Whether its user may still listen to all that it does.
    pub(in crate::commands) fn may_keep_subscriptions(&self) -> bool {
        let Some(user) = self.user.as_ref().filter(|_| self.is_checked()) else { return true };
        [Topic::Channel, Topic::Pattern, Topic::ShardChannel].into_iter().all(|topic| {
            let mut names = self.subscribed_names(topic).into_iter().flatten();
            names.all(|name| user.may_use_channel(name, matches!(topic, Topic::Pattern)))
        })
    }

    /// Whether it could not tell most replies from messages, as RESP2 has no pushes.
    #[inline]
    pub(crate) fn only_listens(&self) -> bool {
        self.modes.intersects(Modes::SUBSCRIBED | Modes::STREAMING)
            && self.protocol == Protocol::Resp2
    }
}

impl Command {
    /// Refuses what a client that only listens may not send.
    pub(crate) fn check_for_listener(&self) -> Outcome {
        let name = self.name;
        if name.ends_with("subscribe") || matches!(name, "ping" | "quit" | "reset") {
            return Ok(());
        }
        let allowed = "(P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET";
        Err(format!("ERR Can't execute '{name}': only {allowed} are allowed in this context")
            .into())
    }
}

pub(super) fn subscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    join(context, Topic::Channel, "subscribe", args, reply)
}

pub(super) fn psubscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    join(context, Topic::Pattern, "psubscribe", args, reply)
}

pub(super) fn ssubscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    if context.shard.is_cluster() {
        check_ownership(context.shard, args.rest())?;
    }
    join(context, Topic::ShardChannel, "ssubscribe", args, reply)
}

pub(super) fn unsubscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    leave(context, Topic::Channel, "unsubscribe", args, reply)
}

pub(super) fn punsubscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    leave(context, Topic::Pattern, "punsubscribe", args, reply)
}

pub(super) fn sunsubscribe(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    leave(context, Topic::ShardChannel, "sunsubscribe", args, reply)
}

/// Sends a subscriber to the owner of its channels. Each shard has its own keyspace notifications.
fn check_ownership(shard: &Shard, channels: &[&[u8]]) -> Outcome {
    let is_everywhere =
        |name: &[u8]| name.starts_with(b"__keyspace@") || name.starts_with(b"__keyevent@");
    let mut slots = channels.iter().filter(|name| !is_everywhere(name)).map(|name| hash_slot(name));
    let Some(slot) = slots.next() else { return Ok(()) };
    if slots.any(|other| other != slot) {
        return Err(CommandError::CROSS_SLOT);
    }
    let (settings, owner) = (shard.settings(), owner(slot, shard.settings().shards));
    if owner == shard.start.shard {
        return Ok(());
    }
    let (host, port) = (&settings.advertised_host, settings.advertised_port_of(owner));
    Err(format!("MOVED {slot} {host}:{port}").into())
}

fn join(context: &mut Context, topic: Topic, word: &str, args: Args, reply: &mut Reply) -> Outcome {
    for &name in args.rest() {
        let Context { shard, client } = context;
        if client.subscriptions.get_or_insert_default().0[topic as usize].insert(name.into()) {
            shard.join(topic, name, client);
        }
        confirm(context, topic, word, Some(name), reply);
    }
    context.shard.review_subscriber(context.client);
    Ok(())
}

fn leave(
    context: &mut Context,
    topic: Topic,
    word: &str,
    args: Args,
    reply: &mut Reply,
) -> Outcome {
    for &name in args.rest() {
        let Context { shard, client } = context;
        if client.subscriptions.as_mut().is_some_and(|all| all.0[topic as usize].remove(name)) {
            shard.leave(topic, name, client);
        }
        confirm(context, topic, word, Some(name), reply);
    }
    if args.is_empty() && context.client.subscription_count(topic) == 0 {
        confirm(context, topic, word, None, reply);
    }
    while args.is_empty()
        && let Some(name) = context.shard.leave_any(topic, context.client)
    {
        confirm(context, topic, word, Some(&name), reply);
    }
    context.shard.review_subscriber(context.client);
    Ok(())
}

/// A confirmation is a push, which CLIENT REPLY does not silence. Only inside EXEC is it a reply.
fn confirm(
    Context { shard, client }: &mut Context,
    topic: Topic,
    word: &str,
    name: Option<&[u8]>,
    reply: &mut Reply,
) {
    let mut frame = Vec::new();
    let mut push = Reply::new(&mut frame, client.protocol);
    push.push(3);
    push.bulk(word);
    push.bulk_or_null(name);
    push.count(match topic {
        Topic::ShardChannel => client.subscription_count(topic),
        _ => client.subscription_count(Topic::Channel) + client.subscription_count(Topic::Pattern),
    });
    if shard.is_nested {
        reply.raw(&frame);
    } else {
        shard.mail.push(client.id, &frame);
    }
}

impl Shard {
    /// Ends one of the client's subscriptions to `topic`, and gives its name.
    fn leave_any(&mut self, topic: Topic, client: &mut Client) -> Option<Box<[u8]>> {
        let name = client.subscriptions.as_mut()?.0[topic as usize].pop_first()?;
        self.leave(topic, &name, client);
        Some(name)
    }

    pub(in crate::commands) fn unsubscribe_all(&mut self, client: &mut Client) {
        for topic in Topic::ALL {
            while self.leave_any(topic, client).is_some() {}
        }
        self.review_subscriber(client);
    }

    /// Must follow a change of the client's protocol.
    pub(in crate::commands) fn resubscribe(&mut self, client: &Client) {
        for topic in Topic::ALL {
            for name in client.subscribed_names(topic).into_iter().flatten() {
                self.join(topic, name, client);
            }
        }
    }

    /// Brings the client's modes and the board in line with its subscriptions.
    fn review_subscriber(&mut self, client: &mut Client) {
        client.subscriptions.take_if(|all| all.0.iter().all(BTreeSet::is_empty));
        let (was, is) = (client.modes.contains(Modes::SUBSCRIBED), client.subscriptions.is_some());
        client.modes.set(Modes::SUBSCRIBED, is);
        let subscribers = self.row().get(Gauge::Subscribers) + u64::from(is) - u64::from(was);
        self.row().set(Gauge::Subscribers, subscribers);
    }
}
