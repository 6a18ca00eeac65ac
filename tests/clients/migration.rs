//! Random data from each Redis and Valkey goes through import and export into Redis unchanged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use ruvio_tests::{Client, Peer, Ruvio, Value, binary};
use tempfile::TempDir;

use crate::run;

const KEYS: usize = 96;
/// On both sides of each limit of a compact encoding, and of a node.
const SIZES: [usize; 6] = [1, 3, 40, 130, 300, 1100];
const FUTURE_MS: u64 = 4_000_000_000_000;
const LIBRARY: &str = "#!lua name=NAME\nredis.register_function('NAME', function() return 7 end)";

/// What a server can store, beyond what Redis 6.2 can.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Knows {
    Basics,
    Functions,
    FieldDeadlines,
}

#[test]
fn redis_6_moves_in_and_out() {
    let flags = ["--maxmemory-policy", "allkeys-lru", "--list-compress-depth", "1"];
    round_trip(&Peer::start("REDIS_6_SERVER", "redis-server-6", &flags), Knows::Basics, 6);
}

#[test]
fn redis_7_moves_in_and_out() {
    let flags = ["--maxmemory-policy", "allkeys-lfu", "--rdbchecksum", "no"];
    round_trip(&Peer::start("REDIS_7_SERVER", "redis-server-7", &flags), Knows::Functions, 7);
}

#[test]
fn redis_8_moves_in_and_out() {
    round_trip(&Peer::redis(&["--list-compress-depth", "1"]), Knows::FieldDeadlines, 8);
}

#[test]
fn valkey_moves_in_and_out() {
    round_trip(&Peer::valkey(&["--rdbcompression", "no"]), Knows::FieldDeadlines, 9);
}

#[test]
fn what_only_redis_has_is_named() {
    let source = Peer::redis(&[]);
    let mut client = source.client();
    for line in ["VADD vectors VALUES 2 1 0 a", "ARSET array 5 x 1 2.5", "SET kept v"] {
        assert!(!client.run(line).is_error(), "{line}");
    }
    let (file, scratch) = (save(&source), TempDir::new().unwrap());
    let report = ctl(&format!("import {} --shards 2 --leave-out", file.display()), scratch.path());
    for named in ["\"vectors\"", "\"array\"", "imported 1 key in 2 shards"] {
        assert!(report.contains(named), "no {named} in:\n{report}");
    }
}

fn round_trip(source: &Peer, knows: Knows, seed: u64) {
    let mut filler = Filler { client: source.client(), rng: Rng::with_seed(seed), knows };
    for (shards, database) in [(4, 0), (1, 9)] {
        filler.fill(database);
        let (original, scratch) = (save(source), TempDir::new().unwrap());
        // An old server cannot tell all that it stores, so a new one reads its file for it.
        let upgraded = (knows < Knows::FieldDeadlines).then(|| load(&original));
        let expected = describe(upgraded.as_ref().unwrap_or(source).client(), database);
        assert!(expected.len() > KEYS / 2);

        let (data, exported) = (scratch.path().join("data"), scratch.path().join("out.rdb"));
        ctl(&format!("import {} --shards {shards}", original.display()), &data);
        let builder = Ruvio::builder().shards(shards).flag("--port-mode", "single");
        let server = builder.flag("--data-dir", data.display()).start();
        assert_same(&describe(server.client(), database), &expected, "Ruvio");
        assert!(server.stop().success());

        ctl(&format!("export {}", exported.display()), &data);
        assert_same(&describe(load(&exported).client(), database), &expected, "the export");
    }
}

fn ctl(line: &str, data: &Path) -> String {
    run(&format!("{} {line} --data-dir {}", binary("ruvio-ctl").display(), data.display()))
}

fn save(peer: &Peer) -> PathBuf {
    assert_eq!(peer.client().run("SAVE"), Value::ok());
    peer.dir().join("dump.rdb")
}

fn load(file: &Path) -> Peer {
    let [dir, name] = [file.parent().unwrap().to_str(), file.file_name().unwrap().to_str()];
    let checked = ["--sanitize-dump-payload", "yes"];
    Peer::redis(&[&["--dir", dir.unwrap(), "--dbfilename", name.unwrap()], &checked[..]].concat())
}

