//! Raw calls, pipelines and keyless commands.

use std::collections::BTreeSet;

use ruvio_client::{Pipeline, Value};

use super::*;

#[test]
fn raw_commands_find_their_keys() {
    on_every_shape(Ruvio::builder(), |server, c| {
        for (shard, key) in key_on_each_shard(server, "k").iter().enumerate() {
            assert_eq!(c.shard_of(key), shard);
            c.call::<()>(("xread", "count", 1, "streams", key, 0))?;
            c.call::<()>(("ZUNION", 1, key))?;
            c.call::<()>(("BITOP", "NOT", key, key))?;
            c.call::<()>(("BLMPOP", 0.001, 1, key, "LEFT"))?;
            c.call::<()>(("Memory", "Usage", key))?;
            c.call::<()>(("EVAL", "return 1", 0, key))?;
            let mut raw = Pipeline::new();
            raw.call(("WATCH", key)).call("MULTI").ping().incr(key).call("EXEC");
            assert_eq!(c.query::<((), (), (), (), ((), i64))>(&raw)?.4.1, 1);
        }
        Ok(())
    });
}

#[test]
fn a_pipeline_larger_than_every_buffer_keeps_its_order() {
    on_every_shape(Ruvio::builder().flag("--durability", "memory"), |_, c| {
        let value =
            |number: usize| format!("{number:>0$}", if number == 7 { 60_000 } else { 4000 });
        let mut pipeline = Pipeline::new();
        for number in 0..3000 {
            pipeline.set(number, value(number)).get(number);
        }
        let replies: Vec<String> = c.query(&pipeline)?;
        assert!(replies.into_iter().skip(1).step_by(2).eq((0..3000).map(value)));
        let large = vec![7u8; 3 << 20];
        c.set("large", &large)?;
        assert!(c.get("large")? == Some(large));
        assert_eq!(c.run(&Pipeline::new())?, []);
        Ok(())
    });
}

#[test]
fn keyless_commands_cover_every_shard() {
    on_every_shape(Ruvio::builder(), |server, c| {
        let all: BTreeSet<u32> = (0..6000).collect();
        let mut fill = Pipeline::new();
        for key in &all {
            fill.set(key, 1);
        }
        c.query::<()>(&fill)?;
        assert_eq!(c.dbsize()?, 6000);
        assert_eq!(BTreeSet::from_iter(c.keys("*")?), all);
        assert_eq!(c.scan("*").collect::<Result<BTreeSet<u32>>>()?, all);
        let own = (0..6000).filter(|key| c.shard_of(key) == 0).count() as i64;
        assert_eq!(c.run_on(0, Pipeline::new().dbsize())?, [Value::Integer(own)]);
        assert!(is_refused(c.run_on(c.shards(), &fill)));
        assert!(c.call::<()>(("SCAN", "nonsense")).is_err());

        c.flushall()?;
        assert_eq!(c.randomkey::<String>()?, None);
        let last = server.key("last", c.shards() - 1);
        c.set(&last, 1)?;
        assert_eq!(c.randomkey()?, Some(last));
        assert_eq!(c.query::<((), u64)>(Pipeline::new().flushdb().dbsize())?.1, 0);
        Ok(())
    });
}

#[test]
fn commands_that_would_spoil_the_socket_are_not_sent() {
    let server = Ruvio::start(1);
    let mut client = connect(&server);
    for line in ["", "select 1", "MULTI", "WATCH k", "HELLO 3", "SUBSCRIBE c", "CLIENT REPLY OFF"] {
        assert!(is_refused(client.call::<()>(Vec::from_iter(line.split_whitespace()))), "{line}");
    }
    assert!(is_refused(client.run(Pipeline::new().incr("n").call("MONITOR"))));
    assert_eq!(client.incr("n").unwrap(), 1);
}

#[test]
fn waiting_for_the_log_covers_every_shard() -> Result<()> {
    let server = Ruvio::builder().shards(4).flag("--advertised-host", "elsewhere.invalid").start();
    let mut client = connect(&server);
    client.set(server.key("k", 3), 1)?;
    assert_eq!(client.call::<(i64, i64)>(("WAITAOF", 1, 0, 0))?, (1, 0));
    assert!(client.call::<String>(("INFO", "commandstats"))?.contains("cmdstat_waitaof:calls=4,"));
    Ok(())
}
