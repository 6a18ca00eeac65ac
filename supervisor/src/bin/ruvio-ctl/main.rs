//! The `ruvio-ctl` program: checks, describes, backs up, restores, reshards, imports and exports.

mod migration;
mod report;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ruvio_shared::data_dir::{DataDir, Lock};
use ruvio_shared::disk::RealDisk;
use ruvio_shared::settings::{MAX_SHARDS, parse_hot_keys};
use ruvio_worker::offline::{self, Progress, Step};

use crate::migration::ImportArguments;
use crate::report::{Detail, Report};

/// Looks after a Ruvio data directory.
#[derive(Parser)]
#[command(name = "ruvio-ctl", version)]
struct Cli {
    /// The server's data directory
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "RUVIO_DATA_DIR",
        default_value = "./data"
    )]
    data_dir: PathBuf,
    /// Print the result, or the error, as one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Verify everything that a start would read; the server may be running
    Check,
    /// Verify, and describe each shard's checkpoint, log and databases
    Inspect,
    /// Copy a stopped server's data to a new directory
    Backup {
        /// The directory to write; it must hold no data
        destination: PathBuf,
    },
    /// Fill the data directory from a backup
    Restore {
        /// The directory that `backup` wrote
        backup: PathBuf,
        /// Replace the data that is in the data directory
        #[arg(long)]
        force: bool,
    },
    /// Convert a stopped server's data to another number of shards
    Reshard {
        /// How many shards the server will have
        #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(MAX_SHARDS)))]
        shards: u16,
        /// The hot_keys to store them for, separated by commas. The default is those of today.
        #[arg(long, value_name = "GLOBS", value_parser = parse_hot_keys)]
        hot_keys: Option<Globs>,
    },
    /// Fill an empty data directory from an RDB file of Redis or Valkey
    Import(ImportArguments),
    /// Write a stopped server's data to an RDB file that Redis loads
    Export {
        /// The file to write; it must not exist
        file: PathBuf,
    },
}

/// Under this name clap takes the list for one value.
type Globs = Vec<String>;

fn main() -> ExitCode {
    let flags = ruvio_about::matches(Cli::command());
    let cli = Cli::from_arg_matches(&flags).unwrap_or_else(|error| error.exit());
    RealDisk::survive_size_limit();
    let report = with_progress_bar(|progress| run(&cli, progress));
    let report = report.unwrap_or_else(|error| Report::failure(&error));
    match print(&report, cli.json) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("ruvio-ctl: cannot print the result: {error}");
            ExitCode::FAILURE
        }
        _ if report.errors.is_empty() => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn run(cli: &Cli, progress: Progress) -> anyhow::Result<Report> {
    let dir = on_disk(&cli.data_dir);
    Ok(match &cli.command {
        Command::Check => Report::inspection(&offline::inspect(&dir, progress)?, Detail::Brief),
        Command::Inspect => Report::inspection(&offline::inspect(&dir, progress)?, Detail::Full),
        Command::Backup { destination } => {
            let _source = lock_existing(&dir)?;
            let target = on_disk(destination);
            let _target = lock_target(&target, &dir)?;
            Report::transfer("backed up", &offline::backup(&dir, &target, progress)?, destination)
        }
        Command::Restore { backup, force } => {
            // A backup is only read, and may lie where no LOCK can be made.
            let backup = on_disk(backup);
            offline::manifest_of(&backup)?;
            let _target = lock_target(&dir, &backup)?;
            let restored = offline::restore(&backup, &dir, *force, random()?, progress)?;
            Report::transfer("restored", &restored, dir.root())
        }
        Command::Reshard { shards, hot_keys } => {
            let _lock = lock_existing(&dir)?;
            let stored = offline::manifest_of(&dir)?.hot_keys;
            let layout = offline::Layout::new(*shards, hot_keys.as_ref().unwrap_or(&stored));
            let resharded = offline::reshard(&dir, &layout, random()?, progress)?;
            Report::transfer("placed", &resharded, dir.root())
        }
        Command::Import(arguments) => {
            let ImportArguments { file, shards, hot_keys, leave_out, .. } = arguments;
            let import = offline::Import {
                layout: &offline::Layout::new(*shards, hot_keys.as_deref().unwrap_or_default()),
                settings: &arguments.settings()?,
                leaves_out: *leave_out,
                random: random()?,
            };
            // Opened first, so that a mistyped name creates no directory.
            let file = offline::RdbFile::open(file)?;
            dir.create()?;
            let _lock = dir.lock()?;
            Report::import(&import.run(file, &dir, progress)?, *shards, dir.root())
        }
        Command::Export { file } => {
            let _lock = lock_existing(&dir)?;
            Report::export(&offline::export(&dir, file, progress)?, file)
        }
    })
}

fn on_disk(root: &Path) -> DataDir {
    DataDir::new(Arc::new(RealDisk), root)
}

/// Looks before it locks, so that a mistyped path gains no LOCK.
fn lock_existing(dir: &DataDir) -> anyhow::Result<Lock> {
    offline::manifest_of(dir)?;
    Ok(dir.lock()?)
}

fn lock_target(target: &DataDir, source: &DataDir) -> anyhow::Result<Lock> {
    target.create()?;
    ensure!(
        target.root().canonicalize()? != source.root().canonicalize()?,
        "{} is both the data directory and the backup",
        target.root().display()
    );
    target.lock().with_context(|| format!("cannot lock {}", target.root().display()))
}

fn random() -> anyhow::Result<u64> {
    getrandom::u64().context("cannot draw a name for the new history")
}

/// The bar is drawn on standard error, and only if that is a terminal.
fn with_progress_bar<R>(work: impl FnOnce(Progress) -> R) -> R {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is well formed"))
        .with_finish(ProgressFinish::AndClear);
    work(&mut |Step { task, shard, done_bytes, total_bytes }| {
        bar.set_length(total_bytes);
        bar.set_position(done_bytes);
        bar.set_message(shard.map_or(task.to_owned(), |shard| format!("{task} shard {shard}")));
    })
}

fn print(report: &Report, json: bool) -> io::Result<()> {
    if json {
        return writeln!(io::stdout(), "{}", report.json);
    }
    let printed = report.lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"));
    report.errors.iter().try_for_each(|error| writeln!(io::stderr(), "ruvio-ctl: {error}"))?;
    printed
}
