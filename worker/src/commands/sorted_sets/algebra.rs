//! Commands that make one sorted set of several. A plain set counts as one whose scores are all 1.
//!
//! Scores are combined from the smallest input to the largest, as in Redis, since the order of a
//! sum shows in its last digits.

use bumpalo::Bump;
use rapidhash::{HashMapExt, RapidHashMap, RapidHashSet};

use super::{Shown, store};
use crate::commands::prelude::*;
use crate::keyspace::types::View;
use crate::keyspace::types::set::{self, Set};
use crate::keyspace::types::sorted_set::{Member, SortedSet};

const BAD_WEIGHT: CommandError = CommandError::new("ERR weight value is not a float");

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// What becomes of the result, which decides the options that may be given.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    List,
    Store,
    Count,
}

#[derive(Clone, Copy, PartialEq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    /// A sum in which every score counts as 1.
    Count,
}

impl Aggregate {
    fn read(args: &mut Args) -> Result<Self, CommandError> {
        match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
            b"SUM" => Ok(Self::Sum),
            b"MIN" => Ok(Self::Min),
            b"MAX" => Ok(Self::Max),
            b"COUNT" => Ok(Self::Count),
            _ => Err(CommandError::SYNTAX),
        }
    }

    /// Is NaN for an infinity times zero.
    fn weigh(self, score: f64, input: &Input) -> f64 {
        if self == Self::Count { input.weight } else { score * input.weight }
    }

    fn combine(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => or_zero(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One of its two values is empty.
struct Input<'a> {
    sorted: View<'a, SortedSet>,
    plain: View<'a, Set>,
    weight: f64,
}

impl<'a> Input<'a> {
    fn at(db: &'a Keyspace, key: &[u8]) -> Result<Self, CommandError> {
        let (sorted, plain) = match db.read(key) {
            Some(entry) if entry.holds::<Set>() => (View::MISSING, entry.view()?),
            Some(entry) => (entry.view()?, View::MISSING),
            None => (View::MISSING, View::MISSING),
        };
        Ok(Self { sorted, plain, weight: 1.0 })
    }

    fn len(&self) -> usize {
        self.sorted.len() + self.plain.len()
    }

    fn score(&self, name: &[u8]) -> Option<f64> {
        let as_plain = || self.plain.contains(set::Member::Bytes(name)).then_some(1.0);
        self.sorted.score(name).or_else(as_plain)
    }

    /// `printed` takes the names that a set holds as integers.
    fn members(&self, printed: &'a Bump) -> impl Iterator<Item = Member<'a>> {
        let names = self.plain.iter().map(|member| match member {
            set::Member::Bytes(name) => name,
            integer => integer.with_bytes(|name| &*printed.alloc_slice_copy(name)),
        });
        self.sorted.iter().chain(names.map(|name| Member { score: 1.0, name }))
    }
}

struct Request<'a> {
    operation: Operation,
    /// At least one.
    inputs: Vec<Input<'a>>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
}

impl<'a> Request<'a> {
    /// Reads from `numkeys` on. A key of the wrong type is reported before a bad option.
    fn read(
        db: &'a Keyspace,
        mut args: Args,
        command: &str,
        operation: Operation,
        purpose: Purpose,
    ) -> Result<Self, CommandError> {
        let count @ 1.. = args.integer()? else {
            return Err(
                format!("ERR at least 1 input key is needed for '{command}' command").into()
            );
        };
        let (keys, options) =
            args.rest().split_at_checked(count as usize).ok_or(CommandError::SYNTAX)?;
        let inputs = keys.iter().map(|key| Input::at(db, key)).collect::<Result<_, _>>()?;
        let mut request =
            Self { operation, inputs, aggregate: Aggregate::Sum, with_scores: false, limit: 0 };
        request.read_options(Args::new(options), purpose)?;
        if operation != Operation::Difference {
            request.inputs.sort_by_key(Input::len);
        }
        Ok(request)
    }

    fn read_options(&mut self, mut args: Args, purpose: Purpose) -> Outcome {
        let has_arithmetic = self.operation != Operation::Difference && purpose != Purpose::Count;
        while let Some(word) = args.keyword() {
            match word.upper() {
                b"WEIGHTS" if has_arithmetic && args.rest().len() >= self.inputs.len() => {
                    for input in &mut self.inputs {
                        input.weight = args.double().map_err(|_| BAD_WEIGHT)?;
                    }
                }
                b"AGGREGATE" if has_arithmetic => self.aggregate = Aggregate::read(&mut args)?,
                b"WITHSCORES" if purpose == Purpose::List => self.with_scores = true,
                b"LIMIT" if purpose == Purpose::Count => {
                    self.limit = args.at_least(0, CommandError::NEGATIVE_LIMIT)?
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(())
    }

    /// The result, in ascending order.
    fn members(&self, printed: &'a Bump) -> Vec<Member<'a>> {
        let mut members = match self.operation {
            Operation::Union => self.union(printed),
            Operation::Intersection => self.intersection(printed).collect(),
            Operation::Difference => self.difference(printed),
        };
        members.sort_unstable_by(|a, b| a.partial_cmp(b).expect("no score is NaN"));
        members
    }

    fn union(&self, printed: &'a Bump) -> Vec<Member<'a>> {
        let mut totals = RapidHashMap::with_capacity(self.inputs.last().map_or(0, Input::len));
        for input in &self.inputs {
            for Member { score, name } in input.members(printed) {
                let score = or_zero(self.aggregate.weigh(score, input));
                let combine = |total: &mut f64| *total = self.aggregate.combine(*total, score);
                totals.entry(name).and_modify(combine).or_insert(score);
            }
        }
        totals.into_iter().map(|(name, score)| Member { score, name }).collect()
    }

    fn intersection(&self, printed: &'a Bump) -> impl Iterator<Item = Member<'a>> {
        let (first, others, aggregate) = (&self.inputs[0], &self.inputs[1..], self.aggregate);
        first.members(printed).filter_map(move |Member { score, name }| {
            let add = |total, other: &Input| {
                Some(aggregate.combine(total, aggregate.weigh(other.score(name)?, other)))
            };
            let score = others.iter().try_fold(or_zero(aggregate.weigh(score, first)), add)?;
            Some(Member { score, name })
        })
    }

    /// Each other input costs the lesser of its own length and the first one's.
    fn difference(&self, printed: &'a Bump) -> Vec<Member<'a>> {
        let (first, others) = (&self.inputs[0], &self.inputs[1..]);
        let (small, large): (Vec<_>, Vec<_>) =
            others.iter().partition(|other| other.len() < first.len());
        let listed = small.iter().flat_map(|other| other.members(printed));
        let listed = RapidHashSet::from_iter(listed.map(|member| member.name));
        let is_unique = |Member { name, .. }: &Member| {
            !listed.contains(name) && large.iter().all(|other| other.score(name).is_none())
        };
        first.members(printed).filter(is_unique).collect()
    }
}

pub(super) fn zunion(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, "zunion", Operation::Union, reply)
}

pub(super) fn zinter(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, "zinter", Operation::Intersection, reply)
}

pub(super) fn zdiff(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, "zdiff", Operation::Difference, reply)
}

fn list(
    db: &Keyspace,
    args: Args,
    command: &str,
    operation: Operation,
    reply: &mut Reply,
) -> Outcome {
    let printed = Bump::new();
    let request = Request::read(db, args, command, operation, Purpose::List)?;
    let members = &mut request.members(&printed).into_iter();
    Shown::asked(request.with_scores, reply).all(members, false, reply);
    Ok(())
}

pub(super) fn zunionstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, "zunionstore", Operation::Union, reply)
}

pub(super) fn zinterstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, "zinterstore", Operation::Intersection, reply)
}

pub(super) fn zdiffstore(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, "zdiffstore", Operation::Difference, reply)
}

fn keep(
    db: &mut Keyspace,
    mut args: Args,
    command: &str,
    operation: Operation,
    reply: &mut Reply,
) -> Outcome {
    let (destination, printed) = (args.bytes()?, Bump::new());
    let request = Request::read(db, args, command, operation, Purpose::Store)?;
    let run = request.members(&printed).into_iter().collect();
    store(db, destination, &run, reply);
    Ok(())
}

pub(super) fn zintercard(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let printed = Bump::new();
    let request = Request::read(db, args, "zintercard", Operation::Intersection, Purpose::Count)?;
    let limit = if request.limit == 0 { usize::MAX } else { request.limit };
    reply.count(request.intersection(&printed).take(limit).count());
    Ok(())
}
