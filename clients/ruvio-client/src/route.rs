//! Decides which shards a command goes to, and joins their replies.
//!
//! Where a command has its first key is learnt from the server's own `COMMAND` table. A wrong
//! guess costs a hop and nothing else, since the server forwards what it does not own.

use std::collections::HashMap;
use std::iter::zip;

use crate::args::{encode, words_of};
use crate::dial::Dialer;
use crate::link::Link;
use crate::{Error, ErrorKind, Result, Value};

/// Longer than any `command|subcommand`.
const MAX_NAME_BYTES: usize = 48;

/// A command's name in lower case, without an allocation.
pub(crate) struct Name([u8; MAX_NAME_BYTES], usize);

impl Name {
    pub(crate) fn of(command: &[u8]) -> Self {
        Self([0; MAX_NAME_BYTES], 0).and(words_of(command).next().unwrap_or_default())
    }

    /// `command|subcommand`, as the server's table has it.
    pub(crate) fn with_subcommand(command: &[u8]) -> Self {
        Self::of(command).and(b"|").and(words_of(command).nth(1).unwrap_or_default())
    }

    fn and(mut self, word: &[u8]) -> Self {
        for (place, byte) in self.0[self.1..].iter_mut().zip(word) {
            *place = byte.to_ascii_lowercase();
            self.1 += 1;
        }
        self
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Route {
    Keyless,
    Shard(usize),
    All(Join),
    /// A `SCAN`, whose cursor we give out as `the shard's cursor * shards + shard`.
    Scan {
        shard: usize,
        cursor: u64,
    },
}

/// How the replies of all shards become one.
#[derive(Clone, Copy)]
pub(crate) enum Join {
    /// Adds numbers up, and puts arrays end to end.
    Total,
    /// The least number, or the least at each place of arrays.
    Least,
    Random,
}

enum FirstKey {
    At(usize),
    /// After a count of keys, which may be zero.
    AfterCount(usize),
    AfterWord {
        word: Vec<u8>,
        from: usize,
    },
    BySubcommand,
}

/// `None` if the user may not run `COMMAND`. Every first argument is then taken for a key.
#[derive(Default)]
pub(crate) struct Table(Option<HashMap<Vec<u8>, FirstKey>>);

impl Table {
    pub(crate) fn fetch(link: &mut Link) -> Result<Self> {
        let rows = match link.ask("COMMAND") {
            Err(error) if error.kind() == Some(ErrorKind::NoPermission) => return Ok(Self(None)),
            rows => rows?,
        };
        let mut table = HashMap::new();
        learn(rows, &mut table)?;
        Ok(Self(Some(table)))
    }

    pub(crate) fn route(&self, command: &[u8], dialer: &Dialer) -> Result<Route> {
        let name = Name::of(command);
        let wide = match name.bytes() {
            b"dbsize" | b"keys" | b"flushdb" | b"flushall" | b"unwatch" => Route::All(Join::Total),
            b"randomkey" => Route::All(Join::Random),
            b"wait" | b"waitaof" => Route::All(Join::Least),
            b"scan" => scan_route(command, dialer.shards()),
            b"acl" if Name::with_subcommand(command).bytes() == b"acl|log" => {
                Route::All(Join::Total)
            }
            // One shard would tell the others, but too late for an EVALSHA in the same pipeline.
            b"script" if Name::with_subcommand(command).bytes() == b"script|load" => {
                return Ok(Route::All(Join::Total));
            }
            _ => {
                let key = self.first_key(&name, command);
                return Ok(key.map_or(Route::Keyless, |key| Route::Shard(dialer.shard_of(key))));
            }
        };
        dialer.check_coverage().map(|()| wide)
    }

    fn first_key<'a>(&self, name: &Name, command: &'a [u8]) -> Option<&'a [u8]> {
        let mut words = words_of(command);
        let Some(table) = &self.0 else { return words.nth(1) };
        let place = match table.get(name.bytes())? {
            FirstKey::BySubcommand => table.get(Name::with_subcommand(command).bytes())?,
            place => place,
        };
        match place {
            FirstKey::At(index) => words.nth(*index),
            FirstKey::AfterCount(index) => {
                words.nth(*index).filter(|count| *count != b"0").and(words.next())
            }
            FirstKey::AfterWord { word, from } => {
                words.skip(*from).skip_while(|other| !other.eq_ignore_ascii_case(word)).nth(1)
            }
            FirstKey::BySubcommand => None,
        }
    }
}

