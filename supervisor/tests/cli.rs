//! Runs the real binary to see what it does with flags, variables and config files.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use ruvio_shared::settings::{SETTINGS, default_file};
use tempfile::TempDir;

/// An empty directory to run in. The server is pointed at a port that the test holds, so a run
/// whose settings are valid ends too, just after it has dealt with its config file.
struct Sandbox {
    directory: TempDir,
    taken_port: TcpListener,
}

impl Sandbox {
    fn new() -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            taken_port: TcpListener::bind("127.0.0.1:0").unwrap(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    /// The config is always named, so that a file installed on this machine is never touched.
    fn ruvio(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ruvio"));
        command
            .current_dir(&self.directory)
            .env_clear()
            .args(flags)
            .env("RUVIO_CONFIG", "ruvio.toml");
        command.env("RUVIO_ADDR", self.taken_port.local_addr().unwrap().to_string());
        command
    }
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the log.
#[track_caller]
fn assert_stops_with(command: &mut Command, expected: &str) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && log.contains(expected), "{log}");
    log
}

#[test]
fn help_and_version_write_no_file() {
    let sandbox = Sandbox::new();
    assert_eq!(
        printed(&mut sandbox.ruvio(&["--version"])),
        format!("ruvio {}\n", env!("CARGO_PKG_VERSION"))
    );
    let help = printed(&mut sandbox.ruvio(&["--help"]));
    for setting in SETTINGS {
        assert!(
            help.contains(&format!("--{} ", setting.name)) && help.contains(setting.variables[0]),
            "{help}"
        );
    }
    assert!(!sandbox.path("ruvio.toml").exists());
}

#[test]
fn a_refusal_names_its_source_and_writes_no_file() {
    let sandbox = Sandbox::new();
    assert_stops_with(
        &mut sandbox.ruvio(&["--shards", "-1", "--write-config"]),
        "shards (flag --shards) cannot be",
    );
    assert_stops_with(
        sandbox.ruvio(&[]).env("RUVIO_CPUSET", "3-1"),
        "cpu_set (variable RUVIO_CPUSET) cannot be",
    );
    assert_stops_with(&mut sandbox.ruvio(&["--shard", "2"]), "--shards");
    assert!(!sandbox.path("ruvio.toml").exists());

    fs::write(sandbox.path("ruvio.toml"), "[timeouts]\nidle = 5\n").unwrap();
    assert_stops_with(
        &mut sandbox.ruvio(&[]),
        "ruvio.toml line 2) is not a setting; did you mean idle_ms",
    );
}

#[test]
fn a_refused_password_is_not_logged() {
    let sandbox = Sandbox::new();
    let mut log = assert_stops_with(
        &mut sandbox.ruvio(&["--requirepass", "-hunter2", "--shards=0"]),
        "shards",
    );
    fs::write(sandbox.path("ruvio.toml"), "[security]\nrequirepass = hunter2\n").unwrap();
    log += &assert_stops_with(&mut sandbox.ruvio(&[]), "line 2 is not valid TOML");
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn an_unreadable_file_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let utf16 = "\u{feff}shards = 2\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in
        [(utf16, "UTF-16"), (b"# caf\xe9\n".to_vec(), "UTF-8"), (vec![b'#'; 2 << 20], "1 MiB")]
    {
        fs::write(sandbox.path("ruvio.toml"), bytes).unwrap();
        assert_stops_with(&mut sandbox.ruvio(&[]), cause);
    }
}

#[test]
fn a_missing_file_is_created_with_the_defaults_alone() {
    let sandbox = Sandbox::new();
    assert_stops_with(
        &mut sandbox.ruvio(&["--config", "etc/cache.toml", "--databases", "3"]),
        "created",
    );
    assert_eq!(
        (sandbox.read("etc/cache.toml"), sandbox.mode("etc/cache.toml")),
        (default_file(), 0o600)
    );
    assert!(!sandbox.path("ruvio.toml").exists(), "the flag wins over the variable");
}

#[test]
fn a_garbled_name_does_not_get_a_new_file() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("cache.toml"), "shards = 0").unwrap();
    for (name, cause) in [
        ("cache.toml\r", "line 1"),
        ("\"cache.toml\"", "a quote"),
        ("~/cache.toml", "begin with ~"),
    ] {
        assert_stops_with(sandbox.ruvio(&[]).env("RUVIO_CONFIG", name), cause);
    }
    assert_eq!(sandbox.directory.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_created_only_warns() {
    let sandbox = Sandbox::new();
    symlink("unmounted", sandbox.path("etc")).unwrap();
    let log =
        assert_stops_with(&mut sandbox.ruvio(&["--config", "etc/cache.toml"]), "cannot create");
    assert!(
        log.contains(&sandbox.taken_port.local_addr().unwrap().to_string()),
        "it went on to bind: {log}"
    );
}

#[test]
fn only_write_config_changes_a_file() {
    let sandbox = Sandbox::new();
    let original = "[protocol]\ndatabases = 2 # one a tenant\n";
    fs::write(sandbox.path("real.toml"), original).unwrap();
    symlink("real.toml", sandbox.path("ruvio.toml")).unwrap();

    assert_stops_with(&mut sandbox.ruvio(&["--databases", "3"]), "reading settings");
    assert_eq!(sandbox.read("real.toml"), original);

    assert_stops_with(
        &mut sandbox.ruvio(&["--databases", "3", "--write-config"]),
        "wrote the settings",
    );
    let address = sandbox.taken_port.local_addr().unwrap();
    assert_eq!(
        sandbox.read("real.toml"),
        format!("address = \"{address}\"\n{}", original.replace('2', "3"))
    );
    assert_eq!(sandbox.mode("real.toml"), 0o600);
}

#[test]
fn both_programs_print_the_licences_and_touch_nothing() {
    let sandbox = Sandbox::new();
    let terms = printed(&mut sandbox.ruvio(&["--shards", "2", "--licenses"]));
    for holder in ["The Ruvio authors", "Apache License", "PUC-Rio", "mimalloc", "aws-lc"] {
        assert!(terms.contains(holder), "{holder} is missing");
    }
    assert!(!sandbox.path("ruvio.toml").exists());
    assert!(terms == printed(Command::new(env!("CARGO_BIN_EXE_ruvio-ctl")).arg("--licenses")));
}
