//! The fuzz target for replication: the bodies of frames, which are sealed, read and followed.
//!
//! The same frames must come out however the stream is cut up, and none that was spoilt on its way.

use std::io::{self, ErrorKind, Read};

use ruvio_shared::disk::checksum;

use super::frame::{Frame, Inbox, pack, unpack};
use crate::codec::{Coded, Decoder};
use crate::fuzzing::rig::Rig;
use crate::fuzzing::stored::{self, Fault};
use crate::fuzzing::{Target, mutate_bytes};
use crate::keyspace::fuzzing::{are_modest, split_edits};
use crate::keyspace::{Keyspace, UnixMs};
use crate::persistence::wal::Records;

const MAX_FRAME_BYTES: u64 = 2000;
const TIME_MS: UnixMs = crate::commands::audit::START_MS;

pub static REPLICATION: Target = Target { body, seeds, mutation: mutate_bytes };

fn seeds() -> Vec<Vec<u8>> {
    let (proof, words) = (&[7; 32][..], &pack(&[1, 2])[..]);
    let handshake = [
        Frame::Greeting { version: b"0.1.0", nonce: proof },
        Frame::Request {
            proof,
            shards: 1,
            hot_keys: b"a*",
            shard: 0,
            databases: 16,
            port: 6379,
            name: 1,
            origin: 2,
            era: 3,
            position: Some(4),
        },
        Frame::Refusal { reason: b"no" },
        Frame::Offer { proof, origin: 2, eras: words, last_sequence: 4, resumes: false },
        Frame::Image { sequence: 4, keys_by_database: words },
        Frame::ImageEnd {},
        Frame::Heartbeat { time_ms: TIME_MS, is_awaited: true },
        Frame::Ack { is_complete: true, written: 4, durable: 3 },
    ];
    let streams = stored::histories().flat_map(|(image, records)| {
        let blocks = split_edits(&image).into_iter().map(|it| encoded(Frame::Block { edits: &it }));
        let records = stored::edits_of(&records).into_iter().map(|edit| {
            let bytes = &stored::record_of(&edit);
            encoded(Frame::Records { first_sequence: 1, count: 1, time_ms: TIME_MS, bytes })
        });
        [Vec::from_iter(blocks), Vec::from_iter(records)]
    });
    stored::inputs(streams.chain([handshake.map(encoded).into()]))
}

fn body(input: &[u8]) {
    let ((faults, bodies), mut stream) = (stored::pieces(input), Vec::new());
    for body in &bodies {
        stream.extend((body.len() as u64).to_le_bytes());
        stream.extend(checksum(0, body).to_le_bytes());
        stream.extend_from_slice(body);
    }
    faults.iter().filter(|it| it.kind != Fault::FORGE).for_each(|it| it.spoil(&mut stream));
    let received = receive(&stream, usize::MAX);
    assert_eq!(receive(&stream, 1 + input.len() % 61), received);

    let mut rig = Rig::new();
    let keyspace = &mut rig.shard.keyspace;
    keyspace.start_over(1);
    for (body, received) in bodies.iter().zip(&received.0) {
        let frame = Frame::decode(&mut Decoder(body)).expect("it was received");
        assert_eq!(&encoded(frame), received, "a frame was changed on its way");
        assert_eq!(&encoded(Frame::decode(&mut Decoder(received)).unwrap()), received);
        if follow(frame, keyspace).is_none() {
            return;
        }
    }
    stored::check_use(&mut rig);
}

/// Does what a replica does. `None` if its data is then to be given up.
fn follow(frame: Frame, keyspace: &mut Keyspace) -> Option<()> {
    match frame {
        Frame::Image { keys_by_database: words, .. } | Frame::Offer { eras: words, .. } => {
            assert!(words.starts_with(&pack(&unpack(words))));
        }
        Frame::Block { edits } if are_modest(edits) => keyspace.follow_edits(edits).ok()?,
        Frame::Records { count, time_ms, bytes, .. } => {
            let records = Records { first_sequence: 1, count, time_ms, bytes };
            if records.are_whole() && records.iter().all(|(_, edits)| are_modest(edits)) {
                keyspace.follow_records(bytes, count).ok()?;
                keyspace.follow_time(time_ms);
            }
        }
        Frame::Heartbeat { time_ms, .. } => {
            keyspace.follow_time(time_ms);
            keyspace.sweep(16);
        }
        _ => {}
    }
    Some(())
}

fn encoded(frame: Frame) -> Vec<u8> {
    let mut body = Vec::new();
    frame.encode(&mut body);
    body
}

/// The frames, and what has ended the link.
fn receive(stream: &[u8], packet_bytes: usize) -> (Vec<Vec<u8>>, String) {
    let (mut inbox, mut frames) = (Inbox::new(MAX_FRAME_BYTES), Vec::new());
    let mut link = Link { unread: stream, packet_bytes, is_dry: false };
    loop {
        match inbox.fill(&mut link).and_then(|is_due| is_due.then(|| inbox.take()).transpose()) {
            Ok(taken) => frames.extend(taken.map(|(frame, _)| encoded(frame))),
            Err(error) => return (frames, error.to_string()),
        }
    }
}

/// Has nothing to read between one packet and the next.
struct Link<'a> {
    unread: &'a [u8],
    packet_bytes: usize,
    is_dry: bool,
}

impl Read for Link<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_dry = !self.is_dry;
        if self.is_dry {
            return Err(ErrorKind::WouldBlock.into());
        }
        (&mut self.unread).take(self.packet_bytes as u64).read(buffer)
    }
}
