//! Puts the replies of several shards back in the order of their requests.
//!
//! Each shard answers in order, into a lane of its own where every reply stands behind its length.
//! A queue says whose turn is next. This shard has a lane too, for replies that must wait. A push
//! travels in its shard's lane and needs no turn, so it never overtakes a reply that it outdates.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use ruvio_shared::slot::ShardId;

use super::merge::merge;
use crate::buffer::Buffer;
use crate::commands::Merge;

const LENGTH_BYTES: usize = size_of::<usize>();
/// The top bits of a frame's length say what it holds.
const CONTENT_SHIFT: u32 = usize::BITS - 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Reply,
    Pushes,
    Invalidations,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Shard(ShardId),
    /// Every shard whose number is a multiple of `stride`. Each has a lane.
    Each {
        merge: Merge,
        stride: u16,
    },
}

impl Source {
    fn includes(self, shard: ShardId) -> bool {
        match self {
            Self::Shard(only) => shard == only,
            Self::Each { stride, .. } => shard.is_multiple_of(stride),
        }
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    /// Where each awaited reply comes from, how long its request was, and whether it is wanted.
    queue: VecDeque<(Source, u32, bool)>,
    request_bytes: usize,
    /// By shard, once it has been used.
    lanes: Vec<Option<Lane>>,
    pub(super) has_passed_pushes: bool,
    /// Those that have left their lanes, for the session to word.
    pub(super) invalidations: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Lane {
    pub(super) replies: Buffer,
    /// Bytes taken from the lane that its shard has not been credited with.
    pub(super) credit_owed: usize,
    /// Whether its shard's present worker has been told of the client.
    pub(super) is_introduced: bool,
}

/// Appends whatever `write` writes to `out` behind its length.
#[inline]
pub(super) fn write_framed<R>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
    let start = out.len();
    out.extend_from_slice(&[0; LENGTH_BYTES]);
    let result = write(out);
    let len = out.len() - start - LENGTH_BYTES;
    out[start..][..LENGTH_BYTES].copy_from_slice(&len.to_ne_bytes());
    result
}

/// Appends a frame that answers no request, unless it would be empty.
pub(super) fn write_unasked(out: &mut Vec<u8>, content: Content, bytes: &[u8]) {
    if !bytes.is_empty() {
        out.extend_from_slice(&(bytes.len() | (content as usize) << CONTENT_SHIFT).to_ne_bytes());
        out.extend_from_slice(bytes);
    }
}

#[inline]
pub(super) fn frames(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], Content)> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let frame;
        let len = usize::from_ne_bytes(*length);
        (frame, bytes) = rest.split_at(len & ((1 << CONTENT_SHIFT) - 1));
        let content = match len >> CONTENT_SHIFT {
            0 => Content::Reply,
            1 => Content::Pushes,
            _ => Content::Invalidations,
        };
        Some((frame, content))
    })
}

/// How many replies there are in `bytes`.
fn count_framed(bytes: &[u8]) -> usize {
    frames(bytes).filter(|(_, content)| *content == Content::Reply).count()
}

impl Lane {
    #[inline]
    fn first(&self) -> Option<&[u8]> {
        Some(frames(self.replies.unread()).next()?.0)
    }

    #[inline]
    fn pop(&mut self) {
        let len = LENGTH_BYTES + self.first().expect("only a reply that was read is popped").len();
        self.replies.consume(len);
        self.credit_owed += len;
    }

    /// Moves on what is at the front and is no reply, and says whether there was any.
    #[inline]
    fn pass_pushes(&mut self, output: &mut Buffer, invalidations: &mut Vec<u8>) -> bool {
        let mut has_any = false;
        loop {
            let first = frames(self.replies.unread()).next();
            match first {
                Some((bytes, Content::Pushes)) => output.tail().extend_from_slice(bytes),
                Some((bytes, Content::Invalidations)) => invalidations.extend_from_slice(bytes),
                Some((_, Content::Reply)) | None => return has_any,
            }
            self.pop();
            has_any = true;
        }
    }
}

impl Lanes {
    /// How many replies are awaited.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The size of the requests that are out on other shards.
    #[inline]
    pub(super) fn request_bytes(&self) -> usize {
        self.request_bytes
    }

    #[inline]
    pub(super) fn expect(&mut self, source: Source, request_bytes: usize) {
        self.queue.push_back((source, request_bytes as u32, true));
        self.request_bytes += request_bytes;
    }

    #[inline]
    pub(super) fn lane(&mut self, shard: ShardId) -> &mut Lane {
        if self.lanes.len() <= shard.into() {
            self.lanes.resize_with(usize::from(shard) + 1, || None);
        }
        self.lanes[usize::from(shard)].get_or_insert_default()
    }

