//! The load generator: one thread that keeps a batch of requests in flight on each connection.
//!
//! It has to cost less than the server it measures, so a batch takes one write, one read and one
//! look at the clock, and allocates nothing. A request's latency is that of its whole batch.

mod connection;
mod reply;
mod request;
mod subscriber;

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use mio::{Events, Poll, Token};
use ruvio_tests::Tls;

use connection::Connection;
use reply::Check;
pub(crate) use reply::Expect;
use request::Template;
pub(crate) use request::{KEY_BYTES, Picker};
use subscriber::Subscribers;

/// How long a server may leave every connection unanswered.
const PATIENCE: Duration = Duration::from_secs(20);

/// A command with placeholders (see [`request`]) and what it must answer.
pub(crate) type Step<'a> = (&'a str, Expect);

/// Where on loopback a server listens, and how.
pub(crate) struct Address {
    pub(crate) port: u16,
    pub(crate) tls: Option<Tls>,
}

/// How hard a load presses.
#[derive(Clone, Copy)]
pub(crate) struct Pressure {
    pub(crate) connections: usize,
    /// Requests in a batch.
    pub(crate) pipeline: usize,
}

/// The requests answered so far and how long they took.
pub(crate) struct Tally {
    nanoseconds: Histogram<u64>,
}

impl Tally {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { nanoseconds: Histogram::new_with_max(PATIENCE.as_nanos().try_into()?, 3)? })
    }

    pub(crate) fn record(&mut self, latency: Duration, requests: usize) {
        self.nanoseconds.saturating_record_n(latency.as_nanos() as u64, requests as u64);
    }

    pub(crate) fn requests(&self) -> u64 {
        self.nanoseconds.len()
    }

    pub(crate) fn latency_us(&self, percentile: f64) -> f64 {
        self.nanoseconds.value_at_percentile(percentile) as f64 / 1000.0
    }
}

/// Open connections to one server, and the requests they repeat.
pub(crate) struct Load {
    poll: Poll,
    connections: Vec<Connection>,
    /// Their tokens follow those of the connections.
    subscribers: Subscribers,
    template: Template,
    checks: Vec<Check>,
    picker: Picker,
}

impl Load {
    pub(crate) fn connect(
        address: &Address,
        steps: &[Step<'_>],
        value_bytes: usize,
        picker: Picker,
        pressure: Pressure,
    ) -> Result<Self> {
        ensure!(
            pressure.pipeline.is_multiple_of(steps.len()),
            "a pipeline of {} cannot be made of sequences of {} commands",
            pressure.pipeline,
            steps.len()
        );
        let value = value_of(value_bytes);
        let mut template = Template::default();
        for (command, _) in steps {
            template.push_command(command, &value);
        }
        let checks = steps.iter().map(|&(_, expect)| Check::new(expect, &value)).collect();
        let batch = template.batch(pressure.pipeline / steps.len());
        let poll = Poll::new()?;
        let connections = (0..pressure.connections)
            .map(|index| Connection::open(address, batch.clone(), poll.registry(), Token(index)))
            .collect::<Result<_>>()?;
        let subscribers = match steps {
            [(command, Expect::HeardBy(count))] => {
                let channel = command.split(' ').nth(1).context("PUBLISH needs a channel")?;
                let tokens = (pressure.connections..).take(*count).map(Token);
                Subscribers::open(address.port, channel, &value, poll.registry(), tokens)?
            }
            _ => Subscribers::default(),
        };
        Ok(Self { poll, connections, subscribers, template, checks, picker })
    }

    /// Sends until the picker runs out.
    pub(crate) fn run_to_end(&mut self, tally: &mut Tally) -> Result<()> {
        self.run_for(Duration::MAX, tally)
    }

    /// Sends for `duration` at most, then waits for the replies that are still due.
    pub(crate) fn run_for(&mut self, duration: Duration, tally: &mut Tally) -> Result<()> {
        let Self { poll, connections, subscribers, template, checks, picker } = self;
        let mut events = Events::with_capacity(connections.len() + subscribers.len());
        let start = Instant::now();
        let mut busy = 0;
        for connection in connections.iter_mut() {
            busy += usize::from(connection.send(template, checks, picker, Instant::now())?);
        }
        while busy > 0 || !subscribers.have_heard_all() {
            match poll.poll(&mut events, Some(PATIENCE)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            ensure!(!events.is_empty(), "no reply came for {PATIENCE:?}");
            for event in &events {
                let Some(connection) = connections.get_mut(event.token().0) else {
                    subscribers.receive(event.token().0 - connections.len())?;
                    continue;
                };
                connection.flush()?;
                if event.is_readable() && connection.receive(checks)? {
                    let now = Instant::now();
                    tally.record(now - connection.sent_at, connection.requests_in_batch);
                    subscribers.expect(connection.requests_in_batch);
                    if now - start >= duration || !connection.send(template, checks, picker, now)? {
                        busy -= 1;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Random letters, so that no server can store the value as a number or compress it much.
fn value_of(length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..length).map(|_| rng.alphabetic() as u8).collect()
}
