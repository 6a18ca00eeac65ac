//! Declares the commands on sorted sets.

mod add;
mod algebra;
mod bounds;
mod members;
mod pop;
mod ranges;
#[cfg(test)]
mod tests;

use ruvio_shared::resp::Protocol;

use super::prelude::*;
use crate::keyspace::types::sorted_set::{Member, Run, SortedSet};

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "sorted-set", acl: Acl::SORTEDSET, commands: &[
    row("zadd",             -4, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], add::zadd).member(-1)
        .doc("key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Adds members to a sorted set, or gives them new scores."),
    row("zincrby",           4, &[WRITE, DENYOOM, FAST], &[key(1, UPDATES)], add::zincrby).member(3)
        .doc("key increment member", "Adds a number to a member's score."),

    row("zrem",             -3, &[WRITE, FAST],          &[key(1, TRIMS)], members::zrem).member(2)
        .doc("key member [member ...]", "Removes members from a sorted set."),
    row("zcard",             2, &[READONLY, FAST],       &[key(1, INSPECTS)], members::zcard)
        .doc("key", "Counts a sorted set's members."),
    row("zscore",            3, &[READONLY, FAST],       &[key(1, READS)], members::zscore).member(2)
        .doc("key member", "Gives a member's score."),
    row("zmscore",          -3, &[READONLY, FAST],       &[key(1, READS)], members::zmscore).member(2)
        .doc("key member [member ...]", "Gives each member's score, or null where there is none."),
    row("zrank",            -3, &[READONLY, FAST],       &[key(1, READS)], members::zrank).member(2)
        .doc("key member [WITHSCORE]", "Counts the members that come before one."),
    row("zrevrank",         -3, &[READONLY, FAST],       &[key(1, READS)], members::zrevrank).member(2)
        .doc("key member [WITHSCORE]", "Counts the members that come after one."),
    row("zrandmember",      -2, &[READONLY],             &[key(1, READS)], members::zrandmember)
        .doc("key [count [WITHSCORES]]", "Picks members by chance; a negative count allows repeats."),
    row("zscan",            -3, &[READONLY],             &[key(1, READS)], members::zscan)
        .doc("key cursor [MATCH pattern] [COUNT count]", "Lists some members with their scores, and the cursor that leads to more."),

    row("zrange",           -4, &[READONLY],             &[key(1, READS)], ranges::zrange)
        .doc("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Lists the members between two ranks, scores or names."),
    row("zrevrange",        -4, &[READONLY],             &[key(1, READS)], ranges::zrevrange)
        .doc("key start stop [WITHSCORES]", "Is an older form of ZRANGE with REV."),
    row("zrangebyscore",    -4, &[READONLY],             &[key(1, READS)], ranges::zrangebyscore)
        .doc("key min max [WITHSCORES] [LIMIT offset count]", "Is an older form of ZRANGE with BYSCORE."),
    row("zrevrangebyscore", -4, &[READONLY],             &[key(1, READS)], ranges::zrevrangebyscore)
        .doc("key max min [WITHSCORES] [LIMIT offset count]", "Is an older form of ZRANGE with BYSCORE and REV."),
    row("zrangebylex",      -4, &[READONLY],             &[key(1, READS)], ranges::zrangebylex)
        .doc("key min max [LIMIT offset count]", "Is an older form of ZRANGE with BYLEX."),
    row("zrevrangebylex",   -4, &[READONLY],             &[key(1, READS)], ranges::zrevrangebylex)
        .doc("key max min [LIMIT offset count]", "Is an older form of ZRANGE with BYLEX and REV."),
    row("zrangestore",      -5, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), key(2, READS)], ranges::zrangestore)
        .doc("destination source start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Stores what ZRANGE would list."),
    row("zcount",            4, &[READONLY, FAST],       &[key(1, READS)], ranges::zcount)
        .doc("key min max", "Counts the members between two scores."),
    row("zlexcount",         4, &[READONLY, FAST],       &[key(1, READS)], ranges::zlexcount)
        .doc("key min max", "Counts the members between two names."),
    row("zremrangebyrank",   4, &[WRITE],                &[key(1, TRIMS)], ranges::zremrangebyrank)
        .doc("key start stop", "Removes the members between two ranks."),
    row("zremrangebyscore",  4, &[WRITE],                &[key(1, TRIMS)], ranges::zremrangebyscore)
        .doc("key min max", "Removes the members between two scores."),
    row("zremrangebylex",    4, &[WRITE],                &[key(1, TRIMS)], ranges::zremrangebylex)
        .doc("key min max", "Removes the members between two names."),

    row("zpopmin",          -2, &[WRITE, FAST],          &[key(1, TAKES)], pop::zpopmin)
        .doc("key [count]", "Takes the members with the lowest scores."),
    row("zpopmax",          -2, &[WRITE, FAST],          &[key(1, TAKES)], pop::zpopmax)
        .doc("key [count]", "Takes the members with the highest scores."),
    row("zmpop",            -4, &[WRITE],                &[counted_keys(1, 1, TAKES)], pop::zmpop)
        .doc("numkeys key [key ...] MIN | MAX [COUNT count]", "Takes members from one end of the first sorted set that has any."),
    blocking_row("bzpopmin", -3, &[WRITE, FAST],         &[keys(1, -2, 1, TAKES)], pop::bzpopmin)
        .doc("key [key ...] timeout", "Takes the lowest member of the first sorted set that has one, or waits for it."),
    blocking_row("bzpopmax", -3, &[WRITE, FAST],         &[keys(1, -2, 1, TAKES)], pop::bzpopmax)
        .doc("key [key ...] timeout", "Takes the highest member of the first sorted set that has one, or waits for it."),
    blocking_row("bzmpop",  -5, &[WRITE],                &[counted_keys(2, 1, TAKES)], pop::bzmpop)
        .doc("timeout numkeys key [key ...] MIN | MAX [COUNT count]", "Does what ZMPOP does, or waits until it can."),

    row("zunion",           -3, &[READONLY],             &[counted_keys(1, 1, READS)], algebra::zunion)
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT] [WITHSCORES]", "Lists the members that any of the keys has."),
    row("zinter",           -3, &[READONLY],             &[counted_keys(1, 1, READS)], algebra::zinter)
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT] [WITHSCORES]", "Lists the members that all of the keys have."),
    row("zdiff",            -3, &[READONLY],             &[counted_keys(1, 1, READS)], algebra::zdiff)
        .doc("numkeys key [key ...] [WITHSCORES]", "Lists the members that only the first key has."),
    row("zunionstore",      -4, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), counted_keys(2, 1, READS)], algebra::zunionstore)
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT]", "Stores what ZUNION would list."),
    row("zinterstore",      -4, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), counted_keys(2, 1, READS)], algebra::zinterstore)
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT]", "Stores what ZINTER would list."),
    row("zdiffstore",       -4, &[WRITE, DENYOOM],       &[key(1, OVERWRITES), counted_keys(2, 1, READS)], algebra::zdiffstore)
        .doc("destination numkeys key [key ...]", "Stores what ZDIFF would list."),
    row("zintercard",       -3, &[READONLY],             &[counted_keys(1, 1, READS)], algebra::zintercard)
        .doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that all of the keys have."),
]};

