//! The set commands, as transcripts and against a model.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

fn numbered(prefix: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|number| format!("{prefix}{number}"))).join(" ")
}

fn strings_in(reply: &str) -> Vec<String> {
    reply.split('"').skip(1).step_by(2).map(str::to_owned).collect()
}

#[test]
fn members_come_and_go_and_the_last_takes_the_key_along() {
    transcript(
        r#"
        > SADD s 300 -9223372036854775808 7 7 -129
        (integer) 4
        > SMEMBERS s
        ["-9223372036854775808", "-129", "7", "300"]
        > SMISMEMBER s 7 07 +7 8
        [(integer) 1, (integer) 0, (integer) 0, (integer) 0]
        > SADD s 07 ""
        (integer) 2
        > SREM s 7 -129 300 x -9223372036854775808
        (integer) 4
        > SSCAN s 9 MATCH 0*
        ["0", ["07"]]
        > SSCAN s 0 NOVALUES
        (error) ERR NOVALUES option can only be used in HSCAN
        > SSCAN missing 0 NOVALUES
        ["0", []]
        > SCAN 0 TYPE set
        ["0", ["s"]]
        > SET text 1
        OK
        > SMOVE s text 07
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > SMOVE missing text 07
        (integer) 0
        > SMOVE s s 07
        (integer) 1
        > SMOVE s t 07
        (integer) 1
        > SPOP s
        ""
        > SPOP t 2
        ["07"]
        > EXISTS s t
        (integer) 0
    "#,
    );
}

#[test]
fn a_stored_result_replaces_any_value_and_its_deadline() {
    transcript(
        r#"
        > SADD a 1 2 3
        (integer) 3
        > SADD b 2 3 x
        (integer) 3
        > SET out text EX 100
        OK
        > SINTER missing out
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > SINTERSTORE out a b
        (integer) 2
        > TTL out
        (integer) -1
        > OBJECT ENCODING out
        "intset"
        > SINTERCARD 2 a b LIMIT 1
        (integer) 1
        > SINTERCARD 3 a b
        (error) ERR Number of keys can't be greater than number of args
        > SDIFFSTORE out a a
        (integer) 0
        > EXISTS out
        (integer) 0
    "#,
    );
}

#[test]
fn each_encoding_ends_at_its_limit() {
    let cases = [
        (numbered("", 512), "511", "intset"),
        (numbered("", 512), "512", "hashtable"),
        (numbered("", 127), "x", "listpack"),
        (numbered("", 128), "x", "hashtable"),
        (numbered("m", 128), "m0", "listpack"),
        (numbered("m", 128), "1", "hashtable"),
        ("1".into(), &"x".repeat(64), "listpack"),
        ("1".into(), &"x".repeat(65), "hashtable"),
    ];
    for (members, last, encoding) in cases {
        let mut player = Player::new(Settings::default());
        player.call_audited(&format!("SADD s {members}"));
        player.call_audited(&format!("SADD s {last}"));
        assert_eq!(player.call("OBJECT ENCODING s"), format!("\"{encoding}\""));
    }
}

#[test]
fn every_member_is_picked_about_as_often_however_it_is_asked_for() {
    let mut player = Player::new(Settings::default());
    for (prefix, size) in [("", 100), ("m", 100), ("m", 200)] {
        player.call(&format!("SADD all {}", numbered(prefix, size)));
        for (command, count) in [("SRANDMEMBER", 10), ("SRANDMEMBER", 50), ("SPOP", 50)]
            .into_iter()
            .chain([-20, -400].map(|count| ("SRANDMEMBER", count)))
        {
            let mut times = BTreeMap::<_, usize>::new();
            for _ in 0..100 * size / i32::unsigned_abs(count) as usize {
                player.call("COPY all s");
                let picks = strings_in(&player.call(&format!("{command} s {count}")));
                assert!(count < 0 || BTreeSet::from_iter(&picks).len() == count as usize);
                if command == "SPOP" {
                    player.call(&format!("SADD s {}", picks.join(" ")));
                }
                picks.into_iter().for_each(|pick| *times.entry(pick).or_default() += 1);
            }
            assert_eq!(times.len(), size);
            assert!(times.values().all(|times| (55..150).contains(times)), "{command} {count}");
        }
        player.call("FLUSHALL");
    }
}

