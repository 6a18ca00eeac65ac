//! Lists, counts or stores the intersection, union or difference of sets.

use super::members::write_member;
use crate::codec::Encode;
use crate::commands::multi_pop::NO_KEYS;
use crate::commands::prelude::*;
use crate::keyspace::WrongType;
use crate::keyspace::types::View;
use crate::keyspace::types::set::{Operation, Set};
use crate::store::packed::Strings;

pub(super) fn sinter(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(Operation::Intersection, db, args, reply)
}

pub(super) fn sunion(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(Operation::Union, db, args, reply)
}

pub(super) fn sdiff(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(Operation::Difference, db, args, reply)
}

pub(super) fn sinterstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    store(Operation::Intersection, db, args, reply)
}

pub(super) fn sunionstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    store(Operation::Union, db, args, reply)
}

pub(super) fn sdiffstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    store(Operation::Difference, db, args, reply)
}

pub(super) fn sintercard(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key_count = args.at_least(1, NO_KEYS)?;
    let (keys, options) =
        args.rest().split_at_checked(key_count).ok_or(CommandError::TOO_FEW_KEYS)?;
    let (mut options, mut limit) = (Args::new(options), 0);
    while options.rest().len() >= 2 && options.accept("LIMIT") {
        limit = options.at_least(0, CommandError::NEGATIVE_LIMIT)?;
    }
    options.finish()?;
    let mut count = 0;
    Operation::Intersection.run(views(db, keys)?, |_| {
        count += 1;
        count != limit
    });
    reply.count(count);
    Ok(())
}

fn list(operation: Operation, db: &Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let sets = views(db, args.rest())?;
    reply.counted(Reply::set, |reply| {
        let mut count = 0;
        operation.run(sets, |member| {
            write_member(reply, member);
            count += 1;
            !reply.overflowed()
        });
        count
    });
    Ok(())
}

fn store(operation: Operation, db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let destination = args.bytes()?;
    // The destination may be a source too, so the result is complete before that changes.
    let (mut members, mut count) = (Vec::new(), 0);
    operation.run(views(db, args.rest())?, |member| {
        member.with_bytes(|member| _ = members.bytes(member));
        count += 1;
        true
    });
    // Each is logged as it stands here, after a one-byte code.
    db.foresee(members.len() + count);
    let mut set = db.rebuild::<Set>(destination);
    set.reserve(count);
    Strings::new(&members).for_each(|member| _ = set.add(member));
    reply.count(count);
    Ok(())
}

fn views<'a>(db: &'a Keyspace, keys: &[&[u8]]) -> Result<Vec<View<'a, Set>>, WrongType> {
    keys.iter().map(|key| db.view_or_empty(key)).collect()
}
