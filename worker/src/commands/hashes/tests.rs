//! The hash commands, on packed hashes and on tables.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

fn player_packing(hash_max_compact_entries: usize) -> Player {
    let mut settings = Settings::default();
    settings.memory.hash_max_compact_entries = hash_max_compact_entries;
    settings.memory.active_expire_keys = 1;
    Player::new(settings)
}

#[track_caller]
fn in_both_encodings(text: &str) {
    [0, 64].into_iter().for_each(|entries| player_packing(entries).play(text));
}

#[test]
fn fields_are_stored_read_and_removed() {
    in_both_encodings(
        r#"
        > HSET h a 1 b two a 3
        (integer) 2
        > HSETNX h a 4
        (integer) 0
        > HMSET h c "" d
        (error) ERR wrong number of arguments for 'hmset' command
        > HMGET h a x b
        ["3", (nil), "two"]
        > HSTRLEN h b
        (integer) 3
        > HGETDEL h FIELDS 2 a a
        ["3", (nil)]
        > HGETALL h
        ["b", "two"]
        > HRANDFIELD h -2 WITHVALUES
        ["b", "two", "b", "two"]
        > HSCAN h 0 NOVALUES
        ["0", ["b"]]
        > GET h
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > HDEL h b x
        (integer) 1
        > EXISTS h
        (integer) 0
    "#,
    );
}

#[test]
fn a_packed_hash_keeps_its_order_until_it_outgrows_its_limits() {
    player_packing(3).play(&format!(
        r#"
        > HSET h c 1 a 2 b 3
        (integer) 3
        > HSET h c longer
        (integer) 0
        > HPEXPIRE h 5 FIELDS 1 a
        [(integer) 1]
        > OBJECT ENCODING h
        "listpackex"
        @advance 6ms
        > HSET h a again
        (integer) 1
        > HKEYS h
        ["c", "b", "a"]
        > HSET h d 4
        (integer) 1
        > OBJECT ENCODING h
        "hashtable"
        > HSET g a {fits}
        (integer) 1
        > OBJECT ENCODING g
        "listpack"
        > HSET g a {fits}!
        (integer) 0
        > OBJECT ENCODING g
        "hashtable"
    "#,
        fits = "v".repeat(64)
    ));
}

#[test]
fn counters_keep_their_deadline_and_leave_nothing_behind_an_error() {
    in_both_encodings(
        r#"
        > HINCRBYFLOAT h n inf
        (error) ERR value is NaN or Infinity
        > EXISTS h
        (integer) 0
        > HSETEX h EX 100 FIELDS 2 n 41 s text
        (integer) 1
        > HINCRBY h n 1
        (integer) 42
        > HINCRBY h n 9223372036854775807
        (error) ERR increment or decrement would overflow
        > HINCRBYFLOAT h n -41.9
        "0.1"
        > HINCRBY h n 1
        (error) ERR hash value is not an integer
        > HINCRBYFLOAT h s 1
        (error) ERR hash value is not a float
        > HTTL h FIELDS 1 n
        [(integer) 100]
    "#,
    );
}

#[test]
fn deadlines_are_set_under_conditions_and_reported_rounded_up() {
    in_both_encodings(
        r#"
        > HSET h a 1 b 2 c 3
        (integer) 3
        > HPEXPIREAT h 4000000000001 FIELDS 2 a x
        [(integer) 1, (integer) -2]
        > HEXPIRETIME h FIELDS 3 a b x
        [(integer) 4000000001, (integer) -1, (integer) -2]
        > HEXPIRE h 10 FIELDS 2 a b XX
        [(integer) 1, (integer) 0]
        > HSETEX h FXX KEEPTTL FIELDS 2 a 4 b 5
        (integer) 1
        > HSETEX h FNX FIELDS 2 x 6 b 7
        (integer) 0
        > HGETEX h PX 1500 FIELDS 2 b x
        ["5", (nil)]
        > HPTTL h FIELDS 2 a b
        [(integer) 10000, (integer) 1500]
        > HPERSIST h FIELDS 3 a c x
        [(integer) 1, (integer) -1, (integer) -2]
        > HSET h b 8
        (integer) 0
        > HTTL h FIELDS 1 b
        [(integer) -1]
        > HEXPIRE h 0 FIELDS 3 a b a
        [(integer) 2, (integer) 2, (integer) -2]
        > HSETEX h PXAT 1 FIELDS 1 c 9
        (integer) 1
        > TYPE h
        none
    "#,
    );
}

