//! One set of commands, keys and channels. A request must fit a single selector as a whole.

use super::command_rules::CommandRules;
use super::patterns::{Access, Patterns};
use super::rule::{Flaw, words};
use crate::commands::{Command, Flag, KeyUse};

/// Why a user may not run a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Denial {
    Command(&'static str),
    Key(Box<[u8]>),
    Channel(Box<[u8]>),
}

impl Denial {
    /// The name of the command, key or channel.
    pub(crate) fn object(&self) -> &[u8] {
        match self {
            Self::Command(name) => name.as_bytes(),
            Self::Key(name) | Self::Channel(name) => name,
        }
    }

    /// The sentence that names both `user` and the object.
    pub(crate) fn explain(&self, user: &[u8]) -> Vec<u8> {
        let (verb, kind) = match self {
            Self::Command(_) => ("run", "command"),
            Self::Key(_) => ("access", "key"),
            Self::Channel(_) => ("access", "channel"),
        };
        let lack = format!(" has no permissions to {verb} the '");
        [b"User ", user, lack.as_bytes(), self.object(), b"' ", kind.as_bytes()].concat()
    }
}

/// What a request failed on. Of several selectors, the one that got furthest is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle<'a> {
    Command,
    /// Each comes after so many that were permitted.
    Key(usize, &'a [u8]),
    Channel(usize, &'a [u8]),
}

#[derive(Clone, Default)]
pub(crate) struct Selector {
    commands: CommandRules,
    pub(super) keys: Patterns,
    channels: Patterns,
}

impl Selector {
    /// Reads what stands between a selector's parentheses.
    pub(super) fn parse(rules: &[u8]) -> Result<Self, Flaw> {
        let mut selector = Self::default();
        for rule in words(rules) {
            selector.apply(rule)?;
            // In the ACL file it would close the selector.
            if rule.ends_with(b")") {
                return Err(Flaw::Syntax);
            }
        }
        Ok(selector)
    }

    pub(super) fn apply(&mut self, rule: &[u8]) -> Result<(), Flaw> {
        match &*rule.to_ascii_lowercase() {
            b"allkeys" | b"~*" => self.keys = Patterns::ALL,
            b"resetkeys" => self.keys = Patterns::default(),
            b"allchannels" | b"&*" => self.channels = Patterns::ALL,
            b"resetchannels" => self.channels = Patterns::default(),
            b"allcommands" | b"+@all" => self.commands = CommandRules::all(),
            b"nocommands" | b"-@all" => self.commands = CommandRules::default(),
            [b'~' | b'%', ..] if self.keys.are_all() => return Err(Flaw::AfterAllKeys),
            [b'~', ..] => self.keys.add(&rule[1..], Access::all())?,
            [b'%', ..] => self.add_keys_with_access(&rule[1..])?,
            [b'&', ..] if self.channels.are_all() => return Err(Flaw::AfterAllChannels),
            [b'&', ..] => self.channels.add(&rule[1..], Access::all())?,
            [b'+' | b'-', ..] => self.commands.apply(rule)?,
            _ => return Err(Flaw::Syntax),
        }
        Ok(())
    }

    fn add_keys_with_access(&mut self, rule: &[u8]) -> Result<(), Flaw> {
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let letters = parts.next().filter(|letters| !letters.is_empty()).ok_or(Flaw::Syntax)?;
        let access = letters.iter().map(|letter| match letter {
            b'R' | b'r' => Ok(Access::READ),
            b'W' | b'w' => Ok(Access::WRITE),
            _ => Err(Flaw::Syntax),
        });
        self.keys.add(parts.next().unwrap_or_default(), access.collect::<Result<_, _>>()?)
    }

    pub(super) fn is_unrestricted(&self) -> bool {
        self.keys.are_all() && self.channels.are_all() && self.commands.allow_all()
    }

    /// True only if [`Self::check`] passes the request, and for the most common that do: those of
    /// an allowed command on one key, which the user may both read and write.
    #[inline(always)]
    pub(super) fn plainly_permits(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        !command.flags.contains(Flag::PUBSUB)
            && self.commands.always_allow(command)
            && command.only_key(arguments).is_some_and(|key| self.keys.permit(key, Access::all()))
    }

    #[inline]
    pub(super) fn check<'a>(
        &self,
        command: &Command,
        arguments: &'a [&'a [u8]],
    ) -> Result<(), Obstacle<'a>> {
        if !self.commands.allow(command, arguments) && !command.flags.contains(Flag::NO_AUTH) {
            Err(Obstacle::Command)
        } else if command.flags.contains(Flag::PUBSUB) {
            self.check_channels(command, arguments)
        } else if self.keys.are_all() {
            Ok(())
        } else {
            self.check_keys(command, arguments)
        }
    }

    #[inline]
    fn check_keys<'a>(
        &self,
        command: &Command,
        arguments: &'a [&'a [u8]],
    ) -> Result<(), Obstacle<'a>> {
        let mut permitted = 0;
        for spec in command.keys.iter().filter(|spec| !spec.usage.contains(KeyUse::NOT_KEY)) {
            let needed = command.key_use(spec, arguments).into();
            for key in spec.find(arguments) {
                if !self.keys.permit(key, needed) {
                    return Err(Obstacle::Key(permitted, key));
                }
                permitted += 1;
            }
        }
        Ok(())
    }

    fn check_channels<'a>(
        &self,
        command: &Command,
        arguments: &'a [&'a [u8]],
    ) -> Result<(), Obstacle<'a>> {
        let (count, is_pattern) = match command.name {
            "publish" | "spublish" => (1, false),
            "subscribe" | "ssubscribe" => (usize::MAX, false),
            "psubscribe" => (usize::MAX, true),
            _ => return Ok(()),
        };
        let mut named = arguments.iter().skip(1).take(count).enumerate();
        let denied = named.find(|(_, channel)| !self.permits_channel(channel, is_pattern));
        denied.map_or(Ok(()), |(index, channel)| Err(Obstacle::Channel(index, channel)))
    }

    pub(super) fn permits_channel(&self, channel: &[u8], is_pattern: bool) -> bool {
        if is_pattern {
            self.channels.include(channel, Access::all())
        } else {
            self.channels.permit(channel, Access::all())
        }
    }

    /// Its rules, under the names that ACL GETUSER gives them.
    pub(crate) fn fields(&self) -> [(&'static str, Vec<u8>); 3] {
        [
            ("commands", self.commands.describe()),
            ("keys", self.keys.describe(b"~")),
            ("channels", self.channels.describe(b"&")),
        ]
    }

    pub(super) fn describe(&self) -> Vec<u8> {
        let [commands, keys, channels] = self.fields().map(|(_, rules)| rules);
        let reset = if self.channels.are_all() { "" } else { "resetchannels" };
        let mut parts = vec![keys, reset.into(), channels, commands];
        parts.retain(|part| !part.is_empty());
        parts.join(&b' ')
    }
}
