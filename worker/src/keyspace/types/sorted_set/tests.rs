//! Checks what stored changes do with garbled bytes.

use super::*;
use crate::codec::{Coded, Decoder};
use crate::keyspace::Keyspace;

#[test]
fn garbled_changes_are_refused_or_leave_a_sound_value() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut keyspace = Keyspace::new(1, 1, 1);
    keyspace.limits.sorted_set_entries = 4;
    for _ in 0..20_000 {
        let mut byte = || [rng.u8(..4), rng.u8(..12), rng.u8(..12), rng.u8(..)][rng.usize(..4)];
        let bytes: [u8; 12] = std::array::from_fn(|_| byte());
        let Ok(change) = Change::decode(&mut Decoder(&bytes)) else { continue };
        let mut set = keyspace.edit::<SortedSet>(b"key").unwrap();
        _ = set.apply(change);
        let view = set.view();
        assert!(view.iter().is_sorted_by(|before, after| before < after));
        assert_eq!(view.iter().count(), view.len());
        if view.len() > 12 {
            set.remove_ranks(0..set.view().len(), Removal::PopMin);
        }
    }
}
