//! Hot keys: which keys they are, and their copies in the board's table.
//!
//! The hot partition is one more worker, and the table's only writer. Invariant: a copy is withdrawn
//! before any reply can tell of a change to its key, and shows only what the durability profile has
//! promised. So a reader that finds a copy has the answer that the partition would give.

mod patterns;

use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};
use ruvio_shared::board::HotTable;
use ruvio_shared::control::Start;
use ruvio_shared::resp::{Protocol, Reply};
use ruvio_shared::settings::EventClasses;

pub(crate) use self::patterns::Patterns;
use crate::codec::Encode;
use crate::keyspace::{Keyspace, UnixMs};
use crate::store::packed::Strings;

/// Past so many bytes of keys in a turn, further ones get their copies when they are next read.
const MAX_WANTED_BYTES: usize = 256 << 10;

pub(crate) struct Hot {
    pub(crate) patterns: Patterns,
    /// Whether this worker is the hot partition.
    pub(crate) is_keeper: bool,
    /// The same in every worker.
    secrets: RapidSecrets,
    /// The keys to copy at the end of this turn, as [`Strings`].
    wanted: Vec<u8>,
    /// Room for a copy, which is GET's reply, or nothing for a missing key.
    reply: Vec<u8>,
    max_reply_bytes: usize,
    /// Whether a miss is an event, which only the partition can announce.
    announces_misses: bool,
}

impl Hot {
    pub(crate) fn new(Start { settings, shard, hash_seed, .. }: &Start) -> Self {
        Self {
            patterns: Patterns::new(settings.hot_patterns()),
            is_keeper: settings.hot_partition() == Some(*shard),
            secrets: RapidSecrets::seed(*hash_seed),
            wanted: Vec::new(),
            reply: Vec::new(),
            max_reply_bytes: HotTable::MAX_COPY_BYTES
                .min(settings.requests.max_output_buffer_bytes),
            announces_misses: settings.announced_events().contains(EventClasses::MISS),
        }
    }

    /// Appends GET's reply for `key` to `out`, and says whether the key exists. `None` if only the
    /// partition knows.
    #[inline]
    pub(crate) fn get(
        &self,
        table: &HotTable,
        key: &[u8],
        now: UnixMs,
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Option<bool> {
        let start = out.len();
        let exists = table.read(self.hash(key), key, now, out).then_some(out.len() > start)?;
        if !exists {
            Reply::new(out, protocol).null();
        }
        Some(exists)
    }

    /// Takes away the copy of a key that has changed, or all of them.
    pub(crate) fn withdraw(&mut self, table: &HotTable, key: Option<&[u8]>) {
        let Some(key) = key else { return table.clear() };
        table.withdraw(self.hash(key), key);
        self.want(key);
    }

    /// Has `key` copied at the end of this turn.
    pub(crate) fn want(&mut self, key: &[u8]) {
        if self.wanted.len() + key.len() <= MAX_WANTED_BYTES {
            self.wanted.bytes(key);
        }
    }

    /// Copies the keys that are wanted if `keyspace` may be shown as it is, and forgets them.
    pub(crate) fn publish(&mut self, table: &HotTable, keyspace: &Keyspace, may_show: bool) {
        for key in Strings::new(&self.wanted).take_while(|_| may_show) {
            let hash = self.hash(key);
            if table.has(hash, key) {
                continue;
            }
            let entry = keyspace.peek(key);
            self.reply.clear();
            let mut reply = Reply::bounded(&mut self.reply, Protocol::Resp2, self.max_reply_bytes);
            match entry.map(|entry| entry.string()) {
                Some(Ok(value)) => reply.bulk(value),
                None if !self.announces_misses => {}
                _ => continue,
            }
            if !reply.overflowed() {
                table.publish(hash, key, &self.reply, entry.and_then(|entry| entry.deadline()));
            }
        }
        self.wanted.clear();
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        rapidhash_v3_nano_inline::<true, false>(key, &self.secrets)
    }
}
