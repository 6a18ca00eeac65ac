//! Plays seeded random command sequences against Ruvio and Redis, and reports where they differ.

mod arena;
mod command_table;
mod events;
mod families;
mod generator;
mod interruption;
mod judge;
mod layout;
mod picks;
mod script;
mod shrink;
mod template;
mod transaction;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};

use crate::arena::{Arena, Protocol, Subject};
use crate::families::FAMILIES;
use crate::generator::Generator;
use crate::layout::Layout;

/// After this many reports the rest would mostly repeat them.
const MAX_REPORTS: usize = 10;

/// Compares Ruvio with Redis 8.8 ($REDIS_SERVER, or redis-server from the PATH).
#[derive(Parser)]
struct Options {
    /// Seed of the first sequence; each further one adds 1
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Sequences for each layout; each is played in RESP2 and in RESP3
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Play each layout for this long, in place of a count
    #[arg(long, conflicts_with = "count")]
    minutes: Option<u32>,
    /// Commands in a sequence
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    length: u16,
    /// Command families to draw from [default: all]
    #[arg(long, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(FAMILIES.iter().map(|family| family.name)))]
    family: Vec<String>,
    /// How Ruvio is set up [default: all]
    #[arg(long, value_delimiter = ',')]
    layout: Vec<Layout>,
    /// Commands to leave out, to see past a known difference
    #[arg(long, value_delimiter = ',')]
    skip: Vec<String>,
    /// Restart Ruvio, or have it save, once in this many commands on average; 0 never does
    #[arg(long, value_name = "COMMANDS", default_value_t = 400)]
    interrupt_every: u32,
    /// The server under test; the peers serve to check the runner itself
    #[arg(long, default_value = "ruvio")]
    subject: Subject,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let layouts =
        if options.layout.is_empty() { Layout::value_variants() } else { &options.layout[..] };

    let arena = Arena::start(options.subject, Layout::Direct);
    let mut differences = command_table::compare(&arena);
    let mut reported = BTreeSet::new();
    for &layout in layouts {
        differences += run_layout(&options, layout, &mut reported);
    }
    if differences == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns how many plays differed, and reports the first for each command not yet `reported`.
fn run_layout(options: &Options, layout: Layout, reported: &mut BTreeSet<String>) -> usize {
    let Some(generator) = Generator::new(layout, &options.family, &options.skip) else {
        println!("{layout}: none of the chosen commands applies");
        return 0;
    };
    let mut arena = Arena::start(options.subject, layout);
    let (mut plays, mut differences) = (0, 0);
    let end = options.minutes.map(|it| Instant::now() + Duration::from_mins(it.into()));
    let goes_on = |&index: &u64| end.map_or(index < options.count, |end| Instant::now() < end);
    for seed in (0..).take_while(goes_on).map(|index| options.seed.wrapping_add(index)) {
        if reported.len() >= MAX_REPORTS {
            break;
        }
        let mut steps = generator.sequence(seed, options.length.into());
        interruption::scatter(&mut steps, seed, options.interrupt_every, layout);
        for protocol in [Protocol::Resp2, Protocol::Resp3] {
            plays += 1;
            let Err(difference) = arena.play(&steps, protocol) else { continue };
            differences += 1;
            if reported.insert(difference.command.clone()) {
                println!("\nDIFFERENCE in {protocol:?}: --layout {layout} --seed {seed} --count 1");
                let (steps, difference) =
                    shrink::shrink(steps.clone(), difference, |steps| arena.play(steps, protocol));
                for step in &steps {
                    println!("> {step}");
                    step.interruption.inspect(|interruption| println!("@ {interruption:?}"));
                }
                println!("{difference}\n");
            }
        }
    }
    println!("{layout}: {plays} plays of {} commands, {differences} differed", options.length);
    differences
}
