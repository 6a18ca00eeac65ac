//! Clients that wait for a key. Each test runs through the owner's port and through a forwarding one.

use std::net::Shutdown;
use std::time::{Duration, Instant};

use ruvio_tests::{Builder, Client, Ruvio, Value, encode, eventually};

/// The shard that owns the keys.
const OWNER: usize = 1;
const OTHER: usize = 0;

/// A server of two shards, and the port through which clients wait.
struct Scene {
    server: Ruvio,
    port: usize,
    /// A key of the owner's, in the same slot as all that [`Scene::key`] gives.
    queue: String,
}

impl Scene {
    fn on_each_port(builder: Builder) -> impl Iterator<Item = Self> {
        [OWNER, OTHER].into_iter().map(move |port| {
            let server = builder.clone().shards(2).start();
            Self { queue: server.key("queue", OWNER), server, port }
        })
    }

    fn key(&self, name: &str) -> String {
        self.server.key(name, OWNER)
    }

    fn client(&self) -> Client {
        self.server.client_of(self.port)
    }

    /// A new client that has sent `lines` in one piece and is now blocked.
    fn waiter(&self, lines: &[String]) -> Client {
        block(&self.server, self.client(), lines)
    }

    /// A client that waits for the queue without end.
    fn popper(&self) -> Client {
        self.waiter(&[format!("BLPOP {} 0", self.queue)])
    }

    fn push(&self, items: &str) -> i64 {
        self.server.client_of(OWNER).run(&format!("RPUSH {} {items}", self.queue)).integer()
    }

    fn len(&self) -> i64 {
        self.client().call(&["LLEN", &self.queue]).integer()
    }
}

fn scenes() -> impl Iterator<Item = Scene> {
    Scene::on_each_port(Ruvio::builder())
}

fn blocked_clients(server: &Ruvio) -> usize {
    server.client().info("blocked_clients").parse().unwrap()
}

#[track_caller]
fn block(server: &Ruvio, mut client: Client, lines: &[String]) -> Client {
    let before = blocked_clients(server);
    client.send_raw(lines.join("\r\n") + "\r\n");
    eventually("the client is blocked", || blocked_clients(server) > before);
    client
}

fn popped(key: &str, item: &str) -> Value {
    Value::Array(vec![Value::bulk(key), Value::bulk(item)])
}

#[test]
fn the_first_to_come_is_served_first_whatever_its_port() {
    for scene in scenes() {
        let (queue, pop) =
            (&scene.queue, [format!("BLPOP {} {} 0", scene.key("idle"), scene.queue)]);
        let ports = [scene.port, 1 - scene.port, scene.port, scene.port];
        let mut waiters =
            ports.map(|port| block(&scene.server, scene.server.client_of(port), &pop));
        // The pusher's own next command comes after those who were waiting.
        let replies =
            scene.client().pipeline([format!("RPUSH {queue} a b c"), format!("LPOP {queue}")]);
        assert_eq!(replies, [Value::Integer(3), Value::NilBulk]);
        assert_eq!(blocked_clients(&scene.server), 1);
        scene.push("d");
        for (waiter, item) in waiters.iter_mut().zip(["a", "b", "c", "d"]) {
            assert_eq!(waiter.read(), popped(queue, item));
        }
    }
}

#[test]
fn a_wait_ends_with_a_null_once_its_time_is_up() {
    for scene in scenes() {
        let (queue, started) = (&scene.queue, Instant::now());
        let (mut old, mut new) = (scene.client(), scene.client().resp3());
        assert_eq!(old.run(&format!("BRPOP {queue} 0.1")), Value::NilArray);
        assert_eq!(new.run(&format!("BLMOVE {queue} {queue} LEFT LEFT 0.1")), Value::Null);
        assert!(started.elapsed() >= Duration::from_millis(200));
        scene.push("a");
        assert_eq!((scene.len(), blocked_clients(&scene.server)), (1, 0));
    }
}

