//! Commands that take members from one end of a sorted set, and those that wait to.

use super::Shown;
use crate::commands::multi_pop::MultiPop;
use crate::commands::prelude::*;
use crate::keyspace::types::sorted_set::{Members, Removal, SortedSet};

#[derive(Clone, Copy, PartialEq)]
enum End {
    Min,
    Max,
}

impl End {
    fn read(args: &mut Args) -> Result<Self, CommandError> {
        match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
            b"MIN" => Ok(Self::Min),
            b"MAX" => Ok(Self::Max),
            _ => Err(CommandError::SYNTAX),
        }
    }

    /// Takes up to `count` members from the first of `keys` that exists, after `show` has seen that
    /// key and them. False if none exists.
    #[inline]
    fn pop(
        self,
        db: &mut Keyspace,
        keys: &[&[u8]],
        count: usize,
        show: impl FnOnce(&[u8], &mut Members),
    ) -> Result<bool, CommandError> {
        for key in keys {
            let mut set = db.edit::<SortedSet>(key)?;
            if set.exists() {
                let len = set.view().len();
                let (ranks, removal) = match self {
                    Self::Min => (0..count.min(len), Removal::PopMin),
                    Self::Max => (len.saturating_sub(count)..len, Removal::PopMax),
                };
                show(key, &mut set.view().range(ranks.clone()));
                set.remove_ranks(ranks, removal);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) fn zpopmin(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    pop(db, args, End::Min, reply)
}

pub(super) fn zpopmax(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    pop(db, args, End::Max, reply)
}

fn pop(db: &mut Keyspace, mut args: Args, end: End, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let (count, shown) = match args.rest() {
        [] => (1, Shown::Flat),
        [_] => (args.at_least(0, CommandError::NOT_POSITIVE)?, Shown::asked(true, reply)),
        _ => return Err(CommandError::SYNTAX),
    };
    if !end.pop(db, &[key], count, |_, members| shown.all(members, end == End::Max, reply))? {
        reply.array(0);
    }
    Ok(())
}

pub(super) fn bzpopmin(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    pop_or_wait(db, args, End::Min, reply)
}

pub(super) fn bzpopmax(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    pop_or_wait(db, args, End::Max, reply)
}

fn pop_or_wait(db: &mut Keyspace, args: Args, end: End, reply: &mut Reply) -> Attempt {
    let (keys, last) = args.rest().split_at(args.rest().len() - 1);
    let timeout = Args::new(last).timeout_seconds(db.now())?;
    let has_popped = end.pop(db, keys, 1, |key, members| {
        reply.array(3);
        reply.bulk(key);
        members.for_each(|member| Shown::Flat.one(member, reply));
    })?;
    if has_popped {
        return Ok(None);
    }
    reply.null_array();
    Ok(Some(Wait::for_type::<SortedSet>(keys, timeout)))
}

pub(super) fn zmpop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    pop_many(db, &MultiPop::read(args, End::read)?, reply).map(drop)
}

pub(super) fn bzmpop(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Attempt {
    let request = MultiPop::read(Args::new(&args.rest()[1..]), End::read)?;
    let timeout = args.timeout_seconds(db.now())?;
    let has_popped = pop_many(db, &request, reply)?;
    Ok((!has_popped).then(|| Wait::for_type::<SortedSet>(request.keys, timeout)))
}

fn pop_many(
    db: &mut Keyspace,
    &MultiPop { keys, end, count }: &MultiPop<End>,
    reply: &mut Reply,
) -> Result<bool, CommandError> {
    let has_popped = end.pop(db, keys, count, |key, members| {
        reply.array(2);
        reply.bulk(key);
        Shown::Nested.all(members, end == End::Max, reply);
    })?;
    if !has_popped {
        reply.null_array();
    }
    Ok(has_popped)
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn pops_take_from_either_end() {
        transcript(
            r#"
            > ZADD z 1 a 2 b 3 c 4 d 5 e
            (integer) 5
            > ZPOPMIN z
            ["a", "1"]
            > ZPOPMAX z 2
            ["e", "5", "d", "4"]
            > ZPOPMAX z 0
            []
            > ZPOPMAX z -1
            (error) ERR value is out of range, must be positive
            > ZMPOP 2 missing z MAX COUNT 9223372036854775807
            ["z", [["c", "3"], ["b", "2"]]]
            > ZMPOP 1 z MIN
            (nil)
        "#,
        );
    }

    #[test]
    fn waiters_are_served_in_order_once_the_key_is_a_sorted_set() {
        transcript(
            r#"
            @client 1
            > BZPOPMAX other z 0
            (no reply)
            @client 2
            > BZMPOP 0 1 z MIN COUNT 5
            (no reply)
            @client 3
            > BZPOPMIN z 1
            (no reply)
            @client 4
            > SET z text
            OK
            > ZADD source 1 a 2 b 3 c
            (integer) 3
            > ZUNIONSTORE z 1 source
            (integer) 3
            @client 1
            @answer
            ["z", "c", "3"]
            @client 2
            @answer
            ["z", [["a", "1"], ["b", "2"]]]
            @client 3
            @answer
            (no reply)
            @advance 1001ms
            @answer
            (nil)
        "#,
        );
    }
}
