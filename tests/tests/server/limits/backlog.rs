//! A change stream that meets one huge record.

use ruvio_tests::{Client, Ruvio, Value, eventually};

use super::MIB;

/// Far more than the kernel buffers for a connection, at 64 KiB each.
const KEYS: usize = 400;

/// A subscriber that has been sent the start of a record, which sets the keys `#` and `x#` in turn.
fn stalled(server: &Ruvio) -> Client {
    let (mut admin, mut stream) = (server.client(), server.client());
    admin.run("ACL SETUSER app on nopass +@all ~*");
    stream.pipeline(["AUTH app any", "CHANGES SUBSCRIBE VALUES"]);
    let script = "for i = 0, ARGV[1] - 1 do redis.call('MSET', i, ARGV[2], 'x' .. i, 1) end";
    admin.call(&["EVAL", script, "0", &KEYS.to_string(), &"v".repeat(64 << 10)]);
    assert_eq!(next_key(&mut stream).unwrap(), "0");
    stream
}

/// `None` for a `cursor` frame, which says that the record is complete.
fn next_key(stream: &mut Client) -> Option<String> {
    stream.read().items().get(4).map(|key| key.text().to_owned())
}

fn start() -> Ruvio {
    Ruvio::builder().flag("--wal-sync-interval-ms", 5).start()
}

#[test]
fn it_is_held_once_and_its_memory_comes_back() {
    let (server, record_bytes) = (start(), KEYS * (64 << 10));
    let (mut admin, mut stream) = (server.client(), stalled(&server));
    let mut used = || admin.info("used_memory").parse::<usize>().unwrap();
    eventually("the keys and one copy are left", || used() < 2 * record_bytes + 12 * MIB);
    assert_eq!(std::iter::from_fn(|| next_key(&mut stream)).count(), 2 * KEYS - 1);
    eventually("the keys are left", || used() < record_bytes + 12 * MIB);
}

#[test]
fn new_rights_apply_to_its_rest_and_nothing_is_repeated() {
    let server = start();
    let mut stream = stalled(&server);
    assert_eq!(server.client().run("ACL SETUSER app resetkeys ~x*"), Value::ok());
    let keys = std::iter::from_fn(|| next_key(&mut stream));
    let (small, large): (Vec<_>, Vec<_>) = keys.partition(|key| key.starts_with('x'));
    assert_eq!(small, Vec::from_iter((0..KEYS).map(|number| format!("x{number}"))));
    assert!(large.len() < KEYS - 1);
}
