//! The `[connections]` settings and the limit on open files, across shards and a worker's death.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use procfs::process::Process;
use ruvio_tests::{Builder, Client, Ruvio, Shard, Signal, Value, eventually, signal, wait_for};

const SHARDS: usize = 3;
const SERVER_IS_FULL: &str = "ERR max number of clients reached";
const ADDRESS_IS_FULL: &str = "ERR max number of clients reached for this address (max_per_ip)";
const USER_IS_FULL: &str = "ERR max number of clients reached for this user (max_per_user)";

fn with(flag: &str, limit: usize) -> Builder {
    Ruvio::builder().shards(SHARDS).flag(flag, limit)
}

/// Connects to `port` from `127.0.0.host`, and gives the client or the reason for its refusal.
fn enter(host: u8, port: u16) -> Result<Client, String> {
    let mut client = Client::try_connect_from(host, port).unwrap();
    match client.run("PING") {
        reply if reply.to_string() == "PONG" => Ok(client),
        refusal => {
            assert!(client.is_closed());
            Err(refusal.error().to_owned())
        }
    }
}

/// A closed connection counts until its worker has seen the close.
fn enter_soon(host: u8, port: u16) -> Client {
    wait_for("a place is free", || enter(host, port).ok())
}

fn process(pid: u32) -> Process {
    Process::new(pid.cast_signed()).unwrap()
}

fn cpu_ticks(pid: u32) -> u64 {
    process(pid).stat().map(|stat| stat.utime + stat.stime).unwrap()
}

/// Checks a cap of one connection a shard, with those of `127.0.0.2`.
fn holds_on_every_port_and_after_a_death(server: &Ruvio, refusal: &str) {
    let mut observer = server.client();
    let victim = Shard::all(&mut observer)[1].pid;
    let mut held = Vec::from_iter((0..SHARDS).map(|shard| enter(2, server.port_of(shard))));
    for client in &mut held {
        assert_eq!(client.as_mut().unwrap().run("RESET").to_string(), "RESET");
    }
    let is_full = || {
        for shard in 0..SHARDS {
            assert_eq!(enter(2, server.port_of(shard)).err().as_deref(), Some(refusal));
        }
    };
    is_full();
    assert_eq!(observer.info("rejected_connections"), SHARDS.to_string());

    held.pop();
    let _successor = enter_soon(2, server.port_of(0));
    is_full();

    signal(victim, Signal::SIGKILL);
    eventually("it is replaced", || Shard::all(&mut observer)[1].restarts == 1);
    let _heir = enter(2, server.port_of(2)).unwrap();
    is_full();
}

#[test]
fn max_global_is_for_the_whole_server() {
    let server = with("--max-connections", SHARDS + 1).start();
    holds_on_every_port_and_after_a_death(&server, SERVER_IS_FULL);
    assert!(server.log().contains("connections.max_per_ip = 4096 (the default) is lowered to"));
    let mut client = enter_soon(1, server.port());
    assert_eq!(client.info("maxclients"), "4");
    client.transcript(
        r#"> CONFIG GET maxclients
        1) "maxclients"
        2) "4"
        > CONFIG GET max-connections-per-ip
        1) "max-connections-per-ip"
        2) "4""#,
    );
}

#[test]
fn max_per_ip_is_for_the_whole_server_and_spares_other_addresses() {
    let server = with("--max-connections-per-ip", SHARDS).start();
    holds_on_every_port_and_after_a_death(&server, ADDRESS_IS_FULL);
    let others = Vec::from_iter((3..40).map(|host| enter(host, server.port())));
    assert!(others.iter().all(Result::is_ok));
}

#[test]
fn max_per_user_follows_sign_ins_on_every_port() {
    let server = with("--max-connections-per-user", 2).start();
    let mut observer = server.client();
    for user in ["ann", "bob"] {
        assert_eq!(observer.run(&format!("ACL SETUSER {user} on >pw ~* +@all")), Value::ok());
    }
    let [mut first, mut second, mut third] = [0, 1, 2].map(|shard| server.client_of(shard));
    let signs_in = |client: &mut Client, user| match client.call(&["AUTH", user, "pw"]) {
        reply if reply == Value::ok() => true,
        refusal => {
            assert_eq!(refusal.error(), USER_IS_FULL);
            false
        }
    };
    assert!(signs_in(&mut first, "ann") && signs_in(&mut second, "ann"));
    // Neither signing in again nor a stand-in on another shard takes a second place.
    assert!(signs_in(&mut first, "ann"));
    assert_eq!(first.call(&["SET", &server.key("k", 2), "v"]), Value::ok());

    assert!(signs_in(&mut third, "bob") && !signs_in(&mut third, "ann"));
    assert_eq!(third.run("HELLO 3 AUTH ann pw").error(), USER_IS_FULL);
    assert!(third.run("AUTH ann wrong").error().starts_with("WRONGPASS"));
    assert_eq!(third.run("ACL WHOAMI").text(), "bob");

    assert!(signs_in(&mut first, "bob") && signs_in(&mut third, "ann"));
    assert!(!signs_in(&mut first, "ann"));
    assert_eq!(third.run("RESET").to_string(), "RESET");
    assert!(signs_in(&mut first, "ann") && !signs_in(&mut third, "ann"));

    server.replace_worker(1);
    assert!(signs_in(&mut third, "ann") && !signs_in(&mut observer, "ann"));
    drop(first);
    eventually("its place is free", || signs_in(&mut observer, "ann"));
}

