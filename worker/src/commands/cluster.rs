//! Shows the shards to cluster clients as the primaries of a Redis Cluster that never changes.

use std::ops::RangeInclusive;

use ruvio_shared::board::ShardState;
use ruvio_shared::slot::{SLOTS, ShardId, Slot, hash_slot, slots_of};

use super::info::Report;
use super::prelude::*;
use super::{Command, Flag, Shard};

const ANY_TIME: &[Flag] = &[LOADING, STALE];
const FOR_ADMINS: &[Flag] = &[ADMIN, LOADING, STALE];
const RECONFIGURES: &[Flag] = &[ADMIN, STALE, Flag::NO_ASYNC_LOADING];

const FIXED_SLOTS: &str = "the shards setting decides which shard owns a slot";
const FIXED_NODES: &str = "the nodes are this server's shards; change the shards setting";
const NO_BUS: &str = "there is no cluster bus; see INFO shards";

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "cluster", acl: Acl::empty(), commands: &[
    hint("asking",    &[FAST]).doc("", "Does nothing, since no slot ever moves."),
    hint("readonly",  &[LOADING, STALE, FAST]).doc("", "Does nothing, since every node is a primary."),
    hint("readwrite", &[LOADING, STALE, FAST]).doc("", "Does nothing, since every node is a primary."),
    container("cluster", &[
        server_row("cluster|countkeysinslot", 3, &[STALE],   countkeysinslot).doc("slot", "Counts this shard's keys in a slot, by looking at every key."),
        server_row("cluster|getkeysinslot",   4, &[STALE],   getkeysinslot).doc("slot count", "Gives some of this shard's keys in a slot, by looking through all keys."),
        server_row("cluster|info",            2, ANY_TIME,   info).doc("", "Sums up the health of the shards."),
        server_row("cluster|keyslot",         3, ANY_TIME,   keyslot).doc("key", "Gives the slot that a key belongs to."),
        server_row("cluster|myid",            2, ANY_TIME,   myid).doc("", "Gives this shard's node id."),
        server_row("cluster|myshardid",       2, ANY_TIME,   myid).doc("", "Gives this shard's id, which equals its node id."),
        server_row("cluster|nodes",           2, ANY_TIME,   nodes).doc("", "Describes each shard in a line of text."),
        server_row("cluster|replicas",        3, FOR_ADMINS, replicas).doc("node-id", "Lists a node's replicas in the cluster, which are none."),
        server_row("cluster|shards",          2, ANY_TIME,   shards).doc("", "Gives each shard's slots, address and health."),
        server_row("cluster|slaves",          3, FOR_ADMINS, replicas).doc("node-id", "Is the older name of CLUSTER REPLICAS."),
        server_row("cluster|slots",           2, ANY_TIME,   slots).doc("", "Gives each range of slots with its owner's address."),
        server_row("cluster|help",            2, ANY_TIME,   help).doc("", "Lists the subcommands."),
        refused("cluster|addslots",             -3, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|addslotsrange",        -4, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|bumpepoch",             2, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|count-failure-reports", 3, FOR_ADMINS,   NO_BUS),
        refused("cluster|delslots",             -3, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|delslotsrange",        -4, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|failover",             -2, RECONFIGURES, "the supervisor restarts a shard that dies"),
        refused("cluster|flushslots",            2, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|forget",                3, RECONFIGURES, FIXED_NODES),
        refused("cluster|links",                 2, ANY_TIME,     NO_BUS),
        refused("cluster|meet",                 -4, RECONFIGURES, FIXED_NODES),
        refused("cluster|migration",            -4, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|replicate",             3, RECONFIGURES, FIXED_NODES),
        refused("cluster|reset",                -2, &[ADMIN, NOSCRIPT, STALE], FIXED_NODES),
        refused("cluster|saveconfig",            2, RECONFIGURES, FIXED_NODES),
        refused("cluster|set-config-epoch",      3, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|setslot",              -4, RECONFIGURES, FIXED_SLOTS),
        refused("cluster|slot-stats",           -4, ANY_TIME,     "use CLUSTER COUNTKEYSINSLOT or INFO shards"),
        refused("cluster|syncslots",            -3, RECONFIGURES, FIXED_SLOTS),
    ]).doc("", "Groups the commands that describe the shards, if each has its own port."),
]};

/// A command by which a cluster client says where it expects to be served.
const fn hint(name: &'static str, flags: &[Flag]) -> Command {
    server_row(name, 1, flags, acknowledge).acl(Acl::CONNECTION)
}

/// The view of one shard of a server that clients see as a cluster.
#[derive(Clone, Copy)]
struct Cluster<'a>(&'a Shard);

struct Node<'a> {
    shard: ShardId,
    host: &'a str,
    port: u16,
    slots: RangeInclusive<Slot>,
    state: ShardState,
}

impl<'a> Cluster<'a> {
    fn of(context: &'a Context) -> Result<Self, CommandError> {
        if !context.shard.is_cluster() {
            return Err(CommandError::new("ERR This instance has cluster support disabled"));
        }
        Ok(Self(context.shard))
    }

    fn node(self, shard: ShardId) -> Node<'a> {
        let settings = self.0.settings();
        Node {
            shard,
            host: &settings.advertised_host,
            port: settings.advertised_port_of(shard),
            slots: slots_of(shard, settings.shards),
            state: self.0.board.row(shard).state(),
        }
    }

    fn nodes(self) -> impl ExactSizeIterator<Item = Node<'a>> {
        (0..self.0.settings().shards).map(move |shard| self.node(shard))
    }

    fn myself(self) -> Node<'a> {
        self.node(self.0.start.shard)
    }

    /// Nothing is walked for a slot of another shard.
    fn keys_in(self, slot: Slot) -> impl Iterator<Item = &'a [u8]> {
        let entries = self.myself().slots.contains(&slot).then(|| self.0.keyspace.iter());
        entries.into_iter().flatten().map(|(key, _)| key).filter(move |key| hash_slot(key) == slot)
    }
}

