//! A big value under a running snapshot: it goes out in chunks, whatever happens to its key.

use ruvio_shared::settings::Settings;

use super::replayed;
use crate::commands::table;
use crate::commands::transcript::Player;

const MEMBERS: usize = 1600;
/// A chunk, with the members that pass its end. The set takes about ten.
const MAX_STEP_BYTES: usize = 10 << 10;

/// A shard whose snapshot has begun, with the test standing in for its loop and its writer.
struct Running {
    player: Player,
    at_start: Vec<String>,
    written: Vec<u8>,
}

impl Running {
    /// The snapshot is `steps` on its way.
    fn new(steps: usize) -> Self {
        let mut player = Player::new(Settings::default());
        (0..MEMBERS).for_each(|number| _ = player.call(&format!("SADD big {number:050}")));
        player.call("SADD small a");
        Self::of(player, steps)
    }

    fn of(mut player: Player, steps: usize) -> Self {
        let keyspace = &mut player.shard.keyspace;
        keyspace.journal.is_kept = true;
        keyspace.begin_snapshot();
        keyspace.snapshot.room = Some(usize::MAX);
        let mut running = Self { at_start: keyspace.describe(), player, written: Vec::new() };
        assert!((0..steps).all(|_| !running.step()));
        running
    }

    /// Walks on as little as it can, and says whether the image is complete.
    fn step(&mut self) -> bool {
        let is_complete = self.player.shard.keyspace.walk_snapshot(1, usize::MAX);
        assert!(self.write_out() <= MAX_STEP_BYTES);
        is_complete
    }

    fn write_out(&mut self) -> usize {
        let image = std::mem::take(&mut self.player.shard.keyspace.snapshot.image);
        self.written.extend_from_slice(&image);
        image.len()
    }

    fn holds_back(&mut self, command: &str) -> bool {
        let arguments = Vec::from_iter(command.split(' ').map(str::as_bytes));
        let Player { shard, client, .. } = &mut self.player;
        shard.holds_back(client, table::resolve(&arguments).unwrap(), &arguments)
    }

    /// Runs `command` once it is let in, as a session would. Says how many steps that took.
    fn call_in_turn(&mut self, command: &str) -> usize {
        let mut steps = 0;
        while self.holds_back(command) {
            assert!(self.player.shard.has_waiting_writers && self.write_out() <= MAX_STEP_BYTES);
            while !self.player.shard.keyspace.snapshot.lets_writers_in() {
                assert!(!self.step(), "the snapshot ended with a writer waiting");
                steps += 1;
            }
        }
        self.call(command);
        assert!(self.write_out() <= MAX_STEP_BYTES, "{command} saved a lot in one go");
        steps
    }

    fn call(&mut self, command: &str) {
        assert!(!self.player.call(command).starts_with("(error)"), "{command}");
    }

    /// Ends the walk. The image must show its moment, and the log lead from there to the present.
    fn finish(mut self) {
        while !self.step() {}
        let keyspace = &self.player.shard.keyspace;
        let recover = |records| replayed(&self.written, records, keyspace.now()).describe();
        assert!(recover(&[]) == self.at_start);
        assert!(recover(keyspace.journal.records()) == keyspace.describe());
    }
}

/// Before the walk has met the set, and when it is part saved.
const MOMENTS: [usize; 2] = [0, 3];

#[test]
fn a_writer_waits_for_its_set_to_be_saved_while_readers_and_other_writers_go_on() {
    let writes = ["SADD big new", "SPOP big 500", "SMOVE small big a", "RENAME big new", "DEL big"];
    for (steps, write) in MOMENTS.into_iter().flat_map(|steps| writes.map(|write| (steps, write))) {
        let mut running = Running::new(steps);
        assert!(running.holds_back(write));
        running.write_out();
        assert_eq!(running.call_in_turn("SRANDMEMBER big"), 0);
        assert_eq!(running.call_in_turn("SADD small b"), 0);
        assert!(running.call_in_turn(write) > 4, "{write}");
        assert_eq!(running.call_in_turn("SADD big newer"), 0);
        running.finish();
    }
}

#[test]
fn a_set_still_goes_out_in_chunks_once_its_key_is_gone() {
    let writes = ["FLUSHALL", "SWAPDB 0 1", "DEL big", "SET big text", "SINTERSTORE big small"];
    for (steps, write) in MOMENTS.into_iter().flat_map(|steps| writes.map(|write| (steps, write))) {
        let mut running = Running::new(steps);
        running.call(write);
        assert!(running.write_out() <= MAX_STEP_BYTES, "{write}");
        running.call("DEL big");
        assert_eq!(running.call_in_turn("SADD big new"), 0);
        running.finish();
    }
}

#[test]
fn a_part_saved_set_holds_writers_back_under_its_new_name_but_its_copy_does_not() {
    for steps in MOMENTS {
        let mut running = Running::new(steps);
        running.call("RENAME big renamed");
        running.call("COPY renamed copy");
        assert_eq!(running.call_in_turn("SPOP copy"), 0);
        assert!(running.call_in_turn("SPOP renamed") > 4);
        running.finish();
    }
}

#[test]
fn a_change_that_did_not_wait_has_the_rest_saved_first() {
    for steps in MOMENTS {
        let mut running = Running::new(steps);
        running.call("SPOP big 1000");
        assert!(running.write_out() > 4 * MAX_STEP_BYTES);
        running.finish();
    }
}

#[test]
fn a_chunk_ends_with_the_first_long_member_that_fills_it() {
    for command in ["SADD big #", "HSET big # value", "ZADD big 0 #", "RPUSH big #"] {
        let mut player = Player::new(Settings::default());
        for number in 0..40 {
            player.call(&command.replace('#', &format!("{number:04500}")));
        }
        Running::of(player, 0).finish();
    }
}

#[test]
fn a_woken_waiter_waits_for_its_list_to_be_saved_and_keeps_its_turn() {
    let mut player = Player::new(Settings::default());
    (0..MEMBERS).for_each(|number| _ = player.call(&format!("RPUSH big {number:050}")));
    player.play(
        "@client 1\n> BLMOVE jobs big LEFT LEFT 0\n(no reply)
         @client 2\n> BLPOP jobs 0\n(no reply)\n@client 3",
    );
    let mut running = Running::of(player, 0);
    running.call("RPUSH jobs first second");
    assert!(running.write_out() <= 2 * MAX_STEP_BYTES);
    assert!(running.player.shard.blocked.answers.is_empty());
    assert!(running.holds_back("LPOP jobs") && !running.holds_back("LPOP other"));

    while !running.player.shard.keyspace.snapshot.lets_writers_in() {
        running.step();
    }
    running.player.shard.has_waiting_writers = false;
    running.player.play(
        r#"@advance 1ms
        @client 1
        @answer
        "first"
        @client 2
        @answer
        ["jobs", "second"]"#,
    );
    assert!(!running.holds_back("LPOP jobs"));
    running.finish();
}
