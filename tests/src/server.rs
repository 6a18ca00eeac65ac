//! Starts the `ruvio` binary in a directory and on ports of its own, and controls it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, iter, thread};

use nix::sys::resource::{Resource, setrlimit};
use tempfile::TempDir;

use crate::process::Process;
use crate::{
    Client, Ports, Signal, Tls, eventually, is_alive, key_for_shard, pem_file, signal, wait_for,
};

const READY: &str = "ready to accept connections";
const CONFIG_FILE: &str = "ruvio.toml";

/// The program `name` as built with the same profile as the running executable.
pub fn binary(name: &str) -> PathBuf {
    let executable = env::current_exe().expect("the running executable has a path");
    let mut directories = executable.ancestors().skip(1);
    let profile = directories.find(|directory| !directory.ends_with("deps"));
    let path = profile.expect("the executable is in a directory").join(name);
    // A documentation test runs from a temporary directory. Cargo lists the profile's for it.
    let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = env::split_paths(&libraries).filter(|directory| directory.ends_with("deps"));
    let mut candidates =
        iter::once(path.clone()).chain(listed.map(|deps| deps.with_file_name(name)));
    let path = candidates.find(|path| path.exists()).unwrap_or(path);
    assert!(path.exists(), "{} is missing: build the package `ruvio` first", path.display());
    path
}

/// How to start a server. Only `--config` and `--address` are passed unless more is asked for.
#[derive(Clone, Default)]
pub struct Builder {
    shards: Option<usize>,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    toml: String,
    tls: Option<Tls>,
    open_files: Option<(u64, u64)>,
}

impl Builder {
    /// Passes `--shards`, and reserves a port for each.
    pub fn shards(mut self, shards: usize) -> Self {
        self.shards = Some(shards);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl ToString>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.to_string()));
        self
    }

    pub fn flag(self, name: &str, value: impl ToString) -> Self {
        self.args([name, &value.to_string()])
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Turns TLS on with the test certificate, for the server and for [`Ruvio::client`].
    pub fn tls(self) -> Self {
        self.tls_files(pem_file("server.crt"), pem_file("server.key"))
    }

    pub fn tls_files(mut self, certificate: String, key: String) -> Self {
        self.tls = Some(Tls::anonymous());
        self.flag("--tls-cert", certificate).flag("--tls-key", key)
    }

    /// Adds lines to the config file.
    pub fn toml(mut self, text: &str) -> Self {
        self.toml.extend([text, "\n"]);
        self
    }

    /// Sets the soft and the hard limit on open files, as `ulimit -n` does.
    pub fn open_files(mut self, soft: u64, hard: u64) -> Self {
        self.open_files = Some((soft, hard));
        self
    }

    /// Starts the server and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Ruvio {
        let server = self.spawn();
        server.wait_for_log(READY);
        server
    }

    /// Starts the server and does not wait, for one that is expected to refuse.
    pub fn spawn(self) -> Ruvio {
        /// Room for a shard count that comes from the config file or the environment.
        const MIN_PORTS: usize = 16;
        let ports = Ports::reserve(self.shards.unwrap_or(1).max(MIN_PORTS));
        let dir = TempDir::new().expect("a temporary directory can be created");
        fs::write(dir.path().join(CONFIG_FILE), &self.toml).expect("the config can be written");
        let process = self.launch(dir.path(), &ports);
        Ruvio { process, builder: self, ports, dir }
    }

    fn launch(&self, dir: &Path, ports: &Ports) -> Process {
        let mut command = Command::new(binary("ruvio"));
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"RUVIO_") || name == "NOTIFY_SOCKET" {
                command.env_remove(name);
            }
        }
        command.current_dir(dir).envs(self.variables.iter().cloned());
        command.arg("--config").arg(dir.join(CONFIG_FILE));
        command.args(["--address", &format!("127.0.0.1:{}", ports.get(0))]);
        if let Some(shards) = self.shards {
            command.args(["--shards", &shards.to_string()]);
        }
        command.args(&self.arguments);
        if let Some((soft, hard)) = self.open_files {
            // SAFETY: the closure makes one system call; it neither allocates nor takes a lock.
            unsafe {
                command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?))
            };
        }
        Process::spawn(command)
    }
}

/// Makes the server a primary, whose first shard feeds replicas on `port`.
pub fn listening(builder: Builder, port: u16) -> Builder {
    let builder = builder.env("RUVIO_REPLICATION_ROLE", "primary");
    builder.env("RUVIO_REPLICATION_LISTEN", format!("127.0.0.1:{port}"))
}

/// Makes the server a replica of the primary that listens on `port`.
pub fn following(builder: Builder, port: u16) -> Builder {
    let builder = builder.env("RUVIO_REPLICATION_ROLE", "replica");
    builder.env("RUVIO_REPLICATION_PRIMARY", format!("127.0.0.1:{port}"))
}

/// A server. It ends when this is dropped, or when the thread that started it ends.
/// A failing test prints its log.
pub struct Ruvio {
    process: Process,
    builder: Builder,
    ports: Ports,
    dir: TempDir,
}

