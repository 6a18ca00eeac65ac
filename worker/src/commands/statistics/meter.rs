//! Counts the calls of handlers, and times those that are worth it.
//!
//! Two readings of the clock cost a good part of a GET. So once a quick command has been called
//! often, only a sample of its calls is timed, and each stands for those skipped before it. The
//! slow log makes up for that by timing each session's turn as a whole.
//!
//! Invariant: a command counts once, on the shard that runs it, when it has its reply.

use std::time::{Duration, Instant};

use ruvio_shared::board::{MAX_COMMANDS, Spike};
use ruvio_shared::resp::Reply;
use ruvio_shared::settings::Settings;

use crate::commands::{Attempt, Client, Command, Flag, Shard};

/// A command's first calls on a shard are all timed, and so are as many after a slow pipeline.
const EXACT_CALLS: u64 = 1000;
/// The gaps between samples are random, or they could fall in step with a client's pipeline.
const MEAN_GAP: u32 = 64;
/// With more arguments than this, even a quick command may be slow.
const MAX_SAMPLED_ARGUMENTS: usize = 32;
/// A quick command can reach a slow log threshold below this, so none is skipped.
const MIN_SAMPLED_THRESHOLD: Duration = Duration::from_millis(1);
/// How far slow commands may put the shard's time behind, which is kept in milliseconds.
const MAX_LAG: Duration = Duration::from_micros(50);

pub(in crate::commands) struct Meters {
    /// Each command's line in the ledger, by its number.
    pub(super) lines: Box<[Option<u16>; MAX_COMMANDS]>,
    /// By line.
    gaps: Box<[Gap; MAX_COMMANDS]>,
    slow_threshold: Option<Duration>,
    is_timing: bool,
    /// Whether a call has gone untimed in this session's turn.
    has_skipped: bool,
    /// How many more calls are timed, because an unknown one was slow.
    watched_calls: u64,
    /// What timed calls have taken since the time of day was last wanted.
    lag: Duration,
}

/// The untimed calls between two samples.
#[derive(Clone, Copy, Default)]
struct Gap {
    len: u32,
    left: u32,
}

impl Meters {
    pub(in crate::commands) fn new(settings: &Settings) -> Self {
        let slow_threshold =
            settings.slowlog_threshold_micros.try_into().ok().map(Duration::from_micros);
        Self {
            lines: Box::new([None; MAX_COMMANDS]),
            gaps: Box::new([Gap::default(); MAX_COMMANDS]),
            slow_threshold,
            is_timing: slow_threshold.is_some() || settings.latency_histograms,
            has_skipped: false,
            watched_calls: 0,
            lag: Duration::ZERO,
        }
    }

    /// The gap that follows a sample of a command that has had so many `calls`.
    fn next_gap(&mut self, calls: u64) -> Gap {
        self.watched_calls = self.watched_calls.saturating_sub(1);
        let is_strict = self.slow_threshold.is_some_and(|it| it < MIN_SAMPLED_THRESHOLD);
        let len = match self.is_timing {
            false => u32::MAX,
            true if is_strict || calls < EXACT_CALLS || self.watched_calls > 0 => 0,
            true => fastrand::u32(..=2 * MEAN_GAP),
        };
        Gap { len, left: len }
    }

    /// Cuts every gap short, and allows no new one for a while.
    fn watch(&mut self) {
        self.watched_calls = EXACT_CALLS;
        self.gaps.iter_mut().for_each(|gap| *gap = Gap { len: gap.len - gap.left, left: 0 });
    }
}

/// Whether this call is like any other of its command. A forwarded one without keys may be a copy.
#[inline(always)]
fn is_ordinary(client: &Client, command: &Command, arguments: &[&[u8]]) -> bool {
    arguments.len() <= MAX_SAMPLED_ARGUMENTS
        && (!command.keys.is_empty() || client.remote_address.is_none())
}

impl Shard {
    /// Counts a call that is about to be made without being timed. False if it is to be measured.
    #[inline(always)]
    pub(in crate::commands) fn count_untimed(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) -> bool {
        let line = self.line_of(command);
        let gap = &mut self.meters.gaps[line];
        if gap.left == 0 || !is_ordinary(client, command, arguments) {
            return false;
        }
        gap.left -= 1;
        self.meters.has_skipped = true;
        self.ledger().tally(line).count_call();
        true
    }

    /// Calls `command`, times it and counts it, unless it must wait or is a copy.
    #[inline(never)]
    pub(in crate::commands) fn call_measured(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        reply: &mut Reply,
    ) -> Attempt {
        let began = self.meters.is_timing.then(Instant::now);
        let mut attempt = if self.monitors.are_present() {
            self.call_monitored(client, command, arguments, reply)
        } else {
            self.call(client, command, arguments, reply)
        };
        let spent = began.map_or(Duration::ZERO, |began| began.elapsed());
        self.meters.lag += spent;
        match &mut attempt {
            Ok(Some(wait)) if !self.is_nested => wait.note_time(spent),
            _ if self.is_copy(client, command) => {}
            attempt => {
                if std::mem::take(&mut self.scripts.has_replied_error) && attempt.is_ok() {
                    self.tally(command).count_failure();
                }
                self.count_timed(client, command, arguments, spent);
            }
        }
        attempt
    }

