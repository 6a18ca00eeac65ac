//! Takes a message to its subscribers, on this shard and on others.
//!
//! Invariant: a publisher waits neither for a subscriber nor for another shard.

use ruvio_shared::board::Gauge;
use ruvio_shared::resp::Protocol;

use super::audience::{Subscribers, Topic, matching};
use crate::commands::Shard;
use crate::commands::mail::{Mail, News, Recipients};
use crate::commands::prelude::*;

/// Room for a longer message than this is not kept.
const KEPT_FRAME_BYTES: usize = 64 << 10;

/// Which subscriptions a message is for.
#[derive(Clone, Copy)]
pub(in crate::commands) struct Reach {
    /// Those to channels and patterns.
    pub(in crate::commands) classic: bool,
    pub(in crate::commands) sharded: bool,
}

pub(super) fn publish(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    send(context.shard, false, args, reply)
}

pub(super) fn spublish(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    send(context.shard, true, args, reply)
}

fn send(shard: &mut Shard, is_sharded: bool, mut args: Args, reply: &mut Reply) -> Outcome {
    let (channel, payload) = (args.bytes()?, args.bytes()?);
    // It must not outrun what came before it, nor be heard if its group is undone.
    let receivers = if shard.is_nested || !shard.keyspace.notices.is_empty() {
        shard.keyspace.notices.add_message(is_sharded, channel, payload);
        shard.audience.receivers_here(is_sharded, channel)
    } else {
        shard.send_message(is_sharded, channel, payload)
    };
    reply.count(receivers + shard.audience.receivers_elsewhere(is_sharded, channel));
    Ok(())
}

impl Shard {
    /// Delivers what was published, and says how often it did so on this shard.
    pub(in crate::commands) fn send_message(
        &mut self,
        is_sharded: bool,
        channel: &[u8],
        payload: &[u8],
    ) -> usize {
        let reach = Reach { classic: !is_sharded, sharded: is_sharded };
        // With a port for each shard, a shard channel's subscribers are all connected to its owner.
        if !is_sharded || self.shares_port() {
            self.pass_on(reach, channel, payload);
        }
        self.deliver(reach, channel, payload)
    }

    /// Delivers a keyspace notification to every kind of subscriber: this shard's, or all shards' if
    /// they share one port. Only for a group of edits that has ended.
    pub(crate) fn notify(&mut self, channel: &[u8], payload: &[u8]) {
        let reach = Reach { classic: true, sharded: true };
        if self.shares_port() {
            self.pass_on(reach, channel, payload);
        } else if self.hot.is_keeper && self.board.row(0).get(Gauge::Subscribers) > 0 {
            // Shard 0 speaks for the hot partition.
            self.tell(Some(0), News::Message { classic: true, sharded: true, channel, payload });
        }
        self.deliver(reach, channel, payload);
    }

    fn pass_on(&mut self, Reach { classic, sharded }: Reach, channel: &[u8], payload: &[u8]) {
        if self.board.total(Gauge::Subscribers) > self.row().get(Gauge::Subscribers) {
            self.post(
                Recipients::WithSubscribers,
                News::Message { classic, sharded, channel, payload },
            );
        }
    }

    /// Gives a message to this shard's subscribers, and says how many got it.
    pub(in crate::commands) fn deliver(
        &mut self,
        reach: Reach,
        channel: &[u8],
        payload: &[u8],
    ) -> usize {
        let (mut frame, mut receivers) = (std::mem::take(&mut self.audience.frame), 0);
        let mut send = |subscribers: &Subscribers, words: &[&[u8]]| {
            frame.clear();
            Reply::new(&mut frame, Protocol::Resp2).bulks(words.iter());
            fan_out(&mut frame, subscribers, &mut self.mail);
            receivers += subscribers.len();
        };
        let audience = &self.audience;
        if reach.classic {
            if let Some(subscribers) = audience.here(Topic::Channel).get(channel) {
                send(subscribers, &[b"message", channel, payload]);
            }
            for (pattern, subscribers) in matching(audience.here(Topic::Pattern), channel) {
                send(subscribers, &[b"pmessage", pattern, channel, payload]);
            }
        }
        if reach.sharded
            && let Some(subscribers) = audience.here(Topic::ShardChannel).get(channel)
        {
            send(subscribers, &[b"smessage", channel, payload]);
        }
        if frame.capacity() <= KEPT_FRAME_BYTES {
            self.audience.frame = frame;
        }
        receivers
    }
}

/// A message differs between the protocols only in its first byte.
fn fan_out(frame: &mut [u8], subscribers: &Subscribers, mail: &mut Mail) {
    let mut kind = Protocol::Resp2;
    for (&client, &protocol) in subscribers {
        // Storing a byte just before the copy would stall it, so that is done only on a change.
        if std::mem::replace(&mut kind, protocol) != protocol {
            frame[0] = if protocol == Protocol::Resp2 { b'*' } else { b'>' };
        }
        mail.push(client, frame);
    }
}
