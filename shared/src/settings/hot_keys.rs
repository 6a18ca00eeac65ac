//! The patterns of hot keys, and the partition that they add to a server of several shards.

use toml::Value;

use super::syntax::Syntax;
use super::{Layers, Mode, Settings};
use crate::pasted;
use crate::slot::ShardId;

/// CURRENT holds the patterns, and every key of every request is tried against them.
const MAX_LIST_BYTES: usize = 1024;

pub(super) struct Globs;

impl Syntax<Vec<String>> for Globs {
    fn parse(&self, text: &str) -> Option<Vec<String>> {
        if text.is_empty() {
            return Some(Vec::new());
        }
        let globs = Vec::from_iter(text.split(',').map(|glob| glob.trim().to_owned()));
        // A variable that is spelled as in the file would give globs that match no key.
        let is_bare = |glob: &String| {
            !glob.is_empty() && !glob.trim_start_matches(['[', ' ']).starts_with(pasted::is_quote)
        };
        (text.len() <= MAX_LIST_BYTES && globs.iter().all(is_bare)).then_some(globs)
    }

    fn to_toml(&self, globs: &Vec<String>) -> Option<Value> {
        Some(globs.clone().into())
    }

    fn describe(&self) -> String {
        format!(
            "a list of globs, none of them empty or with quotes of its own, of {MAX_LIST_BYTES} bytes in all at most"
        )
    }
}

/// Reads patterns as the variable spells them, or says how they are spelled.
pub fn parse_hot_keys(text: &str) -> Result<Vec<String>, String> {
    Globs.parse(text.trim()).ok_or_else(|| format!("use {}", Globs.describe()))
}

impl Settings {
    /// The patterns that are in force. A lone shard has every key at hand, and so has none.
    pub fn hot_patterns(&self) -> &[String] {
        if self.shards > 1 { &self.hot_keys } else { &[] }
    }

    /// The number of the worker that keeps the hot keys, if there is one. It follows the shards.
    #[inline]
    pub fn hot_partition(&self) -> Option<ShardId> {
        (!self.hot_patterns().is_empty()).then_some(self.shards)
    }

    /// How many workers there are, each with its own keys and files.
    pub fn partitions(&self) -> u16 {
        self.shards + u16::from(self.hot_partition().is_some())
    }
}

impl Layers {
    pub(super) fn check_hot_keys(&mut self) {
        if self.settings.hot_keys.is_empty() {
            return;
        }
        let cited = self.cite("hot_keys");
        if self.settings.shards == 1 {
            self.warnings.push(format!("{cited} is ignored, as the one shard has every key"));
        }
        if self.settings.persistence.sync_worker == Mode::On {
            let mode = self.cite("persistence.sync_worker");
            self.problems.push(format!("{mode} does not go with {cited}; set sync_worker to auto"));
        }
    }
}
