//! INCREX: moves a counter within bounds and changes its deadline, as a rate limiter needs.

use std::ops::RangeInclusive;

use ruvio_shared::resp::parse_integer;

use super::ranges::check_length;
use crate::commands::lifetime::{Lifetime, LifetimeOption};
use crate::commands::prelude::*;
use crate::long_double::{self, Float, LongDouble};

const CROSSED_BOUNDS: CommandError = CommandError::new("ERR LBOUND can't be greater than UBOUND");
const ENX_ALONE: CommandError = CommandError::new("ERR ENX flag requires an expiration");
const INFINITE_INCREMENT: CommandError =
    CommandError::new("ERR BYFLOAT increment cannot be Infinity");
const INFINITE_VALUE: CommandError = CommandError::new("ERR value cannot be Infinity");

/// The two kinds of counter.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    /// Ends the error for a text that is no such number.
    const COMPLAINT: &str;
    const STEP_TOO_LARGE: CommandError;

    fn limits() -> RangeInclusive<Self>;
    fn parse(text: &[u8]) -> Option<Self>;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn with_text<R>(self, use_text: impl FnOnce(&[u8]) -> R) -> R;
    fn write(self, reply: &mut Reply);

    /// Reads the number that an error would call `role`.
    fn read(text: &[u8], role: &str) -> Result<Self, CommandError> {
        Self::parse(text).ok_or_else(|| format!("ERR {role} is {}", Self::COMPLAINT).into())
    }
}

impl Number for i64 {
    const ZERO: Self = 0;
    const COMPLAINT: &str = "not an integer or out of range";
    const STEP_TOO_LARGE: CommandError = CommandError::new("ERR applied increment would overflow");

    fn limits() -> RangeInclusive<Self> {
        Self::MIN..=Self::MAX
    }

    fn parse(text: &[u8]) -> Option<Self> {
        parse_integer(text)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn with_text<R>(self, use_text: impl FnOnce(&[u8]) -> R) -> R {
        use_text(itoa::Buffer::new().format(self).as_bytes())
    }

    fn write(self, reply: &mut Reply) {
        reply.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Float::ZERO;
    const COMPLAINT: &str = "not a valid float";
    const STEP_TOO_LARGE: CommandError =
        CommandError::new("ERR applied increment would be Infinity");

    fn limits() -> RangeInclusive<Self> {
        -Self::largest()..=Self::largest()
    }

    fn parse(text: &[u8]) -> Option<Self> {
        long_double::parse(text)
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some((self + other).value).filter(|sum| sum.is_finite())
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.plus(-other)
    }

    fn with_text<R>(self, use_text: impl FnOnce(&[u8]) -> R) -> R {
        use_text(&long_double::format(self))
    }

    fn write(self, reply: &mut Reply) {
        self.with_text(|text| reply.double_text(text));
    }
}

enum Increment {
    Integer(i64),
    Float(LongDouble),
}

struct Options<'a> {
    /// The bounds stay text until the increment has shown what kind of number they are.
    lowest: Option<&'a [u8]>,
    highest: Option<&'a [u8]>,
    saturate: bool,
    lifetime: LifetimeOption<'a>,
    /// ENX: a deadline that the key already has stays.
    first_deadline_only: bool,
}

pub(super) fn increx(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    match read_options(args)? {
        (Increment::Integer(increment), options) => advance(db, key, increment, &options, reply),
        (Increment::Float(increment), options) => {
            db.notices.command_event = "incrbyfloat";
            advance(db, key, increment, &options, reply)
        }
    }
}

fn read_options(mut args: Args) -> Result<(Increment, Options), CommandError> {
    let mut increment = None;
    let mut options = Options {
        lowest: None,
        highest: None,
        saturate: false,
        lifetime: LifetimeOption::defaulting_to(Lifetime::Keep),
        first_deadline_only: false,
    };
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"BYINT" if increment.is_none() => {
                increment = Some(Increment::Integer(i64::read(args.bytes()?, "Increment")?));
            }
            b"BYFLOAT" if increment.is_none() => {
                let float = LongDouble::read(args.bytes()?, "Increment")?;
                if float.is_infinite() {
                    return Err(INFINITE_INCREMENT);
                }
                increment = Some(Increment::Float(float));
            }
            b"LBOUND" if options.lowest.is_none() => options.lowest = Some(args.bytes()?),
            b"UBOUND" if options.highest.is_none() => options.highest = Some(args.bytes()?),
            b"SATURATE" if !options.saturate => options.saturate = true,
            b"ENX" if !options.first_deadline_only => options.first_deadline_only = true,
            word if !options.lifetime.is_given() => options.lifetime.read(word, &mut args)?,
            _ => return Err(CommandError::SYNTAX),
        }
        if options.first_deadline_only && options.lifetime.is_untimed() {
            return Err(CommandError::SYNTAX);
        }
    }
    Ok((increment.unwrap_or(Increment::Integer(1)), options))
}

