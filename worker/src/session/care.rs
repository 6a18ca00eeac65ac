//! The long way to serve a request: during a pause, for a monitor or a client that wants no replies,
//! and for a command that sees connections. All of it happens before the request is forwarded.

use std::collections::BTreeSet;

use ruvio_shared::resp::{Limits, parse_request};

use super::{Request, Session, Turn};
use crate::commands::{Command, Flag, Modes, Roster, Shard, Sight, Vitals};

/// What a session keeps for the roster.
#[derive(Default)]
pub(crate) struct Sightings {
    /// What its next request needs to see. The event loop draws up `roster` before its next turn.
    pub(crate) wanted: Option<Sight>,
    pub(crate) roster: Option<Box<Roster>>,
    pub(super) last_command: Option<&'static Command>,
    keys_watched_elsewhere: BTreeSet<Box<[u8]>>,
}

impl Session {
    #[inline(always)]
    pub(super) fn needs_care(&self, request: &Request, shard: &Shard) -> bool {
        self.client.modes.intersects(Modes::MUTED | Modes::MONITORING | Modes::QUEUED_SIGHT)
            || shard.pause.is_on()
            || request.command.is_some_and(|command| command.sees.is_some())
    }

    /// Does what `serve` does.
    #[cold]
    pub(super) fn serve_with_care(
        &mut self,
        request: &Request,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        let roster = self.sightings.roster.take();
        self.sightings.wanted = None;
        if self.awaits_replies() && self.must_wait(request, turn.shard) {
            return false;
        }
        // What will be refused waits for nothing, and is shown nothing.
        if let Some(command) = request.command
            && self.client.may_run(command, arguments)
        {
            if turn.shard.pauses(&self.client, command, arguments) {
                // As in Redis, the command of a client that has gone is never run.
                self.client.closing |= self.has_hung_up && !self.is_stand_in;
                return false;
            }
            if let Some(sight) = self.sight_for(command) {
                let Some(roster) = roster else {
                    self.sightings.wanted = Some(sight);
                    return false;
                };
                turn.shard.roster = *roster;
            }
        }
        let is_served = self.serve_muted(request, arguments, turn);
        turn.shard.roster = Roster::default();
        is_served
    }

    /// What `command` needs to see now. One that is queued leaves that to its EXEC.
    fn sight_for(&mut self, command: &Command) -> Option<Sight> {
        let modes = &mut self.client.modes;
        if !modes.contains(Modes::QUEUING) {
            modes.remove(Modes::QUEUED_SIGHT);
            return command.sees;
        }
        if command.sees.is_some() {
            modes.insert(Modes::QUEUED_SIGHT);
        }
        (modes.contains(Modes::QUEUED_SIGHT) && command.name == "exec")
            .then_some(Sight::Descriptions)
    }

    /// Serves a request, and drops its reply if CLIENT REPLY says so.
    fn serve_muted(&mut self, request: &Request, arguments: &[&[u8]], turn: &mut Turn) -> bool {
        let (modes, awaited) = (&mut self.client.modes, self.lanes.len());
        let before = *modes & Modes::MUTED;
        // A skip is ended only here, since the reply of a parked command comes late.
        modes.set(Modes::SKIPS_THIS, before.contains(Modes::SKIPS_NEXT));
        modes.remove(Modes::SKIPS_NEXT);
        // What SUBSCRIBE and its like answer counts as pushes.
        let confirms = |command: &Command| command.flags.contains(Flag::PUBSUB | Flag::NOSCRIPT);
        let lifted = if request.command.is_some_and(confirms) {
            *modes & Modes::MUTED
        } else {
            Modes::empty()
        };
        modes.remove(lifted);

        let is_served = if let Some(command) = request.command
            && self.client.modes.contains(Modes::MONITORING)
            && let Err(error) = turn.shard.check_monitor(command, arguments)
        {
            self.refuse_command(command, &error, turn.shard);
            true
        } else {
            self.serve(request, arguments, turn)
        };

        let modes = &mut self.client.modes;
        if modes.intersects(Modes::MUTED) && self.lanes.len() > awaited {
            self.lanes.mute_last();
        }
        *modes = if is_served { *modes | lifted } else { (*modes - Modes::MUTED) | before };
        is_served
    }

    /// Remembers the keys of a WATCH that is being forwarded, so that they can be counted here.
    pub(super) fn note_watched_keys(&mut self, request: &[u8]) {
        let (keys, mut words) = (&mut self.sightings.keys_watched_elsewhere, Vec::new());
        if self.watches_on.is_none() {
            keys.clear();
        }
        let (max_arguments, max_value_bytes, max_command_bytes) = [usize::MAX; 3].into();
        let limits = Limits { max_arguments, max_value_bytes, max_command_bytes };
        parse_request(request, &limits, |word| words.push(word)).expect("it was parsed before");
        keys.extend(words[1..].iter().map(|&key| key.into()));
    }

    /// Its vitals, without those of its socket.
    pub(crate) fn vitals(&self) -> Vitals {
        let Sightings { last_command, keys_watched_elsewhere, .. } = &self.sightings;
        Vitals {
            command: last_command.map(|command| command.name),
            is_blocked: self.may_be_blocked(),
            queued: self.client.transaction.as_ref().map(|queued| (queued.len(), queued.bytes())),
            keys_watched_elsewhere: self.watches_on.map_or(0, |_| keys_watched_elsewhere.len()),
            input_bytes: self.input.len(),
            input_capacity: self.input.capacity(),
            output_bytes: self.output.len(),
            output_capacity: self.output.capacity(),
            forwarded_bytes: self.lanes.request_bytes(),
            awaited_replies: self.lanes.len(),
            early_reply_bytes: self.lanes.reply_bytes(),
            ..Vitals::default()
        }
    }
}
