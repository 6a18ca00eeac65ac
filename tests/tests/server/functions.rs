//! Scripts and function libraries, which are the same on every shard whatever befalls its worker.

use std::thread;
use std::time::Duration;

use ruvio_tests::{Client, Ruvio, Signal, Value, quote, signal};

use crate::ctl::succeeds;

const SHARDS: usize = 3;
/// The SHA-1 of `return 1`.
const ONE: &str = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";

/// A library whose one function has the same name and returns `result`.
fn library(name: &str, result: &str) -> String {
    format!("#!lua name={name}\nredis.register_function('{name}', function() return {result} end)")
}

#[track_caller]
fn load(client: &mut Client, name: &str, result: &str) {
    assert_eq!(client.call(&["FUNCTION", "LOAD", "REPLACE", &library(name, result)]).text(), name);
}

#[track_caller]
fn assert_everywhere(server: &Ruvio, shards: usize, command: &str, expected: &str) {
    for shard in 0..shards {
        assert_eq!(server.client_of(shard).run(command).to_string(), expected, "shard {shard}");
    }
}

const NOT_FOUND: &str = "(error) ERR Function not found";

#[test]
fn register_function_refuses_any_number_of_surplus_arguments() {
    let server = Ruvio::start(1);
    let mut client = server.client();
    for hundreds in [0, 79, 80, 81, 120] {
        let code = format!(
            "#!lua name=many
            local function pile(n, ...)
              if n == 0 then return redis.register_function(...) end
              return pile(n - 1, {}...)
            end
            pile({hundreds}, 'f', pile, nil)",
            "'a', ".repeat(100)
        );
        let reply = client.call(&["FUNCTION", "LOAD", &code]).to_string();
        assert!(reply.ends_with("wrong number of arguments to redis.register_function"), "{reply}");
    }
}

#[test]
fn scripts_work_again_once_a_library_that_filled_the_heap_is_gone() {
    let server = Ruvio::start(1);
    let mut client = server.client();
    let code = "#!lua name=hoard
        local held, count = nil, 0
        redis.register_function('strings', function(_, sizes)
          local text = string.rep('x', sizes[1])
          while true do count = count + 1; held = {held, text .. count} end
        end)
        redis.register_function('tables', function() while true do held = {held} end end)";
    assert_eq!(client.call(&["FUNCTION", "LOAD", code]).text(), "hoard");
    let strings = [4 << 20, 1 << 18, 1 << 14, 500].map(|size| format!("FCALL strings 0 {size}"));
    for fill in strings.iter().map(String::as_str).chain(["FCALL tables 0"; 3]) {
        assert!(client.run(fill).error().contains("128 MiB"));
    }
    assert_eq!(client.run("FUNCTION DELETE hoard"), Value::ok());
    assert_eq!(client.run("EVAL 'return 1' 0").integer(), 1);
}

#[test]
fn a_change_on_any_port_is_in_force_on_all_once_it_is_answered() {
    let server = Ruvio::start(SHARDS);
    let mut clients = Vec::from_iter((0..SHARDS).map(|shard| server.client_of(shard)));
    for round in 0..30 {
        load(&mut clients[round % SHARDS], "f", &round.to_string());
        let digest = clients[round % SHARDS].run(&format!("SCRIPT LOAD 'return {round}'"));
        for client in &mut clients {
            assert_eq!(client.run("FCALL f 0").integer(), round as i64);
            assert_eq!(client.call(&["EVALSHA", digest.text(), "0"]).integer(), round as i64);
        }
    }
    assert_eq!(clients[1].run("FLUSHALL"), Value::ok());
    assert_eq!(clients[0].run("FLUSHALL"), Value::ok());
    assert_everywhere(&server, SHARDS, "FCALL f 0", "(integer) 29");
    assert_eq!(clients[2].run("FUNCTION DELETE f"), Value::ok());
    assert_everywhere(&server, SHARDS, "FCALL f 0", NOT_FOUND);
}

