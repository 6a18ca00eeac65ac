//! Puts a session's replies and pushes where they belong.
//!
//! Invariant: nothing overtakes a reply that is awaited. While there is one, this shard's replies
//! stand in a lane like those of any other.

use super::Session;
use super::lanes::{Content, Source, frames, write_framed, write_unasked};
use crate::commands::{Client, Command, CommandError, Modes, Shard};

impl Session {
    /// Moves the replies that have come since its last turn to the output.
    #[inline]
    pub(super) fn collect_replies(&mut self, shard: &mut Shard) {
        if let Some(answer) = self.answer.take() {
            self.client.is_parked = false;
            self.reply(shard, |_, _, out| out.extend_from_slice(&answer));
        }
        self.collect_pushes(shard);
        self.client.closing |= self.lanes.drain(&mut self.output).is_break();
        if std::mem::take(&mut self.lanes.has_passed_pushes) {
            let invalidations = std::mem::take(&mut self.lanes.invalidations);
            self.pass_invalidations(&invalidations, shard);
            self.check_backlog(shard);
        }
        if self.lanes.is_empty() {
            (self.waits_on, self.awaits_hot_partition) = (None, false);
        }
    }

    /// Puts what has been pushed to the client behind the replies that this shard has given it.
    #[inline]
    pub(super) fn collect_pushes(&mut self, shard: &mut Shard) {
        if shard.mail.has_pushes(self.client.id) {
            self.take_pushes(shard);
        }
    }

    fn take_pushes(&mut self, shard: &mut Shard) {
        let id = self.client.id;
        // An answer that is still on its way may be what they outdate.
        if self.client.is_parked && shard.blocked.answers.iter().any(|(client, _)| *client == id) {
            return;
        }
        let Some(mut pushes) = shard.mail.take_pushes(id) else { return };
        if self.is_stand_in || self.awaits_replies() {
            let out = match self.is_stand_in {
                true => self.output.tail(),
                false => self.lanes.lane(shard.start.shard).replies.tail(),
            };
            write_unasked(out, Content::Pushes, pushes.frames.unread());
            write_unasked(out, Content::Invalidations, &pushes.invalidations);
            pushes.frames.clear();
        } else {
            self.output.append(pushes.frames);
            self.pass_invalidations(&pushes.invalidations, shard);
        }
        if !self.is_stand_in {
            self.check_backlog(shard);
        }
    }

    /// Cuts off a client that has left too much unread. Requests can be paused; pushes cannot.
    pub(super) fn check_backlog(&mut self, shard: &Shard) {
        let backlog = self.output.len() + self.lanes.held_bytes(shard.start.shard);
        self.is_cut_off |= backlog > shard.settings().requests.max_output_buffer_bytes;
    }

    /// Ends the conversation with an error.
    pub(crate) fn dismiss(&mut self, error: &CommandError, shard: &mut Shard) {
        if !std::mem::replace(&mut self.client.closing, true) {
            self.client.modes.remove(Modes::SKIPS_THIS);
            self.refuse(error, shard);
        }
    }

    /// Replaces the replies beyond `settled_bytes` of output, whose promise cannot be kept.
    /// A client's own session cannot tell those replies apart, so it ends after the first error.
    pub(crate) fn retract(
        &mut self,
        settled_bytes: usize,
        error: &CommandError,
        shard: &mut Shard,
    ) {
        let retracted = self.output.split_off(settled_bytes);
        if self.is_stand_in {
            for (bytes, content) in frames(&retracted) {
                match content {
                    Content::Reply => self.refuse(error, shard),
                    Content::Pushes => {}
                    Content::Invalidations => write_unasked(self.output.tail(), content, bytes),
                }
            }
        } else {
            self.lanes.abandon();
            self.client.closing = false;
            self.dismiss(error, shard);
        }
    }

    #[cold]
    pub(super) fn refuse_command(
        &mut self,
        command: &Command,
        error: &CommandError,
        shard: &mut Shard,
    ) {
        shard.count_rejection(command);
        self.refuse(error, shard);
    }

    pub(super) fn refuse(&mut self, error: &CommandError, shard: &mut Shard) {
        self.reply(shard, |shard, client, out| shard.reject(client, error, out));
    }

    /// Has `write` append one reply wherever this session's next reply belongs.
    pub(super) fn reply(
        &mut self,
        shard: &mut Shard,
        write: impl FnOnce(&mut Shard, &mut Client, &mut Vec<u8>),
    ) {
        self.reply_if(shard, |shard, client, out| {
            write(shard, client, out);
            true
        });
    }

    /// The same, but the reply is dropped unless `write` returns true and the client wants it.
    #[inline(always)]
    pub(super) fn reply_if(
        &mut self,
        shard: &mut Shard,
        write: impl FnOnce(&mut Shard, &mut Client, &mut Vec<u8>) -> bool,
    ) {
        let (here, is_queued) = (shard.start.shard, self.awaits_replies());
        let out = if is_queued { self.lanes.lane(here).replies.tail() } else { self.output.tail() };
        let (start, write) = (out.len(), |out: &mut _| write(shard, &mut self.client, out));
        let is_kept =
            if is_queued || self.is_stand_in { write_framed(out, write) } else { write(out) };
        if !is_kept || self.client.modes.intersects(Modes::MUTED) {
            out.truncate(start);
        } else if is_queued {
            self.lanes.expect(Source::Shard(here), 0);
        }
    }
}
