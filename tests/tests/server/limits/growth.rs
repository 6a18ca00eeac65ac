//! Ten times the size costs about ten times as much, and not a hundred.

use ruvio_tests::{Client, Ruvio, encode, eventually, split_words};

use super::{Cost, MIB, each};

/// Leaves room for n log n and for noise.
const MOST_TIMES: u32 = 30;

/// A name, the smaller size, and commands of a given size, with a semicolon after each.
type Load = (&'static str, usize, fn(usize) -> String);

#[rustfmt::skip]
const LOADS: &[Load] = &[
    ("arguments",     500, |n| format!("MSET{}; HSET h{0}; DEL{0};", each(n, " # #"))),
    ("pipeline",      500, |n| each(n, "SET # v;")),
    ("transaction",   500, |n| format!("MULTI; {} EXEC;", each(n, "SET # v; APPEND all #;"))),
    ("watched keys",  500, |n| format!("WATCH{}; MSET{0}; UNWATCH;", each(n, " # #"))),
    ("channels",      500, |n| each(n, "SUBSCRIBE #;") + &each(n, "UNSUBSCRIBE #;")),
    ("patterns",      500, |n| each(n, "PSUBSCRIBE #*;") + &each(n, "PUNSUBSCRIBE #*;")),
    ("blocking keys", 500, |n| format!("BLPOP{} 0.001;", each(n, " #"))),
    ("consumers",     200, |n| format!("XGROUP CREATE s g $ MKSTREAM; {}", each(n, "XADD s * a 1; XREADGROUP GROUP g # STREAMS s >;"))),
    ("ACL patterns",  400, |n| format!("ACL SETUSER u{};", each(n, " ~# &#"))),
    ("ACL users",     300, |n| each(n, "ACL SETUSER # on;")),
    ("prefixes",      100, |n| format!("CLIENT TRACKING ON BCAST{}; {}", each(n, " PREFIX #:"), each(5 * n, "SET # v;"))),
    ("JSON width",    300, |n| format!("JSON.SET j $ {{}}; {}{}", each(n, "JSON.SET j $.a# 1;"), each(n, "JSON.DEL j $.a#;"))),
    ("JSON depth",    12,  |n| format!("JSON.SET j $ {}{}; JSON.GET j;", "[1,".repeat(n) + "1", "]".repeat(n)).repeat(20)),
    ("glob",          500, |n| format!("SET {} v; KEYS *a?[bc]*; KEYS {};", "a".repeat(20 * n), "?".repeat(20 * n))),
    ("script",        500, |n| format!("EVAL \"for i = 1, {n} do redis.call('RPUSH', 'l', i) end\" 0;")),
];

/// `work` gets a fresh server each time, and what it returns lives until its cost has been read.
#[track_caller]
fn assert_linear<T>(name: &str, size: usize, work: impl Fn(&Ruvio, usize) -> T) {
    let cost = |size| {
        let server = Ruvio::start(1);
        Cost::of(&server, || work(&server, size)).0
    };
    let mut seen = Vec::new();
    // Noise may spoil one comparison, but only the code spoils three.
    let is_linear = (0..3).any(|_| {
        let (small, large) = (cost(size), cost(10 * size));
        let holds = large.cpu < MOST_TIMES * small.cpu
            && large.peak_bytes < MOST_TIMES as usize * small.peak_bytes + 4 * MIB;
        seen.push((small, large));
        holds
    });
    assert!(is_linear, "{name}: {seen:?}");
}

#[track_caller]
fn run_all(client: &mut Client, commands: &str) {
    for reply in client.pipeline(commands.split_terminator(';')) {
        assert!(!reply.is_error(), "{reply}");
    }
}

#[test]
fn with_the_size_of_one_client_s_work() {
    for &(name, size, commands) in LOADS {
        assert_linear(name, size, |server, size| run_all(&mut server.client(), &commands(size)));
    }
}

#[test]
fn with_the_number_of_blocked_clients() {
    for (wait, serve) in
        [("BLPOP l 0", "RPUSH l #;"), ("XREADGROUP GROUP g c BLOCK 0 STREAMS s >", "XADD s * a #;")]
    {
        assert_linear(wait, 20, |server, count| {
            let mut client = server.client();
            client.run("XGROUP CREATE s g $ MKSTREAM");
            let mut waiters = Vec::from_iter((0..count).map(|_| server.client()));
            waiters.iter_mut().for_each(|waiter| waiter.send(wait));
            eventually("all wait", || client.info("blocked_clients") == count.to_string());
            run_all(&mut client, &each(40 * count, "EXPIRE s 1000#;"));
            run_all(&mut client, &each(count, serve));
            assert!(waiters.iter_mut().all(|waiter| !waiter.read().is_error()));
        });
    }
}

#[test]
fn with_the_length_of_a_request_that_comes_in_pieces() {
    assert_linear("pieces", 2000, |server, count| {
        let (mut client, mut other) = (server.client(), server.client());
        for piece in encode(&split_words(&format!("EXISTS{}", each(count, " #")))).chunks(500) {
            client.send_raw(piece);
            // The piece has been read by the time this is answered.
            other.run("PING");
        }
        assert_eq!(client.read().integer(), 0);
    });
}
