//! Every typed method, transactions and scripts.

use std::collections::BTreeMap;

use ruvio_client::{Entry, Pipeline, Script, Ttl, Value};

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn keys_strings_and_documents() {
    on_every_shape(Ruvio::builder(), |_, c| {
        c.ping()?;
        assert!(c.info("server")?.contains("redis_version"));
        c.set("bytes", b"\xff\r\n")?;
        assert_eq!(c.get("bytes")?, Some(b"\xff\r\n".to_vec()));
        assert!(matches!(c.get::<String>("bytes"), Err(Error::Type { .. })));
        assert_eq!(kind_of(c.llen("bytes")), Some(ErrorKind::WrongType));
        assert_eq!((c.ttl("bytes")?, c.ttl("none")?), (Ttl::Forever, Ttl::NoKey));
        assert!(c.expire("bytes", HOUR)? && c.persist("bytes")? && c.exists("bytes")?);
        assert_eq!((c.key_type("bytes")?, c.del("bytes")?), ("string".into(), 1));
        c.set_ex("{a}1", 5, HOUR)?;
        assert!(matches!(c.ttl("{a}1")?, Ttl::Left(left) if left > HOUR / 2));
        assert!(!c.set_nx("{a}1", 6, None)? && c.set_nx("lock", 1, Some(HOUR))?);
        assert!(c.copy("{a}1", "{a}2")?);
        c.rename("{a}2", "{a}3")?;
        c.mset([("{a}4", 4)])?;
        assert_eq!(c.mget(["{a}2", "{a}3", "{a}4"])?, [None, Some(5), Some(4)]);
        assert_eq!((c.getex("{a}4", HOUR)?, c.getdel("{a}4")?), (Some(4), Some(4)));
        assert_eq!((c.incr("n")?, c.incrby("n", 9)?, c.decr("n")?), (1, 10, 9));
        assert_eq!((c.incrbyfloat("n", 0.5)?, c.append("n", 1)?, c.strlen("n")?), (9.5, 4, 4));
        assert_eq!(c.getrange::<u32>("n", -2, -1)?, 51);
        assert_eq!(
            (c.setbit("b", 9, true)?, c.getbit("b", 9)?, c.bitcount("b")?),
            (false, true, 1)
        );
        assert!(c.pfadd("{h}1", [1, 2])?);
        c.pfmerge("{h}2", "{h}1")?;
        assert_eq!(c.pfcount("{h}2")?, 2);
        assert!(c.json_set("j", "$", r#"{"a":1,"b":2}"#)?);
        c.json_merge("j", "$", r#"{"c":3}"#)?;
        assert_eq!((c.json_numincrby("j", "$.a", 1)?, c.json_del("j", "$.b")?), ("[2]".into(), 1));
        assert_eq!(c.json_get("j", ())?.unwrap(), r#"{"a":2,"c":3}"#);
        Ok(())
    });
}

#[test]
fn collections() {
    on_every_shape(Ruvio::builder(), |_, c| {
        let fields = BTreeMap::from([(1, 10), (2, 20)]);
        assert_eq!((c.hset("h", &fields)?, c.hsetnx("h", 1, 0)?, c.hlen("h")?), (2, false, 2));
        assert_eq!(c.hgetall::<BTreeMap<i32, i32>>("h")?, fields);
        assert_eq!(c.hscan("h", "*").collect::<Result<BTreeMap<i32, i32>>>()?, fields);
        assert_eq!((c.hget("h", 1)?, c.hmget("h", [2, 3])?), (Some(10), vec![Some(20), None]));
        assert_eq!((c.hdel("h", 2)?, c.hexists("h", 2)?, c.hincrby("h", 1, 1)?), (1, false, 11));
        assert_eq!((c.hkeys("h")?, c.hvals("h")?), (vec![1], vec![11]));
        assert_eq!(c.hexpire("h", HOUR, [1, 2])?, [1, -2]);

        assert_eq!((c.rpush("l", [2, 3, 4, 5, 6, 7])?, c.lpush("l", 1)?), (6, 7));
        assert_eq!((c.lpop("l")?, c.rpop("l")?, c.lmove("l", "l")?), (Some(1), Some(7), Some(2)));
        c.lset("l", 0, 9)?;
        c.ltrim("l", 0, 3)?;
        assert_eq!((c.lrem("l", 0, 4)?, c.lindex("l", 0)?, c.llen("l")?), (1, Some(9), 3));
        assert_eq!(c.lrange::<i32>("l", 0, -1)?, [9, 5, 6]);
        assert_eq!(c.blmove("l", "l", HOUR)?, Some(9));
        assert_eq!(
            (c.blpop("l", HOUR)?, c.brpop("l", HOUR)?),
            (Some(("l".into(), 5)), Some(("l".into(), 9)))
        );

        let both = ["{s}1", "{s}2"];
        assert_eq!((c.sadd("{s}1", [1, 2, 3])?, c.sadd("{s}2", 2)?, c.srem("{s}1", 3)?), (3, 1, 1));
        assert_eq!((c.sinter(both)?, c.sdiff(both)?), (vec![2], vec![1]));
        assert_eq!((c.sunion::<i32>(both)?.len(), c.scard("{s}1")?), (2, 2));
        assert_eq!(c.sscan("{s}1", 1).collect::<Result<Vec<i32>>>()?, [1]);
        assert!(c.sismember("{s}2", 2)?);
        assert_eq!((c.smembers("{s}2")?, c.spop("{s}2")?), (vec![2], Some(2)));

        assert_eq!(c.zadd("z", [(1.5, 1), (2.0, 2), (3.0, 3), (4.0, 4), (f64::INFINITY, 5)])?, 5);
        assert_eq!((c.zscore("z", 5)?, c.zincrby("z", 0.5, 2)?), (Some(f64::INFINITY), 2.5));
        assert_eq!((c.zrank("z", 3)?, c.zcard("z")?, c.zcount("z", "(1.5", 3)?), (Some(2), 5, 2));
        assert_eq!((c.zrange("z", 0, 1)?, c.zrangebyscore("z", 3, 4)?), (vec![1, 2], vec![3, 4]));
        assert_eq!(c.zrange_withscores("z", 0, 0)?, [(1, 1.5)]);
        assert_eq!(c.zrevrange_withscores("z", 1, 1)?, [(4, 4.0)]);
        assert_eq!(c.zscan("z", 2).collect::<Result<Vec<_>>>()?, [(2, 2.5)]);
        assert_eq!((c.zrem("z", 5)?, c.zremrangebyscore("z", 4, 4)?), (1, 1));
        assert_eq!((c.zpopmin("z", 1)?, c.zpopmax("z", 1)?), (vec![(1, 1.5)], vec![(3, 3.0)]));
        assert_eq!(c.bzpopmin("z", HOUR)?, Some(("z".into(), 2, 2.5)));

        assert_eq!(c.geoadd("g", [(10.0, 50.0, 1), (11.0, 50.0, 2)])?, 2);
        assert!(matches!(c.geopos("g", [1, 3])?[..], [Some((9.9..10.1, 49.9..50.1)), None]));
        assert!(matches!(c.geodist("g", 1, 2)?, Some(71_000.0..72_000.0)));
        assert_eq!(c.geosearch::<i32>("g", 11.0, 50.0, 100_000.0)?, [2, 1]);
        Ok(())
    });
}

#[test]
fn streams() {
    on_every_shape(Ruvio::builder(), |server, c| {
        for key in &key_on_each_shard(server, "events") {
            c.xgroup_create(key, "group", "$")?;
            let id = c.xadd(key, ("size", 3))?;
            let entries = [Entry { id: id.clone(), fields: vec![("size".into(), 3)] }];
            assert_eq!(c.xrange(key, "-", "+", 9)?, entries);
            assert_eq!(c.xread(key, 0, 9)?, entries);
            assert_eq!(c.xread_blocking(key, 0, 9, HOUR)?, entries);
            assert_eq!(c.xreadgroup(key, "group", "me", 9)?, entries);
            assert_eq!(c.xreadgroup_blocking::<i32>(key, "group", "me", 9, MOMENT / 50)?, []);
            assert_eq!((c.xack(key, "group", &id)?, c.xlen(key)?), (1, 1));
            assert_eq!((c.xtrim(key, 1)?, c.xdel(key, &id)?), (0, 1));
        }
        Ok(())
    });
}

#[test]
fn scripts_are_sent_when_the_server_lacks_them() {
    on_every_shape(Ruvio::builder(), |server, c| {
        let add = Script::new("return redis.call('INCRBY', KEYS[1], ARGV[1])");
        c.function_load(
            "#!lua name=l\nredis.register_function('f', function(k, a) return #k + a[1] end)",
        )?;
        for key in &key_on_each_shard(server, "n") {
            c.call::<()>(("SCRIPT", "FLUSH"))?;
            assert_eq!((c.eval(&add, key, 2)?, c.eval(&add, key, 2)?), (2, 4));
            assert_eq!(
                c.query::<(i64, i64)>(Pipeline::new().eval(&add, key, 1).fcall("f", key, 7))?,
                (5, 8)
            );
        }
        Ok(())
    });
}

#[test]
fn transactions_run_whole_or_not_at_all() {
    on_every_shape(Ruvio::builder(), |server, c| {
        for key in &key_on_each_shard(server, "n") {
            assert_eq!(c.transaction::<((), i64)>(Pipeline::new().ping().incr(key))?, ((), 1));
            let refused = c.transaction::<()>(Pipeline::new().incr(key).call("NOSUCH"));
            assert!(refused.unwrap_err().to_string().contains("unknown command"));
            let mut half = Pipeline::new();
            half.llen(key).incr(key);
            assert!(matches!(
                c.transaction::<Vec<Value>>(&half)?[..],
                [Value::Error(_), Value::Integer(2)]
            ));
            assert_eq!(kind_of(c.transaction::<()>(&half)), Some(ErrorKind::WrongType));
            assert!(is_refused(c.transaction::<()>(Pipeline::new().call("EXEC").incr(key))));
        }
        Ok(())
    });
}

#[test]
fn a_watch_starts_over_when_its_key_changes() {
    on_every_shape(Ruvio::builder(), |server, c| {
        let key = &server.key("n", c.shards() - 1);
        let mut attempts = 0;
        c.watch::<()>(key, |c, transaction| {
            transaction.set(key, c.get(key)?.unwrap_or(0) * 10);
            attempts += 1;
            if attempts < 3 { c.incr(key).map(drop) } else { Ok(()) }
        })?;
        assert_eq!((attempts, c.get(key)?), (3, Some(20)));

        assert!(is_refused(c.watch::<()>(key, |c, _| c.transaction(&Pipeline::new()))));
        c.incr(key)?;
        assert_eq!(c.transaction::<(i64,)>(Pipeline::new().incr(key))?, (22,), "no watch is left");
        assert!(matches!(c.watch::<()>(key, |c, _| c.set(key, 0)), Err(Error::Conflict)));
        Ok(())
    });
}
