//! The ACL command, and what its users may then do.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

#[test]
fn rules_grant_what_they_name() {
    let mut player = Player::new(Settings::default());
    // A request is allowed, or else denied for the name given.
    for (rules, request, denied) in [
        ("+@read ~app:*", "GET app:", ""),
        ("+@read ~app:*", "GET app", "app"),
        ("+@read ~app:*", "MGET app:1 b c", "b"),
        ("+@read ~app:*", "SET app:1 v", "set"),
        ("+get ~a?[0-9]*", "GET ab1x", ""),
        (r"+get '~a\*'", "GET ab", "ab"),
        ("+incr ~*", "DECRBY k 1", ""),
        ("+incr ~*", "INCRBYFLOAT k 1", "incrbyfloat"),
        ("+@all -incr ~*", "DECR k", "decr"),
        ("+incr -decr ~*", "INCR k", ""),
        ("+client -client|kill", "CLIENT ID", ""),
        ("+client -client|kill", "CLIENT KILL x", "client|kill"),
        ("+select|0", "SELECT 0", ""),
        ("+select|0", "SELECT 1", "select"),
        ("+select|0 -@connection", "SELECT 0", "select"),
        ("-@all", "HELLO", ""),
        ("+@all %W~k", "SET k v", ""),
        ("+@all %W~k", "SET k v GET", "k"),
        ("+@all %W~k", "STRLEN k", ""),
        ("+@all %R~k", "BITFIELD k GET u4 0 OVERFLOW SAT", ""),
        ("+@all %R~k", "BITFIELD k GET u4 0 SET u4 0 1", "k"),
        ("+@all %R~a %W~b", "COPY a b", ""),
        ("(+@all %R~a) (+@all %W~b)", "COPY a b", "b"),
        ("+get ~a (+set ~b)", "SET b v", ""),
        ("+get ~a (+set ~b)", "SET a v", "a"),
        ("+@all &n:*", "PUBLISH n:1 other", ""),
        ("+@all &n:*", "SPUBLISH other n:1", "other"),
        ("+@all &n:*", "PSUBSCRIBE n:* n:1*", "n:1*"),
        ("+@all", "SUNSUBSCRIBE other", ""),
    ] {
        assert_eq!(player.call(&format!("ACL SETUSER u reset {rules}")), "OK");
        let verdict = player.call(&format!("ACL DRYRUN u {request}"));
        let is_right = if denied.is_empty() {
            verdict == "OK"
        } else {
            verdict.contains(&format!(r"\'{denied}\'"))
        };
        assert!(is_right, "{rules}: {request} gave {verdict}");
    }
}

#[test]
fn a_refused_change_changes_nothing() {
    transcript(
        r#"
        > ACL SETUSER u on >secret %R~a %W~a &c +GET +config|get +config (~b +set)
        OK
        > ACL SETUSER u off +nothing
        (error) ERR Error in ACL SETUSER modifier '+nothing': Unknown command or category name in ACL
        > ACL SETUSER u off (+get
        (error) ERR Unmatched parenthesis in acl selector starting at '(+get'.
        > ACL SETUSER u off "(~a) +get)"
        (error) ERR Error in ACL SETUSER modifier '(~a) +get)': Syntax error
        > ACL SETUSER "a b"
        (error) ERR Usernames can't contain spaces or null characters
        > ACL DELUSER u default
        (error) ERR The 'default' user cannot be removed
        > ACL LIST
        ["user default on nopass sanitize-payload ~* &* +@all", "user u on sanitize-payload #<redacted> ~a resetchannels &c -@all +get +config (~b resetchannels -@all +set)"]
        > ACL DELUSER u u nobody
        (integer) 1
    "#,
    );
}

#[test]
fn a_user_cannot_grow_without_bound() {
    let mut player = Player::new(Settings::default());
    let mut add = |letter: &str| player.call(&format!("ACL SETUSER u ~{}", letter.repeat(40_000)));
    assert_eq!(add("a"), "OK");
    assert_eq!(add("b"), "(error) ERR A user's rules may come to 64 KiB at most");
}