#[test]
fn a_script_that_has_run_anywhere_is_known_everywhere_until_it_is_flushed() {
    let run = &format!("EVALSHA {ONE} 0");
    let server = Ruvio::start(SHARDS);
    let eval = format!("EVAL 'return 1' 1 {}", server.key("k", 2));
    assert_eq!(server.client_of(1).run(&eval).integer(), 1);
    assert_everywhere(&server, SHARDS, run, "(integer) 1");
    for shard in 0..SHARDS {
        server.replace_worker(shard);
    }
    assert_everywhere(&server, SHARDS, run, "(integer) 1");
    assert_eq!(server.client_of(2).run("SCRIPT FLUSH"), Value::ok());
    server.replace_worker(1);
    assert!((0..SHARDS).all(|it| server.client_of(it).run(run).error().starts_with("NOSCRIPT")));
}

#[test]
fn a_pipeline_can_use_what_it_has_just_loaded_on_any_shard() {
    let server = Ruvio::start(SHARDS);
    let keys = Vec::from_iter((0..SHARDS).map(|shard| server.key("k", shard)));
    let on_each = |call: &str| Vec::from_iter(keys.iter().map(|key| format!("{call} 1 {key}")));
    let library = format!("FUNCTION LOAD {}", quote(library("f", "1").as_bytes()));
    let (eval, evalsha) = (format!("EVAL 'return 1' 1 {}", keys[2]), format!("EVALSHA {ONE}"));
    for (load, call) in
        [(&*library, "FCALL f"), ("SCRIPT LOAD 'return 1'", &evalsha), (&eval, &evalsha)]
    {
        for shard in 0..SHARDS {
            let flushes = vec!["FUNCTION FLUSH".into(), "SCRIPT FLUSH".into()];
            for load in [vec![load.into()], vec!["MULTI".into(), load.into(), "EXEC".into()]] {
                let lines = [load, on_each(call), flushes.clone()].concat();
                let replies = server.client_of(shard).pipeline(lines);
                assert!(!replies.iter().any(Value::is_error), "shard {shard}: {replies:?}");
            }
        }
    }
}

#[test]
fn a_transaction_takes_its_changes_to_the_first_shard() {
    let server = Ruvio::start(SHARDS);
    let load = format!("FUNCTION LOAD {}", quote(library("f", "1").as_bytes()));
    let exec = |key: String| {
        let queued =
            ["MULTI", &load, "SCRIPT LOAD 'return 2'", &format!("FCALL f 1 {key}"), "EXEC"];
        server.client_of(1).pipeline(queued).remove(4)
    };
    assert!(exec(server.key("k", 1)).error().starts_with("CROSSSLOT"));
    assert_everywhere(&server, SHARDS, "FCALL f 0", NOT_FOUND);
    let replies = exec(server.key("k", 0));
    assert_eq!(replies.items()[2].integer(), 1);
    assert_everywhere(&server, SHARDS, "FCALL f 0", "(integer) 1");
    let run = format!("EVALSHA {} 0", replies.items()[1].text());
    assert_everywhere(&server, SHARDS, &run, "(integer) 2");
}

#[test]
fn a_change_that_the_log_refuses_leaves_nothing_behind() {
    let server = Ruvio::builder().shards(2).env("RUVIO_WAL_SEGMENT_BYTES", 65536).start();
    let mut client = server.client_of(1);
    load(&mut client, "f", "1");
    let huge = library("f", &format!("'{}'", "x".repeat(70_000)));
    let refusal = client.call(&["FUNCTION", "LOAD", "REPLACE", &huge]);
    assert_eq!(refusal.error(), "ERR write batch exceeds wal_segment_bytes");
    let set = format!("SET {} {}", server.key("k", 0), "x".repeat(70_000));
    let replies = client.pipeline(["MULTI", "FUNCTION FLUSH", "FUNCTION STATS", &set, "EXEC"]);
    assert_eq!(replies[4], refusal);
    assert_everywhere(&server, 2, "FCALL f 0", "(integer) 1");
}

#[test]
fn libraries_outlive_any_worker_under_every_profile() {
    for profile in ["memory", "snapshot", "everysec", "always"] {
        for shards in [1, SHARDS] {
            let server = Ruvio::builder().shards(shards).flag("--durability", profile).start();
            let mut client = server.client_of(shards - 1);
            load(&mut client, "gone", "0");
            assert_eq!(client.run("SAVE").is_error(), profile == "memory");
            load(&mut client, "kept", "1");
            assert_eq!(client.run("FUNCTION DELETE gone"), Value::ok());
            for shard in 0..shards {
                server.replace_worker(shard);
            }
            assert_everywhere(&server, shards, "FCALL kept 0", "(integer) 1");
            assert_everywhere(&server, shards, "FCALL gone 0", NOT_FOUND);
        }
    }
}

