//! The commands that a selector allows: a bit for each, and the rules that set those bits.

use ruvio_shared::board::MAX_COMMANDS;

use super::rule::{Flaw, has_spaces};
use crate::commands::{Acl, Command, table};

/// The commands that a rule for `incr` covers.
const COUNTERS: [&str; 4] = ["incr", "decr", "incrby", "decrby"];

/// Every command and subcommand, with its categories.
pub(crate) fn rows() -> impl Iterator<Item = (&'static Command, Acl)> {
    table::all().flat_map(|(family, command)| {
        command.with_subcommands().map(move |row| (row, row.categories(family)))
    })
}

/// The category called `name`, in any case.
pub(crate) fn category(name: &[u8]) -> Option<Acl> {
    Acl::from_name(&String::from_utf8_lossy(name).to_ascii_uppercase())
}

#[derive(Clone, Default)]
pub(super) struct CommandRules {
    allowed: [u64; MAX_COMMANDS.div_ceil(64)],
    /// Commands that are allowed with a certain first argument, by their bits.
    first_arguments: Vec<(usize, Vec<u8>)>,
    /// Whether the rules begin with `+@all` rather than `-@all`.
    begins_with_all: bool,
    /// The rest, in lower case and with their signs, less those that a later one repeats.
    rules: Vec<Vec<u8>>,
}

impl CommandRules {
    pub(super) fn all() -> Self {
        Self { allowed: [u64::MAX; _], begins_with_all: true, ..Self::default() }
    }

    pub(super) fn allow_all(&self) -> bool {
        self.allowed == [u64::MAX; _]
    }

    /// Whether `command` is allowed whatever its arguments.
    #[inline(always)]
    pub(super) fn always_allow(&self, command: &Command) -> bool {
        let bit = command.number();
        self.allowed[bit / 64] >> (bit % 64) & 1 == 1
    }

    #[inline]
    pub(super) fn allow(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        self.always_allow(command)
            || arguments.get(1).is_some_and(|given| {
                (self.first_arguments.iter())
                    .any(|(it, first)| *it == command.number() && first.eq_ignore_ascii_case(given))
            })
    }

    /// Applies a rule that begins with `+` or `-`.
    pub(super) fn apply(&mut self, rule: &[u8]) -> Result<(), Flaw> {
        let rule = rule.to_ascii_lowercase();
        let (allows, subject) = (rule[0] == b'+', &rule[1..]);
        if let Some(name) = subject.strip_prefix(b"@") {
            let category = category(name).ok_or(Flaw::UnknownName)?;
            let members = rows().filter(|(_, categories)| categories.contains(category));
            members.for_each(|(command, _)| self.set(command, allows));
        } else if subject == b"incr" {
            let counters = rows().filter(|(command, _)| COUNTERS.contains(&command.name));
            counters.for_each(|(command, _)| self.set(command, allows));
        } else if let Some(command) = find(subject) {
            self.set(command, allows);
        } else if allows {
            self.allow_first_argument(subject)?;
        } else {
            return Err(Flaw::UnknownName);
        }
        self.rules
            .retain(|earlier| !matches!(earlier[1..].strip_prefix(subject), Some([] | [b'|', ..])));
        self.rules.push(rule);
        Ok(())
    }

    fn set(&mut self, command: &'static Command, allows: bool) {
        for bit in command.with_subcommands().map(Command::number) {
            let word = &mut self.allowed[bit / 64];
            *word = *word & !(1 << (bit % 64)) | u64::from(allows) << (bit % 64);
            self.first_arguments.retain(|&(it, _)| it != bit);
        }
    }

    fn allow_first_argument(&mut self, subject: &[u8]) -> Result<(), Flaw> {
        let bar = memchr::memrchr(b'|', subject).ok_or(Flaw::UnknownName)?;
        let (command, first) =
            (find(&subject[..bar]).ok_or(Flaw::UnknownName)?, &subject[bar + 1..]);
        if command.name_words > 1 {
            return Err(Flaw::SubcommandArgument);
        } else if first.is_empty() || has_spaces(first) {
            return Err(Flaw::Syntax);
        } else if !command.subcommands.is_empty() {
            return Err(Flaw::UnknownName);
        }
        let entry = (command.number(), first.to_vec());
        if !self.first_arguments.contains(&entry) {
            self.first_arguments.push(entry);
        }
        Ok(())
    }

    pub(super) fn describe(&self) -> Vec<u8> {
        let base: &[u8] = if self.begins_with_all { b"+@all" } else { b"-@all" };
        Vec::from_iter([base].into_iter().chain(self.rules.iter().map(Vec::as_slice))).join(&b' ')
    }
}

/// The row called `name`, which is `container|subcommand` for a subcommand.
fn find(name: &[u8]) -> Option<&'static Command> {
    match memchr::memchr(b'|', name) {
        Some(bar) => table::find(&name[..bar])?.subcommand(&name[bar + 1..]).ok(),
        None => table::find(name),
    }
}