    /// Counts a call that is over, and has `spent` this much of the shard's time.
    pub(in crate::commands) fn count_timed(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
        spent: Duration,
    ) {
        let line = self.line_of(command);
        let (calls, mut weight) = (self.ledger().tally(line).count_call(), 1);
        let is_sampled = command.is_quick && !command.may_block();
        if is_sampled && self.meters.gaps[line].left == 0 && is_ordinary(client, command, arguments)
        {
            weight += u64::from(self.meters.gaps[line].len);
            self.meters.gaps[line] = self.meters.next_gap(calls);
        }
        let (nanos, keeps_histogram) =
            (spent.as_nanos() as u64, self.settings().latency_histograms);
        self.ledger().tally(line).add_time(nanos, weight, keeps_histogram);
        if self.is_slow(spent) {
            self.note_slow(client, command, arguments, spent);
        }
    }

    #[cold]
    fn note_slow(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
        spent: Duration,
    ) {
        let is_fast = command.flags.contains(Flag::FAST);
        self.note_spike(if is_fast { Spike::FastCommand } else { Spike::Command }, spent);
        self.log_slow(client, command, arguments, spent);
    }

    /// Whether the time of day is worth reading after a command that is not quick, and so is timed.
    #[inline]
    pub(crate) fn has_time_passed(&mut self) -> bool {
        let has_passed = !self.meters.is_timing || self.meters.lag >= MAX_LAG;
        if has_passed {
            self.meters.lag = Duration::ZERO;
        }
        has_passed
    }

    /// Starts timing a group of turns, if there is a slow log.
    #[inline]
    pub(crate) fn start_laps(&mut self) -> Option<Instant> {
        self.meters.has_skipped = false;
        self.meters.slow_threshold.map(|_| Instant::now())
    }

    /// Ends the turn that `began`, and begins the next. Gives its time if an untimed call may have
    /// been slow.
    #[inline]
    pub(crate) fn end_lap(&mut self, began: &mut Instant) -> Option<Duration> {
        let now = Instant::now();
        let spent = now - std::mem::replace(began, now);
        (std::mem::take(&mut self.meters.has_skipped) && self.is_slow(spent)).then_some(spent)
    }

    /// Logs a slow turn's `only_request`. Of several, any may be to blame, so the next are timed.
    #[cold]
    pub(crate) fn blame(
        &mut self,
        client: &Client,
        only_request: Option<(&Command, &[&[u8]])>,
        spent: Duration,
    ) {
        match only_request.filter(|(command, _)| command.is_quick) {
            Some((command, arguments)) => self.note_slow(client, command, arguments, spent),
            None => self.meters.watch(),
        }
    }

    #[inline]
    pub(super) fn is_slow(&self, spent: Duration) -> bool {
        self.meters.slow_threshold.is_some_and(|threshold| spent >= threshold)
    }

    /// Starts again from zero if any shard has been sent CONFIG RESETSTAT.
    #[inline]
    pub(crate) fn follow_resets(&mut self) {
        if self.board.follow_ledger_resets(self.start.shard) {
            self.meters.gaps.fill(Gap::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::transcript::Player;

    #[test]
    fn every_call_is_counted_and_samples_stand_for_those_before_them() {
        for (slowlog_threshold_micros, max_lag) in [(10_000, 2 * MEAN_GAP), (999, 0)] {
            let mut player =
                Player::new(Settings { slowlog_threshold_micros, ..Settings::default() });
            for calls in [EXACT_CALLS, 5 * EXACT_CALLS] {
                player.call("CONFIG RESETSTAT");
                (0..calls).for_each(|_| _ = player.call("GET key"));
                let get = &player.shard.board.commands(0..1)["get"];
                let max_lag = if calls == EXACT_CALLS { 0 } else { max_lag.into() };
                assert_eq!(get.calls, calls);
                assert!(calls - get.histogram.count() <= max_lag && get.nanos > 0);
            }
        }
    }

    #[test]
    fn the_calls_after_a_slow_pipeline_are_all_timed() {
        let mut player = Player::new(Settings::default());
        let skips = |player: &mut Player, calls| {
            player.shard.start_laps();
            (0..calls).for_each(|_| _ = player.call("GET key"));
            player.shard.end_lap(&mut (Instant::now() - Duration::from_secs(1))).is_some()
        };
        assert!(skips(&mut player, 2 * EXACT_CALLS));
        player.shard.blame(&player.client, None, Duration::from_secs(1));
        assert!(!skips(&mut player, EXACT_CALLS));
        let get = &player.shard.board.commands(0..1)["get"];
        assert_eq!(get.histogram.count(), get.calls);
        assert!(skips(&mut player, EXACT_CALLS));
    }
}
