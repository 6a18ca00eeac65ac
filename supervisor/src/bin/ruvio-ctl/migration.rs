//! The arguments of `import`, and the reports of that and of `export`.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use indicatif::HumanBytes;
use ruvio_shared::settings::{Layers, MAX_SHARDS, Settings, parse_hot_keys};
use ruvio_worker::offline::{Exported, Imported, Omission, Omissions};
use serde_json::json;

use crate::Globs;
use crate::report::{Report, counted, keys_in_shards};

#[derive(Args)]
pub(crate) struct ImportArguments {
    /// What SAVE or `redis-cli --rdb` wrote; it may be a pipe
    pub(crate) file: PathBuf,
    /// How many shards the server will have
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(MAX_SHARDS)))]
    pub(crate) shards: u16,
    /// The hot_keys that the server will have, separated by commas
    #[arg(long, value_name = "GLOBS", value_parser = parse_hot_keys)]
    pub(crate) hot_keys: Option<Globs>,
    /// Import the rest, when something cannot be carried; it is still named
    #[arg(long)]
    pub(crate) leave_out: bool,
    /// The server's `databases`, if that is not the default
    #[arg(long, value_name = "N")]
    databases: Option<String>,
    /// The server's `max_key_bytes`, if that is not the default
    #[arg(long, value_name = "SIZE")]
    max_key_bytes: Option<String>,
    /// The server's `max_value_bytes`, if that is not the default
    #[arg(long, value_name = "SIZE")]
    max_value_bytes: Option<String>,
}

impl ImportArguments {
    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        let mut layers = Layers::default();
        for (flag, text) in [
            ("databases", &self.databases),
            ("max-key-bytes", &self.max_key_bytes),
            ("max-value-bytes", &self.max_value_bytes),
        ] {
            text.iter().for_each(|text| layers.apply_flag(flag, text));
        }
        Ok(layers.finish()?.0)
    }
}

impl Report {
    pub(crate) fn import(imported: &Imported, shards: u16, destination: &Path) -> Self {
        let Imported { keys, expired_keys, libraries, written_bytes, omissions } = imported;
        let mut lines = omission_lines("left out", omissions);
        if *expired_keys > 0 {
            lines.push(format!("{} had expired", counted(*expired_keys, "key")));
        }
        lines.push(format!(
            "imported {}{}; wrote {} to {}",
            keys_in_shards(*keys, shards.into()),
            and_libraries(*libraries),
            HumanBytes(*written_bytes),
            destination.display()
        ));
        let json = json!({
            "ok": true,
            "keys": keys,
            "expired_keys": expired_keys,
            "libraries": libraries,
            "shard_count": shards,
            "written_bytes": written_bytes,
            "destination": destination.to_string_lossy(),
            "omissions": omissions.by_cause(),
        });
        Self { lines, errors: Vec::new(), json }
    }

    pub(crate) fn export(exported: &Exported, destination: &Path) -> Self {
        let Exported { keys, json_documents, libraries, rdb_version, written_bytes } = *exported;
        let mut lines = vec![format!(
            "exported {}{}; wrote {} to {}, in RDB version {rdb_version}",
            counted(keys, "key"),
            and_libraries(libraries),
            HumanBytes(written_bytes),
            destination.display()
        )];
        if json_documents > 0 {
            let documents = counted(json_documents, "JSON document");
            lines.push(format!("it has {documents}, so Redis needs its JSON module to load it"));
        }
        let json = json!({
            "ok": true,
            "keys": keys,
            "json_documents": json_documents,
            "libraries": libraries,
            "rdb_version": rdb_version,
            "written_bytes": written_bytes,
            "destination": destination.to_string_lossy(),
        });
        Self { lines, errors: Vec::new(), json }
    }
}

pub(crate) fn omission_lines(verb: &str, omissions: &Omissions) -> Vec<String> {
    let mut lines = Vec::new();
    for Omission { cause, count, examples } in omissions.by_cause() {
        lines.push(format!("{verb} {count}: {cause}"));
        lines.extend(examples.iter().map(|example| format!("  {example}")));
        let unnamed = count - examples.len() as u64;
        lines.extend((unnamed > 0).then(|| format!("  and {unnamed} more")));
    }
    lines
}

fn and_libraries(count: u64) -> String {
    match count {
        0 => String::new(),
        1 => " and 1 library".to_owned(),
        _ => format!(" and {count} libraries"),
    }
}
