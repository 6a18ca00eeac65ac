//! Dropped sockets and killed workers.

use std::thread;

use ruvio_client::Pipeline;
use ruvio_tests::eventually;

use super::*;

fn durable() -> Builder {
    Ruvio::builder().flag("--durability", "always")
}

#[test]
fn a_socket_that_closed_while_idle_costs_no_error() {
    on_every_shape(durable(), |server, c| {
        let key = &server.key("n", c.shards() - 1);
        c.incr(key)?;
        server.replace_worker(c.shards() - 1);
        assert_eq!(c.incr(key)?, 2);
        server.replace_worker(c.shards() - 1);
        assert_eq!(c.query::<(i64,)>(Pipeline::new().incr(key))?, (3,));
        Ok(())
    });
}

#[test]
fn a_new_socket_has_the_login_and_the_database() -> Result<()> {
    let mut server = durable().flag("--requirepass", "pw").start();
    let mut client = Client::open(&format!("ruvio://:pw@{HOST}:{}/2", server.port()))?;
    client.select(3)?;
    client.set("k", 3)?;
    server.stop();
    let error = client.incr("k").unwrap_err();
    assert!(matches!(error, Error::Connect { .. }) && !error.outcome_is_unknown(), "{error}");
    server.restart();
    assert_eq!(client.get("k")?, Some(3));
    Ok(())
}

#[test]
fn a_write_in_doubt_is_reported_and_not_repeated() {
    on_every_shape(durable(), |server, c| {
        let shard = c.shards() - 1;
        let (counter, list) = (&server.key("n", shard), &server.key("list", shard));
        let error = thread::scope(|scope| {
            scope.spawn(|| {
                let mut other = server.client_of(shard);
                eventually("the write is done", || {
                    other.run(&format!("GET {counter}")).to_string() == "\"1\""
                });
                server.replace_worker(shard);
            });
            c.run(Pipeline::new().incr(counter).call(("BLPOP", list, 0)).incr("other")).unwrap_err()
        });
        assert!(error.outcome_is_unknown(), "{error}");
        assert_eq!((c.get(counter)?, c.get::<i64>("absent")?), (Some(1), None));
        Ok(())
    });
}

#[test]
fn counts_add_up_while_workers_are_killed() {
    on_every_shape(durable(), |server, c| {
        let keys = key_on_each_shard(server, "n");
        let (mut sure, mut unsure) = (0, 0);
        thread::scope(|scope| {
            let killer =
                scope.spawn(|| [0, keys.len() - 1].map(|shard| server.replace_worker(shard)));
            for key in keys.iter().cycle().take_while(|_| !killer.is_finished()) {
                match c.incr(key) {
                    Ok(_) => sure += 1,
                    Err(error) => unsure += i64::from(error.outcome_is_unknown()),
                }
            }
        });
        let total = keys.iter().map(|key| c.incrby(key, 0)).sum::<Result<i64>>()?;
        assert!(unsure <= 2 && (sure..=sure + unsure).contains(&total), "{sure} {unsure} {total}");
        Ok(())
    });
}

#[test]
fn a_watch_that_was_lost_with_its_socket_guards_nothing() -> Result<()> {
    let server = durable().start();
    let mut client = connect(&server);
    let mut attempts = 0;
    client.watch::<()>("n", |client, transaction| {
        transaction.set("n", client.get("n")?.unwrap_or(0) + 1);
        attempts += 1;
        if attempts == 1 {
            server.replace_worker(0);
            connect(&server).set("n", 10)?;
        }
        Ok(())
    })?;
    assert_eq!((attempts, client.get("n")?), (2, Some(11)));
    Ok(())
}

#[test]
fn a_watch_cannot_outlive_its_pipeline() -> Result<()> {
    let server = Ruvio::start(1);
    let (mut client, mut pipeline) = (connect(&server), Pipeline::new());
    assert!(is_refused(client.run(pipeline.call(("WATCH", "n")).get("n"))));
    client.run(pipeline.call("MULTI").incr("n").call("EXEC"))?;
    assert_eq!(client.get("n")?, Some(1));
    Ok(())
}
