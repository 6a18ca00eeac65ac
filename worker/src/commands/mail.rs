//! What a shard has to say unasked: pushes for its clients, and news for other shards.
//!
//! Both are posted only between groups of edits, and leave once the log's promise holds for those.

use std::collections::VecDeque;

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use ruvio_shared::slot::ShardId;

use super::Shard;
use crate::buffer::Buffer;
use crate::codec::{Coded, Decoder, coded};

coded! {
    /// What one shard tells another without waiting for an answer. A shard that is down misses it.
    enum News<'a> {
        /// For a client that is connected to the receiver.
        1 => Push { client: u64, bytes: &'a [u8] },
    }
}

#[derive(Default)]
pub(crate) struct Mail {
    /// By client: its own session collects it, or its stand-in if it is connected to another shard.
    pushes: HashMap<u64, Buffer, RandomState>,
    /// The clients that have been posted to since the event loop last woke them.
    pub(crate) addressees: Vec<u64>,
    pub(crate) bulletins: VecDeque<Bulletin>,
}

/// News that is ready to be sent.
pub(crate) struct Bulletin {
    /// The last record that it may reveal.
    pub(crate) sequence: u64,
    /// `None` means every other shard.
    pub(crate) to: Option<ShardId>,
    pub(crate) bytes: Vec<u8>,
}

impl Mail {
    #[inline]
    pub(crate) fn has_pushes(&self, client: u64) -> bool {
        !self.pushes.is_empty() && self.pushes.contains_key(&client)
    }

    pub(crate) fn take_pushes(&mut self, client: u64) -> Option<Buffer> {
        self.pushes.remove(&client)
    }

    /// Queues whole RESP frames for `client`. It is cut off if it has more than `max_bytes` unread.
    #[inline]
    pub(super) fn push(&mut self, client: u64, frames: &[u8], max_bytes: usize) {
        let pushes = self.pushes.entry(client).or_insert_with(|| {
            self.addressees.push(client);
            Buffer::default()
        });
        if pushes.len() <= max_bytes {
            pushes.tail().extend_from_slice(frames);
        }
    }
}

impl Shard {
    /// Sends `news` to shard `to`, or else to every other.
    pub(super) fn tell(&mut self, to: Option<ShardId>, news: News) {
        let mut bytes = Vec::new();
        news.encode(&mut bytes);
        self.mail.bulletins.push_back(Bulletin {
            sequence: self.keyspace.journal.sequence(),
            to,
            bytes,
        });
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
        let max_bytes = self.settings().requests.max_output_buffer_bytes;
        match News::decode(&mut Decoder(bulletin)).expect("news comes from the same build") {
            News::Push { client, bytes } => self.mail.push(client, bytes, max_bytes),
        }
    }
}
