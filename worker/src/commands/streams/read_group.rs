//! XREADGROUP: hands a consumer idle entries of others, new entries, or its own pending ones.

use super::groups;
use super::ids::{self, StreamReply};
use super::read::{Request, heading, serve_each};
use crate::commands::dispatch::REPLY_TOO_LONG;
use crate::commands::prelude::*;
use crate::commands::repeats::may_repeat;
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;
use crate::keyspace::types::stream::{
    CHANGE_BYTES, Delivery, Entries, Group, Id, Reader, Stream, StreamEntry,
};

pub(super) fn xreadgroup(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    let request = Request::read(args, true, db.now())?;
    let [name, consumer] = request
        .group_and_consumer
        .ok_or(CommandError::new("ERR Missing GROUP option for XREADGROUP"))?;
    let mut most_bytes = 0_usize;
    for (key, id) in request.streams() {
        let stream = db.view_or_empty::<Stream>(key)?;
        let (_, group) = groups::require(stream, key, name, " in XREADGROUP with GROUP option")?;
        history_after(id)?;
        let most_entries = request.count.min(2 * stream.entries().len + group.pending.len());
        most_bytes = most_bytes.saturating_add((most_entries + 4) * CHANGE_BYTES + consumer.len());
    }
    db.foresee(most_bytes);

    let mut is_served = false;
    let mut serve_within = |db: &mut Keyspace, max_bytes| {
        serve(db, &request, [name, consumer], max_bytes, reply).map(|served| is_served = served)
    };
    // What a repeated key yields depends on its earlier turns, so there is no telling beforehand.
    if may_repeat(request.keys) {
        db.all_or_nothing(|db| serve_within(db, db.limits.reply_bytes))?;
    } else {
        serve_within(db, usize::MAX)?;
    }
    Ok(request.block.filter(|_| !is_served).map(|timeout| wait(&request, name, timeout)))
}

/// Says whether any stream had something. Fails if one is left when the reply has passed `max_bytes`.
#[inline]
fn serve(
    db: &mut Keyspace,
    request: &Request,
    [name, consumer]: [&[u8]; 2],
    max_bytes: usize,
    reply: &mut Reply,
) -> Result<bool, CommandError> {
    let (mut terms, start) = (*request, reply.position());
    serve_each(request, reply, |key, id, reply| {
        if reply.position() - start > max_bytes {
            return Err(REPLY_TOO_LONG);
        }
        let mut stream = db.edit::<Stream>(key)?;
        let (handle, group) = stream.view().group(name).expect("the group was found");
        let has_news = has_news(stream.view().entries(), group, terms.claim_idle_ms, stream.now());
        let reader = stream.meet(handle, consumer);
        let history = history_after(id)?;
        if history.is_none() && !has_news {
            return Ok(false);
        }
        // In Redis, reading history turns CLAIM off for the streams that follow.
        terms.claim_idle_ms.take_if(|_| history.is_some());
        heading(key, reply);
        reply.counted(Reply::array, |reply| match history {
            Some(after) => repeat(&mut stream, reader, after, request.count, reply),
            None => hand_out(&mut stream, reader, &terms, reply),
        });
        Ok(true)
    })
}

/// The id after which the consumer wants its own pending entries, unless it wants others.
#[inline]
fn history_after(text: &[u8]) -> Result<Option<Id>, CommandError> {
    match text {
        b">" => Ok(None),
        &[sign @ (b'$' | b'+')] => Err(format!(
            "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the \
             history of this consumer by specifying a proper ID, or use the > ID to get new \
             messages. The {0} ID would just return an empty result set.",
            char::from(sign)
        )
        .into()),
        // Redis takes the greatest id for `>`.
        _ => Ok(Some(ids::exact(text)?).filter(|&id| id != Id::MAX)),
    }
}

fn claimable(
    entries: Entries,
    group: &Group,
    min_idle_ms: Option<u64>,
    now: UnixMs,
) -> impl Iterator<Item = (Id, Delivery)> {
    min_idle_ms.into_iter().flat_map(move |least| {
        group.queue(entries).take_while(move |(_, delivery)| delivery.idle_ms(now) >= least)
    })
}

#[inline]
fn has_news(entries: Entries, group: &Group, claim_idle_ms: Option<u64>, now: UnixMs) -> bool {
    entries.has_any_after(group.position.last_id)
        || claimable(entries, group, claim_idle_ms, now).next().is_some()
}

/// Under CLAIM, each entry comes with its idle time and how often it was delivered before.
fn hand_out(
    stream: &mut Editor<Stream>,
    reader: Reader,
    request: &Request,
    reply: &mut Reply,
) -> usize {
    let (entries, now) = (stream.view().entries(), stream.now());
    let idle = claimable(entries, stream.group(reader.group), request.claim_idle_ms, now);
    let claimed = Vec::from_iter(idle.take(request.count));
    let mut write = |entry: StreamEntry, history: [u64; 2]| match request.claim_idle_ms {
        None => reply.entry(entry),
        Some(_) => {
            reply.entry_and(entry, history.len());
            history.into_iter().for_each(|number| reply.integer(number.cast_signed()));
        }
    };
    for &(id, delivery) in &claimed {
        let entry = stream.view().entries().get(id).expect("only entries that exist are queued");
        write(entry, [delivery.idle_ms(now), delivery.count]);
        stream.claim(reader, id, now, delivery.next_count());
    }
    let count = request.count - claimed.len();
    claimed.len()
        + stream.deliver(reader, count, !request.is_acknowledged, |entry| write(entry, [0, 0]))
}

fn repeat(
    stream: &mut Editor<Stream>,
    reader: Reader,
    mut after: Id,
    count: usize,
    reply: &mut Reply,
) -> usize {
    let repeat_next = || {
        let pending = &stream.group(reader.group).consumers[reader.consumer].pending;
        after = *pending.range(after.next()?..).next()?;
        if let Some(entry) = stream.view().entries().get(after) {
            reply.entry(entry);
            stream.redeliver(reader.group, after);
        } else {
            reply.array(2);
            reply.id(after);
            reply.null_array();
        }
        Some(())
    };
    std::iter::from_fn(repeat_next).take(count).count()
}

/// A key or group that has gone ends the wait too, so that the client gets the error.
fn wait(request: &Request, name: &[u8], timeout: Option<UnixMs>) -> Wait {
    let (group, claim_idle_ms) = (name.to_vec(), request.claim_idle_ms);
    Wait::until(request.keys, timeout, move |db, key| {
        let stream = db.peek(key).and_then(|entry| entry.view::<Stream>().ok());
        let found = stream.and_then(|stream| Some((stream.entries(), stream.group(&group)?.1)));
        found.is_none_or(|(entries, group)| has_news(entries, group, claim_idle_ms, db.now()))
    })
    .along_with(name)
    .depending_on_time(claim_idle_ms.is_some())
}
