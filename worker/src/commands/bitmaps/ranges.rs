//! Counts and finds bits in a range of a string.

use super::bulk;
use crate::commands::args::integer;
use crate::commands::prelude::*;

const BAD_BIT: CommandError = CommandError::new("ERR The bit argument must be 1 or 0.");

/// From `start` through `end` in steps of `unit` bits. Each counts from the end if negative.
struct Bounds {
    start: i64,
    end: i64,
    unit: usize,
}

/// A run of bits, as the bytes that it touches.
struct Span<'a> {
    /// Not empty.
    bytes: &'a [u8],
    /// The position of the first byte's highest bit.
    base: usize,
    /// The bits of the first and of the last byte that are not part of the run.
    before: u8,
    after: u8,
}

impl Bounds {
    /// Unlike a list's range, one that ends before the string begins still holds its first step.
    #[inline]
    fn within<'a>(&self, string: &'a [u8]) -> Option<Span<'a>> {
        let bits = string.len() * 8;
        let steps = if self.unit == 1 { bits } else { string.len() };
        let position = |step: i64| {
            let step = usize::try_from(step).unwrap_or(steps.saturating_add_signed(step as isize));
            step.min(steps) * self.unit
        };
        let (first, end) = (position(self.start), bits.min(position(self.end) + self.unit));
        (first < end).then(|| Span {
            bytes: &string[first / 8..end.div_ceil(8)],
            base: first / 8 * 8,
            before: !(0xff >> (first % 8)),
            after: 0x7f >> ((end - 1) % 8),
        })
    }
}

impl Span<'_> {
    fn count_ones(&self) -> usize {
        let (first, last) = (self.bytes[0], self.bytes[self.bytes.len() - 1]);
        let outside = (first & self.before).count_ones() + (last & self.after).count_ones();
        bulk::count_ones(self.bytes) - outside as usize
    }

    /// The first bit that differs from those of `filler`.
    fn find_other_than(&self, filler: u8) -> Option<usize> {
        let (at, others) = match (self.bytes[0] ^ filler) & !self.before {
            0 => {
                let at = 1 + bulk::find_other_than(filler, &self.bytes[1..])?;
                (at, self.bytes[at] ^ filler)
            }
            others => (0, others),
        };
        let others = if at + 1 == self.bytes.len() { others & !self.after } else { others };
        (others != 0).then(|| self.base + at * 8 + others.leading_zeros() as usize)
    }
}

/// How many bits a step has. The option is the last argument.
fn unit(mut args: Args) -> Result<usize, CommandError> {
    if args.accept("BIT") {
        return Ok(1);
    }
    if args.accept("BYTE") || args.is_empty() { Ok(8) } else { Err(CommandError::SYNTAX) }
}

pub(super) fn bitcount(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let bounds = match args.rest().len() {
        0 => Bounds { start: 0, end: -1, unit: 8 },
        2 | 3 => Bounds { start: args.integer()?, end: args.integer()?, unit: unit(args)? },
        _ => return Err(CommandError::SYNTAX),
    };
    let span = bounds.within(db.string(key)?.unwrap_or_default());
    let is_backwards = bounds.end < bounds.start && bounds.start < 0;
    reply.count(span.filter(|_| !is_backwards).map_or(0, |span| span.count_ones()));
    Ok(())
}

pub(super) fn bitpos(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let filler = match args.integer()? {
        0 => 0xff,
        1 => 0,
        _ => return Err(BAD_BIT),
    };
    if args.rest().len() > 3 {
        return Err(CommandError::SYNTAX);
    }
    let (start, end) = (args.optional().map_or(Ok(0), integer)?, args.optional());
    let bounds = Bounds { start, unit: unit(args)?, end: end.map_or(Ok(-1), integer)? };
    let position = match db.string(key)? {
        None => (filler != 0).then_some(0),
        Some(string) => bounds.within(string).and_then(|span| {
            // Unless it is given an end, a string goes on in zeros.
            let beyond = (filler != 0 && end.is_none()).then_some(string.len() * 8);
            span.find_other_than(filler).or(beyond)
        }),
    };
    reply.integer(position.map_or(-1, |position| position as i64));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn ranges_are_in_bytes_or_bits() {
        transcript(
            r#"
            > SET a "\xff\xf0\x01"
            OK
            > BITCOUNT a
            (integer) 13
            > BITCOUNT a 1 -1
            (integer) 5
            > BITCOUNT a 2 4 BIT
            (integer) 3
            > BITCOUNT a 0 -100
            (integer) 8
            > BITCOUNT a -50 -100
            (integer) 0
            > BITCOUNT a -9223372036854775808 9223372036854775807
            (integer) 13
            > BITCOUNT a 0
            (error) ERR syntax error
            > BITPOS a 0
            (integer) 12
            > BITPOS a 1 12 -1 BIT
            (integer) 23
            > BITPOS a 1 12 22 BIT
            (integer) -1
        "#,
        );
    }

    #[test]
    fn zeros_follow_a_string_unless_the_range_has_an_end() {
        transcript(
            r#"
            > BITPOS a 0
            (integer) 0
            > BITPOS a 1
            (integer) -1
            > SET a "\xff"
            OK
            > BITPOS a 0
            (integer) 8
            > BITPOS a 0 0 -1
            (integer) -1
            > BITPOS a 0 1
            (integer) -1
            > BITPOS a 2
            (error) ERR The bit argument must be 1 or 0.
        "#,
        );
    }
}
