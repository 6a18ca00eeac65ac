//! Who listens to what.
//!
//! Shards that share one port also tell each other their numbers of subscribers, so that each can
//! count for the whole server without asking. No delivery depends on those numbers.

use hashbrown::{HashMap, HashSet};
use rapidhash::fast::RandomState;
use ruvio_shared::board::Gauge;
use ruvio_shared::resp::Protocol;
use ruvio_shared::slot::ShardId;

use crate::commands::mail::News;
use crate::commands::{Client, Shard};
use crate::glob;

/// What a subscription's name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

impl Topic {
    pub(super) const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];

    fn gauge(self) -> Gauge {
        [Gauge::Channels, Gauge::Patterns, Gauge::ShardChannels][self as usize]
    }
}

/// By client.
pub(super) type Subscribers = HashMap<u64, Protocol, RandomState>;
type ByName<T> = HashMap<Box<[u8]>, T, RandomState>;

#[derive(Default)]
pub(crate) struct Audience {
    /// By topic.
    here: [ByName<Subscribers>; 3],
    /// By shard and topic, how many subscribers each name has.
    elsewhere: Vec<[ByName<usize>; 3]>,
    /// Room in which a message is encoded.
    pub(super) frame: Vec<u8>,
}

impl Audience {
    #[inline]
    pub(super) fn here(&self, topic: Topic) -> &ByName<Subscribers> {
        &self.here[topic as usize]
    }

    fn elsewhere(&self, topic: Topic) -> impl Iterator<Item = &ByName<usize>> {
        self.elsewhere.iter().map(move |topics| &topics[topic as usize])
    }

    pub(super) fn names(&self, topic: Topic) -> HashSet<&[u8], RandomState> {
        let elsewhere = self.elsewhere(topic).flat_map(HashMap::keys);
        self.here(topic).keys().chain(elsewhere).map(|name| &**name).collect()
    }

    pub(super) fn count(&self, topic: Topic, name: &[u8]) -> usize {
        self.count_here(topic, name) + self.count_elsewhere(topic, name)
    }

    fn count_here(&self, topic: Topic, name: &[u8]) -> usize {
        self.here(topic).get(name).map_or(0, HashMap::len)
    }

    fn count_elsewhere(&self, topic: Topic, name: &[u8]) -> usize {
        self.elsewhere(topic).filter_map(|counts| counts.get(name)).sum()
    }

    /// How often a message to `channel` would be delivered on this shard.
    pub(super) fn receivers_here(&self, is_sharded: bool, channel: &[u8]) -> usize {
        if is_sharded {
            return self.count_here(Topic::ShardChannel, channel);
        }
        let by_pattern = matching(self.here(Topic::Pattern), channel);
        self.count_here(Topic::Channel, channel)
            + by_pattern.map(|(_, subscribers)| subscribers.len()).sum::<usize>()
    }

    /// The same for the other shards, as far as they have told.
    pub(super) fn receivers_elsewhere(&self, is_sharded: bool, channel: &[u8]) -> usize {
        if is_sharded {
            return self.count_elsewhere(Topic::ShardChannel, channel);
        }
        let by_pattern = self.elsewhere(Topic::Pattern).flat_map(|all| matching(all, channel));
        self.count_elsewhere(Topic::Channel, channel)
            + by_pattern.map(|(_, count)| count).sum::<usize>()
    }

    pub(in crate::commands) fn hear_census(
        &mut self,
        shard: usize,
        topic: usize,
        name: &[u8],
        count: usize,
    ) {
        self.elsewhere.resize_with(self.elsewhere.len().max(shard + 1), Default::default);
        let counts = &mut self.elsewhere[shard][topic];
        if count == 0 {
            counts.remove(name);
        } else {
            counts.entry_ref(name).insert(count);
        }
    }

    /// Forgets the subscribers of a shard whose worker has died.
    pub(crate) fn mourn(&mut self, dead: ShardId) {
        self.elsewhere.get_mut(usize::from(dead)).map(std::mem::take);
    }
}

pub(super) fn matching<'a, T>(
    patterns: &'a ByName<T>,
    channel: &[u8],
) -> impl Iterator<Item = (&'a Box<[u8]>, &'a T)> {
    patterns.iter().filter(move |(pattern, _)| glob::matches(pattern, channel))
}

impl Shard {
    /// Adds `client` to the subscribers of `name`, or notes its new protocol.
    pub(super) fn join(&mut self, topic: Topic, name: &[u8], client: &Client) {
        let subscribers = self.audience.here[topic as usize].entry_ref(name).or_default();
        subscribers.insert(client.id, client.protocol);
        self.recount(topic, name);
    }

    pub(super) fn leave(&mut self, topic: Topic, name: &[u8], client: &Client) {
        let names = &mut self.audience.here[topic as usize];
        let subscribers = names.get_mut(name).expect("a subscription is filed under its name");
        subscribers.remove(&client.id);
        shrink(subscribers);
        if subscribers.is_empty() {
            names.remove(name);
            shrink(names);
        }
        self.recount(topic, name);
    }

    fn recount(&mut self, topic: Topic, name: &[u8]) {
        self.row().set(topic.gauge(), self.audience.here(topic).len() as u64);
        if self.shares_port() {
            let count = self.audience.count_here(topic, name);
            self.mail.rush(census(self.start.shard, topic, name, count));
        }
    }

    /// Tells all the numbers again, for a worker that has just started.
    pub(crate) fn repeat_census(&mut self) {
        if !self.shares_port() {
            return;
        }
        for topic in Topic::ALL {
            for (name, subscribers) in self.audience.here(topic) {
                self.mail.rush(census(self.start.shard, topic, name, subscribers.len()));
            }
        }
    }
}

fn census(shard: ShardId, topic: Topic, name: &[u8], count: usize) -> News<'_> {
    News::Census { shard: shard.into(), topic: topic as usize, name, count }
}

/// Delivery walks these tables, which takes time in proportion to their capacity.
fn shrink<K: Eq + std::hash::Hash, V>(table: &mut HashMap<K, V, RandomState>) {
    if table.capacity() > 16 * (table.len() + 4) {
        table.shrink_to(2 * table.len());
    }
}
