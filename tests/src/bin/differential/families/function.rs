//! Function libraries.

use ruvio_tests::Value;

use super::Family;
use crate::judge::{Replies, same_type};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "function",
    commands: &[
        (12, "FUNCTION LOAD [REPLACE] <library>"),
        (4, "FUNCTION LOAD {REPLACE | x} <bad-library>"),
        (2, "FUNCTION DELETE <library-name>"),
        (1, "FUNCTION flush {SYNC | ASYNC | x}"),
        (4, "FUNCTION LIST {WITHCODE | LIBRARYNAME <pattern> | LIBRARYNAME | x}"),
        (2, "FUNCTION STATS"),
        (1, "FUNCTION KILL"),
        (1, "FUNCTION HELP"),
        (16, "FCALL <function> 1 <key> [<value>]"),
        (8, "FCALL_RO <function> 1 <key> [<value>]"),
        (2, "(FCALL | FCALL_RO) <function> (0 | -1 | 1 | x)"),
    ],
    rules: &[
        ("library-name", "a | A | ab | b | missing"),
        ("function", "put | PUT | get | Get | echo | sneak | fail | 7 | missing"),
        ("library", r##"
              "#!lua name=a\nredis.register_function('put', function(k, a) return redis.call('SET', k[1], a[1] or '') end)"
            | "#!LUA NAME=a\nredis.register_function('echo', function(k, a) return {k, a} end)"
            | "#!lua name=A\nredis.register_function('ECHO', function() return 2 end)"
            | "#!lua name='ab'\nredis.register_function{function_name='get', description='reads', flags={'allow-stale', 'no-writes'}, callback=function(k) return redis.call('GET', k[1]) end}"
            | "#!lua name=b\nlocal r = redis r.register_function{function_name='sneak', flags={'no-writes'}, callback=function(k) return redis.call('DEL', k[1]) end} r.register_function('fail', function() error('no') end) r.register_function(7, function() return KEYS end)"
            | "#!lua name=b\nlocal r = redis r.register_function('fail', function() r.register_function('put', print) end)"
        "##),
        ("bad-library", r##"
              x | '#!lua name=a' | "#!lua\nx" | "#!js name=a\nx" | "#!lua name=a-\nx" | "#!lua name=a name=b\nx" | "#!lua name=a x=y\nx"
            | "#!lua name='a\nx" | "#!lua name=a\nx x" | "#!lua name=a\nreturn 1" | "#!lua name=a\nx = 1" | "#!lua name=a\nmath.abs(1)"
            | "#!lua name=a\nredis.call('PING')" | "#!lua name=a\nredis.x = 1" | "#!lua name=a\nredis.register_function()"
            | "#!lua name=a\nredis.register_function('f')" | "#!lua name=a\nredis.register_function('f', 1)"
            | "#!lua name=a\nredis.register_function({}, 1)" | "#!lua name=a\nredis.register_function{1}"
            | "#!lua name=a\nredis.register_function{function_name='f'}" | "#!lua name=a\nredis.register_function{flags={'x'}}"
            | "#!lua name=a\nredis.register_function{flags=1}" | "#!lua name=a\nredis.register_function('', function() end)"
            | "#!lua name=a\nfor i = 1, 2 do redis.register_function('f', function() end) end"
        "##),
    ],
    judges: &[("FUNCTION LIST", same_libraries), ("FUNCTION HELP", same_type)],
    ..Family::EMPTY
};

/// Libraries come in any order, and so do the functions of each.
fn same_libraries(replies: &Replies<'_>) -> bool {
    fn sorted(reply: &Value) -> Value {
        match reply {
            Value::Array(items) => {
                let mut items = Vec::from_iter(items.iter().map(sorted));
                items.sort();
                Value::Array(items)
            }
            Value::Map(pairs) => Value::Map(
                pairs.iter().map(|(name, value)| (name.clone(), sorted(value))).collect(),
            ),
            other => other.clone(),
        }
    }
    sorted(replies.redis) == sorted(replies.subject)
}