#[test]
fn an_endless_count_is_refused_once_the_reply_is_too_long() {
    let mut settings = Settings::default();
    settings.requests.max_output_buffer_bytes = 1000;
    Player::new(settings).play(
        "
        > SADD s a
        (integer) 1
        > SRANDMEMBER s -9223372036854775807
        (error) ERR reply is longer than max_output_buffer_bytes; ask for less at a time
        > SRANDMEMBER missing -9223372036854775807
        []
    ",
    );
}

#[test]
fn a_scan_of_a_big_set_gives_each_member_once() {
    let mut player = Player::new(Settings::default());
    player.call_audited(&format!("SADD s {}", numbered("", 3000)));
    player.call_audited("SUNIONSTORE s s");
    let (mut cursor, mut found) = ("0".to_owned(), Vec::new());
    while found.is_empty() || cursor != "0" {
        let mut page = strings_in(&player.call(&format!("SSCAN s {cursor} COUNT 50")));
        assert!(page.len() < 60);
        cursor = page.remove(0);
        found.extend(page.iter().map(|member| member.parse::<u32>().unwrap()));
    }
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..3000));
}

fn some_members(rng: &mut Rng) -> Vec<String> {
    let (kinds, most) = (rng.choice([2, 2, 3, 4]).unwrap(), rng.choice([3, 3, 20, 150]).unwrap());
    let count = rng.usize(1..=most);
    let member = |_| match rng.u8(..kinds) {
        0 => rng.i8(-20..20).to_string(),
        1 => ((1i64 << (8 * rng.u8(1..8) - 1)) * rng.i64(-1..=1) + rng.i64(-1..=0)).to_string(),
        2 => format!("m{}", rng.u8(..)),
        _ => format!("{:0>1$}", rng.u8(..), rng.choice([64, 65]).unwrap()),
    };
    (0..count).map(member).collect()
}

#[test]
fn random_commands_agree_with_a_model() {
    let (mut rng, mut settings) = (Rng::with_seed(1), Settings::default());
    settings.memory.set_max_intset_entries = 16;
    let (mut player, mut model) = (Player::new(settings), [const { BTreeSet::new() }; 8]);
    for _ in 0..400 {
        let (key, members) = (rng.usize(..model.len()), some_members(&mut rng));
        let mut call = |name, rest| player.call_audited(&format!("{name} {key} {rest}"));
        match rng.u8(..10) {
            0..4 => {
                let added = members.iter().filter(|&member| model[key].insert(member.clone()));
                assert_eq!(call("SADD", members.join(" ")), format!("(integer) {}", added.count()));
            }
            4..6 => {
                let removed = members.iter().filter(|&member| model[key].remove(member)).count();
                assert_eq!(call("SREM", members.join(" ")), format!("(integer) {removed}"));
            }
            6..8 => {
                let popped = strings_in(&call("SPOP", members.len().to_string()));
                assert_eq!(popped.len(), members.len().min(model[key].len()));
                assert!(popped.iter().all(|member| model[key].remove(member)));
            }
            _ => {
                let sources = Vec::from_iter((0..rng.usize(1..12)).map(|_| rng.usize(..8)));
                let name = rng.choice(["SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"]).unwrap();
                let combine = |left, right| match name {
                    "SINTERSTORE" => &left & &right,
                    "SUNIONSTORE" => &left | &right,
                    _ => &left - &right,
                };
                model[key] = sources.iter().map(|&at| model[at].clone()).reduce(combine).unwrap();
                let sources = Vec::from_iter(sources.iter().map(usize::to_string)).join(" ");
                assert_eq!(call(name, sources), format!("(integer) {}", model[key].len()));
            }
        }
        let mut listed = strings_in(&player.call(&format!("SMEMBERS {key}")));
        listed.sort();
        assert!(listed.iter().eq(&model[key]));
    }
}
