//! Finds, reads and writes the config file.
//!
//! Invariant: a file that we write appears whole or not at all, and only its owner can read it.

mod edit;

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use ruvio_shared::disk::write_private_file;
use ruvio_shared::settings::{Settings, default_file};

const FILE_NAME: &str = "ruvio.toml";
const SYSTEM_DIRECTORY: &str = "/etc/ruvio";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The config file, or the place for one together with the text it would be created with.
pub(crate) struct ConfigFile {
    path: PathBuf,
    text: String,
    exists: bool,
}

impl ConfigFile {
    /// Reads the file that was `named`, or else the first one in the usual places.
    pub(crate) fn find(named: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = path::absolute(named.unwrap_or_else(search))
            .context("cannot locate the config file")?;
        match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(Self { path, text: default_file(), exists: false })
            }
            opened => {
                let text = read_text(opened)
                    .with_context(|| format!("cannot read the config file {}", path.display()))?;
                log::info!("reading settings from {}", path.display());
                Ok(Self { path, text, exists: true })
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Failing only warns, since the server needs no file to run.
    pub(crate) fn create_if_missing(&self) {
        if self.exists {
            return;
        }
        let path = self.path.display();
        match self.write(&self.text) {
            Ok(()) => log::info!("created {path} with the default settings"),
            Err(error) => {
                log::warn!("cannot create {path}, so running without a config file: {error:#}")
            }
        }
    }

    /// Makes the file, which now gives the settings `in_file`, give the `effective` ones.
    pub(crate) fn write_back(
        &self,
        in_file: &Settings,
        effective: &Settings,
    ) -> anyhow::Result<()> {
        let path = self.path.display();
        edit::update(&self.text, in_file, effective)
            .and_then(|text| self.write(&text))
            .with_context(|| format!("--write-config cannot write {path}"))?;
        log::info!("wrote the settings to {path}");
        Ok(())
    }

    fn write(&self, text: &str) -> anyhow::Result<()> {
        Ok(write_private_file(&self.path, text.as_bytes(), self.exists)?)
    }
}

fn search() -> PathBuf {
    let beside_program = env::current_exe().ok().map(|program| program.with_file_name(FILE_NAME));
    let mut places =
        beside_program.into_iter().chain([Path::new(SYSTEM_DIRECTORY).join(FILE_NAME)]);
    places.find(|path| path.exists()).unwrap_or_else(|| FILE_NAME.into())
}

fn read_text(opened: io::Result<File>) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    opened?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than 1 MiB; check that it is the right file"
    );
    ensure!(!bytes.contains(&0), "it has NUL bytes, as UTF-16 text does; save it as UTF-8");
    String::from_utf8(bytes)
        .context("it is in an encoding that TOML does not allow; save it as UTF-8")
}
