//! Adds, removes, tests and lists the members of a set.

use crate::commands::prelude::*;
use crate::commands::scan::scan_members;
use crate::keyspace::Entry;
use crate::keyspace::types::View;
use crate::keyspace::types::set::{Member, Set};

pub(super) fn sadd(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut set = db.edit::<Set>(args.bytes()?)?;
    reply.count(args.rest().iter().filter(|member| set.add(member)).count());
    Ok(())
}

pub(super) fn srem(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut set = db.edit::<Set>(args.bytes()?)?;
    reply.count(args.rest().iter().filter(|member| set.remove(member)).count());
    Ok(())
}

pub(super) fn smove(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (source, destination, member) = (args.bytes()?, args.bytes()?, args.bytes()?);
    if source == destination {
        reply.integer(db.edit::<Set>(source)?.view().contains(Member::Bytes(member)));
        return Ok(());
    }
    // Without a source, Redis does not mind what the destination holds.
    if db.peek(source).is_some() {
        db.peek(destination).map(Entry::view::<Set>).transpose()?;
    }
    let is_moved = db.edit::<Set>(source)?.remove(member);
    if is_moved {
        db.edit::<Set>(destination)?.add(member);
    }
    reply.integer(is_moved);
    Ok(())
}

pub(super) fn scard(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.view_or_empty::<Set>(args.bytes()?)?.len());
    Ok(())
}

pub(super) fn sismember(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let set = db.view_or_empty::<Set>(args.bytes()?)?;
    reply.integer(set.contains(Member::Bytes(args.bytes()?)));
    Ok(())
}

pub(super) fn smismember(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let set = db.view_or_empty::<Set>(args.bytes()?)?;
    reply.array(args.rest().len());
    args.rest().iter().for_each(|member| reply.integer(set.contains(Member::Bytes(member))));
    Ok(())
}

pub(super) fn smembers(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    write_set(reply, db.view_or_empty(args.bytes()?)?);
    Ok(())
}

pub(super) fn sscan(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    scan_members::<Set>(db, args, reply, |set, page| match set {
        View::Packed(_) => {
            set.iter().for_each(|member| _ = member.with_bytes(|name| page.add(name)))
        }
        View::Big(set) => {
            page.walk(
                set.len(),
                |hash, count| set.walk(hash, count),
                |page, name| _ = page.add(name),
            );
        }
    })
}

pub(super) fn write_set(reply: &mut Reply, set: View<Set>) {
    reply.set(set.len());
    for member in set.iter() {
        write_member(reply, member);
        if reply.overflowed() {
            break;
        }
    }
}

#[inline]
pub(super) fn write_member(reply: &mut Reply, member: Member) {
    member.with_bytes(|bytes| reply.bulk(bytes));
}
