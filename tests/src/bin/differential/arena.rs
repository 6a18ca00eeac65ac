//! Plays one sequence on both servers, from empty, and compares replies and final contents.

use std::time::Instant;
use std::{fmt, io};

use clap::ValueEnum;
use ruvio_tests::{Client, Peer, Ruvio, Value, split_words};

use crate::events::{self, Listeners};
use crate::families;
use crate::generator::Step;
use crate::interruption::Interruption;
use crate::judge::Replies;
use crate::layout::Layout;
use crate::picks::Picks;
use crate::transaction::Queue;

/// Ruvio's default `max_value_bytes`.
const PEER_ARGUMENTS: &[&str] = &["--proto-max-bulk-len", "16mb"];
const EVENT_ARGUMENTS: &[&str] = &["--notify-keyspace-events", events::CLASSES];
/// A scan of a handful of keys that takes more pages than this will never end.
const MAX_SCAN_PAGES: usize = 10_000;
const MAX_SHOWN_CHARS: usize = 2000;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Subject {
    Ruvio,
    Redis,
    Valkey,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Protocol {
    Resp2,
    Resp3,
}

enum Server {
    Ruvio(Ruvio),
    Peer(Peer),
}

/// Redis and the server that is compared with it.
pub(crate) struct Arena {
    redis: Peer,
    subject: Server,
    layout: Layout,
    compares_events: bool,
}

impl Arena {
    pub(crate) fn start(subject: Subject, layout: Layout) -> Self {
        // Valkey lacks some of the classes.
        let compares_events = layout == Layout::Direct && !matches!(subject, Subject::Valkey);
        let arguments =
            [PEER_ARGUMENTS, if compares_events { EVENT_ARGUMENTS } else { &[] }].concat();
        let redis = Peer::redis(&arguments);
        let version = redis.client().info("redis_version");
        assert!(version.starts_with("8.8."), "set REDIS_SERVER to Redis 8.8, not {version}");
        let subject = match subject {
            Subject::Ruvio => Server::Ruvio(layout.start()),
            Subject::Redis => Server::Peer(Peer::redis(&arguments)),
            Subject::Valkey => Server::Peer(Peer::valkey(PEER_ARGUMENTS)),
        };
        Self { redis, subject, layout, compares_events }
    }

    /// A connection to Redis and one to the subject's first port.
    pub(crate) fn connect(&self, protocol: Protocol) -> (Client, Client) {
        let subject = match &self.subject {
            Server::Ruvio(ruvio) => ruvio.client(),
            Server::Peer(peer) => peer.client(),
        };
        match protocol {
            Protocol::Resp2 => (self.redis.client(), subject),
            Protocol::Resp3 => (self.redis.client().resp3(), subject.resp3()),
        }
    }

    /// Connections to the subject's other ports, for the keys that the first does not list.
    fn connect_to_others(&self) -> Vec<Client> {
        let Server::Ruvio(ruvio) = &self.subject else { return Vec::new() };
        (1..self.layout.ports()).map(|shard| ruvio.client_of(shard)).collect()
    }

    fn listen(&self) -> Option<Listeners> {
        self.compares_events.then(|| Listeners::subscribe(self.connect(Protocol::Resp2)))
    }

    pub(crate) fn play(&mut self, steps: &[Step], protocol: Protocol) -> Result<(), Difference> {
        let (redis, subject) = self.connect(protocol);
        let others = self.connect_to_others();
        let mut play = Play {
            redis,
            subject,
            others,
            queue: Queue::default(),
            listeners: self.listen(),
            started: Instant::now(),
        };
        for client in [&mut play.redis, &mut play.subject].into_iter().chain(&mut play.others) {
            assert_eq!(client.run("FLUSHALL"), Value::ok());
            assert_eq!(client.run("FUNCTION FLUSH"), Value::ok());
            assert_eq!(client.run("SCRIPT FLUSH"), Value::ok());
        }
        let goes_alone = |step: &Step| {
            families::cursor_position(step).is_some() || families::picks(step).is_some()
        };
        let mut played = 0;
        for batch in
            steps.chunk_by(|last, next| !(last.ends_batch || goes_alone(last) || goes_alone(next)))
        {
            played += batch.len();
            play.compare(batch).map_err(|difference| Difference { played, ..difference })?;
            if let Some(interruption) = batch[batch.len() - 1].interruption {
                self.interrupt(&mut play, interruption, protocol)
                    .map_err(|difference| Difference { played, ..difference })?;
            }
        }
        play.compare_databases(self.layout)
            .map_err(|difference| Difference { played, ..difference })
    }

    /// After a restart, compares all contents before later commands can overwrite what was lost.
    fn interrupt(
        &mut self,
        play: &mut Play,
        interruption: Interruption,
        protocol: Protocol,
    ) -> Result<(), Difference> {
        let Server::Ruvio(ruvio) = &mut self.subject else { return Ok(()) };
        interruption.inflict(ruvio);
        if !interruption.ends_connections() {
            return Ok(());
        }
        play.redis.run("DISCARD");
        let session = play.redis.run("CLIENT INFO");
        let database = session.text().split(' ').find_map(|field| field.strip_prefix("db="));
        let database = database.expect("CLIENT INFO names the database");
        (play.redis, play.subject) = self.connect(protocol);
        (play.others, play.listeners) = (self.connect_to_others(), self.listen());
        play.compare_databases(self.layout)?;
        // Cached scripts do not outlive the server.
        play.compare(&[step_on("SCRIPT FLUSH", b"")])?;
        play.compare(&[step_on("SELECT <key>", database.as_bytes())])
    }
}

struct Play {
    redis: Client,
    subject: Client,
    others: Vec<Client>,
    queue: Queue,
    listeners: Option<Listeners>,
    started: Instant,
}

impl Play {
    fn compare(&mut self, batch: &[Step]) -> Result<(), Difference> {
        let expected = exchange(&mut self.redis, batch).expect("Redis answers");
        let actual = exchange(&mut self.subject, batch).map_err(|error| {
            let subject = Value::Error(format!("no reply to this batch: {error}"));
            let difference = Difference::new(&batch[0], &expected[0], &subject);
            Difference { command: "a lost connection".to_owned(), ..difference }
        })?;
        let events = self.listeners.as_mut().map(|listeners| listeners.hear(batch, &expected));
        let mut rounds = batch.iter().zip(expected.iter().zip(&actual));
        rounds.try_for_each(|(step, (redis, subject))| self.judge(step, redis, subject))?;
        if families::picks(&batch[0]).is_some() {
            self.listeners.iter_mut().for_each(Listeners::catch_up);
        }
        match events {
            Some(events) if events[0] != events[1] => Err(Difference::of_events(events)),
            _ => Ok(()),
        }
    }

    fn judge(&mut self, step: &Step, redis: &Value, subject: &Value) -> Result<(), Difference> {
        if let Some(results) = self.queue.follow(step, redis, subject) {
            return results
                .iter()
                .try_for_each(|(step, redis, subject)| self.judge(step, redis, subject));
        }
        let replies = Replies { step, redis, subject, elapsed: self.started.elapsed() };
        let may_vary = !redis.is_error() && !subject.is_error();
        let are_picked_right = |picks: Picks| picks.agree(&replies, &mut self.redis);
        // In a malformed command any word may stand where a key belongs, and slots are checked first.
        let has_stray_key =
            redis.is_error() && subject.is_error() && subject.error().starts_with("CROSSSLOT");
        // Redis's table for LCS is larger than ours, so it gives up on shorter strings.
        let is_beyond_redis =
            redis.is_error() && redis.error().contains("transient memory for LCS");
        if redis == subject
            || is_beyond_redis
            || has_stray_key
            || may_vary && families::picks(step).is_some_and(are_picked_right)
            || may_vary && families::judge(step).is_some_and(|judge| judge(&replies))
        {
            return Ok(());
        }
        Err(Difference::new(step, redis, subject))
    }

    fn compare_databases(&mut self, layout: Layout) -> Result<(), Difference> {
        // A sequence that has been cut down may end inside a transaction.
        self.compare(&[step_on("DISCARD", b"")])?;
        (0..layout.databases()).try_for_each(|database| self.compare_contents(database))
    }

    fn compare_contents(&mut self, database: usize) -> Result<(), Difference> {
        self.compare(&[step_on("SELECT <key>", database.to_string().as_bytes())])?;
        let listing = step_on("KEYS <key>", b"*");
        let keys = self.redis.call(&listing.words);
        let ports = [&mut self.subject].into_iter().chain(&mut self.others);
        let listed = ports.flat_map(|port| port.call(&listing.words).items().to_vec()).collect();
        self.judge(&listing, &keys, &Value::Array(listed))?;

        for key in keys.items().iter().map(Value::bytes) {
            let kind = self.redis.call(&[b"TYPE", key]);
            let lines =
                ["TYPE <key>", "PEXPIRETIME <key>"].iter().chain(families::dump(kind.text()));
            self.compare(&lines.map(|line| step_on(line, key)).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn step_on(line: &str, key: &[u8]) -> Step {
    let fill = |word: Vec<u8>| if word == b"<key>" { key.to_vec() } else { word };
    Step::new(split_words(line).into_iter().map(fill).collect())
}

fn exchange(client: &mut Client, batch: &[Step]) -> io::Result<Vec<Value>> {
    match families::cursor_position(&batch[0]) {
        Some(position) => Ok(vec![scan(client, batch[0].words.clone(), position)?]),
        None => client.try_pipeline(&Vec::from_iter(batch.iter().map(Step::request))),
    }
}

/// Cursors and pages are each server's own, so follow them to the end and return all elements.
fn scan(client: &mut Client, mut words: Vec<Vec<u8>>, position: usize) -> io::Result<Value> {
    let mut elements = Vec::new();
    for _ in 0..MAX_SCAN_PAGES {
        let reply = client.try_call(&words)?;
        let Value::Array(parts) = &reply else { return Ok(reply) };
        let [Value::Bulk(cursor), Value::Array(page)] = &parts[..] else { return Ok(reply) };
        elements.extend_from_slice(page);
        if cursor == b"0" {
            return Ok(Value::Array(elements));
        }
        words[position].clone_from(cursor);
    }
    Ok(Value::Error(format!("the scan had not ended after {MAX_SCAN_PAGES} pages")))
}

/// The first point at which the servers disagreed.
pub(crate) struct Difference {
    /// The name of the command, which tells one difference from another.
    pub(crate) command: String,
    /// How many steps had been sent by then.
    pub(crate) played: usize,
    report: String,
}

impl Difference {
    fn new(step: &Step, redis: &Value, subject: &Value) -> Self {
        let mut shown = [redis, subject].map(Value::to_string);
        if shown[0] == shown[1] {
            shown = [redis, subject].map(|reply| format!("{reply:?}"));
        }
        let [redis, subject] = shown.map(|text| text.replace('\n', "\n         "));
        let report = format!(
            "at:      {step}\nRedis:   {redis:.MAX_SHOWN_CHARS$}\nsubject: {subject:.MAX_SHOWN_CHARS$}"
        );
        // Cutting a sequence down can join two transactions, which must not pass for the same fault.
        let command = if subject.contains("CROSSSLOT") { "CROSSSLOT".into() } else { step.name() };
        Self { command, played: 0, report }
    }

    /// Goes by the two events with which the servers part. The first message of each ends in its name.
    fn of_events(events: [Vec<String>; 2]) -> Self {
        let same = events[0].iter().zip(&events[1]).take_while(|(one, other)| one == other).count();
        let names = events.each_ref().map(|list| list.get(same)?.rsplit(' ').next());
        let [redis, subject] = events.each_ref().map(|list| list[same..].join("\n         "));
        let report = format!(
            "after {same} equal notifications of the last batch\n\
             Redis:   {redis:.MAX_SHOWN_CHARS$}\nsubject: {subject:.MAX_SHOWN_CHARS$}"
        );
        Self { command: format!("the events {names:?}"), played: 0, report }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.report)
    }
}
