//! Writes to keys of every type, and proves that no acknowledged write is lost or doubled.
//!
//! Each write adds a stamp of its own to an account: one key, or two that a transaction or a script
//! writes together. An audit reads the account. It must show each acknowledged stamp once, no refused
//! one, and the same in both keys. A stamp whose outcome is unknown may be there or not, and must stay
//! as it was first seen. A full account is emptied, but only right after an audit.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use fastrand::Rng;

use crate::{Client, Value, encode, split_words};

/// Stamps have one width, so they need no separator.
const STAMP_DIGITS: usize = 9;
const FIRST_STAMP: u32 = 100_000_000;
/// One step in this many is an audit.
const AUDIT_EVERY: u8 = 16;

type Command = Vec<Vec<u8>>;

/// How a type holds stamps. `@` is the key and `#` the stamp.
struct Kind {
    name: &'static str,
    clear: &'static str,
    add: &'static str,
    read: &'static str,
    /// The stamps in `read`'s reply: in the order written, or sorted if the type keeps none.
    stamps: fn(&Value) -> Vec<u32>,
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    Kind { name: "string", clear: "DEL @",           add: "APPEND @ #",           read: "GET @",                    stamps: in_order },
    Kind { name: "list",   clear: "LTRIM @ 1 0",     add: "RPUSH @ #",            read: "LRANGE @ 0 -1",            stamps: in_order },
    Kind { name: "set",    clear: "UNLINK @",        add: "SADD @ #",             read: "SMEMBERS @",               stamps: members },
    Kind { name: "hash",   clear: "DEL @",           add: "HINCRBY @ # 1",        read: "HGETALL @",                stamps: counted },
    Kind { name: "zset",   clear: "UNLINK @",        add: "ZINCRBY @ 1 #",        read: "ZRANGE @ 0 -1 WITHSCORES", stamps: counted },
    Kind { name: "stream", clear: "DEL @",           add: "XADD @ * stamp #",     read: "XRANGE @ - +",             stamps: entries },
    Kind { name: "json",   clear: "JSON.SET @ $ []", add: "JSON.ARRAPPEND @ $ #", read: "JSON.GET @",               stamps: in_order },
];

fn in_order(reply: &Value) -> Vec<u32> {
    match reply {
        Value::Array(items) => items.iter().flat_map(in_order).collect(),
        Value::NilBulk => Vec::new(),
        _ => {
            let digits: Vec<_> = reply.text().chars().filter_map(|c| c.to_digit(10)).collect();
            let number = |digits: &[u32]| digits.iter().fold(0, |sum, digit| sum * 10 + digit);
            digits.chunks(STAMP_DIGITS).map(number).collect()
        }
    }
}

fn members(reply: &Value) -> Vec<u32> {
    let mut stamps = in_order(reply);
    stamps.sort_unstable();
    stamps
}

/// Each stamp is followed by the times that it was added.
fn counted(reply: &Value) -> Vec<u32> {
    let times = |pair: &[Value]| vec![pair[0].clone(); pair[1].text().parse().expect("a count")];
    members(&Value::Array(reply.items().chunks(2).flat_map(times).collect()))
}

fn entries(reply: &Value) -> Vec<u32> {
    reply.items().iter().flat_map(|entry| in_order(&entry.items()[1])).collect()
}

/// What became of a command, by the manual's account of its reply.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    Refused,
    Unknown,
}

impl Outcome {
    /// `None` stands for a reply that was lost with its connection.
    fn of(reply: Option<&Value>) -> Self {
        let is_refusal =
            |text: &str| ["TRYAGAIN", "OOM", "EXECABORT"].iter().any(|code| text.starts_with(code));
        match reply {
            None => Self::Unknown,
            Some(Value::Error(text)) if text.ends_with("is unknown") => Self::Unknown,
            Some(Value::Error(text)) if is_refusal(text) => Self::Refused,
            Some(error @ Value::Error(_)) => panic!("a writer got {error}"),
            Some(reply @ Value::Array(results)) if results.iter().any(Value::is_error) => {
                panic!("a part of a transaction failed: {reply}")
            }
            Some(_) => Self::Done,
        }
    }
}

#[derive(Clone, Copy)]
enum Way {
    Plain,
    Transaction,
    Script,
}

#[derive(Clone, Copy)]
enum Step {
    Clear,
    Add,
    Audit,
}

