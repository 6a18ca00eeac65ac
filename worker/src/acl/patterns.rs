//! The keys or channels that a selector reaches, as a list of glob patterns.

use std::collections::BTreeMap;

use bitflags::bitflags;

use super::rule::{Flaw, has_spaces};
use crate::commands::KeyUse;
use crate::glob;

bitflags! {
    /// What a pattern permits, or a command needs. A channel's pattern permits both.
    #[derive(Clone, Copy, PartialEq)]
    pub(super) struct Access: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

impl From<KeyUse> for Access {
    #[inline]
    fn from(usage: KeyUse) -> Self {
        let mut needed = Self::empty();
        needed.set(Self::READ, usage.contains(KeyUse::ACCESS));
        needed.set(Self::WRITE, usage.intersects(KeyUse::INSERT | KeyUse::UPDATE | KeyUse::DELETE));
        needed
    }
}

#[derive(Clone, Default)]
pub(super) struct Patterns {
    /// Whether everything is permitted, in which case the list is empty.
    are_all: bool,
    list: Vec<Pattern>,
    /// Where each text stands in the list.
    places: BTreeMap<Box<[u8]>, usize>,
}

#[derive(Clone)]
struct Pattern {
    text: Box<[u8]>,
    access: Access,
    /// Whether it is plain text and then one star, as most are.
    is_prefix: bool,
}

impl Pattern {
    #[inline(always)]
    fn matches(&self, name: &[u8]) -> bool {
        if !self.is_prefix {
            return glob::matches(&self.text, name);
        }
        // A prefix is a few bytes, for which a loop beats a call to memcmp.
        let prefix = &self.text[..self.text.len() - 1];
        name.len() >= prefix.len() && prefix.iter().zip(name).all(|(ours, theirs)| ours == theirs)
    }
}

impl Patterns {
    pub(super) const ALL: Self = Self { are_all: true, list: Vec::new(), places: BTreeMap::new() };

    #[inline]
    pub(super) fn are_all(&self) -> bool {
        self.are_all
    }

    pub(super) fn add(&mut self, text: &[u8], access: Access) -> Result<(), Flaw> {
        if has_spaces(text) {
            return Err(Flaw::Syntax);
        }
        let place = *self.places.entry(text.into()).or_insert_with(|| {
            let is_plain = |start: &[u8]| !start.iter().any(|byte| br"*?[\".contains(byte));
            let is_prefix = text.strip_suffix(b"*").is_some_and(is_plain);
            self.list.push(Pattern { text: text.into(), access, is_prefix });
            self.list.len() - 1
        });
        self.list[place].access |= access;
        if text == b"*" && self.list[place].access.is_all() {
            *self = Self::ALL;
        }
        Ok(())
    }

    /// Whether one pattern gives `name` all the access that is `needed`.
    #[inline(always)]
    pub(super) fn permit(&self, name: &[u8], needed: Access) -> bool {
        self.are_all || self.list.iter().any(|it| it.access.contains(needed) && it.matches(name))
    }

    /// Whether `text` is itself among the patterns, with the access that is `needed`.
    pub(super) fn include(&self, text: &[u8], needed: Access) -> bool {
        self.are_all
            || self.places.get(text).is_some_and(|&at| self.list[at].access.contains(needed))
    }

    /// The rules that add them, each with `sign` before its pattern.
    pub(super) fn describe(&self, sign: &[u8]) -> Vec<u8> {
        if self.are_all {
            return [sign, b"*"].concat();
        }
        let rule = |pattern: &Pattern| {
            let access = match pattern.access {
                Access::READ => "%R",
                Access::WRITE => "%W",
                _ => "",
            };
            [access.as_bytes(), sign, &pattern.text].concat()
        };
        Vec::from_iter(self.list.iter().map(rule)).join(&b' ')
    }
}
