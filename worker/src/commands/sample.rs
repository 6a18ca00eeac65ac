//! Picks members by chance, for SRANDMEMBER, HRANDFIELD and ZRANDMEMBER.
//!
//! Invariant: every member is as likely as any other, and the work is in proportion to the reply.

use fastrand::Rng;
use rapidhash::{HashSetExt, RapidHashSet};
use ruvio_shared::resp::Protocol;

use super::prelude::*;

/// One pass over so few members costs less than telling draws apart.
const FEW_MEMBERS: usize = 32;
/// Draws would often repeat once more than one member in so many is wanted.
const SPARSE: usize = 8;
/// The most members that are listed, to draw from them many times.
const MAX_LISTED: usize = 4096;
/// What an empty name takes in a reply.
const LEAST_MEMBER_BYTES: usize = b"$0\r\n\r\n".len();

const TOO_MANY_PAIRS: CommandError = CommandError::new("ERR value is out of range");

/// The members of a value. Implement it on the value's view.
pub(super) trait Population {
    type Member: Copy;

    /// How many [`Self::members`] gives.
    fn size(&self) -> usize;

    fn members(&self) -> impl Iterator<Item = Self::Member>;

    /// Any member, each with the same chance. `None` only if there is none.
    fn draw(&self, rng: &mut Rng) -> Option<Self::Member>;

    /// A number that no other member of the value has, such as the address of its name.
    fn identity(member: Self::Member) -> u64;
}

/// What `count [WITHVALUES]` asks for.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    count: usize,
    may_repeat: bool,
    pub(super) with_values: bool,
}

impl Sample {
    /// Reads all that follows the key, where `with_values` is the option that may end it. `None`
    /// without a count, when the reply is one [`Population::draw`].
    pub(super) fn read(
        mut args: Args,
        with_values: Option<&str>,
    ) -> Result<Option<Self>, CommandError> {
        if args.is_empty() {
            return Ok(None);
        }
        let count = args.integer()?;
        let size = count.checked_abs().ok_or(CommandError::NO_MAGNITUDE)?;
        let with_values = with_values.is_some_and(|option| args.accept(option));
        args.finish()?;
        if with_values && size > i64::MAX / 2 {
            return Err(TOO_MANY_PAIRS);
        }
        Ok(Some(Self { count: size as usize, may_repeat: count < 0, with_values }))
    }

    /// Writes the whole reply. `write` gives a member's name, then its value if that is wanted.
    pub(super) fn reply<P: Population>(
        self,
        population: &P,
        rng: &mut Rng,
        reply: &mut Reply,
        mut write: impl FnMut(&mut Reply, P::Member),
    ) {
        let size = population.size();
        let count = if self.may_repeat && size > 0 { self.count } else { self.count.min(size) };
        let is_nested = self.with_values && reply.protocol() == Protocol::Resp3;
        reply.array(if self.with_values && !is_nested { 2 * count } else { count });
        reply.foresee(count.saturating_mul(LEAST_MEMBER_BYTES));
        let mut add = |member| {
            if is_nested {
                reply.array(2);
            }
            write(reply, member);
            !reply.overflowed()
        };
        let draws = std::iter::from_fn(|| population.draw(rng));
        if !self.may_repeat && (size <= FEW_MEMBERS || count > size / SPARSE) {
            select(population, count, rng).all(add);
        } else if !self.may_repeat {
            let mut seen = RapidHashSet::with_capacity(count);
            draws.filter(|&member| seen.insert(P::identity(member))).take(count).all(add);
        } else if count > FEW_MEMBERS && size <= MAX_LISTED {
            // A draw from a packed value has to step through it.
            let members = Vec::from_iter(population.members());
            (0..count).all(|_| add(members[rng.usize(..size)]));
        } else {
            draws.take(count).all(add);
        }
    }
}

/// Any `count` different members, in their own order (Knuth's selection sampling).
fn select<P: Population>(
    population: &P,
    count: usize,
    rng: &mut Rng,
) -> impl Iterator<Item = P::Member> {
    let (mut wanted, mut left) = (count, population.size());
    let is_chosen = move |_: &_| {
        let is_chosen = rng.usize(..left) < wanted;
        (wanted, left) = (wanted - usize::from(is_chosen), left - 1);
        is_chosen
    };
    population.members().filter(is_chosen).take(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::types::set::Set;

    #[test]
    fn a_count_that_cannot_fit_the_reply_is_given_up_at_once() {
        let mut db = Keyspace::new(1, 1, 0);
        db.edit::<Set>(b"key").unwrap().add(b"");
        let set = db.view_or_empty::<Set>(b"key").unwrap();
        let outcome = |count| {
            let (mut out, mut written) = (Vec::new(), 0);
            let mut reply = Reply::bounded(&mut out, Protocol::Resp2, 1000);
            let sample = Sample { count, may_repeat: true, with_values: false };
            sample.reply(&set, &mut Rng::with_seed(1), &mut reply, |reply, _| {
                reply.bulk("");
                written += 1;
            });
            (written, reply.overflowed())
        };
        assert_eq!(outcome(160), (160, false));
        assert_eq!(outcome(i64::MAX as usize), (1, true));
    }
}
