//! What clients see of SORT.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

#[test]
fn elements_are_sorted_as_numbers_or_as_text() {
    transcript(
        r#"
        > RPUSH list 10 9 1e1 -inf
        (integer) 4
        > SORT list
        ["-inf", "9", "10", "1e1"]
        > SORT_RO list ALPHA DESC LIMIT 1 2
        ["1e1", "10"]
        > SORT list BY nothing DESC LIMIT -5 3
        ["-inf", "1e1", "9"]
        > SORT list LIMIT 9223372036854775807 9223372036854775807
        []
        > ZADD ranked 1 b 2 a
        (integer) 2
        > SORT ranked BY nothing
        ["b", "a"]
        > SORT ranked
        (error) ERR One or more scores can't be converted into double
        > SORT_RO list STORE list
        (error) ERR syntax error
    "#,
    );
}

#[test]
fn patterns_name_strings_and_fields() {
    transcript(
        r##"
        > SADD ids 1 2 3
        (integer) 3
        > MSET weight:1 5 weight:2 -5
        OK
        > HSET user:1:data name ada
        (integer) 1
        > SORT ids BY weight:* GET # GET user:*:data->name
        ["2", (nil), "3", (nil), "1", "ada"]
        > SORT ids BY user:*:data->name ALPHA DESC
        ["1", "2", "3"]
        > SORT ids GET user:*:data GET weight:*->x GET weight:1 LIMIT 0 1
        [(nil), (nil), (nil)]
        > SORT ids GET weight:* STORE ids
        (integer) 3
        > LRANGE ids 0 -1
        ["5", "-5", ""]
        > SORT missing STORE ids
        (integer) 0
        > EXISTS ids
        (integer) 0
    "##,
    );
}

#[test]
fn among_shards_a_pattern_must_keep_to_the_slot_of_the_key() {
    let mut player = Player::new(Settings { shards: 2, ..Settings::default() });
    for option in ["BY", "GET"] {
        for pattern in ["*", "{b}*", "*{a}", "{a*}", "{}{a}*", "?{a}*"] {
            let reply = player.call(&format!("SORT {{a}}list {option} {pattern}"));
            assert!(reply.contains(&format!("{option} option of SORT denied")), "{pattern}");
        }
    }
    assert_eq!(player.call("SORT {a}list BY w{a}*->{b} GET # GET {a}:* BY nothing"), "[]");
}

#[test]
fn get_cannot_multiply_a_value_without_bound() {
    let mut settings = Settings::default();
    settings.requests.max_output_buffer_bytes = 100;
    Player::new(settings).play(
        "
        > SETRANGE value:1 40 x
        (integer) 41
        > RPUSH ids 1 1 1
        (integer) 3
        > SORT ids GET value:*
        (error) ERR reply is longer than max_output_buffer_bytes; ask for less at a time
        > SORT ids GET value:* STORE ids
        (error) ERR what GET fetches is longer than max_output_buffer_bytes; store less at a time
        > SORT ids GET value:* LIMIT 0 2 STORE ids
        (integer) 2
    ",
    );
}
