//! Chooses the key to give up when memory is short.
//!
//! A hand goes round each table, so a sample is a few neighbouring slots and every key has its turn.
//! The least worthy keys that it has passed wait in a small pool. Invariant: a candidate holds no
//! address and is checked again when its time comes, so no edit needs to know of the pool.

use std::ops::RangeInclusive;

use ruvio_shared::settings::EvictionPolicy;

use super::access::Access;
use super::database::Database;
use super::events::Event;
use super::{Door, Entry, Keyspace};
use crate::store::{Item, Place, Table};

/// Of the keys that a choice compares, one in so many is newly sampled. The rest have lost earlier
/// choices, and cost no wait for memory.
const FRESH_SHARE: usize = 3;
/// If fewer keys than one in so many have a deadline, they are sought through its index.
const SPARSE_DEADLINES: usize = 4;

pub(super) struct Eviction {
    policy: EvictionPolicy,
    samples: usize,
    /// The least worthy comes last.
    pool: Vec<Candidate>,
}

/// Where the walks that go round and round a database have got to.
#[derive(Default)]
pub(super) struct Hands {
    pub(super) ageing: u64,
    sampling: u64,
}

#[derive(Clone, Copy)]
struct Candidate {
    worth: u64,
    database: usize,
    hash: u64,
}

/// A key to evict. It holds until the keyspace next changes.
#[derive(Clone, Copy)]
pub(crate) struct Victim {
    database: usize,
    hash: u64,
    place: Place,
}

impl Eviction {
    pub(super) fn new(policy: EvictionPolicy, samples: usize) -> Self {
        Self { policy, samples, pool: Vec::new() }
    }

    /// How many keys of `database` the policy covers.
    #[inline]
    fn covered(&self, database: &Database) -> usize {
        match self.policy {
            EvictionPolicy::Noeviction => 0,
            EvictionPolicy::AllkeysLru | EvictionPolicy::AllkeysLfu => database.entries.len(),
            EvictionPolicy::VolatileLru | EvictionPolicy::VolatileTtl => database.deadlines.len(),
        }
    }

    #[inline]
    fn has_room_for(&self, worth: u64) -> bool {
        self.pool.len() < self.samples || worth < self.pool[0].worth
    }

    fn add(&mut self, candidate: Candidate) {
        if self.pool.len() == self.samples {
            self.pool.remove(0);
        }
        let at = self.pool.partition_point(|other| other.worth >= candidate.worth);
        self.pool.insert(at, candidate);
    }
}

impl Keyspace {
    /// Must come before the first key.
    pub(crate) fn set_eviction_policy(&mut self, policy: EvictionPolicy, samples: usize) {
        self.access = Access::new(policy, self.now);
        self.eviction = Eviction::new(policy, samples);
    }

    /// How many keys the policy covers.
    pub(crate) fn evictable_keys(&self) -> usize {
        self.databases.iter().map(|database| self.eviction.covered(database)).sum()
    }

    /// The key that the policy would miss least. `spared` is sorted.
    pub(crate) fn choose_victim(&mut self, spared: &[&[u8]]) -> Option<Victim> {
        let (now, policy) = (self.now, self.eviction.policy);
        let is_volatile =
            matches!(policy, EvictionPolicy::VolatileLru | EvictionPolicy::VolatileTtl);
        let may_go = |entry: &Entry| {
            (!is_volatile || entry.deadline().is_some())
                && !entry.is_expired(now)
                && spared.binary_search(&entry.key()).is_err()
        };
        if policy == EvictionPolicy::VolatileTtl {
            return self.first_to_expire(may_go);
        }
        // Each key has the same chance, however unequal the databases are.
        let mut draw = Some(self.evictable_keys()).filter(|&keys| keys > 0)?;
        draw = self.rng().usize(..draw);
        let first = self.databases.iter().position(|database| {
            draw.checked_sub(self.eviction.covered(database)).map(|rest| draw = rest).is_none()
        })?;
        for database in (first..self.databases.len()).chain(0..first) {
            // Passing the end twice makes a whole round, wherever the hand stood.
            let mut ends_passed = 0;
            while ends_passed < 2 {
                ends_passed += usize::from(self.sample(database, may_go));
                if let Some(victim) = self.take_candidate(may_go) {
                    return Some(victim);
                }
            }
        }
        // Draws from the deadline index can miss the few keys that may go.
        self.first_to_expire(may_go)
    }

    pub(crate) fn key_of(&self, victim: Victim) -> &[u8] {
        self.table(victim.database).at(victim.place).key()
    }

    /// Removes `victim`, of whose key `key` is a copy.
    pub(crate) fn evict(&mut self, Victim { database, hash, place }: Victim, key: &[u8]) {
        self.in_database(database, |keyspace| {
            Door { keyspace, key, hash, place: Some(place), is_announced: false }
                .remove_announcing(&[Event::EVICTED])
        });
    }

