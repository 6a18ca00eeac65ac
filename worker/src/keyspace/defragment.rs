//! Walks the data in short steps, and moves what lies on the slab's surplus pages.
//!
//! Invariant: between steps a pass holds only hashes and numbers, so the data may change in any way.
//! A move changes an address and nothing else: places, marks and deadlines' marks stay right.

use super::{Entry, Keyspace};
use crate::store::{Effort, Item, Table};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reach {
    /// Quick, since only the entries that move are read.
    #[default]
    Entries,
    /// Also the members of big values.
    Members,
}

/// One walk through all the databases.
#[derive(Default)]
pub(crate) struct Pass {
    pub(crate) reach: Reach,
    /// Whether a value was left out because a snapshot or an undo step shares it.
    pub(crate) has_skipped: bool,
    database: usize,
    /// Where the walk of that database goes on, unless it has ended.
    cursor: Option<u64>,
    /// The hashes of the keys with big values that were met in the last segment. The last is next.
    big_values: Vec<u64>,
    /// How far that one has come.
    part: usize,
    part_cursor: u64,
}

impl Pass {
    pub(crate) fn new(reach: Reach) -> Self {
        Self { reach, cursor: Some(0), ..Self::default() }
    }

    /// Goes on until the effort is spent, and says whether more is left.
    pub(crate) fn step(&mut self, keyspace: &mut Keyspace, effort: &mut Effort) -> bool {
        while !effort.is_spent() {
            let Some(database) = keyspace.databases.get_mut(self.database) else { return false };
            effort.count_fetch();
            if let Some(&hash) = self.big_values.last() {
                if self.move_members(&mut database.entries, hash, effort).is_none() {
                    self.big_values.pop();
                    (self.part, self.part_cursor) = (0, 0);
                }
            } else if let Some(cursor) = self.cursor {
                self.move_entries(&mut database.entries, cursor, effort);
            } else {
                (self.database, self.cursor) = (self.database + 1, Some(0));
            }
        }
        true
    }

    fn move_entries(&mut self, entries: &mut Table<Entry>, cursor: u64, effort: &mut Effort) {
        let hash = entries.hasher();
        self.cursor = entries.defragment(cursor, effort, |entry, effort| {
            entry.defragment(effort);
            if self.reach == Reach::Members {
                effort.count_fetch();
                self.big_values.extend(entry.is_big().then(|| hash(entry.key())));
            }
        });
    }

    /// Goes on with the big value of the key with `hash`. `None` once there is no more to do for it.
    fn move_members(
        &mut self,
        entries: &mut Table<Entry>,
        hash: u64,
        effort: &mut Effort,
    ) -> Option<()> {
        let (place, _) =
            entries.near(hash, hash).find(|(_, entry)| entries.hash(entry.key()) == hash)?;
        let entry = entries.at_mut(place);
        let of_type = entry.collection()?;
        if entry.big()?.is_shared() {
            self.has_skipped = true;
            return None;
        }
        while !effort.is_spent() {
            if self.part >= of_type.movable_parts() {
                return None;
            }
            (self.part, self.part_cursor) =
                match of_type.defragment(entry, self.part, self.part_cursor, effort) {
                    Some(cursor) => (self.part, cursor),
                    None => (self.part + 1, 0),
                };
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use ruvio_shared::settings::Settings;

    use super::*;
    use crate::commands::transcript::Player;
    use crate::store::{debris, slab};

    /// Adds many items with one command, and takes four in five away with the other.
    fn thinned(count: usize, add: &str, remove: &str) -> Player {
        let (mut player, mut rng) = (Player::new(Settings::default()), Rng::with_seed(1));
        let mut run = |command: &str, number: usize| {
            let command = command.replace('#', &format!("{number:0>200}"));
            let command = command.replace('%', &(number % 7).to_string());
            for command in command.split(';') {
                assert!(!player.call(command).starts_with("(error)"), "{command}");
            }
        };
        (0..count).for_each(|number| run(add, number));
        (0..count).filter(|_| rng.u8(..5) > 0).for_each(|number| run(remove, number));
        while debris::clear(1000) {}
        player
    }

    fn walk(player: &mut Player, reach: Reach) -> Pass {
        let mut pass = Pass::new(reach);
        while pass.step(&mut player.shard.keyspace, &mut Effort::default()) {}
        pass
    }

    #[test]
    fn one_pass_leaves_no_surplus_page_and_the_same_data() {
        for (reach, add, remove) in [
            (Reach::Entries, "SET # value EX 100", "DEL #"),
            (Reach::Members, "SADD key% #", "SREM key% #"),
            (Reach::Members, "HSET key # value;HEXPIRE key 100 FIELDS 1 #", "HDEL key #"),
            (Reach::Members, "ZADD key % #", "ZREM key #"),
            (Reach::Members, "RPUSH # # # #", "DEL #"),
        ] {
            let mut player = thinned(5000, add, remove);
            let data = player.shard.keyspace.describe();
            assert!(slab::surplus_bytes() > 0, "{add}");
            walk(&mut player, reach);
            assert_eq!(slab::surplus_bytes(), 0, "{add}");
            assert!(player.shard.keyspace.describe() == data, "{add}");
        }
    }

    #[test]
    fn moved_members_of_a_sorted_set_are_found_by_name() {
        let mut player = thinned(5000, "ZADD key % #", "ZREM key #");
        walk(&mut player, Reach::Members);
        player.call("ZREMRANGEBYRANK key 1 -1");
        assert_eq!(player.call("ZCARD key"), "(integer) 1");
    }

    #[test]
    fn a_value_that_is_being_saved_is_left_alone() {
        let mut player = thinned(10_000, "SADD key #", "SREM key #");
        let surplus = slab::surplus_bytes();
        player.shard.keyspace.begin_snapshot();
        assert!(player.shard.keyspace.is_being_saved(0, b"key"));
        assert!(walk(&mut player, Reach::Members).has_skipped);
        assert_eq!(slab::surplus_bytes(), surplus);

        while !player.shard.keyspace.walk_snapshot(1000, usize::MAX) {}
        assert!(!walk(&mut player, Reach::Members).has_skipped);
        assert_eq!(slab::surplus_bytes(), 0);
    }

    #[test]
    fn a_value_may_become_another_between_steps() {
        let member = "m".repeat(200);
        for other in ["SET key", "RPUSH key", "SADD key", "ZADD key 1", "HSET key field", "DEL"] {
            let mut player = thinned(5000, "ZADD key % #", "ZREM key #");
            let mut pass = Pass::new(Reach::Members);
            while pass.part_cursor == 0 {
                assert!(pass.step(&mut player.shard.keyspace, &mut Effort::default()));
            }
            player.call("DEL key");
            player.call(&format!("{other} {member}"));
            let data = player.shard.keyspace.describe();
            while pass.step(&mut player.shard.keyspace, &mut Effort::default()) {}
            assert_eq!(player.shard.keyspace.describe(), data);
        }
    }
}
