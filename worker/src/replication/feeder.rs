//! The thread that feeds one replica from the shard's files.
//!
//! A full copy is the published checkpoint. The log after it is sent at the same time, and ahead of
//! it, so however long a copy takes, it holds back no more of the log than any other replica does.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use ruvio_shared::board::Stored;
use ruvio_shared::settings::MAX_REPLICAS;

use super::frame::{Frame, pack};
use super::handshake::{Handshake, Offer, Position, out_of_turn};
use super::primary::{Feed, Follower, Head};
use super::wire::{Vigil, Wire};
use crate::persistence::checkpoint_file::{BLOCK_BYTES, Reader};
use crate::persistence::wal::{Hold, Records, Tail};

const HEARTBEAT: Duration = Duration::from_millis(100);
/// A replica's loop acknowledges ten times a second, unless a long command holds it up.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// While nobody waits for the replica, records gather for so long and share their system calls.
const NAP: Duration = Duration::from_millis(1);

struct Feeder<'a> {
    feed: &'a Feed,
    seat: usize,
    wire: Wire,
    vigil: Vigil,
    tail: Tail,
    hold: Hold,
    /// Until its end has been sent. It has no reader if the shard has no checkpoint.
    image: Option<Option<Reader>>,
    next_heartbeat: Instant,
    is_known_awaited: bool,
}

/// Returns when the link has ended.
pub(super) fn serve(feed: &Feed, socket: TcpStream, peer: SocketAddr) {
    let mut seat = None;
    match Feeder::greet(feed, socket, peer, &mut seat) {
        Ok(mut feeder) => {
            let Err(error) = feeder.run();
            log::warn!("lost the replica at {peer}: {error}");
        }
        Err(error) => {
            feed.state().complaints.warn(format!("not feeding a replica at {}: {error}", peer.ip()))
        }
    }
    seat.map(|seat| feed.state().seats.remove(seat));
}

impl<'a> Feeder<'a> {
    /// Leaves the replica's seat in `taken`, even if it fails later.
    fn greet(
        feed: &'a Feed,
        socket: TcpStream,
        peer: SocketAddr,
        taken: &mut Option<usize>,
    ) -> io::Result<Self> {
        let tls = feed.state().tls.clone();
        let wire = Wire::accepted(socket, tls)?;
        let mut handshake = Handshake::begin(wire, &feed.settings, feed.files.shard())?;
        let request = handshake.hear_request()?;

        let address = SocketAddr::new(peer.ip(), request.port);
        let replica = Follower {
            name: request.name,
            address,
            sent: feed.state().head.written,
            stored: None,
            heard_at: Instant::now(),
        };
        *taken = feed.state().seat(replica, handshake.vigil.waker()?);
        let full = format!("the primary has {MAX_REPLICAS} replicas already");
        let seat = taken.ok_or_else(|| handshake.refuse(&full))?;

        let head = feed.state().head;
        let resumed = request.position.and_then(|position| resume(feed, position, head));
        let (lineage, resumes) = (feed.lineage.clone(), resumed.is_some());
        handshake.offer(Offer { lineage, last_sequence: head.written, resumes })?;
        let Handshake { mut wire, vigil, .. } = handshake;
        let ((hold, tail), image) = match resumed {
            Some(reading) => (reading, None),
            None => {
                let checkpoint = feed.state().head.checkpoint;
                let reading = read_after(feed, checkpoint.sequence)?;
                let opened =
                    (checkpoint.bytes > 0).then(|| Reader::open(&feed.files, checkpoint.sequence));
                let (reader, header) = opened.transpose().map_err(io::Error::other)?.unzip();
                let keys = pack(&header.map(|header| header.keys_by_database).unwrap_or_default());
                wire.send(Frame::Image { sequence: checkpoint.sequence, keys_by_database: &keys });
                (reading, Some(reader))
            }
        };
        let how = if resumes { "resumes" } else { "gets a full copy, and the log" };
        log::info!("the replica at {peer} {how} after record {}", tail.position());
        let mut state = feed.state();
        *if resumes { &mut state.starts.resumptions } else { &mut state.starts.copies } += 1;
        let next_heartbeat = Instant::now();
        Ok(Self {
            feed,
            seat,
            wire,
            vigil,
            tail,
            hold,
            image,
            next_heartbeat,
            is_known_awaited: false,
        })
    }

