//! The commands that give values as JSON text.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::budget::Budget;
use super::errors::{no_path, not_json};
use super::path::{Matches, Path};
use super::text::print;
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Json, Layout, Value};

pub(super) fn get(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let (mut layout, mut paths) = (Layout::default(), Matches::new());
    while let Some(word) = args.keyword() {
        let mut gap = || args.optional().ok_or_else(|| CommandError::wrong_arity("json.get"));
        match word.upper() {
            b"INDENT" => layout.indent = gap()?,
            b"NEWLINE" => layout.newline = gap()?,
            b"SPACE" => layout.space = gap()?,
            // Old clients send it, and nothing that need not be escaped ever is.
            b"NOESCAPE" => {}
            _ => paths.push(word.text),
        }
    }
    let Some(root) = root_of(db, key)? else {
        reply.null();
        return Ok(());
    };
    let mut budget = Budget::FULL;
    if paths.len() > 1 {
        print(&ByPath::find(&paths, root, &mut budget)?, layout, reply);
    } else {
        let path = Path::parse_or_root(paths.pop())?;
        let answer = Answer { values: path.values(root, &mut budget)?, is_legacy: path.is_legacy };
        if answer.is_missing() {
            return Err(no_path(&path));
        }
        print(&answer, layout, reply);
    }
    Ok(())
}

pub(super) fn mget(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (path, keys) = args.rest().split_last().ok_or(CommandError::SYNTAX)?;
    let (path, mut budget) = (Path::parse(path)?, Budget::FULL);
    reply.array(keys.len());
    for key in keys {
        let root = root_of(db, key).unwrap_or(None);
        let values = root.map(|root| path.values(root, &mut budget)).transpose()?;
        match values.map(|values| Answer { values, is_legacy: path.is_legacy }) {
            Some(answer) if !answer.is_missing() => print(&answer, Layout::default(), reply),
            _ => reply.null(),
        }
    }
    Ok(())
}

#[inline]
pub(super) fn root_of<'a>(db: &'a Keyspace, key: &[u8]) -> Result<Option<Value<'a>>, CommandError> {
    Ok(db.view_or_empty::<Json>(key).map_err(not_json)?.root())
}

/// Prints as an array of the values, or for a legacy path as the first of them.
struct Answer<'a> {
    values: Matches<Value<'a>>,
    is_legacy: bool,
}

impl Answer<'_> {
    fn is_missing(&self) -> bool {
        self.is_legacy && self.values.is_empty()
    }
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, printer: S) -> Result<S::Ok, S::Error> {
        if self.is_legacy {
            self.values[0].serialize(printer)
        } else {
            printer.collect_seq(&self.values)
        }
    }
}

/// Prints as an object with a member for each path.
struct ByPath<'a>(Vec<(&'a str, Answer<'a>)>);

impl<'a> ByPath<'a> {
    fn find(
        paths: &[&'a [u8]],
        root: Value<'a>,
        budget: &mut Budget,
    ) -> Result<Self, CommandError> {
        // One `$` path has them all answered with arrays.
        let is_legacy = paths.iter().all(|text| Path::is_legacy(text));
        let (mut answers, mut seen) = (Vec::new(), BTreeSet::new());
        for text in paths.iter().filter(|text| seen.insert(*text)) {
            let path = Path::parse(text)?;
            let answer = Answer { values: path.values(root, budget)?, is_legacy };
            if answer.is_missing() {
                return Err(no_path(&path));
            }
            answers.push((path.text, answer));
        }
        Ok(Self(answers))
    }
}

impl Serialize for ByPath<'_> {
    fn serialize<S: Serializer>(&self, printer: S) -> Result<S::Ok, S::Error> {
        printer.collect_map(self.0.iter().map(|(path, answer)| (path, answer)))
    }
}
