//! Tells how memory is used.

use ruvio_shared::board::{Database, Gauge};
use ruvio_shared::sys;

use super::footprint::Footprint;
use super::help::help;
use super::info::{Report, database_total, human_size, partition_name};
use super::prelude::*;
use crate::buffer;
use crate::store::memory;

/// Less memory than this is not worth the doctor's notice, whatever its share.
const NOTABLE_BYTES: u64 = 32 << 20;
/// How many members of a big value MEMORY USAGE weighs, unless it is told.
const DEFAULT_SAMPLES: usize = 5;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("memory", &[
        row("memory|usage", -3, &[READONLY], &[key(2, INSPECTS)], usage)
            .doc("key [SAMPLES count]", "Estimates a key's bytes from so many of its members, or from all if that is 0."),
        server_row("memory|stats", 2, &[], stats).doc("", "Breaks down the memory of the whole server."),
        server_row("memory|doctor", 2, &[], doctor).doc("", "Says in words what looks wrong with the server's memory."),
        server_row("memory|malloc-stats", 2, &[], malloc_stats).doc("", "Gives the figures of each shard's allocators."),
        server_row("memory|purge", 2, &[], purge).scope(Scope::AlwaysEverywhere(Merge::Same))
            .doc("", "Has every shard return its spare buffers and its allocator's free pages."),
        row("memory|help",   2, &[LOADING, STALE], &[], memory_help)
            .doc("", "Lists these subcommands."),
    ]).doc("subcommand [argument ...]", "Tells how memory is used."),
]};

fn usage(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut samples) = (args.bytes()?, DEFAULT_SAMPLES);
    while args.accept("SAMPLES") {
        samples = usize::try_from(args.integer()?).map_err(|_| CommandError::SYNTAX)?;
    }
    args.finish()?;
    reply.integer_or_null(db.peek(key).map(|entry| entry.memory_bytes(samples) as i64));
    Ok(())
}

