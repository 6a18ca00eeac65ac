//! Reads the options that say how long a value lives: EX, PX, EXAT, PXAT, KEEPTTL and PERSIST.

use super::args::integer;
use super::{Args, CommandError};
pub(super) use crate::keyspace::Lifetime;
use crate::keyspace::UnixMs;

/// How a client states a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeForm {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeForm {
    /// The form that the option `word`, in upper case, announces.
    #[inline]
    pub(super) fn of_option(word: &[u8]) -> Option<Self> {
        match word {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Millis),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// The deadline that `time` stands for, which may be before 1970.
    #[inline]
    pub(super) fn deadline(
        self,
        time: i64,
        now: UnixMs,
        command: &str,
    ) -> Result<i64, CommandError> {
        let millis = time.checked_mul(self.unit_ms());
        millis
            .and_then(|millis| millis.checked_add(self.origin(now)))
            .ok_or_else(|| invalid_time(command))
    }

    /// The same for the commands that store a value, which take only times above zero.
    #[inline]
    pub(super) fn positive_deadline(
        self,
        time: &[u8],
        now: UnixMs,
        command: &str,
    ) -> Result<UnixMs, CommandError> {
        match integer(time)? {
            time @ 1.. => Ok(self.deadline(time, now, command)?.cast_unsigned()),
            _ => Err(invalid_time(command)),
        }
    }

    /// States `deadline` in this form, to the nearest unit.
    pub(super) fn express(self, deadline: UnixMs, now: UnixMs) -> i64 {
        let (origin, unit) = (self.origin(now).cast_unsigned(), self.unit_ms().cast_unsigned());
        ((deadline.saturating_sub(origin) + unit / 2) / unit).cast_signed()
    }

    /// The same, rounding up as Redis does for a hash's fields.
    pub(super) fn express_rounding_up(self, deadline: UnixMs, now: UnixMs) -> i64 {
        self.express(deadline + (self.unit_ms().cast_unsigned() - 1) / 2, now)
    }

    #[inline]
    fn unit_ms(self) -> i64 {
        if matches!(self, Self::Seconds | Self::UnixSeconds) { 1000 } else { 1 }
    }

    #[inline]
    fn origin(self, now: UnixMs) -> i64 {
        if matches!(self, Self::Seconds | Self::Millis) { now.cast_signed() } else { 0 }
    }
}

#[cold]
pub(super) fn invalid_time(command: &str) -> CommandError {
    format!("ERR invalid expire time in '{command}' command").into()
}

/// Collects a command's lifetime option. Its time is checked last, so that a syntax error wins.
pub(super) struct LifetimeOption<'a> {
    default: Lifetime,
    given: Option<Given<'a>>,
}

#[derive(Clone, Copy)]
enum Given<'a> {
    Untimed(Lifetime),
    Timed(TimeForm, &'a [u8]),
}

impl<'a> LifetimeOption<'a> {
    /// Of KEEPTTL and PERSIST, a command takes the one that is not its default.
    #[inline]
    pub(super) fn defaulting_to(default: Lifetime) -> Self {
        Self { default, given: None }
    }

    /// Takes the option `word`, in upper case, and its time. It may repeat an earlier option but
    /// not contradict it. Any other word is a syntax error.
    #[inline]
    pub(super) fn read(&mut self, word: &[u8], args: &mut Args<'a>) -> Result<(), CommandError> {
        let given = match word {
            b"KEEPTTL" if self.default != Lifetime::Keep => Given::Untimed(Lifetime::Keep),
            b"PERSIST" if self.default != Lifetime::Persist => Given::Untimed(Lifetime::Persist),
            _ => {
                Given::Timed(TimeForm::of_option(word).ok_or(CommandError::SYNTAX)?, args.bytes()?)
            }
        };
        match (self.given.replace(given), given) {
            (None, _) | (Some(Given::Untimed(_)), Given::Untimed(_)) => Ok(()),
            (Some(Given::Timed(earlier, _)), Given::Timed(form, _)) if earlier == form => Ok(()),
            _ => Err(CommandError::SYNTAX),
        }
    }

    pub(super) fn is_given(&self) -> bool {
        self.given.is_some()
    }

    pub(super) fn is_untimed(&self) -> bool {
        matches!(self.given, Some(Given::Untimed(_)))
    }

    #[inline]
    pub(super) fn resolve(&self, now: UnixMs, command: &str) -> Result<Lifetime, CommandError> {
        match self.given {
            None => Ok(self.default),
            Some(Given::Untimed(lifetime)) => Ok(lifetime),
            Some(Given::Timed(form, time)) => {
                form.positive_deadline(time, now, command).map(Lifetime::Until)
            }
        }
    }
}
