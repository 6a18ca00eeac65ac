//! What an entry's three bytes of access mean, which depends on the eviction policy.
//!
//! ```text
//! without a policy  | second of the last access: 24 |
//! by recency        | 1 | tick of 4 ms: 23 |   or, once it is old,   | 0 | second: 23 |
//! by frequency      | count: 8 | second: 16 |
//! ```
//!
//! Ticks wrap after 9 hours and short seconds after 18. Invariant: [`Keyspace::age_entries`] comes
//! by long before that, and rewrites what is old in a form that lasts.

use std::cell::RefCell;

use ruvio_shared::settings::EvictionPolicy;

use super::database::Database;
use super::{Entry, Keyspace, UnixMs};

const IS_FINE: u32 = 1 << 23;
const TICK_MS: u64 = 4;
/// An access this long ago no longer needs to be known to the tick.
const OLD_MS: u64 = 60 * 60 * 1000;
/// Counts are Redis's: they start here, grow ever more rarely, and lose one a minute.
const FIRST_COUNT: u32 = 5;
const MAX_COUNT: u32 = 255;
const LOG_FACTOR: u32 = 10;
const MINUTE_MS: u64 = 60_000;
/// Any count has run down by then.
const FORGOTTEN_MS: u64 = (MAX_COUNT as u64 + 1) * MINUTE_MS;
/// So many calls of [`Keyspace::age_entries`] visit every entry: about an hour's worth.
const AGEING_STEPS: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Seconds,
    Recency,
    Frequency,
}

/// How a key was used on the server that it comes from.
#[derive(Clone, Copy)]
pub(crate) enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

pub(super) struct Access {
    format: Format,
    now: UnixMs,
    /// What an entry that is made now gets.
    fresh: u32,
    rng: RefCell<fastrand::Rng>,
}

impl Access {
    pub(super) fn new(policy: EvictionPolicy, now: UnixMs) -> Self {
        let format = match policy {
            EvictionPolicy::Noeviction | EvictionPolicy::VolatileTtl => Format::Seconds,
            EvictionPolicy::AllkeysLru | EvictionPolicy::VolatileLru => Format::Recency,
            EvictionPolicy::AllkeysLfu => Format::Frequency,
        };
        let mut access = Self { format, now, fresh: 0, rng: fastrand::Rng::with_seed(now).into() };
        access.advance(now);
        access
    }

    #[inline]
    pub(super) fn advance(&mut self, now: UnixMs) {
        self.now = now;
        self.fresh = match self.format {
            Format::Seconds => low_bits(now / 1000, 24),
            Format::Recency => IS_FINE | low_bits(now / TICK_MS, 23),
            Format::Frequency => counted(FIRST_COUNT, now),
        };
    }

    #[inline]
    pub(super) fn touch(&self, entry: &Entry) {
        let is_counted = self.format == Format::Frequency;
        entry.set_access(if is_counted { self.count_one_more(entry) } else { self.fresh });
    }

    /// Starts the record of an entry that takes the place of `old`, whose count goes on.
    #[inline]
    pub(super) fn begin<'a>(&self, entry: &Entry, old: impl FnOnce() -> Option<&'a Entry>) {
        let old = (self.format == Format::Frequency).then(old).flatten();
        entry.set_access(old.map_or(self.fresh, Entry::access));
    }

    /// How much `entry` deserves to stay.
    #[inline]
    pub(super) fn worth(&self, entry: &Entry) -> u64 {
        match self.format {
            Format::Frequency => u64::from(self.count(entry)) << 48 | self.last_access(entry),
            Format::Seconds | Format::Recency => self.last_access(entry),
        }
    }

    #[inline]
    fn last_access(&self, entry: &Entry) -> UnixMs {
        let unwrap = |unit_ms: u64, bits: u32| {
            let now = self.now / unit_ms;
            let idle = low_bits(now.wrapping_sub(entry.access().into()), bits);
            now.saturating_sub(idle.into()) * unit_ms
        };
        match self.format {
            Format::Seconds => unwrap(1000, 24),
            Format::Recency if entry.access() & IS_FINE != 0 => unwrap(TICK_MS, 23),
            Format::Recency => unwrap(1000, 23),
            Format::Frequency => unwrap(1000, 16),
        }
    }

    #[inline]
    fn count(&self, entry: &Entry) -> u32 {
        let idle_minutes = self.now / MINUTE_MS - self.last_access(entry) / MINUTE_MS;
        (entry.access() >> 16).saturating_sub(idle_minutes as u32)
    }

    fn count_one_more(&self, entry: &Entry) -> u32 {
        let count = self.count(entry);
        let odds = count.saturating_sub(FIRST_COUNT) * LOG_FACTOR;
        let grows = count < MAX_COUNT && self.rng.borrow_mut().u32(..=odds) == 0;
        counted(count + u32::from(grows), self.now)
    }

    fn age(&self, entry: &Entry) {
        let last = self.last_access(entry);
        match self.format {
            Format::Recency if self.now - last > OLD_MS => {
                entry.set_access(low_bits(last / 1000, 23));
            }
            Format::Frequency if self.now - last > FORGOTTEN_MS => {
                entry.set_access(counted(0, self.now - FORGOTTEN_MS));
            }
            _ => {}
        }
    }
}

