//! Words the outcome of a command twice: as lines for a person and as JSON for a program.

use std::path::Path;
use std::time::{Duration, SystemTime};

use indicatif::HumanBytes;
use ruvio_shared::disk::{Damage, FORMAT_VERSION};
use ruvio_worker::offline::{self, Contents, Database, Inspection, Transfer};
use serde_json::{Value, json};

use crate::migration::omission_lines;

pub(crate) struct Report {
    pub(crate) lines: Vec<String>,
    /// The command succeeded if there are none.
    pub(crate) errors: Vec<String>,
    pub(crate) json: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Brief,
    Full,
}

impl Report {
    pub(crate) fn failure(error: &anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let mut json = json!({ "ok": false, "error": text });
        let mut lines = Vec::new();
        match error.downcast_ref() {
            Some(offline::Error::Damage(damage)) => json["damage"] = damage_json(damage),
            Some(offline::Error::Uncarried(omissions)) => {
                json["omissions"] = json!(omissions.by_cause());
                lines = omission_lines("cannot carry", omissions);
            }
            _ => {}
        }
        Self { lines, errors: vec![text], json }
    }

    pub(crate) fn inspection(inspection: &Inspection, detail: Detail) -> Self {
        let Inspection { history, clock_ms, shards, hot_keys, markers, leftovers } = inspection;
        let history = format!("{history:016x}");
        let (mut lines, mut errors, mut shards_json) = (Vec::new(), Vec::new(), Vec::new());
        if detail == Detail::Full {
            let clock = timestamp(*clock_ms);
            lines.push(format!("format {FORMAT_VERSION}, history {history}, clock floor {clock}"));
        }
        let shard_count = shards.len() - usize::from(!hot_keys.is_empty());
        lines.extend(hot_keys.iter().map(|pattern| format!("hot keys: {pattern}")));
        for (shard, outcome) in shards.iter().enumerate() {
            match outcome {
                Ok(contents) => {
                    lines.extend(shard_lines(shard, contents, detail));
                    shards_json.push(shard_json(shard, contents));
                }
                Err(damage) => {
                    errors.push(format!("{}: {damage}", title(shard, shard == shard_count)));
                    shards_json.push(json!({ "shard": shard, "damage": damage_json(damage) }));
                }
            }
        }
        let leftovers: Vec<_> = leftovers.iter().map(|path| path.to_string_lossy()).collect();
        lines.extend(markers.iter().map(|name| format!("incomplete replica: {name}")));
        lines.extend(leftovers.iter().map(|path| format!("left from another history: {path}")));

        let keys: u64 = shards.iter().flatten().map(Contents::keys).sum();
        let mut json = json!({
            "ok": errors.is_empty(),
            "format_version": FORMAT_VERSION,
            "history": history,
            "clock_ms": clock_ms,
            "keys": keys,
            "shards": shards_json,
            "hot_keys": hot_keys,
            "markers": markers,
            "leftovers": leftovers,
        });
        if errors.is_empty() {
            lines.push(format!("ok: {}", keys_in_shards(keys, shard_count as u64)));
        } else {
            json["error"] = errors.join("\n").into();
        }
        Self { lines, errors, json }
    }

    pub(crate) fn transfer(verb: &str, transfer: &Transfer, destination: &Path) -> Self {
        let Transfer { source, shards, written_bytes } = transfer;
        let keys = source.iter().map(Contents::keys).sum();
        let read = || source.iter().enumerate();
        let mut lines: Vec<_> =
            read().flat_map(|(shard, found)| shard_lines(shard, found, Detail::Brief)).collect();
        lines.push(format!(
            "{verb} {}; wrote {} to {}",
            keys_in_shards(keys, (*shards).into()),
            HumanBytes(*written_bytes),
            destination.display()
        ));
        let json = json!({
            "ok": true,
            "keys": keys,
            "shard_count": shards,
            "written_bytes": written_bytes,
            "destination": destination.to_string_lossy(),
            "source": read().map(|(shard, found)| shard_json(shard, found)).collect::<Value>(),
        });
        Self { lines, errors: Vec::new(), json }
    }
}

fn title(shard: usize, is_hot: bool) -> String {
    if is_hot { "hot partition".to_owned() } else { format!("shard {shard}") }
}

fn shard_lines(shard: usize, contents: &Contents, detail: Detail) -> Vec<String> {
    let Contents { checkpoint, sequence, .. } = contents;
    let keys = counted(contents.keys(), "key");
    let mut lines =
        vec![format!("{}: {keys} at sequence {sequence}", title(shard, contents.is_hot))];
    if detail == Detail::Full {
        lines.push(match checkpoint.bytes {
            0 => "  checkpoint: none".to_owned(),
            bytes => format!(
                "  checkpoint: sequence {}, {}, {}, made {}",
                checkpoint.sequence,
                counted(checkpoint.keys, "key"),
                HumanBytes(bytes),
                timestamp(checkpoint.created_at_ms)
            ),
        });
        lines.push(format!(
            "  log: {} to replay, {}, {}",
            counted(sequence - checkpoint.sequence, "record"),
            counted(contents.log_segments as u64, "segment"),
            HumanBytes(contents.log_bytes)
        ));
        lines.extend(contents.databases.iter().map(|&Database { index, keys, expires }| {
            format!("  database {index}: {}, {expires} with a deadline", counted(keys, "key"))
        }));
    }
    lines.extend(contents.torn_tail.iter().map(|torn| {
        let (path, offset) = (torn.path.display(), torn.offset);
        format!("  torn tail: {path}, from byte {offset}, was never synced and is left out")
    }));
    lines
}

fn shard_json(shard: usize, contents: &Contents) -> Value {
    let Contents { checkpoint, sequence, torn_tail, databases, .. } = contents;
    let database_json = |Database { index, keys, expires }: &Database| json!({ "database": index, "keys": keys, "expires": expires });
    json!({
        "shard": shard,
        "keys": contents.keys(),
        "sequence": sequence,
        "checkpoint": (checkpoint.bytes > 0).then_some(checkpoint),
        "log": {
            "records": sequence - checkpoint.sequence,
            "segments": contents.log_segments,
            "bytes": contents.log_bytes,
        },
        "torn_tail": torn_tail.as_ref().map(|torn| place_json(&torn.path, torn.offset)),
        "databases": databases.iter().map(database_json).collect::<Value>(),
    })
}

fn damage_json(damage: &Damage) -> Value {
    let mut json = place_json(&damage.path, damage.offset);
    json["what"] = damage.what.to_string().into();
    json
}

fn place_json(path: &Path, offset: u64) -> Value {
    json!({ "path": path.to_string_lossy(), "offset": offset })
}

pub(crate) fn keys_in_shards(keys: u64, shards: u64) -> String {
    format!("{} in {}", counted(keys, "key"), counted(shards, "shard"))
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn timestamp(unix_ms: u64) -> String {
    /// The end of the year 9999, after which RFC 3339 has no dates.
    const LAST_MS: u64 = 253_402_300_799_999;
    match unix_ms {
        0 => "none".to_owned(),
        1..=LAST_MS => {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms);
            humantime::format_rfc3339_seconds(time).to_string()
        }
        _ => format!("{unix_ms} ms after 1970"),
    }
}
