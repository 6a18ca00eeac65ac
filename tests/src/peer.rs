//! Starts a real Redis or Valkey to compare with.

use std::env;
use std::process::Command;

use tempfile::TempDir;

use crate::process::Process;
use crate::{Client, Ports};

/// A running peer that stores nothing on disk unless its arguments say so. Ends when dropped.
pub struct Peer {
    process: Process,
    ports: Ports,
    _dir: TempDir,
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

    fn start(variable: &str, program: &str, arguments: &[&str]) -> Self {
        let ports = Ports::reserve(1);
        let dir = TempDir::new().expect("a temporary directory can be created");
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| program.into()));
        command.args(["--bind", "127.0.0.1", "--port", &ports.get(0).to_string(), "--save", ""]);
        command.arg("--dir").arg(dir.path()).args(arguments);
        let process = Process::spawn(command);
        process.wait_for_log("Ready to accept connections");
        Self { process, ports, _dir: dir }
    }

    pub fn port(&self) -> u16 {
        self.ports.get(0)
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port())
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}
