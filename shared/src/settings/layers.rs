//! Lays the file, the variables and the flags over the defaults, and remembers where each value
//! came from so that a refusal can point at it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

use super::{SETTINGS, Setting, Settings, UserEntry};
use crate::pasted;

/// Names the config file when no flag does.
pub const CONFIG_VARIABLE: &str = "RUVIO_CONFIG";

const VARIABLE_PREFIX: &str = "RUVIO_";

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const SIMILAR: f64 = 0.85;

/// Why the server cannot start: a line for each problem, with the setting, its source and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct InvalidSettings(Vec<String>);

/// Settings being merged. What is applied later wins.
#[derive(Default)]
pub struct Layers {
    pub(super) settings: Settings,
    /// Where each key was last set, unless it never was.
    sources: HashMap<&'static str, String>,
    pub(super) users: Vec<UserEntry>,
    pub(super) is_login_required: bool,
    pub(super) problems: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Layers {
    /// The values so far, which have not been checked against each other.
    pub fn unchecked(&self) -> &Settings {
        &self.settings
    }

    /// Applies the `RUVIO_*` variables of an environment. An empty one counts as unset, because
    /// that is what a container file makes of a variable that nobody filled in. A file of
    /// variables that was saved on Windows adds a byte order mark and carriage returns.
    pub fn apply_variables(&mut self, environment: impl IntoIterator<Item = (OsString, OsString)>) {
        let variables: BTreeMap<String, String> = environment
            .into_iter()
            .map(|(name, value)| {
                let name = name.to_string_lossy().trim_start_matches('\u{feff}').to_owned();
                (name, value.to_string_lossy().into_owned())
            })
            .filter(|(name, _)| name.to_ascii_uppercase().starts_with(VARIABLE_PREFIX))
            .filter(|(_, value)| !value.is_empty())
            .collect();

        for setting in SETTINGS {
            // A blank password must not leave the server open.
            let is_filled = |text: &str| (setting.is_secret)() || !text.trim().is_empty();
            let mut set = setting.variables.iter().filter_map(|&it| variables.get_key_value(it));
            if let Some((name, text)) = set.find(|(_, text)| is_filled(text)) {
                self.assign(setting, text, format!("variable {name}"));
            }
        }
        for name in variables.keys() {
            if !known_variables().any(|known| known == name) {
                self.warn_of_unknown_variable(name);
            }
        }
    }

    /// Applies a long flag, named without its dashes. One that no setting has is one of Redis's.
    pub fn apply_flag(&mut self, name: &str, text: &str) {
        let source = format!("flag --{name}");
        match SETTINGS.iter().find(|setting| setting.name == name) {
            Some(setting) => self.assign(setting, text, source),
            None => self
                .problems
                .push(format!("Ruvio does not support {source}; use --address HOST:PORT")),
        }
    }

    /// Checks the merged values and returns them with the warnings to log.
    pub fn finish(mut self) -> Result<(Settings, Vec<String>), InvalidSettings> {
        // A value that was refused would make the checks between values mislead.
        if self.problems.is_empty() {
            self.validate();
        }
        if self.problems.is_empty() {
            Ok((self.settings, self.warnings))
        } else {
            Err(InvalidSettings(self.problems))
        }
    }

    pub(super) fn assign(&mut self, setting: &Setting, text: &str, source: String) {
        let is_secret = (setting.is_secret)();
        if (setting.set)(&mut self.settings, if is_secret { text } else { text.trim() }).is_none() {
            let shown = if is_secret { "that".to_owned() } else { format!("{text:?}") };
            let rule = (setting.rule)().map(|rule| format!("{rule}: ")).unwrap_or_default();
            self.problems.push(format!(
                "{rule}{} ({source}) cannot be {shown}; use {}",
                setting.key,
                (setting.accepts)()
            ));
        } else if let Some(stowaway) = pasted::stowaway(text).filter(|_| is_secret) {
            let key = setting.key;
            self.warnings
                .push(format!("{key} ({source}) has {stowaway}, which clients must send too"));
        }
        self.sources.insert(setting.key, source);
    }

    /// A setting with its value and source, such as `shards = 4 (flag --shards)`.
    pub(super) fn cite(&self, key: &str) -> String {
        let setting = SETTINGS
            .iter()
            .find(|setting| setting.key == key)
            .expect("only declared settings are cited");
        let source = self.sources.get(key).map_or("the default", String::as_str);
        format!("{key} = {} ({source})", setting.text(&self.settings))
    }

    /// Not a refusal: Kubernetes gives every pod variables such as `RUVIO_PORT` once a service is
    /// named `ruvio`.
    fn warn_of_unknown_variable(&mut self, name: &str) {
        let unprefixed = |name: &str| name[VARIABLE_PREFIX.len()..].to_ascii_uppercase();
        let hint = nearest(name, known_variables(), unprefixed)
            .map(|known| format!("; did you mean {known}?"));
        self.warnings.push(format!(
            "variable {} is not a setting{}",
            name.escape_debug(),
            hint.unwrap_or_default()
        ));
    }
}

fn known_variables() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().flat_map(|setting| setting.variables).copied().chain([CONFIG_VARIABLE])
}

/// The candidate that `name` most likely misspells. Only the `distinctive` part of each is
/// compared, since a shared prefix would make them all look alike.
pub(super) fn nearest(
    name: &str,
    candidates: impl Iterator<Item = &'static str>,
    distinctive: impl Fn(&str) -> String,
) -> Option<&'static str> {
    let name = distinctive(name);
    candidates
        .map(|candidate| (strsim::jaro_winkler(&name, &distinctive(candidate)), candidate))
        .filter(|&(similarity, _)| similarity >= SIMILAR)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
