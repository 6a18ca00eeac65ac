//! The server as processes: starting, pinning, restarting, stalling, stopping and cleaning up.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use nix::sys::signal::killpg;
use nix::unistd::Pid;
use ruvio_tests::{Client, Ruvio, Signal, Value, eventually, is_alive, signal};

fn proc_file(pid: u32, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap()
}

fn allowed_cores(pid: u32) -> String {
    let status = proc_file(pid, "status");
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().into()
}

/// What each open descriptor of the process refers to.
fn open_files(pid: u32) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    entries.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect()
}

pub(crate) fn segment_of(server: &Ruvio) -> PathBuf {
    open_files(server.pid()).into_iter().find(|path| path.starts_with("/dev/shm")).unwrap()
}

fn wait_for_state(server: &Ruvio, shard: usize, state: &str) {
    eventually(&format!("shard {shard} is {state}"), || server.shards()[shard].state == state);
}

fn assert_every_port_reaches_every_shard(server: &Ruvio, shards: usize) {
    for port in 0..shards {
        let mut client = server.client_of(port);
        for owner in 0..shards {
            // A link to a worker that has just restarted may still be on its way.
            let set = format!("SET {} 1", server.key("key", owner));
            eventually("the owner answers", || client.run(&set) == Value::ok());
        }
    }
}

/// Runs a server, ends it with `end`, and checks that it stops cleanly and leaves nothing.
fn assert_stops_cleanly(end: impl FnOnce(&Ruvio)) {
    let server = Ruvio::start(3);
    let (workers, segment) = (server.worker_pids(), segment_of(&server));
    end(&server);
    assert!(server.wait_for_exit().success());
    assert!(!workers.into_iter().any(is_alive));
    assert!(!segment.exists());
    assert!(!server.log().contains("restarting"));
}

#[test]
fn each_shard_is_a_process_that_ps_can_name() {
    let server = Ruvio::start(3);
    for (shard, pid) in server.worker_pids().into_iter().enumerate() {
        assert_eq!(proc_file(pid, "cmdline"), format!("ruvio\0--worker\0{shard}\0"));
        assert_eq!(proc_file(pid, "comm"), format!("ruvio-shard-{shard}\n"));
    }
    assert_eq!(server.log().matches("ready to accept connections").count(), 1);
}

#[test]
fn many_shards_are_all_linked() {
    assert_every_port_reaches_every_shard(&Ruvio::start(20), 20);
}

#[test]
fn workers_are_pinned_unless_told_otherwise() {
    let pinned = Ruvio::start(2);
    let cores: Vec<usize> =
        pinned.worker_pids().into_iter().map(|pid| allowed_cores(pid).parse().unwrap()).collect();
    let has_one_core = allowed_cores(pinned.pid()).parse::<usize>().is_ok();
    assert_eq!(cores[0] == cores[1], has_one_core);

    let listed = Ruvio::builder().flag("--cpu-set", cores[1]).start();
    assert_eq!(allowed_cores(listed.worker_pids()[0]), cores[1].to_string());

    let free = Ruvio::builder().flag("--cpu-set", "none").start();
    assert_eq!(allowed_cores(free.worker_pids()[0]), allowed_cores(free.pid()));
}

#[test]
fn a_port_in_use_is_named_with_the_remedy() {
    let mut server = Ruvio::start(2);
    server.stop();
    let _taken = TcpListener::bind(("127.0.0.1", server.port_of(1))).unwrap();
    server.respawn(Ruvio::builder().shards(2));
    assert!(!server.wait_for_exit().success());
    let log = server.log();
    assert!(log.contains(&format!("cannot listen on 127.0.0.1:{}", server.port_of(1))), "{log}");
    assert!(log.contains("--address"), "{log}");
}

#[test]
fn a_dead_worker_is_replaced_and_the_others_keep_their_clients() {
    let server = Ruvio::start(3);
    let mut bystander = server.client_of(2);
    assert_eq!(bystander.run("PING").text(), "PONG");
    assert_eq!(server.replace_worker(1).restarts, 1);
    assert_eq!(bystander.run("PING").text(), "PONG");
    assert_every_port_reaches_every_shard(&server, 3);
    server.wait_for_log("shard 1 was killed by SIGKILL; restarting it now");
}

#[test]
fn a_client_that_connects_during_a_restart_waits() {
    let server = Ruvio::start(1);
    let worker = server.worker_pids()[0];
    server.signal(Signal::SIGSTOP);
    signal(worker, Signal::SIGKILL);
    eventually("the worker is dead", || !is_alive(worker));
    let mut client = server.client();
    client.send("PING");
    server.signal(Signal::SIGCONT);
    assert_eq!(client.read().text(), "PONG");
}