fn stats(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.publish();
    let footprint = Footprint::of(shard);
    let databases = 0..shard.keyspace.database_count();
    let keys: u64 = databases.map(|db| database_total(shard, db, Database::keys)).sum();
    let counts = [
        ("peak.allocated", footprint.peak),
        ("total.allocated", footprint.used),
        ("startup.allocated", footprint.startup),
        ("lua.caches", footprint.scripts),
        ("script.VMs", footprint.lua),
        ("overhead.db.hashtable.lut", footprint.index),
        ("overhead.total", footprint.overhead()),
        ("keys.count", keys),
        ("keys.bytes-per-key", footprint.growth().checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", footprint.dataset()),
    ];
    let ratios = [
        ("dataset.percentage", footprint.dataset_percent()),
        ("peak.percentage", footprint.peak_percent()),
        ("fragmentation", footprint.fragmentation()),
    ];
    reply.map(counts.len() + ratios.len() + 1);
    counts.into_iter().for_each(|(name, count)| reply.field(name).integer(count as i64));
    ratios.into_iter().for_each(|(name, ratio)| reply.field(name).double(ratio));
    reply.field("fragmentation.bytes").integer(footprint.fragmentation_bytes());
    Ok(())
}

fn doctor(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.publish();
    let budget = shard.settings().memory.max_process_bytes as u64;
    let rows = shard.board.rows().iter().take(shard.settings().shards.into());
    let shards = Vec::from_iter(rows.map(|row| row.get(Gauge::UsedMemory)));
    let findings = diagnose(Footprint::of(shard), budget, &shards);
    let is_well = findings.is_empty();
    reply.verbatim(if is_well { "No memory problem was found.\n" } else { &findings });
    Ok(())
}

/// A line for each finding. `shards` has what each of them uses.
fn diagnose(footprint: Footprint, budget: u64, shards: &[u64]) -> String {
    let Footprint { used, resident, peak, scripts, lua, .. } = footprint;
    let dwarfs = |large: u64, small: u64| large > small + NOTABLE_BYTES.max(small / 2);
    let (fullest, &most) = (0..).zip(shards).max_by_key(|&(_, bytes)| bytes).unwrap_or((0, &0));
    let others = (shards.iter().sum::<u64>() - most).checked_div(shards.len() as u64 - 1);
    let mut findings = String::new();
    let mut note = |holds: bool, topic: &str, bytes: u64, text: &str| {
        if holds {
            findings += &format!("{topic}: {} {text}\n", human_size(bytes));
        }
    };
    note(
        budget > 0 && used > budget / 10 * 9,
        "Budget",
        used,
        "is in use, over 90% of maxmemory. At the limit, keys are evicted or writes are refused.",
    );
    note(
        dwarfs(peak, used),
        "Peak",
        peak,
        "was once in use, far more than now. Size the machine for that if it can recur.",
    );
    note(
        dwarfs(resident, used),
        "Fragmentation",
        resident.saturating_sub(used),
        "is resident but not in use. Try MEMORY PURGE, and see MEMORY MALLOC-STATS.",
    );
    note(
        dwarfs(used, resident),
        "Residence",
        used.saturating_sub(resident),
        "is allocated but not resident. Check that the machine is not swapping.",
    );
    note(
        others.is_some_and(|mean| dwarfs(most, mean)),
        "Balance",
        most,
        &format!(
            "is on shard {fullest}, far more than on others. Look for a big key or a common hash tag."
        ),
    );
    note(
        scripts + lua > NOTABLE_BYTES.max(used / 4),
        "Scripts",
        scripts + lua,
        "is taken by Lua. Pass values as arguments rather than in a script's text.",
    );
    findings
}

fn malloc_stats(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.publish();
    let mut report = Report::default();
    report.field("allocator", memory::ALLOCATOR);
    for (id, row) in (0..).zip(shard.board.rows()) {
        let (slab, vacant) = (row.get(Gauge::SlabBytes), row.get(Gauge::SlabVacantBytes));
        let heap = row.get(Gauge::UsedMemory).saturating_sub(slab);
        let resident = sys::usage(row.pid()).map_or(0, |usage| usage.resident_bytes);
        report.field(
            partition_name(shard, id),
            format_args!("heap={heap},slab={slab},slab_vacant={vacant},resident={resident}"),
        );
    }
    reply.verbatim(report.text);
    Ok(())
}

/// The slab needs no asking: it returns its empty pages at every tick.
fn purge(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    buffer::drain_pool();
    memory::collect();
    reply.ok();
    Ok(())
}

fn memory_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("memory", reply);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use super::{Footprint, diagnose};
    use crate::commands::transcript::{Player, transcript};
    use crate::store::slab;

    #[test]
    fn a_small_key_takes_its_slot_and_its_cell() {
        transcript(
            "
            > SET key value
            OK
            > MEMORY USAGE key SAMPLES 0
            (integer) 22
            > MEMORY USAGE missing
            (nil)
            > MEMORY USAGE missing SAMPLES -1
            (error) ERR syntax error
        ",
        );
    }

    #[test]
    fn the_doctor_names_each_trouble_and_no_other() {
        const GIB: u64 = 1 << 30;
        let well = Footprint { used: GIB, resident: GIB, peak: GIB, ..Footprint::default() };
        for (footprint, budget, shards, expected) in [
            (well, 2 * GIB, &[GIB][..], ""),
            (well, GIB, &[GIB / 2, GIB / 2], "Budget"),
            (Footprint { peak: 2 * GIB, ..well }, 0, &[GIB], "Peak"),
            (Footprint { resident: 2 * GIB, ..well }, 0, &[GIB], "Fragmentation"),
            (Footprint { resident: GIB / 2, ..well }, 0, &[GIB], "Residence"),
            (well, 0, &[0, GIB], "Balance"),
            (Footprint { lua: GIB / 2, ..well }, 0, &[GIB], "Scripts"),
        ] {
            let findings = diagnose(footprint, budget, shards);
            let topics = findings.lines().filter_map(|line| line.split(':').next());
            assert_eq!(String::from_iter(topics), expected);
        }
    }

    #[test]
    fn the_estimate_for_a_big_value_is_close_to_what_it_took() {
        let (mut player, before) = (Player::new(Settings::default()), slab::used_bytes());
        for member in 10_000..30_000 {
            player.call(&format!("SADD key member:{member}"));
        }
        let taken = slab::used_bytes() - before;
        for samples in ["", "SAMPLES 0"] {
            let reply = player.call(&format!("MEMORY USAGE key {samples}"));
            let estimate: usize = reply.strip_prefix("(integer) ").unwrap().parse().unwrap();
            assert!(estimate.abs_diff(taken) < taken / 50, "{estimate} for {taken}");
        }
    }
}
