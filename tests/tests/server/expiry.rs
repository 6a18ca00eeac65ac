//! Deadlines on a real clock.

use ruvio_tests::{Ruvio, Value, eventually};

#[test]
fn keys_that_nobody_touches_expire_on_time_and_others_stay() {
    let server = Ruvio::start(2);
    let (mut client, lasting) = (server.client(), server.key("lasting", 1));
    assert_eq!(client.run(&format!("SET {lasting} 1 EX 1000")), Value::ok());
    let tag = server.key("brief", 1);
    client.pipeline((0..5000).map(|number| format!("SET {{{tag}}}{number} 1 PX 50")));
    // INFO runs on shard 0, so only the timer can remove the keys of shard 1.
    eventually("they have expired", || client.info("expired_keys") == "5000");
    assert_eq!(server.client_of(1).run("KEYS *").items(), [Value::bulk(lasting)]);
}

#[test]
fn fields_that_nobody_touches_expire_on_time_and_others_stay() {
    let server = Ruvio::start(2);
    let (mut client, key) = (server.client(), server.key("hash", 1));
    assert_eq!(client.run(&format!("HSET {key} lasting 1")), Value::Integer(1));
    client.pipeline((0..5000).map(|number| format!("HSETEX {key} PX 50 FIELDS 1 {number} 1")));
    eventually("they have expired", || client.info("expired_subkeys") == "5000");
    assert_eq!(client.run(&format!("HKEYS {key}")).items(), [Value::bulk("lasting")]);
}
