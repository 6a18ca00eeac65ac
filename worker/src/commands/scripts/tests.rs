//! Scripts on one shard: their limits, their sandbox, their cache, and undo.

use fastrand::Rng;
use ruvio_shared::board::Counter;
use ruvio_shared::settings::{Scripts, Settings};

use crate::commands::transcript::{Player, transcript};

const STOPPED: &str = "(error) ERR script stopped and undone: it ";

fn player(limit: impl FnOnce(&mut Scripts)) -> Player {
    let mut settings = Settings::default();
    limit(&mut settings.scripts);
    Player::new(settings)
}

fn eval(player: &mut Player, script: &str) -> String {
    player.call(&format!("EVAL \"{}\" 0", script.replace('\n', " ")))
}

/// Checks that `script` is stopped for `cause` after a write, that the write is undone, and that
/// the next script runs.
#[track_caller]
fn assert_stopped(player: &mut Player, script: &str, cause: &str) {
    let reply = eval(player, &format!("redis.call('SET', 'k', 1) {script}"));
    assert!(reply.starts_with(STOPPED) && reply.contains(cause), "{script}: {reply}");
    assert_eq!(eval(player, "return redis.call('EXISTS', 'k')"), "(integer) 0", "{script}");
}

/// Ways to catch what `f` raises and go on.
const CATCHERS: &[&str] = &[
    "f()",
    "pcall(f)",
    "while true do pcall(pcall, f) end",
    "xpcall(f, f)",
    "xpcall(error, f)",
    "coroutine.resume(coroutine.create(f))",
    "pcall(coroutine.wrap(function() pcall(f) end))",
    "load(f)",
    "pcall(table.sort, {1, 2}, f)",
    "pcall(string.gsub, 'a', 'a', f)",
    "pcall(tostring, setmetatable({}, {__tostring = f}))",
];

fn assert_uncatchable(player: &mut Player, body: &str, cause: &str) {
    for catcher in CATCHERS {
        assert_stopped(player, &format!("local function f() {body} end {catcher} return 1"), cause);
    }
}

#[test]
fn each_run_sees_only_its_own_keys_and_arguments() {
    transcript(
        r#"
        > EVAL "return KEYS[1] .. ARGV[1]" 1 a b
        "ab"
        > EVAL "KEYS[2], ARGV.x = 'left', 'over' return KEYS[1] .. ARGV[1]" 1 c d
        "cd"
        > EVAL "return #KEYS .. KEYS[1] .. ARGV[1] .. tostring(ARGV.x)" 1 e f
        "1efnil"
        > EVAL "return #KEYS .. #ARGV .. tostring(KEYS[1])" 0 g h
        "02nil"
    "#,
    );
}

#[test]
fn no_script_outlives_a_limit() {
    let (spin, ping) = ("while true do end", "while true do redis.pcall('PING') end");
    assert_uncatchable(&mut player(|it| it.max_instructions = 10_000), spin, "max_instructions");
    assert_uncatchable(&mut player(|it| it.max_calls = 10), ping, "max_calls");
    assert_uncatchable(&mut player(|it| it.max_time_ms = 20), spin, "max_time_ms");
    assert_uncatchable(&mut player(|_| {}), "string.rep(('x'):rep(2^16), 2^11)", "128 MiB");
}

#[test]
fn work_that_the_hook_does_not_see_is_bounded_too() {
    let mut player = player(|it| it.max_time_ms = 50);
    for script in [
        "local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(60)",
        "loadstring('return a' .. (' or a'):rep(1e6))",
        "string.find(('a'):rep(100), ('a*'):rep(30) .. 'b')",
        "local t = {} for i = 1, 60 do t = {t, t} end return t",
    ] {
        assert_stopped(&mut player, script, "max_time_ms");
    }
}

