//! A shard's figures for each command and each kind of error.
//!
//! Invariant: only the shard's worker writes its ledger. A reset is a request in the asker's own
//! ledger, and readers pass over a shard until its worker has followed every request.
//!
//! Lines are given out from the front as names turn up, so pages that no name needs stay untouched.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, fence};

use super::Board;
use super::histogram::{BUCKETS, Histogram};
use super::row::increase;
use super::spikes::Spikes;
use crate::slot::ShardId;

/// Room for every command and subcommand.
pub const MAX_COMMANDS: usize = 512;
/// The longest name of a command or an error.
pub const MAX_NAME_BYTES: usize = 32;
/// Scripts can make up any number of errors. The last line takes those that find no room.
const MAX_ERRORS: usize = 128;
const OTHER_ERRORS: &str = "ERRORSTATS_OVERFLOW";

/// On cache lines of its own, since every worker reads it often and it seldom changes.
#[repr(C, align(128))]
struct Resets {
    asked: AtomicU64,
    /// The server's total of `asked` when this ledger was last cleared.
    followed: AtomicU64,
}

#[repr(C)]
pub struct Ledger {
    resets: Resets,
    pub(super) spikes: Spikes,
    errors: Lines<AtomicU64, MAX_ERRORS>,
    commands: Lines<Tally, MAX_COMMANDS>,
}

/// One command's words on one shard.
#[repr(C)]
pub struct Tally {
    calls: AtomicU64,
    nanos: AtomicU64,
    rejected_calls: AtomicU64,
    failed_calls: AtomicU64,
    buckets: [AtomicU64; BUCKETS],
}

/// One command's figures since the last reset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandFigures {
    pub calls: u64,
    pub nanos: u64,
    /// Refused before they ran, and not among `calls`.
    pub rejected_calls: u64,
    /// Those of `calls` that ended in an error.
    pub failed_calls: u64,
    /// Empty without `latency_histograms`. Its count can lag behind `calls`.
    pub histogram: Histogram,
}

/// Names padded with zeroes, each with its words.
#[repr(C)]
struct Lines<T, const N: usize> {
    len: AtomicUsize,
    lines: [([AtomicU8; MAX_NAME_BYTES], T); N],
}

impl<T, const N: usize> Lines<T, N> {
    fn used(&self) -> &[([AtomicU8; MAX_NAME_BYTES], T)] {
        &self.lines[..self.len.load(Acquire)]
    }

    fn iter(&self) -> impl Iterator<Item = (String, &T)> {
        self.used().iter().map(|(name, words)| {
            let bytes = name.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0);
            (bytes.map(char::from).collect(), words)
        })
    }

    /// The line of `name`, which is added if fewer than `limit` are in use.
    fn find_or_add(&self, name: &str, limit: usize) -> Option<usize> {
        let (padded, used) = (|| name.bytes().chain(std::iter::repeat(0)), self.used());
        let found = used.iter().position(|(ours, _)| {
            ours.iter().zip(padded()).all(|(ours, theirs)| ours.load(Relaxed) == theirs)
        });
        found.or_else(|| {
            let (ours, _) = self.lines[..limit].get(used.len())?;
            ours.iter().zip(padded()).for_each(|(ours, theirs)| ours.store(theirs, Relaxed));
            self.len.store(used.len() + 1, Release);
            Some(used.len())
        })
    }
}

impl Tally {
    /// Gives the count so far.
    #[inline]
    pub fn count_call(&self) -> u64 {
        increase(&self.calls, 1);
        self.calls.load(Relaxed)
    }

    pub fn count_rejection(&self) {
        increase(&self.rejected_calls, 1);
    }

    pub fn count_failure(&self) {
        increase(&self.failed_calls, 1);
    }

    /// Adds the time of `calls` calls that took `nanos` each.
    #[inline]
    pub fn add_time(&self, nanos: u64, calls: u64, keeps_histogram: bool) {
        increase(&self.nanos, nanos.saturating_mul(calls));
        if keeps_histogram {
            increase(&self.buckets[Histogram::bucket_of(nanos)], calls);
        }
    }

    fn clear(&self) {
        let counts = [&self.calls, &self.nanos, &self.rejected_calls, &self.failed_calls];
        counts.into_iter().chain(&self.buckets).for_each(|word| word.store(0, Relaxed));
    }

    fn add_to(&self, sum: &mut CommandFigures) {
        sum.calls += self.calls.load(Relaxed);
        sum.nanos = sum.nanos.saturating_add(self.nanos.load(Relaxed));
        sum.rejected_calls += self.rejected_calls.load(Relaxed);
        sum.failed_calls += self.failed_calls.load(Relaxed);
        let buckets = sum.histogram.0.iter_mut().zip(&self.buckets);
        buckets.for_each(|(sum, bucket)| *sum += bucket.load(Relaxed));
    }
}