struct Filler {
    client: Client,
    rng: Rng,
    knows: Knows,
}

impl Filler {
    fn fill(&mut self, database: usize) {
        self.call(&format!("SELECT {database}"), None, Vec::new());
        for index in 0..KEYS {
            let key = [format!("{index}:").into(), self.text()].concat();
            let size = SIZES[index / 8 % SIZES.len()];
            match index % 8 {
                0 => self.add("SET", &key, 1, |it| vec![it.element(size)]),
                1 => self.add("RPUSH", &key, size, |it| vec![it.element(size)]),
                2 => self.add("SADD", &key, size, |it| vec![it.element(size)]),
                3 => self.add("SADD", &key, size, |it| vec![it.integer()]),
                4 => self.add("ZADD", &key, size, |it| vec![it.score(), it.element(size)]),
                5 => self.add("PFADD", &key, size * 3, |it| vec![it.integer()]),
                6 => self.hash(&key, size),
                _ => self.stream(&key, size.min(250)),
            }
            if self.rng.u8(..3) == 0 {
                let deadline = self.deadline();
                self.on_key("PEXPIREAT", &key, &deadline);
            }
        }
        if self.knows >= Knows::Functions {
            let code = LIBRARY.replace("NAME", &format!("library{database}"));
            self.call("FUNCTION LOAD", None, vec![code.into()]);
        }
    }

    fn hash(&mut self, key: &[u8], size: usize) {
        self.add("HSET", key, size, |it| vec![it.element(size), it.element(size)]);
        if self.knows >= Knows::FieldDeadlines && self.rng.bool() {
            for field in self.on_key("HRANDFIELD", key, "9").items() {
                let words = [self.deadline().into(), "FIELDS".into(), "1".into()];
                self.call("HPEXPIREAT", Some(key), [&words[..], &[field.bytes().into()]].concat());
            }
        }
    }

    fn stream(&mut self, key: &[u8], size: usize) {
        let ids = Vec::from_iter((1..=size).map(|index| format!("{}-{index}", index / 3 * 1000)));
        for id in &ids {
            let field = if self.rng.u8(..4) == 0 { self.text() } else { "usual".into() };
            let words = vec![id.clone().into(), field, self.element(size)];
            self.call("XADD", Some(key), words);
        }
        for group in 0..self.rng.u8(..3) {
            self.on_key("XGROUP CREATE", key, &format!("group{group} 0"));
            self.on_key("XGROUP CREATECONSUMER", key, &format!("group{group} idle"));
            for consumer in ["ann", "bob"] {
                let count = self.rng.usize(1..=size);
                let read =
                    format!("XREADGROUP GROUP group{group} {consumer} COUNT {count} STREAMS");
                self.on_key(&read, key, ">");
            }
            let id = self.rng.choice(&ids).unwrap();
            self.on_key("XACK", key, &format!("group{group} {id}"));
        }
        for _ in 0..self.rng.u8(..3) {
            let id = self.rng.choice(&ids).unwrap();
            self.on_key("XDEL", key, id);
        }
    }

    fn add(&mut self, name: &str, key: &[u8], count: usize, item: impl Fn(&mut Self) -> Words) {
        let words = (0..count).flat_map(|_| item(self)).collect();
        self.call(name, Some(key), words);
    }

    fn on_key(&mut self, before: &str, key: &[u8], after: &str) -> Value {
        on_key(&mut self.client, before, key, after)
    }

    fn call(&mut self, before: &str, key: Option<&[u8]>, after: Words) {
        let words = before.split(' ').map(Vec::from).chain(key.map(Vec::from)).chain(after);
        let reply = self.client.call(&Vec::from_iter(words));
        assert!(!reply.is_error(), "{before}: {reply}");
    }

    /// Long ones are so rare that most small collections stay compact.
    fn element(&mut self, size: usize) -> Vec<u8> {
        match self.rng.usize(..size * 4 + 4) {
            0 => self.text().repeat(self.rng.usize(..2000)),
            draw if draw % 2 == 0 => self.integer(),
            _ => self.text(),
        }
    }

    fn text(&mut self) -> Vec<u8> {
        (0..self.rng.usize(..24)).map(|_| self.rng.u8(..)).collect()
    }