    /// Has the reply that was last expected dropped when it comes.
    pub(super) fn mute_last(&mut self) {
        if let Some((.., is_wanted)) = self.queue.back_mut() {
            *is_wanted = false;
        }
    }

    /// The size of all the replies that wait for their turn.
    pub(super) fn reply_bytes(&self) -> usize {
        self.lanes.iter().flatten().map(|lane| lane.replies.len()).sum()
    }

    /// The size of the replies that wait in `shard`'s lane.
    #[inline]
    pub(super) fn held_bytes(&self, shard: ShardId) -> usize {
        self.lanes
            .get(usize::from(shard))
            .and_then(Option::as_ref)
            .map_or(0, |lane| lane.replies.len())
    }

    pub(super) fn used(&mut self) -> impl Iterator<Item = (ShardId, &mut Lane)> {
        (0..).zip(&mut self.lanes).filter_map(|(shard, lane)| Some((shard, lane.as_mut()?)))
    }

    /// How many requests `shard` has not answered.
    pub(super) fn unanswered(&self, shard: ShardId) -> usize {
        let Some(Some(lane)) = self.lanes.get(usize::from(shard)) else { return 0 };
        let asked = self.queue.iter().filter(|(source, ..)| source.includes(shard));
        asked.count().saturating_sub(count_framed(lane.replies.unread()))
    }

    /// Moves every reply whose turn has come to `output`. An empty one ends the conversation.
    #[inline]
    pub(super) fn drain(&mut self, output: &mut Buffer) -> ControlFlow<()> {
        while let Some(&(source, request_bytes, is_wanted)) = self.queue.front() {
            match source {
                Source::Shard(shard) => {
                    let lane = self.lanes.get_mut(usize::from(shard)).and_then(Option::as_mut);
                    let Some(lane) = lane else { break };
                    self.has_passed_pushes |= lane.pass_pushes(output, &mut self.invalidations);
                    let Some(reply) = lane.first() else { break };
                    if reply.is_empty() {
                        self.abandon();
                        return ControlFlow::Break(());
                    }
                    if is_wanted {
                        output.tail().extend_from_slice(reply);
                    }
                    lane.pop();
                }
                Source::Each { merge: rule, stride } => {
                    self.pass_pushes(output);
                    let replies: Option<Vec<_>> = self
                        .lanes
                        .iter()
                        .step_by(stride.into())
                        .flatten()
                        .map(Lane::first)
                        .collect();
                    let Some(replies) = replies else { break };
                    if is_wanted {
                        merge(rule, &replies, output.tail());
                    }
                    self.lanes.iter_mut().step_by(stride.into()).flatten().for_each(Lane::pop);
                }
            }
            self.queue.pop_front();
            self.request_bytes -= request_bytes as usize;
        }
        self.pass_pushes(output);
        ControlFlow::Continue(())
    }

    #[inline]
    fn pass_pushes(&mut self, output: &mut Buffer) {
        for lane in self.lanes.iter_mut().flatten() {
            self.has_passed_pushes |= lane.pass_pushes(output, &mut self.invalidations);
        }
    }

    /// Stops awaiting any reply, for a session that is ending.
    pub(super) fn abandon(&mut self) {
        self.queue.clear();
    }

    /// Frees what a long pipeline left behind.
    pub(super) fn trim(&mut self) {
        self.queue.shrink_to(16.max(2 * self.queue.len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(lanes: &mut Lanes, shard: ShardId, reply: &str) -> String {
        write_framed(lanes.lane(shard).replies.tail(), |out| out.extend(reply.bytes()));
        let mut output = Buffer::default();
        assert!(lanes.drain(&mut output).is_continue());
        String::from_utf8(output.unread().to_vec()).unwrap()
    }

    #[test]
    fn replies_leave_in_request_order() {
        let mut lanes = Lanes::default();
        for source in [
            Source::Shard(1),
            Source::Shard(0),
            Source::Each { merge: Merge::Sum, stride: 1 },
            Source::Shard(1),
        ] {
            lanes.expect(source, 10);
        }
        assert_eq!(answer(&mut lanes, 0, "+b\r\n"), "");
        assert_eq!(answer(&mut lanes, 1, "+a\r\n"), "+a\r\n+b\r\n");
        assert_eq!(answer(&mut lanes, 1, ":1\r\n"), "");
        assert_eq!((lanes.unanswered(0), lanes.unanswered(1), lanes.request_bytes()), (1, 1, 20));
        assert_eq!(answer(&mut lanes, 1, "+c\r\n"), "");
        assert_eq!(answer(&mut lanes, 0, ":2\r\n"), ":3\r\n+c\r\n");
        assert!(lanes.is_empty());
    }
}