#[inline]
fn low_bits(number: u64, bits: u32) -> u32 {
    number as u32 & ((1 << bits) - 1)
}

#[inline]
fn counted(count: u32, at: UnixMs) -> u32 {
    count << 16 | low_bits(at / 1000, 16)
}

impl Keyspace {
    /// What OBJECT IDLETIME answers, unless accesses are counted instead.
    pub(crate) fn idle_seconds(&self, entry: &Entry) -> Option<u32> {
        let idle = self.now / 1000 - self.access.last_access(entry) / 1000;
        (self.access.format != Format::Frequency).then_some(idle as u32)
    }

    /// What OBJECT FREQ answers, if accesses are counted.
    pub(crate) fn frequency(&self, entry: &Entry) -> Option<u32> {
        (self.access.format == Format::Frequency).then(|| self.access.count(entry))
    }

    /// Does nothing unless the eviction policy keeps that kind of `usage`.
    pub(crate) fn set_usage(&self, entry: &Entry, usage: Usage) {
        // The longest idle time leaves half of the clock's range for the key to go on ageing.
        let idle_for = |seconds: u64, bits: u32| {
            low_bits((self.now / 1000).saturating_sub(seconds.min(1 << (bits - 1))), bits)
        };
        entry.set_access(match (self.access.format, usage) {
            (Format::Seconds, Usage::IdleSeconds(seconds)) => idle_for(seconds, 24),
            (Format::Recency, Usage::IdleSeconds(seconds)) => idle_for(seconds, 23),
            (Format::Frequency, Usage::Frequency(count)) => counted(count.into(), self.now),
            _ => return,
        });
    }

    /// Keeps old accesses from looking new as the clock wraps. Due about every 100 ms.
    pub(crate) fn age_entries(&mut self) {
        if self.access.format == Format::Seconds {
            return;
        }
        for Database { entries, hands, .. } in &mut self.databases {
            let (stretch, next) = entries.walk(hands.ageing, 1 + entries.len() / AGEING_STEPS);
            stretch.for_each(|entry| self.access.age(entry));
            hands.ageing = next.unwrap_or(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: UnixMs = 1_800_000_000_000;

    fn keyspace_with_a_key(policy: EvictionPolicy) -> Keyspace {
        let mut keyspace = Keyspace::new(1, 1, START);
        keyspace.set_eviction_policy(policy, 16);
        keyspace.open(b"key").set_string(b"value", None);
        keyspace
    }

    #[test]
    fn idle_time_stays_right_long_after_the_fine_clock_has_wrapped() {
        let mut keyspace = keyspace_with_a_key(EvictionPolicy::AllkeysLru);
        for hours in 0..1000 {
            keyspace.advance(START + hours * 3_600_000 + 1500);
            keyspace.age_entries();
            let idle = keyspace.idle_seconds(keyspace.peek(b"key").unwrap());
            assert_eq!(idle, Some(hours as u32 * 3600 + 1));
        }
    }

    #[test]
    fn a_count_grows_slowly_outlasts_an_overwrite_and_runs_down_for_good() {
        let mut keyspace = keyspace_with_a_key(EvictionPolicy::AllkeysLfu);
        let count = |keyspace: &Keyspace| keyspace.frequency(keyspace.peek(b"key").unwrap());
        assert_eq!(count(&keyspace), Some(FIRST_COUNT));
        assert!((0..1000).all(|_| keyspace.read(b"key").is_some()));
        keyspace.open(b"key").set_string(b"a longer value", None);
        let reached = count(&keyspace).unwrap();
        assert!((12..30).contains(&reached), "{reached}");
        for minutes in 0..3000 {
            keyspace.advance(START + u64::from(minutes) * MINUTE_MS);
            keyspace.age_entries();
            assert_eq!(count(&keyspace), Some(reached.saturating_sub(minutes)));
        }
    }
}
