//! One client's place in the log, and the pace at which it is fed.
//!
//! The log is its queue: the next slice is read only once its socket has taken most of the last.
//! Invariant: a slice is sent only under the rights and the protocol that it was written for.

use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::resp::{Protocol, Reply};

use super::options::{Cursor, Filter};
use super::reader::{Place, Reader, Slice};
use crate::acl::User;
use crate::buffer::Buffer;
use crate::commands::Client;
use crate::persistence::Background;
use crate::persistence::wal::{Hold, Wal};

/// No more is read for a client that has this much unsent.
const WINDOW_BYTES: usize = 256 << 10;
/// How often a cursor that moves without any event is sent.
const CURSOR_INTERVAL: Duration = Duration::from_secs(1);

const BEYOND_THE_LOG: &str = "the cursor is beyond the end of the log";
const NOT_DURABLE: &[u8] = b"MISCONF persistence error: the log could not be stored";

/// The parts of a subscriber's session that its stream needs.
pub(crate) struct Mailbox<'a> {
    pub(crate) client: &'a mut Client,
    pub(crate) output: &'a mut Buffer,
    /// For the reply that the client is parked on.
    pub(crate) answer: &'a mut Option<Vec<u8>>,
    pub(crate) now: Instant,
}

pub(super) struct Subscriber {
    /// Every event up to here has gone to its output.
    pub(super) cursor: Cursor,
    /// So have those among so many effects of the next record.
    effects: usize,
    phase: Phase,
    /// Why its stream must end in `resync`.
    loss: Option<&'static str>,
    /// `None` for the hot partition's log, which that worker holds.
    hold: Option<Hold>,
    /// Its reader is either here or with the helper, who returns it through `slice`.
    reader: Option<Box<Reader>>,
    slice: Option<Receiver<(Box<Reader>, Slice)>>,
    /// Who the reader takes it for.
    known_as: (Option<Rc<User>>, Protocol),
    /// The sequence in its last `cursor` frame, and when it was last sent any frame.
    told: (u64, Instant),
    /// Whether its last frame was an event, whose record it cannot know to be complete.
    awaits_cursor: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Its reply waits for the log, which has not been asked to sync yet.
    New,
    Syncing,
    Answered,
}

impl Subscriber {
    /// `last` is the last record of the log in `files`.
    pub(super) fn new(
        from: Cursor,
        last: u64,
        filter: Filter,
        files: ShardFiles,
        hold: Option<Hold>,
    ) -> Self {
        Self {
            cursor: from,
            effects: 0,
            phase: Phase::New,
            loss: (from.sequence > last).then_some(BEYOND_THE_LOG),
            hold,
            reader: Some(Box::new(Reader::new(files, filter))),
            slice: None,
            known_as: Default::default(),
            told: (from.sequence, Instant::now()),
            awaits_cursor: false,
        }
    }

    pub(super) fn is_answered(&self) -> bool {
        self.phase == Phase::Answered
    }

    /// Says whether the session now has something to do. The log that it reads is synced up to record
    /// `durable`, and `wal` is this shard's.
    pub(super) fn advance(
        &mut self,
        to: Mailbox,
        durable: u64,
        wal: &mut Wal,
        helper: &Background,
    ) -> bool {
        if !self.is_answered() {
            *to.answer = self.answer(to.client, durable, wal);
            return to.answer.is_some();
        }
        // The session has yet to put the reply in its output.
        if to.answer.is_some() {
            return false;
        }
        let (command, arguments) = super::subscription();
        if !self.knows(to.client) && !to.client.may_run(command, arguments) {
            to.client.closing = true;
            return true;
        }

        let unsent_bytes = to.output.len();
        self.collect(to.client, to.output, to.now);
        if let Some(reason) = self.loss {
            write_notice("resync", reason, to.client, to.output);
            to.client.closing = true;
            return true;
        }
        if unsent_bytes < WINDOW_BYTES {
            self.tell_cursor(durable, to.client, to.output, to.now);
            self.read_on(durable, to.client, helper);
        }
        to.output.len() > unsent_bytes
    }

