//! Checks the tree against a sorted vector.

use fastrand::Rng;

use super::*;
use crate::store::slab;

type Owned = (u64, Vec<u8>);

fn key((weight, name): &Owned) -> Key<'_> {
    Key { weight: *weight, name }
}

fn compare(tree: &Tree, model: &[Owned], probe: &Owned, rng: &mut Rng) {
    assert_eq!(tree.len(), model.len());
    assert_eq!(tree.count_before(key(probe)), model.partition_point(|owned| owned < probe));
    let start = rng.usize(..=model.len());
    let ranks = start..model.len().min(start + rng.usize(..200));
    let (mut items, mut expected) = (tree.range(ranks.clone()), model[ranks].iter().map(key));
    for _ in 0..=expected.len() {
        assert_eq!(items.size_hint(), expected.size_hint());
        match rng.bool() {
            true => assert_eq!(items.next().map(Weighted::order), expected.next()),
            false => assert_eq!(items.next_back().map(Weighted::order), expected.next_back()),
        }
    }
    if start < model.len() {
        assert_eq!(tree.rank_of(tree.at(start)), start);
    }
}

#[test]
fn it_matches_a_sorted_vector_while_it_grows_three_deep_and_empties() {
    let weights: [fn(&mut Rng, u64) -> u64; 5] = [
        |rng, _| rng.u64(..),
        |rng, _| rng.u64(..3),
        |_, step| step,
        |_, step| u64::MAX - step * 1000,
        |rng, _| 1 << rng.u32(..64),
    ];
    let mut rng = Rng::with_seed(1);
    for weight in weights {
        let (mut tree, mut model) = (Tree::default(), Vec::<Owned>::new());
        for step in 0..48_000 {
            let name = Vec::from_iter((0..rng.usize(..12)).map(|_| rng.u8(..4)));
            let fresh = (weight(&mut rng, step), name);
            if step % 64 == 0 {
                compare(&tree, &model, &fresh, &mut rng);
            }
            if rng.u8(..8) < if step < 16_000 { 7 } else { 2 } {
                if let Err(rank) = model.binary_search(&fresh) {
                    tree.insert(Weighted::new(key(&fresh)));
                    model.insert(rank, fresh);
                }
            } else if let Some(last) = model.len().checked_sub(1) {
                let rank = [0, last, rng.usize(..=last), rng.usize(..=last)][rng.usize(..4)];
                assert_eq!(tree.remove(Target::Rank(rank)).order(), key(&model.remove(rank)));
            }
        }
        assert!(matches!(tree.root, Node::Leaf(_)));
        assert_eq!(tree.into_items().count(), model.len());
    }
    assert_eq!(slab::used_bytes(), 0);
}

#[test]
fn leaves_stay_well_filled() {
    let mut rng = Rng::with_seed(2);
    let percent_full = |tree: &Tree| 100 * tree.len() / (WIDTH * tree.root.leaf_count());
    let filled = |weights: &mut dyn Iterator<Item = u64>| {
        let mut tree = Tree::default();
        weights
            .take(30_000)
            .for_each(|weight| tree.insert(Weighted::new(Key { weight, name: b"" })));
        tree
    };
    assert!(percent_full(&filled(&mut (0..))) >= 94);
    assert!(percent_full(&filled(&mut (0..u64::MAX).rev())) >= 94);
    let mut tree = filled(&mut std::iter::repeat_with(|| rng.u64(..)));
    assert!(percent_full(&tree) >= 80);
    while tree.len() > 1000 {
        tree.remove(Target::Rank(rng.usize(..tree.len())));
    }
    assert!(percent_full(&tree) >= 40);
}
