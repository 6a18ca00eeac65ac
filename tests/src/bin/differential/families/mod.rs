//! What the runner knows about commands: a module for each family, all of it data.
//!
//! A template must give the same outcome at any speed. Take deadlines only from the shared rules,
//! and never let a command block for long.

mod bitmap;
mod databases;
mod function;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod list;
mod lua_libraries;
mod pubsub;
mod script;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;

use crate::generator::Step;
use crate::judge::Judge;
use crate::layout::Layout;
use crate::picks::Picks;

pub(crate) const FAMILIES: &[Family] = &[
    string::FAMILY,
    list::FAMILY,
    set::FAMILY,
    hash::FAMILY,
    stream::FAMILY,
    bitmap::FAMILY,
    hyperloglog::FAMILY,
    sorted_set::FAMILY,
    sort::FAMILY,
    sort::PATTERNS,
    geo::FAMILY,
    lua_libraries::FAMILY,
    script::FAMILY,
    pubsub::FAMILY,
    function::FAMILY,
    generic::FAMILY,
    databases::FAMILY,
];

pub(crate) struct Family {
    pub(crate) name: &'static str,
    /// A weight and a [template](crate::template) that starts with the command's name.
    pub(crate) commands: &'static [(u32, &'static str)],
    /// Named templates for this family's use, besides [`SHARED_RULES`].
    pub(crate) rules: &'static [(&'static str, &'static str)],
    /// Whether it applies only to a server with one shard.
    pub(crate) needs_databases: bool,
    /// Whether its commands work on any key, so that the families with a type should make some.
    pub(crate) takes_any_type: bool,
    /// Commands, or `COMMAND SUBCOMMAND`s, whose replies need not be the same bytes.
    judges: &'static [(&'static str, Judge)],
    /// Commands to be repeated until their cursor, the word at this position, comes back as 0.
    scans: &'static [(&'static str, usize)],
    /// Commands of the form `NAME key [count [option]]` that pick members by chance.
    picks: &'static [(&'static str, Picks)],
    /// Commands that cover only one shard when each has its own port.
    per_shard: &'static [&'static str],
    /// Whether Redis mishandles this step or answers it twice, so that it is left out.
    breaks_redis: fn(&Step) -> bool,
    /// A name that TYPE gives, and commands that show all there is in such a `<key>`.
    dumps: &'static [(&'static str, &'static [&'static str])],
}

impl Family {
    const EMPTY: Self = Self {
        name: "",
        commands: &[],
        rules: &[],
        needs_databases: false,
        takes_any_type: false,
        judges: &[],
        scans: &[],
        picks: &[],
        per_shard: &[],
        breaks_redis: |_| false,
        dumps: &[],
    };

    pub(crate) fn has_type(&self) -> bool {
        !self.dumps.is_empty()
    }
}

