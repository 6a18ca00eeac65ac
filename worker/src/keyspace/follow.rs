//! Lets a keyspace follow another server's, while it is being read.
//!
//! Invariant: a key is hidden by this server's clock, but dropped just when the primary's has passed
//! its deadline. So a later edit finds the key as the primary did, whatever the two clocks say.

use super::{Cause, Keyspace, Libraries, UnixMs};
use crate::codec::{Decoder, Malformed};

impl Keyspace {
    /// Empties it, to be filled by a primary whose tables have `seed`. No snapshot may be running.
    pub(crate) fn start_over(&mut self, seed: u64) {
        (self.seed, self.horizon, self.libraries) = (seed, 0, Libraries::default());
        for index in 0..self.databases.len() {
            self.notices.add_change(index, &[], Cause::Flush);
            let empty = self.new_database(index);
            let old = std::mem::replace(&mut self.databases[index], empty);
            self.retire(old);
        }
    }

    /// Applies a block of the primary's checkpoint.
    pub(crate) fn follow_edits(&mut self, edits: &[u8]) -> Result<(), Malformed> {
        self.follow(Decoder(edits), Decoder(&[]))
    }

    /// Applies `count` of the primary's records, and logs them as they are.
    pub(crate) fn follow_records(&mut self, records: &[u8], count: u64) -> Result<(), Malformed> {
        self.follow(Decoder(&[]), Decoder(records))?;
        self.journal.adopt(records, count);
        Ok(())
    }

    /// Notes that no record is still to come that the primary made before `time`.
    pub(crate) fn follow_time(&mut self, time: UnixMs) {
        self.horizon = self.horizon.max(time);
    }

    /// On a replica, the latest time given to [`Self::follow_time`], or 0.
    pub(crate) fn followed_until(&self) -> UnixMs {
        self.horizon
    }

    /// What has expired before this time may be dropped.
    #[inline]
    pub(super) fn dropping_time(&self) -> UnixMs {
        if self.horizon == UnixMs::MAX { self.now } else { self.horizon }
    }

    fn follow(&mut self, edits: Decoder, records: Decoder) -> Result<(), Malformed> {
        let (journal, now) = (std::mem::take(&mut self.journal), std::mem::take(&mut self.now));
        let replayed = self.replay(edits, records, || {});
        (self.journal, self.now) = (journal, now);
        replayed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_runs_ahead_hides_a_key_and_loses_none() {
        let (mut primary, mut replica) = (Keyspace::new(1, 1, 1000), Keyspace::new(1, 2, 9000));
        primary.journal.is_kept = true;
        replica.start_over(1);
        let mut edit = |deadline: UnixMs, replica: &mut Keyspace| {
            let mut door = primary.open(b"key");
            door.entry().is_none().then(|| door.set_string(b"value", None));
            door.set_deadline(Some(deadline));
            primary.commit();
            replica.follow_records(primary.journal.records(), 1).unwrap();
            replica.follow_time(1000);
            primary.journal.consume(primary.journal.records().len());
        };
        edit(2000, &mut replica);
        assert!(replica.read(b"key").is_none() && replica.open(b"key").entry().is_none());
        replica.sweep(100);
        edit(10_000, &mut replica);
        assert!(replica.read(b"key").is_some());

        replica.advance(20_000);
        replica.follow_time(10_001);
        replica.sweep(100);
        assert_eq!((replica.len(), replica.journal.sequence()), (0, 2));
    }
}
