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
        let has = |option: &[u8]| step.has(option);
        match &step.words[0].to_ascii_uppercase()[..] {
            b"MSETEX" if [&b"EX"[..], b"PX", b"EXAT", b"PXAT"].into_iter().any(has) => Self::Any,
            b"BITFIELD" if has(b"FAIL") => Self::Any,
            b"PFADD" if reply.is_error() || is_queued(reply) => Self::Any,
            b"XREAD" | b"SORT" | b"SORT_RO" => Self::Misses,
            _ if reply.is_error() => Self::Misses,
            _ => Self::None,
        }
    }
}

pub(crate) struct Listeners {
    redis: Client,
    subject: Client,
    /// That of the commands whose events have not been compared yet.
    leeway: Leeway,
}

impl Listeners {
    pub(crate) fn subscribe((mut redis, mut subject): (Client, Client)) -> Self {
        for client in [&mut redis, &mut subject] {
            assert_eq!(client.run("PSUBSCRIBE __*").items()[2], Value::Integer(1));
        }
        Self { redis, subject, leeway: Leeway::None }
    }

    /// What Redis and the subject have announced for `batch`, to which Redis gave `replies`.
    pub(crate) fn hear(&mut self, batch: &[Step], replies: &[Value]) -> [Vec<String>; 2] {
        let leeways = batch.iter().zip(replies).map(|(step, reply)| Leeway::of(step, reply));
        let leeway = leeways.fold(self.leeway, Leeway::max);
        self.leeway = if replies.last().is_some_and(is_queued) { leeway } else { Leeway::None };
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
