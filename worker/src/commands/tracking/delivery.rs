//! The side of a client's own shard: words invalidations for it, or passes them on to the client
//! that it redirects to.

use ruvio_shared::board::Counter;
use ruvio_shared::resp::{Protocol, Reply};
use ruvio_shared::slot::ShardId;

use super::options::Mode;
use crate::codec::{Coded, Decoder, coded};
use crate::commands::mail::News;
use crate::commands::{Client, Shard};

coded! {
    /// Keys are an array in RESP. Where they are optional, none means all.
    enum Invalidation<'a> {
        /// The client has read these keys.
        1 => Read { keys: &'a [u8] },
        /// These keys start with one of its prefixes.
        2 => Prefix { keys: &'a [u8] },
        3 => Everything {},
        /// Another client will redirect to this one.
        4 => Redirection { from: u64 },
        5 => Redirected { from: u64, keys: Option<&'a [u8]> },
        /// The client that this one redirects to has gone.
        6 => Broken { target: u64 },
    }
}

impl Invalidation<'_> {
    fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    /// The client that must be told if the receiver has gone.
    fn sender(&self) -> Option<u64> {
        match *self {
            Self::Redirection { from } | Self::Redirected { from, .. } => Some(from),
            _ => None,
        }
    }
}

impl Shard {
    /// Appends to `out` what `client` is to get of `invalidations`.
    pub(crate) fn word_invalidations(
        &mut self,
        client: &mut Client,
        invalidations: &[u8],
        out: &mut Vec<u8>,
    ) {
        let (mode, mut reply) =
            (client.tracker.as_ref().map(|tracker| tracker.mode), Reply::new(out, client.protocol));
        for invalidation in decode_all(invalidations) {
            if client.closing {
                self.return_to_sender(client.id, &invalidation);
                continue;
            }
            // The client may have changed its mode while an invalidation was on its way.
            match (invalidation, mode) {
                (Invalidation::Read { keys }, Some(Mode::Default | Mode::OptIn | Mode::OptOut))
                | (Invalidation::Prefix { keys }, Some(Mode::Broadcast)) => {
                    self.outdate(client, Some(keys), &mut reply);
                }
                (Invalidation::Everything {}, _) => self.outdate(client, None, &mut reply),
                (Invalidation::Redirected { keys, .. }, _) if client.only_listens() => {
                    reply.array(3);
                    reply.bulk("message");
                    write_keys(reply.field("__redis__:invalidate"), keys);
                }
                (Invalidation::Redirected { keys, .. }, _) => push_keys(&mut reply, keys),
                (Invalidation::Redirection { from }, _) => {
                    let (shards, home) = (&mut client.redirecting_shards, self.home_of(from));
                    shards.extend((!shards.contains(&home)).then_some(home));
                }
                (Invalidation::Broken { target }, _) => report_broken(client, target, &mut reply),
                _ => {}
            }
        }
    }

    fn outdate(&mut self, client: &mut Client, keys: Option<&[u8]>, reply: &mut Reply) {
        let Some(tracker) = &client.tracker else { return };
        match tracker.redirect {
            None => push_keys(reply, keys),
            Some(target) if tracker.is_broken => report_broken(client, target, reply),
            Some(target) => {
                self.relay_invalidation(target, Invalidation::Redirected { from: client.id, keys })
            }
        }
    }

    /// Takes an invalidation to a client of any shard.
    pub(super) fn relay_invalidation(&mut self, client: u64, invalidation: Invalidation) {
        let home = self.home_of(client);
        if home != self.start.shard {
            self.tell(Some(home), News::Invalidation { client, bytes: &invalidation.into_bytes() });
        } else if self.mail.connected.contains(&client) {
            self.mail.invalidate(client, invalidation);
        } else {
            self.return_to_sender(client, &invalidation);
        }
    }

    pub(in crate::commands) fn hear_invalidation(&mut self, client: u64, bytes: &[u8]) {
        decode_all(bytes).for_each(|invalidation| self.relay_invalidation(client, invalidation));
    }

    fn return_to_sender(&mut self, target: u64, invalidation: &Invalidation) {
        if let Some(sender) = invalidation.sender() {
            self.relay_invalidation(sender, Invalidation::Broken { target });
        }
    }

    /// The shard that has given out the id `client`, or would.
    pub(crate) fn home_of(&self, client: u64) -> ShardId {
        (client.wrapping_sub(1) % u64::from(self.settings().shards)) as ShardId
    }

    /// Of another shard's client, the board tells only whether it has ever connected.
    pub(super) fn may_be_connected(&self, client: u64) -> bool {
        let home = self.home_of(client);
        if home == self.start.shard {
            return self.mail.connected.contains(&client);
        }
        client.wrapping_sub(1) / u64::from(self.settings().shards)
            < self.board.row(home).get(Counter::ClientIds)
    }
}

fn decode_all(bytes: &[u8]) -> impl Iterator<Item = Invalidation<'_>> {
    let mut unread = Decoder(bytes);
    std::iter::from_fn(move || {
        (!unread.is_empty())
            .then(|| Invalidation::decode(&mut unread).expect("it comes from the same build"))
    })
}

fn report_broken(client: &mut Client, target: u64, reply: &mut Reply) {
    if let Some(tracker) = client.tracker.as_mut().filter(|it| it.redirect == Some(target)) {
        tracker.is_broken = true;
        if reply.protocol() == Protocol::Resp3 {
            reply.push(2);
            reply.field("tracking-redir-broken").integer(target.cast_signed());
        }
    }
}

/// RESP2 has no pushes, so there nothing is sent.
fn push_keys(reply: &mut Reply, keys: Option<&[u8]>) {
    if reply.protocol() == Protocol::Resp3 {
        reply.push(2);
        write_keys(reply.field("invalidate"), keys);
    }
}

fn write_keys(reply: &mut Reply, keys: Option<&[u8]>) {
    match keys {
        Some(keys) => reply.raw(keys),
        None => reply.null(),
    }
}
