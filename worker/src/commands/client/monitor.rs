//! MONITOR. The shard that runs a command writes its line, and sends it to each shard with monitors.
//!
//! Invariant: lines are posted between groups of edits, so they wait for the log as replies do, and
//! those of calls that are undone can be taken back.

use std::io::Write;

use ruvio_shared::slot::ShardId;

use crate::clock;
use crate::commands::mail::News;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Flag, Modes, Scope, Shard};

#[rustfmt::skip]
pub(in crate::commands) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    server_row("monitor", 1, &[ADMIN, NOSCRIPT, LOADING, STALE], monitor).doc("", "Streams every command that the server runs."),
]};

#[derive(Default)]
pub(crate) struct Monitors {
    /// Those that are connected to this shard.
    clients: Vec<u64>,
    /// The shards that have any.
    shards: Vec<ShardId>,
    /// What has not been posted yet.
    lines: Vec<u8>,
}

impl Monitors {
    /// Whether the server has any.
    #[inline]
    pub(crate) fn are_present(&self) -> bool {
        !self.shards.is_empty()
    }

    /// This moment of the running group, for [`Self::take_back`].
    #[inline]
    pub(in crate::commands) fn mark(&self) -> usize {
        self.lines.len()
    }

    /// Drops the lines since `mark`, whose commands have been undone.
    pub(in crate::commands) fn take_back(&mut self, mark: usize) {
        self.lines.truncate(mark);
    }
}

fn monitor(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    if shard.is_nested {
        return Err(CommandError::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // Redis does not answer a second MONITOR.
    if !client.modes.contains(Modes::MONITORING) {
        shard.post_monitor_lines();
        client.modes.insert(Modes::MONITORING);
        shard.monitors.clients.push(client.id);
        shard.publish_monitors();
        reply.ok();
    }
    Ok(())
}

impl Shard {
    pub(in crate::commands) fn stop_monitoring(&mut self, client: &Client) {
        if client.modes.contains(Modes::MONITORING) {
            self.monitors.clients.retain(|&id| id != client.id);
            self.publish_monitors();
        }
    }

    fn publish_monitors(&mut self) {
        self.board.set_has_monitors(self.start.shard, !self.monitors.clients.is_empty());
        self.follow_orders();
    }

    pub(super) fn review_monitors(&mut self) {
        self.monitors.shards.clear();
        self.monitors.shards.extend(self.board.monitored_from());
    }

    /// A monitor may not touch the data. Redis takes it for a replica, and says so.
    pub(crate) fn check_monitor(&mut self, command: &Command, arguments: &[&[u8]]) -> Outcome {
        if command.flags.contains(Flag::READONLY) || self.counts_as_write(command, arguments) {
            return Err(CommandError::new("ERR Replica can't interact with the keyspace"));
        }
        Ok(())
    }

    /// Calls `command` and shows it to the monitors: a script before its commands, EXEC after them.
    #[cold]
    pub(in crate::commands) fn call_monitored(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        reply: &mut Reply,
    ) -> Attempt {
        // Only scripts have this flag, which in Redis means that they show themselves.
        if command.flags.contains(Flag::SKIP_MONITOR) {
            self.show(client, command, arguments);
            let shown = self.monitors.mark();
            let attempt = self.call(client, command, arguments, reply);
            // Its reads may have overfilled the record with expired keys, which undoes it after all.
            if self.keyspace.is_undo_armed() && self.check_record().is_err() {
                self.monitors.take_back(shown);
            }
            return attempt;
        }
        let attempt = self.call(client, command, arguments, reply);
        // A waiting command was shown when it first ran.
        if !client.is_parked && !self.is_copy(client, command) {
            self.show(client, command, arguments);
        }
        attempt
    }

    /// Whether this is a copy of what the client's own shard has run.
    pub(in crate::commands) fn is_copy(&self, client: &Client, command: &Command) -> bool {
        let is_repeated = || {
            matches!(command.name, "multi" | "unwatch")
                || command.merge(self.settings().port_mode).is_some()
                || self.hot.is_keeper && matches!(command.scope, Scope::Everywhere(_))
        };
        client.remote_address.is_some() && !self.is_nested && is_repeated()
    }

    pub(in crate::commands) fn show(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) {
        // More than this cuts off every monitor, so the rest need not be written.
        let max_bytes = self.settings().requests.max_output_buffer_bytes;
        let lines = &mut self.monitors.lines;
        if command.flags.contains(Flag::ADMIN) || !command.is_served() || lines.len() > max_bytes {
            return;
        }
        let (time, database) = (clock::since_epoch(), client.database);
        let address = client.addresses.map(|(peer, _)| peer).or(client.remote_address);
        let source: &dyn std::fmt::Display = match &address {
            Some(address) if !client.modes.contains(Modes::SCRIPTING) => address,
            _ => &"lua",
        };
        write!(lines, "+{}.{:06} [{database} {source}]", time.as_secs(), time.subsec_micros())
            .expect("a vector takes any bytes");
        for argument in command.redact(arguments) {
            let room = max_bytes.saturating_sub(lines.len());
            quote(&argument[..argument.len().min(room)], lines);
        }
        lines.extend_from_slice(b"\r\n");
    }

    #[inline]
    pub(crate) fn post_monitor_lines(&mut self) {
        if self.monitors.lines.is_empty() {
            return;
        }
        let lines = std::mem::take(&mut self.monitors.lines);
        for shard in self.monitors.shards.clone() {
            if shard == self.start.shard {
                self.feed_monitors(&lines);
            } else {
                self.tell(Some(shard), News::Commands { lines: &lines });
            }
        }
    }

    pub(in crate::commands) fn feed_monitors(&mut self, lines: &[u8]) {
        self.monitors.clients.iter().for_each(|&client| self.mail.push(client, lines));
    }
}

/// Appends a space and `argument`, written so that redis-cli would read it back.
fn quote(argument: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b" \"");
    for &byte in argument {
        match byte {
            b'\'' => out.push(byte),
            0x07 => out.extend_from_slice(br"\a"),
            0x08 => out.extend_from_slice(br"\b"),
            _ => out.extend(byte.escape_ascii()),
        }
    }
    out.push(b'"');
}
