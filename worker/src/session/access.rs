//! What users and their rights ask of a session.
//!
//! A stand-in acts as its client's user. That changes only while none of the client's requests is
//! out, since AUTH waits its turn, so the news of it needs no place among the requests.

use ruvio_shared::link::{Header, Kind};
use ruvio_shared::resp::{Limits, ProtocolError};

use super::{Outbox, Session, Turn};
use crate::commands::{Command, Modes, Occasion, Shard};

/// What a client may send before it has signed in: as in Redis, but for the bound on the whole.
const ANONYMOUS_LIMITS: Limits =
    Limits { max_arguments: 10, max_value_bytes: 16 << 10, max_command_bytes: 17 << 10 };
/// Such a client is served no further while it has left this much unread.
const ANONYMOUS_OUTPUT_BYTES: usize = 1 << 10;

impl Session {
    /// Whether its client has yet to sign in, and so may make us hold next to nothing.
    #[inline]
    pub(crate) fn is_anonymous(&self) -> bool {
        self.client.is_anonymous() && !self.is_stand_in
    }

    /// The `limits` on its requests, and how many may be parsed ahead in place of `count`. What
    /// follows an AUTH is parsed only after that has run.
    #[inline]
    pub(super) fn narrow_input(&self, limits: Limits, count: usize) -> (Limits, usize) {
        match self.is_anonymous() {
            true => (limits.min(ANONYMOUS_LIMITS), count.min(1)),
            false => (limits, count),
        }
    }

    #[inline]
    pub(super) fn narrow_output(&self, max_bytes: usize) -> usize {
        if self.is_anonymous() { max_bytes.min(ANONYMOUS_OUTPUT_BYTES) } else { max_bytes }
    }

    /// Names the limit that signing in would have lifted, if that is the cause of `error`.
    pub(super) fn explain(&self, error: ProtocolError) -> ProtocolError {
        match error {
            _ if !self.is_anonymous() => error,
            ProtocolError::TooManyArguments => ProtocolError::AnonymousCount,
            ProtocolError::ValueTooLong | ProtocolError::CommandTooLong => {
                ProtocolError::AnonymousLength
            }
            _ => error,
        }
    }

    /// Whether `command` is part of a transaction that a stand-in has been sent. No lane awaits a
    /// refusal of that, and EXEC checks what it runs.
    pub(super) fn is_exempt(&self, command: &Command) -> bool {
        self.is_stand_in && command.frames_transaction()
            || Self::is_unawaited(self.is_stand_in, self.client.modes, command)
    }

    /// Answers a request that its client may not make. False if it must wait.
    #[cold]
    pub(super) fn turn_down(
        &mut self,
        command: &Command,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        // The client may have the right by the time its turn comes.
        if self.waits_on.is_some() {
            return false;
        }
        let error = turn.shard.deny(&self.client, command, arguments, Occasion::Request);
        turn.shard.count_rejection(command);
        match command.name {
            "exec" => self.abort_exec(&error, turn),
            _ => self.refuse(&error, turn.shard),
        }
        true
    }

    /// Tells the client's stand-ins who it is now.
    #[cold]
    pub(super) fn share_user(&mut self, outboxes: &mut [Outbox]) {
        self.client.modes.remove(Modes::NEW_USER);
        let header = Header::new(Kind::User, self.client.id);
        for (shard, _) in self.lanes.used().filter(|(_, lane)| lane.is_introduced) {
            outboxes[usize::from(shard)].tell(header, self.client.user_name());
        }
    }

    /// Takes the payload of a `User` frame, as a stand-in.
    pub(crate) fn take_user(&mut self, name: &[u8], shard: &Shard) {
        self.acts_as = name.into();
        shard.act_as(&mut self.client, name);
    }

    /// Brings its client up to date with the users. False if its connection must be closed.
    pub(crate) fn renew_user(&mut self, shard: &mut Shard) -> bool {
        if self.is_stand_in {
            shard.act_as(&mut self.client, &self.acts_as);
        }
        self.is_stand_in || self.client.closing || shard.renew_user(&mut self.client)
    }
}
