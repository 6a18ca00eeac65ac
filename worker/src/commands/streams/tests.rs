//! What the differential runner cannot see of streams: time, waiting, and where nodes end.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

#[test]
fn ids_follow_the_clock_and_never_go_back() {
    transcript(
        r#"
        > XADD s * a 1
        "1800000000000-0"
        > XADD s * a 2 b 3
        "1800000000000-1"
        @advance 5ms
        > XADD s * a 4
        "1800000000005-0"
        > XADD s 1800000000009-18446744073709551615 a 5
        "1800000000009-18446744073709551615"
        > XADD s * a 6
        "1800000000010-0"
        > XREVRANGE s (1800000000005-0 - COUNT 5
        [["1800000000000-1", ["a", "2", "b", "3"]], ["1800000000000-0", ["a", "1"]]]
        > XTRIM s MAXLEN 0
        (integer) 5
        > XADD s 1800000000010 a 7
        (error) ERR The ID specified in XADD is equal or smaller than the target stream top item
        > TYPE s
        stream
    "#,
    );
}

#[test]
fn an_approximate_trim_takes_whole_nodes_within_its_limit() {
    let mut player = Player::new(Settings::default());
    (1..=1000).for_each(|id| _ = player.call(&format!("XADD s MAXLEN ~ 555 {id} name value")));
    player.play(
        r#"
        > XLEN s
        (integer) 600
        > XTRIM s MAXLEN ~ 0 LIMIT 199
        (integer) 100
        > XTRIM s MINID ~ 700
        (integer) 100
        > XTRIM s MINID 700
        (integer) 99
        > XTRIM s MAXLEN ~ 150
        (integer) 101
        > XRANGE s - + COUNT 1
        [["801-0", ["name", "value"]]]
    "#,
    );
}

#[test]
fn a_small_stream_takes_little_more_than_its_values() {
    let mut player = Player::new(Settings::default());
    (0..4).for_each(|_| _ = player.call("XADD s * name 12345678"));
    assert_eq!(player.call("MEMORY USAGE s"), "(integer) 80");
}

#[test]
fn idle_times_decide_claims() {
    transcript(
        r#"
        > XGROUP CREATE s g $ MKSTREAM
        OK
        > XADD s 1 a 1
        "1-0"
        > XADD s 2 a 2
        "2-0"
        > XREADGROUP GROUP g ann STREAMS s >
        [["s", [["1-0", ["a", "1"]], ["2-0", ["a", "2"]]]]]
        @advance 30ms
        > XREADGROUP GROUP g ann COUNT 1 STREAMS s 0
        [["s", [["1-0", ["a", "1"]]]]]
        @advance 10ms
        > XPENDING s g IDLE 11 - + 9
        [["2-0", "ann", (integer) 40, (integer) 1]]
        > XCLAIM s g bob 41 1 2
        []
        > XINFO CONSUMERS s g
        [["name", "ann", "pending", (integer) 2, "idle", (integer) 10, "inactive", (integer) 40], ["name", "bob", "pending", (integer) 0, "idle", (integer) 0, "inactive", (integer) -1]]
        > XREADGROUP GROUP g bob CLAIM 10 STREAMS s >
        [["s", [["2-0", ["a", "2"], (integer) 40, (integer) 1], ["1-0", ["a", "1"], (integer) 10, (integer) 2]]]]
        @advance 7ms
        > XAUTOCLAIM s g ann 7 - COUNT 1 JUSTID
        ["2-0", ["1-0"], []]
    "#,
    );
}

#[test]
fn a_producer_is_recognised_for_a_hundred_seconds_and_a_hundred_messages() {
    let mut player = Player::new(Settings::default());
    (0..101).for_each(|message| _ = player.call(&format!("XADD s IDMP p {message} * a 1")));
    player.play(
        r#"
        > XADD s IDMP p 1 * a 1
        "1800000000000-1"
        > XADD s IDMP p 0 * a 1
        "1800000000000-101"
        @advance 99999ms
        > XADD s IDMP p 100 * a 1
        "1800000000000-100"
        @advance 1ms
        > XADD s IDMP p 100 * a 1
        "1800000100000-0"
        > XADD s IDMP p 100 * a 1
        "1800000100000-0"
    "#,
    );
}

#[test]
fn a_reader_waits_for_an_entry_after_its_id() {
    transcript(
        r#"
        > XADD s 1 a 1
        "1-0"
        @client 1
        > XREAD BLOCK 0 STREAMS other s 0 $
        (no reply)
        @client 2
        > XREAD BLOCK 50 STREAMS s 2
        (no reply)
        @client 3
        > SET other text
        OK
        > DEL s other
        (integer) 2
        > XADD s 1 a 2
        "1-0"
        > XADD s 2 a 3
        "2-0"
        @client 1
        @answer
        [["s", [["2-0", ["a", "3"]]]]]
        @client 2
        @answer
        (no reply)
        @advance 51ms
        @answer
        (nil)
    "#,
    );
}

#[test]
fn an_entry_wakes_one_consumer_of_a_group() {
    transcript(
        r#"
        > XGROUP CREATE s g $ MKSTREAM
        OK
        @client 1
        > XREADGROUP GROUP g ann BLOCK 0 STREAMS s >
        (no reply)
        @client 2
        > XREADGROUP GROUP g bob BLOCK 0 CLAIM 5000 STREAMS s >
        (no reply)
        @client 3
        > XADD s 1 a 1
        "1-0"
        @client 2
        @answer
        (no reply)
        @client 1
        @answer
        [["s", [["1-0", ["a", "1"]]]]]
        > XNACK s g FAIL IDS 1 1
        (integer) 1
        @client 2
        @answer
        [["s", [["1-0", ["a", "1"], (integer) 1800000000000, (integer) 1]]]]
        > XREADGROUP GROUP g eve BLOCK 0 CLAIM 5000 STREAMS s >
        (no reply)
        @advance 4940ms
        @answer
        (no reply)
        @advance 60ms
        @answer
        [["s", [["1-0", ["a", "1"], (integer) 5000, (integer) 2]]]]
    "#,
    );
}

#[test]
fn a_waiting_consumer_learns_that_its_key_or_group_has_gone() {
    let no_group = "NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option";
    let wrong_type = "WRONGTYPE Operation against a key holding the wrong kind of value";
    for (command, error) in [
        ("XGROUP DESTROY s g", no_group),
        ("DEL s", no_group),
        ("RENAME s t", no_group),
        ("FLUSHALL", no_group),
        ("SET s text", wrong_type),
    ] {
        let mut player = Player::new(Settings::default());
        player.call("XGROUP CREATE s g $ MKSTREAM");
        player.play("> XREADGROUP GROUP g ann BLOCK 0 STREAMS s >\n(no reply)\n@client 1");
        player.call(command);
        player.play(&format!("@client 0\n@answer\n(error) {error}"));
    }
}

#[test]
fn a_group_called_streams_is_no_key() {
    transcript(
        r#"
        > COMMAND GETKEYS XREADGROUP NOACK COUNT 1 GROUP streams streams STREAMS a b > >
        ["a", "b"]
    "#,
    );
}

#[test]
fn random_writes_are_saved_undone_and_replayed() {
    const WRITES: &[&str] = &[
        "XADD s * a VALUE",
        "XADD s * a VALUE",
        "XADD s * a VALUE",
        "XADD s * b 1 c VALUE",
        "XADD s REFS MAXLEN ~ 25 * a VALUE",
        "XADD s IDMP NAME N * a 1",
        "XTRIM s MAXLEN 20 REFS",
        "XSETID s 1800000000300 ENTRIESADDED 500 MAXDELETEDID ID",
        "XDEL s ID ID",
        "XDELEX s REFS IDS 1 ID",
        "XGROUP CREATE s NAME 0 MKSTREAM",
        "XGROUP SETID s NAME ID",
        "XREADGROUP GROUP NAME NAME COUNT N STREAMS s >",
        "XREADGROUP GROUP NAME NAME COUNT N CLAIM 20 STREAMS s s ID >",
        "XACK s NAME ID ID ID",
        "XACKDEL s NAME REFS IDS 2 ID ID",
        "XNACK s NAME SILENT IDS 2 ID ID FORCE",
        "XCLAIM s NAME NAME N ID ID IDLE N FORCE LASTID ID",
        "XAUTOCLAIM s NAME NAME 9 ID COUNT N",
        "RARE",
    ];
    const RARE: &[&str] =
        &["XGROUP DESTROY s x", "XGROUP DELCONSUMER s y x", "COPY s t REPLACE", "XTRIM s MAXLEN 0"];
    for seed in 0..4 {
        let (mut rng, mut player) =
            (fastrand::Rng::with_seed(seed), Player::new(Settings::default()));
        // Some streams get no group for a while, so that they are changed while packed.
        for step in 0..300_u64 {
            let choices = if step < seed * 25 { &WRITES[..10] } else { WRITES };
            let now = player.shard.keyspace.now();
            let words = rng.choice(choices).unwrap().split(' ').map(|word| match word {
                "VALUE" => "v".repeat(rng.usize(1..if seed % 2 == 0 { 700 } else { 9 })),
                "ID" => (now - rng.u64(..40)).to_string(),
                "N" => rng.u8(..9).to_string(),
                "NAME" => rng.choice(["x", "y"]).unwrap().into(),
                "REFS" => rng.choice(["KEEPREF", "DELREF", "ACKED"]).unwrap().into(),
                "RARE" => rng.choice(RARE).unwrap().to_string(),
                word => word.into(),
            });
            let command = Vec::from_iter(words).join(" ");
            let reply = player.call_audited(&command);
            assert!(!reply.starts_with("(error) ERR syntax"), "{command}");
            player.shard.keyspace.advance(now + if step == 250 { 100_000 } else { 1 });
        }
    }
}
