//! Runs Lua for a client, and the commands that it calls.
//!
//! Invariant: a script that is stopped leaves nothing behind. One that fails keeps its earlier writes.

use ruvio_shared::board::Counter;
use ruvio_shared::resp::Protocol;
use ruvio_shared::slot::{hash_slot, owner};

use crate::commands::budget::OUT_OF_MEMORY;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Modes, Occasion, Shard, table};
use crate::scripting::{Failure, Host, Job, ScriptFlags, Stop, expect_slow_work};
use crate::store::memory;

/// How much a script may add to the shard's memory. Until it ends, nothing that it has replaced is
/// freed and nothing that it has published is sent, and the log's limit sees neither.
const MAX_GROWTH_BYTES: usize = 512 << 20;

/// What a script may do to the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::commands) enum Access {
    Any,
    Reads,
}

/// The keys and the other arguments, from `numkeys` and what follows it.
#[inline]
pub(in crate::commands) fn split_keys(mut args: Args<'_>) -> Result<[&[&[u8]]; 2], CommandError> {
    let count = usize::try_from(args.integer()?)
        .map_err(|_| CommandError::new("ERR Number of keys can't be negative"))?;
    let parts = args.rest().split_at_checked(count);
    parts.map(Into::into).ok_or(CommandError::TOO_FEW_KEYS)
}

impl Context<'_> {
    /// Runs `job` as part of the running group. `flags` is `None` for a script without a shebang.
    #[inline]
    pub(in crate::commands) fn run_lua(
        &mut self,
        job: &Job,
        flags: Option<ScriptFlags>,
        access: Access,
        reply: &mut Reply,
    ) -> Outcome {
        let Context { shard, client } = self;
        let access = flags.map_or(Ok(access), |flags| shard.admit_script(flags, access))?;
        let (engine, limits) = (shard.scripts.engine(), shard.settings().into());
        let (savepoint, outer) = (shard.keyspace.savepoint(), (client.database, client.protocol));
        let shown = shard.monitors.mark();
        client.modes.insert(Modes::SCRIPTING);
        let (start, max_used_bytes) = (reply.position(), memory::used_bytes() + MAX_GROWTH_BYTES);
        let lacks_memory = flags.is_none() && shard.budget.is_exceeded;
        let mut host = ScriptHost {
            shard,
            client,
            access,
            max_used_bytes,
            lacks_memory,
            last_error: None,
            returns_error: false,
            refusal: None,
        };
        let outcome = engine.run(job, &limits, &mut host, reply);
        let ScriptHost { last_error, returns_error, refusal, .. } = host;
        client.modes.remove(Modes::SCRIPTING);
        (client.database, client.protocol) = outer;
        shard.scripts.has_replied_error = returns_error && outcome.is_ok();
        outcome.or_else(|failure| match failure {
            // A command's error has been counted, so it is passed on as a reply like any other.
            Failure::Error(text) if last_error.is_some_and(|last| text.starts_with(&last)) => {
                reply.buffer().truncate(start);
                reply.error(&text);
                shard.scripts.has_replied_error = true;
                Ok(())
            }
            Failure::Error(text) => Err(CommandError::joining(&[&text])),
            Failure::Stopped(stop) => {
                shard.keyspace.return_to(savepoint);
                shard.monitors.take_back(shown);
                let stopped = || format!("ERR script stopped and undone: it {stop}").into();
                Err(refusal.unwrap_or_else(stopped))
            }
        })
    }
}

impl Shard {
    /// The access of a script with `flags`, if it may run at all.
    fn admit_script(&self, flags: ScriptFlags, access: Access) -> Result<Access, CommandError> {
        if flags.contains(ScriptFlags::NO_CLUSTER) && self.is_cluster() {
            Err(CommandError::new("ERR Can not run script on cluster, 'no-cluster' flag is set."))
        } else if flags.contains(ScriptFlags::NO_WRITES) {
            Ok(Access::Reads)
        } else if self.settings().is_replica() {
            Err(CommandError::new(
                "READONLY Can not run script with write flag on readonly replica",
            ))
        } else if access == Access::Reads {
            Err(CommandError::new(
                "ERR Can not execute a script with write flag using *_ro command.",
            ))
        } else if self.budget.is_exceeded && flags.needs_memory() {
            Err(OUT_OF_MEMORY)
        } else {
            Ok(Access::Any)
        }
    }
}

struct ScriptHost<'a> {
    shard: &'a mut Shard,
    client: &'a mut Client,
    access: Access,
    max_used_bytes: usize,
    /// Whether commands that need memory are refused. A script that has begun to write may finish.
    lacks_memory: bool,
    /// The text of the latest error that a command has given.
    last_error: Option<Vec<u8>>,
    /// Whether the script's result is an error or holds one.
    returns_error: bool,
    /// Why the log would take no more.
    refusal: Option<CommandError>,
}

