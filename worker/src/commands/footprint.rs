//! Adds up the memory of the whole server, for INFO and MEMORY.
//!
//! Invariant: every figure comes from the board or the kernel, so no worker is waited for.

use ruvio_shared::board::{Counter, Gauge, Row};
use ruvio_shared::sys::{self, Usage};

use super::Shard;
use super::info::Report;
use crate::keyspace::UnixMs;
use crate::store::{memory, slab};

/// In bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub(super) used: u64,
    pub(super) resident: u64,
    pub(super) peak: u64,
    pub(super) peak_at: UnixMs,
    pub(super) startup: u64,
    pub(super) index: u64,
    pub(super) scripts: u64,
    pub(super) lua: u64,
}

impl Footprint {
    pub(super) fn of(shard: &Shard) -> Self {
        let (board, used) = (&shard.board, shard.board.total(Gauge::UsedMemory));
        let peak_of = |row: &Row| (row.get(Counter::PeakMemory), row.get(Counter::PeakMemoryAtMs));
        let (peak, peak_at) = board.rows().iter().map(peak_of).max().unwrap_or_default();
        Self {
            used,
            resident: processes(shard).map(|usage| usage.resident_bytes).sum(),
            peak: peak.max(used),
            peak_at,
            startup: board.total(Gauge::StartupMemory),
            index: board.total(Gauge::IndexBytes),
            scripts: board.total(Gauge::CachedScriptBytes),
            lua: board.total(Gauge::LuaBytes),
        }
    }

    pub(super) fn overhead(&self) -> u64 {
        (self.startup + self.index + self.scripts + self.lua).min(self.used)
    }

    pub(super) fn dataset(&self) -> u64 {
        self.used - self.overhead()
    }

    /// What has been allocated since the workers started.
    pub(super) fn growth(&self) -> u64 {
        self.used.saturating_sub(self.startup)
    }

    pub(super) fn dataset_percent(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.growth())
    }

    pub(super) fn peak_percent(&self) -> f64 {
        100.0 * ratio(self.used, self.peak)
    }

    pub(super) fn fragmentation(&self) -> f64 {
        ratio(self.resident, self.used)
    }

    /// Negative while allocations are untouched or swapped out.
    pub(super) fn fragmentation_bytes(&self) -> i64 {
        self.resident as i64 - self.used as i64
    }
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// What the supervisor and each worker use. A worker that has just died uses nothing.
pub(super) fn processes(shard: &Shard) -> impl Iterator<Item = Usage> {
    let workers = shard.board.rows().iter().map(Row::pid);
    workers.chain([shard.start.supervisor_pid]).filter_map(|pid| sys::usage(pid).ok())
}

impl Shard {
    /// Comes before any data is loaded.
    pub(crate) fn publish_startup_memory(&self) {
        self.row().set(Gauge::StartupMemory, memory::used_bytes() as u64);
    }

    /// Shards peak at different times, so each keeps the highest total that it has seen.
    pub(super) fn publish_footprint(&self) {
        let row = self.row();
        row.set(Gauge::IndexBytes, self.keyspace.index_bytes() as u64);
        row.set(Gauge::SlabBytes, slab::used_bytes() as u64);
        row.set(Gauge::SlabVacantBytes, slab::vacant_bytes() as u64);
        if row.raise(Counter::PeakMemory, self.board.total(Gauge::UsedMemory)) {
            row.raise(Counter::PeakMemoryAtMs, self.keyspace.now());
        }
    }
}

pub(super) fn info(shard: &Shard, report: &mut Report) {
    let (board, footprint) = (&shard.board, Footprint::of(shard));
    report.size("used_memory", footprint.used);
    report.size("used_memory_rss", footprint.resident);
    report.size("used_memory_peak", footprint.peak);
    report.field("used_memory_peak_time", footprint.peak_at / 1000);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", footprint.peak_percent()));
    report.field("used_memory_overhead", footprint.overhead());
    report.field("used_memory_startup", footprint.startup);
    report.field("used_memory_dataset", footprint.dataset());
    report.field("used_memory_dataset_perc", format_args!("{:.2}%", footprint.dataset_percent()));
    if let Ok(bytes) = sys::total_memory_bytes() {
        report.size("total_system_memory", bytes);
    }
    report.size("used_memory_lua", footprint.lua);
    report.size("used_memory_vm_total", footprint.lua);
    report.size("used_memory_scripts", footprint.scripts);
    report.field("active_defrag_running", board.total(Gauge::IsDefragmenting));
    // Each shard has a copy of the same scripts.
    let scripts = board.rows().iter().map(|row| row.get(Gauge::CachedScripts)).max();
    report.field("number_of_cached_scripts", scripts.unwrap_or(0));
    super::functions::info(shard, report);
    let settings = &shard.settings().memory;
    report.size("maxmemory", settings.max_process_bytes as u64);
    report.field("maxmemory_policy", settings.maxmemory_policy);
    report.field("max_shard_bytes", settings.max_shard_bytes);
    report.field("charged_bytes", footprint.used);
    report.field("index_memory_bytes", footprint.index);
    report.field("mem_fragmentation_ratio", format_args!("{:.2}", footprint.fragmentation()));
    report.field("mem_fragmentation_bytes", footprint.fragmentation_bytes());
    report.field("mem_allocator", memory::ALLOCATOR);
}
