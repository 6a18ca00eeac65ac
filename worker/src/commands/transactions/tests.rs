//! MULTI, EXEC and WATCH on one shard.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

#[test]
fn a_refused_command_aborts_and_a_failed_one_does_not() {
    transcript(
        r#"
        > MULTI
        OK
        > SET a 1
        QUEUED
        > LPUSH a 1
        QUEUED
        > MULTI
        (error) ERR MULTI calls can not be nested
        > BLPOP missing 0
        QUEUED
        > SELECT 1
        QUEUED
        > GET a
        QUEUED
        > EXEC
        [OK, (error) WRONGTYPE Operation against a key holding the wrong kind of value, (nil), OK, (nil)]
        > MULTI
        OK
        > SET b 1
        QUEUED
        > SAVE
        (error) ERR Command not allowed inside a transaction
        > EXEC
        (error) EXECABORT Transaction discarded because of previous errors.
        > EXEC
        (error) ERR EXEC without MULTI
        > EXISTS b
        (integer) 0
    "#,
    );
}

#[test]
fn a_watched_key_that_changes_or_expires_stops_exec() {
    for (meanwhile, outcome) in [
        ("> SADD set a\n(integer) 0", "[]"),
        ("> SADD set b\n(integer) 1", "(nil)"),
        ("> RENAME set missing\nOK", "(nil)"),
        ("> SWAPDB 1 2\nOK", "[]"),
        ("> FLUSHALL\nOK", "(nil)"),
        ("@advance 10ms", "[]"),
        ("@advance 11ms", "(nil)"),
    ] {
        transcript(&format!(
            "
            > SADD set a
            (integer) 1
            > PEXPIRE set 10
            (integer) 1
            > WATCH set missing
            OK
            @client 1
            {meanwhile}
            @client 0
            > MULTI
            OK
            > EXEC
            {outcome}
            > MULTI
            OK
            > EXEC
            []
        "
        ));
    }
}

#[test]
fn waiters_see_only_the_end_of_a_transaction() {
    transcript(
        r#"
        > BLPOP jobs 0
        (no reply)
        @client 1
        > MULTI
        OK
        > RPUSH jobs a b
        QUEUED
        > LPOP jobs
        QUEUED
        > EXEC
        [(integer) 2, "a"]
        @client 0
        @answer
        ["jobs", "b"]
    "#,
    );
}

#[test]
fn writes_whose_replies_pile_up_are_undone() {
    let mut settings = Settings::default();
    settings.requests.max_output_buffer_bytes = 1000;
    let mut player = Player::new(settings);
    player.call("SETRANGE big 899 x");
    player.call("MULTI");
    (0..4).for_each(|_| assert_eq!(player.call("GETEX big EX 100"), "QUEUED"));
    player.play(
        "
        > EXEC
        (error) ERR reply is longer than max_output_buffer_bytes; ask for less at a time
        > TTL big
        (integer) -1
    ",
    );
}

#[test]
fn an_undone_transaction_answers_for_the_commands_that_stand() {
    let mut settings = Settings::default();
    settings.requests.max_output_buffer_bytes = 1000;
    let mut player = Player::new(settings);
    player.call("SETRANGE big 899 x");
    player.call("MULTI");
    let first = ["CLIENT SETNAME early", "SCRIPT LOAD return"];
    let last = ["SELECT 1", "SET k v", "CLIENT SETNAME late"];
    for command in [&first[..], &["GETEX big EX 100"; 3], &last].concat() {
        assert_eq!(player.call(command), "QUEUED");
    }
    let error =
        ", (error) ERR reply is longer than max_output_buffer_bytes; ask for less at a time";
    let (reply, sha) = (player.call("EXEC"), player.call("SCRIPT LOAD return"));
    assert_eq!(reply, format!("[OK, {sha}{}]", error.repeat(6)));
    assert_eq!(player.call("CLIENT GETNAME"), r#""early""#);
    assert_eq!(player.call("TTL big"), "(integer) -1");
}
