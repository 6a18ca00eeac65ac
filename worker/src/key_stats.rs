//! Notes which keys are asked for most, and which were last given a big string.
//!
//! Invariant: both lists are bounded in entries, and in the bytes that an entry keeps of its key.

use std::collections::VecDeque;

use ruvio_shared::slot::ShardId;

use crate::clock::UnixMs;

const MAX_NAME_BYTES: usize = 1024;
/// One request in so many is sampled, on average.
const SAMPLING_PERIOD: usize = 1024;
/// Counts halve this often, so that they tell of the last few minutes.
const HALF_LIFE_MS: u64 = 60_000;

fn name_of(key: &[u8]) -> &[u8] {
    &key[..key.len().min(MAX_NAME_BYTES)]
}

/// The most frequent keys in a sample of the requests, found by the Space-Saving algorithm.
pub(crate) struct BusyKeys {
    /// How many requests go by before the next sample.
    gap: usize,
    keys: Vec<BusyKey>,
    halved_at: UnixMs,
    rng: fastrand::Rng,
}

pub(crate) struct BusyKey {
    pub(crate) name: Box<[u8]>,
    pub(crate) database: usize,
    pub(crate) owner: ShardId,
    /// Estimated from its own samples.
    pub(crate) requests: u64,
    /// The weight of the key whose place it took, which keeps a newcomer in the list for a while.
    inherited: u64,
}

impl BusyKey {
    fn weight(&self) -> u64 {
        self.requests + self.inherited
    }
}

impl BusyKeys {
    pub(crate) const MAX_KEYS: u8 = 128;

    pub(crate) fn new(now: UnixMs) -> Self {
        let mut rng = fastrand::Rng::new();
        Self { gap: rng.usize(..SAMPLING_PERIOD), keys: Vec::new(), halved_at: now, rng }
    }

    /// Lets a run of `requests` go by, up to the first that is to be sampled, and gives its index.
    #[inline]
    pub(crate) fn pick(&mut self, requests: usize) -> Option<usize> {
        if let Some(rest) = self.gap.checked_sub(requests) {
            self.gap = rest;
            return None;
        }
        // A fixed gap could fall in step with a client that repeats a sequence.
        Some(std::mem::replace(&mut self.gap, self.rng.usize(..2 * SAMPLING_PERIOD - 1)))
    }

    /// Counts a key of a sampled request.
    pub(crate) fn note(&mut self, database: usize, key: &[u8], owner: ShardId, now: UnixMs) {
        self.age(now);
        let (name, requests) = (name_of(key), SAMPLING_PERIOD as u64);
        let is_same =
            |it: &&mut BusyKey| (it.database, it.owner, &*it.name) == (database, owner, name);
        if let Some(known) = self.keys.iter_mut().find(is_same) {
            known.requests += requests;
            return;
        }
        let newcomer = BusyKey { name: name.into(), database, owner, requests, inherited: 0 };
        if self.keys.len() < Self::MAX_KEYS.into() {
            self.keys.push(newcomer);
        } else if let Some(lightest) = self.keys.iter_mut().min_by_key(|it| it.weight()) {
            *lightest = BusyKey { inherited: lightest.weight(), ..newcomer };
        }
    }

    /// The busiest first.
    pub(crate) fn ranking(&mut self, now: UnixMs) -> &[BusyKey] {
        self.age(now);
        self.keys.sort_by_key(|it| std::cmp::Reverse(it.requests));
        &self.keys
    }

    fn age(&mut self, now: UnixMs) {
        let halvings = now.saturating_sub(self.halved_at) / HALF_LIFE_MS;
        if halvings > 0 {
            self.halved_at += halvings * HALF_LIFE_MS;
            self.keys.retain_mut(|it| {
                it.requests >>= halvings.min(63);
                it.inherited >>= halvings.min(63);
                it.requests > 0
            });
        }
    }
}

/// The keys that were last given a big string, the newest first.
#[derive(Default)]
pub(crate) struct BigStrings(VecDeque<BigString>);

pub(crate) struct BigString {
    pub(crate) name: Box<[u8]>,
    pub(crate) database: usize,
    pub(crate) bytes: usize,
    pub(crate) stored_at: UnixMs,
}

impl BigStrings {
    pub(crate) const MAX_KEYS: u8 = 64;
    pub(crate) const MIN_BYTES: usize = 1 << 20;

    #[cold]
    pub(crate) fn note(&mut self, database: usize, key: &[u8], bytes: usize, now: UnixMs) {
        let name = name_of(key);
        self.0.retain(|it| (it.database, &*it.name) != (database, name));
        self.0.push_front(BigString { name: name.into(), database, bytes, stored_at: now });
        self.0.truncate(Self::MAX_KEYS.into());
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &BigString> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeded() -> BusyKeys {
        BusyKeys { gap: 0, rng: fastrand::Rng::with_seed(1), ..BusyKeys::new(0) }
    }

    #[test]
    fn one_request_in_a_period_is_picked() {
        let mut keys = seeded();
        let picks = (0..2000 * SAMPLING_PERIOD).filter_map(|_| keys.pick(1)).count();
        assert!((1900..2100).contains(&picks), "{picks}");
    }

    #[test]
    fn a_busy_key_stands_out_of_a_crowd_and_fades() {
        let mut keys = seeded();
        for number in 0..10_000 {
            let is_busy = number >= 5000 && number % 10 == 0;
            let key = if is_busy { "busy".to_owned() } else { number.to_string() };
            keys.note(0, key.as_bytes(), 0, 0);
        }
        let ranking = keys.ranking(0);
        assert_eq!((ranking.len(), &*ranking[0].name), (128, &b"busy"[..]));
        assert_eq!((ranking[0].requests, ranking[1].requests), (500 * 1024, 1024));
        assert_eq!(keys.ranking(2 * HALF_LIFE_MS)[0].requests, 125 * 1024);
        assert!(keys.ranking(100 * HALF_LIFE_MS).is_empty());
    }

    #[test]
    fn the_last_big_strings_are_kept_once_each_with_bounded_names() {
        let mut strings = BigStrings::default();
        for (time, number) in (0..).zip((0..100).chain([50])) {
            strings.note(0, &[number; 2000], 1 << 20, time);
        }
        let keys = Vec::from_iter(strings.iter().map(|it| it.name[0]));
        assert_eq!((keys.len(), &keys[..2], keys[63]), (64, &[50, 99][..], 36));
        assert!(strings.iter().all(|it| it.name.len() == MAX_NAME_BYTES));
    }
}
