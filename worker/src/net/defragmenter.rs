//! Decides when data is moved to empty the slab's pages, and how fast.
//!
//! A quick pass moves entries. If that wins little, the next also goes into big values. If that wins
//! little too, the waste is put up with until it has grown. Invariant: with nothing to win, a turn
//! only compares a few numbers.

use std::time::{Duration, Instant};

use ruvio_shared::board::{Counter, Gauge};

use crate::commands::Shard;
use crate::keyspace::{Pass, Reach};
use crate::store::{Effort, slab};

const SLICE: Duration = Duration::from_micros(400);
/// The gap between slices while clients are busy and the waste is bearable.
const REST: Duration = Duration::from_millis(2);
/// How long until values that a snapshot held are tried again.
const RETRY: Duration = Duration::from_secs(1);
/// A pass begins when it could win one part in so many of the bytes in use.
const IDLE_PARTS: usize = 256;
const BUSY_PARTS: usize = 32;
/// From this share on, every turn has a slice.
const URGENT_PARTS: usize = 24;
/// Under a memory budget, which waste would take the process past, so many times less is borne.
const BUDGET_STRICTNESS: usize = 3;
const LEAST_GAIN_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Defragmenter {
    attempt: Option<Attempt>,
    /// The slab's vacant bytes that cannot be won, as far as is known.
    tolerated_bytes: usize,
    resting_until: Option<Instant>,
}

struct Attempt {
    pass: Pass,
    /// The slab's figures when the pass began.
    vacant_bytes: usize,
    surplus_bytes: usize,
    won_bytes: usize,
}

impl Attempt {
    fn new(reach: Reach) -> Self {
        let (vacant_bytes, surplus_bytes) = (slab::vacant_bytes(), slab::surplus_bytes());
        Self { pass: Pass::new(reach), vacant_bytes, surplus_bytes, won_bytes: 0 }
    }

    /// Works for a slice, and says whether more is left.
    fn advance(&mut self, shard: &mut Shard) -> bool {
        let (started, vacant_bytes) = (Instant::now(), slab::vacant_bytes());
        let mut is_left = slab::surplus_bytes() > 0;
        while is_left && started.elapsed() < SLICE {
            let mut effort = Effort::default();
            is_left = self.pass.step(&mut shard.keyspace, &mut effort);
            shard.row().add(Counter::DefragHits, effort.moved);
            shard.row().add(Counter::DefragMisses, effort.left_alone);
        }
        self.won_bytes += vacant_bytes.saturating_sub(slab::vacant_bytes());
        is_left
    }
}

impl Defragmenter {
    /// Does a slice if one is due, and says when the next one is.
    #[inline]
    pub(super) fn run(
        &mut self,
        shard: &mut Shard,
        now: Instant,
        is_idle: bool,
    ) -> Option<Instant> {
        if self.resting_until.is_some_and(|until| now < until) {
            return self.resting_until;
        }
        let strictness = if shard.has_budget() { BUDGET_STRICTNESS } else { 1 };
        let parts = if is_idle { IDLE_PARTS } else { BUSY_PARTS * strictness };
        if self.attempt.is_none() && self.is_worthwhile(parts) {
            self.attempt = Some(Attempt::new(Reach::Entries));
        }
        let is_left = self.attempt.as_mut()?.advance(shard);
        let is_urgent =
            is_idle || slab::surplus_bytes() > slab::used_bytes() / (URGENT_PARTS * strictness);
        self.resting_until = Some(if is_urgent { now } else { now + REST });
        if let Some(attempt) = self.attempt.take_if(|_| !is_left) {
            self.conclude(&attempt, now);
        }
        shard.row().set(Gauge::IsDefragmenting, self.attempt.is_some().into());
        self.resting_until
    }

    #[inline]
    fn is_worthwhile(&mut self, parts: usize) -> bool {
        let (margin, vacant) =
            (LEAST_GAIN_BYTES.max(slab::used_bytes() / parts), slab::vacant_bytes());
        self.tolerated_bytes = self.tolerated_bytes.min(vacant);
        if vacant - self.tolerated_bytes < margin {
            return false;
        }
        let surplus = slab::surplus_bytes();
        self.tolerated_bytes = vacant - surplus;
        surplus >= margin
    }

    fn conclude(&mut self, attempt: &Attempt, now: Instant) {
        self.tolerated_bytes = 0;
        if attempt.won_bytes > attempt.surplus_bytes / 4 || slab::surplus_bytes() == 0 {
            return;
        }
        match attempt.pass.reach {
            Reach::Entries => self.attempt = Some(Attempt::new(Reach::Members)),
            Reach::Members if attempt.pass.has_skipped => self.resting_until = Some(now + RETRY),
            Reach::Members => self.tolerated_bytes = attempt.vacant_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use super::*;
    use crate::commands::transcript::Player;

    /// Runs it until it has nothing to do, and counts the cells that it looked at.
    fn settle(defragmenter: &mut Defragmenter, player: &mut Player) -> u64 {
        let looks = |player: &Player| {
            let row = player.shard.row();
            row.get(Counter::DefragHits) + row.get(Counter::DefragMisses)
        };
        let (before, mut now) = (looks(player), Instant::now());
        while let Some(due) = defragmenter.run(&mut player.shard, now, false) {
            now = due;
        }
        looks(player) - before
    }

    #[test]
    fn it_reaches_members_when_entries_win_nothing_and_then_rests() {
        let (mut player, mut defragmenter) =
            (Player::new(Settings::default()), Defragmenter::default());
        (0..5000).for_each(|member| _ = player.call(&format!("SADD key {member:m>200}")));
        assert_eq!(settle(&mut defragmenter, &mut player), 0);
        player.call("SPOP key 2000");
        assert!(settle(&mut defragmenter, &mut player) > 0);
        assert_eq!(slab::surplus_bytes(), 0);
        assert_eq!(settle(&mut defragmenter, &mut player), 0);
    }

    #[test]
    fn it_gives_up_on_cells_that_it_cannot_reach() {
        let (mut player, mut defragmenter) =
            (Player::new(Settings::default()), Defragmenter::default());
        let mut cells =
            Vec::from_iter((0..5000).map(|_| crate::store::Cell::new([], &[0; 200], &[])));
        fastrand::Rng::with_seed(1).shuffle(&mut cells);
        cells.truncate(1000);
        assert!(settle(&mut defragmenter, &mut player) > 0);
        assert!(slab::surplus_bytes() > 0);
        assert_eq!(settle(&mut defragmenter, &mut player), 0);
    }
}
