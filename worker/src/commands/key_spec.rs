//! Says which of a command's arguments are keys, and what the command does with them.

use std::ops::Range;

use bitflags::bitflags;

use super::Command;

#[derive(Clone, Copy)]
pub(crate) struct KeySpec {
    pub(crate) position: KeyPosition,
    pub(crate) usage: KeyUse,
}

#[derive(Clone, Copy)]
pub(crate) enum KeyPosition {
    /// Every `step`th argument from `first` to `last`, which counts from the end if negative.
    Range { first: usize, last: isize, step: usize },
    /// The argument at `count_at` says how many keys follow it, `step` apart.
    Counted { count_at: usize, step: usize },
    /// The value of the last option called `keyword`, such as STORE. The options start at `from`,
    /// and `values` says how many arguments each takes, so that no value is taken for a keyword.
    Option { keyword: &'static str, from: usize, values: OptionValues },
    /// No argument: the command makes the names from its data, and must itself check that it may.
    Derived,
    /// The first half of what follows STREAMS, which stands at `from` or later.
    Streams { from: usize },
    /// MIGRATE's: all that follows its KEYS option, or else its one key.
    Migrated,
}

/// The options of a command that are followed by values, with the number of those.
pub(crate) type OptionValues = &'static [(&'static str, usize)];

bitflags! {
    /// The flags of Redis's key specifications.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct KeyUse: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        const NOT_KEY = 1 << 8;
    }
}

/// The combinations of [`KeyUse`] that commands have.
pub(crate) mod uses {
    use super::KeyUse;

    /// Reveals the value.
    pub(crate) const READS: KeyUse = KeyUse::RO.union(KeyUse::ACCESS);
    /// Changes the value and reveals it.
    pub(crate) const UPDATES: KeyUse = KeyUse::RW.union(KeyUse::ACCESS).union(KeyUse::UPDATE);
    /// Replaces the value unseen.
    pub(crate) const OVERWRITES: KeyUse = KeyUse::OW.union(KeyUse::UPDATE);
    /// Stores a value only where there was none.
    pub(crate) const CREATES: KeyUse = KeyUse::OW.union(KeyUse::INSERT);
    /// Tells about the value without revealing it.
    pub(crate) const INSPECTS: KeyUse = KeyUse::RO;
    /// Changes the value unseen.
    pub(crate) const EDITS: KeyUse = KeyUse::RW.union(KeyUse::UPDATE);
    /// Only adds to the value.
    pub(crate) const EXTENDS: KeyUse = KeyUse::RW.union(KeyUse::INSERT);
    /// Removes some or all of the value, depending on what it holds.
    pub(crate) const TRIMS: KeyUse = KeyUse::RW.union(KeyUse::DELETE);
    /// Removes some or all of the value and reveals it.
    pub(crate) const TAKES: KeyUse = TRIMS.union(KeyUse::ACCESS);
    /// Removes the key unseen.
    pub(crate) const REMOVES: KeyUse = KeyUse::RM.union(KeyUse::DELETE);
    /// Is no key, but has a slot as one does.
    pub(crate) const NAMES_CHANNEL: KeyUse = KeyUse::NOT_KEY;
}

pub(crate) const fn key(at: usize, usage: KeyUse) -> KeySpec {
    keys(at, at as isize, 1, usage)
}

pub(crate) const fn keys(first: usize, last: isize, step: usize, usage: KeyUse) -> KeySpec {
    KeySpec { position: KeyPosition::Range { first, last, step }, usage }
}

pub(crate) const fn counted_keys(count_at: usize, step: usize, usage: KeyUse) -> KeySpec {
    KeySpec { position: KeyPosition::Counted { count_at, step }, usage }
}

pub(crate) const fn derived_keys(usage: KeyUse) -> KeySpec {
    KeySpec { position: KeyPosition::Derived, usage }
}

pub(crate) const fn option_key(
    keyword: &'static str,
    from: usize,
    values: OptionValues,
    usage: KeyUse,
) -> KeySpec {
    KeySpec { position: KeyPosition::Option { keyword, from, values }, usage }
}

pub(crate) const fn stream_keys(from: usize, usage: KeyUse) -> KeySpec {
    KeySpec { position: KeyPosition::Streams { from }, usage }
}

pub(crate) const fn migrated_keys(usage: KeyUse) -> KeySpec {
    KeySpec { position: KeyPosition::Migrated, usage }
}

