//! Listens to the keyspace notifications of both servers, which must be the same and in one order.

use ruvio_tests::{Client, Value};

use crate::generator::Step;
use crate::transaction::is_queued;

/// Everything but `expired`, which Redis sends at a time of its choosing.
pub(crate) const CLASSES: &str = "g$lshztdnocmKESTIV";

/// How far the events of a command may differ. The manual gives the reasons.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Leeway {
    None,
    Misses,
    Any,
}

impl Leeway {
    fn of(step: &Step, reply: &Value) -> Self {
        // A queued command's error shows only among the results of EXEC.
        let may_have_failed = reply.is_error() || is_queued(reply);
        match &*step.name() {
            _ if changes_otherwise(step) => Self::Any,
            "PFADD" if may_have_failed => Self::Any,
            "XREAD" | "SORT" | "SORT_RO" => Self::Misses,
            "EXEC" if matches!(reply, Value::Array(all) if all.iter().any(Value::is_error)) => {
                Self::Misses
            }
            _ if reply.is_error() => Self::Misses,
            _ => Self::None,
        }
    }
}

/// Whether the two servers may disagree on what `step` changes, though not on what it leaves.
pub(crate) fn changes_otherwise(step: &Step) -> bool {
    match &*step.name() {
        "MSETEX" => [&b"EX"[..], b"PX", b"EXAT", b"PXAT"].into_iter().any(|it| step.has(it)),
        "BITFIELD" => step.has(b"FAIL"),
        _ => false,
    }
}

pub(crate) struct Listeners {
    redis: Client,
    subject: Client,
    /// That of the commands whose events have not been compared yet.
    leeway: Leeway,
    has_queued: bool,
}

impl Listeners {
    pub(crate) fn subscribe((mut redis, mut subject): (Client, Client)) -> Self {
        for client in [&mut redis, &mut subject] {
            assert_eq!(client.run("PSUBSCRIBE __*").items()[2], Value::Integer(1));
        }
        Self { redis, subject, leeway: Leeway::None, has_queued: false }
    }

    /// What Redis and the subject have announced for `batch`, to which Redis gave `replies`.
    pub(crate) fn hear(&mut self, batch: &[Step], replies: &[Value]) -> [Vec<String>; 2] {
        let leeways = batch.iter().zip(replies).map(|(step, reply)| Leeway::of(step, reply));
        let leeway = leeways.fold(self.leeway, Leeway::max);
        // An error leaves a transaction open, unless it is that of EXEC.
        for (step, reply) in batch.iter().zip(replies) {
            let keeps_queue = reply.is_error() && step.name() != "EXEC";
            self.has_queued = is_queued(reply) || self.has_queued && keeps_queue;
        }
        self.leeway = if self.has_queued { leeway } else { Leeway::None };
        let counts = |message: &String| match leeway {
            Leeway::None => true,
            Leeway::Misses => !message.contains("keymiss"),
            Leeway::Any => false,
        };
        [&mut self.redis, &mut self.subject].map(|client| drain(client).filter(counts).collect())
    }

    /// Forgets what Redis has announced for commands that it alone was sent.
    pub(crate) fn catch_up(&mut self) {
        drain(&mut self.redis).for_each(drop);
    }
}

/// The messages that come before the answer to a PING.
fn drain(client: &mut Client) -> impl Iterator<Item = String> {
    client.send("PING");
    std::iter::from_fn(|| match client.read().items() {
        [_, _, channel, payload] => {
            Some(format!("{} {}", channel.bytes().escape_ascii(), payload.bytes().escape_ascii()))
        }
        _ => None,
    })
}