#[test]
fn workers_that_admit_at_once_stay_within_a_cap() {
    for flag in ["--max-connections", "--max-connections-per-ip"] {
        for port_mode in ["per-shard", "single"] {
            let server = with(flag, 20).flag("--port-mode", port_mode).start();
            let port = |shard| server.port_of(if port_mode == "single" { 0 } else { shard });
            let rush = |port| move || Vec::from_iter((0..20).flat_map(|_| enter(2, port)));
            let mut held: Vec<_> = thread::scope(|scope| {
                let crowds = Vec::from_iter((0..SHARDS).map(|at| scope.spawn(rush(port(at)))));
                crowds.into_iter().flat_map(|crowd| crowd.join().unwrap()).collect()
            });
            held.extend(rush(port(0))());
            assert_eq!(held.len(), 20, "{flag} {port_mode}");
        }
    }
}

#[test]
fn max_commands_per_second_slows_one_connection_and_loses_nothing() {
    let server = with("--max-commands-per-second", 200).start();
    let worker = server.worker_pids()[0];
    for owner in 0..2 {
        let (mut client, key) = (server.client(), server.key("n", owner));
        let (started, ticks) = (Instant::now(), cpu_ticks(worker));
        client.send_raw(format!("INCR {key}\r\n").repeat(400));
        client.socket().shutdown(std::net::Shutdown::Write).unwrap();
        (1..=400).for_each(|count| assert_eq!(client.read().integer(), count));
        assert!(started.elapsed() >= Duration::from_millis(950), "200 are saved up, 200 wait");
        assert!(cpu_ticks(worker) - ticks < 30, "the worker spun");
    }
}

#[test]
fn the_rate_holds_before_signing_in() {
    let server = with("--max-commands-per-second", 20).flag("--requirepass", "pw").start();
    let (mut client, started) = (server.client(), Instant::now());
    let replies = client.pipeline(["AUTH wrong"; 30]);
    assert!(replies.iter().all(|reply| reply.error().starts_with("WRONGPASS")));
    assert!(started.elapsed() >= Duration::from_millis(450));
}

#[test]
fn a_slowed_connection_holds_up_neither_others_nor_a_shutdown() {
    let server = with("--max-commands-per-second", 1).start();
    let mut slowed = server.client();
    slowed.send_raw("PING\r\n".repeat(500));
    assert_eq!(slowed.read().to_string(), "PONG");
    assert_eq!(server.client().run("SET k v"), Value::ok());
    assert!(server.stop().success());
    (1..500).for_each(|_| assert_eq!(slowed.read().to_string(), "PONG"));
}

#[test]
fn the_limit_on_open_files_is_raised_to_fit() {
    let server = with("--max-connections", 200).open_files(64, 256).start();
    let held = Vec::from_iter((0..200).flat_map(|_| enter(2, server.port())));
    assert_eq!(held.len(), 200);
    assert!(!server.log().contains("open files"));
}

#[test]
fn a_limit_that_leaves_no_room_for_clients_is_refused() {
    let server = Ruvio::builder().open_files(30, 30).spawn();
    assert!(!server.comes_up());
    assert!(server.log().contains("a limit of 30 open files leaves none for clients"));
}

#[test]
fn clients_leave_descriptors_for_the_log_checkpoints_and_links() {
    let server = with("--wal-segment-bytes", 64 << 10).open_files(64, 64).start();
    assert!(server.log().contains("a shard admits 29 clients and the server 87"));
    let mut held = Vec::from_iter((0..100).flat_map(|_| enter(2, server.port())));
    assert_eq!(held.len(), 29);
    assert_eq!(enter(3, server.port()).err().as_deref(), Some(SERVER_IS_FULL));

    let (client, value) = (&mut held[0], "v".repeat(30_000));
    assert_eq!(client.info("maxclients"), "87");
    signal(Shard::all(client)[1].pid, Signal::SIGKILL);
    eventually("it is replaced", || {
        let shard = &Shard::all(client)[1];
        shard.restarts == 1 && shard.state == "ready"
    });
    for write in 0..120 {
        assert_eq!(client.call(&["SET", &server.key("k", write % SHARDS), &value]), Value::ok());
    }
    assert_eq!(client.run("SAVE"), Value::ok());
    assert_eq!(Shard::all(client)[0].restarts, 0);
}

#[test]
fn a_worker_without_descriptors_waits_quietly_and_recovers() {
    let server = Ruvio::builder().flag("--durability", "memory").open_files(256, 256).start();
    let (worker, mut early) = (server.worker_pids()[0], server.client());
    let limit = |files: u32| {
        let arguments = [format!("--pid={worker}"), format!("--nofile={files}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    assert_eq!(early.run("SET k v"), Value::ok());
    limit(3);
    let (mut late, ticks) = (server.client(), cpu_ticks(worker));
    late.send("GET k");
    server.wait_for_log("cannot accept clients");
    assert!(late.is_silent_for(Duration::from_millis(500)));
    assert!(cpu_ticks(worker) - ticks < 10, "the worker spun");
    assert_eq!(early.info("connected_clients"), "1");
    assert_eq!(server.log().matches("cannot accept clients").count(), 1);
    limit(256);
    assert_eq!(late.read().text(), "v");
}

#[test]
fn an_idle_connection_costs_under_2_kib() {
    const CLIENTS: u64 = 3000;
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).unwrap();
    let server = Ruvio::builder().flag("--durability", "memory").start();
    let worker = process(server.worker_pids()[0]);
    let heap_kib = || worker.status().unwrap().rssanon.unwrap();
    let before = heap_kib();
    let _held = Vec::from_iter((0..CLIENTS).map(|_| enter(2, server.port()).unwrap()));
    eventually("they are small", || heap_kib() < before + 2 * CLIENTS);
}
