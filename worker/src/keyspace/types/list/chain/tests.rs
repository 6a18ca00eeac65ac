//! Holds the chain against a plain ring of items, and checks what it costs.

use super::*;

fn push(chain: &mut Chain, end: End, item: &[u8]) {
    chain.push(end, Laces::of(item).with(item));
}

fn counted(count: usize, end: End) -> Chain {
    let mut chain = Chain::default();
    (0..count).for_each(|number| push(&mut chain, end, &number.to_be_bytes()));
    chain
}

#[test]
fn random_edits_agree_with_a_model() {
    let mut rng = fastrand::Rng::with_seed(7);
    let (mut chain, mut model) = (Chain::default(), VecDeque::<Vec<u8>>::new());
    let mut most_nodes = 0;
    for step in 0..20_000_usize {
        let item_len = match rng.u8(..40) {
            0 => rng.usize(..3 * NODE_BYTES),
            1..8 => [254, 255, 256, 510][rng.usize(..4)],
            _ => rng.usize(..100),
        };
        let item = Vec::from_iter(step.to_le_bytes().into_iter().cycle().take(item_len));
        let (laces, len, index) = (Laces::of(&item), model.len(), rng.usize(..=model.len()));
        let end = if rng.bool() { End::Front } else { End::Back };
        let outermost = |count| if end == End::Front { 0..count } else { len - count..len };
        match rng.u16(..1000) {
            0..550 => {
                chain.push(end, laces.with(&item));
                model.insert(outermost(0).start, item);
            }
            550..700 => {
                chain.insert(index, laces.with(&item));
                model.insert(index, item);
            }
            700..800 if index < len => {
                chain.replace(index, laces.with(&item));
                model[index] = item;
            }
            800..803 => {
                let odds = rng.u8(1..30);
                let indices = Vec::from_iter((index..len).filter(|_| rng.u8(..odds) == 0));
                chain.remove(&indices);
                indices.iter().rev().for_each(|&index| drop(model.remove(index)));
            }
            choice => {
                let count = if choice < 807 { index } else { len.min(rng.usize(..4)) };
                chain.pop(end, count);
                model.drain(outermost(count));
            }
        }
        let mut nodes = chain.nodes.iter();
        assert!(
            nodes.clone().zip(nodes.clone().skip(1)).all(|(node, next)| node.end() == next.first)
        );
        assert!(nodes.all(|node| node.len() == 1 || node.len() > 1 && node.size() <= NODE_BYTES));
        assert_eq!(chain.len(), model.len());
        let start = if step % 50 == 0 { 0 } else { rng.usize(..=model.len()) };
        let range = start..model.len().min(if start == 0 { usize::MAX } else { start + 10 });
        assert!(chain.runs(range.clone()).flatten().eq(model.range(range.clone())));
        assert!(chain.runs(range.clone()).flatten().rev().eq(model.range(range).rev()));
        most_nodes = most_nodes.max(chain.nodes.len());
    }
    assert!(most_nodes > 20, "only {most_nodes} nodes were met");
}

#[test]
fn a_small_item_costs_little_more_than_a_byte() {
    const COUNT: usize = 200_000;
    for end in [End::Front, End::Back] {
        let overhead = counted(COUNT, end).heap_bytes(0) - COUNT * size_of::<usize>();
        assert!(overhead < COUNT * 5 / 4, "{overhead} bytes");
    }
}

#[test]
fn a_queue_of_any_length_seldom_moves_its_items() {
    let address = |chain: &Chain| chain.outermost(End::Back).laces.as_ptr_range().end;
    for len in (100..2000).step_by(19) {
        let (mut chain, mut moves) = (counted(len, End::Back), 0);
        for _ in 0..1000 {
            let before = address(&chain);
            push(&mut chain, End::Back, b"12345678");
            chain.pop(End::Front, 1);
            moves += usize::from(address(&chain) != before.wrapping_add(1));
        }
        assert!(moves < 60, "a queue of {len} moved {moves} times");
    }
}

#[test]
fn a_long_trim_leaves_its_nodes_to_the_debris_and_gives_back_their_room() {
    for end in [End::Front, End::Back] {
        let mut chain = counted(200_000, End::Back);
        chain.pop(end, 199_990);
        assert!(chain.heap_bytes(0) < 1024);
        assert!(debris::clear(100));
        assert!(!debris::clear(usize::MAX));
    }
}
