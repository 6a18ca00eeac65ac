//! Pub/Sub, on sockets apart from the command sockets.
//!
//! Invariant: a shard's open socket has exactly the subscriptions that are listed for that shard
//! and not refused. One that fails is dropped, and its successor asks for the whole list again.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use crate::args::owned_words;
use crate::dial::Dialer;
use crate::feeds::{Event, Feeds, Patience};
use crate::{Args, Client, Error, ErrorKind, Result, Value};

/// How many messages may pile up while subscriptions wait to be confirmed.
const MAX_PENDING_MESSAGES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub channel: Vec<u8>,
    /// For a [`KeyEvent`], the key.
    pub payload: Vec<u8>,
    /// The pattern that matched, for a subscription by pattern.
    pub pattern: Option<Vec<u8>>,
}

/// Why the server removed a key. Its `notify_keyspace_events` needs `E`, with `x` or `e`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyEvent {
    Expired,
    Evicted,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Channel,
    Pattern,
    ShardChannel,
}

impl Kind {
    /// The commands that subscribe and unsubscribe.
    fn commands(self) -> (&'static str, &'static str) {
        match self {
            Self::Channel => ("SUBSCRIBE", "UNSUBSCRIBE"),
            Self::Pattern => ("PSUBSCRIBE", "PUNSUBSCRIBE"),
            Self::ShardChannel => ("SSUBSCRIBE", "SUNSUBSCRIBE"),
        }
    }
}

/// A shard, and the name that is heard there.
type Subscription = (usize, Kind, Vec<u8>);

/// Receives messages. It is independent of the client that made it, and can go to another thread.
///
/// A subscription is in force when its method returns. After a socket drops, [`Self::receive`]
/// brings its subscriptions back; what was published meanwhile is lost.
pub struct Subscriber {
    dialer: Dialer,
    feeds: Feeds,
    subscriptions: BTreeSet<Subscription>,
    /// Those that the user had no right to when they were last renewed.
    refused: BTreeSet<Subscription>,
    /// Messages, and the refusals of renewals.
    pending: VecDeque<Result<Message>>,
    reconnects: u64,
}

impl Client {
    /// A subscriber with this handle's login and database. It opens sockets as it needs them.
    pub fn subscriber(&self) -> Subscriber {
        Subscriber {
            dialer: self.dialer.clone(),
            feeds: Feeds::default(),
            subscriptions: BTreeSet::new(),
            refused: BTreeSet::new(),
            pending: VecDeque::new(),
            reconnects: 0,
        }
    }
}

impl Subscriber {
    /// Subscribes to channels. Those of keyspace notifications are heard on every shard.
    pub fn subscribe(&mut self, channels: impl Args) -> Result<()> {
        self.add_all(Kind::Channel, &channels)
    }

    /// Subscribes to patterns. One that starts with `__key` or `__subkey` is heard on every shard.
    pub fn psubscribe(&mut self, patterns: impl Args) -> Result<()> {
        self.add_all(Kind::Pattern, &patterns)
    }

    /// Subscribes to the channels of `SPUBLISH`, each on the shard that owns it.
    pub fn ssubscribe(&mut self, channels: impl Args) -> Result<()> {
        self.add_all(Kind::ShardChannel, &channels)
    }

    pub fn unsubscribe(&mut self, channels: impl Args) {
        self.remove_all(Kind::Channel, &channels);
    }

    pub fn punsubscribe(&mut self, patterns: impl Args) {
        self.remove_all(Kind::Pattern, &patterns);
    }

    pub fn sunsubscribe(&mut self, channels: impl Args) {
        self.remove_all(Kind::ShardChannel, &channels);
    }

    /// Listens on every shard for keys of this database that expire or are evicted.
    pub fn listen(&mut self, event: KeyEvent) -> Result<()> {
        self.subscribe(self.channel_of(event))
    }

    /// [`Self::listen`], on one shard alone.
    pub fn listen_on(&mut self, shard: usize, event: KeyEvent) -> Result<()> {
        self.add(self.dialer.check_shard(shard)?, Kind::Channel, self.channel_of(event).as_bytes())
    }

