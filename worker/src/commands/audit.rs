//! Checks that a write keeps the keyspace's promises, whatever its type: the data can be saved, the
//! write can be undone, and the log leads from the one state to the next.

use ruvio_shared::board::Board;
use ruvio_shared::control::Start;
use ruvio_shared::resp::Reply;
use ruvio_shared::settings::Settings;

use super::{Client, Command, Handler, Shard};
use crate::keyspace::{Keyspace, save_entry, save_library};

/// The time at which a simulated shard begins.
pub(crate) const START_MS: u64 = 1_800_000_000_000;

impl Shard {
    /// The first shard of a server that has no other process, no file and no socket.
    pub(crate) fn simulated(settings: Settings) -> Self {
        let board = Board::simulated(settings.shards);
        let start = Start {
            shard: 0,
            settings,
            board: String::new(),
            users: Vec::new(),
            core: None,
            run_id: "0".repeat(40),
            hash_seed: 1,
            supervisor_pid: 0,
            executable: String::new(),
            config_file: String::new(),
            started_at_ms: START_MS,
            tls: None,
        };
        Self::new(start, board, START_MS)
    }

    /// Runs a command on the data and takes it back, which must leave what `before` describes.
    pub(crate) fn audit_undo(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        before: &[String],
    ) {
        if matches!(command.handler, Handler::Server(_)) {
            return;
        }
        let stats = std::mem::take(&mut self.keyspace.stats);
        self.keyspace.select(client.database);
        self.keyspace.arm_undo();
        _ = self.call(
            client,
            command,
            arguments,
            &mut Reply::new(&mut Vec::new(), client.protocol),
        );
        self.keyspace.roll_back();
        self.keyspace.stats = stats;
        assert_eq!(self.keyspace.describe(), before, "{} is not undone", command.name);
    }

    /// Does what [`Self::execute`] does, on a shard without storage.
    #[cfg(test)]
    pub(super) fn execute_audited(
        &mut self,
        client: &mut Client,
        command: &'static Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        if !command.may_write || self.storage.is_some() {
            return self.execute(client, command, arguments, out);
        }
        let (before, image) = (self.keyspace.describe(), image(&mut self.keyspace));
        assert_eq!(recover(&self.keyspace, &image, &[]), before, "a checkpoint loses something");

        self.audit_undo(client, command, arguments, &before);

        self.keyspace.journal.is_kept = true;
        self.execute(client, command, arguments, out);
        let journal = &mut self.keyspace.journal;
        let records = journal.records().to_vec();
        journal.consume(records.len());
        journal.is_kept = false;
        let recovered = recover(&self.keyspace, &image, &records);
        assert_eq!(recovered, self.keyspace.describe(), "{} is not replayed", command.name);
    }
}

pub(crate) fn image(keyspace: &mut Keyspace) -> Vec<u8> {
    let mut image = Vec::new();
    keyspace.libraries().iter().for_each(|(name, code)| save_library(name, code, &mut image));
    for database in 0..keyspace.database_count() {
        keyspace.in_database(database, |keyspace| {
            for (_, entry) in keyspace.iter() {
                if let Some(mut saving) = save_entry(database, entry, &mut image) {
                    while !saving.advance(&mut image) {}
                }
            }
        });
    }
    image
}

pub(crate) fn recover(like: &Keyspace, image: &[u8], records: &[u8]) -> Vec<String> {
    let mut keyspace = Keyspace::new(like.database_count(), 2, like.now());
    keyspace.limits = like.limits;
    keyspace.begin_replay();
    keyspace.replay_edits(image).unwrap();
    keyspace.replay_records(records).unwrap();
    keyspace.end_replay(0, 0);
    keyspace.describe()
}