fn advance<N: Number>(
    db: &mut Keyspace,
    key: &[u8],
    increment: N,
    options: &Options,
    reply: &mut Reply,
) -> Outcome {
    let limits = N::limits();
    let lowest = options.lowest.map_or(Ok(*limits.start()), |text| N::read(text, "LBOUND"))?;
    let highest = options.highest.map_or(Ok(*limits.end()), |text| N::read(text, "UBOUND"))?;
    if lowest > highest {
        return Err(CROSSED_BOUNDS);
    }
    if options.first_deadline_only && !options.lifetime.is_given() {
        return Err(ENX_ALONE);
    }
    let lifetime = options.lifetime.resolve(db.now(), "increx")?;

    let max_bytes = db.limits.string_bytes;
    let mut door = db.open(key);
    let current = door.string()?.map_or(Ok(N::ZERO), |text| N::read(text, "value"))?;
    if !limits.contains(&current) {
        return Err(INFINITE_VALUE);
    }
    let total = match current.plus(increment) {
        Some(sum) if (lowest..=highest).contains(&sum) => Some(sum),
        _ if !options.saturate => None,
        Some(sum) => Some(if sum > highest { highest } else { lowest }),
        None => Some(if increment > N::ZERO { highest } else { lowest }),
    };
    let step =
        total.map_or(Some(N::ZERO), |total| total.minus(current)).ok_or(N::STEP_TOO_LARGE)?;
    if let Some(total) = total {
        let is_kept = options.first_deadline_only && door.deadline().is_some();
        let lifetime = if is_kept { Lifetime::Keep } else { lifetime };
        total.with_text(|text| {
            check_length(text.len(), max_bytes).map(|()| door.update_string(text, lifetime))
        })?;
    }
    reply.array(2);
    total.unwrap_or(current).write(reply);
    step.write(reply);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn bounds_reject_or_saturate() {
        transcript(
            r#"
            > INCREX n UBOUND 0 EX 100
            [(integer) 0, (integer) 0]
            > EXISTS n
            (integer) 0
            > INCREX n BYINT 5 UBOUND 3 SATURATE
            [(integer) 3, (integer) 3]
            > INCREX n BYINT 9223372036854775807
            [(integer) 3, (integer) 0]
            > INCREX n LBOUND 2 UBOUND 1
            (error) ERR LBOUND can't be greater than UBOUND
            > INCREX n BYFLOAT -9 LBOUND 0.5 SATURATE
            ["0.5", "-2.5"]
            > INCREX n
            (error) ERR value is not an integer or out of range
        "#,
        );
    }

    #[test]
    fn enx_keeps_the_first_deadline() {
        transcript(
            r#"
            > INCREX n ENX
            (error) ERR ENX flag requires an expiration
            > INCREX n ENX PERSIST
            (error) ERR syntax error
            > INCREX n EX 100 ENX
            [(integer) 1, (integer) 1]
            > INCREX n EX 200 ENX
            [(integer) 2, (integer) 1]
            > TTL n
            (integer) 100
            > INCREX n PERSIST
            [(integer) 3, (integer) 1]
            > TTL n
            (integer) -1
        "#,
        );
    }
}