/// How a reply shows each member.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Name,
    /// Its name, then its score.
    Flat,
    /// The same in an array of their own.
    Nested,
}

impl Shown {
    /// What WITHSCORES, or the lack of it, asks for.
    #[inline]
    fn asked(with_scores: bool, reply: &Reply) -> Self {
        match (with_scores, reply.protocol()) {
            (false, _) => Self::Name,
            (true, Protocol::Resp2) => Self::Flat,
            (true, Protocol::Resp3) => Self::Nested,
        }
    }

    #[inline]
    fn one(self, member: Member, reply: &mut Reply) {
        if self == Self::Nested {
            reply.array(2);
        }
        reply.bulk(member.name);
        if self != Self::Name {
            reply.double(member.score);
        }
    }

    /// Writes an array of `members`.
    #[inline]
    fn all<'a>(
        self,
        members: &mut (impl DoubleEndedIterator<Item = Member<'a>> + ExactSizeIterator),
        is_reversed: bool,
        reply: &mut Reply,
    ) {
        reply.array(if self == Self::Flat { 2 * members.len() } else { members.len() });
        while !reply.overflowed()
            && let Some(member) = if is_reversed { members.next_back() } else { members.next() }
        {
            self.one(member, reply);
        }
    }
}

/// Makes `key` a sorted set of the members of `run`, or removes it if there are none, and counts them.
pub(super) fn store(db: &mut Keyspace, key: &[u8], run: &Run, reply: &mut Reply) {
    db.foresee(run.stored_bytes());
    let mut set = db.rebuild::<SortedSet>(key);
    set.fill(run);
    reply.count(set.view().len());
}