#[test]
fn libraries_outlive_a_crash_a_backup_and_another_shard_count() {
    let mut server = Ruvio::start(SHARDS);
    load(&mut server.client_of(1), "saved", "1");
    assert_eq!(server.client().run("SAVE"), Value::ok());
    load(&mut server.client_of(2), "logged", "2");
    let check = |server: &Ruvio, shards| {
        assert!(server.comes_up());
        assert_everywhere(server, shards, "FCALL saved 0", "(integer) 1");
        assert_everywhere(server, shards, "FCALL logged 0", "(integer) 2");
    };
    server.crash();
    server.relaunch();
    check(&server, SHARDS);
    server.respawn(Ruvio::builder().shards(2));
    check(&server, 2);

    assert_eq!(server.client().run("SET key value"), Value::ok());
    server.stop();
    for line in ["backup copy", "restore copy --force", "reshard --shards 4"] {
        succeeds(&server, line);
    }
    server.respawn(Ruvio::builder().shards(4));
    check(&server, 4);
}

#[test]
fn a_stopped_worker_holds_nobody_up_and_catches_up_before_it_serves() {
    let server = Ruvio::start(SHARDS);
    let (stopped, mut late, mut client) =
        (server.worker_pids()[2], server.client_of(2), server.client_of(1));
    load(&mut late, "f", "0");
    signal(stopped, Signal::SIGSTOP);
    // More than the supervisor queues for one worker.
    for round in 1..=10 {
        let padded =
            library("f", &round.to_string()).replace('\n', &(" ".repeat(1_000_000) + "\n"));
        assert_eq!(client.call(&["FUNCTION", "LOAD", "REPLACE", &padded]).text(), "f");
    }
    late.send("FCALL f 0");
    signal(stopped, Signal::SIGCONT);
    assert_eq!(late.read().integer(), 10);
    assert_eq!(server.worker_pids()[2], stopped);
}

#[test]
fn a_change_waits_for_the_first_shard_and_calls_do_not() {
    let server = Ruvio::start(2);
    let (first, mut client) = (server.worker_pids()[0], server.client_of(1));
    load(&mut client, "f", "1");
    signal(first, Signal::SIGSTOP);
    client.send("FUNCTION FLUSH");
    assert!(client.is_silent_for(Duration::from_millis(100)));
    assert_eq!(server.client_of(1).run("FCALL f 0").integer(), 1);
    signal(first, Signal::SIGKILL);
    assert!(client.read().error().contains("shard 0 went down"));
    assert_everywhere(&server, 2, "FCALL f 0", "(integer) 1");
}

#[test]
fn only_several_shards_wait_for_the_supervisor() {
    for shards in [1, 2] {
        let server = Ruvio::builder().shards(shards).env("RUVIO_WRITE_TIMEOUT_MS", 200).start();
        server.signal(Signal::SIGSTOP);
        let reply = server.client().run("SCRIPT LOAD 'return 1'");
        server.signal(Signal::SIGCONT);
        assert_eq!(reply.to_string().contains("did not relay"), shards > 1, "{reply}");
    }
}

#[test]
fn shards_that_change_the_scripts_at_once_end_up_agreeing() {
    let exists = &format!("SCRIPT EXISTS {ONE}");
    let server = Ruvio::start(SHARDS);
    let mut clients = Vec::from_iter((0..SHARDS).map(|shard| server.client_of(shard)));
    for _ in 0..100 {
        thread::scope(|scope| {
            let commands = ["SCRIPT LOAD 'return 1'", "SCRIPT FLUSH"];
            for (client, command) in clients.iter_mut().zip(commands) {
                scope.spawn(move || assert!(!client.run(command).is_error()));
            }
        });
        let known = Vec::from_iter(clients.iter_mut().map(|client| client.run(exists)));
        assert!(known.iter().all(|reply| *reply == known[0]), "{known:?}");
    }
}