enum Misfit {
    Unknown,
    Arity,
}

#[inline]
fn resolve(arguments: &[&[u8]]) -> Result<&'static Command, Misfit> {
    let mut command = table::find(arguments[0]).ok_or(Misfit::Unknown)?;
    if let ([_, ..], Some(name)) = (command.subcommands, arguments.get(1)) {
        command = command.subcommand(name).map_err(|_| Misfit::Unknown)?;
    }
    if command.accepts(arguments.len()) { Ok(command) } else { Err(Misfit::Arity) }
}

impl ScriptHost<'_> {
    #[inline]
    fn admit(&mut self, arguments: &[&[u8]]) -> Result<&'static Command, CommandError> {
        let command = resolve(arguments).map_err(|misfit| {
            CommandError::new(match misfit {
                Misfit::Unknown => "ERR Unknown Redis command called from script",
                Misfit::Arity => "ERR Wrong number of args calling Redis command from script",
            })
        })?;
        if command.flags.contains(NOSCRIPT) {
            return Err(CommandError::new("ERR This Redis command is not allowed from script"));
        }
        self.shard.authorize(self.client, command, arguments, Occasion::Script)?;
        if self.access == Access::Reads && command.has_effects() {
            return Err(CommandError::new(
                "ERR Write commands are not allowed from read-only scripts.",
            ));
        }
        command.check_nesting(self.shard.settings())?;
        self.check_keys(command, arguments)?;
        if self.lacks_memory && command.needs_memory() {
            return Err(OUT_OF_MEMORY);
        }
        Ok(command)
    }

    #[inline]
    fn run(
        &mut self,
        command: &Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        if !command.is_quick {
            expect_slow_work()?;
        }
        self.shard.row().add(Counter::Commands, 1);
        self.lacks_memory &= !command.flags.contains(WRITE);
        let room = self.shard.settings().requests.max_output_buffer_bytes;
        if let Err(refusal) = self.shard.run_nested(self.client, command, arguments, room, out) {
            self.refusal = Some(refusal);
            return Err(Stop::Log);
        }
        if memory::used_bytes() > self.max_used_bytes { Err(Stop::Growth) } else { Ok(()) }
    }

    /// Routing has seen only the keys that the script declares.
    #[inline]
    fn check_keys(&self, command: &Command, arguments: &[&[u8]]) -> Outcome {
        let (settings, here) = (self.shard.settings(), self.shard.start.shard);
        let is_long = |key: &[u8]| key.len() > settings.protocol.max_key_bytes;
        if arguments.iter().copied().any(is_long) && command.find_keys(arguments).any(is_long) {
            return Err(CommandError::KEY_TOO_LONG);
        }
        if self.shard.names_hot_key(command, arguments) {
            return Err(CommandError::new("ERR hot keys cannot be used inside a script"));
        }
        let is_foreign = |key: &&[u8]| owner(hash_slot(key), settings.shards) != here;
        if settings.shards > 1
            && let Some(key) = command.find_keys(arguments).find(is_foreign)
        {
            let before = "ERR Script attempted to access a non local key in a cluster node: '";
            let after =
                "' is another shard's; declare the script's keys and give them one hash tag";
            return Err(CommandError::quoting_name(before, key, after));
        }
        Ok(())
    }
}

impl Host for ScriptHost<'_> {
    fn call(
        &mut self,
        arguments: &[&[u8]],
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        self.client.protocol = protocol;
        let start = out.len();
        match self.admit(arguments) {
            Ok(command) => self.run(command, arguments, out)?,
            Err(error) => {
                table::named(arguments).inspect(|command| self.shard.count_rejection(command));
                self.shard.refuse(self.client, &error, out);
            }
        }
        if let [b'-', text @ .., b'\r', b'\n'] = &out[start..] {
            self.last_error = Some(text.to_vec());
        }
        Ok(())
    }

    fn note_error(&mut self, text: &[u8], is_counted: bool) {
        self.returns_error = true;
        if !is_counted {
            self.shard.count_error(text);
        }
    }

    fn permits(&self, arguments: &[&[u8]]) -> Result<bool, &'static str> {
        match resolve(arguments) {
            Ok(command) => Ok(self.client.may_run(command, arguments)),
            Err(Misfit::Unknown) => Err("ERR Invalid command passed to redis.acl_check_cmd()"),
            Err(Misfit::Arity) => Err("ERR Wrong number of args for redis.acl_check_cmd()"),
        }
    }
}