type Fields = HashMap<String, Value>;

fn learn(rows: Value, table: &mut HashMap<Vec<u8>, FirstKey>) -> Result<()> {
    for row in rows.parse::<Vec<Vec<Value>>>()? {
        let Ok([name, .., specs, subcommands]) = <[Value; 10]>::try_from(row) else { continue };
        let place = if subcommands == Value::Array(Vec::new()) {
            specs.parse::<Vec<Fields>>()?.into_iter().find_map(first_key_of)
        } else {
            learn(subcommands, table)?;
            Some(FirstKey::BySubcommand)
        };
        if let Some(place) = place {
            table.insert(name.parse()?, place);
        }
    }
    Ok(())
}

/// Reads a key specification.
fn first_key_of(mut spec: Fields) -> Option<FirstKey> {
    fn take<T: crate::FromValue>(fields: &mut Fields, name: &str) -> Option<T> {
        fields.remove(name)?.parse().ok()
    }
    let mut begin = take(&mut take(&mut spec, "begin_search")?, "spec")?;
    let find: String = take(&mut take(&mut spec, "find_keys")?, "type")?;
    Some(match take(&mut begin, "index") {
        Some(index) if find == "keynum" => FirstKey::AfterCount(index),
        Some(index) => FirstKey::At(index),
        None => FirstKey::AfterWord {
            word: take(&mut begin, "keyword")?,
            from: take(&mut begin, "startfrom")?,
        },
    })
}

/// A cursor that is none of ours is left for the server to refuse.
fn scan_route(command: &[u8], shards: usize) -> Route {
    let parse = || {
        let ours: u128 = str::from_utf8(words_of(command).nth(1)?).ok()?.parse().ok()?;
        let cursor = (ours / shards as u128).try_into().ok()?;
        Some(Route::Scan { shard: (ours % shards as u128) as usize, cursor })
    };
    parse().unwrap_or(Route::Keyless)
}

/// Appends `command`, a `SCAN`, with the shard's own cursor in place of ours.
pub(crate) fn encode_scan(command: &[u8], cursor: u64, out: &mut Vec<u8>) {
    encode(&("SCAN", cursor, words_of(command).skip(2).collect::<Vec<_>>()), out);
}

/// Puts our cursor into a shard's reply to `SCAN`. The end of one shard leads to the next.
pub(crate) fn scan_reply(reply: Value, shard: usize, shards: usize) -> Result<Value> {
    if matches!(reply, Value::Error(_)) {
        return Ok(reply);
    }
    let (cursor, keys): (u64, Value) = reply.parse()?;
    let shard = if cursor == 0 { (shard + 1) % shards } else { shard };
    let ours = u128::from(cursor) * shards as u128 + shard as u128;
    Ok(Value::Array(vec![Value::Bulk(ours.to_string().into()), keys]))
}

impl Join {
    /// An error of any shard is the reply.
    pub(crate) fn apply(self, mut replies: Vec<Value>) -> Result<Value> {
        if matches!(self, Self::Random) {
            fastrand::shuffle(&mut replies);
        }
        let joined = replies.into_iter().reduce(|left, right| self.pair(left, right));
        joined.ok_or(Error::Protocol("no shard answered"))
    }

    fn pair(self, left: Value, right: Value) -> Value {
        match (left, right) {
            (error @ Value::Error(_), _) | (_, error @ Value::Error(_)) => error,
            (Value::Integer(left), Value::Integer(right)) => Value::Integer(match self {
                Self::Least => left.min(right),
                _ => left.saturating_add(right),
            }),
            (Value::Array(left), Value::Array(right)) => Value::Array(match self {
                Self::Least => zip(left, right).map(|(one, other)| self.pair(one, other)).collect(),
                _ => left.into_iter().chain(right).collect(),
            }),
            (Value::Null, other) | (other, _) => other,
        }
    }
}
