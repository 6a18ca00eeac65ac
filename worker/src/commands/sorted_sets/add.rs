//! Commands that give members their scores.

use bitflags::bitflags;

use crate::commands::args::{Keyword, double};
use crate::commands::prelude::*;
use crate::keyspace::types::sorted_set::{Put, Scoring, SortedSet};

const NX_WITH_XX: CommandError =
    CommandError::new("ERR XX and NX options at the same time are not compatible");
const CONDITIONS_CLASH: CommandError =
    CommandError::new("ERR GT, LT, and/or NX options at the same time are not compatible");
const INCR_OF_MANY: CommandError =
    CommandError::new("ERR INCR option supports a single increment-element pair");
const NOT_A_NUMBER: CommandError = CommandError::new("ERR resulting score is not a number (NaN)");

bitflags! {
    #[derive(Clone, Copy)]
    struct Options: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

impl Options {
    #[inline]
    fn named(word: &[u8]) -> Option<Self> {
        // This word is nearly always a score.
        word.first().filter(|first| first.is_ascii_alphabetic())?;
        Self::from_name(str::from_utf8(Keyword::new(word).upper()).ok()?)
    }

    /// Whether a member may go from its `old` score to a `new` one. Only NX and XX stop a NaN.
    #[inline]
    fn allow(self, old: Option<f64>, new: f64) -> bool {
        let Some(old) = old else { return !self.contains(Self::XX) };
        let is_wrong_way =
            self.contains(Self::GT) && new <= old || self.contains(Self::LT) && new >= old;
        !self.contains(Self::NX) && !is_wrong_way
    }
}

pub(super) fn zadd(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args, Options::empty(), reply)
}

/// Redis looks for ZADD's options here too, which shows in the error for an increment of `NX`.
pub(super) fn zincrby(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args, Options::INCR, reply)
}

#[inline]
fn add(db: &mut Keyspace, mut args: Args, mut options: Options, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    while let Some(option) = args.rest().first().and_then(|word| Options::named(word)) {
        options |= option;
        args.optional();
    }
    let ([[score, name], others @ ..], []) = args.rest().as_chunks() else {
        return Err(CommandError::SYNTAX);
    };
    if options.contains(Options::NX | Options::XX) {
        return Err(NX_WITH_XX);
    } else if (options & (Options::NX | Options::GT | Options::LT)).bits().count_ones() > 1 {
        return Err(CONDITIONS_CLASH);
    } else if options.contains(Options::INCR) && !others.is_empty() {
        return Err(INCR_OF_MANY);
    }
    let score = double(score)?;
    others.iter().try_for_each(|[score, _]| double(score).map(drop))?;

    let mut set = db.edit::<SortedSet>(key)?;
    if options.contains(Options::XX) && !set.exists() {
        if options.contains(Options::INCR) { reply.null() } else { reply.count(0) }
    } else if options.contains(Options::INCR) {
        let mut total = None;
        set.put(name, Scoring::Increment, |old| {
            let sum = old.map_or(score, |old| old + score);
            total = options.allow(old, sum).then_some(sum);
            total.filter(|total| !total.is_nan())
        });
        if total.is_some_and(f64::is_nan) {
            return Err(NOT_A_NUMBER);
        }
        reply.double_or_null(total);
    } else {
        let mut counts = |name, score| {
            let put = set.put(name, Scoring::Set, |old| options.allow(old, score).then_some(score));
            usize::from(put == Put::Added || put == Put::Moved && options.contains(Options::CH))
        };
        let mut count = counts(name, score);
        for [score, name] in others {
            count += counts(name, double(score)?);
        }
        reply.count(count);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn conditions_choose_which_scores_change() {
        transcript(
            r#"
            > ZADD z XX 1 a
            (integer) 0
            > EXISTS z
            (integer) 0
            > ZADD z 1 a 2 b 5 a
            (integer) 2
            > ZADD z NX 9 a 3 c
            (integer) 1
            > ZADD z gt ch 4 a 2.5 b 0 d
            (integer) 2
            > ZADD z XX LT CH 4 a 9 b 1 e
            (integer) 1
            > ZRANGE z 0 -1 WITHSCORES
            ["d", "0", "b", "2.5", "c", "3", "a", "4"]
            > ZADD z GT INCR -1 a
            (nil)
            > ZADD z INCR 0 a
            "4"
        "#,
        );
    }

    #[test]
    fn a_refused_command_changes_nothing() {
        transcript(
            r#"
            > ZADD z inf a
            (integer) 1
            > ZINCRBY z -inf a
            (error) ERR resulting score is not a number (NaN)
            > ZADD z 1 b nan c
            (error) ERR value is not a valid float
            > ZADD z 1 b 2
            (error) ERR syntax error
            > ZADD z NX XX 1 b
            (error) ERR XX and NX options at the same time are not compatible
            > ZADD z GT LT 1 b
            (error) ERR GT, LT, and/or NX options at the same time are not compatible
            > ZADD z INCR 1 b 2 c
            (error) ERR INCR option supports a single increment-element pair
            > ZRANGE z 0 -1 WITHSCORES
            ["a", "inf"]
        "#,
        );
    }
}
