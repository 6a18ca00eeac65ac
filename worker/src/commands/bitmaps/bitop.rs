//! Combines strings bit by bit. The result is as long as the longest, and the others go on in zeros.

use super::bulk::{combine, combine_two, tally};
use crate::commands::args::Keyword;
use crate::commands::prelude::*;
use crate::keyspace::Entry;
use crate::store::FILL_BYTES;

const NOT_TAKES_ONE: CommandError =
    CommandError::new("ERR BITOP NOT must be called with a single source key.");

#[derive(Clone, Copy)]
enum Operator {
    And,
    Or,
    Xor,
    Not,
    /// In the first source and no other.
    Diff,
    /// In another source and not the first.
    Diff1,
    /// In the first source and another.
    AndOr,
    /// In exactly one source.
    One,
}

impl Operator {
    fn parse(name: &[u8], sources: usize) -> Result<Self, CommandError> {
        let name = Keyword::new(name);
        Ok(match name.upper() {
            b"NOT" if sources > 1 => return Err(NOT_TAKES_ONE),
            name @ (b"DIFF" | b"DIFF1" | b"ANDOR") if sources < 2 => {
                let advice = " must be called with at least two source keys.";
                return Err(CommandError::quoting("ERR BITOP ", name, advice));
            }
            b"AND" => Self::And,
            b"OR" => Self::Or,
            b"XOR" => Self::Xor,
            b"NOT" => Self::Not,
            b"DIFF" => Self::Diff,
            b"DIFF1" => Self::Diff1,
            b"ANDOR" => Self::AndOr,
            b"ONE" => Self::One,
            _ => return Err(CommandError::SYNTAX),
        })
    }

    /// Computes the piece of the result that starts at `offset`, into zeros.
    fn fill(self, sources: &[&[u8]], offset: usize, piece: &mut [u8]) {
        let mut others = sources.iter().map(|source| source.get(offset..).unwrap_or_default());
        let first = others.next().expect("the arity asks for a source");
        match self {
            Self::And => reduce(piece, first, others, |all, other| all & other),
            Self::Or => reduce(piece, first, others, |any, other| any | other),
            Self::Xor => reduce(piece, first, others, |odd, other| odd ^ other),
            Self::Diff | Self::Diff1 | Self::AndOr => {
                others.for_each(|other| combine(piece, other, |any, other| any | other));
                match self {
                    Self::Diff => combine(piece, first, |any, first| first & !any),
                    Self::Diff1 => combine(piece, first, |any, first| any & !first),
                    _ => combine(piece, first, |any, first| any & first),
                }
            }
            Self::Not => combine(piece, first, |_, first| !first),
            Self::One => {
                let mut ever = [0; FILL_BYTES];
                [first]
                    .into_iter()
                    .chain(others)
                    .for_each(|source| tally(piece, &mut ever, source));
            }
        }
    }
}

/// Makes `piece` the `result` of `first` and each of the `others` in turn.
fn reduce<'a>(
    piece: &mut [u8],
    first: &[u8],
    mut others: impl Iterator<Item = &'a [u8]>,
    result: impl Fn(u8, u8) -> u8 + Copy,
) {
    match others.next() {
        Some(second) => combine_two(piece, [first, second], result),
        None => combine(piece, first, |_, first| first),
    }
    others.for_each(|other| combine(piece, other, result));
}

pub(super) fn bitop(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (name, target, keys) = (args.bytes()?, args.bytes()?, args.rest());
    let operator = Operator::parse(name, keys.len())?;
    let sources = keys.iter().map(|key| db.string(key).map(Option::unwrap_or_default));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    if len == 0 {
        db.open(target).remove();
    } else {
        let result =
            Entry::computed(target, len, |offset, piece| operator.fill(&sources, offset, piece));
        db.foresee(len);
        db.open(target).set_computed(result);
    }
    reply.count(len);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use super::FILL_BYTES;
    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn each_operator_holds_in_every_piece_of_a_long_result() {
        for offset in [0, 2 * FILL_BYTES - 1] {
            let mut player = Player::new(Settings::default());
            for (key, bytes) in [("a", r"\xf0"), ("b", r"\xcc\x81"), ("c", r"\xaa")] {
                player.call(&format!(r#"SETRANGE {key} {offset} "{bytes}""#));
            }
            for (operation, result) in [
                ("AND d a b c", r"\x80\x00"),
                ("OR d a b c", r"\xfe\x81"),
                ("XOR d a b c", r"\x96\x81"),
                ("NOT d b", "3~"),
                ("DIFF d a b c", r"\x10\x00"),
                ("DIFF1 d a b c", r"\x0e\x81"),
                ("ANDOR d a b c", r"\xe0\x00"),
                ("ONE d a b c", r"\x16\x81"),
                ("XOR d d b", r"\xda\x00"),
            ] {
                let len = player.call_audited(&format!("BITOP {operation}"));
                assert_eq!(len, format!("(integer) {}", offset + 2));
                assert_eq!(
                    player.call(&format!("GETRANGE d {offset} -1")),
                    format!("\"{result}\"")
                );
            }
        }
    }

    #[test]
    fn the_destination_loses_its_deadline_or_goes_if_nothing_is_left() {
        transcript(
            "
            > SET d x EX 10
            OK
            > BITOP OR d d
            (integer) 1
            > TTL d
            (integer) -1
            > BITOP AND d missing
            (integer) 0
            > EXISTS d
            (integer) 0
            > BITOP NOT d a b
            (error) ERR BITOP NOT must be called with a single source key.
            > BITOP andor d a
            (error) ERR BITOP ANDOR must be called with at least two source keys.
        ",
        );
    }
}
