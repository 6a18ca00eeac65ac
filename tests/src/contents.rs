//! Everything that a server holds, as its clients see it, in a form that can be compared.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::{Client, PATIENCE, Ruvio, Value, eventually};

/// The tests write to no database beyond these.
pub const DATABASES: usize = 3;

/// The replies that describe each key, by a name that says where the key is.
type Contents = BTreeMap<String, Vec<Value>>;

/// Waits until the two serve the same. If they never do, names the first difference.
#[track_caller]
pub fn converge(primary: &Ruvio, replica: &Ruvio) {
    let start = Instant::now();
    eventually("the contents are equal", || {
        let (Some(wanted), Some(found)) = (read(primary), read(replica)) else { return false };
        let differs = |name: &&String| wanted.get(*name) != found.get(*name);
        let Some(name) = wanted.keys().chain(found.keys()).find(differs) else { return true };
        let (wanted, found) = (wanted.get(name), found.get(name));
        assert!(start.elapsed() < PATIENCE * 2 / 3, "{name} is {found:?}, not {wanted:?}");
        false
    });
}

/// `None` while a shard refuses reads.
fn read(server: &Ruvio) -> Option<Contents> {
    let mut contents = Contents::new();
    let databases = if server.shard_count() == 1 { DATABASES } else { 1 };
    for shard in 0..server.shard_count() {
        let client = &mut server.client_of(shard);
        let libraries = sorted(ask(client, "FUNCTION LIST WITHCODE")?.items(), 1);
        contents.insert(format!("the functions of shard {shard}"), vec![libraries]);
        for database in 0..databases {
            ask(client, &format!("SELECT {database}"))?;
            let keys = ask(client, "KEYS *")?;
            let keys: Vec<_> = keys.items().iter().map(Value::text).collect();
            let names = keys.iter().map(|key| format!("{key} in database {database}"));
            contents.extend(names.zip(describe(client, &keys)?));
        }
    }
    Some(contents)
}

/// Asks about all keys together, in rounds, since there can be thousands.
fn describe(client: &mut Client, keys: &[&str]) -> Option<Vec<Vec<Value>>> {
    let mut descriptions = vec![Vec::new(); keys.len()];
    loop {
        let lines = keys.iter().zip(&descriptions).map(|(key, known)| next_question(key, known));
        let (indices, lines): (Vec<_>, Vec<_>) =
            lines.enumerate().filter_map(|(index, line)| Some((index, line?))).unzip();
        if lines.is_empty() {
            return Some(descriptions);
        }
        for ((index, reply), line) in indices.into_iter().zip(client.pipeline(&lines)).zip(&lines) {
            descriptions[index].push(match (line.split(' ').next()?, reply) {
                ("XPENDING", Value::Error(_)) => Value::Null,
                (_, Value::Error(_)) => return None,
                ("TYPE", kind) if kind.text() == "none" => return None,
                ("SMEMBERS", members) => sorted(members.items(), 1),
                ("HGETALL", pairs) => sorted(pairs.items(), 2),
                (_, reply) => reply,
            });
        }
    }
}

/// What is left to ask about `key`, given the replies so far.
fn next_question(key: &str, known: &[Value]) -> Option<String> {
    let Some(kind) = known.first() else { return Some(format!("TYPE {key}")) };
    Some(match (kind.text(), known.len()) {
        (_, 1) => format!("PEXPIRETIME {key}"),
        ("string", 2) => format!("GET {key}"),
        ("list", 2) => format!("LRANGE {key} 0 -1"),
        ("set", 2) => format!("SMEMBERS {key}"),
        ("zset", 2) => format!("ZRANGE {key} 0 -1 WITHSCORES"),
        ("ReJSON-RL", 2) => format!("JSON.GET {key}"),
        ("hash", 2) => format!("HGETALL {key}"),
        ("hash", 3) => {
            let fields: Vec<_> = known[2].items().iter().step_by(2).map(Value::text).collect();
            format!("HPEXPIRETIME {key} FIELDS {} {}", fields.len(), fields.join(" "))
        }
        ("stream", 2) => format!("XRANGE {key} - +"),
        ("stream", 3) => format!("XINFO GROUPS {key}"),
        ("stream", 4) => format!("XPENDING {key} readers"),
        (other, 2) => panic!("{key} is a {other}"),
        _ => return None,
    })
}

fn ask(client: &mut Client, line: &str) -> Option<Value> {
    Some(client.run(line)).filter(|reply| !reply.is_error())
}

/// Orders `items` in groups of `width`.
fn sorted(items: &[Value], width: usize) -> Value {
    let mut groups: Vec<_> = items.chunks(width).collect();
    groups.sort();
    Value::Array(groups.concat())
}
