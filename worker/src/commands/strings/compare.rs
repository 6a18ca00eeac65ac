//! Tests a string against a value or a digest, for compare-and-set and compare-and-delete.

use std::io::Write;

use xxhash_rust::xxh3::xxh3_64;

use crate::commands::args::Keyword;
use crate::commands::prelude::*;

const DIGEST_BYTES: usize = 16;

const BAD_DIGEST: CommandError = CommandError::new("ERR must be exactly 16 hexadecimal characters");
const BAD_CONDITION: CommandError =
    CommandError::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
const NOT_A_STRING: CommandError =
    CommandError::new("ERR Key should be of string type if conditions are specified");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Comparison {
    by_digest: bool,
    wants_equal: bool,
}

impl Comparison {
    #[inline]
    pub(super) fn named(word: &[u8]) -> Option<Self> {
        match word {
            b"IFEQ" => Some(Self { by_digest: false, wants_equal: true }),
            b"IFNE" => Some(Self { by_digest: false, wants_equal: false }),
            b"IFDEQ" => Some(Self { by_digest: true, wants_equal: true }),
            b"IFDNE" => Some(Self { by_digest: true, wants_equal: false }),
            _ => None,
        }
    }

    /// A missing string equals nothing.
    pub(super) fn holds(self, string: Option<&[u8]>, operand: &[u8]) -> Result<bool, CommandError> {
        let equal = match string {
            None => false,
            Some(string) if !self.by_digest => string == operand,
            Some(_) if operand.len() != DIGEST_BYTES => return Err(BAD_DIGEST),
            Some(string) => digest_of(string).eq_ignore_ascii_case(operand),
        };
        Ok(equal == self.wants_equal)
    }
}

fn digest_of(string: &[u8]) -> [u8; DIGEST_BYTES] {
    let mut hex = [0; DIGEST_BYTES];
    write!(&mut hex[..], "{:016x}", xxh3_64(string)).expect("64 bits are 16 digits");
    hex
}

pub(super) fn digest(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.string(args.bytes()?)?.map(digest_of));
    Ok(())
}

pub(super) fn delex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut door = db.open(args.bytes()?);
    if args.rest().len() == 2 {
        door.count_lookup();
    }
    let allowed = match (args.rest(), door.entry()) {
        ([], _) | ([_, _], None) => true,
        ([word, operand], Some(entry)) => {
            let string = entry.string().or(Err(NOT_A_STRING))?;
            let comparison = Comparison::named(Keyword::new(word).upper()).ok_or(BAD_CONDITION)?;
            comparison.holds(Some(string), operand)?
        }
        _ => return Err(CommandError::wrong_arity("delex")),
    };
    reply.integer(allowed && door.remove());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn a_value_or_its_digest_guards_a_change() {
        transcript(
            r#"
            > SET a abc
            OK
            > DIGEST a
            "78af5f94892f3950"
            > DELEX a IFEQ
            (error) ERR wrong number of arguments for 'delex' command
            > DELEX a IF abc
            (error) ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE
            > DELEX a IFDEQ 78
            (error) ERR must be exactly 16 hexadecimal characters
            > DELEX a IFNE abc
            (integer) 0
            > SET a d IFDEQ 78AF5F94892F3950
            OK
            > DELEX a IFDNE 78af5f94892f3950
            (integer) 1
            > DIGEST a
            (nil)
        "#,
        );
    }
}