    /// Leaves closing its file to the helper: for one that has been deleted, that takes long.
    pub(super) fn end(self, helper: &Background) {
        let parts = (self.reader, self.slice);
        helper.run(move || drop(parts));
    }

    /// The reply to its command, once that can be given.
    fn answer(&mut self, client: &mut Client, durable: u64, wal: &mut Wal) -> Option<Vec<u8>> {
        let mut answer = Vec::new();
        let mut reply = Reply::new(&mut answer, client.protocol);
        if self.loss.is_some() || self.cursor.sequence <= durable {
            reply.bulk(self.cursor.to_string());
        } else if wal.fault().is_some() {
            reply.error(NOT_DURABLE);
            client.closing = true;
        } else {
            if std::mem::replace(&mut self.phase, Phase::Syncing) == Phase::New {
                wal.request_sync();
            }
            return None;
        }
        self.phase = Phase::Answered;
        Some(answer)
    }

    fn knows(&self, client: &Client) -> bool {
        let (user, protocol) = &self.known_as;
        user.as_ref().map(Rc::as_ptr) == client.user.as_ref().map(Rc::as_ptr)
            && *protocol == client.protocol
    }

    /// Takes the slice that the helper has finished, if any.
    fn collect(&mut self, client: &Client, output: &mut Buffer, now: Instant) {
        let finished = self.slice.as_ref().and_then(|slice| slice.try_recv().ok());
        let Some((reader, slice)) = finished else { return };
        let is_stale = !self.knows(client);
        let reader = self.reader.insert(reader);
        self.slice = None;
        if is_stale {
            return reader.forget_slices();
        }
        (self.cursor, self.effects, self.loss) = (slice.end.cursor, slice.end.effects, slice.loss);
        self.hold.iter().for_each(|hold| hold.move_to(self.cursor.sequence));
        if !slice.frames.is_empty() {
            output.tail().extend_from_slice(&slice.frames);
            (self.told.1, self.awaits_cursor) = (now, true);
        }
    }

    /// Sends the cursor when the stream has gone quiet after an event, and else now and then.
    fn tell_cursor(&mut self, durable: u64, client: &Client, output: &mut Buffer, now: Instant) {
        let (sequence, (told, told_at)) = (self.cursor.sequence, self.told);
        let has_gone_quiet = self.awaits_cursor && sequence >= durable;
        let is_due = has_gone_quiet || sequence > told && now - told_at >= CURSOR_INTERVAL;
        // The frame tells the client that the record of its last event is complete.
        if is_due && self.effects == 0 {
            write_notice("cursor", &self.cursor.to_string(), client, output);
            (self.told, self.awaits_cursor) = ((sequence, now), false);
        }
    }

    fn read_on(&mut self, durable: u64, client: &Client, helper: &Background) {
        let from = Place { cursor: self.cursor, effects: self.effects };
        let Some(mut reader) = self.reader.take_if(|_| from.cursor.sequence < durable) else {
            return;
        };
        if !self.knows(client) {
            self.known_as = (client.user.clone(), client.protocol);
            let user = client.user.as_deref().filter(|_| client.is_checked()).cloned();
            reader.change_view(client.protocol, user);
        }
        let (done, slice) = mpsc::sync_channel(1);
        self.slice = Some(slice);
        helper.run(move || {
            let slice = reader.read(from, durable);
            // Nobody is left to take it if the client has gone.
            let _ = done.send((reader, slice));
        });
    }
}

fn write_notice(name: &str, text: &str, client: &Client, output: &mut Buffer) {
    let mut frame = Reply::new(output.tail(), client.protocol);
    frame.push(2);
    frame.bulk(name);
    frame.bulk(text);
}
