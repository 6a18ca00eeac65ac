//! What a command may cost, and what it is told when it would cost more.

use ruvio_shared::settings::Settings;

use super::{Player, joined, play, player};
use crate::commands::json::path::Path;
use crate::commands::json::text::parse;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn no_write_nests_a_document_more_than_128_deep() {
    let (deepest, too_deep, almost) = (nested(128), nested(129), nested(127));
    let innermost = format!("${}", "[0]".repeat(127));
    play(
        &mut player(),
        &format!(
            r#"
        JSON.SET k $ {too_deep}               => (error) ERR recursion limit exceeded at line 1 column 130
        JSON.SET k $ {deepest}                => OK
        JSON.ARRAPPEND k {innermost} []       => (error) ERR recursion limit exceeded
        JSON.ARRAPPEND k {innermost} 1        => [(integer) 1]
        JSON.SET k {innermost}[0] {{}}        => (error) ERR recursion limit exceeded
        JSON.MERGE k {innermost} '{{"a":[]}}' => (error) ERR recursion limit exceeded
        JSON.SET k $ {{}}                     => OK
        JSON.SET k $.a {deepest}              => (error) ERR recursion limit exceeded
        JSON.SET k $.a {almost}               => OK
    "#
        ),
    );
}

#[test]
fn an_explosive_path_is_refused() {
    assert!(Path::parse(&b".a".repeat(32_768)).is_ok());
    assert!(Path::parse(&b".a".repeat(32_769)).is_err());
    let (deep, filters) = (nested(128), "[?@".repeat(17));
    play(&mut player(), &format!("
        JSON.SET k $ {deep}                   => OK
        JSON.GET k $..*..*..*..*              => (error) ERR JSON path matches more than 1000000 values
        JSON.DEL k $..*..*..*                 => (error) ERR JSON path takes more than 10000000 steps
        JSON.GET k $..*..*..*..*..x           => (error) ERR JSON path takes more than 10000000 steps
        JSON.GET k ${filters}                 => (error) ERR JSON path nests its filters more than 16 deep
    "));
}

#[test]
fn a_write_may_not_multiply_a_big_value() {
    let (objects, big) = (joined(1_000, |_| "{}".into()), "x".repeat(20_000));
    let refusal = "(error) ERR JSON edits of several values come to more than 16 MiB";
    play(
        &mut player(),
        &format!(
            r#"
        JSON.SET k $ [{objects}]              => OK
        JSON.SET k $[*] '"{big}"'             => {refusal}
        JSON.MERGE k $[*] '{{"a":"{big}"}}'   => {refusal}
        JSON.GET k $[*].*                     => "[]"
    "#
        ),
    );
}

#[test]
fn strings_and_replies_keep_to_their_settings() {
    let mut settings = Settings::default();
    (settings.protocol.max_value_bytes, settings.requests.max_output_buffer_bytes) = (4, 100);
    play(
        &mut Player::new(settings),
        &format!(
            r#"
        JSON.SET k $ '[["abc"]]'              => OK
        JSON.STRAPPEND k [0][0] '"de"'        => (error) ERR JSON string would exceed max_value_bytes
        JSON.GET k INDENT {}                  => (error) ERR reply is longer than max_output_buffer_bytes; ask for less at a time
    "#,
            "-".repeat(30)
        ),
    );
}

#[test]
fn an_edit_of_a_big_document_logs_a_few_bytes() {
    let mut player = player();
    let members = joined(50_000, |n| format!(r#""m{n}":{{"n":1,"s":"text"}}"#));
    let elements = joined(50_000, |n| n.to_string());
    let document = parse(&[format!(r#"{{{members},"list":[{elements}]}}"#).as_bytes()]).unwrap();
    player.shard.keyspace.set_document(b"k", &document.bytes, |_| true).unwrap();
    player.shard.keyspace.commit();
    player.shard.keyspace.journal.is_kept = true;
    for command in [
        "JSON.SET k $.m25000.n 2",
        "JSON.NUMINCRBY k $.m25000.n 2",
        "JSON.STRAPPEND k $.m7.s '\"x\"'",
        "JSON.MERGE k $ '{\"m8\":{\"n\":5}}'",
        "JSON.DEL k $.m9",
        "JSON.DEL k $.list[?(@==777)]",
        "JSON.ARRINSERT k $.list 30000 1",
        "JSON.ARRTRIM k $.list 10 20",
    ] {
        player.call(command);
        let journal = &mut player.shard.keyspace.journal;
        let bytes = journal.records().len();
        assert!((1..48).contains(&bytes), "{command} logs {bytes} bytes");
        journal.consume(bytes);
    }
}
