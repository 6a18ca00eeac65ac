//! What an operator is shown of a disk that fails.

use ruvio_shared::board::ShardState;
use ruvio_shared::settings::Profile;

use super::server::Server;

#[test]
fn a_failed_sync_stays_on_show_after_the_disk_is_well() {
    let mut server = Server::new(Profile::Always, 1, |_| {});
    server.player.shard.row().set_state(ShardState::Ready);
    assert!(server.call("INFO persistence").contains("persistence_status:ok"));
    for is_failing in [true, false] {
        server.disk.fail_syncs(is_failing);
        server.call("SET key value");
        server.settle();
        assert!(server.call("INFO persistence").contains("persistence_status:sync-failed"));
        let page = server.call("INFO prometheus").replace('\\', "");
        assert!(page.contains(r#"ruvio_persistence_sync_failed{shard="0"} 1"#), "{page}");
    }
}
