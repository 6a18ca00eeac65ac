//! Runs a server: takes what outlives any worker (LOCK, ports, the board, an identity), then
//! supervises.

mod backoff;
mod certificates;
mod cores;
mod descriptors;
mod event_loop;
mod listeners;
mod mesh;
mod orphans;
mod promotion;
mod publisher;
mod register;
mod relay;
mod rounds;
mod scrapes;
mod service_manager;
mod shard;
mod storage;
mod worker;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use log::info;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use ruvio_shared::board::Board;
use ruvio_shared::control::{Change, Start};
use ruvio_shared::settings::Settings;
use ruvio_shared::sys;
use signal_hook_mio::v1_0::Signals;

use self::event_loop::Supervisor;
use self::listeners::Listeners;
use self::service_manager::ServiceManager;
use self::storage::Storage;
use crate::cli::Invocation;

/// What a worker's stack must hold: Lua's deepest nesting takes up to 3 MiB of it.
const MIN_STACK_BYTES: u64 = 4 << 20;

/// Returns once every worker is gone; with an error unless they all stopped cleanly, on request.
pub(crate) fn run(invocation: Invocation) -> Result<()> {
    let Invocation { mut settings, users, forces_promotion, config_file } = invocation;
    // Caught first, so that no signal ends us with a segment to remove.
    let signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM].map(|signal| signal as i32))?;
    // A mask outlives `exec`, so whoever started us may have left them blocked.
    SigSet::empty().thread_set_mask()?;
    info!("Ruvio {} is starting, as process {}", env!("CARGO_PKG_VERSION"), std::process::id());
    let manager = ServiceManager::attach(Duration::from_millis(settings.shutdown_grace_ms));
    descriptors::make_room(&mut settings)?;
    secure_stack()?;
    let tls = certificates::load(&settings.security).context("cannot start")?;
    let storage = Storage::open(&settings, forces_promotion)?;
    let listeners = Listeners::bind(&settings)?;
    let board = Board::create_for(&settings).with_context(|| {
        format!(
            "cannot create shared memory in {}, which must be writable and have room",
            sys::SEGMENT_DIRECTORY
        )
    })?;
    let cores = cores::choose(&settings.cpu_set);
    let start =
        Start { tls, ..start_message(settings, users, config_file, &board, storage.as_ref())? };
    scrapes::serve(&start)?;
    Supervisor::new(start, cores, listeners, &board, storage)?.run(signals, manager)
}

/// A worker runs on its main thread, whose stack is as large as the limit that it inherits.
fn secure_stack() -> Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_STACK)?;
    ensure!(
        hard >= MIN_STACK_BYTES,
        "the hard limit on the stack is {} KiB, and scripts need {} KiB; raise it with ulimit -Hs",
        hard >> 10,
        MIN_STACK_BYTES >> 10,
    );
    setrlimit(Resource::RLIMIT_STACK, soft.max(MIN_STACK_BYTES), hard)
        .context("cannot raise the limit on the stack")
}

/// What every worker is told, but for its shard, its core and the TLS files.
fn start_message(
    settings: Settings,
    users: Vec<Change>,
    config_file: Option<PathBuf>,
    board: &Board,
    storage: Option<&Storage>,
) -> Result<Start> {
    let mut run_id = [0; 20];
    getrandom::fill(&mut run_id)?;
    Ok(Start {
        shard: 0,
        core: None,
        settings,
        users,
        board: board.name().to_owned(),
        run_id: run_id.map(|byte| format!("{byte:02x}")).concat(),
        hash_seed: storage.map_or_else(getrandom::u64, |storage| Ok(storage.at_start.history))?,
        supervisor_pid: std::process::id(),
        executable: std::env::current_exe().unwrap_or_default().display().to_string(),
        config_file: config_file.unwrap_or_default().display().to_string(),
        started_at_ms: now_ms(),
        tls: None,
    })
}

/// The wall clock, since the Unix epoch.
fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
