//! Reads the arguments that LMPOP and ZMPOP share, as do their blocking forms.
//!
//! Those have a timeout first, which Redis looks at only after all of these.

use super::prelude::*;

pub(super) const NO_KEYS: CommandError = CommandError::new("ERR numkeys should be greater than 0");
const NO_COUNT: CommandError = CommandError::new("ERR count should be greater than 0");

/// `numkeys key [key ...] end [COUNT count]`
pub(super) struct MultiPop<'a, End> {
    pub(super) keys: &'a [&'a [u8]],
    pub(super) end: End,
    /// At least one.
    pub(super) count: usize,
}

impl<'a, End> MultiPop<'a, End> {
    /// Reads all that is left of `args`. `read_end` takes the one word that names an end.
    pub(super) fn read(
        mut args: Args<'a>,
        read_end: impl FnOnce(&mut Args<'a>) -> Result<End, CommandError>,
    ) -> Result<Self, CommandError> {
        let key_count = args.at_least(1, NO_KEYS)?;
        let (keys, rest) = args.rest().split_at_checked(key_count).ok_or(CommandError::SYNTAX)?;
        let mut args = Args::new(rest);
        let end = read_end(&mut args)?;
        let count = if args.accept("COUNT") { args.at_least(1, NO_COUNT)? } else { 1 };
        args.finish().map(|()| Self { keys, end, count })
    }
}
