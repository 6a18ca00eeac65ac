//! The flags by which each shipped program describes itself: `--licenses`, and the hidden
//! `--generate DIR`, with which a package gets its man pages and completions.
//!
//! Invariant: both end the process before it has read a config file or touched any data.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;

const LICENSES: &str = "licenses";
const GENERATE: &str = "generate";

const TERMS: &str = concat!(
    "Ruvio is offered under the MIT License or the Apache License 2.0, at your choice.\n\n",
    include_str!("../../../LICENSE-MIT"),
    include_str!("../../../LICENSE-APACHE"),
    "\n",
    include_str!("../notices.txt"),
);

/// Parses the process's arguments, like [`Command::get_matches`] with the two flags added.
pub fn matches(command: Command) -> ArgMatches {
    let command = command.args([
        Arg::new(LICENSES)
            .long(LICENSES)
            .action(ArgAction::SetTrue)
            .help("Print Ruvio's licence and the third-party notices"),
        Arg::new(GENERATE).long(GENERATE).value_parser(value_parser!(PathBuf)).hide(true),
    ]);
    let flags = command.clone().subcommand_required(false).try_get_matches().unwrap_or_default();
    let outcome = match (flags.try_get_one(LICENSES), flags.try_get_one::<PathBuf>(GENERATE)) {
        (Ok(Some(true)), _) => io::stdout().write_all(TERMS.as_bytes()),
        (_, Ok(Some(share))) => generate(&command, share),
        _ => return command.get_matches(),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("{}: cannot write: {error}", command.get_name());
            process::exit(1)
        }
        _ => process::exit(0),
    }
}

/// Writes below `share` as if that were `/usr/share`.
fn generate(command: &Command, share: &Path) -> io::Result<()> {
    let make = |directory| {
        let path = share.join(directory);
        fs::create_dir_all(&path).map(|()| path)
    };
    let name = command.get_name();
    for (shell, directory, file) in [
        (Shell::Bash, "bash-completion/completions", name),
        (Shell::Fish, "fish/vendor_completions.d", &format!("{name}.fish")),
        (Shell::Zsh, "zsh/site-functions", &format!("_{name}")),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut without_hidden_flags(command), name, &mut script);
        fs::write(make(directory)?.join(file), script)?;
    }
    clap_mangen::generate_to(command.clone(), make("man/man1")?)
}

/// Completions would offer those too, even the ones that exist only to be refused.
fn without_hidden_flags(command: &Command) -> Command {
    Command::new(command.get_name().to_owned())
        .version(env!("CARGO_PKG_VERSION"))
        .args(command.get_arguments().filter(|flag| !flag.is_hide_set()))
        .subcommands(command.get_subcommands())
}
