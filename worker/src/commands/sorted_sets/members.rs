//! Commands on members that are named, drawn by chance or scanned.

use fastrand::Rng;
use ruvio_shared::resp::DoubleText;

use super::Shown;
use crate::commands::prelude::*;
use crate::commands::sample::{Population, Sample};
use crate::commands::scan::{Page, scan_members};
use crate::keyspace::types::View;
use crate::keyspace::types::sorted_set::{Member, SortedSet};

pub(super) fn zrem(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut set = db.edit::<SortedSet>(args.bytes()?)?;
    reply.count(args.rest().iter().filter(|name| set.remove(name)).count());
    Ok(())
}

pub(super) fn zcard(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.view_or_empty::<SortedSet>(args.bytes()?)?.len());
    Ok(())
}

pub(super) fn zscore(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let set = db.view_or_empty::<SortedSet>(args.bytes()?)?;
    reply.double_or_null(set.score(args.bytes()?));
    Ok(())
}

pub(super) fn zmscore(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let set = db.view_or_empty::<SortedSet>(args.bytes()?)?;
    reply.array(args.rest().len());
    args.rest().iter().for_each(|name| reply.double_or_null(set.score(name)));
    Ok(())
}

pub(super) fn zrank(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    rank(db, args, false, reply)
}

pub(super) fn zrevrank(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    rank(db, args, true, reply)
}

#[inline]
fn rank(db: &Keyspace, mut args: Args, is_reversed: bool, reply: &mut Reply) -> Outcome {
    let (key, name) = (args.bytes()?, args.bytes()?);
    if args.rest().len() > 1 {
        return Err(CommandError::wrong_arity(if is_reversed { "zrevrank" } else { "zrank" }));
    }
    let with_score = args.accept("WITHSCORE");
    args.finish()?;
    let set = db.view_or_empty::<SortedSet>(key)?;
    let counted = |rank| if is_reversed { set.len() - 1 - rank } else { rank };
    match (set.rank(name), with_score) {
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.count(counted(rank)),
        (Some((rank, score)), true) => {
            reply.array(2);
            reply.count(counted(rank));
            reply.double(score);
        }
    }
    Ok(())
}

impl<'a> Population for View<'a, SortedSet> {
    type Member = Member<'a>;

    fn size(&self) -> usize {
        self.len()
    }

    fn members(&self) -> impl Iterator<Item = Member<'a>> {
        self.iter()
    }

    fn draw(&self, rng: &mut Rng) -> Option<Member<'a>> {
        self.get(rng.usize(..self.len().max(1)))
    }

    fn identity(member: Member) -> u64 {
        member.name.as_ptr().addr() as u64
    }
}

pub(super) fn zrandmember(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, sample) = (args.bytes()?, Sample::read(args, Some("WITHSCORES"))?);
    let (set, rng) = (db.view_or_empty::<SortedSet>(key)?, &mut db.rng());
    match sample {
        None => reply.bulk_or_null(set.draw(rng).map(|member| member.name)),
        Some(sample) => {
            let shown = if sample.with_values { Shown::Flat } else { Shown::Name };
            sample.reply(&set, rng, reply, |reply, member| shown.one(member, reply));
        }
    }
    Ok(())
}

pub(super) fn zscan(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    // A score is a string here even in RESP3.
    let add = |page: &mut Page, Member { score, name }: Member| {
        page.add_pair(name, |reply| reply.bulk(DoubleText::new(score)));
    };
    scan_members::<SortedSet>(db, args, reply, |value, page| match value {
        View::Packed(_) => value.iter().for_each(|member| add(page, member)),
        View::Big(set) => page.walk(value.len(), |hash, count| set.walk(hash, count), add),
    })
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn members_are_found_ranked_and_removed() {
        transcript(
            r#"
            > ZADD z 1 b 1 a -0.5 c
            (integer) 3
            > ZMSCORE z c x a
            ["-0.5", (nil), "1"]
            > ZRANK z b
            (integer) 2
            > ZREVRANK z c WITHSCORE
            [(integer) 2, "-0.5"]
            > ZSCAN z 0 MATCH [ac]
            ["0", ["c", "-0.5", "a", "1"]]
            > ZREM z a x c a
            (integer) 2
            > ZRANDMEMBER z -2 WITHSCORES
            ["b", "1", "b", "1"]
            > ZREM z b
            (integer) 1
            > TYPE z
            none
            > ZRANDMEMBER z
            (nil)
        "#,
        );
    }
}
