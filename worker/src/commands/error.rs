//! A client's mistake, worded as Redis words it, because libraries match on the text.

use std::borrow::Cow;

use crate::keyspace::WrongType;

/// How much an error repeats of an unknown command, and again of its arguments.
const MAX_QUOTED_BYTES: usize = 128;

/// The text of an error reply, code first. Errors of one family are constants in its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CommandError(Cow<'static, [u8]>);

impl CommandError {
    pub(crate) const SYNTAX: Self = Self::new("ERR syntax error");
    pub(crate) const SUBCOMMAND_SYNTAX: Self =
        Self::new("ERR unknown subcommand or wrong number of arguments");
    pub(crate) const NOT_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub(crate) const NOT_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub(crate) const NOT_FINITE: Self = Self::new("ERR increment would produce NaN or Infinity");
    pub(crate) const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub(crate) const NOT_POSITIVE: Self = Self::new("ERR value is out of range, must be positive");
    pub(crate) const COUNT_NOT_POSITIVE: Self = Self::new("ERR COUNT must be > 0");
    pub(crate) const TOO_FEW_KEYS: Self =
        Self::new("ERR Number of keys can't be greater than number of args");
    pub(crate) const NEGATIVE_LIMIT: Self = Self::new("ERR LIMIT can't be negative");
    pub(crate) const NO_MAGNITUDE: Self = Self::new(
        "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807",
    );
    pub(crate) const KEY_TOO_LONG: Self = Self::new("ERR key is longer than max_key_bytes");
    pub(crate) const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub(crate) const CROSS_SLOT: Self =
        Self::new("CROSSSLOT Keys in request don't hash to the same slot");
    pub(crate) const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");

    pub(crate) const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }

    /// An error that repeats one of the client's arguments, however long it is.
    #[cold]
    pub(crate) fn quoting(before: &str, argument: &[u8], after: &str) -> Self {
        let mut text = [before.as_bytes(), quoted(argument, usize::MAX), after.as_bytes()].concat();
        // Redis drops line breaks at the end, and turns only the others into spaces.
        while text.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
        Self(text.into())
    }

    /// The same for the name of a command or subcommand, which Redis cuts short.
    #[cold]
    pub(crate) fn quoting_name(before: &str, name: &[u8], after: &str) -> Self {
        Self::quoting(before, quoted(name, MAX_QUOTED_BYTES), after)
    }

    /// An error made of `parts`, several of which may be the client's.
    #[cold]
    pub(crate) fn joining(parts: &[&[u8]]) -> Self {
        Self(parts.iter().flat_map(|part| quoted(part, usize::MAX)).copied().collect())
    }

    /// Ends [`Self::SUBCOMMAND_SYNTAX`] with the names in `arguments`, which no handler sees.
    #[cold]
    pub(super) fn completed(self, arguments: &[&[u8]]) -> Self {
        match arguments {
            [command, subcommand, ..] if self == Self::SUBCOMMAND_SYNTAX => {
                let command = command.to_ascii_uppercase();
                Self::joining(&[
                    self.text(),
                    b" for '",
                    subcommand,
                    b"'. Try ",
                    &command,
                    b" HELP.",
                ])
            }
            _ => self,
        }
    }

    #[cold]
    pub(crate) fn wrong_arity(command: &str) -> Self {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    #[cold]
    pub(crate) fn unknown_command(name: &[u8], arguments: &[&[u8]]) -> Self {
        let mut listed = Vec::new();
        for argument in arguments {
            let Some(room @ 1..) = MAX_QUOTED_BYTES.checked_sub(listed.len()) else { break };
            listed.extend([b"'", quoted(argument, room), b"' "].concat());
        }
        let after = if arguments.is_empty() { "'" } else { "', with args beginning with: " };
        Self(
            [Self::quoting_name("ERR unknown command '", name, after).text(), &listed]
                .concat()
                .into(),
        )
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.0
    }
}

/// Redis formats arguments as C strings, which end at a zero byte.
fn quoted(argument: &[u8], max_bytes: usize) -> &[u8] {
    let start = &argument[..argument.len().min(max_bytes)];
    &start[..memchr::memchr(0, start).unwrap_or(start.len())]
}

impl From<String> for CommandError {
    fn from(text: String) -> Self {
        Self(text.into_bytes().into())
    }
}

impl From<WrongType> for CommandError {
    fn from(_: WrongType) -> Self {
        Self::WRONG_TYPE
    }
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn only_the_name_of_a_command_is_cut_short() {
        let (long, cut) = ("x".repeat(200), "x".repeat(128));
        transcript(&format!(
            r#"
            > EXPIRE key 1 "\xff{long}\r\n"
            (error) ERR Unsupported option �{long}
            > HELLO 3 {long}
            (error) ERR Syntax error in HELLO option '{long}'
            > CLIENT SETINFO {long} a
            (error) ERR Unrecognized option '{long}'
            > OBJECT {long}
            (error) ERR unknown subcommand '{cut}'. Try OBJECT HELP.
            > {long}
            (error) ERR unknown command '{cut}'
        "#
        ));
    }
}
