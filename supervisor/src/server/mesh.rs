//! Links every pair of workers, and remembers which pairs are still waiting.
//!
//! Invariant: a pair is owed one link at most, however often either side restarts. With links made
//! only for workers that keep up, a stopped worker ties down a bounded number of descriptors.

use std::collections::BTreeSet;

use log::warn;
use mio::net::UnixStream;
use ruvio_shared::control::ToWorker;
use ruvio_shared::slot::ShardId;

use super::shard::Shard;
use super::worker::Worker;

#[derive(Default)]
pub(super) struct Mesh {
    /// The lower shard comes first.
    owed: BTreeSet<(ShardId, ShardId)>,
}

impl Mesh {
    /// Notes that `shard` has a new worker, which needs a link to each of the other `shards`.
    pub(super) fn join(&mut self, shard: ShardId, shards: u16) {
        let peers = (0..shards).filter(|&peer| peer != shard);
        self.owed.extend(peers.map(|peer| (peer.min(shard), peer.max(shard))));
    }

    /// Offers each owed pair to `link`, which says whether it has linked them.
    pub(super) fn settle(&mut self, mut link: impl FnMut(ShardId, ShardId) -> bool) {
        self.owed.retain(|&(lower, higher)| !link(lower, higher));
    }

    pub(super) fn is_complete(&self) -> bool {
        self.owed.is_empty()
    }
}

/// Hands two workers the ends of a new socket, if both can take one now.
pub(super) fn link(shards: &mut [Shard<'_>], lower: ShardId, higher: ShardId) -> bool {
    let pair = shards.get_disjoint_mut([lower, higher].map(usize::from));
    let pair = pair.expect("a link joins two different shards");
    let willing = |shard| Option::filter(shard, |worker: &&mut Worker| worker.takes_descriptors());
    let [Some(first), Some(second)] = pair.map(|shard| willing(shard.worker.as_mut())) else {
        return false;
    };
    UnixStream::pair()
        .map(|(first_end, second_end)| {
            first.send(&ToWorker::Link { peer: higher }, Some(first_end.into()));
            second.send(&ToWorker::Link { peer: lower }, Some(second_end.into()));
        })
        .inspect_err(|error| warn!("cannot link shards {lower} and {higher} yet: {error}"))
        .is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_worker_is_owed_one_link_a_peer() {
        let mut mesh = Mesh::default();
        (0..3).for_each(|shard| mesh.join(shard, 3));
        for _restart in 0..100 {
            mesh.join(1, 3);
            mesh.settle(|_, higher| higher != 2);
        }
        assert!(!mesh.is_complete());
        let mut linked = Vec::new();
        mesh.settle(|lower, higher| {
            linked.push((lower, higher));
            true
        });
        assert_eq!(linked, [(0, 2), (1, 2)]);
        assert!(mesh.is_complete());
    }
}
