//! SLOWLOG: the latest commands that took long. Each shard keeps those that it ran.
//!
//! Invariant: ids are unique in the whole server and grow with time, so they order all shards' logs.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use ruvio_shared::board::Counter;

use crate::clock;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Flag, Shard};

const MAX_ARGUMENTS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 128;
const SHOWN_BY_DEFAULT: u32 = 10;
const BAD_COUNT: CommandError =
    CommandError::new("ERR count should be greater than or equal to -1");

/// The latest comes first.
#[derive(Default)]
pub(in crate::commands) struct SlowLog(VecDeque<Entry>);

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
        let (earlier, settings) = (self.board.total(Counter::SlowCommands), self.settings());
        self.row().add(Counter::SlowCommands, 1);
        let entry = Entry {
            id: earlier * u64::from(settings.partitions()) + u64::from(self.start.shard),
            unix_seconds: clock::since_epoch().as_secs(),
            spent,
            arguments: abridge(command, arguments),
            address: client.addresses.map(|(peer, _)| peer).or(client.remote_address),
            client_name: shorten(client.name.as_bytes()),
        };
        self.slow_log.0.push_front(entry);
        self.slow_log.0.truncate(self.start.settings.slowlog_max_len);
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
    let entries = shard.slow_log.0.iter().take(count as usize);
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
    reply.count(context.shard.slow_log.0.len());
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
