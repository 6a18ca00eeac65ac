//! Reads the change streams of all shards.
//!
//! Invariant: the position covers exactly the records that have been handed over. A record that a
//! dropped socket cuts short is thrown away, and read again from the position.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::dial::Dialer;
use crate::feeds::{Event, Feeds, Patience};
use crate::{Client, Error, Result, Value};

/// What a [`ChangeReader`] reads. The default is every change from now on, without values.
#[derive(Clone, Debug, Default)]
pub struct ChangeOptions {
    /// A shard that it does not name is read from now on.
    pub after: Position,
    /// A glob for keys.
    pub pattern: Option<Vec<u8>>,
    /// Such as `put` and `del`. All if empty.
    pub kinds: Vec<String>,
    pub values: bool,
}

/// How far each shard has been read. Store it as text, such as `0:17,1:4`, and parse it to resume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position(BTreeMap<usize, u64>);

/// All that one command, transaction or script changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Hot keys count as one shard after the last.
    pub shard: usize,
    pub sequence: u64,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub database: u16,
    /// `put`, `del`, `hash`, `expire`, `flush` and so on.
    pub kind: String,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

/// Hands over each record once, whole and in its shard's order, across dropped sockets and restarts.
pub struct ChangeReader {
    dialer: Dialer,
    options: ChangeOptions,
    feeds: Feeds,
    /// By shard, the record whose end has not been seen.
    unfinished: BTreeMap<usize, Record>,
}

impl Client {
    /// Subscribes to the changes of every shard and database, on sockets of their own.
    pub fn changes(&self, options: ChangeOptions) -> Result<ChangeReader> {
        self.dialer.check_coverage()?;
        let (dialer, shards) = (self.dialer.clone(), self.shards());
        let mut reader =
            ChangeReader { dialer, options, feeds: Feeds::default(), unfinished: BTreeMap::new() };
        (0..shards).try_for_each(|shard| reader.open(shard))?;
        // Asking for the stream of hot keys is the one way to learn of it that needs no more rights.
        match (shards > 1).then(|| reader.open(shards)) {
            Some(Err(Error::Server(error))) if error.message().contains("cursor is of shard") => {}
            outcome => outcome.unwrap_or(Ok(()))?,
        }
        match reader.position().0.keys().find(|shard| !reader.feeds.links.contains_key(shard)) {
            Some(&shard) => Err(Error::Resync { shard, reason: "there is no such shard".into() }),
            None => Ok(reader),
        }
    }
}

impl ChangeReader {
    /// The next record, or `None` if none comes in time. It reconnects as a
    /// [`Subscriber`](crate::Subscriber) does. After [`Error::Resync`], make a new reader.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<Record>> {
        let mut patience = Patience::new(timeout);
        loop {
            match self.feeds.next(&mut patience) {
                Event::Frame(shard, frame) => {
                    // Reading on past a frame that we could not use would skip a change.
                    let record =
                        self.absorb(shard, frame).inspect_err(|_| self.feeds.lose(shard))?;
                    if record.is_some() {
                        return Ok(record);
                    }
                }
                Event::Reopen(shard) => {
                    let outcome = self.open(shard);
                    self.feeds.reopened(shard, outcome)?;
                }
                Event::Timeout => return Ok(None),
            }
        }
    }

    /// Where to resume so as to get just the records that [`Self::receive`] has not returned.
    pub fn position(&self) -> &Position {
        &self.options.after
    }

    fn open(&mut self, shard: usize) -> Result<()> {
        self.unfinished.remove(&shard);
        let ChangeOptions { after, pattern, kinds, values } = &self.options;
        let from = match after.0.get(&shard) {
            Some(sequence) => format!("{shard}:{sequence}"),
            None if shard < self.dialer.shards() => "NOW".into(),
            None => format!("{shard}:NOW"),
        };
        let pattern = pattern.as_ref().map(|pattern| ("MATCH", pattern));
        let kinds = (!kinds.is_empty()).then(|| ("TYPES", kinds.join(",")));
        let values = values.then_some("VALUES");
        let mut link = self.dialer.open(shard % self.dialer.shards())?;
        match link.ask(("CHANGES", "SUBSCRIBE", "FROM", from, pattern, kinds, values))? {
            resync @ Value::Array(_) => drop(self.absorb(shard, resync)?),
            cursor => self.advance(shard, sequence_of(cursor)?),
        }
        self.feeds.links.insert(shard, link);
        Ok(())
    }

    /// Takes in a frame, and returns the record that it proves whole, if any.
    fn absorb(&mut self, shard: usize, frame: Value) -> Result<Option<Record>> {
        if !matches!(&frame, Value::Array(parts) if parts.len() > 2) {
            let (name, detail): (String, Value) = frame.parse()?;
            if name != "cursor" {
                return Err(Error::Resync { shard, reason: detail.parse()? });
            }
            self.advance(shard, sequence_of(detail)?);
            return Ok(self.unfinished.remove(&shard));
        }
        let ((), cursor, database, kind, key, value) = frame.parse()?;
        let sequence = sequence_of(cursor)?;
        let begin = || Record { shard, sequence, changes: Vec::new() };
        let record = self.unfinished.entry(shard).or_insert_with(begin);
        let whole = (record.sequence != sequence).then(|| std::mem::replace(record, begin()));
        record.changes.push(Change { database, kind, key, value });
        Ok(whole.inspect(|whole| self.advance(shard, whole.sequence)))
    }

    fn advance(&mut self, shard: usize, sequence: u64) {
        self.options.after.0.insert(shard, sequence);
    }
}

fn parse_cursor(text: &str) -> Option<(usize, u64)> {
    let (shard, sequence) = text.split_once(':')?;
    Some((shard.parse().ok()?, sequence.parse().ok()?))
}

fn sequence_of(cursor: Value) -> Result<u64> {
    let cursor = parse_cursor(&cursor.parse::<String>()?);
    Ok(cursor.ok_or(Error::Protocol("a cursor cannot be read"))?.1)
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cursors = self.0.iter().map(|(shard, sequence)| format!("{shard}:{sequence}"));
        formatter.write_str(&cursors.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let cursors = text.split_terminator(',').map(parse_cursor).collect::<Option<_>>();
        cursors.map(Self).ok_or_else(|| Error::Options(format!("{text:?} is not a position")))
    }
}
