//! Turns a seed into a sequence of commands by expanding the families' templates.
//!
//! Invariant: what a sequence does depends on nothing but the seed. No deadline is near, no two
//! relative ones are close to each other, and all keys of a command share a slot.

use std::collections::{HashMap, HashSet};
use std::fmt;

use fastrand::Rng;
use ruvio_tests::quote;

use crate::families::{self, FAMILIES, Family, SHARED_RULES};
use crate::interruption::Interruption;
use crate::layout::Layout;
use crate::template::Template;
use crate::{script, transaction};

const KEY_NAMES: &[&[u8]] =
    &[b"a", b"b", b"ab", b"A", b"key:1", b"", b"a*", b"\xff\x00\r\n", &[b'k'; 260]];
/// Few, so that commands meet each other's keys.
const KEYS_PER_SLOT: usize = 4;

/// One command of a sequence.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) words: Vec<Vec<u8>>,
    /// What is sent before its words, if a script runs it.
    pub(crate) wrapper: Vec<Vec<u8>>,
    /// Whether its reply is awaited before the next command is sent.
    pub(crate) ends_batch: bool,
    /// What happens to Ruvio once it has replied.
    pub(crate) interruption: Option<Interruption>,
}

impl Step {
    pub(crate) fn new(words: Vec<Vec<u8>>) -> Self {
        Self { words, wrapper: Vec::new(), ends_batch: false, interruption: None }
    }

    pub(crate) fn request(&self) -> Vec<Vec<u8>> {
        [&self.wrapper[..], &self.words].concat()
    }

    pub(crate) fn has(&self, option: &[u8]) -> bool {
        self.words.iter().any(|word| word.eq_ignore_ascii_case(option))
    }

    pub(crate) fn name(&self) -> String {
        String::from_utf8_lossy(&self.words[0]).to_uppercase()
    }
}

/// Prints what redis-cli would read.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
        let shown =
            self.wrapper.iter().chain(&self.words).map(|word| match word.iter().all(is_plain) {
                true if !word.is_empty() => String::from_utf8_lossy(word).into_owned(),
                _ => quote(word),
            });
        out.write_str(&shown.collect::<Vec<_>>().join(" "))
    }
}

/// A family's templates with their weights, and the rules they may name.
struct Grammar {
    commands: Vec<(u32, Template)>,
    rules: HashMap<&'static str, Template>,
    takes_any_type: bool,
}

impl Grammar {
    fn new(family: &Family, is_wanted: impl Fn(&str) -> bool) -> Self {
        let commands = family.commands.iter().filter(|(_, text)| is_wanted(command_name(text)));
        let rules = SHARED_RULES.iter().chain(family.rules);
        Self {
            commands: commands.map(|&(weight, text)| (weight, Template::parse(text))).collect(),
            rules: rules.map(|&(name, text)| (name, Template::parse(text))).collect(),
            takes_any_type: family.takes_any_type,
        }
    }

    fn pick(&self, rng: &mut Rng) -> &Template {
        let mut ticket = rng.u32(..self.commands.iter().map(|(weight, _)| weight).sum::<u32>());
        for (weight, template) in &self.commands {
            match ticket.checked_sub(*weight) {
                Some(rest) => ticket = rest,
                None => return template,
            }
        }
        unreachable!("the ticket is below the sum of the weights")
    }
}

fn command_name(template: &str) -> &str {
    template.split_once(' ').map_or(template, |(name, _)| name)
}

pub(crate) struct Generator {
    grammars: Vec<Grammar>,
    /// Those of all families that have a type, chosen or not.
    typed: Vec<Grammar>,
    hash_tags: Vec<String>,
    has_transactions: bool,
    has_scripts: bool,
}

impl Generator {
    /// Draws from the `chosen` families, or from all if none is. `None` if no command is left.
    pub(crate) fn new(layout: Layout, chosen: &[String], skipped: &[String]) -> Option<Self> {
        let is_wanted = |name: &str| {
            families::applies(name, layout)
                && !skipped.iter().any(|skipped| skipped.eq_ignore_ascii_case(name))
        };
        let grammars_where = |is_taken: &dyn Fn(&Family) -> bool| -> Vec<_> {
            FAMILIES
                .iter()
                .filter(|family| is_taken(family))
                .filter(|family| layout.databases() > 1 || !family.needs_databases)
                .map(|family| Grammar::new(family, is_wanted))
                .filter(|grammar| !grammar.commands.is_empty())
                .collect()
        };
        let grammars = grammars_where(&|family| {
            chosen.is_empty() || chosen.iter().any(|name| name == family.name)
        });
        let typed = grammars_where(&Family::has_type);
        (!grammars.is_empty()).then_some(Self {
            grammars,
            typed,
            hash_tags: layout.hash_tags(),
            has_transactions: is_wanted("MULTI"),
            has_scripts: is_wanted("EVAL"),
        })
    }