/// Rules for every family. The generator adds `<bytes>`, `<lifetime-s>`, `<lifetime-ms>` and these:
///
/// | Rule                        | Yields                                               |
/// | --------------------------- | ---------------------------------------------------- |
/// | `<key>`, `<every-key>`      | One or all of the keys of the command's slot         |
/// | `<same-key>`                | The template's first `<key>` again                   |
/// | `<below:300>`, `<name:300>` | One of `0` to `299`, or of `m0` to `m299`            |
/// | `<serial>`, `<serial-name>` | The same in turn, from 0 in each template            |
/// | `<long:65>`                 | One of three strings of that length                  |
#[rustfmt::skip]
pub(crate) const SHARED_RULES: &[(&str, &str)] = &[
    ("value",        "<text> | <text> | <integer> | <float> | <bytes>"),
    ("text",         r#"a | a | '' | hello | 'hello world' | ohmytext | mynewtext | "\x00" | "a\r\nb" | çay"#),
    ("small",        "0 | 1 | 1 | 2 | 3 | 5 | 10 | -1 | -2 | -3 | -10"),
    ("integer",      "<small> | <small> | <small> | <small> | <wide> | <wide> | <not-integer>"),
    ("wide",         "127 | 128 | -129 | 255 | 256 | 9999 | 10000 | 32768 | 2147483647 | -2147483649
                      | 4294967296 | 9007199254740993 | 9223372036854775806 | 9223372036854775807
                      | -9223372036854775807 | -9223372036854775808"),
    ("not-integer",  r#"'' | x | 1.5 | +1 | -0 | 007 | ' 1' | '1 ' | "1\x00" | 1e2 | 0x10 | -
                      | 9223372036854775808 | -9223372036854775809"#),
    ("float",        "<small> | <fraction> | <fraction> | <fraction> | <odd-float>"),
    ("fraction",     "0.5 | -0.25 | 1.5 | 10.50 | 0.1 | -0.2 | 3.14159 | 5.0e3 | 1E-3 | .5 | 2. | +7"),
    ("odd-float",    "-0 | -0.0 | 1e17 | 1e30 | 1e-30 | 1.7976931348623157e308 | 1e400 | 1e5000 | 0x10
                      | inf | -inf | +Infinity | nan | '' | ' 1' | '1 ' | 1e | 1.2.3 | ."),
    ("pattern",      r"* | * | a* | ?* | *b* | '[ab]*' | '[^a]*' | '[a-k]*' | '[b-a]*' | 'a\**' | k*k*k* | a | ab
                      | '' | '[' | '[]*' | '\' | *:?* | <key>"),
    // Deadlines are hours away, or long past, or refused.
    ("seconds",      "<lifetime-s> | <lifetime-s> | <lifetime-s> | <lifetime-s> | <no-time> | 9223372036854775"),
    ("milliseconds", "<lifetime-ms> | <lifetime-ms> | <lifetime-ms> | <lifetime-ms> | <no-time>"),
    ("no-time",      "0 | -1 | -100 | 9223372036854775807 | -9223372036854775808 | '' | x | 1.5"),
    ("future-s",     "4102444800 | 4102444801 | 4200000000 | 253402300799"),
    ("future-ms",    "4102444800000 | 4102444800499 | 4102444800500 | 4102444801000 | 253402300799999"),
    ("unix-s",       "<future-s> | <future-s> | <future-s> | (1 | 1000000000) | <no-time>
                      | (9223372036854775 | 9223372036854776)"),
    ("unix-ms",      "<future-ms> | <future-ms> | <future-ms> | (1 | 1000000000000) | <no-time>"),
    ("expiry",       "EX <seconds> | PX <milliseconds> | EXAT <unix-s> | PXAT <unix-ms>"),
];

fn entry_for<T: Copy + 'static>(
    step: &Step,
    table: impl Fn(&'static Family) -> &'static [(&'static str, T)],
) -> Option<T> {
    let is_named = |name: &str| {
        let mut parts = name.split(' ').map(str::as_bytes).enumerate();
        parts.all(|(at, part)| {
            step.words.get(at).is_some_and(|word| word.eq_ignore_ascii_case(part))
        })
    };
    FAMILIES.iter().flat_map(table).find(|(name, _)| is_named(name)).map(|&(_, entry)| entry)
}

pub(crate) fn judge(step: &Step) -> Option<Judge> {
    entry_for(step, |family| family.judges)
}

pub(crate) fn cursor_position(step: &Step) -> Option<usize> {
    entry_for(step, |family| family.scans)
}

pub(crate) fn picks(step: &Step) -> Option<Picks> {
    entry_for(step, |family| family.picks)
}

/// Whether the command called `name` means in this layout what it means to one Redis.
pub(crate) fn applies(name: &str, layout: Layout) -> bool {
    layout.ports() == 1 || !FAMILIES.iter().any(|family| family.per_shard.contains(&name))
}

pub(crate) fn breaks_redis(step: &Step) -> bool {
    FAMILIES.iter().any(|family| (family.breaks_redis)(step))
}

/// The commands that show the contents of a key whose TYPE is `kind`.
pub(crate) fn dump(kind: &str) -> &'static [&'static str] {
    let found = FAMILIES.iter().flat_map(|family| family.dumps).find(|(name, _)| *name == kind);
    found.unwrap_or_else(|| panic!("no family dumps a {kind}")).1
}
