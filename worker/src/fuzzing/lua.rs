//! The Lua libraries that read bytes, each behind a script that checks a round trip.

use std::cell::RefCell;

use super::rig::Rig;
use super::{Target, halves, insert_word, mutate_bytes, owned};

/// MessagePack never uses this byte, so an input that begins with it is for cjson.
const JSON: u8 = 0xc1;

const PRELUDE: &str = include_str!("prelude.lua");

/// A table that lies too deep is packed as nil, even if it is a key.
const MESSAGE_PACK: &str = r#"
    local ok, all = collect(pcall(cmsgpack.unpack, ARGV[1]))
    if not ok then return end
    local offset = 0
    for i = 1, all.n do
        local value
        offset, value = cmsgpack.unpack_one(ARGV[1], offset)
        assert(same(value, all[i], 15), 'unpack_one differs')
        local is_read, copy = pcall(cmsgpack.unpack, cmsgpack.pack(value))
        assert(is_read and same(copy, value, 15) or copy == 'table index is nil', 'no round trip')
    end
    assert(all.n == 0 or offset == -1, 'bytes are left')
"#;

/// The first encoding rounds numbers to 14 digits.
const CJSON: &str = r#"
    local ok, value = pcall(function() return cjson.decode(cjson.encode(cjson.decode(ARGV[1]))) end)
    assert(not ok or same(cjson.decode(cjson.encode(value)), value, 50), 'no round trip')
"#;

/// `c0` swallows its length, and a large integer has been rounded, so neither comes back.
const STRUCTURE: &str = r#"
    local format, data = ARGV[1], ARGV[2]
    local is_sized, size = pcall(struct.size, format)
    pcall(struct.pack, format, data, #data, -1, 2^63, 0/0, data)
    pcall(struct.unpack, format, data, (data:byte() or 0) - 2)
    local ok, values = collect(pcall(struct.unpack, format, data))
    if not ok then return end
    assert(not is_sized or size + 1 == values[values.n], 'the size differs')
    for i = 1, values.n do
        if type(values[i]) == 'number' and math.abs(values[i]) >= 2^53 then return end
    end
    if format:find('c0') then return end
    local packed = struct.pack(format, unpack(values, 1, values.n - 1))
    assert(same(select(2, collect(true, struct.unpack(format, packed))), values, 2), 'no round trip')
"#;

const PATTERN: &str = r#"
    local pattern, text = ARGV[1], ARGV[2]
    pcall(string.format, pattern, text, #text, -1.5, text)
    pcall(string.gsub, text, pattern, text:sub(1, 4))
    pcall(function() for _ in text:gmatch(pattern) do end end)
    local ok, copy, count = pcall(string.gsub, text, pattern, function() end)
    if not ok then return end
    assert(copy == text, 'gsub has changed what it was to keep')
    assert((count > 0) == (text:match(pattern) ~= nil), 'gsub and match differ')
"#;

pub static CMSGPACK: Target = Target {
    body: |input| match input {
        [JSON, text @ ..] => check(CJSON, &[text]),
        _ => check(MESSAGE_PACK, &[input]),
    },
    seeds: || {
        let values = [
            "{1, -1, 200, -200, 70000, -70000, 2^40, -2^40, 0.5, 0.1, true, false}",
            r"{a = {b = {{}, 'x\n\1'}}, c = string.rep('y', 40)}",
            "{[2] = cjson.null, [5] = 1e300}",
        ];
        let encoded = |value| {
            let json = format!(r"'\{JSON}' .. cjson.encode({value})");
            [format!("cmsgpack.pack({value}, 7)"), json].map(|expression| evaluate(&expression))
        };
        let deep_key = [&[0x91; 15][..], &[0x81, 0x90, 1]].concat();
        values.into_iter().flat_map(encoded).chain([deep_key]).collect()
    },
    mutation: |input, rng| match input.first() {
        Some(&JSON) => {
            insert_word(r#"[ ] {"a": } , null \u00e9 \ud83d\ude00 e-7 0x nan -inf"#, input, rng)
        }
        _ => mutate_bytes(input, rng),
    },
};

/// A format, a line end and data. A format that begins with a slash is a string pattern.
pub static STRUCT: Target = Target {
    body: |input| match halves(input) {
        ([b'/', pattern @ ..], text) => check(PATTERN, &[pattern, text]),
        (format, data) => check(STRUCTURE, &[format, data]),
    },
    seeds: || {
        let packed = ["<bBhHlLT", ">i3I16fd", "!4bxi c2s", "!Bc0d"].map(|format| {
            evaluate(&format!(
                r"'{format}\n' .. struct.pack('{format}', 2, '-2', '345', 4, 5, 6, 7)"
            ))
        });
        let patterns =
            owned(&["/^(%a+)%s*=(.-)$\nab = 1", "/%b()[^%d-]?()%f[%w]\n%1(a)x", "/%5.2s%d\n"]);
        [packed.into(), patterns].concat()
    },
    mutation: |input, rng| match input.first() {
        Some(b'/') => {
            insert_word("( ) () .* .- %1 %b() %f[a] [^a-z] %w+ ? ^ $ %q %99.9f", input, rng)
        }
        _ if rng.bool() => insert_word("< > ! !2 b H i0 i7 I32 l f d x c c0 c3 s", input, rng),
        _ => mutate_bytes(input, rng),
    },
};

thread_local! {
    /// A new Lua state costs more than most inputs do, and a script cannot leave a trace in it.
    static RIG: RefCell<Rig> = RefCell::new(Rig::new());
}

fn eval(script: &str, arguments: &[&[u8]]) -> Vec<u8> {
    let request = [&[b"EVAL", script.as_bytes(), b"0"], arguments].concat();
    RIG.with_borrow_mut(|rig| rig.call(&request))
}

fn evaluate(expression: &str) -> Vec<u8> {
    let reply = eval(&format!("return {expression}"), &[]);
    assert_eq!(reply[0], b'$', "{}", reply.escape_ascii());
    halves(&reply[..reply.len() - 2]).1.into()
}

fn check(script: &str, arguments: &[&[u8]]) {
    let reply = eval(&[PRELUDE, script].concat(), arguments).escape_ascii().to_string();
    assert!(reply == r"$-1\r\n" || reply.contains("scripts.max_"), "{reply}");
}
