//! How rules are told apart, and what can be wrong with one.

use std::borrow::Cow;

/// The most that one user's rules may come to, which bounds the time it takes to apply them.
pub(super) const MAX_RULES_BYTES: usize = 64 << 10;

/// But for the last two, these are worded as Redis words them.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not \
         have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does \
         not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadHash,
    #[error("Allowing first-arg of a subcommand is not supported")]
    SubcommandArgument,
    #[error("Unmatched parenthesis in acl selector")]
    Unmatched,
    #[error("A user's rules may come to {} KiB at most", MAX_RULES_BYTES >> 10)]
    TooLong,
}

/// The rule may hold a password, so only whoever sent it may see it.
pub(crate) struct BadRule {
    pub(super) rule: Vec<u8>,
    /// Which of the words it begins with, from 0.
    pub(super) position: usize,
    pub(super) flaw: Flaw,
}

impl BadRule {
    pub(super) const TOO_LONG: Self = Self { rule: Vec::new(), position: 0, flaw: Flaw::TooLong };

    /// The error with which ACL SETUSER refuses it, but for the code.
    pub(crate) fn explain(&self) -> Vec<u8> {
        let Self { rule, flaw, .. } = self;
        let (before, after) = match flaw {
            Flaw::TooLong => return flaw.to_string().into(),
            Flaw::Unmatched => (format!("{flaw} starting at '"), "'.".to_owned()),
            _ => ("Error in ACL SETUSER modifier '".to_owned(), format!("': {flaw}")),
        };
        [before.as_bytes(), rule, after.as_bytes()].concat()
    }
}

/// A rule, and which of the words it begins with.
type Placed<'a> = (usize, Cow<'a, [u8]>);

/// Makes one rule of each selector, which may have come as several words.
pub(super) fn gather<'a>(words: &[&'a [u8]]) -> Result<Vec<Placed<'a>>, BadRule> {
    if words.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_RULES_BYTES + 1 {
        return Err(BadRule::TOO_LONG);
    }
    let (mut rules, mut position) = (Vec::new(), 0);
    while let Some(&word) = words.get(position) {
        if word.starts_with(b"(") {
            let unmatched = || BadRule { rule: word.to_vec(), position, flaw: Flaw::Unmatched };
            let rest = &words[position..];
            let last = rest.iter().position(|word| word.ends_with(b")")).ok_or_else(unmatched)?;
            rules.push((position, rest[..=last].join(&b' ').into()));
            position += last;
        } else {
            rules.push((position, word.into()));
        }
        position += 1;
    }
    Ok(rules)
}

pub(super) fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect()
}

/// Whether `text` would not read back as it is from a line of words.
pub(super) fn has_spaces(text: &[u8]) -> bool {
    text.iter().any(|byte| byte.is_ascii_whitespace() || matches!(byte, 0 | 0x0b))
        || has_no_break_space(text)
}

/// Text pasted from a page has these where spaces seem to be. One would join two rules into a
/// pattern or a password, and the second rule would be lost.
pub(super) fn has_no_break_space(text: &[u8]) -> bool {
    text.utf8_chunks().any(|chunk| chunk.valid().contains(['\u{a0}', '\u{2007}', '\u{202f}']))
}