#[test]
fn the_first_slow_command_counts_as_time() {
    let mut player = player(|it| it.max_time_ms = 600_000);
    eval(&mut player, "for i = 1, 50 do redis.call('RPUSH', 'l', ('x'):rep(1000):byte(1, -1)) end");
    player.shard.start.settings.scripts.max_time_ms = 1;
    let script = "redis.call('SORT', 'l', 'LIMIT', 0, 1) redis.call('KEYS', '*')";
    assert_stopped(&mut player, script, "max_time_ms");
}

#[test]
fn calls_and_their_errors_are_counted_once() {
    for (script, calls, errors) in [
        ("redis.call('GET', 'k') redis.call('GET', 'k')", 2, 0),
        ("return redis.call('LPOP', 'k', -1)", 1, 1),
        ("return redis.pcall('LPOP', 'k', -1)", 1, 1),
        ("error(redis.pcall('LPOP', 'k', -1))", 1, 1),
        ("redis.pcall('LPOP', 'k', -1) error('x')", 1, 2),
        ("redis.call('NOPE')", 0, 1),
        ("error('x')", 0, 1),
        ("return {err = 'MINE x'}", 0, 1),
        ("return redis.error_reply('MINE x')", 0, 1),
        ("redis.pcall('LPOP', 'k', -1) return {err = 'MINE x'}", 1, 2),
    ] {
        let mut player = player(|_| {});
        assert_eq!(eval(&mut player, script).starts_with("(error)"), errors > 0, "{script}");
        let counts =
            [Counter::Commands, Counter::ErrorReplies].map(|it| player.shard.row().get(it));
        assert_eq!(counts, [calls, errors], "{script}");
    }
}

#[test]
fn memory_comes_back_and_garbage_does_not_count() {
    let mut player = player(|it| it.max_time_ms = 600_000);
    let hoard = "local s, t = ('x'):rep(2^20), {} for i = 1, 200 do t[i] = s .. i end";
    assert_stopped(&mut player, hoard, "128 MiB");
    assert_stopped(
        &mut player,
        "local t while true do t = {t, 1, 2, 3, 4, 5, 6, 7} end",
        "128 MiB",
    );
    assert!(player.shard.scripts.engine().heap_bytes() < 2 << 20);
    let churn =
        "local s, t = ('x'):rep(2^20), {} for i = 1, 400 do t[i % 90] = s .. i end return 1";
    assert_eq!(eval(&mut player, churn), "(integer) 1");
}

#[test]
fn deep_nesting_is_an_ordinary_error() {
    // A worker runs scripts on its main thread, whose stack is larger than a test's.
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(nest_deeply);
    thread.unwrap().join().unwrap();
}

fn nest_deeply() {
    let mut player = player(|_| {});
    for (script, error) in [
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() assert(pcall(f)) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        (
            "local t = {} setmetatable(t, {__index = function() return t.a end}) return t.a",
            "stack overflow",
        ),
        ("assert(loadstring(('('):rep(1000)))", "too many syntax levels"),
    ] {
        let reply = eval(&mut player, script);
        assert!(reply.starts_with("(error) ERR") && reply.contains(error), "{script}: {reply}");
    }
}

#[test]
fn a_reply_is_bounded() {
    let mut settings = Settings::default();
    settings.requests.max_output_buffer_bytes = 10_000;
    let script = "local t = {} t[1], t[2] = t, t return t";
    assert_stopped(&mut Player::new(settings), script, "max_output_buffer_bytes");
}

#[test]
fn nothing_shared_can_be_changed() {
    let mut player = player(|_| {});
    for script in [
        "rawset(_G, 'redis', 1)",
        "table.insert(math, 1)",
        "setmetatable(string, {})",
        "getmetatable('').__index.len = 1",
        "getmetatable(_G).__index = 1",
        "select(2, pairs(ruvio)).call = 1",
        "rawget(_G, 'server').call = 1",
        "for _, it in pairs(_G) do if it == os then it.clock = 1 end end",
        "loadstring('a = 1')()",
        "coroutine.wrap(function() loadstring('a = 1')() end)()",
    ] {
        let reply = eval(&mut player, script);
        assert!(reply.contains("Attempt to modify a readonly table"), "{script}: {reply}");
    }
    assert_eq!(
        eval(&mut player, "return loadstring(string.dump(function() end)) == nil"),
        "(integer) 1"
    );
}

