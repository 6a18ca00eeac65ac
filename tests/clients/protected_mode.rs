//! Protected mode, in a network namespace that the test makes for itself. Needs `unshare` and `ip`.

use ruvio_tests::{Ruvio, Value};

use crate::{in_namespace, run};

const STRANGER: &str = "192.0.2.1";

#[test]
fn only_loopback_clients_get_in_without_a_password() {
    in_namespace("--net", turn_strangers_away);
}

fn turn_strangers_away() {
    run("ip link set lo up");
    let guarded = Ruvio::builder().shards(2).start();
    let open = Ruvio::builder().flag("--protected-mode", false).start();
    let secure = Ruvio::builder().tls().start();
    let locked = Ruvio::builder().shards(2).flag("--requirepass", "sesame").start();
    let mut local = guarded.client();

    // From here on, new connections come from an address that is not loopback.
    run(&format!("ip address add {STRANGER}/32 dev lo"));
    run(&format!("ip route replace table local local 127.0.0.1 dev lo src {STRANGER}"));
    for shard in 0..2 {
        let mut stranger = guarded.client_of(shard);
        assert_eq!(stranger.socket().local_addr().unwrap().ip().to_string(), STRANGER);
        assert!(stranger.run("SET planted 1").error().starts_with("DENIED "));
        assert!(stranger.is_closed());
    }
    let mut stranger = secure.client();
    assert!(stranger.run("PING").error().starts_with("DENIED ") && stranger.is_closed());
    assert!(local.run("GET planted").is_nil());
    assert_eq!(local.info("rejected_connections"), "2");
    assert_eq!(open.client().run("SET welcome 1"), Value::ok());

    assert_eq!(local.run("ACL SETUSER default >sesame"), Value::ok());
    for mut stranger in [locked.client_of(1), guarded.client_of(1)] {
        assert!(stranger.run("PING").error().starts_with("NOAUTH "));
        assert_eq!(stranger.run("AUTH sesame"), Value::ok());
    }
    assert_eq!(local.run("ACL SETUSER default nopass"), Value::ok());
    assert!(guarded.client_of(1).run("PING").error().starts_with("DENIED "));
}
