//! The work that no client asks for: expiry, timeouts, freeing memory and keeping the board fresh.
//! Each job is cut into slices that are short beside a turn.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use ruvio_shared::board::{Counter, Gauge, Spike};

use super::Worker;
use super::defragmenter::Defragmenter;
use super::endpoints::Transport;
use super::rates::Rates;
use crate::buffer;
use crate::store::{debris, memory, slab};

const TICK: Duration = Duration::from_millis(100);
/// After so many ticks without a command, the shard gives up the memory it keeps at hand.
const SETTLING_TICKS: u32 = 2;
const EXPIRY_TICK: Duration = Duration::from_millis(25);
const EXPIRY_TIME_BUDGET: Duration = Duration::from_micros(750);
const EXPIRY_KEY_BUDGET: usize = 1024;
const DEBRIS_PIECES_PER_TURN: usize = 2048;
const RELEASED_PAGES_PER_TURN: usize = 4;
/// The allocator is asked for its free pages once use has fallen by this much.
const COLLECT_AFTER_BYTES: usize = 1 << 20;
/// While debris is cleared it is asked this often, since each page that it returns takes time.
const COLLECT_DEBRIS_BYTES: usize = 4 << 20;
/// The thread's CPU clock costs a system call, so it is read at most this often.
const CPU_SAMPLE_GAP: Duration = Duration::from_micros(200);

pub(super) struct Upkeep {
    next_tick: Instant,
    next_expiry: Instant,
    /// How many ticks in a row have seen no command.
    idle_ticks: u32,
    is_releasing_pages: bool,
    peak_bytes: usize,
    /// The most that the allocator has held since it was last asked, while debris is cleared.
    debris_peak_bytes: usize,
    defragmenter: Defragmenter,
    /// How many commands had run by the last tick.
    commands: u64,
    rates: Rates,
    /// When the CPU clock was last read, and what it said.
    cpu_sample: Option<(Instant, Duration)>,
}

impl Upkeep {
    pub(super) fn new(now: Instant, commands: u64) -> Self {
        Self {
            next_tick: now,
            next_expiry: now,
            idle_ticks: 0,
            is_releasing_pages: false,
            peak_bytes: 0,
            debris_peak_bytes: 0,
            defragmenter: Defragmenter::default(),
            commands,
            rates: Rates::default(),
            cpu_sample: None,
        }
    }

    /// Frees a slice of the debris, and says whether more is left.
    fn clear_debris(&mut self) -> bool {
        if !debris::clear(DEBRIS_PIECES_PER_TURN) {
            self.debris_peak_bytes = 0;
            return false;
        }
        let held = memory::used_bytes() - slab::used_bytes();
        self.debris_peak_bytes = self.debris_peak_bytes.max(held);
        if held + COLLECT_DEBRIS_BYTES <= self.debris_peak_bytes {
            self.debris_peak_bytes = held;
            memory::collect();
        }
        true
    }
}

impl Worker {
    /// Does a slice of each job that is due, and says when the next one is.
    pub(super) fn keep_up(&mut self) -> Instant {
        self.shard.follow_orders();
        self.shard.follow_resets();
        if self.upkeep.next_tick <= self.now {
            self.tick();
        }
        if self.upkeep.next_expiry <= self.now {
            self.expire_keys();
        }
        self.hand_out_mail();
        let upkeep = &mut self.upkeep;
        upkeep.is_releasing_pages =
            upkeep.is_releasing_pages && (0..RELEASED_PAGES_PER_TURN).all(|_| slab::release_page());
        // What debris leaves behind is not worth moving: most of it is about to be freed.
        if upkeep.clear_debris() {
            return self.now;
        }
        let next_slice = upkeep.defragmenter.run(&mut self.shard, self.now, upkeep.idle_ticks > 0);
        let keyspace = &self.shard.keyspace;
        if self.shard.has_news_to_send() || upkeep.is_releasing_pages {
            return self.now;
        }
        let expires_soon = keyspace
            .next_deadline()
            .is_some_and(|deadline| deadline <= keyspace.now() + TICK.as_millis() as u64);
        let timeouts = [
            self.shard.blocked.next_timeout(),
            self.shard.pause.next_change(),
            self.shard.waits.next_timeout(),
        ];
        let next_timeout = timeouts.into_iter().flatten().min().map(|timeout| {
            self.now + TICK.min(Duration::from_millis((timeout + 1).saturating_sub(keyspace.now())))
        });
        let timers = [expires_soon.then_some(upkeep.next_expiry), next_timeout, next_slice];
        timers.into_iter().flatten().fold(upkeep.next_tick, Instant::min)
    }

    /// Keeps the record of the turn that took most CPU time. It can be `CPU_SAMPLE_GAP` too high.
    pub(super) fn time_turn(&mut self, now: Instant) {
        if self.upkeep.cpu_sample.is_some_and(|(at, _)| now - at < CPU_SAMPLE_GAP) {
            return;
        }
        let cpu =
            clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).expect("Linux has this clock").into();
        if let Some((_, before)) = self.upkeep.cpu_sample.replace((now, cpu)) {
            let (row, micros) = (self.shard.row(), (cpu - before).as_micros() as u64);
            row.set(Gauge::LongestTurnCpuMicros, micros.max(row.get(Gauge::LongestTurnCpuMicros)));
        }
    }

    fn expire_keys(&mut self) {
        let started = Instant::now();
        self.upkeep.next_expiry = started + EXPIRY_TICK;
        let batch = self.shard.settings().memory.active_expire_maintenance_keys;
        for _ in 0..EXPIRY_KEY_BUDGET / batch {
            if !self.shard.keyspace.sweep(batch) || started.elapsed() >= EXPIRY_TIME_BUDGET {
                break;
            }
        }
        self.shard.note_spike(Spike::ExpireCycle, started.elapsed());
        self.shard.announce();
    }

    fn tick(&mut self) {
        let (now, settings, row) = (self.now, self.shard.settings(), self.shard.row());
        self.upkeep.next_tick = now + TICK;
        self.endpoints.wake_where(|session, transport| {
            session.trim();
            match transport {
                Transport::Socket(connection)
                    if connection.has_timed_out(session, settings, now) =>
                {
                    connection.abort();
                    true
                }
                _ => session.is_stranded(),
            }
        });

        let total = row.get(Counter::Commands);
        let commands = total.saturating_sub(std::mem::replace(&mut self.upkeep.commands, total));
        self.upkeep.rates.publish(row, now);
        row.beat();
        self.shard.publish();
        self.shard.keyspace.age_entries();
        self.upkeep.idle_ticks =
            if commands == 0 { self.upkeep.idle_ticks.saturating_add(1) } else { 0 };
        if let Some(storage) = &mut self.shard.storage {
            storage.tick(&mut self.shard.keyspace);
        }
        self.return_memory();
    }

    fn return_memory(&mut self) {
        let is_idle = self.upkeep.idle_ticks >= SETTLING_TICKS;
        self.upkeep.is_releasing_pages = true;
        let before = memory::used_bytes();
        if is_idle {
            buffer::drain_pool();
            self.arena = bumpalo::Bump::new();
        }
        let (used, peak) = (memory::used_bytes(), self.upkeep.peak_bytes.max(before));
        let has_shrunk =
            used + if is_idle { 1 } else { COLLECT_AFTER_BYTES.max(peak / 64) } <= peak;
        self.upkeep.peak_bytes = if has_shrunk { used } else { peak };
        if has_shrunk {
            memory::collect();
        }
    }
}