    /// The next message, or `None` if none comes in time. `Duration::MAX` waits for ever.
    ///
    /// Reopening a socket can add the client's own timeouts to the wait. It is tried until it works,
    /// and an error is returned only if the server refuses the login or a subscription. The other
    /// subscriptions go on; a refused one is asked for again on the next socket, or by subscribing.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<Message>> {
        let mut patience = Patience::new(timeout);
        while self.pending.is_empty() {
            match self.feeds.next(&mut patience) {
                Event::Frame(_, frame) => self.pending.extend(message_in(frame)?.map(Ok)),
                Event::Reopen(shard) => {
                    let outcome = self.open(shard);
                    self.feeds.reopened(shard, outcome)?;
                }
                Event::Timeout => break,
            }
        }
        self.pending.pop_front().transpose()
    }

    /// Whether every subscription was in force when [`Self::receive`] last looked.
    pub fn is_connected(&self) -> bool {
        self.feeds.is_whole() && self.refused.is_empty()
    }

    /// How often a socket's subscriptions have come back. Each time, messages may have been missed.
    pub fn reconnects(&self) -> u64 {
        self.reconnects
    }

    fn channel_of(&self, event: KeyEvent) -> String {
        let name = match event {
            KeyEvent::Expired => "expired",
            KeyEvent::Evicted => "evicted",
        };
        format!("__keyevent@{}__:{name}", self.dialer.options.database)
    }

    /// Ordinary channels use shard 0, as `PUBLISH` does, so that its count includes them.
    fn shards_for(&self, kind: Kind, name: &[u8]) -> Result<Range<usize>> {
        if name.starts_with(b"__key") || name.starts_with(b"__subkey") {
            return self.dialer.check_coverage().map(|()| 0..self.dialer.shards());
        }
        let shard = if kind == Kind::ShardChannel { self.dialer.shard_of(name) } else { 0 };
        Ok(shard..shard + 1)
    }

    fn add_all(&mut self, kind: Kind, names: &impl Args) -> Result<()> {
        owned_words(names).iter().try_for_each(|name| {
            self.shards_for(kind, name)?.try_for_each(|shard| self.add(shard, kind, name))
        })
    }

    fn add(&mut self, shard: usize, kind: Kind, name: &[u8]) -> Result<()> {
        let mut attempt = || {
            self.open(shard)?;
            self.confirm(shard, kind.commands().0, name)
        };
        // The socket may have died unnoticed, and subscribing twice does no harm.
        match attempt() {
            Err(Error::Lost(_)) => attempt()?,
            outcome => outcome?,
        }
        let subscription = (shard, kind, name.to_vec());
        self.refused.remove(&subscription);
        self.subscriptions.insert(subscription);
        Ok(())
    }

    fn remove_all(&mut self, kind: Kind, names: &impl Args) {
        for name in owned_words(names) {
            for shard in 0..self.dialer.shards() {
                let subscription = (shard, kind, name.clone());
                let was_refused = self.refused.remove(&subscription);
                if self.subscriptions.remove(&subscription)
                    && !was_refused
                    && self.feeds.links.contains_key(&shard)
                    && self.confirm(shard, kind.commands().1, &name).is_err()
                {
                    self.feeds.lose(shard);
                }
            }
        }
    }

    /// Opens the shard's socket, unless it is open, with the subscriptions that it should have.
    fn open(&mut self, shard: usize) -> Result<()> {
        if self.feeds.links.contains_key(&shard) {
            return Ok(());
        }
        self.feeds.links.insert(shard, self.dialer.open(shard)?);
        let own = self.subscriptions.iter().filter(|(home, ..)| *home == shard);
        let own: Vec<_> = own.cloned().collect();
        for subscription in &own {
            self.renew(subscription).inspect_err(|_| self.feeds.lose(shard))?;
        }
        self.reconnects += u64::from(!own.is_empty());
        Ok(())
    }

    /// A lost right is no failure of the socket, which the other subscriptions need.
    fn renew(&mut self, subscription @ (shard, kind, name): &Subscription) -> Result<()> {
        self.refused.remove(subscription);
        match self.confirm(*shard, kind.commands().0, name) {
            Err(refusal) if refusal.kind() == Some(ErrorKind::NoPermission) => {
                self.refused.insert(subscription.clone());
                self.pending.push_back(Err(refusal));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Sends a command and waits for its answer, keeping the messages that come first.
    fn confirm(&mut self, shard: usize, command: &str, name: &[u8]) -> Result<()> {
        let link = self.feeds.links.get_mut(&shard).expect("the caller has opened the socket");
        let mut exchange = || {
            link.send_command((command, name))?;
            while self.pending.len() < MAX_PENDING_MESSAGES {
                match message_in(link.read()?) {
                    Ok(Some(message)) => self.pending.push_back(Ok(message)),
                    Err(error) if error.kind() == Some(ErrorKind::TooLarge) => {
                        return Ok(Some(error));
                    }
                    answer => return answer.map(|_| None),
                }
            }
            Ok(Some(Error::Usage("too many messages wait to be received".into())))
        };
        let error = match exchange() {
            Ok(None) => return Ok(()),
            // A refusal is the answer, and leaves the socket in step.
            Err(refusal @ Error::Server(_)) => return Err(refusal),
            Ok(Some(error)) | Err(error) => error,
        };
        self.feeds.lose(shard);
        Err(error)
    }
}

/// `None` for a frame that confirms a command.
fn message_in(frame: Value) -> Result<Option<Message>> {
    let mut parts: Vec<Value> = frame.parse()?;
    if !matches!(parts.first(), Some(Value::Bulk(kind)) if kind.ends_with(b"message")) {
        return Ok(None);
    }
    let pattern = (parts.len() == 4).then(|| parts.remove(1).parse()).transpose()?;
    let ((), channel, payload) = Value::Array(parts).parse()?;
    Ok(Some(Message { channel, payload, pattern }))
}
