//! The instruments that the other tests trust.

use ruvio_tests::{Ports, Value, key_for_shard, quote, shard_of, slot_of, split_words};

fn parse(wire: &str) -> std::io::Result<Value> {
    Value::read(&mut wire.as_bytes())
}

#[test]
fn replies_print_as_in_redis_cli() {
    let reply = parse("*3\r\n*2\r\n:1\r\n$2\r\na\n\r\n%1\r\n+k\r\n,1.5\r\n_\r\n").unwrap();
    let shown = "1) 1) (integer) 1\n   2) \"a\\n\"\n2) 1# k => (double) 1.5\n3) (nil)";
    assert_eq!(reply.to_string(), shown);
}

#[test]
fn sloppy_or_cut_replies_are_refused() {
    for wire in ["+OK\n", "$1\r\nab\r\n", "$5\r\nab", "*2\r\n:1\r\n", ":x\r\n", "?\r\n", ""] {
        assert!(parse(wire).is_err(), "{wire:?}");
    }
}

#[test]
fn every_byte_survives_quoting() {
    let bytes: Vec<u8> = (0..=255).collect();
    let words = split_words(&format!("SET '' {}", quote(&bytes)));
    assert_eq!(words, [b"SET".to_vec(), Vec::new(), bytes]);
}

#[test]
fn keys_map_to_the_slots_redis_gives_them() {
    assert_eq!([slot_of("foo"), slot_of("x{foo}y"), slot_of("bar")], [12182, 12182, 5061]);
    for shard in 0..3 {
        assert_eq!(shard_of(key_for_shard("key", shard, 3), 3), shard);
    }
}

#[test]
fn reserved_ports_do_not_overlap() {
    let held: Vec<_> = (0..40).map(|_| Ports::reserve(20)).collect();
    let mut firsts: Vec<_> = held.iter().map(|ports| ports.get(0)).collect();
    firsts.sort_unstable();
    assert!(firsts.windows(2).all(|pair| pair[1] - pair[0] >= 20));
}
