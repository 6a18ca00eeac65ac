//! Makes scripts for [`super::commands`] from the usage lines of the command table.

use fastrand::Rng;

use super::pick;
use crate::commands::introspection::usage::{self, Argument, Kind};
use crate::commands::{Command, Family, table};

macro_rules! fixtures {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../../tests/fixtures/", $name, "/commands.txt"))),*]
    };
}

/// Between them, they make every kind of edit.
const FIXTURES: &[&str] = &fixtures![
    "bits",
    "databases",
    "flushed-functions",
    "hashes",
    "json",
    "lists",
    "sets",
    "sorted-sets",
    "streams",
    "strings"
];

/// A value for each group of commands, under the group's name, and a command that makes it grow.
const STARTERS: &[(&str, &str, &str)] = &[
    ("string", "SET string 10 PX 50", "APPEND string %"),
    ("bitmap", "SET bitmap ^ab", "SETBIT bitmap %00 1"),
    ("hash", "HSET hash a 1 b 2 c x\nHPEXPIRE hash 5 FIELDS 1 b", "HSETEX hash PX 1% FIELDS 1 % 1"),
    ("list", "RPUSH list a b 1 a", "RPUSH list ^%"),
    ("set", "SADD set 1 2 3\nSADD set2 a b 1", "SADD set % m%"),
    ("sorted-set", "ZADD sorted-set 1 a 2 b 2 c", "ZADD sorted-set % % 1 m%"),
    ("geo", "GEOADD geo 1 2 a 2 1 b", "GEOADD geo 1.% 2 %"),
    ("hyperloglog", "PFADD hyperloglog a b", "PFADD hyperloglog % a% b% c% d% e% f% g% h% i% j%"),
    (
        "json",
        r#"JSON.SET json $ '{"a":[1,2.5,"x",{"a":true}],"b":{"c":null},"c":"y"}'"#,
        r#"JSON.MERGE json $.b '{"m%":[%,"xxxxxxxxxxxxxxxxxxxxxxxxxxxx"]}'"#,
    ),
    (
        "stream",
        "XADD stream 1-1 a 1\nXADD stream 2-1 a 2\nXADD stream 3-1 b 3\nXGROUP CREATE stream g 0\nXREADGROUP GROUP g c COUNT 2 STREAMS stream >",
        "XADD stream 4-% a ^%",
    ),
];

const SMALL: &str = "0 0 1 1 1 2 2 3 5 10 100 -1 -1 -2 -5";
const EDGES: &str = "9223372036854775807 -9223372036854775808 -9223372036854775807 4294967296 \
    2147483647 18446744073709551615 4611686018427387904 16383 131071 1800000000005 1800000001 \
    1e308 -inf inf nan -0 0.1 1e-320 '' ^a ^1 ^abcdefghijklmnopqrstuvwxyz";
const IDS: &str = "0 1-1 2-1 3-1 4-5 5-* > > $ - + (1-1 18446744073709551615-18446744073709551615";
const PATHS: &str = "$ $ . $.a $.a .a $.b $.c $.n $..a $..* $.a[0] $.a[-1] $.a[*] $.a[1:3] $.a[::2] \
    $[\\\"a\\\",\\\"b\\\"] $.a[?(@>1)] $..[?(@.a==true||@.c)] $.a[?(@=~\\\"x+\\\")] b.c";
const DOCUMENTS: &str = r#"1 -2.5 1e308 null true '"s"' [] [1,[2]] {} '{"a":{"b":1}}' '{"a":null}' 9223372036854775807"#;
const SCRIPTS: &[&str] = &[
    "return {KEYS, ARGV, 1.5, true, {ok='a'}, {err='b'}, {map={a=1}}, {set={a=1}}, {double=1}}",
    "redis.setresp(3) return {redis.pcall('hgetall', KEYS[1]), redis.pcall('del', KEYS[1])}",
    "redis.call('rpush', 'list', unpack(ARGV)) redis.call('flushall') while true do end",
    "local t = {3, 1, 2} table.sort(t) table.insert(t, 1, bit.bor(1, 2)) return table.concat(t)",
    "return cjson.encode(cmsgpack.unpack(cmsgpack.pack{redis.sha1hex('a'), math.random(9)}))",
    "return coroutine.wrap(function() return redis.call(unpack(ARGV)) end)()",
];
const LIBRARY: &str = r##""#!lua name=a\nredis.register_function('a', function(keys, args) return redis.call('incr', keys[1]) end)""##;

pub(super) fn scripts() -> Vec<Vec<u8>> {
    let mut scripts = Vec::from_iter(FIXTURES.iter().map(|&fixture| String::from(fixture)));
    let (mut rng, rows) = (Rng::with_seed(1), rows());
    for few in rows.chunk_by(|one, other| one.0.group == other.0.group).flat_map(|it| it.chunks(8))
    {
        let mut script = starter(few[0].0.group, &mut rng).1.to_owned();
        for (family, command) in few.iter().chain(few) {
            script = script + "\n" + &request(family, command, &mut rng);
        }
        scripts.push(script);
    }
    for (_, start, growth) in STARTERS {
        scripts
            .push(format!("{start}\n@repeat 60 {growth}\n@defragment\n@save\n{start}\n@advance 9"));
    }
    scripts.into_iter().map(String::into_bytes).collect()
}