#[test]
fn client_unblock_reaches_a_waiter_from_any_port() {
    let error = Value::Error("UNBLOCKED client unblocked via CLIENT UNBLOCK".to_owned());
    for scene in scenes() {
        let mut waiter = scene.client();
        let id = waiter.run("CLIENT ID").integer();
        for port in [OWNER, OTHER] {
            for (reason, reply) in [("TIMEOUT", &Value::NilArray), ("ERROR", &error)] {
                waiter = block(&scene.server, waiter, &[format!("BLPOP {} 0", scene.queue)]);
                let unblock = format!("CLIENT UNBLOCK {id} {reason}");
                let replies = scene.server.client_of(port).pipeline([&unblock, &unblock]);
                assert_eq!(replies, [1, 0].map(Value::Integer));
                assert_eq!(waiter.read(), *reply);
            }
        }
    }
}

#[test]
fn a_blocked_client_holds_up_neither_its_port_nor_the_link() {
    for scene in scenes() {
        let mut waiter = scene.popper();
        let mut other = scene.client();
        let counts = other.pipeline(vec![format!("INCR {}", scene.key("count")); 2000]);
        assert_eq!(counts.last(), Some(&Value::Integer(2000)));
        other.call(&["RPUSH", &scene.queue, "a"]);
        assert_eq!(waiter.read(), popped(&scene.queue, "a"));
    }
}

#[test]
fn commands_behind_a_blocked_one_wait_and_those_before_it_are_answered() {
    for scene in scenes() {
        let (near, far) = (scene.key("count"), scene.server.key("count", OTHER));
        let counting = [format!("INCR {near}"), format!("INCR {far}")];
        let pop = [format!("BLPOP {} 0", scene.queue)];
        let mut waiter = scene.waiter(&[&counting[..], &pop, &counting, &pop].concat());
        assert_eq!([waiter.read(), waiter.read()], [1, 1].map(Value::Integer));
        waiter.send("PING");
        assert!(waiter.is_silent_for(Duration::from_millis(50)));
        let counts = scene.client().pipeline([format!("GET {near}"), format!("GET {far}")]);
        assert_eq!(counts, ["1", "1"].map(Value::bulk));

        scene.push("a");
        assert_eq!(waiter.read(), popped(&scene.queue, "a"));
        assert_eq!([waiter.read(), waiter.read()], [2, 2].map(Value::Integer));
        scene.push("b");
        assert_eq!(waiter.read(), popped(&scene.queue, "b"));
        assert_eq!(waiter.read().text(), "PONG");
    }
}

#[test]
fn a_client_that_has_gone_takes_no_element() {
    for scene in scenes() {
        let pop = format!("BLPOP {} 0", scene.queue);
        let (gone, mut half_gone) = (scene.popper(), scene.waiter(&[pop.clone(), pop.clone()]));
        let mut last = scene.popper();
        drop(gone);
        half_gone.socket().shutdown(Shutdown::Write).unwrap();
        assert!(half_gone.is_closed());
        // This one's end may be known before its command has run.
        let mut hasty = scene.client();
        hasty.send(&pop);
        hasty.socket().shutdown(Shutdown::Write).unwrap();
        assert!(hasty.is_closed());
        eventually("only one client waits", || blocked_clients(&scene.server) == 1);

        scene.push("a b");
        assert_eq!(last.read(), popped(&scene.queue, "a"));
        assert_eq!(scene.len(), 1);
    }
}

#[test]
fn a_close_is_noticed_behind_more_input_than_the_sockets_hold() {
    for scene in scenes() {
        let mut waiter = scene.popper();
        let set = encode(&["SET", &scene.server.key("big", OTHER), &"x".repeat(1 << 20)]);
        waiter.send_raw(set.repeat(16));
        drop(waiter);
        eventually("nobody waits", || blocked_clients(&scene.server) == 0);
    }
}

