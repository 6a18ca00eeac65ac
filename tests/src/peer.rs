//! Starts a real Redis or Valkey to compare with.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::process::Process;
use crate::{Client, Ports, Signal, signal, wait_for};

/// A running peer that stores nothing on disk unless its arguments say so. Ends when dropped.
pub struct Peer {
    process: Process,
    ports: Ports,
    dir: TempDir,
    program: OsString,
    arguments: Vec<String>,
}

impl Peer {
    /// Runs `$REDIS_SERVER`, or else `redis-server` from the PATH, with extra `arguments`.
    pub fn redis(arguments: &[&str]) -> Self {
        Self::start("REDIS_SERVER", "redis-server", arguments)
    }

    /// Runs `$VALKEY_SERVER`, or else `valkey-server` from the PATH, with extra `arguments`.
    pub fn valkey(arguments: &[&str]) -> Self {
        Self::start("VALKEY_SERVER", "valkey-server", arguments)
    }

    /// Runs the program in `variable`, or else `program` from the PATH.
    pub fn start(variable: &str, program: &str, arguments: &[&str]) -> Self {
        let ports = Ports::reserve(1);
        let dir = TempDir::new().expect("a temporary directory can be created");
        let program = env::var_os(variable).unwrap_or_else(|| program.into());
        let port = ports.get(0).to_string();
        let basics = ["--bind", "127.0.0.1", "--save", ""];
        let listening: &[&str] = if arguments.contains(&"--tls-cert-file") {
            &["--port", "0", "--tls-port", &port]
        } else {
            &["--port", &port]
        };
        let arguments: Vec<_> =
            basics.iter().chain(listening).chain(arguments).map(ToString::to_string).collect();
        let process = launch(&program, &arguments, dir.path());
        process.wait_for_log("Ready to accept connections");
        Self { process, ports, dir, program, arguments }
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn stop(&self) {
        signal(self.pid(), Signal::SIGTERM);
        wait_for("the peer exits", || self.process.exit_status());
    }

    /// Stops the peer if it runs, and starts it on the same directory and port without waiting.
    #[track_caller]
    pub fn relaunch(&mut self) {
        self.stop();
        self.process = launch(&self.program, &self.arguments, self.dir.path());
    }

    pub fn port(&self) -> u16 {
        self.ports.get(0)
    }

    /// Its working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port())
    }
}

fn launch(program: &OsStr, arguments: &[String], dir: &Path) -> Process {
    let mut command = Command::new(program);
    command.current_dir(dir).env("LC_ALL", "C").args(arguments);
    Process::spawn(command)
}
