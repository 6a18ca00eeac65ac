//! One user: how it logs in, and what it may do.
//!
//! Invariant: the rules that describe a user make the same user again, when read as words.

use super::password::PasswordHash;
use super::patterns::Access;
use super::rule::{BadRule, Flaw, MAX_RULES_BYTES, gather, has_spaces};
use super::selector::{Denial, Obstacle, Selector};
use crate::commands::Command;

/// No more fit among the rules, where each is a hash of 64 digits.
const MAX_PASSWORDS: usize = MAX_RULES_BYTES / 64;

#[derive(Clone, Default)]
pub(crate) struct User {
    name: Box<[u8]>,
    /// The generation in which this shard first had it.
    pub(super) born: u64,
    /// The length of its name and rules.
    pub(super) bytes: usize,
    is_enabled: bool,
    has_nopass: bool,
    /// Changes nothing, and is kept so that rules read back as they were given.
    skips_sanitizing: bool,
    is_unrestricted: bool,
    pub(super) passwords: Vec<PasswordHash>,
    /// The rules outside any parentheses.
    pub(crate) root: Selector,
    pub(crate) selectors: Vec<Selector>,
}

impl User {
    /// It is off, and may do nothing.
    pub(crate) fn new(name: &[u8]) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A name must read back from the ACL file as one word.
    pub(crate) fn check_name(name: &[u8]) -> Result<(), &'static str> {
        match name {
            b"" | b"#" => Err("Usernames can't be empty or a lone #"),
            _ if has_spaces(name) => Err("Usernames can't contain spaces or null characters"),
            _ => Ok(()),
        }
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    pub(crate) fn has_nopass(&self) -> bool {
        self.has_nopass
    }

    /// Whether anyone can log in as it.
    pub(super) fn is_open(&self) -> bool {
        self.is_enabled() && self.has_nopass()
    }

    /// Whether it may use all commands, keys and channels.
    #[inline]
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.is_unrestricted
    }

    /// Whether it is a version of `other`, and not a namesake made after that was deleted.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.born == other.born && self.name == other.name
    }

    /// Whether `password` logs it in. None does while it is off.
    pub(crate) fn accepts(&self, password: &[u8]) -> bool {
        let given = PasswordHash::of(password);
        let is_known = self.passwords.iter().fold(false, |found, hash| found | (*hash == given));
        self.is_enabled & (self.has_nopass | is_known)
    }

    /// Whether [`Self::check`] would pass the request.
    #[inline(always)]
    pub(crate) fn permits(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        self.root.plainly_permits(command, arguments) || self.check(command, arguments).is_ok()
    }

    /// Checks a request, whose `arguments` begin with the command's name.
    #[inline(never)]
    pub(crate) fn check(&self, command: &Command, arguments: &[&[u8]]) -> Result<(), Denial> {
        let Err(mut furthest) = self.root.check(command, arguments) else { return Ok(()) };
        for selector in &self.selectors {
            let Err(obstacle) = selector.check(command, arguments) else { return Ok(()) };
            furthest = furthest.max(obstacle);
        }
        Err(match furthest {
            Obstacle::Command => Denial::Command(command.name),
            Obstacle::Key(_, key) => Denial::Key(key.into()),
            Obstacle::Channel(_, channel) => Denial::Channel(channel.into()),
        })
    }

    /// Whether a request may also read any other key. One selector must allow both.
    pub(crate) fn may_read_all_keys(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        self.all_selectors().any(|selector| {
            selector.keys.include(b"*", Access::READ) && selector.check(command, arguments).is_ok()
        })
    }

    /// Whether a request may also read `key`. One selector must allow both.
    pub(crate) fn may_read_key(&self, command: &Command, arguments: &[&[u8]], key: &[u8]) -> bool {
        self.all_selectors().any(|selector| {
            selector.keys.permit(key, Access::READ) && selector.check(command, arguments).is_ok()
        })
    }

    /// Whether it may stay subscribed to a channel or a pattern.
    pub(crate) fn may_use_channel(&self, channel: &[u8], is_pattern: bool) -> bool {
        self.all_selectors().any(|selector| selector.permits_channel(channel, is_pattern))
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    /// This user after the rules in `words`.
    pub(crate) fn with(mut self, words: &[&[u8]]) -> Result<Self, BadRule> {
        for (position, rule) in gather(words)? {
            self.apply(&rule).map_err(|flaw| BadRule { rule: rule.to_vec(), position, flaw })?;
            if self.passwords.len() > MAX_PASSWORDS {
                return Err(BadRule::TOO_LONG);
            }
        }
        let is_unrestricted = self.all_selectors().any(Selector::is_unrestricted);
        self.is_unrestricted = is_unrestricted;
        let rules_bytes = self.rules().len();
        self.bytes = self.name.len() + rules_bytes;
        if rules_bytes > MAX_RULES_BYTES { Err(BadRule::TOO_LONG) } else { Ok(self) }
    }

    fn apply(&mut self, rule: &[u8]) -> Result<(), Flaw> {
        match &*rule.to_ascii_lowercase() {
            b"" => {}
            b"on" => self.is_enabled = true,
            b"off" => self.is_enabled = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"nopass" => (self.has_nopass, self.passwords) = (true, Vec::new()),
            b"resetpass" => (self.has_nopass, self.passwords) = (false, Vec::new()),
            b"clearselectors" => self.selectors.clear(),
            b"reset" => *self = Self::new(&self.name),
            [b'>', ..] => self.add_password(PasswordHash::of(&rule[1..])),
            [b'#', ..] => self.add_password(PasswordHash::from_hex(&rule[1..])?),
            [b'<', ..] => self.remove_password(PasswordHash::of(&rule[1..]))?,
            [b'!', ..] => self.remove_password(PasswordHash::from_hex(&rule[1..])?)?,
            [b'(', .., b')'] => self.selectors.push(Selector::parse(&rule[1..rule.len() - 1])?),
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    pub(super) fn add_password(&mut self, hash: PasswordHash) {
        self.has_nopass = false;
        if !self.passwords.iter().any(|known| hash.repeats(known)) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: PasswordHash) -> Result<(), Flaw> {
        let index = self.passwords.iter().position(|it| *it == hash).ok_or(Flaw::NoSuchPassword)?;
        self.passwords.remove(index);
        Ok(())
    }

    pub(crate) fn flags(&self) -> Vec<&'static str> {
        let state = if self.is_enabled { "on" } else { "off" };
        let payloads =
            if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [state].into_iter().chain(self.has_nopass.then_some("nopass")).chain([payloads]).collect()
    }

    pub(crate) fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(|hash| hash.to_hex())
    }

    /// The rules that make it.
    pub(crate) fn rules(&self) -> Vec<u8> {
        self.describe(self.password_hashes())
    }

    /// The same without the hashes, from which a weak password could be guessed.
    pub(crate) fn redacted_rules(&self) -> Vec<u8> {
        self.describe(self.passwords.iter().map(|_| "<redacted>".to_owned()))
    }

    fn describe(&self, hashes: impl Iterator<Item = String>) -> Vec<u8> {
        let mut parts = Vec::from_iter(self.flags().into_iter().map(Vec::from));
        parts.extend(hashes.map(|hash| format!("#{hash}").into_bytes()));
        parts.push(self.root.describe());
        parts.extend(self.selectors.iter().map(|it| [b"(", &*it.describe(), b")"].concat()));
        parts.join(&b' ')
    }
}
