//! What clients see of lists, and of waiting for them.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

/// Plays `text` with packed lists, and again with none.
#[track_caller]
fn in_both_encodings(text: &str) {
    for entries in [128, 0] {
        let mut settings = Settings::default();
        settings.memory.list_max_compact_entries = entries;
        Player::new(settings).play(text);
    }
}

#[test]
fn items_come_and_go_at_both_ends() {
    in_both_encodings(
        r#"
        > LPUSHX a x
        (integer) 0
        > LPUSH a c b ""
        (integer) 3
        > RPUSHX a d e f
        (integer) 6
        > LPOP a
        ""
        > RPOP a 2
        ["f", "e"]
        > LPOP a 0
        []
        > LPOP a -1
        (error) ERR value is out of range, must be positive
        > LMPOP 2 none a LEFT COUNT 9223372036854775807
        ["a", ["b", "c", "d"]]
        > EXISTS a
        (integer) 0
        > LMPOP 2 a LEFT
        (error) ERR syntax error
    "#,
    );
}

#[test]
fn indices_count_from_either_end() {
    in_both_encodings(
        r#"
        > RPUSH a a b c d e
        (integer) 5
        > LSET a -2 longer
        OK
        > LSET a 0 A
        OK
        > LSET a 5 x
        (error) ERR index out of range
        > LINDEX a 3
        "longer"
        > LINDEX a -9223372036854775808
        (nil)
        > LRANGE a -100 1
        ["A", "b"]
        > LTRIM a 1 -2
        OK
        > LRANGE a 0 9223372036854775807
        ["b", "c", "longer"]
        > LTRIM a 2 1
        OK
        > LSET a 0 x
        (error) ERR no such key
    "#,
    );
}

#[test]
fn searches_go_in_either_direction() {
    in_both_encodings(
        r#"
        > RPUSH a x 1 x 2 x 3 x
        (integer) 7
        > LPOS a x RANK -2 COUNT 0 MAXLEN 5
        [(integer) 4, (integer) 2]
        > LPOS a x RANK 5
        (nil)
        > LREM a -2 x
        (integer) 2
        > LINSERT a AFTER x y
        (integer) 6
        > LINSERT a BEFORE z y
        (integer) -1
        > LRANGE a 0 -1
        ["x", "y", "1", "x", "2", "3"]
    "#,
    );
}

#[test]
fn a_list_that_is_turned_round_keeps_its_deadline() {
    in_both_encodings(
        r#"
        > RPUSH a x
        (integer) 1
        > PEXPIRE a 500
        (integer) 1
        > RPOPLPUSH a a
        "x"
        > PTTL a
        (integer) 500
        > SET text 1
        OK
        > LMOVE a text LEFT LEFT
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > LMOVE a b LEFT RIGHT
        "x"
        > EXISTS a b
        (integer) 1
    "#,
    );
}

#[test]
fn a_list_is_packed_up_to_its_limits() {
    let mut player = Player::new(Settings::default());
    player.call(&format!("RPUSH many{}", " x".repeat(128)));
    player.call(&format!("RPUSH long {}", "x".repeat(64)));
    player.call("LSET many 5 y");
    for (key, growth) in
        [("many", "LPUSH many x".into()), ("long", format!("LSET long 0 {:065}", 0))]
    {
        assert_eq!(player.call(&format!("OBJECT ENCODING {key}")), r#""listpack""#);
        player.call_audited(&growth);
        assert_eq!(player.call(&format!("OBJECT ENCODING {key}")), r#""quicklist""#);
    }
}

#[test]
fn a_move_wakes_those_who_wait_for_its_destination() {
    transcript(
        r#"
        @client 1
        > BLPOP c b 0
        (no reply)
        @client 2
        > BLMOVE a b LEFT LEFT 0
        (no reply)
        @client 3
        > BLMPOP 0.1 1 a RIGHT COUNT 5
        (no reply)
        @client 4
        > BRPOP a 0.1
        (no reply)
        @client 5
        > SET a text
        OK
        > DEL a
        (integer) 1
        > RPUSH a 1 2 3
        (integer) 3
        > EXISTS a b
        (integer) 0
        @client 1
        @answer
        ["b", "1"]
        @client 2
        @answer
        "1"
        @client 3
        @answer
        ["a", ["3", "2"]]
        @client 4
        @advance 100ms
        @answer
        (no reply)
        @advance 1ms
        @answer
        (nil)
    "#,
    );
}

#[test]
fn random_commands_are_saved_undone_and_replayed_and_the_encodings_agree() {
    let player = |entries, value_bytes| {
        let mut settings = Settings::default();
        settings.memory.list_max_compact_entries = entries;
        settings.memory.list_max_compact_value_bytes = value_bytes;
        Player::new(settings)
    };
    let (mut small, mut roomy) = (player(4, 300), player(4096, 4096));
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..1500 {
        let [item, other, pivot] = [(); 3].map(|()| {
            rng.char('a'..='b').to_string().repeat([1, 1, 2, 255, 300, 3000][rng.usize(..6)])
        });
        let [key, target] = [(); 2].map(|()| rng.char('a'..='b'));
        let [from, to] = [(); 2].map(|()| if rng.bool() { "LEFT" } else { "RIGHT" });
        let (side, index, count) = (&from[..1], rng.i8(-9..9), rng.u8(..4));
        let command = match rng.u8(..24) {
            0..7 => format!("{side}PUSH {key} {item} {other}"),
            7..10 => format!("{side}POP {key} {count}"),
            10..13 => format!("LMOVE {key} {target} {from} {to}"),
            13..16 => format!("LSET {key} {index} {item}"),
            16..19 => format!("LINSERT {key} AFTER {pivot} {item}"),
            19..21 => format!("LREM {key} {} {item}", index / 3),
            21 => format!("LTRIM {key} {count} {index}"),
            22 => format!("COPY {key} {target} REPLACE"),
            _ => format!("LPOS {key} {item} RANK {index} COUNT {count}"),
        };
        assert_eq!(small.call_audited(&command), roomy.call(&command), "{command}");
    }
    assert_eq!(small.shard.keyspace.describe(), roomy.shard.keyspace.describe());
}