struct Account {
    way: Way,
    keys: Vec<(String, &'static Kind)>,
    capacity: usize,
    /// The stamps that are done or unknown. `None` until a clearing has been acknowledged.
    stamps: Option<BTreeMap<u32, Outcome>>,
    next_stamp: u32,
}

impl Account {
    fn new(tag: &str, index: usize, rng: &mut Rng) -> Self {
        let way = [Way::Plain, Way::Transaction, Way::Plain, Way::Script][index % 4];
        let kinds =
            KINDS.iter().cycle().skip(index % KINDS.len()).step_by(rng.usize(1..KINDS.len()));
        let kinds = kinds.take(if matches!(way, Way::Plain) { 1 } else { 2 });
        let keys = kinds.map(|kind| (format!("{{{tag}:{index}}}{}", kind.name), kind)).collect();
        // From a handful to more than any type keeps packed.
        let capacity = 5 << rng.u8(..8);
        Self { way, keys, capacity, stamps: None, next_stamp: FIRST_STAMP }
    }

    fn next_step(&self, rng: &mut Rng) -> Step {
        match &self.stamps {
            None => Step::Clear,
            Some(stamps) if stamps.len() >= self.capacity => Step::Audit,
            Some(_) if rng.u8(..AUDIT_EVERY) == 0 => Step::Audit,
            Some(_) => Step::Add,
        }
    }

    /// The reply to the last of these says what became of the step.
    fn commands(&self, step: Step) -> Vec<Command> {
        let stamp = self.next_stamp.to_string();
        let each_key = self.keys.iter().map(|(key, kind)| {
            let template = match step {
                Step::Clear => kind.clear,
                Step::Add => kind.add,
                Step::Audit => kind.read,
            };
            template.replace('#', &stamp).replace('@', key)
        });
        let lines: Vec<_> = match (step, self.way) {
            (Step::Add, Way::Plain) => each_key.collect(),
            (Step::Add, Way::Script) => {
                let [(first, _), (second, _)] = &self.keys[..] else { unreachable!("two keys") };
                vec![format!("EVAL \"{}\" 2 {first} {second} {stamp}", self.script())]
            }
            _ => ["MULTI".into()].into_iter().chain(each_key).chain(["EXEC".into()]).collect(),
        };
        lines.iter().map(|line| split_words(line)).collect()
    }

    fn script(&self) -> String {
        let calls = self.keys.iter().zip(1..).map(|((_, kind), number)| {
            let words = format!("'{}'", kind.add.replace(' ', "', '"));
            let words = words.replace("'@'", &format!("KEYS[{number}]")).replace("'#'", "ARGV[1]");
            format!("redis.call({words}) ")
        });
        calls.collect()
    }

    fn settle(&mut self, step: Step, reply: Option<&Value>) -> Outcome {
        let outcome = Outcome::of(reply);
        match (step, outcome, reply) {
            (Step::Clear, Outcome::Done, _) => self.stamps = Some(BTreeMap::new()),
            (Step::Audit, Outcome::Done, Some(reply)) => self.audit(reply.items()),
            (Step::Add, ..) => {
                if let Some(stamps) = self.stamps.as_mut().filter(|_| outcome != Outcome::Refused) {
                    stamps.insert(self.next_stamp, outcome);
                }
                self.next_stamp += 1;
            }
            _ => {}
        }
        outcome
    }

    fn audit(&mut self, replies: &[Value]) {
        let written = self.stamps.take().expect("only a cleared account is audited");
        let mut found: Option<Vec<u32>> = None;
        for ((key, kind), reply) in self.keys.iter().zip(replies) {
            let held = (kind.stamps)(reply);
            assert!(
                held.is_sorted_by(|a, b| a < b),
                "{key} doubled or misplaced a write: {held:?}"
            );
            for (stamp, &outcome) in &written {
                let is_lost = outcome == Outcome::Done && held.binary_search(stamp).is_err();
                assert!(!is_lost, "{key} lost the acknowledged write {stamp}: {held:?}");
            }
            for stamp in &held {
                assert!(
                    written.contains_key(stamp),
                    "{key} has {stamp}, which was refused or gone"
                );
            }
            assert_eq!(found.get_or_insert(held.clone()), &held, "{key} shows half of a write");
        }
        let found = found.filter(|found| found.len() < self.capacity);
        self.stamps = found.map(|found| found.into_iter().map(|s| (s, Outcome::Done)).collect());
    }
}

/// How many of a ledger's steps ended in each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcomes {
    pub done: u64,
    pub refused: u64,
    pub unknown: u64,
}