#[test]
fn a_stopped_worker_is_reported_and_spared() {
    let server = Ruvio::start(2);
    let worker = server.worker_pids()[1];
    signal(worker, Signal::SIGSTOP);
    wait_for_state(&server, 1, "stalled");
    server.wait_for_log("shard 1 is stalled");
    signal(worker, Signal::SIGCONT);
    wait_for_state(&server, 1, "ready");
    assert_eq!(server.worker_pids()[1], worker);
}

#[test]
fn restarts_beside_a_stopped_worker_leak_no_descriptor() {
    let server = Ruvio::start(5);
    let stopped = server.worker_pids()[4];
    let held = open_files(server.pid()).len();
    signal(stopped, Signal::SIGSTOP);
    for shard in [1, 2, 3].repeat(4) {
        server.replace_worker(shard);
    }
    signal(stopped, Signal::SIGCONT);
    assert_every_port_reaches_every_shard(&server, 5);
    eventually("the supervisor holds no more", || open_files(server.pid()).len() <= held);

    let workers = server.worker_pids();
    let others = open_files(workers[2]);
    let is_socket = |file: &PathBuf| file.to_string_lossy().starts_with("socket:");
    assert!(!open_files(workers[3]).iter().any(|file| is_socket(file) && others.contains(file)));
}

#[test]
fn a_shard_that_a_restart_cannot_mend_turns_its_clients_away() {
    let server = Ruvio::start(2);
    // No new worker can run without the board.
    fs::remove_file(segment_of(&server)).unwrap();
    signal(server.worker_pids()[1], Signal::SIGKILL);
    wait_for_state(&server, 1, "failed");
    let clients: Vec<_> = (0..100).map(|_| server.client_of(1)).collect();
    for mut client in clients {
        assert!(client.read().error().starts_with("CLUSTERDOWN shard 1 has failed"));
        assert!(client.is_closed());
    }
    assert_eq!(server.client().run("PING").text(), "PONG");
}

#[test]
fn single_port_mode_opens_one_port() {
    let server = Ruvio::builder().shards(2).env("RUVIO_PORT_MODE", "single").start();
    assert!(Client::try_connect(server.port_of(1)).is_err());
    for stopped in server.worker_pids() {
        signal(stopped, Signal::SIGSTOP);
        eventually("it has stopped", || proc_file(stopped, "status").contains("State:\tT"));
        assert_eq!(server.client().run("PING").text(), "PONG");
        signal(stopped, Signal::SIGCONT);
    }
}

#[test]
fn sigterm_stops_the_server() {
    assert_stops_cleanly(|server| server.signal(Signal::SIGTERM));
}

#[test]
fn ctrl_c_stops_the_server() {
    let group = |server: &Ruvio| Pid::from_raw(server.pid().cast_signed());
    assert_stops_cleanly(|server| killpg(group(server), Signal::SIGINT).unwrap());
}

#[test]
fn shutdown_on_any_port_stops_the_server() {
    assert_stops_cleanly(|server| {
        let mut client = server.client_of(2);
        client.send("SHUTDOWN");
        assert!(client.is_closed());
    });
}

#[test]
fn a_stopped_worker_is_continued_to_shut_down() {
    assert_stops_cleanly(|server| {
        signal(server.worker_pids()[1], Signal::SIGSTOP);
        server.signal(Signal::SIGTERM);
    });
}

#[test]
fn sighup_changes_nothing() {
    let server = Ruvio::start(1);
    let workers = server.worker_pids();
    signal(workers[0], Signal::SIGHUP);
    server.signal(Signal::SIGHUP);
    server.wait_for_log("ignoring SIGHUP");
    assert_eq!(server.worker_pids(), workers);
}

#[test]
fn workers_clean_up_after_a_killed_supervisor() {
    let server = Ruvio::start(2);
    let (workers, segment) = (server.worker_pids(), segment_of(&server));
    signal(workers[1], Signal::SIGSTOP);
    server.signal(Signal::SIGKILL);
    eventually("the workers are gone", || !workers.iter().copied().any(is_alive));
    assert!(!segment.exists());
}

#[test]
fn a_start_sweeps_the_segments_of_dead_servers_only() {
    let (crashed, live) = (Ruvio::start(1), Ruvio::start(1));
    let litter = segment_of(&crashed);
    crashed.crash();
    let _next = Ruvio::start(1);
    eventually("the litter is gone", || !litter.exists());
    assert!(segment_of(&live).exists());
}
