//! Runs the libraries in a bare Lua state, and the replacements against Lua's own functions.

use std::cell::Cell;

use mlua::{Function, Lua};

use super::{Meter, install};

const MEMORY_CAP: usize = 32 << 20;
const OVER_BUDGET: &str = "over budget";

/// Evaluates an expression, and shows its values or its error.
const SHOW: &str = r#"
    function joined(...)
        local text = ''
        for i = 1, select('#', ...) do text = text .. (i > 1 and ' ' or '') .. tostring((select(i, ...))) end
        return text
    end
    local function show(ok, ...) return (ok and '' or 'error: ') .. joined(...) end
    function all(...) return ... end
    return function(source, ...) return show(pcall(assert(loadstring('return all(' .. source .. ')', '=t')), ...)) end
"#;

struct State {
    show: Function,
    lua: Lua,
}

impl State {
    fn stock() -> Self {
        let lua = Lua::new();
        lua.set_memory_limit(MEMORY_CAP).unwrap();
        Self { show: lua.load(SHOW).eval().unwrap(), lua }
    }

    fn with_budget(units: usize) -> Self {
        let (state, left) = (Self::stock(), Cell::new(units));
        let meter = Meter::new(move |units| {
            left.set(left.get().checked_sub(units).ok_or(mlua::Error::runtime(OVER_BUDGET))?);
            Ok(())
        });
        install(&state.lua, meter).unwrap();
        state
    }

    fn show(&self, expression: &str, arguments: impl mlua::IntoLuaMulti) -> String {
        let show = self.show.bind(expression).unwrap();
        let shown: mlua::String = show.call(arguments).unwrap();
        shown.as_bytes().iter().copied().map(char::from).collect()
    }
}

fn check(cases: &[(&str, &str)]) {
    let state = State::with_budget(usize::MAX);
    for (expression, expected) in cases {
        assert_eq!(state.show(expression, ()), *expected, "{expression}");
    }
}

