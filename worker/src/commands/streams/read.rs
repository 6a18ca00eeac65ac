//! XREAD, and the options and the shape of reply that XREADGROUP shares with it.

use std::collections::BTreeMap;

use ruvio_shared::resp::{Protocol, parse_integer};

use super::ids::{self, StreamReply};
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;
use crate::keyspace::types::View;
use crate::keyspace::types::stream::{Entries, Id, Stream};

#[derive(Clone, Copy, Default)]
pub(super) struct Request<'a> {
    pub(super) keys: &'a [&'a [u8]],
    pub(super) ids: &'a [&'a [u8]],
    /// For each stream.
    pub(super) count: usize,
    /// If the client may wait, when that ends.
    pub(super) block: Option<Option<UnixMs>>,
    pub(super) group_and_consumer: Option<[&'a [u8]; 2]>,
    pub(super) claim_idle_ms: Option<u64>,
    pub(super) is_acknowledged: bool,
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn read(
        mut args: Args<'a>,
        is_for_group: bool,
        now: UnixMs,
    ) -> Result<Self, CommandError> {
        let mut request = Self { count: usize::MAX, ..Self::default() };
        loop {
            let word = args.keyword().ok_or(CommandError::SYNTAX)?;
            match (word.upper(), args.rest().len()) {
                (b"STREAMS", len @ 1..) if len % 2 == 1 => return Err(unbalanced(is_for_group)),
                (b"STREAMS", len @ 1..) => {
                    (request.keys, request.ids) = args.rest().split_at(len / 2);
                    return Ok(request);
                }
                (b"COUNT", _) => request.count = count_or_all(args.integer()?),
                (b"BLOCK", _) => request.block = Some(args.timeout_ms(now)?),
                (b"GROUP", 2..) | (b"CLAIM", 1..) | (b"NOACK", _) if !is_for_group => {
                    let after =
                        " option is only supported by XREADGROUP. You called XREAD instead.";
                    return Err(CommandError::quoting("ERR The ", word.upper(), after));
                }
                (b"GROUP", _) => request.group_and_consumer = Some([args.bytes()?, args.bytes()?]),
                (b"CLAIM", _) => request.claim_idle_ms = Some(min_idle(args.bytes()?)?),
                (b"NOACK", _) => request.is_acknowledged = true,
                _ => return Err(CommandError::SYNTAX),
            }
        }
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.keys.iter().copied().zip(self.ids.iter().copied())
    }
}

pub(super) fn count_or_all(count: i64) -> usize {
    if count > 0 { count as usize } else { usize::MAX }
}

fn min_idle(text: &[u8]) -> Result<u64, CommandError> {
    let span = parse_integer(text)
        .ok_or(CommandError::new("ERR min-idle-time is not an integer or out of range"))?;
    span.try_into().map_err(|_| CommandError::new("ERR min-idle-time must be a positive integer"))
}

#[cold]
fn unbalanced(is_for_group: bool) -> CommandError {
    let (name, id) =
        if is_for_group { ("xreadgroup", "ID or '>'") } else { ("xread", "ID, '+', or '$'") };
    format!(
        "ERR Unbalanced '{name}' list of streams: for each stream key an {id} must be specified."
    )
    .into()
}

/// Writes what `serve` has for each stream, or a null if it has nothing for any. It must begin with
/// [`heading`] where it has something, and say whether it had. True if any stream was served.
#[inline]
pub(super) fn serve_each(
    request: &Request,
    reply: &mut Reply,
    mut serve: impl FnMut(&[u8], &[u8], &mut Reply) -> Result<bool, CommandError>,
) -> Result<bool, CommandError> {
    let header = |reply: &mut Reply, len| match (len, reply.protocol()) {
        (0, _) => reply.null_array(),
        (_, Protocol::Resp2) => reply.array(len),
        _ => reply.map(len),
    };
    let mut served = Ok(0);
    reply.counted(header, |reply| {
        served = request.streams().map(|(key, id)| serve(key, id, reply).map(usize::from)).sum();
        *served.as_ref().unwrap_or(&0)
    });
    Ok(served? > 0)
}

#[inline]
pub(super) fn heading(key: &[u8], reply: &mut Reply) {
    if reply.protocol() == Protocol::Resp2 {
        reply.array(2);
    }
    reply.bulk(key);
}

/// The id after which XREAD is to start.
#[inline]
fn already_read(text: &[u8], entries: Entries) -> Result<Id, CommandError> {
    match text {
        b"$" => Ok(entries.counters.last_id),
        b"+" => Ok(entries.last().and_then(|last| last.id.previous()).unwrap_or_default()),
        b">" => Err(CommandError::new(
            "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
        )),
        _ => ids::exact(text),
    }
}

pub(super) fn xread(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Attempt {
    let request = Request::read(args, false, db.now())?;
    let is_served = serve_each(&request, reply, |key, id, reply| {
        let entries = db.view_or_empty::<Stream>(key)?.entries();
        let after = already_read(id, entries)?;
        let has_news = entries.has_any_after(after);
        if has_news {
            heading(key, reply);
            reply.entries(entries.after(after).take(request.count));
        }
        Ok(has_news)
    })?;
    request.block.filter(|_| !is_served).map(|timeout| wait(db, &request, timeout)).transpose()
}

fn wait(db: &Keyspace, request: &Request, timeout: Option<UnixMs>) -> Result<Wait, CommandError> {
    fn peek<'a>(db: &'a Keyspace, key: &[u8]) -> Entries<'a> {
        db.peek(key)
            .and_then(|entry| entry.view().ok())
            .unwrap_or(View::<Stream>::MISSING)
            .entries()
    }
    let (mut least, mut pinned) = (BTreeMap::<Box<[u8]>, Id>::new(), Vec::new());
    for (key, text) in request.streams() {
        let after = already_read(text, peek(db, key))?;
        least.entry(key.into()).and_modify(|id| *id = after.min(*id)).or_insert(after);
        // `$` means the last id now, not when the wait ends.
        pinned.push(if text == b"$" { after.print(&mut [0; _]).into() } else { text.into() });
    }
    let is_ready = move |db: &Keyspace, key: &[u8]| peek(db, key).has_any_after(least[key]);
    Ok(Wait::until(request.keys, timeout, is_ready).ending_with(pinned))
}
