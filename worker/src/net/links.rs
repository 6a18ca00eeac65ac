//! Moves frames between this worker and the others, and copes with their deaths.

use std::io;
use std::os::fd::OwnedFd;

use mio::Interest;
use mio::event::Event;
use mio::net::UnixStream;
use ruvio_shared::link::{Header, Kind, read_frame};
use ruvio_shared::slot::ShardId;

use super::endpoints::{StandIn, Transport};
use super::socket::Socket;
use super::{Source, Worker};
use crate::buffer::Buffer;
use crate::commands::Client;
use crate::session::{Outbox, REPLY_WINDOW_BYTES, Session};

pub(super) struct Link {
    socket: Socket<UnixStream>,
    inbox: Buffer,
    /// A Unix socket signals room after every read at its far end, so we ask only when it is full.
    wants_room: bool,
    /// The other worker is shutting down and will send no more requests.
    pub(super) said_farewell: bool,
}

impl Link {
    fn send(&mut self, frames: &mut Buffer) {
        if self.socket.writable && !frames.is_empty() && self.socket.send(frames).is_err() {
            // Reading to the end collects the peer's last replies, and then drops the link.
            (self.socket.drains, self.socket.readable) = (true, true);
        }
    }
}

impl Worker {
    pub(super) fn open_link(&mut self, peer: ShardId, descriptor: OwnedFd) -> io::Result<()> {
        // The last replies of the peer's previous worker may still be unread.
        while self.links[usize::from(peer)].is_some() && self.read_link(peer) {}
        self.lose_link(peer);

        let mut stream = UnixStream::from(descriptor);
        self.poll.registry().register(
            &mut stream,
            Source::Link(peer).token(),
            Interest::READABLE,
        )?;
        let link = Link {
            socket: Socket::new(stream),
            inbox: Buffer::default(),
            wants_room: false,
            said_farewell: false,
        };
        self.links[usize::from(peer)] = Some(link);
        self.outboxes[usize::from(peer)].push(Header::new(Kind::Hello, 0), &[]);
        Ok(())
    }

    pub(super) fn note_link_event(&mut self, peer: ShardId, event: &Event) {
        if let Some(link) = &mut self.links[usize::from(peer)] {
            link.socket.note(event);
        }
    }

    pub(super) fn read_links(&mut self) {
        for peer in 0..self.links.len() {
            if self.links[peer].as_ref().is_some_and(|link| link.socket.readable) {
                self.read_link(peer as ShardId);
            }
        }
    }

    /// Sends what the outboxes hold, and says whether a link has more work right away.
    pub(super) fn flush_links(&mut self) -> io::Result<bool> {
        self.rush_news();
        self.post_news();
        let mut has_work = false;
        for ((peer, link), outbox) in (0..).zip(&mut self.links).zip(&mut self.outboxes) {
            let (Some(link), frames) = (link, outbox.frames()) else { continue };
            link.send(frames);
            let Link { socket, wants_room, .. } = link;
            if std::mem::replace(wants_room, !socket.writable) != *wants_room {
                let interest = if *wants_room {
                    Interest::READABLE | Interest::WRITABLE
                } else {
                    Interest::READABLE
                };
                self.poll.registry().reregister(
                    &mut socket.stream,
                    Source::Link(peer).token(),
                    interest,
                )?;
            }
            has_work |= socket.readable || socket.writable && !frames.is_empty();
        }
        Ok(has_work)
    }

    /// Sends urgent news at once, so that it is there before a client can act on our reply.
    #[inline]
    pub(super) fn rush_news(&mut self) {
        if self.shard.mail.urgent.is_empty() {
            return;
        }
        let news = std::mem::take(&mut self.shard.mail.urgent);
        for (link, outbox) in self.links.iter_mut().zip(&mut self.outboxes) {
            if let Some(link) = link.as_mut().filter(|_| outbox.takes_requests()) {
                outbox.push(Header::new(Kind::News, 0), &news);
                link.send(outbox.frames());
            }
        }
    }

