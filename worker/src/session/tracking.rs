//! What client-side caching asks of a session.
//!
//! Every shard must know the prefixes of a client in BCAST mode. Its stand-ins hold them, so they
//! go when the client does, and are sent again to a worker that has restarted.

use ruvio_shared::link::{Header, Kind};
use ruvio_shared::slot::ShardId;

use super::lanes::{Content, Source, write_framed, write_unasked};
use super::{Outbox, Request, Session, Turn};
use crate::codec::{Coded, Decoder, Encode, coded};
use crate::commands::{Invalidation, Modes, Shard};

coded! {
    /// The payload of a `Prefixes` frame.
    enum Interest<'a> {
        /// An awaited one is answered. A late one has missed changes.
        1 => Prefixes { is_awaited: bool, is_late: bool, list: &'a [u8] },
    }
}

impl Session {
    /// Follows a request that was served. Its reply, if that is ready, starts at `reply_start`.
    #[inline(always)]
    pub(super) fn follow_up(&mut self, request: &Request, reply_start: usize, turn: &mut Turn) {
        let modes = self.client.modes;
        if !modes.intersects(Modes::CACHING | Modes::NEW_PREFIXES | Modes::NEW_USER) {
            return;
        }
        if modes.contains(Modes::NEW_USER) {
            self.share_user(turn.outboxes);
        }
        // As in Redis, CLIENT CACHING covers a whole transaction, and CLIENT does not use it up.
        let is_client = request.command.is_some_and(|command| command.name.starts_with("client|"));
        if modes.contains(Modes::CACHING) && !is_client && !modes.contains(Modes::QUEUING) {
            self.client.set_caching(false);
        }
        if modes.contains(Modes::NEW_PREFIXES) {
            self.share_prefixes(reply_start, turn);
        }
    }

    /// Holds the reply back until every shard has the prefixes, so that no later write is missed.
    /// A reply that is in the output already shows that no other is awaited.
    #[cold]
    fn share_prefixes(&mut self, reply_start: usize, turn: &mut Turn) {
        self.client.modes.remove(Modes::NEW_PREFIXES);
        let is_awaited = self.client.has_prefixes() && self.output.len() > reply_start;
        for (shard, outbox) in (0..).zip(&mut *turn.outboxes).filter(|(_, outbox)| outbox.is_up) {
            self.send_prefixes(shard, outbox, is_awaited, false);
            if is_awaited {
                self.lanes.expect(Source::Shard(shard), 0);
                self.lanes.mute_last();
            }
        }
        if is_awaited && self.awaits_replies() {
            let (here, reply) = (turn.shard.start.shard, self.output.split_off(reply_start));
            write_framed(self.lanes.lane(here).replies.tail(), |out| out.extend(reply));
            self.lanes.expect(Source::Shard(here), 0);
        }
    }

    /// Tells a worker that has just started of the client's prefixes.
    pub(crate) fn renew_prefixes(&mut self, shard: ShardId, outbox: &mut Outbox) {
        if self.client.has_prefixes() {
            self.send_prefixes(shard, outbox, false, true);
        }
    }

    fn send_prefixes(&mut self, to: ShardId, outbox: &mut Outbox, is_awaited: bool, is_late: bool) {
        let (mut list, mut payload) = (Vec::new(), Vec::new());
        self.client.prefixes().for_each(|prefix| _ = list.bytes(prefix));
        Interest::Prefixes { is_awaited, is_late, list: &list }.encode(&mut payload);
        self.ensure_stand_in(to, outbox);
        outbox.push(Header::new(Kind::Prefixes, self.client.id), &payload);
    }

    /// Takes the payload of a `Prefixes` frame, as a stand-in.
    pub(crate) fn take_prefixes(&mut self, payload: &[u8], shard: &mut Shard) {
        let Interest::Prefixes { is_awaited, is_late, list } =
            Interest::decode(&mut Decoder(payload)).expect("it comes from the same build");
        let mut list = Decoder(list);
        shard.set_prefixes(self.client.id, std::iter::from_fn(|| list.bytes().ok()));
        if is_late {
            shard.mail.invalidate(self.client.id, Invalidation::Everything {});
        }
        if is_awaited {
            write_framed(self.output.tail(), |out| out.extend(b"+OK\r\n"));
        }
    }

    /// Invalidates what `dead` can no longer vouch for, behind the last of its replies. Says whether
    /// there was anything.
    pub(super) fn mourn_tracking(&mut self, dead: ShardId, shard: &Shard) -> bool {
        let (client, mut bytes) = (&mut self.client, Vec::new());
        if let Some(tracker) = &client.tracker {
            if let Some(target) = tracker.redirect.filter(|&id| shard.home_of(id) == dead) {
                Invalidation::Broken { target }.encode(&mut bytes);
            } else if self.lanes.used().any(|(shard, lane)| shard == dead && lane.is_introduced) {
                Invalidation::Everything {}.encode(&mut bytes);
            }
        }
        if let Some(place) = client.redirecting_shards.iter().position(|&shard| shard == dead) {
            client.redirecting_shards.swap_remove(place);
            Invalidation::Redirected { from: client.id, keys: None }.encode(&mut bytes);
        }
        if !bytes.is_empty() {
            write_unasked(self.lanes.lane(dead).replies.tail(), Content::Invalidations, &bytes);
        }
        !bytes.is_empty()
    }

    /// Words the invalidations that have no reply ahead of them any more.
    pub(super) fn pass_invalidations(&mut self, invalidations: &[u8], shard: &mut Shard) {
        if !invalidations.is_empty() {
            shard.word_invalidations(&mut self.client, invalidations, self.output.tail());
        }
    }
}
