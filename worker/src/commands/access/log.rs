//! ACL LOG: the latest refusals, with repeats merged.
//!
//! A refusal is counted by the shard that makes it, and listed by the one that its client is
//! connected to. Shards that share a port all list it.

use std::collections::VecDeque;

use ruvio_shared::board::Counter;

use super::Occasion;
use crate::acl::Denial;
use crate::codec::{Coded, Decoder, Encode, coded};
use crate::commands::mail::News;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Modes, Shard, Vitals};
use crate::keyspace::UnixMs;

const MAX_ENTRIES: usize = 128;
/// A client chooses these texts, even before it has signed in.
const MAX_TEXT_BYTES: usize = 1024;
/// A refusal repeats one of this many latest entries, if that is no older than this.
const MERGED_ENTRIES: usize = 10;
const MERGED_MS: u64 = 60_000;
const SHOWN_BY_DEFAULT: usize = 10;

coded! {
    enum Report<'a> {
        /// `subject` has the values of [`SUBJECT_FIELDS`].
        1 => Refusal { subject: &'a [u8], client: &'a [u8] },
    }
}

/// What refusals must have in common to be merged.
const SUBJECT_FIELDS: [&str; 4] = ["reason", "context", "object", "username"];

#[derive(Default)]
pub(super) struct Log {
    /// The latest comes first.
    entries: VecDeque<Entry>,
    next_id: usize,
}

struct Entry {
    subject: Box<[u8]>,
    /// The last client to be refused, as CLIENT INFO describes it.
    client: Box<[u8]>,
    count: usize,
    id: usize,
    created: UnixMs,
    updated: UnixMs,
}

impl Log {
    fn add(&mut self, Report::Refusal { subject, client }: Report, now: UnixMs) {
        let repeated = self.entries.iter().take(MERGED_ENTRIES).position(|entry| {
            *entry.subject == *subject && now.saturating_sub(entry.updated) <= MERGED_MS
        });
        let (count, id, created) = match repeated.and_then(|index| self.entries.remove(index)) {
            Some(earlier) => (earlier.count + 1, earlier.id, earlier.created),
            None => {
                self.next_id += 1;
                (1, self.next_id - 1, now)
            }
        };
        let (subject, client) = (subject.into(), client.into());
        self.entries.push_front(Entry { subject, client, count, id, created, updated: now });
        self.entries.truncate(MAX_ENTRIES);
    }
}

impl Entry {
    fn show(&self, now: UnixMs, reply: &mut Reply) {
        reply.map(10);
        reply.field("count").count(self.count);
        let mut subject = Decoder(&self.subject);
        for name in SUBJECT_FIELDS {
            reply.field(name).bulk(subject.bytes().expect("a subject has all its fields"));
        }
        reply.field("age-seconds").double(now.saturating_sub(self.updated) as f64 / 1000.0);
        reply.field("client-info").bulk(&self.client);
        reply.field("entry-id").count(self.id);
        reply.field("timestamp-created").integer(self.created.cast_signed());
        reply.field("timestamp-last-updated").integer(self.updated.cast_signed());
    }
}

impl Shard {
    pub(super) fn log_denial(
        &mut self,
        client: &Client,
        command: &Command,
        denial: &Denial,
        occasion: Occasion,
    ) {
        let (counter, reason) = match denial {
            Denial::Command(_) => (Counter::DeniedCommands, "command"),
            Denial::Key(_) => (Counter::DeniedKeys, "key"),
            Denial::Channel(_) => (Counter::DeniedChannels, "channel"),
        };
        let (context, running) = match occasion {
            Occasion::Request if client.modes.contains(Modes::QUEUING) => ("multi", command.name),
            Occasion::Request => ("toplevel", command.name),
            Occasion::Exec => ("multi", self.access.running),
            Occasion::Script => ("lua", self.access.running),
        };
        self.row().add(counter, 1);
        let subject = [reason.as_bytes(), context.as_bytes(), denial.object(), client.user_name()];
        self.log_refusal(client, running, subject);
    }

    pub(super) fn log_wrong_password(&mut self, client: &Client, user: &[u8]) {
        let context = if self.is_nested { "multi" } else { "toplevel" };
        self.row().add(Counter::DeniedSignIns, 1);
        self.log_refusal(client, self.access.running, [b"auth", context.as_bytes(), b"AUTH", user]);
    }

    fn log_refusal(&mut self, client: &Client, running: &'static str, values: [&[u8]; 4]) {
        let mut subject = Vec::new();
        values.into_iter().for_each(|value| _ = subject.bytes(shortened(value)));
        let line = self.describe(client, &Vitals { command: Some(running), ..Vitals::default() });
        let mut report = Vec::new();
        Report::Refusal { subject: &subject, client: shortened(line.trim_end().as_bytes()) }
            .encode(&mut report);

        let news = News::Refusal { report: &report };
        if self.shares_port() {
            self.tell(None, news);
        } else if client.remote_address.is_some() {
            return self.tell(Some(self.home_of(client.id)), news);
        }
        self.list_refusal(&report);
    }

    pub(in crate::commands) fn list_refusal(&mut self, report: &[u8]) {
        let report = Report::decode(&mut Decoder(report)).expect("it comes from the same build");
        self.access.log.add(report, self.keyspace.now());
    }
}

fn shortened(text: &[u8]) -> &[u8] {
    &text[..text.len().min(MAX_TEXT_BYTES)]
}

pub(in crate::commands) fn log(
    context: &mut Context,
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    let (entries, now) = (&mut context.shard.access.log.entries, context.shard.keyspace.now());
    let count = match args.rest() {
        [] => SHOWN_BY_DEFAULT,
        [word] if word.eq_ignore_ascii_case(b"RESET") => {
            entries.clear();
            reply.ok();
            return Ok(());
        }
        [_] => args.integer()?.try_into().unwrap_or(0),
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    reply.array(count.min(entries.len()));
    entries.iter().take(count).for_each(|entry| entry.show(now, reply));
    Ok(())
}
