//! LCS: finds the longest common subsequence of two strings.
//!
//! The classic table holds that length for every pair of prefixes. Along a row it grows by at most
//! one, so we keep a bit a cell and compute 64 cells with one addition (Crochemore's method).

use crate::commands::prelude::*;

/// Bounds memory and time alike: 32 MiB, enough for two strings of 16,000 bytes.
const MAX_TABLE_WORDS: usize = 4 << 20;
const WORD_BITS: usize = u64::BITS as usize;

const NOT_STRINGS: CommandError =
    CommandError::new("ERR The specified keys must contain string values");
const LEN_AND_IDX: CommandError =
    CommandError::new("ERR If you want both the length and indexes, please just use IDX.");
const TOO_LONG: CommandError = CommandError::new(
    "ERR Insufficient memory, transient memory for LCS exceeds 32 MiB; compare shorter strings",
);

/// Bytes of the subsequence that are adjacent in both strings.
struct Run {
    first_start: usize,
    second_start: usize,
    len: usize,
}

pub(super) fn lcs(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (first, second) = (db.string(args.bytes()?), db.string(args.bytes()?));
    let (Ok(first), Ok(second)) = (first, second) else { return Err(NOT_STRINGS) };
    let (first, second) = (first.unwrap_or_default(), second.unwrap_or_default());
    let (mut wants_len, mut wants_runs, mut wants_run_lens, mut min_run_len) =
        (false, false, false, 0);
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"LEN" => wants_len = true,
            b"IDX" => wants_runs = true,
            b"WITHMATCHLEN" => wants_run_lens = true,
            b"MINMATCHLEN" => min_run_len = usize::try_from(args.integer()?).unwrap_or(0),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    if wants_len && wants_runs {
        return Err(LEN_AND_IDX);
    }

    let mut runs = common_runs(first, second)?;
    let len = runs.iter().map(|run| run.len).sum();
    if wants_runs {
        runs.retain(|run| run.len >= min_run_len);
        reply.map(2);
        reply.bulk("matches");
        write_runs(&runs, wants_run_lens, reply);
        reply.bulk("len");
        reply.count(len);
    } else if wants_len {
        reply.count(len);
    } else {
        let pieces = runs.iter().rev().map(|run| &first[run.first_start..][..run.len]);
        reply.bulk(Vec::from_iter(pieces).concat());
    }
    Ok(())
}

fn write_runs(runs: &[Run], with_lens: bool, reply: &mut Reply) {
    reply.array(runs.len());
    for run in runs {
        reply.array(2 + usize::from(with_lens));
        for start in [run.first_start, run.second_start] {
            reply.array(2);
            reply.count(start);
            reply.count(start + run.len - 1);
        }
        if with_lens {
            reply.count(run.len);
        }
    }
}

/// The subsequence that Redis picks among those of equal length, last run first.
fn common_runs(first: &[u8], second: &[u8]) -> Result<Vec<Run>, CommandError> {
    let mut runs: Vec<Run> = Vec::new();
    if first.is_empty() || second.is_empty() {
        return Ok(runs);
    }
    let table = Table::new(first, second)?;
    let (mut row, mut column) = (first.len(), second.len());
    while row > 0 && column > 0 {
        if first[row - 1] == second[column - 1] {
            let extended = runs.pop_if(|run| (run.first_start, run.second_start) == (row, column));
            (row, column) = (row - 1, column - 1);
            let len = extended.map_or(0, |run| run.len) + 1;
            runs.push(Run { first_start: row, second_start: column, len });
        } else if table.grows_at(row, column) {
            row -= 1;
        } else {
            column -= 1;
        }
    }
    Ok(runs)
}

/// A row for each prefix of the first string, with a zero bit wherever the length grows.
struct Table {
    words: Vec<u64>,
    row_words: usize,
}

impl Table {
    fn new(first: &[u8], second: &[u8]) -> Result<Self, CommandError> {
        let (rows, row_words) = (first.len() + 1, second.len().div_ceil(WORD_BITS));
        if (rows + 256).saturating_mul(row_words) > MAX_TABLE_WORDS {
            return Err(TOO_LONG);
        }
        // For each byte value, a row of the places where the second string has it.
        let mut places = vec![0u64; 256 * row_words];
        for (column, &byte) in second.iter().enumerate() {
            places[usize::from(byte) * row_words + column / WORD_BITS] |= 1 << (column % WORD_BITS);
        }
        let mut words = Vec::with_capacity(rows * row_words);
        words.resize(row_words, u64::MAX);
        for &byte in first {
            let mut carry = false;
            for matches in &places[usize::from(byte) * row_words..][..row_words] {
                let above = words[words.len() - row_words];
                let (sum, overflowed) = above.carrying_add(above & matches, carry);
                words.push(sum | above & !matches);
                carry = overflowed;
            }
        }
        Ok(Self { words, row_words })
    }

    /// Whether the length at `column` is greater than just before it.
    fn grows_at(&self, row: usize, column: usize) -> bool {
        let bit = column - 1;
        self.words[row * self.row_words + bit / WORD_BITS] & 1 << (bit % WORD_BITS) == 0
    }
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn it_gives_the_subsequence_its_length_or_its_runs() {
        transcript(
            r#"
            > MSET a ohmytext b mynewtext
            OK
            > LCS a b
            "mytext"
            > LCS a missing LEN
            (integer) 0
            > LCS a b IDX MINMATCHLEN 4 WITHMATCHLEN
            ["matches", [[[(integer) 4, (integer) 7], [(integer) 5, (integer) 8], (integer) 4]], "len", (integer) 6]
            > LCS a b LEN IDX
            (error) ERR If you want both the length and indexes, please just use IDX.
        "#,
        );
    }

    #[test]
    fn long_strings_are_compared_up_to_a_limit() {
        transcript(
            r#"
            > SETRANGE a 200 x
            (integer) 201
            > SETRANGE b 150 x
            (integer) 151
            > LCS a b LEN
            (integer) 151
            > SETRANGE a 20000 x
            (integer) 20001
            > LCS a a
            (error) ERR Insufficient memory, transient memory for LCS exceeds 32 MiB; compare shorter strings
        "#,
        );
    }
}