impl Ruvio {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A ready server with `shards` shards and default settings.
    #[track_caller]
    pub fn start(shards: usize) -> Self {
        Self::builder().shards(shards).start()
    }

    /// The first port.
    pub fn port(&self) -> u16 {
        self.port_of(0)
    }

    pub fn port_of(&self, shard: usize) -> u16 {
        self.ports.get(shard)
    }

    /// A new connection to the first port.
    #[track_caller]
    pub fn client(&self) -> Client {
        self.client_of(0)
    }

    #[track_caller]
    pub fn client_of(&self, shard: usize) -> Client {
        Client::open(self.port_of(shard), self.builder.tls.as_ref())
            .expect("the server accepts a connection")
    }

    /// A key that starts with `name` and belongs to `shard`.
    pub fn key(&self, name: &str, shard: usize) -> String {
        key_for_shard(name, shard, self.shard_count())
    }

    /// What [`Builder::shards`] was given.
    pub fn shard_count(&self) -> usize {
        self.builder.shards.unwrap_or(1)
    }

    /// The working directory, which holds `ruvio.toml`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Where the data goes unless a setting says otherwise.
    pub fn data_dir(&self) -> PathBuf {
        self.dir().join("data")
    }

    /// The supervisor's process id.
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// What `INFO shards` says on the first port. See [`Shard::all`] to ask elsewhere.
    #[track_caller]
    pub fn shards(&self) -> Vec<Shard> {
        Shard::all(&mut self.client())
    }

    #[track_caller]
    pub fn worker_pids(&self) -> Vec<u32> {
        self.shards().iter().map(|shard| shard.pid).collect()
    }

    /// Standard output and error since the latest start.
    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.process.wait_for_log(text);
    }

    /// Signals the supervisor alone.
    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        wait_for("the supervisor exits", || self.process.exit_status())
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn stop(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait_for_exit()
    }

    /// Kills the supervisor and every worker at once. Shard 0 must be answering.
    #[track_caller]
    pub fn crash(&self) {
        let workers = self.worker_pids();
        self.process.signal_group(Signal::SIGKILL);
        self.wait_for_exit();
        eventually("the workers are gone", || !workers.iter().any(|&pid| is_alive(pid)));
    }

    /// Kills one worker and waits until its replacement is ready.
    #[track_caller]
    pub fn replace_worker(&self, shard: usize) -> Shard {
        let old = self.worker_pids()[shard];
        signal(old, Signal::SIGKILL);
        eventually("the worker is dead", || !is_alive(old));
        wait_for("a new worker is ready", || {
            Some(self.shards().remove(shard))
                .filter(|new| ![old, 0].contains(&new.pid) && new.state == "ready")
        })
    }

    /// Waits until the server is ready or has refused to start, and says whether it is ready.
    #[track_caller]
    pub fn comes_up(&self) -> bool {
        wait_for("the server is ready or exits", || match self.process.exit_status() {
            Some(_) => Some(false),
            None => self.log().contains(READY).then_some(true),
        })
    }

    /// Stops the server if it runs, and starts it on the same directory and ports.
    #[track_caller]
    pub fn restart(&mut self) {
        self.relaunch();
        self.wait_for_log(READY);
    }

    /// Like [`Ruvio::restart`], but without waiting for readiness.
    #[track_caller]
    pub fn relaunch(&mut self) {
        self.respawn(self.builder.clone());
    }

    /// Like [`Ruvio::restart`], but with `builder`'s flags and variables, and without waiting for
    /// readiness. The config file stays as it is.
    #[track_caller]
    pub fn respawn(&mut self, builder: Builder) {
        self.stop();
        self.process = builder.launch(self.dir.path(), &self.ports);
        self.builder = builder;
    }
}

impl Drop for Ruvio {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("log of the server on port {}:\n{}", self.port(), self.log());
        }
    }
}

/// One line of `INFO shards`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    pub pid: u32,
    /// 0 for the hot partition, which comes last.
    pub port: u16,
    pub state: String,
    pub restarts: u64,
    pub keys: u64,
    pub used_memory: u64,
}

impl Shard {
    /// Every shard, as seen through `client`.
    #[track_caller]
    pub fn all(client: &mut Client) -> Vec<Self> {
        let info = client.run("INFO shards");
        let lines = info.text().lines().filter(|line| line.contains(":pid="));
        lines.map(|line| Self::parse(line).unwrap_or_else(|| panic!("bad line: {line}"))).collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let field = |name| line.split([':', ',']).find_map(|pair| pair.strip_prefix(name));
        Some(Self {
            pid: field("pid=")?.parse().ok()?,
            port: field("port=").map_or(Some(0), |port| port.parse().ok())?,
            state: field("state=")?.to_owned(),
            restarts: field("restarts=")?.parse().ok()?,
            keys: field("keys=")?.parse().ok()?,
            used_memory: field("used_memory=")?.parse().ok()?,
        })
    }
}
