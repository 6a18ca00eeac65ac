//! The libraries that scripts use. Each script gets its input from `ARGV`, and returns an error
//! that it catches as text.

use super::Family;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "lua-libraries",
    commands: &[
        (6, "EVAL <recode> 0 (<json> | <json> | {<json-piece>})"),
        (2, "EVAL 'return cjson.encode({ARGV, {[ARGV[1]] = 1}})' 0 <value>..."),
        (3, "EVAL <encode-number> 0 <number> (1 | 3 | 14 | 14 | 15) (on | off | null)"),
        (3, "EVAL <encode-sparse> 0 (on | off) <small> <small> <below:30>..."),
        (4, "EVAL <repack> 0 <json>"),
        (2, "EVAL 'return cmsgpack.pack(ARGV[1] + 0, ARGV[2])' 0 <number> (<value> | <long:32> | <long:256>)"),
        (4, "EVAL <unpack> 0 <small> <small> <msgpack-piece>*0-8"),
        (4, "EVAL 'return {pcall(struct.pack, unpack(ARGV))}' 0 <format> (<number> | <text>)..."),
        (4, "EVAL <struct-unpack> 0 <format> (<bytes> | <long:40>) <small>"),
        (1, "EVAL 'return {pcall(struct.size, ARGV[1])}' 0 <format>"),
        (4, "EVAL 'return {pcall(bit[ARGV[1]], unpack(ARGV, 2))}' 0 <bit-operation> <number>..."),
        (4, "EVAL 'return {pcall(string[ARGV[1]], unpack(ARGV, 2))}' 0 (find | match) <subject> <lua-pattern> [<small>]"),
        (3, "EVAL 'return {pcall(string.gsub, unpack(ARGV))}' 0 <subject> <lua-pattern> (x | %0%0 | %1 | %2 | %%) [<small>]"),
        (2, "EVAL 'table.sort(ARGV, function(a, b) return #a < #b end) return table.concat(ARGV, 1)' 0 <value>*0-30"),
    ],
    rules: &[
        // Redis hashes long strings in its own way, so keys are short: their order shows.
        ("json",   "<scalar> | '[' <json-item> (',' <json-item>)*0-20 ']' | '[]' | '{}'
                    | '{' <json-key> <json-item> (',' <json-key> <json-item>)*0-6 '}'"),
        ("json-item", r#"<scalar> | <scalar> | <scalar> | '[1,[],{}]' | '{"a":{"b":null}}'"#),
        ("json-key",  r#"'"id":' | '"delay":' | '"a":' | '"attempts" :' | '"":' | '"1":'"#),
        ("scalar", r#"<number> | <number> | true | false | null | '""' | '"a/b"' | '"\n\u00e9\ud83d\ude00"'"#),
        ("json-piece", r#"<scalar> | <odd-float> | '[' | ']' | '{' | '}' | ',' | ':' | '"' | '\' | '\ud800' | "\x00""#),
        ("number", "<small> | <wide> | 0.1 | -1.5 | 1e14 | 99999999999999 | 1e-7 | 1e300 | 1e400 | -0"),
        ("msgpack-piece", r#""\x00" | "\x01" | "\x02" | "\xff" | "\x81" | "\x92" | "\xa1" | "\xc0" | "\xc3" | "\xc4"
                    | "\xca" | "\xcd" | "\xcf" | "\xd0" | "\xd9" | "\xdc" | "\xdd" | "\xde" | "\xff\xff\xff\xff""#),
        ("format", "b | '>H' | '<i3I5' | l | '>Lf' | d | '!bd' | '!2bi' | Bc0 | c2x | s | sb | i16 | i33 | '!3' | z | ''"),
        ("bit-operation", "tobit | tohex | bnot | bswap | band | bor | bxor | lshift | rshift | arshift | rol | ror"),
        ("subject", "<text> | 'bull:jobs:17' | 'f(a(b)c) = 10' | aaab"),
        ("lua-pattern", "a | '' | . | 'a*' | 'a-b' | '^(%w+):(.-):(%d+)$' | '%b()' | '()%s' | '[^a-h]+' | '%f[%w]%a'
                    | '(a)%1' | '(' | % | '[a'"),
        ("encode-number", "'local json = cjson.new() json.encode_invalid_numbers(ARGV[3])
                    return {pcall(json.encode_number_precision, ARGV[2]), pcall(json.encode, ARGV[1] + 0)}'"),
        ("encode-sparse", "'local json, t = cjson.new(), {} for i = 4, #ARGV do t[ARGV[i] + 0] = i end
                    return {pcall(json.encode_sparse_array, unpack(ARGV, 1, 3)), pcall(json.encode, t)}'"),
        ("recode", "'local ok, value = pcall(cjson.decode, table.concat(ARGV)) return {ok, pcall(cjson.encode, value)}'"),
        ("repack", "'local packed = cmsgpack.pack(cjson.decode(table.concat(ARGV)))
                    return {packed, cmsgpack.pack((cmsgpack.unpack(packed)))}'"),
        ("unpack", "'return cmsgpack.pack(pcall(cmsgpack.unpack_limit, table.concat(ARGV, nil, 3), ARGV[1], ARGV[2]))'"),
        ("struct-unpack", "'return cmsgpack.pack(pcall(struct.unpack, unpack(ARGV)))'"),
    ],
    ..Family::EMPTY
};
