//! Checks the commands that span keys, and that both encodings answer alike.

use ruvio_shared::settings::Settings;

use crate::commands::transcript::{Player, transcript};

#[test]
fn sorted_and_plain_sets_are_combined() {
    transcript(
        r#"
        > ZADD z 1 a 2 7 inf c
        (integer) 3
        > SADD s 7 8
        (integer) 2
        > ZUNION 3 z s missing WEIGHTS 0 3 1 WITHSCORES
        ["a", "0", "c", "0", "7", "3", "8", "3"]
        > ZUNION 2 z s AGGREGATE COUNT WITHSCORES
        ["8", "1", "a", "1", "c", "1", "7", "2"]
        > ZINTER 2 z s AGGREGATE MAX WITHSCORES
        ["7", "2"]
        > ZINTERCARD 2 z z LIMIT 2
        (integer) 2
        > ZDIFF 2 z s
        ["a", "c"]
        > ZDIFFSTORE s 2 s z
        (integer) 1
        > ZRANGE s 0 -1 WITHSCORES
        ["8", "1"]
        > ZINTERSTORE s 2 s z
        (integer) 0
        > EXISTS s
        (integer) 0
        > ZUNIONSTORE d 0 z
        (error) ERR at least 1 input key is needed for 'zunionstore' command
        > ZDIFF 1 z WEIGHTS 1
        (error) ERR syntax error
    "#,
    );
}

fn random_command(rng: &mut fastrand::Rng) -> String {
    let [key, other] = [(); 2].map(|()| rng.choice(["x", "y"]).unwrap());
    let [name, last] = [(); 2].map(|()| format!("m{}", rng.u8(..120)));
    let [low, high] = [(); 2].map(|()| rng.i16(-20..130));
    let score = rng.choice(["0", "1", "-3", "0.25", "77", "300", "1e12", "inf"]).unwrap();
    match rng.u8(..16) {
        0..3 => format!("ZADD {key} CH {score} {name} {low} {last}"),
        3 => format!("ZINCRBY {key} {low} {name}"),
        4 => format!("ZREM {key} {name} {last}"),
        5 => format!("ZPOPMIN {key} {}", rng.u8(..4)),
        6 => format!("ZMPOP 2 {key} {other} MAX COUNT 3"),
        7 => format!("ZREMRANGEBYRANK {key} {low} {high}"),
        8 => format!("ZREMRANGEBYSCORE {key} ({low} {score}"),
        9 => format!("ZREVRANK {key} {name} WITHSCORE"),
        10 => format!("ZRANGE {key} {score} ({low} BYSCORE REV LIMIT 2 70 WITHSCORES"),
        11 => format!("ZRANGESTORE {key} {other} {low} {high}"),
        12 => format!("ZUNIONSTORE {key} 2 x y"),
        13 => format!("ZINTERSTORE names 1 {key} WEIGHTS 0\nZREMRANGEBYLEX names ({name} [{last}"),
        _ => (0..40).fold(format!("ZADD {key}"), |text, _| {
            format!("{text} {} m{}", rng.u8(..50), rng.u8(..120))
        }),
    }
}

#[test]
fn random_commands_get_the_same_replies_from_packed_and_big_values() {
    let [mut packed, mut big] = [(); 2].map(|()| Player::new(Settings::default()));
    big.shard.keyspace.limits.sorted_set_entries = 3;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..250 {
        for command in random_command(&mut rng).lines() {
            assert_eq!(big.call_audited(command), packed.call_audited(command), "{command}");
        }
    }
}

#[test]
fn a_value_of_many_chunks_is_saved_undone_and_replayed() {
    let mut player = Player::new(Settings::default());
    for number in 0..5_000 {
        player.call(&format!("ZADD z {} member:{number:04}", number / 1000));
    }
    player.play(
        r#"
        > OBJECT ENCODING z
        "skiplist"
        > ZLEXCOUNT z (member:0999 [member:3000
        (integer) 2001
        > ZREMRANGEBYSCORE z 1 3
        (integer) 3000
        > ZRANK z member:4000
        (integer) 1000
        > ZREMRANGEBYRANK z 0 -1
        (integer) 2000
        > EXISTS z
        (integer) 0
    "#,
    );
}
