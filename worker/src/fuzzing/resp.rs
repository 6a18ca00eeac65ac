//! The size of a packet, then what a client sends. It must get the same replies however that is cut
//! up, and each request must read the same once it has been encoded for another shard.

use ruvio_shared::resp::{Frame, Limits, encode_request, parse_request};

use super::rig::Rig;
use super::{Target, insert_word, mutate_bytes};

const LIMITS: Limits = Limits { max_arguments: 20, max_value_bytes: 200, max_command_bytes: 1000 };
/// Only what answers the same each time, and never waits.
const RIGHTS: &str = "ACL SETUSER default -@all +echo +ping +mget +mset +multi +exec +client|reply";

pub static RESP: Target = Target {
    body,
    seeds,
    mutation: |input, rng| match rng.bool() {
        true => insert_word(r#"*0 *-1 *2 $0 $-1 $10 " ' \x4 \" - 0"#, input, rng),
        false => mutate_bytes(input, rng),
    },
};

fn seeds() -> Vec<Vec<u8>> {
    let long = format!("ECHO {}", "v".repeat(120));
    let mut arrays = Vec::new();
    for request in ["PING", "MULTI", "MSET a 1 b ", "MGET a b", "EXEC", "CLIENT REPLY SKIP", &long]
    {
        encode_request(&Vec::from_iter(request.split(' ')), &mut arrays);
    }
    let inline = b"ping\r\n\r\nmset 'a \\'b' \"\\x41\\n\"\nmget a\"b c\"\r\n*0\r\nquit\r\nping\r\n";
    Vec::from_iter([1, 7].into_iter().flat_map(|size| {
        [&arrays[..], inline, &[&inline[..8], &arrays].concat()].map(|it| [&[size], it].concat())
    }))
}

fn body(input: &[u8]) {
    let Some((&packet_bytes, stream)) = input.split_first() else { return };
    let mut unread = stream;
    while let Some(len) = check_request(unread) {
        unread = &unread[len..];
    }
    // However long the stream, it is cut in a few dozen places.
    let packet_bytes = usize::from(packet_bytes).max(stream.len() / 64 + 1);
    assert_eq!(converse(stream, packet_bytes), converse(stream, usize::MAX));
}

/// Gives the length of the first request, if it is whole and sound.
fn check_request(input: &[u8]) -> Option<usize> {
    let (mut arguments, mut encoded) = (Vec::new(), Vec::new());
    let len = match parse_request(input, &LIMITS, |argument| arguments.push(argument)).ok()? {
        Frame::Partial(_) => return None,
        Frame::Inline { len, .. } => len,
        Frame::Array { len } => {
            encode_request(&arguments, &mut encoded);
            assert!(arguments.is_empty() || encoded == input[..len]);
            len
        }
    };
    for cut in [len / 2, len - 1] {
        let Ok(Frame::Partial(mut progress)) = parse_request(&input[..cut], &LIMITS, |_| {}) else {
            panic!("{cut} bytes of {len} are not taken as a part");
        };
        assert!(progress.advance(input, &LIMITS));
    }
    Some(len)
}

fn converse(stream: &[u8], packet_bytes: usize) -> String {
    let mut rig = Rig::new();
    assert_eq!(rig.call(&Vec::from_iter(RIGHTS.split(' ').map(str::as_bytes))), b"+OK\r\n");
    let mut replies = Vec::new();
    for packet in stream.chunks(packet_bytes) {
        if !rig.sessions[0].client.closing {
            replies.extend(rig.receive(0, packet));
        }
    }
    replies.escape_ascii().to_string()
}