/// What the shard's worker writes.
impl Ledger {
    /// The line that the command called `name` has for as long as the server runs.
    pub fn line_of(&self, name: &str) -> usize {
        self.commands.find_or_add(name, MAX_COMMANDS).expect("there is room for every command")
    }

    #[inline]
    pub fn tally(&self, line: usize) -> &Tally {
        &self.commands.lines[line % MAX_COMMANDS].1
    }

    /// Counts an error whose first word is `code`, in printable ASCII.
    pub fn count_error(&self, code: &str) {
        let own = self.errors.find_or_add(code, MAX_ERRORS - 1);
        let line = own.or_else(|| self.errors.find_or_add(OTHER_ERRORS, MAX_ERRORS));
        increase(&self.errors.lines[line.expect("the last line is kept free")].1, 1);
    }

    pub(super) fn ask_for_reset(&self) {
        increase(&self.resets.asked, 1);
    }
}

impl Board {
    /// By name, such as `get` or `config|get`, the commands that `shards` have been sent.
    pub fn commands(
        &self,
        shards: impl Iterator<Item = ShardId>,
    ) -> BTreeMap<String, CommandFigures> {
        let mut sums = BTreeMap::new();
        for (name, tally) in self.current_ledgers(shards).flat_map(|ledger| ledger.commands.iter())
        {
            tally.add_to(sums.entry(name).or_default());
        }
        sums.retain(|_, sum: &mut CommandFigures| sum.calls + sum.rejected_calls > 0);
        sums
    }

    /// By their first word, which is printable ASCII, how many errors `shards` have given.
    pub fn errors(&self, shards: impl Iterator<Item = ShardId>) -> BTreeMap<String, u64> {
        let (mut sums, resets) = (BTreeMap::new(), self.resets_asked());
        for (code, count) in self.current_ledgers(shards).flat_map(|ledger| ledger.errors.iter()) {
            *sums.entry(code).or_default() += count.load(Relaxed);
        }
        // After a reset, lines get other names while we read them.
        fence(Acquire);
        sums.retain(|_, count| *count > 0);
        if self.resets_asked() == resets { sums } else { BTreeMap::new() }
    }

    /// Clears the ledger of `shard` if any shard has had a reset, and says whether it did. Only its
    /// worker may call this, and must before it counts what may have been sent after that reset.
    #[inline]
    pub fn follow_ledger_resets(&self, shard: ShardId) -> bool {
        let (ledger, resets) = (self.ledger(shard), self.resets_asked());
        let is_behind = ledger.resets.followed.load(Relaxed) != resets;
        if is_behind {
            ledger.commands.used().iter().for_each(|(_, tally)| tally.clear());
            ledger.errors.used().iter().for_each(|(_, count)| count.store(0, Relaxed));
            ledger.errors.len.store(0, Relaxed);
            ledger.resets.followed.store(resets, Release);
        }
        is_behind
    }

    #[inline]
    fn resets_asked(&self) -> u64 {
        self.ledgers().iter().map(|ledger| ledger.resets.asked.load(Relaxed)).sum()
    }

    fn current_ledgers(
        &self,
        shards: impl Iterator<Item = ShardId>,
    ) -> impl Iterator<Item = &Ledger> {
        let (ledgers, resets) = (shards.map(|shard| self.ledger(shard)), self.resets_asked());
        ledgers.filter(move |ledger| ledger.resets.followed.load(Acquire) == resets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(board: &Board, shard: ShardId, name: &str) {
        let ledger = board.ledger(shard);
        ledger.tally(ledger.line_of(name)).count_call();
    }

    #[test]
    fn shards_add_up_by_name_and_a_reset_hides_them_all_at_once() {
        let board = Board::create(2).unwrap();
        for (shard, name) in [(0, "get"), (1, "getex"), (1, "get"), (1, "get")] {
            call(&board, shard, name);
        }
        board.ledger(1).count_error("ERR");
        assert_eq!([0..2, 1..2].map(|shards| board.commands(shards)["get"].calls), [3, 2]);

        board.reset_statistics(0);
        assert!(board.commands(0..2).is_empty() && board.errors(0..2).is_empty());
        assert!(board.follow_ledger_resets(1));
        call(&board, 1, "get");
        assert_eq!((board.commands(0..2).len(), board.commands(0..2)["get"].calls), (1, 1));
    }

    #[test]
    fn errors_beyond_the_bound_share_a_line() {
        let board = Board::create(1).unwrap();
        (0..200).chain(0..1).for_each(|number| board.ledger(0).count_error(&format!("E{number}")));
        let errors = board.errors(0..1);
        assert_eq!((errors.len(), errors["E0"], errors[OTHER_ERRORS]), (MAX_ERRORS, 2, 73));
    }
}
