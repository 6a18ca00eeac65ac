//! redis-cli over TLS.

use ruvio_tests::{Ruvio, pem_file};

use crate::{SHARDS, run};

#[test]
fn redis_cli_reaches_every_shard_with_and_without_a_certificate() {
    let anonymous = "redis-cli --tls --cacert certificates/ca.crt";
    let known = format!("{anonymous} --cert certificates/client.crt --key certificates/client.key");
    for (cli, is_required) in [(anonymous, false), (&known, true)] {
        let builder = Ruvio::builder().shards(SHARDS).tls();
        let builder = builder.flag("--tls-client-ca", pem_file("ca.crt"));
        let server = builder.flag("--tls-client-auth", is_required).start();
        for (visits, port) in (1..).zip((0..SHARDS).map(|shard| server.port_of(shard))) {
            for key in (0..SHARDS).map(|shard| server.key("visits", shard)) {
                assert_eq!(run(&format!("{cli} -p {port} INCR {key}")), format!("{visits}\n"));
            }
        }
        let report = run(&format!("{cli} --cluster check 127.0.0.1:{}", server.port()));
        assert!(report.contains("All 16384 slots covered"), "{report}");
    }
}