impl Node<'_> {
    /// Made of settings alone, so that it survives any restart.
    fn id(&self) -> String {
        let identity = format!("{}:{}/{}", self.host, self.port, self.shard);
        sha1_smol::Sha1::from(identity).digest().to_string()
    }

    /// Tools take equal epochs for a conflict, so each node has its own.
    fn epoch(&self) -> u16 {
        self.shard + 1
    }
}

fn acknowledge(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    Cluster::of(context)?;
    reply.ok();
    Ok(())
}

fn help(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    Cluster::of(context)?;
    super::help::help("cluster", reply);
    Ok(())
}

fn keyslot(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    Cluster::of(context)?;
    reply.integer(hash_slot(args.bytes()?));
    Ok(())
}

fn countkeysinslot(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let cluster = Cluster::of(context)?;
    let slot = slot(args.integer()?).ok_or(CommandError::new("ERR Invalid slot"))?;
    reply.count(cluster.keys_in(slot).count());
    Ok(())
}

fn getkeysinslot(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let cluster = Cluster::of(context)?;
    let (Some(slot), Ok(count)) = (slot(args.integer()?), usize::try_from(args.integer()?)) else {
        return Err(CommandError::new("ERR Invalid slot or number of keys"));
    };
    let keys = cluster.keys_in(slot).take(count);
    reply.counted(Reply::array, |reply| keys.map(|key| reply.bulk(key)).count());
    Ok(())
}

fn slot(number: i64) -> Option<Slot> {
    Slot::try_from(number).ok().filter(|&slot| u32::from(slot) < SLOTS)
}

fn myid(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk(Cluster::of(context)?.myself().id());
    Ok(())
}

fn replicas(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let id = args.bytes()?;
    if !Cluster::of(context)?.nodes().any(|node| node.id().as_bytes() == id) {
        return Err(CommandError::quoting("ERR Unknown node ", id, ""));
    }
    reply.array(0);
    Ok(())
}

fn info(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let cluster = Cluster::of(context)?;
    let slots_in = |state| -> usize {
        cluster.nodes().filter(|node| node.state == state).map(|node| node.slots.len()).sum()
    };
    let (suspected, failed) = (slots_in(ShardState::Stalled), slots_in(ShardState::Failed));
    let nodes = cluster.nodes().len();
    let mut report = Report::default();
    report.field("cluster_state", if failed == 0 { "ok" } else { "fail" });
    report.field("cluster_slots_assigned", SLOTS);
    report.field("cluster_slots_ok", (SLOTS as usize).saturating_sub(suspected + failed));
    report.field("cluster_slots_pfail", suspected);
    report.field("cluster_slots_fail", failed);
    report.field("cluster_known_nodes", nodes);
    report.field("cluster_size", nodes);
    report.field("cluster_current_epoch", nodes);
    report.field("cluster_my_epoch", cluster.myself().epoch());
    reply.verbatim(report.text);
    Ok(())
}

fn nodes(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let line = |node: Node| {
        let myself = if node.shard == context.shard.start.shard { "myself," } else { "" };
        let (failure, link) = match node.state {
            ShardState::Failed => (",fail", "disconnected"),
            ShardState::Stalled if myself.is_empty() => (",fail?", "connected"),
            _ => ("", "connected"),
        };
        let (id, epoch, Node { host, port, slots, .. }) = (node.id(), node.epoch(), &node);
        let (first, last) = (slots.start(), slots.end());
        // There is no cluster bus, so its port and the times of its pings are zero.
        format!(
            "{id} {host}:{port}@0 {myself}master{failure} - 0 0 {epoch} {link} {first}-{last}\n"
        )
    };
    reply.verbatim(Cluster::of(context)?.nodes().map(line).collect::<String>());
    Ok(())
}

