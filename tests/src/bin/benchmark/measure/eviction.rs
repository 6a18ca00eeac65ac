//! Measures a full cache: how often it hits, and how well it keeps to its budget.

use anyhow::{Context, Result, ensure};
use ruvio_tests::Value;

use crate::load::{Expect, KEY_BYTES};
use crate::options::Options;
use crate::report::{Better, Column, Figures, Table};
use crate::scenarios::{Data, Setup};
use crate::server::{Contender, Server};
use crate::usage;

const MIB: u64 = 1 << 20;
const POLICIES: [&str; 4] = ["allkeys-lru", "allkeys-lfu", "volatile-lru", "volatile-ttl"];

const HIT_COLUMNS: &[Column] = &[("Hits %", Better::Higher), ("Growth MiB", Better::Neither)];
const HIT_BUDGET: u64 = 16 * MIB;
const HIT_VALUE_BYTES: usize = 100;
const ZIPF_KEYS: u32 = 1_000_000;
const ZIPF_EXPONENT: f64 = 0.9;
/// The first half only warms the cache.
const TRACE_LEN: usize = 1_200_000;
const TRACE_BATCH: usize = 200;

const RESIDENT_COLUMNS: &[Column] = &[("Peak growth, % of budget", Better::Lower)];
const RESIDENT_BUDGET: u64 = 32 * MIB;
/// One budget's worth of each is written in turn.
const VALUE_BYTES: [usize; 10] = [200, 200, 200, 200, 200, 1500, 1500, 1500, 1500, 1500];
const WEIGHINGS_PER_BUDGET: u32 = 8;

fn hit_names() -> impl Iterator<Item = (&'static str, String)> {
    POLICIES[..2].iter().map(|&policy| (policy, format!("eviction/zipf/{policy}")))
}

fn resident_names() -> impl Iterator<Item = (&'static str, String)> {
    POLICIES.iter().map(|&policy| (policy, format!("eviction/resident/{policy}")))
}

pub(crate) fn names() -> Vec<String> {
    hit_names().chain(resident_names()).map(|(_, name)| name).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let title = "Hit rate at equal resident memory";
    tabulate(title, HIT_COLUMNS, hit_names(), hit_rates, &options.only, options)?;
    // Redis refuses some of these writes, so this is measured against the budget alone.
    let title = "Resident memory while ten budgets are written";
    tabulate(title, RESIDENT_COLUMNS, resident_names(), peak, &[Contender::Ruvio], options)
}

fn tabulate(
    title: &str,
    columns: &'static [Column],
    names: impl Iterator<Item = (&'static str, String)>,
    measure: fn(&'static str, &Options) -> Result<Vec<Figures>>,
    contenders: &[Contender],
    options: &Options,
) -> Result<()> {
    let selected = Vec::from_iter(names.filter(|(_, name)| options.selects(name)));
    if !selected.is_empty() {
        let mut table = Table::begin(title, columns, contenders);
        for (policy, name) in selected {
            table.add(&name, &measure(policy, options).context(name.clone())?);
        }
        table.finish();
    }
    Ok(())
}

/// A server that may fill all of its budget, and the resident memory that it starts with.
struct Cache {
    server: Server,
    idle_bytes: u64,
}

impl Cache {
    fn start(contender: Contender, policy: &str, budget: u64, options: &Options) -> Result<Self> {
        let budget = budget.to_string();
        let flags = ["--maxmemory", &budget, "--maxmemory-policy", policy];
        let ours = [&flags, Setup::IN_MEMORY.ruvio_flags, &["--memory-headroom-bytes", "0"]];
        let setup = Setup { ruvio_flags: &ours.concat(), peer_flags: &flags, ..Setup::IN_MEMORY };
        let server = Server::start(contender, &setup, options)?;
        Ok(Self { idle_bytes: usage::resident_bytes(server.pid())?, server })
    }

    fn growth(&self) -> Result<u64> {
        Ok(usage::resident_bytes(self.server.pid())?.saturating_sub(self.idle_bytes))
    }
}

/// The servers count memory differently, so a trial shows each which budget makes it grow alike.
fn hit_rates(policy: &'static str, options: &Options) -> Result<Vec<Figures>> {
    let trace = zipf_trace();
    let measure = |&contender| {
        let trial = Cache::start(contender, policy, HIT_BUDGET, options)?;
        let keys = (2 * HIT_BUDGET / HIT_VALUE_BYTES as u64) as u32;
        let fill = ("SET <key> <value>", Expect::OK);
        let data = Data { keys, members: 1, value_bytes: HIT_VALUE_BYTES, fill };
        trial.server.for_each_item(&data, 0..keys, fill)?;
        let budget = HIT_BUDGET * HIT_BUDGET / trial.growth()?.max(1);
        drop(trial);

        let cache = Cache::start(contender, policy, budget, options)?;
        let (warm_up, counted) = trace.split_at(TRACE_LEN / 2);
        play(&cache.server, warm_up)?;
        let percent = 100.0 * play(&cache.server, counted)? as f64 / counted.len() as f64;
        Ok((contender, vec![percent, cache.growth()? as f64 / MIB as f64]))
    };
    options.only.iter().map(measure).collect()
}

fn zipf_trace() -> Vec<u32> {
    let mut sum = 0.0;
    let sums = Vec::from_iter((1..=ZIPF_KEYS).map(|rank| {
        sum += f64::from(rank).powf(-ZIPF_EXPONENT);
        sum
    }));
    let mut rng = fastrand::Rng::with_seed(1);
    let draws = std::iter::repeat_with(|| rng.f64() * sum).take(TRACE_LEN);
    draws.map(|draw| sums.partition_point(|&sum| sum < draw) as u32).collect()
}

/// Reads each key and stores those that are missing, as an application would. Counts the hits.
fn play(server: &Server, trace: &[u32]) -> Result<usize> {
    let (mut client, value, mut hits) = (server.client()?, "v".repeat(HIT_VALUE_BYTES), 0);
    for batch in trace.chunks(TRACE_BATCH) {
        let keys = Vec::from_iter(batch.iter().map(|number| format!("key:{number:012}")));
        let found =
            client.try_pipeline(&Vec::from_iter(keys.iter().map(|key| vec!["GET", key])))?;
        let missed = keys.iter().zip(found).filter(|(_, reply)| reply.is_nil());
        let stores = Vec::from_iter(missed.map(|(key, _)| vec!["SET", key, &value]));
        let replies = client.try_pipeline(&stores)?;
        ensure!(replies.iter().all(|reply| *reply == Value::ok()), "{} refuses", server.contender);
        hits += batch.len() - stores.len();
    }
    Ok(hits)
}

fn peak(policy: &'static str, options: &Options) -> Result<Vec<Figures>> {
    let cache = Cache::start(Contender::Ruvio, policy, RESIDENT_BUDGET, options)?;
    let fill = ("SET <key> <value> EX 3600", Expect::OK);
    let (mut written, mut peak) = (0, 0);
    for value_bytes in VALUE_BYTES {
        let keys = (RESIDENT_BUDGET as usize / (KEY_BYTES + value_bytes)) as u32;
        let data = Data { keys, members: 1, value_bytes, fill };
        for _ in 0..WEIGHINGS_PER_BUDGET {
            let items = written..written + keys / WEIGHINGS_PER_BUDGET;
            written = items.end;
            cache.server.for_each_item(&data, items, fill)?;
            peak = peak.max(cache.growth()?);
        }
    }
    Ok(vec![(Contender::Ruvio, vec![100.0 * peak as f64 / RESIDENT_BUDGET as f64])])
}
