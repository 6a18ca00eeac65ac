//! The supervisor's copy of the state of the whole server, for workers that have missed some of it.

use std::collections::BTreeMap;

use ruvio_shared::control::{Change, Namespace, Update};

pub(super) struct Register {
    namespaces: BTreeMap<Namespace, Entries>,
    max_scripts: usize,
}

#[derive(Default)]
struct Entries {
    /// By when they were last put, each with its name.
    values: BTreeMap<u64, (Vec<u8>, Vec<u8>)>,
    stamps: BTreeMap<Vec<u8>, u64>,
    bytes: usize,
}

impl Register {
    pub(super) fn new(max_scripts: usize) -> Self {
        Self { namespaces: BTreeMap::new(), max_scripts }
    }

    pub(super) fn apply(&mut self, Update { namespace, changes }: Update) {
        let entries = self.namespaces.entry(namespace).or_default();
        for change in changes {
            match change {
                Change::Put { name, value } => entries.put(name, value),
                Change::Remove { name } => entries.remove(&name),
                Change::Clear => *entries = Entries::default(),
            }
        }
        if namespace == Namespace::Scripts {
            entries.shrink_to(self.max_scripts, namespace.max_bytes());
        }
    }

    /// What brings a worker to this state from any other.
    pub(super) fn image(&self) -> Vec<Update> {
        self.namespaces.keys().map(|&namespace| self.replacement(namespace)).collect()
    }

    /// The same for one namespace, which must have had an update.
    pub(super) fn replacement(&self, namespace: Namespace) -> Update {
        let entries = self.namespaces[&namespace].values.values().cloned();
        let puts = entries.map(|(name, value)| Change::Put { name, value });
        Update { namespace, changes: [Change::Clear].into_iter().chain(puts).collect() }
    }
}

impl Entries {
    fn put(&mut self, name: Vec<u8>, value: Vec<u8>) {
        self.remove(&name);
        let stamp = self.values.last_key_value().map_or(0, |(newest, _)| newest + 1);
        self.bytes += name.len() + value.len();
        self.stamps.insert(name.clone(), stamp);
        self.values.insert(stamp, (name, value));
    }

    fn remove(&mut self, name: &[u8]) {
        if let Some((_, value)) = self.stamps.remove(name).and_then(|at| self.values.remove(&at)) {
            self.bytes -= name.len() + value.len();
        }
    }

    fn shrink_to(&mut self, max_len: usize, max_bytes: usize) {
        while (self.values.len() > max_len || self.bytes > max_bytes)
            && let Some((_, (oldest, _))) = self.values.first_key_value()
        {
            self.remove(&oldest.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(name: &str, bytes: usize) -> Change {
        Change::Put { name: name.into(), value: vec![0; bytes] }
    }

    #[test]
    fn only_scripts_make_room_and_the_oldest_goes_first() {
        let mut register = Register::new(2);
        let mut after = |namespace, changes: &[Change]| {
            register.apply(Update { namespace, changes: changes.to_vec() });
            let image = register.image().into_iter().find(|update| update.namespace == namespace);
            image.unwrap().changes.split_off(1)
        };
        let changes = [put("a", 1), put("b", 1), put("a", 2), put("c", 1)];
        assert_eq!(after(Namespace::Libraries, &changes), changes[1..]);
        assert_eq!(after(Namespace::Scripts, &changes), changes[2..]);
        let huge = [put("d", Namespace::Scripts.max_bytes() - 1)];
        assert!(after(Namespace::Scripts, &huge) == huge);
    }
}
