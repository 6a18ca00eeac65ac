//! The clients that misbehave: those that do not read, and those that leave in the middle of things.

use std::time::{Duration, Instant};
use std::{io, thread};

use fastrand::Rng;
use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};
use ruvio_tests::{Client, PATIENCE, Traffic, Value, encode, key_for_shard, split_words};

use crate::events::Event;
use crate::side::{SHARDS, Side};

const BAIT_BYTES: usize = 64 << 10;
/// Each round of feeding gives a slow reader this many baits.
const BAITS_PER_ROUND: usize = 4;
const ROUND: Duration = Duration::from_millis(100);
const PUBLISH: &str = "return redis.call('PUBLISH', 'unread', ARGV[1])";

/// Each kind of slow reader, and the command that makes it one.
const SLOW_READERS: [(Event, &str); 3] = [
    (Event::ReaderCutOff, "PING"),
    (Event::SubscriberCutOff, "SUBSCRIBE unread"),
    (Event::MonitorCutOff, "MONITOR"),
];

const LINGERING_CLIENTS: usize = 16;
const VANISH_INTERVAL: Duration = Duration::from_millis(20);

/// What a client sends before it goes. `#` is a number that no other has, so a leftover would pile up.
const LAST_WORDS: &[&str] = &[
    "",
    "BLPOP queue# 0\r\n",
    "BLMOVE {#}from {#}to LEFT RIGHT 0\r\nPING\r\n",
    "BZPOPMIN ranks# 1000\r\n",
    "XREAD BLOCK 0 STREAMS events# $\r\n",
    "WAIT 2 0\r\n",
    "WATCH watched#\r\nMULTI\r\nGET watched#\r\n",
    "SUBSCRIBE channel#\r\nPSUBSCRIBE pattern#*\r\n",
    "HELLO 3 SETNAME client#\r\nCLIENT TRACKING ON BCAST PREFIX prefix#\r\n",
    "HELLO 3\r\nCLIENT TRACKING ON\r\nGET string0{0}\r\n",
    "GET missing#\r\nGET other#\r\nINFO\r\n",
    "*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$20000\r\n#",
];

/// A big value on each shard.
fn bait(shard: usize) -> String {
    key_for_shard("bait", shard, SHARDS)
}

pub(crate) fn store_baits(client: &mut Client) {
    for shard in 0..SHARDS {
        assert_eq!(client.call(&["SET", &bait(shard), &"x".repeat(BAIT_BYTES)]), Value::ok());
    }
}

/// Has one client after another leave its replies unread, until the server cuts it off.
pub(crate) fn read_slowly(traffic: &Traffic, side: &Side, mut rng: Rng) {
    traffic.keep(|| {
        let rarest = SLOW_READERS.into_iter().min_by_key(|&(event, _)| side.events.count(event));
        let (event, command) = rarest.expect("there are slow readers");
        // The first of each kind meets no kill, so that even a short run has them all.
        let shard = if side.events.count(event) == 0 { side.spared } else { rng.usize(..SHARDS) };
        if overfeed(side.server.port_of(shard), event, command, &bait(rng.usize(..SHARDS))).is_ok()
        {
            side.events.note(event);
        }
        thread::sleep(ROUND * rng.u32(..20));
    });
}

/// Returns once the reader is cut off, or fails if its worker is killed. A client that reads nothing
/// cannot see its connection close, so a witness on the same worker asks.
fn overfeed(port: u16, event: Event, command: &str, bait: &str) -> io::Result<()> {
    let mut witness = Client::try_connect(port)?;
    witness.try_call(&["PING"])?;
    let mut reader = Client::try_connect(port)?;
    let id = reader.try_call(&["CLIENT", "ID"])?.integer().to_string();
    if reader.try_call(&split_words(command))?.is_error() {
        return Err(io::Error::other("refused, as by a replica that takes a copy"));
    }
    let (message, start) = ("x".repeat(BAIT_BYTES), Instant::now());
    loop {
        let listing = witness.try_call(&["CLIENT", "LIST", "ID", &id])?;
        let line = listing.text();
        if line.is_empty() {
            return Ok(());
        }
        assert!(start.elapsed() < PATIENCE * 2, "a client that does not read is kept: {line}");
        for _ in 0..BAITS_PER_ROUND {
            if event != Event::ReaderCutOff {
                // The key takes the script, and so the message's origin, to any shard.
                witness.try_call(&["EVAL", PUBLISH, "1", bait, &message])?;
            } else if !line.contains("events=rw") {
                // Only until the socket is full: a client that still sends is given time.
                reader.try_send_raw(encode(&["GET", bait])).ok();
            }
        }
        thread::sleep(ROUND);
    }
}

/// Keeps a few clients in the middle of something, and replaces them one by one.
pub(crate) fn vanish(traffic: &Traffic, side: &Side, mut rng: Rng) {
    let mut clients: [Option<Client>; LINGERING_CLIENTS] = Default::default();
    traffic.keep(|| {
        let mut client = Client::connect(side.random_port(&mut rng));
        if rng.bool() {
            let reset_on_close = linger { l_onoff: 1, l_linger: 0 };
            setsockopt(client.socket(), sockopt::Linger, &reset_on_close).expect("it is a socket");
        }
        let words = LAST_WORDS[rng.usize(..LAST_WORDS.len())];
        client.try_send_raw(words.replace('#', &rng.u64(..).to_string())).ok();
        if clients[rng.usize(..LINGERING_CLIENTS)].replace(client).is_some() {
            side.events.note(Event::VanishedClient);
        }
        thread::sleep(VANISH_INTERVAL);
    });
}
