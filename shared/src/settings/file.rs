//! Reads the text of a config file as a layer. No key is skipped: each is applied or refused.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::REDIS_ADDRESS_NAMES;
use super::SETTINGS;
use super::layers::{Layers, nearest};
use super::users::USERS_KEY;
use crate::pasted::{LOOKALIKE, has_lookalike};

/// Reading stops after this many problems, so that the wrong file does not flood the log.
const MAX_PROBLEMS: usize = 50;

/// Keys that still work, each with the key that replaced it.
const OLDER_KEYS: &[(&str, &str)] =
    &[("persistence.experimental_sync_worker", "persistence.sync_worker")];

/// Directives of a redis.conf, each with the key that does its job.
const REDIS_KEYS: &[(&str, &str)] = &[
    ("aclfile", "security.acl_file"),
    ("appendfsync", "persistence.profile"),
    ("appendonly", "persistence.profile"),
    ("dir", "persistence.data_dir"),
    ("maxclients", "connections.max_global"),
    ("replicaof", "replication.primary"),
    ("save", "persistence.snapshot_interval_ms"),
];

struct Entry<'a> {
    /// Where its key starts in the text.
    offset: usize,
    dotted_key: String,
    value: &'a DeValue<'a>,
}

impl Layers {
    /// Applies `text`, which was read from `path`.
    pub fn apply_file(&mut self, path: &Path, text: &str) {
        let source = |offset: usize| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            format!("{} line {line}", path.display())
        };
        let document = match DeTable::parse(text) {
            Ok(document) => document,
            Err(error) => {
                // The error's own rendering quotes the line, which may hold a password.
                let offset = error.span().map_or(0, |span| span.start);
                let hint = likely_cause(text, offset).map(|cause| format!("; {cause}"));
                let (source, hint) = (source(offset), hint.unwrap_or_default());
                self.problems
                    .push(format!("{source} is not valid TOML: {}{hint}", error.message()));
                return;
            }
        };
        let mut entries = entries("", document.get_ref());
        entries.sort_by_key(|entry| entry.offset);
        for entry in &entries {
            if self.problems.len() >= MAX_PROBLEMS {
                break;
            }
            if entry.dotted_key == USERS_KEY {
                self.apply_users(entry.value, entry.offset, source);
                continue;
            }
            let (key, source) = (entry.dotted_key.as_str(), source(entry.offset));
            match OLDER_KEYS.iter().find(|&&(older, _)| older == key) {
                Some(&(_, newer)) if entries.iter().any(|other| other.dotted_key == newer) => {
                    self.warnings.push(format!("{key} ({source}) yields to {newer}; remove one"));
                }
                Some((_, newer)) => self.apply_entry(newer, entry.value, source),
                None => self.apply_entry(key, entry.value, source),
            }
        }
    }

    fn apply_entry(&mut self, key: &str, value: &DeValue<'_>, source: String) {
        if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) {
            // A number or a list would be respelled, and then not be the password that was meant.
            match as_text(value).filter(|_| value.is_str() || !(setting.is_secret)()) {
                Some(text) => self.assign(setting, &text, source),
                None => {
                    let (kind, accepted) = (value.type_str(), (setting.accepts)());
                    self.problems
                        .push(format!("{key} ({source}) cannot be this {kind}; use {accepted}"));
                }
            }
        } else {
            self.problems.push(format!(
                "{} ({source}) is not a setting; {}",
                key.escape_debug(),
                fix_for_unknown(key)
            ));
        }
    }
}

/// What is wrong with the line of a syntax error, where the parser's words would not tell.
fn likely_cause(text: &str, offset: usize) -> Option<String> {
    let text_before = text.get(..offset)?;
    let line_start = text_before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..].split(['\n', '#']).next()?;
    let line = line.strip_prefix('\u{feff}').filter(|_| line_start == 0).unwrap_or(line);
    let may_hold_password = ["pass", "token", ">"].iter().any(|sign| line.contains(sign));
    match line.chars().find(|c| !c.is_ascii()) {
        _ if is_directive(line) => Some(
            "write key = value, as Ruvio does not read a redis.conf or an ACL file here".into(),
        ),
        Some(stranger) if !may_hold_password => Some(format!(
            "the line has the character U+{:04X}, so retype it in ASCII",
            u32::from(stranger)
        )),
        _ => {
            has_lookalike(line).then(|| format!("the line has {LOOKALIKE}, so retype it in ASCII"))
        }
    }
}

/// Whether `line` is a name and then its arguments, as in Redis's files.
fn is_directive(line: &str) -> bool {
    line.trim().split_once([' ', '\t']).is_some_and(|(name, arguments)| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
            && !arguments.trim_start().starts_with('=')
    })
}

/// The keys of `table`, with those of the sections we know in place of the sections.
fn entries<'a>(prefix: &str, table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    for (key, value) in table {
        let name = key.get_ref();
        // A dot inside quotes opens no section, so such a key must not pass for a dotted one.
        let dotted_key = if name.contains('.') {
            format!("{prefix}`{name}`")
        } else {
            format!("{prefix}{name}")
        };
        match value.get_ref() {
            DeValue::Table(section) if sections().any(|known| known == dotted_key) => {
                found.extend(entries(&format!("{dotted_key}."), section));
            }
            value => found.push(Entry { offset: key.span().start, dotted_key, value }),
        }
    }
    found
}

/// The value as a variable would spell it, in which commas separate the items of a list.
fn as_text(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Boolean(on) => Some(on.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Integer(number) => Some(
            i64::from_str_radix(number.as_str(), number.radix())
                .map_or(number.to_string(), |value| value.to_string()),
        ),
        DeValue::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| as_text(item.get_ref())).collect();
            // An empty item, or one with a comma, would be read back as another list.
            let is_plain = |item: &String| !item.trim().is_empty() && !item.contains(',');
            Some(items.filter(|items| items.iter().all(is_plain))?.join(","))
        }
        DeValue::Datetime(_) | DeValue::Table(_) => None,
    }
}

fn keys() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|setting| setting.key).chain([USERS_KEY])
}

fn sections() -> impl Iterator<Item = &'static str> {
    keys().filter_map(|key| Some(key.split_once('.')?.0))
}

/// The key whose flag, variable or counterpart in Redis is `name`, in lower case with underscores.
fn key_also_called(name: &str) -> Option<&'static str> {
    let ours = SETTINGS.iter().find(|setting| {
        setting.name.replace('-', "_") == name
            || setting.variables.iter().any(|variable| variable.eq_ignore_ascii_case(name))
    });
    let theirs = || REDIS_KEYS.iter().find(|&&(directive, _)| directive == name);
    ours.map(|setting| setting.key).or_else(|| theirs().map(|&(_, key)| key))
}

fn fix_for_unknown(key: &str) -> String {
    if sections().any(|section| section == key) {
        return format!("write it as the section header [{key}]");
    }
    if REDIS_ADDRESS_NAMES.contains(&key) {
        return "set both host and port with address, such as \"127.0.0.1:7000\"".to_owned();
    }
    let field =
        |key: &str| key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase().replace('-', "_");
    let near = key_also_called(&field(key));
    match near.or_else(|| nearest(key, keys().chain(sections()), field)) {
        None => "remove it, or see ruvio --help for the settings".to_owned(),
        Some(near) if sections().any(|section| section == near) => {
            format!("did you mean [{near}]?")
        }
        Some(near) => match near.split_once('.') {
            Some((section, field)) => format!("did you mean {field} under [{section}]?"),
            None => format!("did you mean {near}, above the first section?"),
        },
    }
}
