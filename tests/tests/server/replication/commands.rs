//! What clients see of replication: READONLY, WAIT, WAITAOF, ROLE and INFO.

use std::time::Duration;

use super::*;

const READONLY: &str = "READONLY You can't write against a read only replica.";
const A_WHILE: Duration = Duration::from_millis(50);

#[test]
fn a_replica_refuses_writes_from_clients_transactions_and_scripts() {
    let primary = Primary::start(node(2));
    let library = r##""#!lua name=l\nredis.register_function('put', function(keys) return redis.call('SET', keys[1], 2) end) redis.register_function{function_name='get', flags={'no-writes'}, callback=function(keys) return redis.call('GET', keys[1]) end}""##;
    assert_eq!(primary.client().run(&format!("FUNCTION LOAD {library}")).text(), "l");
    let keys = [primary.key("k", 0), primary.key("k", 1)];
    keys.iter().for_each(|key| ok(&mut primary.client(), &format!("SET {key} 1")));
    let replica = primary.replica();
    let mut client = replica.client();
    for key in &keys {
        let mut run = |line: &str| client.run(&line.replace('@', key));
        for write in ["SET @ 2", "DEL @", "GETEX @", "BLPOP @ 0", "FLUSHALL", "FUNCTION FLUSH"] {
            assert_eq!(run(write).error(), READONLY, "{write}");
        }
        for script in [
            r#"EVAL "return redis.call('SET', KEYS[1], 2)" 1 @"#,
            r##"EVAL "#!lua\nreturn 1" 1 @"##,
            "FCALL put 1 @",
        ] {
            assert!(run(script).error().starts_with("READONLY"), "{script}");
        }
        assert_eq!(run("MULTI"), Value::ok());
        assert_eq!(run("SET @ 2").error(), READONLY);
        assert!(run("EXEC").error().starts_with("EXECABORT"));
        for read in ["GET @", r#"EVAL "return redis.call('GET', KEYS[1])" 1 @"#, "FCALL get 1 @"] {
            assert_eq!(run(read), Value::bulk("1"), "{read}");
        }
    }
    assert!(client.run("WAIT 0 0").error().contains("WAIT cannot be used with replica instances"));
    converge(&primary, &replica);
}

#[test]
fn a_read_that_would_cache_its_answer_leaves_a_replica_in_step() {
    let primary = Primary::start(node(1));
    let replica = primary.replica();
    for count in 1..=3 {
        primary.client().pipeline([&format!("PFADD visitors {count}"), "WAIT 1 0"]);
        assert_eq!(replica.client().run("PFCOUNT visitors").integer(), count);
    }
    primary.client().run("PFCOUNT visitors");
    converge(&primary, &replica);
}

#[test]
fn replicated_writes_reach_watchers_trackers_and_blocked_readers() {
    let primary = Primary::start(node(1));
    let replica = primary.replica();
    let (mut watcher, mut reader) = (replica.client(), replica.client());
    let mut tracker = replica.client().resp3();
    ok(&mut watcher, "WATCH k");
    tracker.pipeline(["CLIENT TRACKING ON", "GET k"]);
    reader.send("XREAD BLOCK 0 STREAMS events $");
    await_info(&mut watcher, "blocked_clients", "1");
    primary.client().pipeline(["SET k 1", "XADD events 1-1 f v", "WAIT 1 0"]);
    assert!(watcher.pipeline(["MULTI", "GET k", "EXEC"])[2].is_nil());
    assert_eq!(tracker.read().items()[0].text(), "invalidate");
    assert_eq!(reader.read().items()[0].items()[0].text(), "events");
}

#[test]
fn wait_covers_what_the_connection_wrote_on_any_shard() {
    let primary = Primary::start(node(4));
    let proxy = primary.proxy();
    let (near, far) = (primary.replica(), primary.replica_through(proxy.port()));
    for shard in 0..4 {
        let (mut client, key) = (primary.client_of(1), primary.key("k", shard));
        proxy.allow(0);
        ok(&mut client, &format!("SET {key} 1"));
        assert_eq!(client.run("WAIT 1 0").integer(), 1, "shard {shard}");
        assert_eq!(near.client().call(&["GET", &key]), Value::bulk("1"));
        assert_eq!(client.run("WAIT 2 20").integer(), 1);
        assert_eq!(client.pipeline(["MULTI", "WAIT 2 0", "EXEC"])[2].items().len(), 1);
        client.send("WAIT 2 0");
        client.send("PING");
        assert!(client.is_silent_for(A_WHILE));
        proxy.open();
        assert_eq!((client.read().integer(), client.read().text()), (2, "PONG"));
        assert_eq!(far.client().call(&["GET", &key]), Value::bulk("1"));
    }
}

#[test]
fn wait_counts_only_a_replica_that_has_the_writes_of_every_shard() {
    let primary = Primary::start(node(2));
    let proxies = [primary.proxy(), primary.proxy()];
    let _replicas = proxies.each_ref().map(|proxy| primary.replica_through(proxy.port()));
    let mut client = primary.client();
    // Each replica is left with the link of one shard, and not the same one.
    for (shard, proxy) in proxies.iter().enumerate() {
        proxy.close_port(shard);
    }
    for shard in 0..2 {
        let set = format!("SET {} 1", primary.key("k", shard));
        ok(&mut client, &set);
        let mut direct = primary.client_of(shard);
        assert_eq!(direct.pipeline([&set, "WAIT 1 0"])[1].integer(), 1);
    }
    assert_eq!(client.run("WAIT 1 20").integer(), 0);
    proxies[0].open();
    assert_eq!(client.run("WAIT 1 0").integer(), 1);
}

