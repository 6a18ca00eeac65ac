//! HyperLogLogs: strings that estimate how many distinct elements they have been shown.
//!
//! PFCOUNT keeps its answer in the string's header, as Redis does, but as a hint that no log hears
//! of. That is sound because every change to a register logs a stale cache with it.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod dense;
mod estimate;
mod layout;
mod sparse;
#[cfg(test)]
mod tests;

use std::ops::Range;

use dense::{Registers, SOURCES_AT_ONCE};
use estimate::{Histogram, estimate, observe};
use layout::{Body, CACHE_AT, DENSE_BYTES, HEADER_BYTES, Sketch};
use smallvec::SmallVec;
use sparse::Raise;

use super::key_spec::KeyUse;
use super::prelude::*;
use crate::keyspace::{Door, Lifetime};

const CACHES: KeyUse = KeyUse::RW.union(KeyUse::ACCESS);
const GATHERS: KeyUse = EXTENDS.union(KeyUse::ACCESS);

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "hyperloglog", acl: Acl::HYPERLOGLOG, commands: &[
    row("pfadd",   -2, &[WRITE, DENYOOM, FAST], &[key(1, EXTENDS)], pfadd)
        .doc("key [element ...]", "Shows elements to a HyperLogLog, and says whether it changed."),
    row("pfcount", -2, &[READONLY],             &[keys(1, -1, 1, CACHES)], pfcount)
        .doc("key [key ...]", "Estimates how many distinct elements the HyperLogLogs have seen."),
    row("pfmerge", -2, &[WRITE, DENYOOM],       &[key(1, GATHERS), keys(2, -1, 1, READS)], pfmerge).event("pfadd")
        .doc("destination [key ...]", "Adds to a HyperLogLog all that others have seen."),
]};

/// What the key holds, or else an empty one.
#[inline]
fn sketch<'a>(door: &'a Door) -> Result<Sketch<'a>, CommandError> {
    Sketch::parse(door.string()?.unwrap_or(Sketch::EMPTY))
}

fn in_string(in_body: Range<usize>) -> Range<usize> {
    HEADER_BYTES + in_body.start..HEADER_BYTES + in_body.end
}

/// Damaged runs are met only on the way, so, as in Redis, the elements before that stay added.
fn pfadd(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, elements) = (args.bytes()?, args.rest());
    // Each element's edit names the key again.
    db.foresee((elements.len() + 1) * key.len());
    let mut door = db.open(key);
    let (is_new, stale_cache) = (door.entry().is_none(), sketch(&door)?.stale_cache());
    if is_new {
        door.set_string(Sketch::EMPTY, None);
    }
    let mut has_risen = false;
    let outcome = elements.iter().try_for_each(|element| {
        let (index, rank) = observe(element);
        raise(&mut door, index, rank).map(|rose| has_risen |= rose)
    });
    if has_risen && !is_new {
        door.write_string(CACHE_AT, &stale_cache);
    }
    reply.integer(is_new || has_risen);
    outcome
}

/// Gives register `index` at least `rank`, and says whether it had less.
#[inline]
fn raise(door: &mut Door, index: usize, rank: u8) -> Result<bool, CommandError> {
    match sketch(door)?.body {
        Body::Dense(bytes) => {
            let Some((at, pair)) = dense::raise(bytes, index, rank) else { return Ok(false) };
            door.write_string(HEADER_BYTES + at, &pair);
        }
        Body::Sparse(bytes) => match sparse::raise(bytes, index, rank)? {
            Raise::Nothing => return Ok(false),
            Raise::Replace(runs, window) => door.splice_string(in_string(runs), &window),
            Raise::MakeDense => make_dense(door, index, rank)?,
        },
    }
    Ok(true)
}

/// Out of line, to keep its large arrays off the stack of every PFADD.
#[inline(never)]
fn make_dense(door: &mut Door, index: usize, rank: u8) -> Outcome {
    let (old, mut registers) = (sketch(door)?, Registers::EMPTY);
    registers.merge(old.body)?;
    let body = Body::Dense(&registers.to_dense());
    door.update_string(&[&old.header_for(body), body.bytes()].concat(), Lifetime::Keep);
    raise(door, index, rank).map(drop)
}

