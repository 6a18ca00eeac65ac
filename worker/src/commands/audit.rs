//! Checks that a write keeps the keyspace's promises, whatever its type: the data can be saved, the
//! write can be undone, and the log leads from the one state to the next.

use super::{Client, Command, Handler, Shard};
use crate::keyspace::{Keyspace, save_entry, save_library};

impl Shard {
    /// Does what [`Self::execute`] does, on a shard without storage.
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

        if !matches!(command.handler, Handler::Server(_)) {
            let stats = std::mem::take(&mut self.keyspace.stats);
            self.keyspace.select(client.database);
            self.keyspace.arm_undo();
            let mut unheard = Vec::new();
            let mut reply = ruvio_shared::resp::Reply::new(&mut unheard, client.protocol);
            _ = self.call(client, command, arguments, &mut reply);
            self.keyspace.roll_back();
            self.keyspace.stats = stats;
            assert_eq!(self.keyspace.describe(), before, "{} is not undone", command.name);
        }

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

fn image(keyspace: &mut Keyspace) -> Vec<u8> {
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

fn recover(like: &Keyspace, image: &[u8], records: &[u8]) -> Vec<String> {
    let mut keyspace = Keyspace::new(like.database_count(), 2, like.now());
    keyspace.limits = like.limits;
    keyspace.begin_replay();
    keyspace.replay_edits(image).unwrap();
    keyspace.replay_records(records).unwrap();
    keyspace.end_replay(0, 0);
    keyspace.describe()
}
