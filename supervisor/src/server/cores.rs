//! Chooses the core that each shard's loop is pinned to.

use log::warn;
use ruvio_shared::settings::CpuSet;
use ruvio_shared::sys;

/// The cores that shards take in turn, wrapping around. Empty means no pinning.
pub(super) fn choose(cpu_set: &CpuSet) -> Vec<usize> {
    match cpu_set {
        CpuSet::None => Vec::new(),
        CpuSet::List(cores) => cores.clone(),
        CpuSet::Auto => sys::allowed_cores()
            .and_then(|allowed| Ok(starting_from(sys::current_core()?, allowed)))
            .inspect_err(|error| warn!("workers are not pinned: cannot list the cores: {error}"))
            .unwrap_or_default(),
    }
}

/// Starting where the kernel put us keeps several servers on a host from all taking core 0.
fn starting_from(current: usize, mut allowed: Vec<usize>) -> Vec<usize> {
    let lower = allowed.partition_point(|&core| core < current);
    allowed.rotate_left(lower);
    allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_takes_every_allowed_core_from_the_current_one() {
        assert_eq!(starting_from(5, vec![1, 2, 5, 8]), [5, 8, 1, 2]);
        assert_eq!(starting_from(9, vec![1, 2, 5, 8]), [1, 2, 5, 8]);
        let mut chosen = choose(&CpuSet::Auto);
        chosen.sort_unstable();
        assert_eq!(chosen, sys::allowed_cores().unwrap());
    }

    #[test]
    fn a_list_is_taken_as_written() {
        assert_eq!(choose(&CpuSet::List(vec![900, 3, 3])), [900, 3, 3]);
        assert!(choose(&CpuSet::None).is_empty());
    }
}