#[test]
fn wait_follows_a_pipeline_of_forwarded_writes() {
    let primary = Primary::start(node(4));
    let replica = primary.replica();
    let (mut writer, mut reader) = (primary.client(), replica.client());
    let keys: Vec<_> = (0..4).map(|shard| primary.key("k", shard)).collect();
    for round in 1..=50 {
        let writes = keys.iter().map(|key| format!("INCR {key}"));
        assert_eq!(writer.pipeline(writes.chain(["WAIT 1 0".to_owned()]))[4].integer(), 1);
        let seen = reader.pipeline(keys.iter().map(|key| format!("GET {key}")));
        assert_eq!(seen, vec![Value::bulk(round.to_string()); 4]);
    }
}

#[test]
fn waitaof_waits_for_the_disks_of_both_sides() {
    let primary = Primary::start(node(4));
    let proxy = primary.proxy();
    let replica = primary.replica_through(proxy.port());
    let mut client = primary.client();
    let counts = |reply: Value| reply.items().iter().map(Value::integer).collect::<Vec<_>>();
    let is_synced = |server: &Ruvio, sequence| {
        number(&mut server.client_of(3), "wal_durable_sequence") >= sequence
    };
    proxy.allow(0);
    ok(&mut client, &format!("SET {} 1", primary.key("k", 3)));
    let sequence = number(&mut primary.client_of(3), "wal_last_sequence");
    assert_eq!(counts(client.run("WAITAOF 1 0 0")), [1, 0]);
    assert!(is_synced(&primary, sequence));
    assert_eq!(counts(client.run("WAITAOF 0 1 20")), [1, 0]);
    proxy.open();
    assert_eq!(counts(client.run("WAITAOF 1 1 0")), [1, 1]);
    assert!(is_synced(&replica, sequence));
}

#[test]
fn role_and_info_describe_each_side_of_a_link() {
    assert_eq!(node(1).start().client().info("replication_role"), "off");
    let primary = Primary::start(node(2));
    let proxy = primary.proxy();
    proxy.close();
    let replica = following(node(2), proxy.port()).start();
    let (mut writer, mut reader) = (primary.client_of(1), replica.client_of(1));
    let assert_info = |client: &mut Client, fields: &[(&str, &str)]| {
        fields.iter().for_each(|(field, value)| await_info(client, field, value));
    };
    assert_info(&mut writer, &[("replication_role", "primary"), ("role", "master")]);
    assert_info(&mut writer, &[("replication_replicas", "0"), ("replica_retain_dropped", "0")]);
    assert_info(&mut reader, &[("replication_role", "replica"), ("role", "slave")]);
    assert_info(
        &mut reader,
        &[("master_link_status", "down"), ("master_last_io_seconds_ago", "-1")],
    );

    proxy.open();
    let set = format!("SET {} 1", primary.key("k", 1));
    writer.pipeline([&set, &set, "WAIT 1 0"]);
    let sequence = &writer.info("wal_last_sequence");
    assert_info(&mut writer, &[("replication_replicas", "1"), ("connected_slaves", "1")]);
    assert_info(
        &mut writer,
        &[("replication_replica_sequence", sequence), ("replication_send_lag", "0")],
    );
    assert_info(
        &mut reader,
        &[("slave_repl_offset", sequence), ("wal_durable_sequence", sequence)],
    );
    assert_info(&mut reader, &[("master_link_status", "up"), ("master_sync_in_progress", "0")]);
    assert!(number(&mut reader, "master_last_io_seconds_ago") >= 0);

    let sequence = Value::Integer(sequence.parse().unwrap());
    let (role, port) = (writer.run("ROLE"), Value::Integer((proxy.port() + 1).into()));
    assert_eq!(role.items()[..2], [Value::bulk("master"), sequence.clone()]);
    assert_eq!(role.items()[2].items().len(), 1);
    let [slave, host, connected] = ["slave", "127.0.0.1", "connected"].map(Value::bulk);
    assert_eq!(reader.run("ROLE").items(), [slave, host, port, connected, sequence]);
    assert_eq!(reader.run("HELLO 2").field("role").text(), "replica");

    proxy.close();
    await_info(&mut writer, "replication_replicas", "0");
    await_info(&mut reader, "master_link_status", "down");
    converge(&primary, &replica);
}

#[test]
fn a_replica_has_the_replid_of_its_primary_and_lists_the_big_strings_that_arrive() {
    let primary = Primary::start(node(2).flag("--wal-segment-bytes", "4mb"));
    let replica = primary.replica();
    ok(&mut primary.client(), &format!("SET big {}", "x".repeat(1 << 20)));
    converge(&primary, &replica);
    let mut client = replica.client_of(1);
    assert_eq!(client.info("master_replid"), primary.client().info("master_replid"));
    assert_eq!(client.run("RUVIO BIGKEYS").items()[0].items()[0].text(), "big");
    assert_eq!(client.run("MEMORY PURGE"), Value::ok());
}
