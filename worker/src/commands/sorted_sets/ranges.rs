//! Commands that list, store, count or remove the members between two ranks, scores or names.

use std::ops::Range;

use super::bounds::{Bounds, By, part};
use super::{Shown, store};
use crate::commands::prelude::*;
use crate::keyspace::types::sorted_set::{Members, Removal, SortedSet};

const LIMIT_BY_RANK: CommandError = CommandError::new(
    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
);
const SCORES_BY_NAME: CommandError =
    CommandError::new("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

/// The options of ZRANGE. What the name of an older command settles may not be given again.
#[derive(Default)]
struct Query {
    by: Option<By>,
    is_reversed: Option<bool>,
    with_scores: bool,
    is_stored: bool,
}

impl Query {
    fn settled(by: By, is_reversed: bool) -> Self {
        Self { by: Some(by), is_reversed: Some(is_reversed), ..Self::default() }
    }

    /// Reads `key start stop` and the options, and finds the members in ascending order.
    #[inline]
    fn find<'a>(&mut self, db: &'a Keyspace, mut args: Args) -> Result<Members<'a>, CommandError> {
        let key = args.bytes()?;
        let limit = self.read_options(Args::new(&args.rest()[2..]))?;
        let (by, is_reversed) = (self.by.unwrap_or(By::Rank), self.is_reversed == Some(true));
        let bounds = Bounds::read(args, by, is_reversed)?;
        let set = db.view_or_empty::<SortedSet>(key)?;
        Ok(set.range(part(bounds.ranks(set), limit, is_reversed)))
    }

    /// Gives the indexes that LIMIT leaves.
    #[inline]
    fn read_options(&mut self, mut args: Args) -> Result<Range<usize>, CommandError> {
        let (mut offset, mut count) = (0, -1);
        while let Some(word) = args.keyword() {
            match word.upper() {
                b"WITHSCORES" if !self.is_stored => self.with_scores = true,
                b"LIMIT" if args.rest().len() >= 2 => {
                    (offset, count) = (args.integer()?, args.integer()?);
                }
                b"REV" if self.is_reversed.is_none() => self.is_reversed = Some(true),
                b"BYSCORE" if self.by.is_none() => self.by = Some(By::Score),
                b"BYLEX" if self.by.is_none() => self.by = Some(By::Name),
                _ => return Err(CommandError::SYNTAX),
            }
        }
        // A negative offset leaves nothing, and a negative count sets no limit.
        let [offset, most] = [offset, count].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
        match self.by {
            None | Some(By::Rank) if count != -1 => Err(LIMIT_BY_RANK),
            None | Some(By::Rank) => Ok(0..usize::MAX),
            Some(By::Name) if self.with_scores => Err(SCORES_BY_NAME),
            Some(_) => Ok(offset..offset.saturating_add(most)),
        }
    }

    fn list(mut self, db: &Keyspace, args: Args, reply: &mut Reply) -> Outcome {
        let members = &mut self.find(db, args)?;
        Shown::asked(self.with_scores, reply).all(members, self.is_reversed == Some(true), reply);
        Ok(())
    }
}

pub(super) fn zrange(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::default().list(db, args, reply)
}

pub(super) fn zrevrange(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::settled(By::Rank, true).list(db, args, reply)
}

pub(super) fn zrangebyscore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::settled(By::Score, false).list(db, args, reply)
}

pub(super) fn zrevrangebyscore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::settled(By::Score, true).list(db, args, reply)
}

pub(super) fn zrangebylex(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::settled(By::Name, false).list(db, args, reply)
}

pub(super) fn zrevrangebylex(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    Query::settled(By::Name, true).list(db, args, reply)
}

pub(super) fn zrangestore(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let destination = args.bytes()?;
    let run = Query { is_stored: true, ..Query::default() }.find(db, args)?.collect();
    store(db, destination, &run, reply);
    Ok(())
}

pub(super) fn zcount(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    count(db, args, By::Score, reply)
}

pub(super) fn zlexcount(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    count(db, args, By::Name, reply)
}

fn count(db: &Keyspace, mut args: Args, by: By, reply: &mut Reply) -> Outcome {
    let (key, bounds) = (args.bytes()?, Bounds::read(args, by, false)?);
    reply.count(bounds.ranks(db.view_or_empty(key)?).len());
    Ok(())
}

pub(super) fn zremrangebyrank(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, By::Rank, reply)
}

pub(super) fn zremrangebyscore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, By::Score, reply)
}

pub(super) fn zremrangebylex(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, By::Name, reply)
}

fn remove(db: &mut Keyspace, mut args: Args, by: By, reply: &mut Reply) -> Outcome {
    let (key, bounds) = (args.bytes()?, Bounds::read(args, by, false)?);
    let mut set = db.edit::<SortedSet>(key)?;
    let ranks = bounds.ranks(set.view());
    reply.count(ranks.len());
    let removal = match by {
        By::Rank => Removal::ByRank,
        By::Score => Removal::ByScore,
        By::Name => Removal::ByName,
    };
    set.remove_ranks(ranks, removal);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn ranges_go_by_rank_score_or_name_from_either_end() {
        transcript(
            r#"
            > ZADD z -inf a 1 b 2 c 2 d inf e
            (integer) 5
            > ZRANGE z 1 -3 REV
            ["d", "c"]
            > ZRANGE z +inf (1 BYSCORE REV LIMIT 1 5 WITHSCORES
            ["d", "2", "c", "2"]
            > ZRANGEBYSCORE z (-inf (2
            ["b"]
            > ZRANGEBYSCORE z -inf inf LIMIT -1 2
            []
            > ZCOUNT z ( 1e999
            (integer) 4
            > ZREVRANGEBYLEX z (d [b
            ["c", "b"]
            > ZLEXCOUNT z + -
            (integer) 0
            > ZRANGE z 0 -1 LIMIT 0 1
            (error) ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX
            > ZREVRANGE z 0 -1 REV
            (error) ERR syntax error
            > ZCOUNT z nan 1
            (error) ERR min or max is not a float
            > ZLEXCOUNT z a +
            (error) ERR min or max not valid string range item
        "#,
        );
    }

    #[test]
    fn ranges_are_stored_and_removed() {
        transcript(
            r#"
            > ZADD z 1 a 2 b 3 c 4 d 5 e
            (integer) 5
            > ZRANGESTORE z z 0 3 REV
            (integer) 4
            > ZREMRANGEBYSCORE z (2 3
            (integer) 1
            > ZREMRANGEBYLEX z [e +
            (integer) 1
            > ZREMRANGEBYRANK z -1 -1
            (integer) 1
            > ZRANGE z 0 -1
            ["b"]
            > ZRANGESTORE z missing 0 -1
            (integer) 0
            > EXISTS z
            (integer) 0
        "#,
        );
    }
}
