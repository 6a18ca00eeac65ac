//! DUMP and RESTORE, of keys and of function libraries, both ways with Redis and Valkey.

use fastrand::Rng;
use ruvio_tests::{Client, Peer, Ruvio, Value};

use crate::SHARDS;

const KINDS: [&str; 6] = ["string", "list", "set", "zset", "hash", "stream"];
const FAR_FUTURE_MS: u64 = 4_000_000_000_000;

/// `line`, split at spaces, with `more` words after it.
fn words(line: &str, more: &[&[u8]]) -> Vec<Vec<u8>> {
    line.split(' ').map(str::as_bytes).chain(more.iter().copied()).map(Vec::from).collect()
}

fn call(client: &mut Client, line: &str, more: &[&[u8]]) -> Value {
    client.call(&words(line, more))
}

/// Integers of every width, and strings around each length at which an encoding changes.
fn element(rng: &mut Rng, is_short: bool) -> Vec<u8> {
    let long = [63, 64, 126, 300, 4095, 4096, 16_377, 16_378, 16_379, 70_000];
    match rng.u8(..if is_short { 8 } else { 9 }) {
        0..4 => (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
        4..8 => (0..rng.usize(..20)).map(|_| rng.u8(..)).collect(),
        _ => {
            rng.u16(..).to_le_bytes().into_iter().cycle().take(rng.choice(long).unwrap()).collect()
        }
    }
}

/// Makes `key` a random value. If `is_redis`, a stream may have what only Redis 8.8 has.
fn fill(client: &mut Client, key: &str, kind: &str, is_redis: bool, rng: &mut Rng) {
    let (len, is_short) = (rng.choice([1, 3, 20, 150, 600]).unwrap(), rng.bool());
    let is_plain = rng.bool();
    let mut commands = Vec::new();
    let mut run = |line: String, more: &[&[u8]]| commands.push(words(&line, more));
    for at in 1..=if kind == "string" { 1 } else { len } {
        let (one, other) = (element(rng, is_short), element(rng, is_short));
        let score = [at as f64, rng.f64() - 0.5, 1e300, f64::NEG_INFINITY][rng.usize(..4)];
        let deadline = FAR_FUTURE_MS + rng.u64(..1 << 33);
        match kind {
            "string" => run(format!("SET {key}"), &[&one]),
            "list" => run(format!("RPUSH {key}"), &[&one]),
            "set" if is_plain => run(format!("SADD {key} {}", rng.i64(..) >> (len % 64)), &[]),
            "set" => run(format!("SADD {key}"), &[&one]),
            "zset" => run(format!("ZADD {key} {score:e}"), &[&one]),
            "hash" if is_plain || rng.bool() => run(format!("HSET {key}"), &[&one, &other]),
            "hash" => run(format!("HSETEX {key} PXAT {deadline} FIELDS 1"), &[&one, &other]),
            _ if rng.bool() => run(format!("XADD {key} {at}-1 name"), &[&one]),
            _ => run(format!("XADD {key} {at}-{} name 1", rng.u64(..)), &[&one, &other]),
        }
    }
    if kind == "stream" && !is_plain {
        let steps = [
            format!("XGROUP CREATE {key} late $"),
            format!("XGROUP CREATECONSUMER {key} g idle"),
            format!("XREADGROUP GROUP g bob COUNT 7 STREAMS {key} >"),
            format!("XDEL {key} 2-1 3-1 9-1"),
            format!("XTRIM {key} MAXLEN {}", len / 2),
            format!("XNACK {key} g FAIL IDS 3 3-1 1-1 4-1"),
            format!("XADD {key} IDMP producer message * a 1"),
        ];
        run(format!("XGROUP CREATE {key} g 0"), &[]);
        run(format!("XREADGROUP GROUP g ann COUNT 5 STREAMS {key} >"), &[]);
        let known = &steps[..if is_redis { 7 } else { 5 }];
        known.iter().filter(|_| rng.bool()).for_each(|step| run(step.clone(), &[]));
    }
    assert_eq!(client.try_pipeline(&commands).unwrap().iter().find(|it| it.is_error()), None);
}

/// All that a client can learn of the value, in a form that equal values share.
fn contents(client: &mut Client, key: &str, kind: &str, is_redis: bool) -> Vec<Value> {
    let sorted = |reply: Value| {
        let mut items = reply.items().to_vec();
        items.sort();
        items
    };
    match kind {
        "string" => vec![client.run(&format!("GET {key}"))],
        "list" => vec![client.run(&format!("LRANGE {key} 0 -1"))],
        "set" => sorted(client.run(&format!("SMEMBERS {key}"))),
        "zset" => vec![client.run(&format!("ZRANGE {key} 0 -1 WITHSCORES"))],
        "hash" => {
            let fields = sorted(client.run(&format!("HKEYS {key}")));
            let names = Vec::from_iter(fields.iter().map(Value::bytes));
            let values = call(client, &format!("HMGET {key}"), &names);
            let times = call(client, &format!("HPEXPIRETIME {key} FIELDS {}", names.len()), &names);
            vec![Value::Array(fields), values, times]
        }
        _ => {
            let is_compared = |name: &str| match name {
                "radix-tree-keys" | "radix-tree-nodes" | "lag" => false,
                _ => {
                    is_redis || !["id", "pid", "iid", "nack"].iter().any(|it| name.starts_with(it))
                }
            };
            let mut facts = Vec::new();
            flatten(
                &client.run(&format!("XINFO STREAM {key} FULL COUNT 0")),
                &is_compared,
                &mut facts,
            );
            facts
        }
    }
}

fn flatten(report: &Value, is_compared: &impl Fn(&str) -> bool, facts: &mut Vec<Value>) {
    for pair in report.items().chunks(2).filter(|pair| is_compared(pair[0].text())) {
        match pair[0].text() {
            "groups" => pair[1].items().iter().for_each(|it| flatten(it, is_compared, facts)),
            _ => facts.extend_from_slice(pair),
        }
    }
}

fn values_go_both_ways(peer: &Peer, is_redis: bool) {
    let (mut server, mut rng) = (Ruvio::start(SHARDS), Rng::with_seed(8));
    let (mut ours, mut theirs, mut kept) = (server.client(), peer.client(), Vec::new());
    for (round, kind) in KINDS.into_iter().cycle().take(90).enumerate() {
        let key = format!("{kind}:{round}");
        fill(&mut theirs, &key, kind, is_redis, &mut rng);
        let expected = contents(&mut theirs, &key, kind, is_redis);
        let restore = format!("RESTORE {key} 0");
        let payload = theirs.run(&format!("DUMP {key}"));
        assert_eq!(call(&mut ours, &restore, &[payload.bytes()]), Value::ok(), "{key}");
        assert!(contents(&mut ours, &key, kind, is_redis) == expected, "{key} came in changed");

        let payload = ours.run(&format!("DUMP {key}"));
        let reply = call(&mut theirs, &restore, &[payload.bytes(), b"REPLACE"]);
        // Valkey does not read Redis's type for a hash with deadlines.
        assert_eq!(reply.is_error(), !is_redis && payload.bytes()[0] == 24, "{key}: {reply}");
        assert!(contents(&mut theirs, &key, kind, is_redis) == expected, "{key} went out changed");
        kept.push((key, kind, expected));
    }
    server.crash();
    server.relaunch();
    assert!(server.comes_up());
    let mut ours = server.client();
    for (key, kind, expected) in kept {
        assert!(contents(&mut ours, &key, kind, is_redis) == expected, "{key} was not recovered");
    }
}

/// Has a peer check every byte of what it is given.
const WARY: [&str; 2] = ["--sanitize-dump-payload", "yes"];

#[test]
fn random_values_go_both_ways_with_redis() {
    values_go_both_ways(&Peer::redis(&WARY), true);
}

#[test]
fn random_values_go_both_ways_with_valkey() {
    values_go_both_ways(&Peer::valkey(&WARY), false);
}

#[test]
fn restore_answers_and_announces_as_redis_does() {
    let server = Ruvio::builder().env("RUVIO_NOTIFY_KEYSPACE_EVENTS", "EAnoc").start();
    let redis = Peer::redis(&["--notify-keyspace-events", "EAnoc"]);
    let mut source = redis.client();
    source.pipeline(["SET string v", "RPUSH list a b"]);
    let [string, list] = ["DUMP string", "DUMP list"].map(|line| source.run(line).bytes().to_vec());
    let damaged = [&[2], &list[1..]].concat();
    let cases: [(&str, &[u8], &str); 13] = [
        ("0", &string, ""),
        ("x", &damaged, ""),
        ("0", &damaged, "REPLACE"),
        ("-1", &damaged, "REPLACE"),
        ("0", &list, "FREQ 256"),
        ("0", &list, "IDLETIME -1"),
        ("0", &list, "REPLACE IDLETIME"),
        ("4000000000000", &string, "REPLACE ABSTTL FREQ 3"),
        ("0", &list, "REPLACE"),
        ("4000000000000", &list, "ABSTTL REPLACE"),
        ("1", &list, "ABSTTL REPLACE"),
        ("1", &string, "ABSTTL"),
        ("0", &list, "IDLETIME 5"),
    ];
    let play = |mut client: Client, mut listener: Client| {
        listener.run("PSUBSCRIBE __*");
        let mut seen = Vec::new();
        for (ttl, payload, options) in cases {
            let more = [payload].into_iter().chain(options.split_whitespace().map(str::as_bytes));
            seen.push(call(&mut client, &format!("RESTORE k {ttl}"), &Vec::from_iter(more)));
            seen.push(client.run("PEXPIRETIME k"));
        }
        listener.send("PING");
        seen.extend(
            std::iter::repeat_with(|| listener.read()).take_while(|it| it.items().len() > 2),
        );
        Vec::from_iter(seen.iter().map(Value::to_string))
    };
    assert_eq!(play(server.client(), server.client()), play(redis.client(), redis.client()));
}

fn load(client: &mut Client, library: &str, function: &str, answer: u8) {
    let code = format!(
        "#!lua name={library}\nredis.register_function('{function}', function() return {answer} end)"
    );
    assert_eq!(client.call(&["FUNCTION", "LOAD", "REPLACE", &code]), Value::bulk(library));
}

#[test]
fn libraries_go_both_ways_whole_or_not_at_all() {
    let server = Ruvio::start(SHARDS);
    let answers = |client: &mut Client| {
        ["f", "g", "h"].map(|name| match client.run(&format!("FCALL {name} 0")) {
            Value::Integer(answer) => answer,
            _ => 0,
        })
    };
    for peer in [Peer::redis(&[]), Peer::valkey(&[])] {
        let (mut one, mut other) = (peer.client(), server.client_of(SHARDS - 1));
        for _ in 0..2 {
            let _ = [&mut one, &mut other].map(|client| client.run("FUNCTION FLUSH"));
            load(&mut one, "a", "f", 1);
            load(&mut one, "b", "g", 2);
            load(&mut other, "c", "g", 3);
            let payload = one.run("FUNCTION DUMP");
            let restore = |other: &mut Client, policy: &str, expected| {
                let reply = call(other, "FUNCTION RESTORE", &[payload.bytes(), policy.as_bytes()]);
                assert_eq!(answers(other), expected, "{policy}: {reply}");
                reply
            };
            assert_eq!(
                restore(&mut other, "REPLACE", [0, 3, 0]).error(),
                "ERR Function g already exists"
            );
            assert_eq!(restore(&mut other, "FLUSH", [1, 2, 0]), Value::ok());
            assert!(restore(&mut other, "APPEND", [1, 2, 0]).error().starts_with("ERR Library "));
            load(&mut other, "a", "f", 4);
            load(&mut other, "c", "h", 5);
            assert_eq!(restore(&mut other, "REPLACE", [1, 2, 5]), Value::ok());
            std::mem::swap(&mut one, &mut other);
        }
    }
}
