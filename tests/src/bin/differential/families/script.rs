//! Scripts: what they pass to commands, what they get back, and what they return or raise.

use super::Family;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "script",
    commands: &[
        (20, "EVAL <relay> 1 <key> <call>"),
        (5, "EVAL_RO <relay> 1 <key> <call>"),
        (6, "EVAL <numeric> 1 <key> <fraction> (0 | 1 | 3 | 1e17 | 1e19 | 1e-7)"),
        (8, "EVAL (<result> | <failure>) 1 <key> <value>"),
        (2, "EVAL <shebang> 1 <key>"),
        (2, "EVAL_RO <shebang> 1 <key>"),
        (1, "EVAL <known> (0 | 1 | -1 | x | 99)"),
        (2, "EVAL <known> 1 <key> ; (EVALSHA | EVALSHA_RO) <sha> 1 <same-key> {<value>}"),
        (2, "SCRIPT LOAD <known> ; (SCRIPT EXISTS <sha>... | EVALSHA <sha> 0)"),
        (1, "SCRIPT LOAD (<failure> | <shebang>)"),
        (1, "SCRIPT FLUSH {SYNC | ASYNC | x}"),
        (1, "SCRIPT (KILL | HELP)"),
    ],
    rules: &[
        ("known", "'return {KEYS, ARGV}'"),
        ("sha", "25798f6e367278f6dedc9713a90c526c253106f3 | 25798F6E367278F6DEDC9713A90C526C253106F3 | ffffffffffffffffffffffffffffffffffffffff | x"),
        ("relay", r#"
              "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
            | "return {1, redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2))}"
            | "return {pcall(redis.call, ARGV[1], KEYS[1], unpack(ARGV, 2))}"
            | "redis.setresp(3) return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
            | "redis.setresp(3) return type(redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2)))"
            | "redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2)) error('later')"
        "#),
        ("call", "SET <value> | GET | GET | INCRBY <integer> | DEL | DEL | TYPE | RPUSH <value>... | LRANGE 0 -1 | LPOP [2]
                  | HSET f <value> | HMGET f g | SADD <name:9>... | SORT BY nosort | ZADD <fraction> <name:3>
                  | ZRANGE 0 -1 [WITHSCORES] | ZSCORE <name:3> | WATCH | NOTHING | GET x"),
        ("numeric", r#"
              "redis.call('SET', KEYS[1], ARGV[1] * ARGV[2]) return redis.call('GET', KEYS[1])"
            | "return {ARGV[1] * ARGV[2], {double = ARGV[1] * ARGV[2]}}"
            | "math.randomseed(ARGV[1] * 100) return {math.random(1000), math.random(-5, 5), tostring(math.random())}"
        "#),
        ("result", r#"
              "return {true, false, 1.9, ARGV, nil, 2}" | "redis.setresp(3) return {true, false}"
            | "return {ok = ARGV[1]}" | "return {{err = 'ERR ' .. #ARGV[1]}, {ok = 1}}" | "return redis.sha1hex(ARGV[1])"
            | "return redis.status_reply(ARGV[1])" | "return redis.error_reply('x')" | "return redis.error_reply('-X y')"
            | "return {map = {a = ARGV}}" | "return {set = {[ARGV[1]] = true}}" | "return {big_number = '12'}"
            | "return {verbatim_string = {format = 'md', string = ARGV[1]}}"
            | "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], 'f', ARGV[1]) redis.setresp(3) return redis.call('HGETALL', KEYS[1])"
            | "redis.call('DEL', KEYS[1]) redis.call('SADD', KEYS[1], ARGV[1]) redis.setresp(3) return redis.call('SMEMBERS', KEYS[1])"
            | "return coroutine.wrap(function(key) coroutine.yield(redis.call('EXISTS', key)) end)(KEYS[1])"
            | "return redis.pcall('BLPOP', KEYS[1], 0)"
            | "return {xpcall(function() redis.call('GET') end, function(e) return e.err end)}"
        "#),
        ("failure", r#"
              "return +" | "return a" | "a = 1" | "redis.call = 1" | "rawset(_G, 1, 1)" | "error()" | "error({})"
            | "error({err = 'MY own'})" | "error('bare', 0)" | "\n\nreturn 1 + {}" | "redis.call()" | "redis.call('GET', {})"
            | "redis.setresp(4)" | "redis.sha1hex()" | "redis.log(9, 1)" | "redis.set_repl(9)" | "redis.acl_check_cmd('GET')"
        "#),
        ("shebang", r##"
              "#!lua\nreturn redis.call('DEL', KEYS[1])" | "#!lua flags=no-writes,allow-stale\nreturn redis.call('DEL', KEYS[1])"
            | "#!lua flags=no-writes\nreturn KEYS" | '#!lua' | "#!js\n" | "#!lua a=b\n" | "#!lua flags=x\n"
        "##),
    ],
    judges: &[("SCRIPT HELP", crate::judge::same_type)],
    ..Family::EMPTY
};