/// Steps over the logins, since a user or a password may be called KEYS.
#[cold]
fn find_migrated(arguments: &[&[u8]]) -> Range<usize> {
    let mut at = 6;
    while let Some(word) = arguments.get(at) {
        let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        at += 1;
        if is("KEYS") {
            return at..arguments.len();
        }
        at += if is("AUTH2") { 2 } else { usize::from(is("AUTH")) };
    }
    3..4
}

/// Steps over the options as the handler will, since a group or a consumer may be called STREAMS.
fn find_streams(arguments: &[&[u8]]) -> Range<usize> {
    let mut at = 1;
    while let Some(word) = arguments.get(at) {
        let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        at += 1;
        if is("STREAMS") {
            return at..at + (arguments.len() - at) / 2;
        }
        at += if is("GROUP") { 2 } else { usize::from(!is("NOACK")) };
    }
    0..0
}

/// Where the value of the last `keyword` stands, or else the end of the arguments.
fn find_option(arguments: &[&[u8]], keyword: &str, from: usize, values: OptionValues) -> usize {
    let (mut at, mut found) = (from, arguments.len());
    while let Some(word) = arguments.get(at) {
        let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        if is(keyword) {
            found = at + 1;
        }
        at += 1 + values.iter().find(|(name, _)| is(name)).map_or(0, |&(_, count)| count);
    }
    found
}

impl KeySpec {
    /// The keys among `arguments`. A bad count yields none, and the handler then reports it.
    #[inline(always)]
    pub(crate) fn find<'a>(
        &self,
        arguments: &'a [&'a [u8]],
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (range, step) = match self.position {
            KeyPosition::Range { first, last, step } => {
                let base = if last < 0 { arguments.len() } else { 0 };
                (first..base.wrapping_add_signed(last + 1), step)
            }
            KeyPosition::Counted { count_at, step } => {
                let count = arguments
                    .get(count_at)
                    .and_then(|count| ruvio_shared::resp::parse_integer(count));
                let count = count.and_then(|count| u32::try_from(count).ok()).unwrap_or(0);
                (count_at + 1..count_at + 1 + count as usize * step, step)
            }
            KeyPosition::Option { keyword, from, values } => {
                let at = find_option(arguments, keyword, from, values);
                (at..at + 1, 1)
            }
            KeyPosition::Derived => (0..0, 1),
            KeyPosition::Streams { .. } => (find_streams(arguments), 1),
            KeyPosition::Migrated => (find_migrated(arguments), 1),
        };
        arguments.get(range).unwrap_or_default().iter().copied().step_by(step)
    }
}

impl Command {
    /// The key, for a command that always has just one, in a fixed place.
    #[inline(always)]
    pub(crate) fn only_key<'a>(&self, arguments: &[&'a [u8]]) -> Option<&'a [u8]> {
        match *self.keys {
            [KeySpec { position: KeyPosition::Range { first, last, .. }, .. }]
                if first as isize == last =>
            {
                arguments.get(first).copied()
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn find_keys<'a>(
        &self,
        arguments: &'a [&'a [u8]],
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.keys.iter().flat_map(move |spec| spec.find(arguments))
    }

    /// What it does with the keys of `spec`, which for SET and BITFIELD depends on its options.
    #[inline]
    pub(crate) fn key_use(&self, spec: &KeySpec, arguments: &[&[u8]]) -> KeyUse {
        let has_get = || arguments.iter().skip(3).any(|word| word.eq_ignore_ascii_case(b"GET"));
        match self.name {
            "set" if !has_get() => uses::OVERWRITES,
            "bitfield" if only_gets_fields(arguments.get(2..).unwrap_or_default()) => uses::READS,
            _ => spec.usage,
        }
    }
}

fn only_gets_fields(mut operations: &[&[u8]]) -> bool {
    loop {
        operations = match operations {
            [word, _, _, rest @ ..] if word.eq_ignore_ascii_case(b"GET") => rest,
            [word, _, rest @ ..] if word.eq_ignore_ascii_case(b"OVERFLOW") => rest,
            _ => return operations.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_option_names_the_key_and_no_value_is_an_option() {
        let spec = option_key("STORE", 2, &[("STORE", 1), ("GET", 1)], uses::OVERWRITES);
        for (command, keys) in [
            ("SORT store a", ""),
            ("SORT k store a STORE b", "b"),
            ("SORT k STORE store DESC", "store"),
            ("SORT k GET store STORE a", "a"),
            ("SORT k STORE", ""),
        ] {
            let arguments = Vec::from_iter(command.split(' ').map(str::as_bytes));
            assert_eq!(Vec::from_iter(spec.find(&arguments)).concat(), keys.as_bytes());
        }
    }
}