    fn integer(&mut self) -> Vec<u8> {
        (self.rng.i64(..) >> self.rng.u32(..64)).to_string().into()
    }

    fn score(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0 => "inf".into(),
            1 => "-inf".into(),
            2..10 => self.rng.i16(..).to_string().into(),
            _ => (self.rng.f64() * 1e6).to_string().into(),
        }
    }

    fn deadline(&mut self) -> String {
        (FUTURE_MS + self.rng.u64(..1 << 32)).to_string()
    }
}

type Words = Vec<Vec<u8>>;
/// What clients can learn of each key, and of the libraries.
type Description = BTreeMap<String, Vec<Value>>;

fn on_key(client: &mut Client, before: &str, key: &[u8], after: &str) -> Value {
    let [before, after] = [before, after].map(|line| line.split_whitespace().map(str::as_bytes));
    let reply = client.call(&Vec::from_iter(before.chain([key]).chain(after)));
    assert!(!reply.is_error(), "{}: {reply}", key.escape_ascii());
    reply
}

fn describe(mut client: Client, last_database: usize) -> Description {
    let libraries = client.run("FUNCTION LIST WITHCODE");
    let codes = libraries.items().iter().map(|library| library.field("library_code").clone());
    let mut description = Description::from([("libraries".into(), sorted(codes))]);
    for database in 0..=last_database {
        assert_eq!(client.run(&format!("SELECT {database}")), Value::ok());
        for key in client.run("KEYS *").items().iter().map(Value::bytes) {
            let name = format!("{} in database {database}", key.escape_ascii());
            description.insert(name, describe_key(&mut client, key));
        }
    }
    description
}

fn describe_key(client: &mut Client, key: &[u8]) -> Vec<Value> {
    let mut ask = |before, after| on_key(client, before, key, after);
    let mut facts = vec![ask("TYPE", ""), ask("PEXPIRETIME", "")];
    match facts[0].text() {
        "string" => facts.push(ask("GET", "")),
        "list" => facts.push(ask("LRANGE", "0 -1")),
        "set" => facts.extend(sorted(ask("SMEMBERS", "").items().iter().cloned())),
        "zset" => facts.push(ask("ZRANGE", "0 -1 WITHSCORES")),
        "stream" => facts.extend(describe_stream(&ask("XINFO STREAM", "FULL COUNT 0"))),
        "hash" => facts.extend(describe_hash(client, key)),
        other => panic!("no {other} was stored"),
    }
    facts
}

fn describe_hash(client: &mut Client, key: &[u8]) -> Vec<Value> {
    let pairs = on_key(client, "HGETALL", key, "");
    let (pairs, count) = (pairs.items().chunks(2), (pairs.items().len() / 2).to_string());
    let start = [b"HPEXPIRETIME", key, b"FIELDS", count.as_bytes()];
    let fields = pairs.clone().map(|pair| pair[0].bytes());
    let deadlines = client.call(&Vec::from_iter(start.into_iter().chain(fields)));
    let whole = pairs.zip(deadlines.items().chunks(1));
    sorted(whole.map(|(pair, deadline)| Value::Array([pair, deadline].concat())))
}

/// Leaves out how the entries lie in nodes, and the fields that only some servers have.
fn describe_stream(info: &Value) -> Vec<Value> {
    let pick = |from: &Value, names: &str| {
        Vec::from_iter(names.split(' ').map(|name| from.field(name).clone()))
    };
    let mut facts =
        pick(info, "length last-generated-id max-deleted-entry-id entries-added entries");
    for group in info.field("groups").items() {
        facts.extend(pick(group, "name last-delivered-id entries-read pending consumers"));
    }
    facts
}

fn sorted(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut values = Vec::from_iter(values);
    values.sort();
    values
}

#[track_caller]
fn assert_same(found: &Description, expected: &Description, place: &str) {
    assert!(found.keys().eq(expected.keys()), "{place} has other keys");
    for ((name, found), expected) in found.iter().zip(expected.values()) {
        assert_eq!(found.len(), expected.len(), "{name}, in {place}");
        for (found, expected) in found.iter().zip(expected) {
            assert!(found == expected, "{name}, in {place}:\n{found}\nis not\n{expected}");
        }
    }
}