#[test]
fn an_error_keeps_earlier_writes_and_a_script_keeps_its_choices_to_itself() {
    transcript(
        r#"
        > EVAL "redis.call('SET', 'k', 1) return redis.pcall('LPOP', 'k')" 0
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > EVAL "redis.call('SELECT', 1) redis.setresp(3) redis.call('HSET', 'k', 'a', 'b')" 0
        (nil)
        > GET k
        "1"
        > SELECT 1
        OK
        > HGETALL k
        ["a", "b"]
    "#,
    );
}

#[test]
fn a_stopped_script_in_a_transaction_is_undone_alone() {
    player(|it| it.max_calls = 2).play(
        r#"
        > MULTI
        OK
        > EVAL "return redis.call('RPUSH', 'k', 'a')" 0
        QUEUED
        > EVAL "while true do redis.call('RPUSH', 'k', 'b') end" 0
        QUEUED
        > RPUSH k c
        QUEUED
        > EXEC
        [(integer) 1, (error) ERR script stopped and undone: it made more calls than scripts.max_calls, (integer) 2]
        > LRANGE k 0 -1
        ["a", "c"]
    "#,
    );
}

#[test]
fn a_full_cache_evicts_what_was_not_used() {
    let load =
        |player: &mut Player, script: &str| player.call(&format!("SCRIPT LOAD \"{script}\""));
    let mut player = player(|it| it.max_cached = 2);
    let [first, second] = ["return 1", "return 2"].map(|script| load(&mut player, script));
    assert_eq!(player.call(&format!("EVALSHA {first} 0")), "(integer) 1");
    let third = load(&mut player, "return 3");
    let known = player.call(&format!("SCRIPT EXISTS {first} {second} {third}"));
    assert_eq!(known, "[(integer) 1, (integer) 0, (integer) 1]");
}

#[test]
fn cached_code_cannot_fill_the_heap() {
    let mut player = player(|it| it.max_time_ms = 600_000);
    // Each is a tenth of its compiled size.
    let functions = "function()end,".repeat(4000);
    for number in 0..200 {
        let reply = eval(&mut player, &format!("do return {number} end return {{{functions}}}"));
        assert_eq!(reply, format!("(integer) {number}"));
    }
    assert!(player.shard.scripts.cache.len() < 60);
    assert!(player.shard.scripts.engine().heap_bytes() < 64 << 20);
}

/// Runs each argument as a command. `@n` stands for a run of 300 numbers, which makes a value big.
const RUN_ALL: &str = "for _, line in ipairs(ARGV) do \
        local words = {} \
        for word in line:gmatch('%S+') do \
            if word == '@n' then for n = 1, 300 do words[#words + 1] = n end \
            else words[#words + 1] = word end \
        end \
        redis.pcall(unpack(words)) \
    end";