    fn run(&mut self) -> io::Result<std::convert::Infallible> {
        loop {
            let (head, before) = (self.feed.state().head, self.tail.position());
            self.wire.flush()?;
            if self.wire.is_flushed() {
                self.send_more(head)?;
                self.wire.flush()?;
            }
            self.hear_replica()?;
            let naps = self.tail.position() > before && !head.is_awaited;
            if let Some(time) = self.plan_sleep(naps) {
                self.vigil.sleep(time)?;
            }
        }
    }

    fn hear_replica(&mut self) -> io::Result<()> {
        while self.wire.has_frame()? {
            let (Frame::Ack { is_complete, written, durable }, _) = self.wire.take()? else {
                return Err(out_of_turn());
            };
            let (mut state, sent) = (self.feed.state(), self.tail.position());
            let stored = Stored { written: written.min(sent), durable: durable.min(sent) };
            let replica = &mut state.seats[self.seat].replica;
            (replica.stored, replica.heard_at) = (is_complete.then_some(stored), Instant::now());
            let is_awaited = state.head.is_awaited;
            drop(state);
            if is_awaited {
                self.feed.helpers.wake_loop();
            }
        }
        let seat = &self.feed.state().seats[self.seat];
        if seat.is_forsaken {
            return Err(io::Error::other("it has come back on another link"));
        } else if seat.replica.heard_at.elapsed() > MAX_SILENCE {
            return Err(io::Error::new(ErrorKind::TimedOut, "it has fallen silent"));
        }
        Ok(())
    }

    fn send_more(&mut self, head: Head) -> io::Result<()> {
        let send = |Records { first_sequence, count, time_ms, bytes }: Records| {
            self.wire.send(Frame::Records { first_sequence, count, time_ms, bytes })
        };
        // Four parts to the image's one, so that writes need not slow down for a copy to end.
        self.tail.read(head.written, 4 * BLOCK_BYTES, send).map_err(io::Error::other)?;
        self.hold.move_to(self.tail.position());
        // An open segment outlives its deletion, so a replica can lose its hold and still catch up.
        if self.hold.is_dropped() && self.tail.position() == head.written {
            self.hold = self.feed.retention.hold(head.written);
        }
        if let Some(reader) = &mut self.image {
            let block = reader.as_mut().map(Reader::next_block).transpose();
            match block.map_err(io::Error::other)?.flatten() {
                Some(edits) => self.wire.send(Frame::Block { edits }),
                None => {
                    self.wire.send(Frame::ImageEnd {});
                    self.image = None;
                }
            }
        }
        let now = Instant::now();
        if self.next_heartbeat <= now || head.is_awaited != self.is_known_awaited {
            (self.next_heartbeat, self.is_known_awaited) = (now + HEARTBEAT, head.is_awaited);
            let time_ms = if self.tail.position() == head.written { head.time_ms } else { 0 };
            self.wire.send(Frame::Heartbeat { time_ms, is_awaited: head.is_awaited });
        }
        Ok(())
    }

    /// How long to sleep at most, unless there is more to send right away.
    fn plan_sleep(&mut self, naps: bool) -> Option<Duration> {
        let mut state = self.feed.state();
        let is_behind = self.tail.position() < state.head.written;
        let seat = &mut state.seats[self.seat];
        seat.replica.sent = self.tail.position();
        seat.is_idle = self.wire.is_flushed() && !naps;
        match self.wire.is_flushed() {
            false => Some(HEARTBEAT),
            true if is_behind || self.image.is_some() => None,
            true if naps => Some(NAP),
            true => Some(self.next_heartbeat.saturating_duration_since(Instant::now())),
        }
    }
}

/// Reads on from `position`, if that is in this shard's past and its log still has what follows.
fn resume(feed: &Feed, position: Position, head: Head) -> Option<(Hold, Tail)> {
    let Position { origin, era, sequence } = position;
    let is_ours =
        origin == feed.lineage.origin && feed.lineage.includes(era, sequence, head.written);
    is_ours.then(|| read_after(feed, sequence).ok())?
}

fn read_after(feed: &Feed, sequence: u64) -> io::Result<(Hold, Tail)> {
    let hold = feed.retention.hold(sequence);
    Ok((hold, Tail::open(feed.files.clone(), sequence).map_err(io::Error::other)?))
}