fn pfcount(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let &[key] = args.rest() else {
        reply.integer(count_union(db, args.rest())?);
        return Ok(());
    };
    let mut door = db.open(key);
    let count = match door.read_string()?.map(Sketch::parse).transpose()? {
        None => 0,
        Some(sketch) if let Some(count) = sketch.cached_count() => count.cast_signed(),
        Some(sketch) => {
            let count = estimate(&histogram(sketch.body)?);
            door.write_hint(CACHE_AT, &count.to_le_bytes());
            count
        }
    };
    reply.integer(count);
    Ok(())
}

#[inline(never)]
fn histogram(body: Body) -> Result<Histogram, CommandError> {
    let Body::Sparse(bytes) = body else {
        let mut registers = Registers::EMPTY;
        return registers.merge(body).map(|()| registers.histogram());
    };
    let mut histogram = [0; _];
    sparse::for_each_run(bytes, |run, value| histogram[usize::from(value)] += run.len() as u32)?;
    Ok(histogram)
}

#[inline(never)]
fn count_union(db: &Keyspace, keys: &[&[u8]]) -> Result<i64, CommandError> {
    let mut union = Registers::EMPTY;
    for key in keys {
        union.merge(Sketch::parse(db.string(key)?.unwrap_or(Sketch::EMPTY))?.body)?;
    }
    Ok(estimate(&union.histogram()))
}

/// The runs of the union of what `keys` hold. If it has to be dense, it is put in `union` instead.
fn gather(
    db: &Keyspace,
    keys: &[&[u8]],
    union: &mut [u8; DENSE_BYTES],
) -> Result<Option<Vec<u8>>, CommandError> {
    let (mut of_sparse, mut has_sparse) = (Registers::EMPTY, false);
    let mut dense = SmallVec::<[_; SOURCES_AT_ONCE]>::new();
    for key in keys {
        let Some(string) = db.string(key)? else { continue };
        match Sketch::parse(string)?.body {
            Body::Dense(bytes) => dense.push(bytes),
            sparse => of_sparse.merge(sparse).map(|()| has_sparse = true)?,
        }
    }
    if dense.is_empty()
        && let Some(runs) = of_sparse.to_sparse()
    {
        return Ok(Some(runs));
    }
    if has_sparse {
        *union = of_sparse.to_dense();
    }
    dense::merge_packed(union, &dense);
    Ok(None)
}

fn pfmerge(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut union = [0; DENSE_BYTES];
    let runs = gather(db, args.rest(), &mut union)?;
    let body = runs.as_deref().map_or(Body::Dense(&union), Body::Sparse);
    let mut door = db.open(args.bytes()?);
    let header = sketch(&door)?.header_for(body);
    match door.string()? {
        Some(old) => {
            if let Some((range, bytes)) = difference(&old[HEADER_BYTES..], body.bytes()) {
                door.splice_string(in_string(range), bytes);
            }
            door.write_string(0, &header);
        }
        None => door.set_string(&[&header, body.bytes()].concat(), None),
    }
    reply.ok();
    Ok(())
}

/// What must be replaced in `old`, and by which part of `new`, once equal ends are left out.
fn difference<'a>(old: &[u8], new: &'a [u8]) -> Option<(Range<usize>, &'a [u8])> {
    const STEP: usize = 32;
    if old == new {
        return None;
    }
    let fronts = old.as_chunks::<STEP>().0.iter().zip(new.as_chunks::<STEP>().0);
    let start = fronts.take_while(|(old, new)| old == new).count() * STEP;
    let (old_rest, new_rest) = (&old[start..], &new[start..]);
    let backs = old_rest.as_rchunks::<STEP>().1.iter().rev();
    let backs = backs.zip(new_rest.as_rchunks::<STEP>().1.iter().rev());
    let kept = backs.take_while(|(old, new)| old == new).count() * STEP;
    Some((start..old.len() - kept, &new[start..new.len() - kept]))
}