    fn post_news(&mut self) {
        while self.shard.has_news_to_send()
            && let Some(bulletin) = self.shard.mail.bulletins.pop_front()
        {
            for (peer, outbox) in (0..).zip(&mut self.outboxes) {
                if outbox.takes_requests() && bulletin.to.include(peer, &self.shard.board) {
                    outbox.push(Header::new(Kind::News, 0), &bulletin.bytes);
                }
            }
        }
    }

    /// Reads once from a link and acts on its frames. False if nothing came.
    fn read_link(&mut self, peer: ShardId) -> bool {
        let Some(mut link) = self.links[usize::from(peer)].take() else { return false };
        let received = link.socket.receive(&mut link.inbox);
        let mut unread = link.inbox.unread();
        while let Some((header, payload)) = read_frame(&mut unread) {
            link.said_farewell |= header.kind == Kind::Farewell;
            self.take_frame(peer, header, payload);
        }
        link.inbox.consume(link.inbox.len() - unread.len());
        let is_dead = received.is_err() || link.socket.at_end;
        self.links[usize::from(peer)] = Some(link);
        if is_dead {
            self.lose_link(peer);
        }
        received.is_ok_and(|len| len > 0)
    }

    fn take_frame(&mut self, peer: ShardId, header: Header, payload: &[u8]) {
        if header.kind == Kind::Hello {
            self.outboxes[usize::from(peer)].is_up = true;
            self.shard.repeat_census();
            return self.endpoints.wake_where(|session, _| {
                session.renew_prefixes(peer, &mut self.outboxes[usize::from(peer)]);
                session.welcome(peer)
            });
        } else if header.kind == Kind::News {
            return self.shard.hear(payload);
        } else if header.kind == Kind::Introduction {
            return self.add_stand_in(peer, header.client, payload);
        }
        // Replies can cross the news that their client has gone.
        let Some(endpoint) = self.endpoints.wake_client(header.client) else { return };
        match (header.kind, &mut endpoint.transport) {
            (Kind::Requests, Transport::Link(_)) => {
                endpoint.session.take_requests(header.traits, payload)
            }
            (Kind::User, Transport::Link(_)) => endpoint.session.take_user(payload, &self.shard),
            (Kind::Prefixes, Transport::Link(_)) => {
                endpoint.session.take_prefixes(payload, &mut self.shard)
            }
            (Kind::Replies, Transport::Socket(_)) => endpoint.session.take_replies(peer, payload),
            (Kind::Credit, Transport::Link(stand_in)) => {
                stand_in.credit +=
                    isize::from_ne_bytes(payload.try_into().expect("a credit is one number"));
            }
            (Kind::HangUp | Kind::Close, Transport::Link(stand_in)) => {
                stand_in.is_orphan |= header.kind == Kind::Close;
                endpoint.session.hang_up(&mut self.shard, &mut self.outboxes);
            }
            (kind, _) => unreachable!("a {kind:?} frame came for the wrong side of a session"),
        }
    }

    fn add_stand_in(&mut self, origin: ShardId, id: u64, address: &[u8]) {
        let remote_address = str::from_utf8(address).ok().and_then(|text| text.parse().ok());
        let client = Client { id, remote_address, ..Client::default() };
        let stand_in = StandIn { origin, credit: REPLY_WINDOW_BYTES as isize, is_orphan: false };
        self.endpoints.insert(Session::stand_in(client), Transport::Link(stand_in));
    }

    fn lose_link(&mut self, peer: ShardId) {
        if self.links[usize::from(peer)].take().is_none() {
            return;
        }
        self.outboxes[usize::from(peer)] = Outbox::default();
        self.shard.audience.mourn(peer);
        self.endpoints.wake_where(|session, transport| match transport {
            Transport::Socket(_) => session.mourn(peer, &self.shard),
            Transport::Link(stand_in) => {
                if stand_in.origin == peer {
                    stand_in.is_orphan = true;
                    session.hang_up(&mut self.shard, &mut self.outboxes);
                }
                stand_in.is_orphan
            }
        });
    }
}
