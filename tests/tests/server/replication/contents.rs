//! Everything that a server holds, as its clients see it, in a form that can be compared.

use std::collections::BTreeMap;
use std::time::Instant;

use ruvio_tests::{Client, PATIENCE, Ruvio, Value, eventually};

/// The tests write to no database beyond these.
pub(super) const DATABASES: usize = 3;

/// The replies that describe each key, by a name that says where the key is.
type Contents = BTreeMap<String, Vec<Value>>;

/// Waits until the two serve the same. If they never do, names the first difference.
#[track_caller]
pub(super) fn converge(primary: &Ruvio, replica: &Ruvio) {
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
            for key in ask(client, "KEYS *")?.items().iter().map(Value::text) {
                contents.insert(format!("{key} in database {database}"), describe(client, key)?);
            }
        }
    }
    Some(contents)
}

fn describe(client: &mut Client, key: &str) -> Option<Vec<Value>> {
    let mut ask = |command: &str, rest: &str| ask(client, &format!("{command} {key} {rest}"));
    let mut replies = vec![ask("TYPE", "")?, ask("PEXPIRETIME", "")?];
    replies.extend(match replies[0].text() {
        "string" => vec![ask("GET", "")?],
        "list" => vec![ask("LRANGE", "0 -1")?],
        "set" => vec![sorted(ask("SMEMBERS", "")?.items(), 1)],
        "zset" => vec![ask("ZRANGE", "0 -1 WITHSCORES")?],
        "ReJSON-RL" => vec![ask("JSON.GET", "")?],
        "hash" => {
            let pairs = sorted(ask("HGETALL", "")?.items(), 2);
            let fields: Vec<_> = pairs.items().iter().step_by(2).map(Value::text).collect();
            let fields = format!("FIELDS {} {}", fields.len(), fields.join(" "));
            vec![ask("HPEXPIRETIME", &fields)?, pairs]
        }
        "stream" => {
            let pending = ask("XPENDING", "readers").unwrap_or(Value::Null);
            vec![ask("XRANGE", "- +")?, ask("XINFO GROUPS", "")?, pending]
        }
        "none" => return None,
        other => panic!("{key} is a {other}"),
    });
    Some(replies)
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
