//! Inline commands, a line each. Every reply must be whole, a failed write must change nothing, and
//! a write must be undone by undo. In the end the log, a checkpoint, a replica and an RDB file must
//! each give the same data.
//!
//! | Line | Does |
//! | --- | --- |
//! | `@advance 5` | Moves the clock by so many milliseconds |
//! | `@client` | Lets the other client speak |
//! | `@save` | Begins the checkpoint, which goes on a little after each line |
//! | `@defragment` | Makes a pass over all the data |
//! | `@repeat 5 ...` | Runs the rest of the line so often, with the count in place of each `%` |
//!
//! A word that begins with `^` stands for a hundred copies of its rest.

use ruvio_shared::resp::{parse_integer, split_words};

use super::rig::{Rig, borrowed};
use super::{Target, grammar, rdb};
use crate::commands::{Flag, audit, table};
use crate::keyspace::{Keyspace, Pass, Reach};
use crate::store::Effort;

const MAX_REPEATS: usize = 1200;

pub static COMMANDS: Target = Target { body, seeds: grammar::scripts, mutation: grammar::mutate };

/// What has been stored of a run.
pub(super) struct Run {
    pub(super) rig: Rig,
    replica: Keyspace,
    pub(super) records: Vec<u8>,
    /// How much of the records the checkpoint covers, once it has begun.
    saved_bytes: Option<usize>,
    repeats_left: usize,
}

fn body(script: &[u8]) {
    let mut run = Run::of(script);
    let saved_bytes = run.begin_checkpoint();
    let keyspace = &mut run.rig.shard.keyspace;
    while !keyspace.walk_snapshot(1000, usize::MAX) {}
    // PFCOUNT leaves its count in a string and tells nobody.
    let has_hints = script.windows(7).any(|word| word.eq_ignore_ascii_case(b"pfcount"));
    let stored = |mut lines: Vec<String>| {
        lines.retain(|line| !(has_hints && line.contains(" string ")));
        lines
    };
    let (data, image) = (stored(keyspace.describe()), &keyspace.snapshot.image);
    assert_eq!(stored(audit::recover(keyspace, &[], &run.records)), data, "the log differs");
    let later = &run.records[saved_bytes..];
    assert_eq!(stored(audit::recover(keyspace, image, later)), data, "the checkpoint differs");
    assert_eq!(stored(run.replica.describe()), data, "the replica differs");
    rdb::check_export(&mut run.rig);
}

impl Run {
    pub(super) fn of(script: &[u8]) -> Self {
        let mut rig = Rig::new();
        rig.shard.keyspace.journal.is_kept = true;
        let mut replica = rig.twin();
        replica.start_over(1);
        let mut run = Self {
            rig,
            replica,
            records: Vec::new(),
            saved_bytes: None,
            repeats_left: MAX_REPEATS,
        };
        for words in script.split(|&byte| byte == b'\n').filter_map(split_words) {
            let words = Vec::from_iter(words.into_iter().map(|word| match &word[..] {
                [b'^', rest @ ..] => rest.repeat(100),
                _ => word,
            }));
            run.play(&borrowed(&words));
            run.store();
        }
        run
    }

    fn play(&mut self, words: &[&[u8]]) {
        let number = |word| parse_integer(word).map_or(0, |number| number as usize % (1 << 28));
        let keyspace = &mut self.rig.shard.keyspace;
        match *words {
            [] => {}
            [b"@advance", span] => {
                keyspace.advance(keyspace.now() + number(span) as u64);
                self.rig.settle();
            }
            [b"@client"] => self.rig.sessions.reverse(),
            [b"@save"] => _ = self.begin_checkpoint(),
            [b"@defragment"] => {
                let mut pass = Pass::new(Reach::Members);
                while pass.step(keyspace, &mut Effort::default()) {}
            }
            [b"@repeat", count, ref request @ ..] => self.repeat(number(count), request),
            _ => self.call(words),
        }
    }

    fn repeat(&mut self, count: usize, request: &[&[u8]]) {
        // A long request costs as much as several short ones.
        let cost = 1 + request.iter().map(|word| word.len()).sum::<usize>() / 64;
        let count = count.min(self.repeats_left / cost);
        self.repeats_left -= count * cost;
        for round in 0..count {
            let numbered = request.iter().map(|word| {
                Vec::from_iter(word.split(|&byte| byte == b'%')).join(round.to_string().as_bytes())
            });
            self.rig.call(&borrowed(&Vec::from_iter(numbered)));
        }
    }

    fn call(&mut self, request: &[&[u8]]) {
        let command = table::resolve(request).ok().filter(|it| it.flags.contains(Flag::WRITE));
        let Some(command) = command else { return drop(self.rig.call(request)) };
        let Rig { shard, sessions: [speaker, _], .. } = &mut self.rig;
        let before = shard.keyspace.describe();
        shard.audit_undo(&mut speaker.client, command, request, &before);
        let reply = self.rig.call(request);
        // As in Redis, PFADD keeps what it has added before it meets damage.
        if reply.starts_with(b"-") && !reply.starts_with(b"-INVALIDOBJ") {
            assert_eq!(self.rig.shard.keyspace.describe(), before, "{} fails late", command.name);
        }
    }

    fn begin_checkpoint(&mut self) -> usize {
        *self.saved_bytes.get_or_insert_with(|| {
            self.rig.shard.keyspace.begin_snapshot();
            self.records.len()
        })
    }

    fn store(&mut self) {
        let keyspace = &mut self.rig.shard.keyspace;
        let records = keyspace.journal.records();
        self.replica.follow_records(records, 0).expect("a replica takes what was logged");
        self.replica.advance(keyspace.now());
        self.replica.follow_time(keyspace.now());
        self.replica.sweep(4);
        self.records.extend_from_slice(records);
        keyspace.journal.consume(records.len());
        keyspace.walk_snapshot(1, usize::MAX);
    }
}
