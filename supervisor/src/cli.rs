//! Turns the command line, the environment and the config file into the settings to run with.
//!
//! Invariant: no file is written unless the settings are valid.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use ruvio_shared::control::Change;
use ruvio_shared::settings::{
    CONFIG_VARIABLE, Layers, REDIS_ADDRESS_NAMES, SETTINGS, Setting, Settings, parse_path,
};
use ruvio_worker::Listing;

use crate::config::ConfigFile;

const CONFIG: &str = "config";
const FORCE_PROMOTION: &str = "force-promote-incomplete";
const WRITE_CONFIG: &str = "write-config";

const EPILOGUE: &str = "\
A flag overrides its variable, which overrides the file. Sizes take a unit, as in 64mb.

Example: ruvio --address 127.0.0.1:7000 --shards 4";

/// What a server is started with.
pub(crate) struct Invocation {
    pub(crate) settings: Settings,
    pub(crate) users: Vec<Change>,
    pub(crate) forces_promotion: bool,
    pub(crate) config_file: Option<PathBuf>,
}

/// Merges and checks the settings and the users. `--help`, `--version`, `--licenses` and an unknown
/// flag end the process.
pub(crate) fn read() -> anyhow::Result<Invocation> {
    let flags = ruvio_about::matches(command());
    let file = ConfigFile::find(named_config(&flags)?)?;

    let mut layers = Layers::default();
    layers.apply_file(file.path(), file.text());
    let in_file = layers.unchecked().clone();
    layers.apply_variables(env::vars_os());
    for name in SETTINGS.iter().map(|setting| setting.name).chain(REDIS_ADDRESS_NAMES) {
        if let Some(text) = flags.get_one::<String>(name) {
            layers.apply_flag(name, text);
        }
    }
    let has_secrets = !in_file.replication_secret().is_empty() || !layers.users().is_empty();
    let users = Listing::at_start(layers.unchecked(), layers.users());
    // Of users that are refused, it would mislead to say that they let anyone in.
    if users.as_ref().ok().is_none_or(|users| users.requires_login) {
        layers.note_login_required();
    }
    let (settings, warnings) = layers.finish()?;
    let (users, forces_promotion) = (users?, flags.get_flag(FORCE_PROMOTION));
    anyhow::ensure!(
        !(forces_promotion && settings.is_replica()),
        "--{FORCE_PROMOTION} cannot be used while replication.role is replica; set the role to off or primary"
    );

    if flags.get_flag(WRITE_CONFIG) {
        file.write_back(&in_file, &settings)?;
    } else {
        file.create_if_missing();
    }
    for warning in warnings.into_iter().chain(users.warnings) {
        log::warn!("{warning}");
    }
    let secret_files = [has_secrets.then(|| file.path()), settings.security.acl_file.as_deref()];
    secret_files.into_iter().flatten().for_each(warn_unless_private);
    let config_file = file.path().exists().then(|| file.path().to_owned());
    Ok(Invocation { settings, users: users.changes, forces_promotion, config_file })
}

fn warn_unless_private(path: &Path) {
    if path.metadata().is_ok_and(|file| file.mode() & 0o077 != 0) {
        log::warn!("{} holds secrets and is open to others; chmod it to 600", path.display());
    }
}

/// A garbled name would get a new file, and the server would run without the settings that were meant.
fn named_config(flags: &ArgMatches) -> anyhow::Result<Option<PathBuf>> {
    let is_filled = |path: &OsString| !path.as_encoded_bytes().trim_ascii().is_empty();
    let from_variable = || env::var_os(CONFIG_VARIABLE).filter(is_filled).map(PathBuf::from);
    let named: Option<PathBuf> = flags.get_one(CONFIG).cloned().or_else(from_variable);
    let Some(text) = named.as_deref().and_then(Path::to_str) else { return Ok(named) };
    parse_path(text).map(Some).map_err(|fix| {
        anyhow::anyhow!("the config file (--{CONFIG}, {CONFIG_VARIABLE}) cannot be {text:?}; {fix}")
    })
}

fn command() -> Command {
    let config = Arg::new(CONFIG).long(CONFIG).value_name("FILE").value_parser(value_parser!(PathBuf)).help(format!(
        "The config file, which is created if it is missing. By default, ruvio.toml beside this program, \
         in /etc/ruvio or in the current directory.\n[variable: {CONFIG_VARIABLE}]"
    ));
    let write_config = Arg::new(WRITE_CONFIG)
        .long(WRITE_CONFIG)
        .action(ArgAction::SetTrue)
        .help("Saves what variables and flags have set into the config file, then starts.");
    let force_promotion = Arg::new(FORCE_PROMOTION).long(FORCE_PROMOTION).action(ArgAction::SetTrue).help(
        "Serves the data of a replica that has not caught up as a writer, this once. Writes may be missing.",
    );
    Command::new("ruvio")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(EPILOGUE)
        .next_line_help(true)
        .args_override_self(true)
        .args([config, write_config, force_promotion])
        .args(SETTINGS.iter().map(setting_flag))
        .args(REDIS_ADDRESS_NAMES.map(redis_flag))
}

fn setting_flag(setting: &Setting) -> Arg {
    let default = (setting.get)(&Settings::default());
    let is_switch = default.as_ref().is_some_and(|value| value.is_bool());
    let default = default.map_or("unset".to_owned(), |value| value.to_string());
    let (help, accepts, variable, key) =
        (setting.help(), (setting.accepts)(), setting.variables[0], setting.key);
    let flag = Arg::new(setting.name)
        .long(setting.name)
        .value_name("VALUE")
        // Then the setting refuses a negative number, and says what it takes instead.
        .allow_negative_numbers(true)
        // Or the parser would quote a password that begins with a dash as an unknown flag.
        .allow_hyphen_values((setting.is_secret)())
        .help_heading("Settings")
        .help(format!(
            "{help} Use {accepts}.\n[default: {default}] [variable: {variable}] [file: {key}]"
        ));
    if is_switch { flag.num_args(0..=1).default_missing_value("true") } else { flag }
}

fn redis_flag(name: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .hide(true)
        .num_args(0..=1)
        .allow_hyphen_values(true)
        .default_missing_value("")
}
