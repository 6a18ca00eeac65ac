//! The frames that workers exchange over their links.
//!
//! ```text
//! | kind: 1 | traits: 1 | client: 8 | payload length: 8 | payload |
//! ```
//!
//! Both ends are the same build on the same machine, so there is no version and no byte order.

use crate::resp::Protocol;

const HEADER_BYTES: usize = 18;
const LENGTH_AT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Kind {
    /// The sender serves requests from now on.
    Hello,
    /// A client's address as text, which comes before its first request.
    Introduction,
    /// The name of a client's user, which follows its introduction and each change.
    User,
    /// A client's requests, as they came.
    Requests,
    /// The prefixes of the keys whose changes a client wants to hear of.
    Prefixes,
    /// Replies for a client, each behind its length.
    Replies,
    /// The payload is how many more bytes of replies the client has room for.
    Credit,
    /// The client sends no more, so it must not wait for a key. If it does, its reply is empty.
    HangUp,
    /// The client has gone.
    Close,
    /// Something for the shard itself to know, which gets no answer.
    News,
    /// The sender is shutting down and has no clients left.
    Farewell,
}

/// What the owner of a key must know of a client to answer it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    pub protocol: Protocol,
    pub no_touch: bool,
    /// Whether it is to be told when what it reads changes, and whether its own writes are exempt.
    pub tracks_reads: bool,
    pub no_loop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub traits: Traits,
    pub client: u64,
}

impl Header {
    pub fn new(kind: Kind, client: u64) -> Self {
        Self { kind, traits: Traits::default(), client }
    }

    /// Appends a frame to `out`.
    #[inline]
    pub fn write(self, payload: &[u8], out: &mut Vec<u8>) {
        let Traits { protocol, no_touch, tracks_reads, no_loop } = self.traits;
        let bits = [no_loop, tracks_reads, no_touch, protocol == Protocol::Resp3];
        let traits = bits.into_iter().fold(0, |byte, bit| byte << 1 | u8::from(bit));
        out.extend_from_slice(&[self.kind as u8, traits]);
        out.extend_from_slice(&self.client.to_ne_bytes());
        out.extend_from_slice(&(payload.len() as u64).to_ne_bytes());
        out.extend_from_slice(payload);
    }
}

/// Adds to the payload of the last frame of `out`, which begins at `start`.
#[inline]
pub fn extend_frame(start: usize, payload: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(payload);
    let len = (out.len() - start - HEADER_BYTES) as u64;
    out[start + LENGTH_AT..start + HEADER_BYTES].copy_from_slice(&len.to_ne_bytes());
}

/// Takes the first frame off `input`, if it is all there.
pub fn read_frame<'a>(input: &mut &'a [u8]) -> Option<(Header, &'a [u8])> {
    let (&[kind, traits], rest) = input.split_first_chunk()?;
    let (client, rest) = rest.split_first_chunk()?;
    let (len, rest) = rest.split_first_chunk()?;
    let payload;
    (payload, *input) = rest.split_at_checked(u64::from_ne_bytes(*len) as usize)?;
    let kind = Kind::from_repr(kind).expect("frames come from the same build");
    let protocol = if traits & 1 == 0 { Protocol::Resp2 } else { Protocol::Resp3 };
    let [no_touch, tracks_reads, no_loop] = [2, 4, 8].map(|bit| traits & bit != 0);
    let traits = Traits { protocol, no_touch, tracks_reads, no_loop };
    Some((Header { kind, traits, client: u64::from_ne_bytes(*client) }, payload))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_reads_back_once_it_is_whole() {
        let traits = Traits {
            protocol: Protocol::Resp3,
            no_touch: true,
            tracks_reads: false,
            no_loop: true,
        };
        let (header, mut out) = (Header { kind: Kind::Requests, traits, client: 7 }, Vec::new());
        header.write(b"one ", &mut out);
        extend_frame(0, b"two", &mut out);
        assert!((0..out.len()).all(|cut| read_frame(&mut &out[..cut]).is_none()));

        Header::new(Kind::Farewell, 0).write(&[], &mut out);
        let mut input = &out[..];
        assert_eq!(read_frame(&mut input), Some((header, &b"one two"[..])));
        assert_eq!(read_frame(&mut input), Some((Header::new(Kind::Farewell, 0), &[][..])));
        assert!(input.is_empty());
    }
}