/// One client's accounts. They spread over all shards, so some writes are forwarded.
///
/// It must keep to one port: through another, it could overtake a write that it has given up on.
pub struct Ledger {
    accounts: Vec<Account>,
    rng: Rng,
    pub outcomes: Outcomes,
}

impl Ledger {
    /// The steps of one batch, each on another account.
    pub const BATCH: usize = 32;

    /// No other ledger of the server may have the same `name`.
    pub fn new(name: &str, accounts: usize, mut rng: Rng) -> Self {
        let accounts = (0..accounts).map(|index| Account::new(name, index, &mut rng)).collect();
        Self { accounts, rng, outcomes: Outcomes::default() }
    }

    /// Pipelines a batch. Returns how many requests that took, or `None` if the connection broke.
    pub fn write_batch(&mut self, client: &mut Client) -> Option<usize> {
        let (first, count) = (self.rng.usize(..self.accounts.len()), self.accounts.len());
        let indices = (first..first + Self::BATCH.min(count)).map(|index| index % count);
        let steps = indices.map(|index| (index, self.accounts[index].next_step(&mut self.rng)));
        let steps: Vec<_> = steps.collect();
        self.play(client, &steps)
    }

    /// Audits every account, on a server that nothing disturbs.
    pub fn audit(&mut self, client: &mut Client) {
        let cleared = (0..self.accounts.len()).filter(|&at| self.accounts[at].stamps.is_some());
        let steps: Vec<_> = cleared.map(|index| (index, Step::Audit)).collect();
        let wanted = self.outcomes.done + steps.len() as u64;
        for batch in steps.chunks(Self::BATCH) {
            self.play(client, batch);
        }
        assert_eq!(self.outcomes.done, wanted, "an audit was not answered");
    }

    fn play(&mut self, client: &mut Client, steps: &[(usize, Step)]) -> Option<usize> {
        let commands = steps.iter().map(|&(index, step)| self.accounts[index].commands(step));
        let commands: Vec<_> = commands.collect();
        let requests: Vec<_> = commands.iter().flatten().map(|words| encode(words)).collect();
        let mut is_open = client.try_send_raw(requests.concat()).is_ok();
        for (&(index, step), commands) in steps.iter().zip(commands) {
            let reply = is_open.then(|| last_reply(client, commands.len())).flatten();
            is_open = reply.is_some();
            *match self.accounts[index].settle(step, reply.as_ref()) {
                Outcome::Done => &mut self.outcomes.done,
                Outcome::Refused => &mut self.outcomes.refused,
                Outcome::Unknown => &mut self.outcomes.unknown,
            } += 1;
        }
        is_open.then_some(requests.len())
    }
}

/// A connection may break, but it may not hang or carry anything but RESP.
fn last_reply(client: &mut Client, count: usize) -> Option<Value> {
    let last = (0..count).try_fold(Value::Null, |_, _| client.try_read());
    if let Err(error) = &last {
        let is_broken =
            matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        assert!(is_broken, "a writer got no reply: {error}");
    }
    last.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds a stamp to a string and a list for each of `replies`, and then finds these in them.
    fn audit(replies: &[Option<Value>], found: [&[u32]; 2]) {
        let mut account = Account::new("test", 1, &mut Rng::with_seed(1));
        account.keys = vec![("a".into(), &KINDS[0]), ("b".into(), &KINDS[1])];
        account.settle(Step::Clear, Some(&Value::ok()));
        for reply in replies {
            account.settle(Step::Add, reply.as_ref());
        }
        let stamp = |offset: &u32| Value::bulk((FIRST_STAMP + offset).to_string());
        account.audit(&found.map(|offsets| Value::Array(offsets.iter().map(stamp).collect())));
    }

    #[test]
    fn a_write_without_a_reply_may_be_there_or_not() {
        audit(&[None, Some(Value::ok()), None], [&[1, 2], &[1, 2]]);
    }

    #[test]
    #[should_panic(expected = "doubled")]
    fn a_doubled_write_fails_the_audit() {
        audit(&[None], [&[0, 0], &[0, 0]]);
    }

    #[test]
    #[should_panic(expected = "refused")]
    fn a_refused_write_that_ran_fails_the_audit() {
        audit(&[Some(Value::Error("TRYAGAIN later".into()))], [&[0], &[0]]);
    }

    #[test]
    #[should_panic(expected = "half of a write")]
    fn half_a_transaction_fails_the_audit() {
        audit(&[None], [&[0], &[]]);
    }
}