#[test]
fn when_the_owner_dies_its_waiters_are_told_or_dropped() {
    for scene in scenes() {
        let mut waiter = scene.popper();
        scene.server.replace_worker(OWNER);
        if scene.port == OWNER {
            assert!(waiter.is_closed());
        } else {
            assert!(waiter.read().error().starts_with("ERR shard 1 went down before it replied"));
            waiter = block(&scene.server, waiter, &[format!("BLPOP {} 0", scene.queue)]);
            scene.push("a");
            assert_eq!(waiter.read(), popped(&scene.queue, "a"));
        }
        scene.push("b");
        assert_eq!((scene.len(), blocked_clients(&scene.server)), (1, 0));
    }
}

#[test]
fn a_waiter_goes_with_the_worker_that_had_its_connection() {
    for scene in scenes() {
        let mut waiter = scene.popper();
        scene.server.replace_worker(scene.port);
        assert!(waiter.is_closed());
        eventually("nobody waits", || blocked_clients(&scene.server) == 0);
        scene.push("a");
        assert_eq!(scene.len(), 1);
    }
}

#[test]
fn a_shutdown_closes_blocked_clients_and_runs_nothing_behind_them() {
    for mut scene in scenes() {
        let queue = &scene.queue;
        let mut waiter = scene.waiter(&[format!("BLPOP {queue} 0"), format!("RPUSH {queue} a")]);
        assert!(scene.server.stop().success());
        assert!(waiter.is_closed());
        scene.server.restart();
        assert_eq!(scene.len(), 0);
    }
}

#[test]
fn the_idle_timeout_spares_a_blocked_client() {
    for scene in Scene::on_each_port(Ruvio::builder().env("RUVIO_IDLE_TIMEOUT_MS", 1000)) {
        let mut waiter = scene.popper();
        assert!(scene.client().is_closed(), "a later client that is idle is dropped");
        scene.push("a");
        assert_eq!(waiter.read(), popped(&scene.queue, "a"));
    }
}

#[test]
fn a_list_that_arrives_whole_wakes_a_waiter() {
    for scene in scenes() {
        let (queue, source) = (&scene.queue, scene.key("source"));
        for arrival in ["COPY", "RENAME"] {
            let mut waiter = scene.popper();
            scene.client().pipeline([
                format!("DEL {source}"),
                format!("RPUSH {source} {arrival}"),
                format!("{arrival} {source} {queue}"),
            ]);
            assert_eq!(waiter.read(), popped(queue, arrival));
        }
    }
}

/// Only a server of one shard has several databases, so nothing is forwarded here.
#[test]
fn a_list_from_another_database_wakes_a_waiter() {
    let server = Ruvio::start(1);
    for arrival in ["SWAPDB 0 1", "MOVE queue 0"] {
        let mut waiter = block(&server, server.client(), &["BLPOP queue 0".to_owned()]);
        let mut other = server.client();
        other.pipeline(["SELECT 1", "RPUSH queue a"]);
        assert_eq!(blocked_clients(&server), 1);
        other.run(arrival);
        assert_eq!(waiter.read(), popped("queue", "a"));
    }
}

#[test]
fn a_served_pop_survives_a_kill() {
    for profile in ["everysec", "always"] {
        for mut scene in Scene::on_each_port(Ruvio::builder().flag("--durability", profile)) {
            let (queue, taken) = (scene.queue.clone(), scene.key("taken"));
            let mut popper = scene.popper();
            let mut mover = scene.waiter(&[format!("BLMOVE {queue} {taken} LEFT LEFT 0")]);
            scene.client().send(&format!("RPUSH {queue} a b c"));
            assert_eq!([popper.read(), mover.read()], [popped(&queue, "a"), Value::bulk("b")]);
            scene.server.crash();
            scene.server.restart();
            for (key, item) in [(queue, "c"), (taken, "b")] {
                let items = scene.client().call(&["LRANGE", &key, "0", "-1"]);
                assert_eq!(items.items(), [Value::bulk(item)]);
            }
        }
    }
}
