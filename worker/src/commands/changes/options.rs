//! What a subscriber asks for: where its stream starts, and which events it wants.

use std::fmt;

use ruvio_shared::slot::ShardId;

use crate::commands::prelude::*;
use crate::glob;
use crate::keyspace::{EFFECT_KINDS, Effect};

const BAD_CURSOR: CommandError =
    CommandError::new("ERR invalid cursor: FROM takes <shard>:<sequence> or NOW");

/// The place behind one record of one partition's log.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub(super) partition: ShardId,
    pub(super) sequence: u64,
}

/// Reads a cursor, whose sequence may be NOW.
fn parse_place(text: &[u8]) -> Option<(Option<ShardId>, Option<u64>)> {
    let text = str::from_utf8(text).ok().filter(|text| !text.contains('+'))?;
    let (partition, sequence) = text.split_once(':')?;
    let is_now = sequence.eq_ignore_ascii_case("NOW");
    Some((Some(partition.parse().ok()?), if is_now { None } else { Some(sequence.parse().ok()?) }))
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.partition, self.sequence)
    }
}

#[derive(Default)]
pub(super) struct Options {
    /// `None` for the end of the log.
    pub(super) from: Option<u64>,
    /// `None` for the shard that is asked.
    pub(super) partition: Option<ShardId>,
    pub(super) filter: Filter,
}

#[derive(Default)]
pub(super) struct Filter {
    pattern: Option<Box<[u8]>>,
    kinds: Option<Vec<&'static str>>,
    pub(super) wants_values: bool,
}

impl Options {
    pub(super) fn parse(mut args: Args) -> Result<Self, CommandError> {
        let Self { mut from, mut partition, mut filter } = Self::default();
        while let Some(keyword) = args.keyword() {
            match keyword.upper() {
                b"FROM" if args.accept("NOW") => (partition, from) = (None, None),
                b"FROM" => (partition, from) = parse_place(args.bytes()?).ok_or(BAD_CURSOR)?,
                b"MATCH" => filter.pattern = Some(args.bytes()?.into()),
                b"TYPES" => filter.kinds = Some(parse_kinds(args.bytes()?)?),
                b"VALUES" => filter.wants_values = true,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(Self { from, partition, filter })
    }
}

fn parse_kinds(list: &[u8]) -> Result<Vec<&'static str>, CommandError> {
    let mut kinds = Vec::new();
    for name in list.split(|&byte| byte == b',') {
        let kind = EFFECT_KINDS.into_iter().find(|kind| name.eq_ignore_ascii_case(kind.as_bytes()));
        let kind = kind.ok_or_else(|| {
            let advice = format!("': TYPES takes {}", EFFECT_KINDS.join(","));
            CommandError::quoting_name("ERR unknown change type '", name, &advice)
        })?;
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    Ok(kinds)
}

impl Filter {
    /// An event without a key passes any pattern, since it may be about keys that match.
    pub(super) fn admits(&self, effect: &Effect) -> bool {
        let pattern_and_key = self.pattern.as_deref().zip(effect.key);
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&effect.kind))
            && pattern_and_key.is_none_or(|(pattern, key)| glob::matches(pattern, key))
    }
}