    /// The deadline index is sorted, so this needs no sample.
    fn first_to_expire(&self, may_go: impl Fn(&Entry) -> bool) -> Option<Victim> {
        let firsts = self.databases.iter().enumerate().filter_map(|(database, of)| {
            let (deadline, place, entry) = of.deadlines.iter().find_map(|(deadline, hashes)| {
                let found = marked(&of.entries, &hashes).filter(|(_, entry)| may_go(entry));
                let (place, entry) = found.min_by_key(|(_, entry)| entry.deadline())?;
                Some((deadline, place, entry))
            })?;
            Some((deadline, Victim { database, hash: of.entries.hash(entry.key()), place }))
        });
        firsts.min_by_key(|&(deadline, _)| deadline).map(|(_, victim)| victim)
    }

    /// Shows the pool the next keys of `database`, and says whether its hand has come to the end.
    fn sample(&mut self, database: usize, may_go: impl Fn(&Entry) -> bool) -> bool {
        let samples = self.eviction.samples.div_ceil(FRESH_SHARE);
        let covered = self.eviction.covered(&self.databases[database]);
        let Database { entries, deadlines, hands, .. } = &mut self.databases[database];
        let mut consider = |entry: &Entry| {
            let worth = self.access.worth(entry);
            if self.eviction.has_room_for(worth) && may_go(entry) {
                self.eviction.add(Candidate { worth, database, hash: entries.hash(entry.key()) });
            }
        };
        if covered * SPARSE_DEADLINES <= entries.len() {
            // Neighbours in the index are of an age, so a hand would make poor samples here.
            let drawn = (0..samples).filter_map(|_| deadlines.draw(self.rng.get_mut()));
            drawn.flat_map(|hashes| marked(entries, &hashes)).for_each(|(_, it)| consider(it));
            return true;
        }
        let count = samples * entries.len() / covered;
        let (stretch, next) = entries.walk_fetching(hands.sampling, count, |_| {});
        stretch.for_each(consider);
        hands.sampling = next.unwrap_or(0);
        // The next sample is on its way into the cache while the command runs.
        _ = entries.walk_fetching(hands.sampling, count, Entry::prefetch_header);
        next.is_none()
    }

    /// The least worthy candidate that has not been used since it was sampled.
    fn take_candidate(&mut self, may_go: impl Fn(&Entry) -> bool) -> Option<Victim> {
        while let Some(Candidate { worth, database, hash }) = self.eviction.pool.pop() {
            let entries = self.table(database);
            let found = marked(entries, &(hash..=hash)).next();
            if let Some((place, entry)) = found
                && self.access.worth(entry) <= worth
                && may_go(entry)
            {
                return Some(Victim { database, hash, place });
            }
        }
        None
    }
}

/// The entries whose keys have one of `hashes`.
fn marked<'a>(
    entries: &'a Table<Entry>,
    hashes: &RangeInclusive<u64>,
) -> impl Iterator<Item = (Place, &'a Entry)> + use<'a> {
    let hashes = hashes.clone();
    let near = entries.near(*hashes.start(), *hashes.end());
    near.filter(move |(_, entry)| hashes.contains(&entries.hash(entry.key())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: u64 = 4000;

    /// Keys are made in the order of their numbers and expire in the opposite one, if at all.
    fn filled(policy: EvictionPolicy, one_deadline_in: u64) -> Keyspace {
        let mut keyspace = Keyspace::new(2, 1, 1_000_000);
        keyspace.set_eviction_policy(policy, 16);
        for number in 0..KEYS {
            keyspace.advance(1_000_000 + 4 * number);
            keyspace.select(usize::from(number % 7 == 0));
            let deadline = (number % one_deadline_in == 0).then_some(9_000_000 - number);
            keyspace.open(number.to_string().as_bytes()).set_string(b"value", deadline);
        }
        keyspace
    }

    fn victims(keyspace: &mut Keyspace, spared: &[&[u8]]) -> Vec<u64> {
        Vec::from_iter(std::iter::from_fn(|| {
            let victim = keyspace.choose_victim(spared)?;
            let key = keyspace.key_of(victim).to_vec();
            keyspace.evict(victim, &key);
            String::from_utf8(key).ok()?.parse::<u64>().ok()
        }))
    }

    #[test]
    fn the_oldest_keys_go_first_though_only_milliseconds_part_them() {
        let order = victims(&mut filled(EvictionPolicy::AllkeysLru, 1), &[b"0", b"1"]);
        assert_eq!(order.len() as u64, KEYS - 2);
        assert!(order.iter().all(|&number| number > 1));
        assert!(order[100..1000].iter().all(|&number| number < KEYS / 2));
    }

    #[test]
    fn a_few_keys_with_deadlines_go_by_their_age_too() {
        let order = victims(&mut filled(EvictionPolicy::VolatileLru, 8), &[]);
        let young = order[20..120].iter().filter(|&&number| number > KEYS / 2).count();
        assert!(young < 5, "{order:?}");
    }

    #[test]
    fn volatile_policies_take_every_key_with_a_deadline_and_no_other() {
        for one_in in [1, 2, 50] {
            let expiring = Vec::from_iter((1..KEYS).rev().filter(|number| number % one_in == 0));
            let mut keyspace = filled(EvictionPolicy::VolatileTtl, one_in);
            assert_eq!(victims(&mut keyspace, &[b"0"]), expiring);
            let mut order = victims(&mut filled(EvictionPolicy::VolatileLru, one_in), &[b"0"]);
            order.sort_unstable_by(|first, second| second.cmp(first));
            assert_eq!(order, expiring);
        }
    }
}
