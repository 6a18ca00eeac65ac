//! Turns a subscription into a stream of Server-Sent Events.
//!
//! Invariant: a stream begins once its subscriptions are in force, and ends soon after its session
//! does, or after its browser has gone or stopped reading.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::channel::{Channel, Sender};
use hyper::body::Bytes as Chunk;
use ruvio_client::{Error, KeyEvent, Subscriber};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::bytes::{Bytes, to_text};
use crate::http::{self, Refusal, Response};
use crate::server::Account;

const EVENT_STREAM: &str = "text/event-stream";
/// A comment, which a browser skips.
const NOTHING: &str = ":\n\n";
const MAX_UNREAD_EVENTS: usize = 16;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a quiet stream looks whether anybody still wants it.
const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Interest {
    channels: Vec<Bytes>,
    patterns: Vec<Bytes>,
    event: Option<KeyEvent>,
    database: u16,
    shard: Option<usize>,
}

/// A browser does not show a script the body of a failed stream, so a refusal is an event too.
pub(crate) fn refuse(refusal: &Refusal) -> Response {
    http::whole(EVENT_STREAM, failure(refusal))
}

pub(crate) fn subscribe(account: &Account, query: &str) -> Result<Subscriber, Refusal> {
    let interest = Interest::parse(query)?;
    let client = account.borrow(interest.database)?;
    let mut subscriber = client.subscriber();
    account.give_back(client);
    interest.apply(&mut subscriber).map_err(|error| account.note(error))?;
    Ok(subscriber)
}

pub(crate) fn stream(
    account: Arc<Account>,
    subscriber: Subscriber,
    seat: OwnedSemaphorePermit,
) -> Response {
    let (mut sender, body) = Channel::new(MAX_UNREAD_EVENTS);
    spawn_blocking(move || {
        if let Err(refusal) = relay(&account, subscriber, &mut sender) {
            send(&mut sender, failure(&refusal));
        }
        drop(seat);
    });
    http::streamed(EVENT_STREAM, body)
}

fn relay(
    account: &Account,
    mut subscriber: Subscriber,
    sender: &mut Sender<Chunk>,
) -> Result<(), Refusal> {
    // Some browsers report a stream as open only once it has a first byte.
    let mut event = NOTHING.to_owned();
    while send(sender, event) {
        event = match subscriber.receive(HEARTBEAT) {
            _ if !account.is_open() => return Err(Refusal::signed_out()),
            Ok(Some(message)) => {
                let (channel, payload) = (to_text(&message.channel), to_text(&message.payload));
                format!("data: {}\n\n", json!({ "channel": channel, "payload": payload }))
            }
            Ok(None) => NOTHING.to_owned(),
            Err(error) => return Err(account.note(error)),
        };
    }
    Ok(())
}

/// Whether the browser is still reading.
fn send(sender: &mut Sender<Chunk>, event: String) -> bool {
    let sent = Handle::current().block_on(timeout(SEND_TIMEOUT, sender.send_data(event.into())));
    matches!(sent, Ok(Ok(())))
}

fn failure(refusal: &Refusal) -> String {
    format!("event: failure\ndata: {}\n\n", refusal.to_json())
}

impl Interest {
    fn parse(query: &str) -> Result<Self, Refusal> {
        let mut interest = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let bytes = || Bytes::try_from(value.to_string()).map_err(Refusal::bad_request);
            let no_number = |_| Refusal::bad_request(format_args!("the {name} is not a number"));
            match (&*name, &*value) {
                ("channel" | "pattern" | "shard", "") => {}
                ("channel", _) => interest.channels.push(bytes()?),
                ("pattern", _) => interest.patterns.push(bytes()?),
                ("event", "expired") => interest.event = Some(KeyEvent::Expired),
                ("event", "evicted") => interest.event = Some(KeyEvent::Evicted),
                ("event", _) => return Err(Refusal::bad_request("an event is expired or evicted")),
                ("database", _) => interest.database = value.parse().map_err(no_number)?,
                ("shard", _) => interest.shard = Some(value.parse().map_err(no_number)?),
                _ => return Err(Refusal::bad_request(format_args!("{name} is not known"))),
            }
        }
        if interest.channels.is_empty() && interest.patterns.is_empty() && interest.event.is_none()
        {
            return Err(Refusal::bad_request("name a channel, a pattern or an event"));
        }
        Ok(interest)
    }

    fn apply(&self, subscriber: &mut Subscriber) -> Result<(), Error> {
        subscriber.subscribe(&self.channels)?;
        subscriber.psubscribe(&self.patterns)?;
        match (self.event, self.shard) {
            (Some(event), Some(shard)) => subscriber.listen_on(shard, event),
            (Some(event), None) => subscriber.listen(event),
            (None, _) => Ok(()),
        }
    }
}
