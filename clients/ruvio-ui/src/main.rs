//! The `ruvio-ui` program: serves the operator's pages, and carries their commands to one server.

mod assets;
mod bytes;
mod commands;
mod guard;
mod http;
mod listen;
mod options;
mod routes;
mod screen;
mod serve;
mod server;
mod sessions;

use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches};

use crate::guard::Guard;
use crate::options::Options;
use crate::routes::Ui;
use crate::server::Server;
use crate::sessions::Sessions;

fn main() -> ExitCode {
    let flags = ruvio_about::matches(Options::command());
    let options = Options::from_arg_matches(&flags).unwrap_or_else(|error| error.exit());
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).format_target(false).init();
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> anyhow::Result<()> {
    let server = Server::new(&options);
    let listener = TcpListener::bind(options.listen)
        .with_context(|| format!("cannot listen on {}", options.listen))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        log::warn!("passwords reach {address} in clear, unless a proxy in front of it adds TLS");
    }
    let sessions = Sessions::new(address.port(), options.session_lifetime);
    let ui = Arc::new(Ui::new(Guard { hosts: options.allow_host }, server, sessions));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.spawn(ui.clone().expire_sessions());
    log::info!("listening on http://{address}");
    Ok(runtime.block_on(serve::forever(listener, ui))?)
}
