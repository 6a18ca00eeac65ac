//! What a shard has to say unasked: pushes for its clients, and news for other shards.
//!
//! Both are posted only between groups of edits, and leave once the log's promise holds for those.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};
use rapidhash::fast::RandomState;
use ruvio_shared::board::{Board, Gauge};
use ruvio_shared::slot::ShardId;

use super::pubsub::Reach;
use super::{Invalidation, Shard};
use crate::buffer::Buffer;
use crate::codec::{Coded, Decoder, coded};

/// A bulletin of this size takes no further news.
const FULL_BULLETIN_BYTES: usize = 64 << 10;

coded! {
    /// What one shard tells another without waiting for an answer. A shard that is down misses it.
    enum News<'a> {
        /// For a client that is connected to the receiver.
        1 => Invalidation { client: u64, bytes: &'a [u8] },
        /// For the receiver's subscribers.
        10 => Message { classic: bool, sharded: bool, channel: &'a [u8], payload: &'a [u8] },
        /// How many of the sender's clients listen to a name.
        11 => Census { shard: usize, topic: usize, name: &'a [u8], count: usize },
        /// The board's orders have changed, or something else on it that the receiver waits for.
        20 => Orders {},
        /// A client of the sender waits for the receiver's records to be stored.
        30 => Watching { from: u64 },
        /// For the receiver's monitors.
        21 => Commands { lines: &'a [u8] },
        /// For the receiver's ACL LOG.
        22 => Refusal { report: &'a [u8] },
    }
}

#[derive(Default)]
pub(crate) struct Mail {
    /// By client: its own session collects it, or its stand-in if it is connected to another shard.
    pushes: HashMap<u64, Pushes, RandomState>,
    /// A client that has more than this unread is cut off, so no more is kept for it.
    max_bytes: usize,
    /// The clients that are connected to this shard.
    pub(crate) connected: HashSet<u64, RandomState>,
    /// The clients that have been posted to since the event loop last woke them.
    pub(crate) addressees: Vec<u64>,
    pub(crate) bulletins: VecDeque<Bulletin>,
    /// News for all that reveals no record, and leaves before any more replies do.
    pub(crate) urgent: Vec<u8>,
}

/// What waits for one client.
#[derive(Default)]
pub(crate) struct Pushes {
    pub(crate) frames: Buffer,
    /// Each an [`Invalidation`], which only its own session can word.
    pub(crate) invalidations: Vec<u8>,
}

/// News that is ready to be sent.
pub(crate) struct Bulletin {
    /// The last record that it may reveal.
    pub(crate) sequence: u64,
    pub(crate) to: Recipients,
    /// One or more pieces of [`News`].
    pub(crate) bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recipients {
    One(ShardId),
    All,
    WithSubscribers,
}

impl Recipients {
    pub(crate) fn include(self, shard: ShardId, board: &Board) -> bool {
        match self {
            Self::One(only) => only == shard,
            Self::All => true,
            Self::WithSubscribers => board.row(shard).get(Gauge::Subscribers) > 0,
        }
    }
}

impl Mail {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, ..Self::default() }
    }

    #[inline]
    pub(crate) fn has_pushes(&self, client: u64) -> bool {
        !self.pushes.is_empty() && self.pushes.contains_key(&client)
    }

    pub(crate) fn take_pushes(&mut self, client: u64) -> Option<Pushes> {
        self.pushes.remove(&client)
    }

    /// Queues whole RESP frames for `client`.
    #[inline]
    pub(super) fn push(&mut self, client: u64, frames: &[u8]) {
        if let Some(pushes) = self.room_for(client) {
            pushes.frames.tail().extend_from_slice(frames);
        }
    }

    pub(crate) fn invalidate(&mut self, client: u64, invalidation: Invalidation) {
        if let Some(pushes) = self.room_for(client) {
            invalidation.encode(&mut pushes.invalidations);
        }
    }

    #[inline]
    fn room_for(&mut self, client: u64) -> Option<&mut Pushes> {
        let pushes = self.pushes.entry(client).or_insert_with(|| {
            self.addressees.push(client);
            Pushes::default()
        });
        (pushes.frames.len() + pushes.invalidations.len() <= self.max_bytes).then_some(pushes)
    }

    pub(super) fn rush(&mut self, news: News) {
        news.encode(&mut self.urgent);
    }
}

impl Shard {
    /// Sends `news` to shard `to`, or else to every other.
    pub(super) fn tell(&mut self, to: Option<ShardId>, news: News) {
        self.post(to.map_or(Recipients::All, Recipients::One), news);
    }

    pub(super) fn post(&mut self, to: Recipients, news: News) {
        let (sequence, bulletins) = (self.keyspace.journal.sequence(), &mut self.mail.bulletins);
        let has_room = bulletins.back().is_some_and(|last| {
            (last.sequence, last.to) == (sequence, to) && last.bytes.len() < FULL_BULLETIN_BYTES
        });
        if !has_room {
            bulletins.push_back(Bulletin { sequence, to, bytes: Vec::new() });
        }
        news.encode(&mut bulletins.back_mut().expect("a bulletin has room").bytes);
    }

    /// Whether the first bulletin may leave. After a fault it does, as replies to reads do.
    pub(crate) fn has_news_to_send(&self) -> bool {
        self.mail.bulletins.front().is_some_and(|bulletin| {
            self.storage.as_ref().is_none_or(|storage| {
                bulletin.sequence <= storage.promised() || storage.fault().is_some()
            })
        })
    }

    pub(crate) fn hear(&mut self, bulletin: &[u8]) {
        let mut unread = Decoder(bulletin);
        while !unread.is_empty() {
            self.act_on(News::decode(&mut unread).expect("news comes from the same build"));
        }
    }

    fn act_on(&mut self, news: News) {
        match news {
            News::Orders {} => self.follow_orders(),
            News::Watching { from } => self.hurry_for(from as ShardId),
            News::Refusal { report } => self.list_refusal(report),
            News::Commands { lines } => self.feed_monitors(lines),
            News::Invalidation { client, bytes } => self.hear_invalidation(client, bytes),
            News::Message { classic, sharded, channel, payload } => {
                self.deliver(Reach { classic, sharded }, channel, payload);
            }
            News::Census { shard, topic, name, count } => {
                self.audience.hear_census(shard, topic, name, count);
            }
        }
    }
}