    /// Mostly one family's commands, so that its values grow; the others bring foreign types.
    pub(crate) fn sequence(&self, seed: u64, length: usize) -> Vec<Step> {
        let mut rng = Rng::with_seed(seed);
        let names = rng.choose_multiple(KEY_NAMES, KEYS_PER_SLOT);
        let focus = one_of(&mut rng, &self.grammars);
        let mean_batch = *one_of(&mut rng, &[1, 4, 16, 64]);
        let mut used_lifetimes = HashSet::new();
        let mut steps = Vec::new();
        while steps.len() < length {
            let tag = one_of(&mut rng, &self.hash_tags).as_bytes();
            let keys: Vec<_> = names.iter().map(|&&name| [name, tag].concat()).collect();
            let is_wrapped = self.has_transactions && rng.u8(..transaction::ONE_IN) == 0;
            let is_sharded = self.hash_tags.len() > 1;
            let mut draw = |rng: &mut Rng| {
                let grammar = match rng.u8(..4) {
                    0 | 1 if focus.takes_any_type => one_of(rng, &self.typed),
                    0 => one_of(rng, &self.grammars),
                    _ => focus,
                };
                let template = grammar.pick(rng);
                let is_scripted = self.has_scripts && rng.u8(..script::ONE_IN) == 0;
                let mut expansion = Expansion {
                    rng,
                    grammar,
                    keys: keys.clone(),
                    first_key: None,
                    serial: 0,
                    used_lifetimes: &mut used_lifetimes,
                    commands: vec![Vec::new()],
                };
                expansion.expand(template);
                // A word that slips into a key's place would fail a transaction or script for its slot.
                if !((is_wrapped || is_scripted) && is_sharded) {
                    expansion.sometimes_spoil();
                }
                let mut steps = Vec::from_iter(expansion.commands.into_iter().map(Step::new));
                if is_scripted {
                    steps.iter_mut().for_each(|step| script::wrap(rng, step, &keys, is_sharded));
                }
                steps
            };
            let drawn = match is_wrapped {
                true => transaction::wrap(&mut rng, &keys, is_sharded, draw),
                false => draw(&mut rng),
            };
            for step in drawn {
                steps.push(Step { ends_batch: rng.u8(..mean_batch) == 0, ..step });
            }
        }
        steps.retain(|step| !families::breaks_redis(step));
        steps
    }
}

fn one_of<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

/// One template on its way to becoming words.
struct Expansion<'a> {
    rng: &'a mut Rng,
    grammar: &'a Grammar,
    keys: Vec<Vec<u8>>,
    first_key: Option<Vec<u8>>,
    serial: usize,
    used_lifetimes: &'a mut HashSet<u64>,
    commands: Vec<Vec<Vec<u8>>>,
}

impl Expansion<'_> {
    fn push(&mut self, word: impl Into<Vec<u8>>) {
        self.commands.last_mut().expect("a command is always open").push(word.into());
    }

    fn expand(&mut self, template: &Template) {
        match template {
            Template::Word(word) => self.push(word.clone()),
            Template::Rule(name) => self.expand_rule(name),
            Template::Sequence(parts) => parts.iter().for_each(|part| self.expand(part)),
            Template::OneOf(choices) => {
                let choice = one_of(self.rng, choices);
                self.expand(choice);
            }
            Template::Repeat { part, least, most } => {
                (0..self.rng.usize(least..=most)).for_each(|_| self.expand(part));
            }
            Template::Counted(part) => {
                let count = self.rng.usize(1..=4);
                self.push(count.to_string());
                (0..count).for_each(|_| self.expand(part));
            }
            Template::NextCommand => self.commands.push(Vec::new()),
        }
    }

    fn expand_rule(&mut self, name: &str) {
        let (name, number) = match name.split_once(':') {
            Some((name, number)) => (name, number.parse().expect("a number follows the colon")),
            None => (name, 0),
        };
        let word = match name {
            "every-key" => return self.keys.clone().into_iter().for_each(|key| self.push(key)),
            "key" => {
                let key = one_of(self.rng, &self.keys);
                self.first_key.get_or_insert_with(|| key.clone());
                key.clone()
            }
            "same-key" => self.first_key.clone().expect("a <key> comes before <same-key>"),
            "below" => self.rng.usize(..number).to_string().into(),
            "name" => format!("m{}", self.rng.usize(..number)).into(),
            "serial" => self.next_serial().to_string().into(),
            "serial-name" => format!("m{}", self.next_serial()).into(),
            "long" => vec![self.rng.u8(b'x'..=b'z'); number],
            "bytes" => self.random_bytes(),
            "lifetime-s" => self.fresh_lifetime_seconds().to_string().into(),
            "lifetime-ms" => (self.fresh_lifetime_seconds() * 1000).to_string().into(),
            _ => {
                let Some(rule) = self.grammar.rules.get(name) else { panic!("no rule <{name}>") };
                return self.expand(rule);
            }
        };
        self.push(word);
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial - 1
    }

    fn random_bytes(&mut self) -> Vec<u8> {
        let longest = *one_of(self.rng, &[8, 70, 300]);
        let mut bytes = vec![0; self.rng.usize(2..=longest)];
        self.rng.fill(&mut bytes);
        // Never a number or a keyword, wherever it ends up.
        bytes[0] |= 0x80;
        bytes
    }

    /// Whole hours, each used once: between equal lifetimes the clock would decide GT and LT.
    fn fresh_lifetime_seconds(&mut self) -> u64 {
        loop {
            let hours = self.rng.u64(1..=100_000);
            if self.used_lifetimes.insert(hours) {
                return hours * 3600;
            }
        }
    }

    /// Brings in wrong arity, bad options and odd letter case. The stray word is a key and no word
    /// moves, so no number becomes a near deadline and no value a key in another slot.
    fn sometimes_spoil(&mut self) {
        let stray = one_of(self.rng, &self.keys).clone();
        let words = &mut self.commands[0];
        let argument = self.rng.usize(1..=words.len());
        match self.rng.u8(..50) {
            0 | 1 => words.truncate(argument),
            2 => words.push(stray),
            3 if argument < words.len() => words[argument] = stray,
            4 | 5 => {
                let is_keyword = |word: &[u8]| word.iter().all(u8::is_ascii_uppercase);
                let keywords = words.iter_mut().filter(|word| is_keyword(word));
                keywords.for_each(|word| word.make_ascii_lowercase());
            }
            _ => {}
        }
    }
}
