//! Finds the row for a request.

mod numbers;

use std::sync::LazyLock;

use hashbrown::HashTable;

use super::{Command, CommandError, FAMILIES, Family, Handler};

static BY_NAME: LazyLock<HashTable<(Sample, &'static Command)>> = LazyLock::new(|| {
    // A sparse table keeps every lookup to one probe.
    let mut table = HashTable::with_capacity(1024);
    for (_, command) in all() {
        let sample = Sample::of(command.name.as_bytes());
        table.insert_unique(sample.hash(), (sample, command), |(sample, _)| sample.hash());
    }
    table
});

/// Every command but the subcommands, with its family.
pub(crate) fn all() -> impl Iterator<Item = (&'static Family, &'static Command)> {
    FAMILIES.iter().flat_map(|family| family.commands.iter().map(move |command| (*family, command)))
}

/// The command called `name`, in any case.
#[inline]
pub(crate) fn find(name: &[u8]) -> Option<&'static Command> {
    let sample = Sample::of(name);
    let found = BY_NAME.find(sample.hash(), |&(ours, command)| {
        ours == sample && (sample.is_whole() || is_named(command.name, name))
    });
    found.map(|&(_, command)| command)
}

/// The command or subcommand that a request calls, if the number of arguments suits it.
#[inline]
pub(crate) fn resolve(arguments: &[&[u8]]) -> Result<&'static Command, CommandError> {
    let (name, rest) = arguments.split_first().expect("empty requests are skipped");
    let mut command = find(name).ok_or_else(|| CommandError::unknown_command(name, rest))?;
    if let ([_, ..], [name, ..]) = (command.subcommands, rest) {
        command = command.subcommand(name)?;
    }
    if !command.accepts(arguments.len()) {
        return Err(CommandError::wrong_arity(command.name));
    }
    Ok(command)
}

/// The command or subcommand that a request names, whatever its number of arguments.
pub(crate) fn named(arguments: &[&[u8]]) -> Option<&'static Command> {
    let command = find(arguments[0])?;
    match (command.subcommands, arguments.get(1)) {
        ([_, ..], Some(name)) => command.subcommand(name).ok(),
        _ => Some(command),
    }
}

impl Command {
    pub(crate) fn with_subcommands(&'static self) -> impl Iterator<Item = &'static Command> {
        [self].into_iter().chain(self.subcommands)
    }

    pub(crate) fn subcommand(&self, name: &[u8]) -> Result<&'static Command, CommandError> {
        let found =
            self.subcommands.iter().find(|sub| is_named(&sub.name[self.name.len() + 1..], name));
        found.ok_or_else(|| {
            let advice = format!("'. Try {} HELP.", self.name.to_uppercase());
            CommandError::quoting_name("ERR unknown subcommand '", name, &advice)
        })
    }

    /// True only if [`resolve`] would give this row, and nearly whenever it would.
    #[inline]
    pub(crate) fn is_called_by(&self, arguments: &[&[u8]]) -> bool {
        is_named(self.name, arguments[0])
            && self.name_words == 1
            && self.subcommands.is_empty()
            && self.accepts(arguments.len())
    }

    pub(crate) fn is_served(&self) -> bool {
        !matches!(self.handler, Handler::Refused(_))
    }
}

#[inline]
fn is_named(lower_case: &str, name: &[u8]) -> bool {
    lower_case.len() == name.len()
        && lower_case.bytes().zip(name).all(|(ours, theirs)| ours == theirs.to_ascii_lowercase())
}

/// A name's length and both its ends in lower case, which takes no loop to read or compare.
#[derive(Clone, Copy, PartialEq)]
struct Sample {
    ends: [u64; 2],
    len: usize,
}

impl Sample {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        let ends = if let Some((&first, &last)) = name.first_chunk().zip(name.last_chunk()) {
            [first, last].map(u64::from_le_bytes)
        } else if let Some((&first, &last)) = name.first_chunk().zip(name.last_chunk()) {
            [first, last].map(|end| u32::from_le_bytes(end).into())
        } else {
            [name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0]
        };
        Self { ends: ends.map(in_lower_case), len: name.len() }
    }

    fn is_whole(self) -> bool {
        self.len <= size_of_val(&self.ends)
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        let folded = self.ends[0] ^ self.ends[1].rotate_left(29);
        let mixed = folded.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 40
    }
}

/// Lowers eight letters at once. A sum carries into a byte's top bit if that reaches a bound.
#[inline(always)]
fn in_lower_case(word: u64) -> u64 {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let reaches = |bound: u8| (word & each(0x7f)) + each(0x80 - bound);
    let is_capital = reaches(b'A') & !reaches(b'Z' + 1) & !word & each(0x80);
    word | is_capital >> 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_capitals_are_lowered() {
        for byte in 0..=u8::MAX {
            let bytes = [byte, 0xff, byte, b'Z', byte, 0, b'@', byte];
            let lowered = in_lower_case(u64::from_le_bytes(bytes)).to_le_bytes();
            assert_eq!(lowered[..], bytes.to_ascii_lowercase());
        }
    }

    #[test]
    fn every_command_is_found_in_any_case_and_declared_once() {
        for (_, command) in all() {
            let found = find(command.name.to_uppercase().as_bytes());
            assert!(found.is_some_and(|found| std::ptr::eq(found, command)), "{}", command.name);
            for sub in command.subcommands {
                let (container, name) = sub.name.split_once('|').unwrap();
                assert_eq!(container, command.name);
                assert!(std::ptr::eq(command.subcommand(name.as_bytes()).unwrap(), sub));
            }
        }
        for name in ["", "gets", "ge", "\0get", "json\x0eget", "georadiusXXmember_ro"] {
            assert!(find(name.as_bytes()).is_none(), "{name}");
        }
    }
}