#[test]
fn an_expired_field_is_never_seen_and_the_last_takes_its_key_along() {
    let pairs: String = (0..40).map(|number| format!(" {number} 7")).collect();
    in_both_encodings(&format!(
        r#"
        > HSETEX h PX 10 FIELDS 40{pairs}
        (integer) 1
        > HSETEX h PX 20 FIELDS 1 last 1
        (integer) 1
        @advance 10ms
        > HLEN h
        (integer) 41
        @advance 1ms
        > HLEN h
        (integer) 1
        > HGETALL h
        ["last", "1"]
        > HRANDFIELD h -3
        ["last", "last", "last"]
        > HSCAN h 0 COUNT 100
        ["0", ["last", "1"]]
        > HMGET h 38 39
        [(nil), (nil)]
        > HDEL h 38 39
        (integer) 0
        > COPY h g
        (integer) 1
        > HINCRBY g 39 1
        (integer) 1
        > HDEL g 39 last
        (integer) 2
        > KEYS *
        ["h"]
        @advance 10ms
        > EXISTS h
        (integer) 0
    "#
    ));
}

#[test]
fn each_grammar_has_its_own_errors() {
    transcript(
        r#"
        > HTTL h FIELDS 2 a
        (error) ERR The `numfields` parameter must match the number of arguments
        > HEXPIRE h 1 FIELDS 0 a
        (error) ERR Parameter `numFields` should be greater than 0
        > HEXPIRE h 1 XX GT FIELDS 1 a
        (error) ERR Multiple condition flags specified
        > HPEXPIREAT h 70368744177664 FIELDS 1 a
        (error) ERR invalid expire time in 'hpexpireat' command
        > HGETEX h EX 1 PERSIST FIELDS 1 a
        (error) ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified
        > HSETEX h FIELDS 1 a 1 b
        (error) ERR unknown argument: b
        > HSETEX h FIELDS 2 a 1 b
        (error) ERR wrong number of arguments
    "#,
    );
}

#[test]
fn random_writes_are_saved_undone_and_replayed() {
    let (mut rng, mut player) = (fastrand::Rng::with_seed(1), player_packing(5));
    for _ in 0..1000 {
        let [key, other] = [(); 2].map(|()| rng.char('a'..'e'));
        let [name, second] = [(); 2].map(|()| rng.u8(..12));
        let (value, ms) = ("7".repeat(rng.choice([1, 1, 1, 2, 3, 4000]).unwrap()), rng.u8(..60));
        let command = match rng.u8(..12) {
            0 | 1 => format!("HSET {key} {name} {value} {second} 1"),
            2..5 => format!("HSETEX {key} PX {ms} FIELDS 2 {name} 1 {second} 2"),
            5 => format!("HPEXPIRE {key} {ms} FIELDS 2 {name} {second}"),
            6 => format!("HGETEX {key} PERSIST FIELDS 1 {name}"),
            7 => format!("HINCRBY {key} {name} 1000"),
            8 | 9 => format!("HDEL {key} {name} {second}"),
            10 => format!("COPY {key} {other} REPLACE"),
            _ => format!("RENAME {key} {other}"),
        };
        player.call_audited(&command);
        player.play("@advance 1ms");
    }
    assert!(player.shard.keyspace.stats.expired_members.get() > 50);
}
