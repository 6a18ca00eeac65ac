//! The frames that wait to be sent to one other shard.

use ruvio_shared::link::{Header, Kind, extend_frame};

use crate::buffer::Buffer;

/// A shard that has left this much unread gets no further requests.
const MAX_BACKLOG_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Outbox {
    frames: Buffer,
    /// The last frame and where it starts, while more requests may join it.
    open_frame: Option<(Header, usize)>,
    /// Whether the other shard has said that it serves.
    pub(crate) is_up: bool,
}

impl Outbox {
    #[inline]
    pub(crate) fn takes_requests(&self) -> bool {
        self.is_up && self.frames.len() < MAX_BACKLOG_BYTES
    }

    #[inline]
    pub(crate) fn push(&mut self, header: Header, payload: &[u8]) {
        let out = self.frames.tail();
        match self.open_frame {
            Some((open, start)) if open == header => extend_frame(start, payload, out),
            _ => {
                self.open_frame = (header.kind == Kind::Requests).then_some((header, out.len()));
                header.write(payload, out);
            }
        }
    }

    /// Pushes news of a client, which a shard that is down has no use for.
    pub(super) fn tell(&mut self, header: Header, payload: &[u8]) {
        if self.is_up {
            self.push(header, payload);
        }
    }

    /// The bytes to send.
    pub(crate) fn frames(&mut self) -> &mut Buffer {
        self.open_frame = None;
        &mut self.frames
    }
}