fn pick(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn patterns_match_as_luas_own_do() {
    const PATTERN: &[&str] = &[
        "a", "a", "b", ".", ".", "*", "+", "-", "?", "(", ")", "()", "(.)", "(a*)", "(.-)", "^",
        "$", "%", "%a", "%A", "%d", "%s", "%p", "%z", "%w+", "%1", "%2", "%0", "%b()", "%baa",
        "%b", "%f[a]", "%f[%W]", "%f", "[", "]", "[ab]", "[^a]", "[a-c]", "[]a]", "[a-%%]",
        "[%d-]", "\0",
    ];
    const SUBJECT: &[&str] =
        &["a", "a", "a", "b", "b", "(", ")", "1", " ", "\x0b", "\0", "]", "-", "^", "%", "é"];
    const REPLACEMENT: &[&str] = &["x", "%0", "%1", "%2", "%%", "%"];
    const CALLS: &[&str] = &[
        "string.find(s, p, n)",
        "string.find(s, p, n, true)",
        "string.match(s, p, n)",
        "string.gsub(s, p, r)",
        "string.gsub(s, p, {a = 1, b = false, ['1'] = {}, 'one'}, n)",
        "string.gsub(s, p, function(x, y) return y or x ~= 'a' and x .. '!' end)",
        "(function(t) for x, y in s:gmatch(p) do t = t .. x .. ',' .. (y or '') .. ';' end return t end)('')",
    ];
    let (ours, stock) = (State::with_budget(usize::MAX), State::stock());
    let mut random = fastrand::Rng::with_seed(1);
    for call in CALLS.iter().cycle().take(10_000) {
        let call = format!("(function(s, p, r, n) return all({call}) end)(...)");
        let [subject, pattern, replacement] = [(SUBJECT, 10), (PATTERN, 5), (REPLACEMENT, 3)]
            .map(|(pieces, most)| pick(&mut random, pieces, most));
        let position = random.bool().then(|| random.i32(-12..12));
        let given = (&*subject, &*pattern, &*replacement, position);
        assert_eq!(ours.show(&call, given), stock.show(&call, given), "{call} {given:?}");
    }
}

#[test]
fn tables_change_as_with_luas_own_functions() {
    const CALLS: &[&str] = &[
        "table.sort(t)",
        "table.sort(t, function(x, y) return x % 4 < y % 4 end)",
        "table.sort(t, function(x, y) return (x or 0) <= (y or 0) end)",
        "table.insert(t, i)",
        "table.insert(t, i, j)",
        "table.insert(t, i, j, 1)",
        "table.remove(t)",
        "table.remove(t, i)",
        "table.concat(t, 0.5, i, j)",
        "table.concat({1e14, -0, 0.1, -99999999999999, 1/0, 'x'})",
        "table.maxn(t)",
        "table.foreach(t, function(k, v) return v == i and k or nil end)",
        "table.foreachi(t, function(k, v) return v == i and k or nil end)",
        "unpack(t, i, j)",
        "string.rep('abc', i * 100), string.rep(j, i), string.format('%5d', j), math.max(i, j)",
        "string.upper(t)",
    ];
    let (ours, stock) = (State::with_budget(usize::MAX), State::stock());
    let mut random = fastrand::Rng::with_seed(2);
    for call in CALLS.iter().cycle().take(800) {
        let items: String = (0..random.u8(..40)).map(|_| format!("{},", random.u8(..30))).collect();
        let (i, j) = (random.i32(-3..30), random.i32(-3..30));
        for shown in ["...", "unpack(t, -4, 42)"] {
            let call = format!(
                "(function(t, i, j) return (function(...) return joined({shown}) end)({call}) end)({{{items}}}, {i}, {j})"
            );
            assert_eq!(ours.show(&call, ()), stock.show(&call, ()), "{call}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn json_is_as_in_redis() {
    check(&[
        ("cjson.encode({1, 2.5, 1e14, 2^53, 1/3, true, cjson.null, {}})", "[1,2.5,1e+14,9.007199254741e+15,0.33333333333333,true,null,{}]"),
        (r#"cjson.encode('a/\127\128\0\n"')"#, "\"a\\/\\u007f\u{80}\\u0000\\n\\\"\""),
        ("cjson.encode({[3] = 1}), cjson.encode({[1.5] = 1})", r#"[null,null,1] {"1.5":1}"#),
        ("cjson.encode({[20] = 1})", "error: t:1: Cannot serialise table: excessively sparse array"),
        ("cjson.encode(0/0)", "error: t:1: Cannot serialise number: must not be NaN or Inf"),
        ("unpack(cjson.decode('[+1, 0x10, 01, -inf, 1.e2, -0, 1e400]'))", "1 16 1 -inf 100 -0 inf"),
        (r#"cjson.decode('"\\ud83d\\ude00\\t"') == '😀\t'"#, "true"),
        (r#"cjson.decode('"a\\ud800"')"#, "error: t:1: Expected value but found invalid unicode escape code at character 3"),
        ("cjson.decode('[1,]')", "error: t:1: Expected value but found T_ARR_END at character 4"),
        ("#cjson.decode(cjson.encode({('x\\n'):rep(5000)}))[1]", "10000"),
        ("select(2, pcall(cjson.encode_invalid_numbers, ('k'):rep(300) .. 'z')):sub(-4)", "kz')"),
        ("cjson.new().encode_max_depth(3), cjson.encode_max_depth()", "3 1000"),
        ("cjson.decode_array_with_array_mt(true), cjson.encode(cjson.decode('[[],{}]'))", "true [[],{}]"),
    ]);
}

#[test]
#[rustfmt::skip]
fn binary_formats_are_as_in_redis() {
    check(&[
        ("cmsgpack.pack(200, -33, 1.5, {'a'}, {[2] = true}):byte(1, -1)", "204 200 208 223 202 63 192 0 0 145 161 97 129 2 195"),
        (r"#cmsgpack.unpack('\147\1\192\3'), #cmsgpack.unpack('\147\192\192\3')", "1 0"),
        (r"cmsgpack.unpack_limit('\1\2\3', 2)", "2 1 2"),
        (r"cmsgpack.unpack_one('\1\2', 1)", "-1 2"),
        (r"cmsgpack.unpack('\196\1a')", "error: t:1: Bad data format in input."),
        ("struct.pack('>!4bi3xs', -1, 258, 'a'):byte(1, -1)", "255 0 0 0 1 2 0 97 0"),
        (r"struct.unpack('Bc0h', '\2ab\254\255')", "ab -2 6"),
        ("struct.size('!bdc3x')", "20"),
        ("bit.tobit(2^32 + 1.5), bit.arshift(-256, 36), bit.bxor(1, 3, 8), bit.tohex(255, -3)", "2 -16 10 0FF"),
    ]);
}

#[test]
fn pcall_passes_on_many_results() {
    check(&[("select('#', pcall(unpack, {}, 1, 50))", "51"), ("pcall(error, 'no')", "false no")]);
}

#[test]
fn work_is_counted_under_as_many_arguments_as_unpack_gives() {
    let many = "unpack((function(t) for i = 1, 7999 do t[i] = 65 end return t end)({}))";
    check(&[
        (&format!("math.max({many})"), "65"),
        (&format!("#string.char(1, 2, 3, {many})"), "8002"),
        (&format!("#string.format(('%d'):rep(7999), {many})"), "15998"),
        (&format!("#struct.pack(('b'):rep(7999), {many})"), "7999"),
    ]);
    let endless = format!("('a'):rep(1e5):match('.-b', 1, {many})");
    assert!(State::with_budget(1_000_000).show(&endless, ()).contains(OVER_BUDGET));
}

#[test]
fn long_work_is_stopped() {
    for expression in [
        "('a'):rep(40):find(('a*'):rep(20) .. 'b')",
        "('a'):rep(1e5):match('.-b')",
        "('('):rep(1e5):gmatch('%b()')()",
        "('a'):rep(1e4):gsub('[' .. ('b'):rep(1e4) .. ']', '')",
        "('a'):rep(1e4):gsub('()', ('%%'):rep(1e3))",
        "('a'):rep(2e6):upper()",
        "table.insert({}, -2^31, 1)",
        "(function(s) table.sort({s, s, s, s, s, s, s, s}) end)(('a'):rep(4e6))",
        "(function(s) return bit.bor(s, s, s, s) end)(('0'):rep(5e5))",
        "(function(t) for i = 1, 9 do t[i] = t end return cmsgpack.pack(t) end)({})",
        "cjson.encode_sparse_array(false, 0), cjson.encode({[2^30] = 1})",
        "struct.size((' '):rep(1e6))",
    ] {
        let shown = State::with_budget(1_000_000).show(expression, ());
        assert!(shown.contains(OVER_BUDGET), "{expression} gave {shown}");
    }
}

#[test]
fn output_counts_toward_the_cap_and_garbage_does_not() {
    let many = "(function(s, t) for i = 1, 999 do t[i] = s end return t end)(('x'):rep(1e6), {})";
    for call in ["cjson.encode", "cmsgpack.pack", "table.concat"] {
        check(&[(&format!("{call}({many})"), "error: not enough memory")]);
    }
    check(&[
        ("('abc'):rep(2^31 - 1)", "error: not enough memory"),
        ("#(''):rep(2^31 - 1)", "0"),
        ("(function() for i = 1, 100 do ('x'):rep(2e6 + i) end end)()", ""),
        (r"cmsgpack.unpack('\221\255\255\255\255')", "error: t:1: Missing bytes in input."),
        (r"cmsgpack.unpack('\219\255\255\255\255')", "error: t:1: Missing bytes in input."),
        ("unpack({}, -2, 2^31 - 1)", "error: t:1: too many results to unpack"),
    ]);
}

#[test]
#[rustfmt::skip]
fn nesting_fits_half_of_a_main_threads_stack() {
    let nest = || check(&[
        ("cjson.encode_max_depth(1e9), cjson.decode_max_depth(1e9)", "1000000000 1000000000"),
        ("(function(t) t[1] = t return all(cjson.encode(t)) end)({})", "error: t:1: Cannot serialise, excessive nesting (2001)"),
        ("cjson.decode(('['):rep(1e5))", "error: t:1: Found too many nested data structures (2001) at character 2001"),
        (r"cmsgpack.unpack(('\145'):rep(1e5))", "error: t:1: stack overflow (in function mp_decode_to_lua_array)"),
        (r"cmsgpack.unpack(('\129\1'):rep(1e5))", "error: t:1: stack overflow (in function mp_decode_to_lua_array)"),
        ("('a'):rep(1e5):find(('a?'):rep(1e5))", "error: t:1: pattern too complex"),
        ("('a'):find(('b*'):rep(1e5))", "error: t:1: pattern too complex"),
    ]);
    std::thread::Builder::new().stack_size(4 << 20).spawn(nest).unwrap().join().unwrap();
}
