//! Subscriptions and the change stream.

use std::collections::BTreeSet;

use ruvio_client::{ChangeOptions, KeyEvent, Pipeline, Subscriber};
use ruvio_tests::{PATIENCE, eventually};

use super::*;

fn notifying() -> Builder {
    Ruvio::builder().flag("--notify-keyspace-events", "Exe")
}

fn payloads(subscriber: &mut Subscriber, count: usize) -> BTreeSet<String> {
    let messages = (0..count).map(|_| subscriber.receive(PATIENCE).unwrap().unwrap());
    messages.map(|message| String::from_utf8(message.payload).unwrap()).collect()
}

#[test]
fn subscriptions_of_every_kind_come_back() {
    on_every_shape(notifying(), |server, c| {
        let keys = key_on_each_shard(server, "k");
        let mut subscriber = c.subscriber();
        subscriber.subscribe(["news", "dropped"])?;
        subscriber.psubscribe("sport.*")?;
        subscriber.ssubscribe(&keys)?;
        subscriber.listen(KeyEvent::Expired)?;
        subscriber.unsubscribe("dropped");
        for is_first in [true, false] {
            assert_eq!((c.publish("dropped", 0)?, c.publish("sport.golf", 0)?), (0, 1));
            assert_eq!(subscriber.receive(PATIENCE)?.unwrap().pattern.unwrap(), b"sport.*");
            assert_eq!(c.publish("news", "hello")?, 1);
            let mut expected = BTreeSet::from(["hello".into()]);
            for key in &keys {
                c.spublish(key, format!("to {key}"))?;
                c.set_ex(key, 1, MOMENT)?;
                expected.extend([key.clone(), format!("to {key}")]);
            }
            assert_eq!(payloads(&mut subscriber, expected.len()), expected);
            assert_eq!(subscriber.receive(MOMENT)?, None);
            if is_first {
                (0..keys.len()).for_each(|shard| drop(server.replace_worker(shard)));
                eventually("they are back", || {
                    subscriber.receive(MOMENT).unwrap();
                    subscriber.reconnects() == keys.len() as u64 && subscriber.is_connected()
                });
                while subscriber.receive(MOMENT)?.is_some() {}
            }
        }
        Ok(())
    });
}

#[test]
fn a_refused_renewal_stops_no_other() -> Result<()> {
    let server = Ruvio::start(1);
    let mut admin = connect(&server);
    admin.call::<()>(("ACL", "SETUSER", "app", "on", ">pw", "allchannels", "+@all"))?;
    let mut subscriber = Client::open(&format!("app:pw@{HOST}:{}", server.port()))?.subscriber();
    subscriber.subscribe(["a", "b", "c"])?;
    admin.call::<()>(("ACL", "SETUSER", "app", "resetchannels", "&a", "&c"))?;
    assert_eq!(kind_of(subscriber.receive(PATIENCE)), Some(ErrorKind::NoPermission));
    for channel in ["a", "b", "c"] {
        admin.publish(channel, channel)?;
    }
    assert_eq!(payloads(&mut subscriber, 2), ["a".into(), "c".into()].into());
    assert!(!subscriber.is_connected());

    admin.call::<()>(("ACL", "SETUSER", "app", "&b"))?;
    subscriber.subscribe("b")?;
    assert_eq!((admin.publish("b", "b")?, subscriber.is_connected()), (1, true));
    Ok(())
}

#[test]
fn a_listener_can_keep_to_one_shard() -> Result<()> {
    let server = notifying().shards(4).start();
    let mut client = connect(&server);
    let mut subscriber = client.subscriber();
    subscriber.listen_on(2, KeyEvent::Expired)?;
    assert!(is_refused(subscriber.listen_on(4, KeyEvent::Expired)));
    key_on_each_shard(&server, "k").iter().try_for_each(|key| client.set_ex(key, 1, MOMENT))?;
    assert_eq!(payloads(&mut subscriber, 1), [server.key("k", 2)].into());
    assert_eq!(subscriber.receive(MOMENT)?, None);
    Ok(())
}

#[test]
fn evictions_are_heard_in_the_database_of_the_handle() -> Result<()> {
    let builder = notifying().flag("--maxmemory", 32 << 20).flag("--durability", "memory");
    let server = builder.flag("--maxmemory-policy", "allkeys-lru").start();
    let mut client = connect(&server).into_database(5)?;
    let mut subscriber = client.subscriber();
    subscriber.listen(KeyEvent::Evicted)?;
    let value = vec![0u8; 200_000];
    (0..300).try_for_each(|key| client.set(key, &value))?;
    assert_eq!(subscriber.receive(PATIENCE)?.unwrap().channel, b"__keyevent@5__:evicted");
    Ok(())
}

#[test]
fn records_come_whole_and_once_across_kills_and_readers() {
    on_every_shape(Ruvio::builder().flag("--durability", "always"), |server, c| {
        let options = |after| ChangeOptions { after, values: true, ..Default::default() };
        let mut reader = c.changes(options(Default::default()))?;
        let keys = key_on_each_shard(server, "k");
        let mut next = vec![0; keys.len()];
        for round in 0..3 {
            let mut writes = Pipeline::new();
            for (key, number) in
                keys.iter().flat_map(|key| (0..20).map(move |n| (key, round * 20 + n)))
            {
                writes.mset(Vec::from_iter((0..30).map(|n| (format!("{{{key}}}{n}"), number))));
            }
            c.query::<()>(&writes)?;
            for count in 0..writes.len() {
                match (round, count) {
                    (1, 5) => drop(server.replace_worker(keys.len() - 1)),
                    (2, 5) => {
                        reader = c.changes(options(reader.position().to_string().parse()?))?
                    }
                    _ => {}
                }
                let record = reader.receive(PATIENCE)?.unwrap();
                let values = Vec::from_iter(record.changes.into_iter().map(|change| change.value));
                assert_eq!(values, vec![Some(next[record.shard].to_string().into_bytes()); 30]);
                next[record.shard] += 1;
            }
        }
        assert_eq!(reader.receive(MOMENT)?, None);
        Ok(())
    });
}

#[test]
fn changes_are_filtered_and_include_hot_keys() -> Result<()> {
    let server = Ruvio::builder().shards(2).flag("--hot-keys", "hot:*").start();
    let mut client = connect(&server);
    let (pattern, kinds) = (Some(b"hot:*".into()), vec!["put".into()]);
    let mut reader = client.changes(ChangeOptions { pattern, kinds, ..Default::default() })?;
    client.query::<()>(Pipeline::new().set("cold", 1).set("hot:1", 1).del("hot:1"))?;
    let record = reader.receive(PATIENCE)?.unwrap();
    assert_eq!((record.shard, record.changes[0].key.as_deref()), (2, Some(&b"hot:1"[..])));
    assert_eq!(reader.receive(MOMENT)?, None);
    Ok(())
}

#[test]
fn a_position_that_the_log_lacks_asks_for_a_resync() -> Result<()> {
    let server = Ruvio::start(1);
    for position in ["0:999999", "7:0"] {
        let options = ChangeOptions { after: position.parse()?, ..Default::default() };
        let outcome =
            connect(&server).changes(options).and_then(|mut reader| reader.receive(PATIENCE));
        assert!(matches!(outcome, Err(Error::Resync { .. })), "{outcome:?}");
    }
    Ok(())
}
