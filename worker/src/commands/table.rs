//! Finds the row for a request.

use std::sync::LazyLock;

use hashbrown::HashTable;

use super::{Command, CommandError, FAMILIES, Family, Handler};

static BY_NAME: LazyLock<HashTable<&'static Command>> = LazyLock::new(|| {
    let hash_of = |command: &&Command| hash(command.name.as_bytes());
    // A sparse table keeps every lookup to one probe.
    let mut table = HashTable::with_capacity(1024);
    for (_, command) in all() {
        table.insert_unique(hash_of(&command), command, hash_of);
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
    BY_NAME.find(hash(name), |command| is_named(command.name, name)).copied()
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

/// Ignores case, and reads only a few bytes so that it needs no loop.
#[inline]
fn hash(name: &[u8]) -> u64 {
    let byte = |index: usize| name.get(index).map_or(0, |byte| byte | 0x20);
    let len = name.len();
    let sample = u64::from_le_bytes([
        len as u8,
        byte(0),
        byte(1),
        byte(len / 2),
        byte(len.wrapping_sub(1)),
        0,
        0,
        0,
    ]);
    let mixed = sample.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 40
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert!(find(b"").is_none() && find(b"gets").is_none());
    }
}
