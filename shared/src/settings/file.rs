//! Reads the text of a config file as a layer. No key is skipped: each is applied or refused.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::REDIS_ADDRESS_NAMES;
use super::SETTINGS;
use super::layers::{Layers, nearest};
use super::users::USERS_KEY;

/// Reading stops after this many problems, so that the wrong file does not flood the log.
const MAX_PROBLEMS: usize = 50;

/// Keys that still work, each with the key that replaced it.
const OLDER_KEYS: &[(&str, &str)] =
    &[("persistence.experimental_sync_worker", "persistence.sync_worker")];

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
                let (source, hint) =
                    (source(offset), lookalike_hint(text, offset).unwrap_or_default());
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

/// Names a character near `offset` that is easily taken for another, such as a pasted no-break
/// space or curly quote.
fn lookalike_hint(text: &str, offset: usize) -> Option<String> {
    let line_start = text.get(..offset)?.rfind('\n').map_or(0, |newline| newline + 1);
    let before_comment = text[line_start..].split(['\n', '#']).next()?;
    if before_comment.contains("pass") || before_comment.contains('>') {
        // The character may be part of a password.
        return None;
    }
    let stranger = before_comment.trim_start_matches('\u{feff}').chars().find(|c| !c.is_ascii())?;
    Some(format!(
        "; the line has the character U+{:04X}, so retype it in ASCII",
        u32::from(stranger)
    ))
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

fn fix_for_unknown(key: &str) -> String {
    if sections().any(|section| section == key) {
        return format!("write it as the section header [{key}]");
    }
    if REDIS_ADDRESS_NAMES.contains(&key) {
        return "set both host and port with address, such as \"127.0.0.1:7000\"".to_owned();
    }
    let field =
        |key: &str| key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase().replace('-', "_");
    match nearest(key, keys().chain(sections()), field) {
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
