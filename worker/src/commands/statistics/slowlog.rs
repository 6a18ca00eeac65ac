//! SLOWLOG: the latest commands that took long. Each shard keeps those that it ran.
//!
//! Invariant: ids are unique in the whole server and grow with time, so they order all shards' logs.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ruvio_shared::board::Counter;

use crate::clock;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Flag, Shard};

const MAX_ARGUMENTS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 128;
const SHOWN_BY_DEFAULT: u32 = 10;
const BAD_COUNT: CommandError =
    CommandError::new("ERR count should be greater than or equal to -1");

/// Stands for the command in the entry of a whole turn.
const PIPELINE: &[u8] = b"(pipeline)";

#[derive(Default)]
pub(in crate::commands) struct SlowLog {
    /// The latest comes first.
    entries: VecDeque<Entry>,
    /// When a command was last logged by itself.
    blamed_at: Option<Instant>,
}

struct Entry {
    id: u64,
    unix_seconds: u64,
    spent: Duration,
    arguments: Vec<Vec<u8>>,
    address: Option<SocketAddr>,
    client_name: Vec<u8>,
}

impl Entry {
    fn show(&self, reply: &mut Reply) {
        reply.array(6);
        reply.integer(self.id.cast_signed());
        reply.integer(self.unix_seconds.cast_signed());
        reply.integer(self.spent.as_micros() as i64);
        reply.bulks(self.arguments.iter());
        reply.bulk(self.address.map(|address| address.to_string()).unwrap_or_default());
        reply.bulk(&self.client_name);
    }
}

impl Shard {
    #[cold]
    pub(super) fn log_slow(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
        spent: Duration,
    ) {
        if command.flags.contains(Flag::SKIP_SLOWLOG) {
            return;
        }
        self.slow_log.blamed_at = Some(Instant::now());
        self.add_slow_entry(client, abridge(command, arguments), spent);
    }

    /// Logs a slow turn that has just ended as how often it called each of its `commands`, unless one
    /// of them is known to be the cause.
    #[cold]
    pub(crate) fn log_slow_pipeline<'a>(
        &mut self,
        client: &Client,
        commands: impl Iterator<Item = &'a Command>,
        spent: Duration,
    ) {
        let mut calls = BTreeMap::new();
        commands.for_each(|command| *calls.entry(command.name).or_insert(0) += 1);
        if calls.is_empty() || self.slow_log.blamed_at.is_some_and(|at| at.elapsed() < spent) {
            return;
        }
        let counts = calls.iter().map(|(name, count)| format!("{name}={count}").into_bytes());
        let arguments = [PIPELINE.to_vec()].into_iter().chain(counts).take(MAX_ARGUMENTS).collect();
        self.add_slow_entry(client, arguments, spent);
    }

    fn add_slow_entry(&mut self, client: &Client, arguments: Vec<Vec<u8>>, spent: Duration) {
        let (earlier, settings) = (self.board.total(Counter::SlowCommands), self.settings());
        self.row().add(Counter::SlowCommands, 1);
        let entry = Entry {
            id: earlier * u64::from(settings.partitions()) + u64::from(self.start.shard),
            unix_seconds: clock::since_epoch().as_secs(),
            spent,
            arguments,
            address: client.addresses.map(|(peer, _)| peer).or(client.remote_address),
            client_name: shorten(client.name.as_bytes()),
        };
        self.slow_log.entries.push_front(entry);
        self.slow_log.entries.truncate(self.start.settings.slowlog_max_len);
    }
}

fn abridge(command: &Command, arguments: &[&[u8]]) -> Vec<Vec<u8>> {
    let kept = if arguments.len() > MAX_ARGUMENTS { MAX_ARGUMENTS - 1 } else { arguments.len() };
    let more = arguments.len() - kept;
    let note = (more > 0).then(|| format!("... ({more} more arguments)").into_bytes());
    command.redact(arguments).take(kept).map(shorten).chain(note).collect()
}

fn shorten(text: &[u8]) -> Vec<u8> {
    match text.len().saturating_sub(MAX_ARGUMENT_BYTES) {
        0 => text.to_vec(),
        more => {
            [&text[..MAX_ARGUMENT_BYTES], format!("... ({more} more bytes)").as_bytes()].concat()
        }
    }
}

pub(super) fn get(
    Context { shard, .. }: &mut Context,
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    let count = match args.rest() {
        [] => SHOWN_BY_DEFAULT,
        [_] => match args.integer() {
            Ok(count @ -1..) => count.try_into().unwrap_or(u32::MAX),
            _ => return Err(BAD_COUNT),
        },
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    let entries = shard.slow_log.entries.iter().take(count as usize);
    if shard.settings().shards == 1 {
        reply.array(entries.len());
        entries.for_each(|entry| entry.show(reply));
    } else {
        // This is the form that `Merge::Newest` takes.
        reply.integer(count);
        entries.for_each(|entry| reply.bulk_from(|reply| entry.show(reply)));
    }
    Ok(())
}

pub(super) fn len(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.count(context.shard.slow_log.entries.len());
    Ok(())
}

pub(super) fn reset(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    context.shard.slow_log = SlowLog::default();
    reply.ok();
    Ok(())
}

pub(super) fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("slowlog", reply);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::table;
    use crate::commands::transcript::Player;

    #[test]
    fn a_slow_pipeline_is_logged_unless_one_of_its_commands_was() {
        let Player { mut shard, client, .. } = Player::new(Default::default());
        let row = |name| table::all().map(|(_, it)| it).find(|it| it.name == name).unwrap();
        let (commands, spent) = (["set", "get", "set"].map(row), Duration::from_secs(3600));
        shard.log_slow_pipeline(&client, commands.into_iter(), spent);
        shard.log_slow(&client, row("get"), &[b"GET", b"k"], spent);
        shard.log_slow_pipeline(&client, commands.into_iter(), spent);
        let logged = shard.slow_log.entries.iter().map(|entry| entry.arguments.join(&b' '));
        assert_eq!(Vec::from_iter(logged), [&b"GET k"[..], b"(pipeline) get=1 set=2"]);
    }
}
