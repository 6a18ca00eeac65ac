//! Several shards as one server: routing, reply order, both port modes and the cluster's identity.

use std::collections::BTreeSet;

use ruvio_tests::{Client, Ruvio, Shard, Value, eventually, shard_of};

const SHARDS: usize = 4;

fn single_port() -> Ruvio {
    Ruvio::builder().shards(SHARDS).env("RUVIO_PORT_MODE", "single").start()
}

/// Sets many keys, each to its own name.
fn fill(client: &mut Client) -> BTreeSet<String> {
    let keys: BTreeSet<_> = (0..400).map(|number| format!("key:{number}")).collect();
    let replies = client.pipeline(keys.iter().map(|key| format!("SET {key} {key}")));
    assert!(replies.iter().all(|reply| *reply == Value::ok()));
    keys
}

fn names(reply: &Value) -> BTreeSet<String> {
    reply.items().iter().map(|name| name.text().to_owned()).collect()
}

#[test]
fn every_port_reaches_every_key_and_lists_only_its_own() {
    let server = Ruvio::start(SHARDS);
    let keys = fill(&mut server.client());
    for shard in 0..SHARDS {
        let mut client = server.client_of(shard);
        let values = client.pipeline(keys.iter().map(|key| format!("GET {key}")));
        assert!(values.iter().map(Value::text).eq(&keys));
        let own = keys.iter().filter(|key| shard_of(key, SHARDS) == shard);
        assert!(names(&client.run("KEYS *")).iter().eq(own));
    }
}

#[test]
fn mixed_pipelines_are_answered_in_order() {
    let server = Ruvio::start(SHARDS);
    let keys: Vec<_> = (0..SHARDS).map(|shard| server.key("n", shard)).collect();
    let (mut random, mut counts) = (fastrand::Rng::with_seed(2), [0; SHARDS]);
    for port in 0..SHARDS {
        let step = |number: usize| match (random.u8(..40), random.usize(..SHARDS)) {
            (0, _) => (format!("ECHO {number}"), Value::bulk(number.to_string())),
            (1, _) => {
                let error = "ERR wrong number of arguments for 'get' command";
                ("GET".to_owned(), Value::Error(error.to_owned()))
            }
            (_, shard) => {
                counts[shard] += 1;
                (format!("INCR {}", keys[shard]), Value::Integer(counts[shard]))
            }
        };
        let (lines, expected): (Vec<_>, Vec<_>) = (0..3000).map(step).unzip();
        assert_eq!(server.client_of(port).pipeline(lines), expected);
    }
}

#[test]
fn each_client_keeps_its_protocol_through_a_forward() {
    let server = Ruvio::start(2);
    let (mut old, mut new) = (server.client(), server.client().resp3());
    let mget = format!("MGET {}", server.key("missing", 1));
    assert_eq!(new.run(&mget).items(), [Value::Null]);
    assert_eq!(old.run(&mget).items(), [Value::NilBulk]);
}

#[test]
fn the_keys_of_a_command_must_share_a_slot() {
    let server = Ruvio::start(SHARDS);
    for port in 0..SHARDS {
        server.client_of(port).transcript(
            r#"
            > MSET {a}1 x {b}2 y
            (error) CROSSSLOT Keys in request don't hash to the same slot
            > MSET {a}1 x {a}2 y
            OK
            > DEL {a}1 {a}2
            (integer) 2
            > EXISTS {b}2
            (integer) 0
            "#,
        );
    }
}

#[test]
fn a_single_port_covers_every_shard_in_keyless_commands() {
    let server = single_port();
    let mut client = server.client();
    let keys = fill(&mut client);
    assert_eq!(client.run("DBSIZE").integer(), 400);
    assert_eq!(names(&client.run("KEYS *")), keys);

    let (mut cursor, mut scanned) = ("0".to_owned(), BTreeSet::new());
    loop {
        let page = client.call(&["SCAN", &cursor]);
        scanned.extend(names(&page.items()[1]));
        cursor = page.items()[0].text().to_owned();
        if cursor == "0" {
            break;
        }
    }
    assert_eq!(scanned, keys);

    for shard in 0..SHARDS {
        let key = server.key("only", shard);
        let replies =
            client.pipeline(["FLUSHALL", "RANDOMKEY", &format!("SET {key} 1"), "RANDOMKEY"]);
        assert_eq!(replies, [Value::ok(), Value::NilBulk, Value::ok(), Value::bulk(key)]);
    }
}

#[test]
fn a_single_port_spreads_its_clients() {
    let server = single_port();
    let (mut clients, mut shards) = (Vec::new(), BTreeSet::new());
    eventually("every worker has a client", || {
        let mut client = server.client();
        // Each worker hands out the ids of one remainder.
        shards.insert(client.run("CLIENT ID").integer() % SHARDS as i64);
        clients.push(client);
        shards.len() == SHARDS
    });
}

#[test]
fn every_port_advertises_the_chosen_address() {
    let builder = Ruvio::builder().shards(SHARDS).flag("--advertised-host", "cache.example");
    let server = builder.flag("--advertised-port", 7000).start();
    for port in 0..SHARDS {
        let slots = server.client_of(port).run("CLUSTER SLOTS");
        assert_eq!(slots.items().len(), SHARDS);
        for (range, shard) in slots.items().iter().zip(0..) {
            let [first, last, node] = range.items() else { panic!("not a range: {range}") };
            assert_eq!([first.integer(), last.integer() + 1], [shard * 4096, (shard + 1) * 4096]);
            let address = [Value::bulk("cache.example"), Value::Integer(7000 + shard)];
            assert_eq!(node.items()[..2], address);
        }
    }
}

#[test]
fn node_ids_differ_and_survive_a_restart() {
    let ids = |server: &Ruvio| -> Vec<_> {
        (0..SHARDS).map(|shard| server.client_of(shard).run("CLUSTER MYID")).collect()
    };
    let mut server = Ruvio::start(SHARDS);
    let before = ids(&server);
    assert_eq!(BTreeSet::from_iter(&before).len(), SHARDS);
    server.restart();
    assert_eq!(ids(&server), before);
}

#[test]
fn info_is_the_same_on_every_port() {
    let server = Ruvio::start(SHARDS);
    let mut clients: Vec<_> = (0..SHARDS).map(|shard| server.client_of(shard)).collect();
    fill(&mut clients[0]);
    let run_id = clients[0].info("run_id");
    for client in &mut clients {
        assert_eq!(client.info("run_id"), run_id);
        assert_eq!(client.info("process_id"), server.pid().to_string());
        assert!(client.info("db0").starts_with("keys=400,"));
        assert_eq!(Shard::all(client).iter().map(|shard| shard.keys).sum::<u64>(), 400);
        eventually("all clients count", || client.info("connected_clients") == SHARDS.to_string());
    }
}
