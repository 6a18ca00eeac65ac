//! RUVIO HOTKEYS and BIGKEYS.
//!
//! Invariant: a request is counted where its client is connected, and a big string where it is
//! stored. Each shard replies with its own part, ranked by the last figure of an entry.

use ruvio_shared::slot::{hash_slot, owner};

use super::help::help;
use super::prelude::*;
use super::{Client, Command, Flag, Shard};
use crate::key_stats::{BigStrings, BusyKeys};

/// How many of one request's keys are counted.
const MAX_SAMPLED_KEYS: usize = 64;
const IS_OFF: CommandError = CommandError::new("ERR key statistics are off; set key_stats to true");
/// They name keys, whatever their caller may read.
const FOR_ADMINS: &[Flag] = &[ADMIN, NOSCRIPT, LOADING, STALE];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("ruvio", &[
        server_row("ruvio|hotkeys", 2, FOR_ADMINS, hotkeys).scope(Scope::AlwaysEverywhere(Merge::Top(BusyKeys::MAX_KEYS)))
            .doc("", "Lists the keys that were asked for most in the last minutes, from a sample of the requests."),
        server_row("ruvio|bigkeys", 2, FOR_ADMINS, bigkeys).scope(Scope::AlwaysEverywhere(Merge::Top(BigStrings::MAX_KEYS)))
            .doc("", "Lists the keys that were last set to a string of 1 MiB or more."),
        row("ruvio|help", 2, &[LOADING, STALE], &[], ruvio_help).doc("", "Lists these subcommands."),
    ]).doc("subcommand", "Tells which keys stand out."),
]};

fn hotkeys(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let ranking = shard.busy_keys.as_mut().ok_or(IS_OFF)?.ranking(shard.keyspace.now());
    reply.array(ranking.len());
    for key in ranking {
        entry(&key.name, &[key.database as u64, key.owner.into(), key.requests], reply);
    }
    Ok(())
}

fn bigkeys(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let strings = shard.keyspace.big_strings.as_ref().ok_or(IS_OFF)?.iter();
    reply.array(strings.len());
    for key in strings {
        let owner = shard.start.shard.into();
        entry(&key.name, &[key.database as u64, owner, key.bytes as u64, key.stored_at], reply);
    }
    Ok(())
}

fn entry(name: &[u8], figures: &[u64], reply: &mut Reply) {
    reply.array(1 + figures.len());
    reply.bulk(name);
    figures.iter().for_each(|&figure| reply.integer(figure as i64));
}

fn ruvio_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("ruvio", reply);
    Ok(())
}

impl Shard {
    /// Comes after recovery, whose writes are not news.
    pub(crate) fn start_key_stats(&mut self) {
        if self.settings().key_stats {
            self.busy_keys = Some(BusyKeys::new(self.keyspace.now()));
            self.keyspace.big_strings = Some(BigStrings::default());
        }
    }

    /// Counts the keys of a request that has been sampled.
    #[cold]
    pub(crate) fn note_sample(&mut self, client: &Client, command: &Command, arguments: &[&[u8]]) {
        let Some(busy_keys) = &mut self.busy_keys else { return };
        // A channel is routed like a key, but is none.
        if command.flags.contains(Flag::PUBSUB) || !client.may_run(command, arguments) {
            return;
        }
        let shards = self.start.settings.shards;
        for key in command.find_keys(arguments).take(MAX_SAMPLED_KEYS) {
            let is_hot = !self.hot.patterns.is_empty() && self.hot.patterns.cover(key);
            let owner = if is_hot { shards } else { owner(hash_slot(key), shards) };
            busy_keys.note(client.database, key, owner, self.keyspace.now());
        }
    }
}