/// Adds a line, drops one, or changes a word. New lines tend to suit the commands that are there.
pub(super) fn mutate(script: &mut Vec<u8>, rng: &mut Rng) {
    let mut lines = Vec::from_iter(script.split(|&byte| byte == b'\n').map(<[u8]>::to_vec));
    let (at, mut rows) = (rng.usize(..lines.len()), rows());
    let mut words = Vec::from_iter(lines[at].split(|&byte| byte == b' '));
    let known = table::all().find(|(_, it)| it.name.as_bytes().eq_ignore_ascii_case(words[0]));
    if let Some((known, _)) = known.filter(|_| rng.u8(..4) > 0) {
        rows.retain(|(family, _)| family.group == known.group);
    }
    let Some((family, command)) = rng.choice(rows) else { return };
    let line = match rng.u8(..20) {
        0 => format!("@advance {}", pick("1 6 100 5000", rng)),
        1 => pick("@client @save @defragment MULTI EXEC", rng).into(),
        2 => starter(family.group, rng).1.into(),
        3 => format!("@repeat {} {}", pick("9 70 300", rng), starter(family.group, rng).2),
        4..=6 => {
            lines.remove(at);
            return *script = lines.join(&b'\n');
        }
        7..=10 => {
            let word = rng.usize(..words.len());
            words[word] = pick(if rng.bool() { SMALL } else { EDGES }, rng).as_bytes();
            lines[at] = words.join(&b' ');
            return *script = lines.join(&b'\n');
        }
        _ => request(family, command, rng),
    };
    lines.insert(rng.usize(at + 1..=lines.len()), line.into());
    *script = lines.join(&b'\n');
}

fn rows() -> Vec<(&'static Family, &'static Command)> {
    let all =
        table::all().flat_map(|(family, it)| it.with_subcommands().map(move |it| (family, it)));
    all.filter(|(_, command)| command.is_served() && command.subcommands.is_empty()).collect()
}

/// That of `group`, or else any.
fn starter(group: &str, rng: &mut Rng) -> (&'static str, &'static str, &'static str) {
    *STARTERS.iter().find(|it| it.0 == group).unwrap_or(&STARTERS[rng.usize(..STARTERS.len())])
}

fn request(family: &Family, command: &Command, rng: &mut Rng) -> String {
    let mut writer = Writer { group: family.group, rng, repeats: None, line: command.title() };
    usage::parse(command.usage).iter().for_each(|argument| writer.add(argument));
    writer.line
}

struct Writer<'a> {
    group: &'a str,
    rng: &'a mut Rng,
    /// How often the next repeated argument must come, since a count has announced it.
    repeats: Option<usize>,
    line: String,
}

impl Writer<'_> {
    fn add(&mut self, Argument { kind, optional, multiple }: &Argument) {
        let count = match (optional, multiple) {
            (true, true) => self.repeats.take().unwrap_or_else(|| self.rng.usize(..3)),
            (true, false) => usize::from(self.rng.u8(..3) == 0),
            (false, _) => 1,
        };
        for _ in 0..count {
            match kind {
                Kind::Token(token) => self.line += &format!(" {token}"),
                Kind::Value(name) => {
                    let value = self.value(name);
                    self.line += &format!(" {value}");
                }
                Kind::Block(parts) => parts.iter().for_each(|part| self.add(part)),
                Kind::OneOf(choices) => {
                    let choice = self.rng.usize(..choices.len());
                    self.add(&choices[choice]);
                }
            }
        }
    }

    fn value(&mut self, name: &str) -> String {
        let rng = &mut *self.rng;
        let words = match (name, self.group) {
            ("key" | "key1" | "key2" | "newkey" | "source" | "destination", group) => {
                let group = if rng.u8(..10) == 0 { "" } else { group };
                return starter(group, rng).0.to_owned() + if rng.u8(..5) == 0 { "2" } else { "" };
            }
            ("numkeys" | "numfields" | "numids", group) => {
                // A script's keys have no first one that must be there.
                let count = rng.usize(1..4);
                self.repeats = Some(count - usize::from(group != "scripting"));
                return count.to_string();
            }
            ("script", _) => return format!("{:?}", rng.choice(SCRIPTS).expect("there are some")),
            ("code", _) => return LIBRARY.into(),
            _ if rng.u8(..12) == 0 => EDGES,
            ("path", _) => return format!("\"{}\"", pick(PATHS, rng)),
            ("value" | "number", "json") => DOCUMENTS,
            ("id" | "last-id" | "start" | "end" | "threshold", "stream") => IDS,
            ("group", _) => "g g g h",
            ("consumer" | "producer", _) => "c c d",
            ("min" | "max" | "start" | "stop", "sorted-set") => "0 1 -1 (2 5 -inf +inf [a (c - +",
            ("operator", _) => "AND OR XOR NOT DIFF DIFF1 ANDOR ONE",
            ("type", "bitmap") => "u1 u8 i5 i64 u63",
            ("type", _) => "string hash zset",
            ("mode", _) => "WRAP SAT FAIL",
            ("unit", _) => "m km",
            ("pattern", _) => "* a* # hash*->a __key*",
            ("username" | "rule", _) => "default a on >a ~* +@all",
            ("function" | "library" | "password", _) => "a",
            ("value" | "member" | "member1" | "member2" | "field" | "element" | "pivot", _)
            | ("arg" | "channel" | "shardchannel" | "message" | "name" | "prefix", _) => {
                "a a b c 1 2 m3"
            }
            _ => SMALL,
        };
        pick(words, rng).into()
    }
}
