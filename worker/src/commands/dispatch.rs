//! Runs one command for one client.

use ruvio_shared::resp::Reply;

use super::{
    Args, Attempt, Client, Command, CommandError, Context, Flag, Handler, Modes, Outcome, Shard,
    Wait,
};

pub(super) const REPLY_TOO_LONG: CommandError =
    CommandError::new("ERR reply is longer than max_output_buffer_bytes; ask for less at a time");

impl Shard {
    /// Runs `command`, which `table::resolve` found for `arguments`, and appends its reply to `out`.
    /// If it must wait, the client is parked instead.
    #[inline(always)]
    pub(crate) fn execute(
        &mut self,
        client: &mut Client,
        command: &'static Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        if self.budget.is_exceeded && self.refuse_for_memory(client, command, arguments, out) {
            return;
        }
        if client.modes.contains(Modes::QUEUING) && self.intercept(client, command, arguments, out)
        {
            return;
        }
        self.keyspace.sweep(self.start.settings.memory.active_expire_keys);
        let start = out.len();
        if let Some(wait) = self.run(client, command, arguments, out) {
            out.truncate(start);
            self.block(client, command, arguments, wait);
        }
        self.announce();
    }

    /// Answers a command that the client's modes keep from running, and says whether it did.
    fn intercept(
        &mut self,
        client: &mut Client,
        command: &'static Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> bool {
        let Some(transaction) = client.transaction.as_mut().filter(|_| !command.is_never_queued())
        else {
            return false;
        };
        match self
            .check_role(command)
            .and_then(|()| transaction.add(command, arguments, self.settings()))
        {
            Ok(()) => out.extend_from_slice(b"+QUEUED\r\n"),
            Err(error) => {
                self.count_rejection(command);
                self.reject(client, &error, out);
            }
        }
        true
    }

    /// Runs `command` as one group of edits.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> Option<Wait> {
        let (start, room) = (out.len(), self.start.settings.requests.max_output_buffer_bytes);
        let admitted =
            if command.flags.contains(Flag::WRITE) { self.admit(arguments) } else { Ok(()) };
        let attempt = match admitted {
            Ok(()) => self.attempt(client, command, arguments, room, out),
            Err(error) => {
                self.count_rejection(command);
                Err(error)
            }
        };
        let settled = self.settle();
        if settled.is_err() && matches!(attempt, Ok(None)) {
            self.count_failure(client, command);
        }
        settled.and(attempt).unwrap_or_else(|error| {
            out.truncate(start);
            self.fail(client, command, &error.completed(arguments), out);
            None
        })
    }

    /// Appends the error of `command` to `out`. That of a copy has been counted elsewhere.
    #[cold]
    fn fail(&self, client: &Client, command: &Command, error: &CommandError, out: &mut Vec<u8>) {
        if self.is_copy(client, command) {
            Reply::new(out, client.protocol).error(error.text());
        } else {
            self.refuse(client, error, out);
        }
    }

    /// Runs `command` as part of the running group, and appends its reply or its error to `out`. A
    /// read may reply `room` bytes at most, and nothing waits. If the group can write to a log, undo
    /// must be armed. An error means that the whole group is to be given up.
    #[inline]
    pub(super) fn run_nested(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        room: usize,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let (start, was_nested) = (out.len(), std::mem::replace(&mut self.is_nested, true));
        if let Err(error) = self.attempt(client, command, arguments, room, out) {
            out.truncate(start);
            self.refuse(client, &error.completed(arguments), out);
        }
        self.is_nested = was_nested;
        if command.may_write { self.check_record() } else { Ok(()) }
    }

    /// What is left in `out` after an error is to be dropped.
    #[inline(always)]
    fn attempt(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        room: usize,
        out: &mut Vec<u8>,
    ) -> Attempt {
        self.check_role(command).inspect_err(|_| self.count_rejection(command))?;
        self.keyspace.select(client.database);
        self.keyspace.touching = !client.no_touch;
        if client.modes.intersects(Modes::TRACKS_READS | Modes::NO_LOOP) {
            self.track(client, command, arguments);
        }
        // A write's reply may be the only copy of what it removed, so it is never cut.
        let max_bytes = if command.may_write { usize::MAX } else { room };
        let mut reply = Reply::bounded(out, client.protocol, max_bytes);
        self.keyspace.notices.command_event = command.event;
        let attempt =
            if !self.monitors.are_present() && self.count_untimed(client, command, arguments) {
                self.call(client, command, arguments, &mut reply)
            } else {
                self.call_measured(client, command, arguments, &mut reply)
            };
        client.commands += 1;
        self.keyspace.notices.list_misses();
        let error = match attempt {
            Ok(wait) if !reply.overflowed() => return Ok(wait),
            Ok(_) => REPLY_TOO_LONG,
            Err(error) => error,
        };
        self.count_failure(client, command);
        Err(error)
    }

    /// Refuses a request before it could run, which dooms a transaction that it was meant for.
    #[cold]
    pub(crate) fn reject(&self, client: &mut Client, error: &CommandError, out: &mut Vec<u8>) {
        client.transaction.iter_mut().for_each(|transaction| transaction.abort());
        self.refuse(client, error, out);
    }

    /// Appends an error reply to `out`.
    #[cold]
    pub(crate) fn refuse(&self, client: &Client, error: &CommandError, out: &mut Vec<u8>) {
        self.count_error(error.text());
        Reply::new(out, client.protocol).error(error.text());
    }

    #[inline(always)]
    pub(super) fn call(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        reply: &mut Reply,
    ) -> Attempt {
        let args = Args::new(&arguments[command.name_words.into()..]);
        match command.handler {
            Handler::Data(handler) => handler(&mut self.keyspace, args, reply).map(|()| None),
            Handler::Blocking(handler) => handler(&mut self.keyspace, args, reply),
            Handler::Server(handler) => {
                if !self.is_nested {
                    self.access.running = command.name;
                }
                let generation = self.users.generation();
                let outcome = handler(&mut Context { shard: self, client }, args, reply);
                self.follow_own_change(client, generation);
                outcome.map(|()| None)
            }
            Handler::Refused(advice) => {
                Err(format!("ERR Ruvio does not support {}: {advice}", command.title()).into())
            }
            Handler::Container => Err(CommandError::wrong_arity(command.name)),
        }
    }
}
