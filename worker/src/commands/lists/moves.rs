//! Moves an item from one list to another, or round one list.

use smallvec::SmallVec;

use super::read_end;
use crate::commands::prelude::*;
use crate::keyspace::Entry;
use crate::keyspace::types::list::{End, List};

/// An item up to this long needs no allocation on its way.
const CARRIED_BYTES: usize = 256;

struct Move<'a> {
    source: &'a [u8],
    destination: &'a [u8],
    from: End,
    to: End,
}

pub(super) fn lmove(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    Move::with_ends(&mut args)?.make(db, reply).map(drop)
}

pub(super) fn rpoplpush(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    Move::back_to_front(&mut args)?.make(db, reply).map(drop)
}

pub(super) fn blmove(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Attempt {
    Move::with_ends(&mut args)?.make_or_wait(db, args, reply)
}

pub(super) fn brpoplpush(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Attempt {
    Move::back_to_front(&mut args)?.make_or_wait(db, args, reply)
}

impl<'a> Move<'a> {
    fn back_to_front(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let (source, destination) = (args.bytes()?, args.bytes()?);
        Ok(Self { source, destination, from: End::Back, to: End::Front })
    }

    fn with_ends(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let keys = Self::back_to_front(args)?;
        Ok(Self { from: read_end(args)?, to: read_end(args)?, ..keys })
    }

    fn make_or_wait(&self, db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Attempt {
        let timeout = args.timeout_seconds(db.now())?;
        let has_moved = self.make(db, reply)?;
        Ok((!has_moved).then(|| Wait::for_type::<List>(&[self.source], timeout)))
    }

    /// False if there is no item to move.
    fn make(&self, db: &mut Keyspace, reply: &mut Reply) -> Result<bool, CommandError> {
        let source = db.peek(self.source).map(Entry::view::<List>).transpose()?;
        let item = source.and_then(|list| list.outermost(self.from));
        reply.bulk_or_null(item);
        let Some(item) = item.map(SmallVec::<[u8; CARRIED_BYTES]>::from_slice) else {
            return Ok(false);
        };
        db.foresee(item.len());
        // Pushing first keeps a list that is turned round from being empty, and losing its deadline.
        db.edit::<List>(self.destination)?.push(self.to, &item);
        db.edit::<List>(self.source)?.pop(self.from, 1);
        Ok(true)
    }
}