fn slots(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let nodes = Cluster::of(context)?.nodes();
    reply.array(nodes.len());
    for node in nodes {
        reply.array(3);
        reply.integer(*node.slots.start());
        reply.integer(*node.slots.end());
        reply.array(4);
        reply.bulk(node.host);
        reply.integer(node.port);
        reply.bulk(node.id());
        reply.map(0);
    }
    Ok(())
}

fn shards(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let has_tls = context.shard.settings().security.tls_cert.is_some();
    let nodes = Cluster::of(context)?.nodes();
    reply.array(nodes.len());
    for node in nodes {
        reply.map(2);
        reply.field("slots").array(2);
        reply.integer(*node.slots.start());
        reply.integer(*node.slots.end());
        reply.field("nodes").array(1);
        reply.map(7 + usize::from(has_tls));
        reply.field("id").bulk(node.id());
        reply.field("port").integer(node.port);
        if has_tls {
            reply.field("tls-port").integer(node.port);
        }
        reply.field("ip").bulk(node.host);
        reply.field("endpoint").bulk(node.host);
        reply.field("role").bulk("master");
        reply.field("replication-offset").integer(0);
        // A restarting shard is online to its clients: they wait, and are not turned away.
        let failed = node.state == ShardState::Failed;
        reply.field("health").bulk(if failed { "fail" } else { "online" });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::{PortMode, Settings};

    use super::*;
    use crate::commands::transcript::Player;

    fn two_shards() -> Player {
        let (advertised_host, advertised_port) = ("db".to_owned(), Some(7000));
        Player::new(Settings { shards: 2, advertised_host, advertised_port, ..Settings::default() })
    }

    #[test]
    fn one_port_is_no_cluster() {
        let single = Settings { shards: 2, port_mode: PortMode::Single, ..Settings::default() };
        for settings in [Settings::default(), single] {
            let mut player = Player::new(settings);
            for command in ["CLUSTER SLOTS", "CLUSTER KEYSLOT a", "CLUSTER HELP", "READONLY"] {
                let reply = player.call(command);
                assert_eq!(reply, "(error) ERR This instance has cluster support disabled");
            }
        }
    }

    #[test]
    fn nodes_have_the_advertised_addresses_and_lasting_ids() {
        two_shards().play(
            r#"
            > CLUSTER MYID
            "97eb059fac210919d5f5ac743b29713437bf4d9b"
            > CLUSTER SLOTS
            [[(integer) 0, (integer) 8191, ["db", (integer) 7000, "97eb059fac210919d5f5ac743b29713437bf4d9b", []]], [(integer) 8192, (integer) 16383, ["db", (integer) 7001, "0d73240ef2508f3d975f355b0cd0249d8024d9ce", []]]]
            > CLUSTER REPLICAS 0d73240ef2508f3d975f355b0cd0249d8024d9ce
            []
            > CLUSTER REPLICAS nobody
            (error) ERR Unknown node nobody
            > ASKING
            OK
        "#,
        );
    }

    #[test]
    fn a_failed_shard_shows_in_every_view() {
        let mut player = two_shards();
        assert!(player.call("CLUSTER INFO").contains("cluster_state:ok"));
        player.shard.board.row(1).set_state(ShardState::Failed);
        player.play(
            r#"
            > CLUSTER NODES
            "97eb059fac210919d5f5ac743b29713437bf4d9b db:7000@0 myself,master - 0 0 1 connected 0-8191\n0d73240ef2508f3d975f355b0cd0249d8024d9ce db:7001@0 master,fail - 0 0 2 disconnected 8192-16383\n"
        "#,
        );
        let info = player.call("CLUSTER INFO");
        assert!(info.contains("cluster_state:fail") && info.contains("cluster_slots_fail:8192"));
        assert!(player.call("CLUSTER SHARDS").ends_with(r#""health", "fail"]]]]"#));
    }

    #[test]
    fn keys_are_found_by_slot() {
        two_shards().play(
            r#"
            > SET {bar}1 value
            OK
            > SET b value
            OK
            > CLUSTER KEYSLOT bar
            (integer) 5061
            > CLUSTER COUNTKEYSINSLOT 5061
            (integer) 1
            > CLUSTER GETKEYSINSLOT 5061 10
            ["{bar}1"]
            > CLUSTER GETKEYSINSLOT 5061 0
            []
            > CLUSTER COUNTKEYSINSLOT 16383
            (integer) 0
            > CLUSTER COUNTKEYSINSLOT 16384
            (error) ERR Invalid slot
            > CLUSTER GETKEYSINSLOT 1 -1
            (error) ERR Invalid slot or number of keys
        "#,
        );
    }
}