/// Writes, with the letter that their keys start with. `#` is a small number and `K` such a key.
#[rustfmt::skip]
const WRITES: &[(char, &[&str])] = &[
    ('s', &["SET K #", "SET K # PX #00", "APPEND K #", "SETRANGE K # x", "INCR K", "SETBIT K ## 1", "BITOP XOR K K K", "GETDEL K"]),
    ('p', &["PFADD K #", "PFADD K @n", "PFMERGE K K", "PFCOUNT K"]),
    ('l', &["RPUSH K # #", "RPUSH K @n", "LPOP K #", "LSET K # x", "LREM K 0 #", "LTRIM K # -#", "LINSERT K BEFORE # y", "LMOVE K K LEFT RIGHT", "SORT K ALPHA STORE K"]),
    ('h', &["HSET K # #", "HSET K @n", "HDEL K # #", "HINCRBY K # 1", "HPEXPIRE K #00 FIELDS 2 # #", "HPERSIST K FIELDS 1 #"]),
    ('e', &["SADD K #", "SADD K x#", "SADD K x @n", "SREM K # #", "SPOP K ##", "SMOVE K K #", "SUNIONSTORE K K K"]),
    ('z', &["ZADD K # #", "ZADD K @n", "ZINCRBY K 1 #", "ZPOPMIN K ##", "ZREMRANGEBYSCORE K # ##", "ZUNIONSTORE K 2 K K", "GEOADD K # # #"]),
    ('x', &["XADD K * a #", "XADD K * @n", "XADD K MAXLEN # * a #", "XTRIM K MAXLEN #", "XGROUP CREATE K g 0 MKSTREAM", "XGROUP DESTROY K g",
            "XREADGROUP GROUP g c# COUNT # STREAMS K >", "XAUTOCLAIM K g c# 0 0", "XGROUP DELCONSUMER K g c#"]),
    ('j', &["JSON.SET K $ [#,[],{}]", "JSON.ARRAPPEND K $[1] @n", "JSON.ARRPOP K $[1] #", "JSON.SET K $[2].a# #", "JSON.NUMINCRBY K $..* 1", "JSON.DEL K $[2].*"]),
];
const ON_ANY_KEY: &[&str] = &[
    "DEL K",
    "PEXPIRE K #00",
    "PERSIST K",
    "RENAME K K",
    "RENAME K K",
    "COPY K K REPLACE",
    "MOVE K 1",
];
const ON_DATABASES: &[&str] = &["FLUSHDB", "SWAPDB 0 1", "SELECT 1", "SELECT 0"];

/// An EVAL of `count` random writes, most of them to one type.
fn random_script(rng: &mut Rng, count: usize) -> String {
    let mut request = format!("EVAL \"{RUN_ALL}\" 0");
    let mut kind = rng.choice(WRITES).unwrap();
    for _ in 0..count {
        if rng.u8(..10) == 0 {
            kind = rng.choice(WRITES).unwrap();
        }
        let templates = match rng.u8(..60) {
            0 => ON_DATABASES,
            1..12 => ON_ANY_KEY,
            _ => kind.1,
        };
        let template = rng.choice(templates).unwrap();
        let words = template.split(' ').map(|word| match word {
            "K" => format!("{}{}", kind.0, rng.u8(..2)),
            _ => word.chars().map(|it| if it == '#' { rng.char('1'..='9') } else { it }).collect(),
        });
        request += &format!(" '{}'", Vec::from_iter(words).join(" "));
    }
    request
}

#[test]
fn a_script_stopped_at_any_call_leaves_the_data_as_it_was() {
    let mut types = std::collections::BTreeSet::new();
    for seed in 0..20 {
        let (mut rng, mut player) = (Rng::with_seed(seed), player(|_| {}));
        for round in 0..25 {
            player.shard.start.settings.scripts.max_calls = u64::MAX;
            assert_eq!(player.call(&random_script(&mut rng, 12)), "(nil)");
            player.play("@advance 40ms");

            let keyspace = &player.shard.keyspace;
            let before = (keyspace.describe(), keyspace.journal.sequence());
            types.extend(keyspace.iter().map(|(_, entry)| entry.type_name()));
            player.shard.start.settings.scripts.max_calls = rng.u64(1..30);
            let script = random_script(&mut rng, 30);
            assert!(player.call(&script).starts_with(STOPPED));
            let keyspace = &player.shard.keyspace;
            let after = (keyspace.describe(), keyspace.journal.sequence());
            assert_eq!(after, before, "seed {seed}, round {round}: {script}");
        }
    }
    assert_eq!(
        Vec::from_iter(types),
        ["ReJSON-RL", "hash", "list", "set", "stream", "string", "zset"]
    );
}
