//! Moves pending entries to another consumer: XCLAIM by their ids, XAUTOCLAIM by a search.
//!
//! Both drop a pending entry that is no longer in the stream.

use ruvio_shared::resp::parse_integer;

use super::groups;
use super::ids::{self, StreamReply};
use crate::commands::prelude::*;
use crate::commands::repeats::check_reply;
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;
use crate::keyspace::types::stream::{CHANGE_BYTES, Delivery, Id, Position, Reader, Stream};

const DEFAULT_COUNT: usize = 100;
/// XAUTOCLAIM looks at so many pending entries for each that it may take.
const LOOKS_PER_CLAIM: usize = 10;
const MAX_COUNT: usize = i64::MAX as usize / 16;

#[derive(Default)]
struct Terms {
    min_idle_ms: u64,
    time: UnixMs,
    count: Option<u64>,
    is_forced: bool,
    wants_only_ids: bool,
}

enum Claim {
    Taken,
    Left,
    /// The entry has been deleted.
    Void,
}

impl Terms {
    fn read(args: &mut Args, command: &str, now: UnixMs) -> Result<Self, CommandError> {
        let min_idle_ms = number(args, "min-idle-time", command)?.max(0).cast_unsigned();
        Ok(Self { min_idle_ms, time: now, ..Self::default() })
    }

    fn claim(&self, stream: &mut Editor<Stream>, reader: Reader, id: Id) -> Claim {
        if !stream.view().entries().contains(id) {
            stream.acknowledge(reader.group, id);
            return Claim::Void;
        }
        let delivery = match stream.group(reader.group).pending.get(&id) {
            Some(&delivery) if delivery.is_idle(self.min_idle_ms, stream.now()) => delivery,
            None if self.is_forced => Delivery::FIRST,
            _ => return Claim::Left,
        };
        let count = if self.wants_only_ids { delivery.count } else { delivery.next_count() };
        stream.claim(reader, id, self.time, self.count.unwrap_or(count));
        Claim::Taken
    }

    fn write(&self, stream: &Editor<Stream>, id: Id, reply: &mut Reply) {
        match self.wants_only_ids {
            true => reply.id(id),
            false => reply.entry(stream.view().entries().get(id).expect("a claimed entry exists")),
        }
    }
}

fn number(args: &mut Args, what: &str, command: &str) -> Result<i64, CommandError> {
    parse_integer(args.bytes()?)
        .ok_or_else(|| format!("ERR Invalid {what} argument for {command}").into())
}

pub(super) fn xclaim(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, now, max_bytes) = (args.bytes()?, db.now(), db.limits.reply_bytes);
    let mut stream = db.edit::<Stream>(key)?;
    stream.count_lookup();
    let (group, _) = groups::require(stream.view(), key, args.bytes()?, "")?;
    let (consumer, mut terms) = (args.bytes()?, Terms::read(&mut args, "XCLAIM", now)?);
    let id_count = args.rest().iter().take_while(|text| ids::exact(text).is_ok()).count();
    let (texts, options) = args.rest().split_at(id_count);
    let (mut args, mut last_id) = (Args::new(options), Id::ZERO);
    // A time that cannot be is taken as now, since it may come from a client's clock.
    let past = |time: i64| u64::try_from(time).map_or(now, |time| time.min(now));
    while let Some(word) = args.keyword() {
        let has_value = !args.is_empty();
        let mut number = |what| number(&mut args, what, "XCLAIM");
        match word.upper() {
            b"FORCE" => terms.is_forced = true,
            b"JUSTID" => terms.wants_only_ids = true,
            _ if !has_value => return Err(groups::unrecognized("XCLAIM", word.text)),
            b"IDLE" => terms.time = past(now.cast_signed().wrapping_sub(number("IDLE option")?)),
            b"TIME" => terms.time = past(number("TIME option")?),
            b"RETRYCOUNT" => terms.count = number("RETRYCOUNT option")?.try_into().ok(),
            b"LASTID" => last_id = ids::exact(args.bytes()?)?,
            _ => return Err(groups::unrecognized("XCLAIM", word.text)),
        }
    }
    let ids = ids::all(texts)?;
    // Ids that ascend name no entry twice.
    if !terms.wants_only_ids && !ids::all(texts)?.is_sorted_by(|a, b| a < b) {
        let entries = ids::all(texts)?.filter_map(|id| stream.view().entries().get(id));
        check_reply(entries.map(|entry| entry.fields.bytes()), max_bytes)?;
    }

    stream.foresee(ids.len() * CHANGE_BYTES);
    let position = stream.group(group).position;
    if last_id > position.last_id {
        stream.advance(group, Position { last_id, ..position });
    }
    let reader = stream.meet(group, consumer);
    reply.counted(Reply::array, |reply| {
        let taken = ids.filter_map(|id| {
            let is_taken = matches!(terms.claim(&mut stream, reader, id), Claim::Taken);
            is_taken.then(|| terms.write(&stream, id, reply))
        });
        taken.count()
    });
    Ok(())
}

pub(super) fn xautoclaim(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let [key, name, consumer] = [args.bytes()?, args.bytes()?, args.bytes()?];
    let mut terms = Terms::read(&mut args, "XAUTOCLAIM", db.now())?;
    let (start, mut count) = (ids::start(args.bytes()?)?, DEFAULT_COUNT);
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"COUNT" => count = args.at_least(1, CommandError::COUNT_NOT_POSITIVE)?,
            b"JUSTID" => terms.wants_only_ids = true,
            _ => return Err(CommandError::SYNTAX),
        }
        if count > MAX_COUNT {
            return Err(CommandError::COUNT_NOT_POSITIVE);
        }
    }
    let mut stream = db.edit::<Stream>(key)?;
    stream.count_lookup();
    let (handle, group) = groups::require(stream.view(), key, name, "")?;

    stream.foresee(count.min(group.pending.len()) * CHANGE_BYTES);
    let reader = stream.meet(handle, consumer);
    let pending_from = |stream: &Editor<Stream>, from: Id| {
        stream.group(handle).pending.range(from..).next().map(|(&id, _)| id)
    };
    let (mut next, mut taken, mut void) = (pending_from(&stream, start), Vec::new(), Vec::new());
    for _ in 0..count * LOOKS_PER_CLAIM {
        let Some(id) = next.filter(|_| taken.len() + void.len() < count) else { break };
        match terms.claim(&mut stream, reader, id) {
            Claim::Taken => taken.push(id),
            Claim::Void => void.push(id),
            Claim::Left => {}
        }
        next = id.next().and_then(|from| pending_from(&stream, from));
    }
    reply.array(3);
    reply.id(next.unwrap_or_default());
    reply.array(taken.len());
    taken.into_iter().for_each(|id| terms.write(&stream, id, reply));
    reply.array(void.len());
    void.into_iter().for_each(|id| reply.id(id));
    Ok(())
}
