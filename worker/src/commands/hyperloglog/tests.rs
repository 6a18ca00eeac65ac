//! HyperLogLogs as a client sees them. The bytes and counts are those that Redis gives.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

fn pfadd(key: &str, elements: std::ops::Range<u32>) -> String {
    elements.fold(format!("PFADD {key}"), |command, element| format!("{command} {element}"))
}

#[test]
fn the_count_is_cached_until_a_register_rises() {
    transcript(
        r#"
        > PFADD a a b c
        (integer) 1
        > GET a
        "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80`\xf3\x80P\xb1\x84K\xfb\x80BZ"
        > PFCOUNT a
        (integer) 3
        > PFADD a c
        (integer) 0
        > GETRANGE a 8 15
        "\x03\x00\x00\x00\x00\x00\x00\x00"
        > PFADD a d
        (integer) 1
        > GETRANGE a 8 15
        "\x03\x00\x00\x00\x00\x00\x00\x80"
        > PFCOUNT a
        (integer) 4
    "#,
    );
}

#[test]
fn growing_dense_and_merging_keep_the_deadline() {
    let mut player = Player::new(Settings::default());
    for command in [&pfadd("a", 0..1000), &pfadd("b", 500..2000), "PEXPIRE a 9", "PEXPIRE b 9"] {
        assert_eq!(player.call_audited(command), "(integer) 1");
    }
    player.play(
        "
        > PFMERGE c a missing
        OK
        > STRLEN c
        (integer) 1923
        > PFCOUNT a b
        (integer) 2007
        > PFMERGE a b
        OK
        > PFCOUNT a
        (integer) 2007
        > STRLEN a
        (integer) 12304
        > PTTL a
        (integer) 9
    ",
    );
    for elements in [0..10_000, 10_000..20_000] {
        player.call_audited(&pfadd("b", elements));
    }
    player.play(
        "
        > PFMERGE a b
        OK
        > PFCOUNT a
        (integer) 19891
        > PTTL b
        (integer) 9
    ",
    );
}

#[test]
fn counting_makes_no_record_and_adding_logs_a_few_bytes() {
    for elements in [1000, 5000] {
        let mut player = Player::new(Settings::default());
        player.call(&pfadd("a", 0..elements));
        player.shard.keyspace.journal.is_kept = true;
        player.call("PFCOUNT a");
        assert_eq!(player.shard.keyspace.journal.records(), b"");
        assert_eq!(player.call("PFADD a new"), "(integer) 1");
        assert!((1..50).contains(&player.shard.keyspace.journal.records().len()));
    }
}

#[test]
fn other_strings_are_refused() {
    transcript(
        r#"
        > SET a "HYLL\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f\xff"
        OK
        > PFADD a
        (error) WRONGTYPE Key is not a valid HyperLogLog string value.
        > SETRANGE a 4 "\x01"
        (integer) 18
        > APPEND a "\x80"
        (integer) 19
        > PFCOUNT a
        (error) INVALIDOBJ Corrupted HLL object detected
        > PFMERGE b a
        (error) INVALIDOBJ Corrupted HLL object detected
        > EXISTS b
        (integer) 0
    "#,
    );
}

#[test]
fn any_damage_gives_a_count_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut player = Player::new(Settings::default());
    for round in 0..300 {
        player.call("DEL a b");
        player.call(&pfadd("a", 0..if round % 30 == 0 { 2000 } else { rng.u32(..40) }));
        let bytes = String::from_iter((0..rng.u8(1..20)).map(|_| format!("\\x{:02x}", rng.u8(..))));
        player.call(&format!(r#"SETRANGE a {} "{bytes}""#, rng.u8(15..60)));
        for command in ["PFCOUNT a", &pfadd("a", round..round + 9), "PFCOUNT a b", "PFMERGE b a"] {
            let reply = player.call_audited(command);
            let starts = ["OK", "(integer) ", "(error) INVALIDOBJ"];
            assert!(starts.iter().any(|start| reply.starts_with(start)), "{command}: {reply}");
        }
    }
}
